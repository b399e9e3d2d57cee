use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use copilotd_config::Home;

use crate::caller::Caller;
use crate::daemon::instance::DaemonInfo;
use crate::failure::{Context, Result};
use crate::logs::files_in;
use crate::output::{self, ask, say};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Args {
    /// Print JSON, with the running daemon's folder too
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Delete log files, except the one that the daemon is writing
    Clear {
        /// Only those last written more than this many days ago. It then asks nothing
        #[arg(long, value_name = "N", value_parser = super::parse_count)]
        days: Option<std::num::NonZeroU32>,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let Some(Command::Clear { days, yes }) = args.command else {
        if args.json {
            let daemon = DaemonInfo::read(home).map(|info| info.log_folder);
            return output::json(&serde_json::json!({ "folder": home.logs(), "daemonFolder": daemon }));
        }
        say(home.logs().display());
        return Ok(());
    };
    Caller::detect(home).require_operator("clear the logs")?;
    let entries = fs::read_dir(home.logs()).into_iter().flatten().flatten();
    let is_daemons = |entry: &fs::DirEntry| {
        entry.file_name().to_string_lossy().starts_with("daemon_") && entry.file_type().is_ok_and(|kind| kind.is_dir())
    };
    let folders: Vec<PathBuf> = entries.filter(is_daemons).map(|entry| entry.path()).collect();
    let in_use = DaemonInfo::read(home).and_then(|info| files_in(&info.log_folder).pop()).map(|(_, path)| path);
    let age = Duration::from_secs(u64::from(days.map_or(0, u32::from)) * 24 * 60 * 60);
    let files = folders.iter().chain([&home.logs()]).flat_map(|folder| files_in(folder)).collect::<Vec<_>>();
    let files = files.into_iter().filter(|(written, _)| written.elapsed().unwrap_or_default() >= age);
    let doomed: Vec<PathBuf> = files.map(|(_, path)| path).filter(|path| Some(path) != in_use.as_ref()).collect();
    if doomed.is_empty() {
        say("There are no log files to delete.");
        return Ok(());
    }
    let question = format!("Delete the log files in {} ({})?", home.logs().display(), doomed.len());
    if !(yes || days.is_some() || ask::confirm(&question, false)?) {
        say("Nothing was deleted.");
        return Ok(());
    }
    doomed.iter().try_for_each(|file| fs::remove_file(file).context(file.display()))?;
    for folder in folders {
        // This fails for one that is not empty.
        let _ = fs::remove_dir(folder);
    }
    say(format!("Deleted the log files ({}).", doomed.len()));
    Ok(())
}
