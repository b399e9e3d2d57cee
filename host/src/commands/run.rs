//! The ways to start the daemon: `run` and `chat run` in this terminal, and `start` in the background.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use copilotd_config::Home;
use copilotd_core::MachineIdentity;
use copilotd_daemon::{CommandWindows, LoopOptions, preview};
use copilotd_service::clock::wait_for;
use copilotd_service::daemon::wiring::this_program;
use copilotd_service::daemon::{
    CheckedSetup, DaemonInfo, DaemonMode, ProcessOptions, check_and_announce, check_before_start, serve,
    with_bridge_config,
};
use copilotd_service::{Context, Failure, Result, clock, logs};
use copilotd_system::spawn_detached;
use tracing::Level;

use crate::caller::Caller;
use crate::output::{self, Terminal, say, warn};

const START_TIMEOUT: Duration = Duration::from_secs(90);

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
    interval: Option<Duration>,
    /// debug, info, warning or error
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = parse_level)]
    log_level: Level,
    /// Do not look for new releases
    #[arg(long)]
    disable_self_updates: bool,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    output::init_tracing(args.daemon.log_level, args.log_folder.is_none());
    if args.dry_run {
        return dry_run(home).await;
    }
    Caller::detect(home).require_operator("start the daemon")?;
    let Args { daemon: DaemonArgs { interval, disable_self_updates, .. }, once, keep_runs, log_folder, .. } = args;
    let process = ProcessOptions { log_folder, keep_runs, disable_self_updates };
    serve(home, DaemonMode::Everything, LoopOptions { interval, once }, process, &Terminal).await
}

async fn dry_run(home: &Home) -> Result {
    let CheckedSetup { mut setup, queries, logins, config, wiring, .. } =
        check_and_announce(home, MachineIdentity::default(), DaemonMode::Everything, &Terminal).await?;
    logins.run().await?;
    setup.worktrees = Arc::new(wiring.worktrees(&config, &setup.policy)?.without_downloads());
    let admission = queries.admission().await?;
    let windows = CommandWindows(queries.query(async |store| store.command_windows().await).await?);
    let mut preview = preview(&setup, queries.sessions, &admission, &windows, clock::now()).await;
    preview.changes.retain(|(key, _)| queries.damaged.iter().all(|damaged| damaged.qualified_key != key.canonical()));
    preview.warnings.iter().for_each(warn);
    for (key, reasons) in &preview.changes {
        say(format!("{key}: {}", reasons.join("; ")));
    }
    if !preview.problems.is_empty() {
        return Err(Failure::new(preview.problems.join("\n")));
    }
    let is_idle = preview.changes.is_empty();
    say(if is_idle { "Nothing would change." } else { "This was a dry run, so nothing was changed." });
    Ok(())
}

fn parse_interval(typed: &str) -> std::result::Result<Duration, String> {
    let seconds = typed.parse::<f64>().ok().filter(|seconds| (0.05..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or_else(|| "it must be a number of seconds from 0.05 to 86400".into())
}

fn parse_level(typed: &str) -> std::result::Result<Level, String> {
    match typed.to_lowercase().as_str() {
        "trace" | "debug" => Ok(Level::DEBUG),
        "info" | "information" => Ok(Level::INFO),
        "warn" | "warning" => Ok(Level::WARN),
        "error" => Ok(Level::ERROR),
        _ => Err("the levels are debug, info, warning and error".into()),
    }
}

#[derive(clap::Subcommand)]
pub enum ChatSubcommand {
    /// Run the daemon in this terminal, for chat alone. It uses the config of copilot-bridge if there is one
    Run {
        /// debug, info, warning or error
        #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = parse_level)]
        log_level: Level,
    },
}

pub async fn chat(home: &Home, ChatSubcommand::Run { log_level }: ChatSubcommand) -> Result {
    output::init_tracing(log_level, true);
    Caller::detect(home).require_operator("start the daemon")?;
    let home = with_bridge_config(home)?;
    say(format!("Config: {}", home.config().display()));
    serve(&home, DaemonMode::Chat, LoopOptions::default(), ProcessOptions::default(), &Terminal).await
}

/// Runs `copilotd run` detached, and waits until it is ready.
pub async fn start(home: &Home, args: DaemonArgs) -> Result {
    Caller::detect(home).require_operator("start the daemon")?;
    // The daemon checks too, but from here a mistake reaches the terminal and leaves no log folder behind.
    check_before_start(home, DaemonMode::Everything, &Terminal).await?.logins.run().await?;
    let log_folder = logs::new_daemon_folder(home);
    home.create().and_then(|()| fs::create_dir_all(&log_folder)).context(log_folder.display())?;
    let log_path = log_folder.join(logs::FILE_NAME);
    let log = fs::File::options().create(true).append(true).open(&log_path).context(log_path.display())?;
    let mut command = Command::new(this_program()?);
    command.args(["run", "--log-level", args.log_level.as_str(), "--log-folder"]).arg(&log_folder);
    command.args(args.interval.map(|interval| format!("--interval={}", interval.as_secs_f64())));
    command.args(args.disable_self_updates.then_some("--disable-self-updates"));
    command.stdin(Stdio::null()).stdout(log.try_clone().context(log_path.display())?).stderr(log);
    let mut daemon = spawn_detached(command).context("the daemon could not be started")?;
    let pid = daemon.id();
    let failed = |what: &str| {
        let said = fs::read_to_string(&log_path).unwrap_or_default();
        let last = |prefix| said.lines().rev().find_map(|line| line.strip_prefix(prefix));
        let advice = last("hint: ").map(|hint| format!("{hint}; ")).unwrap_or_default();
        Failure::new(last("error: ").unwrap_or(what)).hint(format!("{advice}its log is {}", log_path.display()))
    };
    let ready = wait_for(START_TIMEOUT, async || match daemon.try_wait() {
        Ok(None) => Ok(DaemonInfo::read(home).filter(|info| info.pid == pid)),
        _ => Err(failed("the daemon exited at once")),
    });
    if ready.await?.is_none() {
        let _ = daemon.kill();
        return Err(failed("the daemon did not become ready"));
    }
    say(format!("The daemon is running as process {pid}.\nLogs: {}", log_folder.display()));
    Ok(())
}
