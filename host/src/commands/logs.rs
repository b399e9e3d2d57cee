//! `logs` and `logs clear`.

use std::time::Duration;

use copilotd_config::Home;
use copilotd_service::daemon::DaemonInfo;
use copilotd_service::{Result, logs};

use crate::caller::Caller;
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

pub fn execute(home: &Home, args: Args) -> Result {
    let Some(Command::Clear { days, yes }) = args.command else {
        if args.json {
            let daemon = DaemonInfo::read(home).map(|info| info.log_folder);
            return output::json(&serde_json::json!({ "folder": home.logs(), "daemonFolder": daemon }));
        }
        say(home.logs().display());
        return Ok(());
    };
    Caller::detect(home).require_operator("clear the logs")?;
    let files = logs::older_than(home, Duration::from_secs(u64::from(days.map_or(0, u32::from)) * 24 * 60 * 60));
    if files.is_empty() {
        say("There are no log files to delete.");
        return Ok(());
    }
    let question = format!("Delete the log files in {} ({})?", home.logs().display(), files.len());
    if !(yes || days.is_some() || ask::confirm(&question, false)?) {
        say("Nothing was deleted.");
        return Ok(());
    }
    logs::delete(home, &files)?;
    say(format!("Deleted the log files ({}).", files.len()));
    Ok(())
}
