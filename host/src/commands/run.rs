//! `run`: the daemon in this terminal, or a dry run.

use std::path::PathBuf;
use std::time::Duration;

use copilotd_config::{Home, MachineIdentity};
use copilotd_daemon::{LoopOptions, preview};
use copilotd_service::daemon::{CheckedSetup, DaemonScope, ProcessOptions, check_and_announce, serve};
use copilotd_service::{Failure, Result, clock};
use tracing::Level;

use crate::caller::Caller;
use crate::output::{self, Terminal, say, warn};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    daemon: DaemonArgs,
    /// Poll once, act on it, and exit. The runs carry on, and the next start adopts them
    #[arg(long)]
    once: bool,
    /// Say what a poll would lead to, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// On Ctrl+C or SIGTERM, leave the agents running, as `stop --keep-runs` does
    #[arg(long)]
    keep_runs: bool,
    /// The folder in which `start` has opened the log.
    #[arg(long, hide = true)]
    log_folder: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct DaemonArgs {
    /// Poll every repository this often, with no cap on requests [default: adapt to the request budget]
    #[arg(long, value_name = "SECONDS", value_parser = parse_interval)]
    pub interval: Option<Duration>,
    /// debug, info, warning or error
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = parse_level)]
    pub log_level: Level,
    /// Do not look for new releases
    #[arg(long)]
    pub disable_self_updates: bool,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    output::init_tracing(args.daemon.log_level, args.log_folder.is_none());
    if args.dry_run {
        return dry_run(home).await;
    }
    Caller::detect(home).require_operator("start the daemon")?;
    let Args { daemon: DaemonArgs { interval, disable_self_updates, .. }, once, keep_runs, log_folder, .. } = args;
    let process = ProcessOptions { log_folder, keep_runs, disable_self_updates };
    serve(home, DaemonScope::Everything, LoopOptions { interval, once }, process, &Terminal).await
}

async fn dry_run(home: &Home) -> Result {
    let CheckedSetup { setup, queries, logins, .. } =
        check_and_announce(home, MachineIdentity::default(), DaemonScope::Everything, &Terminal).await?;
    logins.run().await?;
    let brakes = queries.admission().await?;
    let preview = preview(&setup, queries.sessions, &brakes, clock::now()).await;
    preview.warnings.iter().for_each(warn);
    for (key, reasons) in &preview.changes {
        say(format!("{key}: {}", reasons.join("; ")));
    }
    if !preview.problems.is_empty() {
        return Err(Failure::new(preview.problems.join("\n")));
    }
    say(if preview.changes.is_empty() {
        "Nothing would change."
    } else {
        "This was a dry run, so nothing was changed."
    });
    Ok(())
}

fn parse_interval(typed: &str) -> std::result::Result<Duration, String> {
    let seconds = typed.parse::<f64>().ok().filter(|seconds| (0.05..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "it must be a number of seconds from 0.05 to 86400".into())
}

pub fn parse_level(typed: &str) -> std::result::Result<Level, String> {
    match typed.to_lowercase().as_str() {
        "trace" | "debug" => Ok(Level::DEBUG),
        "info" | "information" => Ok(Level::INFO),
        "warn" | "warning" => Ok(Level::WARN),
        "error" => Ok(Level::ERROR),
        _ => Err("the levels are debug, info, warning and error".into()),
    }
}
