use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use copilotd_config::Home;
use copilotd_core::{RetryCause, State};
use copilotd_daemon::{Machine, Options, preview};
use copilotd_store::Store;
use copilotd_store::mailbox::Mailbox;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::caller::Caller;
use crate::clock::{self, SystemClock};
use crate::daemon::checks::{Checked, check_everything};
use crate::daemon::control::{DaemonInfo, DaemonLock, already_running, is_running};
use crate::daemon::listen::{self, ConfigWatch};
use crate::daemon::wiring;
use crate::failure::{Context, Failure, Result};
use crate::output::{say, warn};
use crate::records::unusable;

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
    /// Where `start` has sent the output.
    #[arg(long, hide = true)]
    log_folder: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct DaemonArgs {
    /// Seconds between polls [default: 5, or more with many repositories; 1 for local tasks]
    #[arg(long, value_name = "SECONDS", value_parser = parse_interval)]
    pub interval: Option<Duration>,
    /// debug, info, warning or error
    #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = parse_level)]
    pub log_level: Level,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    start_logging(args.daemon.log_level);
    if args.dry_run {
        return dry_run(home).await;
    }
    let Checked { wiring, setup, config_text, .. } = check_before_start(home).await?;
    let _lock = DaemonLock::acquire(home).await?;
    let store = Store::open(&home.database()).await.map_err(|error| unusable(home, error))?;
    let (commands, received) = tokio::sync::mpsc::unbounded_channel();
    listen::for_signals(commands.clone()).context("signals cannot be handled")?;
    listen::for_requests(home.clone(), commands.clone()).context(home.requests().display())?;

    let watching = listen::watching(&setup.policy);
    for (source, repo) in &watching {
        tracing::info!("watching {source}:{repo}");
    }
    let info = DaemonInfo { pid: std::process::id(), started_at: clock::now(), log_folder: args.log_folder, watching };
    info.write(home).context(home.daemon_info().display())?;
    tokio::spawn(ConfigWatch { home: home.clone(), wiring, info, text: Ok(config_text) }.run(commands));

    let machine = Machine {
        store: store.clone(),
        mailbox: Mailbox::at(home.requests()),
        runner: Arc::new(wiring::runner(home)?),
        clock: Arc::new(SystemClock),
        new_id: || uuid::Uuid::new_v4().to_string(),
    };
    let options = Options { interval: args.daemon.interval, once: args.once };
    let troubles =
        copilotd_daemon::run(machine, setup, options, received).await.map_err(|error| unusable(home, error))?;
    let sessions = store.sessions().await.map_err(|error| unusable(home, error))?;
    store.close().await;
    match sessions.iter().filter(|session| session.live_run().is_some()).count() {
        0 => tracing::info!("stopped"),
        runs => tracing::info!("stopped; {runs} of its runs may carry on, and the next start adopts them"),
    }
    let troubles = troubles.iter().map(|trouble| format!("{}: {}", trouble.about, trouble.message));
    let failed_launches = sessions.iter().filter_map(|session| match &session.state {
        State::Retrying { cause: RetryCause::LaunchFailed, detail, .. } => Some(format!("{}: {detail}", session.key)),
        _ => None,
    });
    troubles.chain(failed_launches).next().filter(|_| args.once).map_or(Ok(()), |problem| Err(Failure::new(problem)))
}

pub async fn check_before_start(home: &Home) -> Result<Checked> {
    Caller::detect(home).require_operator("start the daemon")?;
    if is_running(home) {
        return Err(already_running(home));
    }
    check_and_announce(home).await
}

async fn check_and_announce(home: &Home) -> Result<Checked> {
    let checked = check_everything(home).await?;
    checked.warnings.iter().for_each(warn);
    checked.wiring.announcement().into_iter().for_each(say);
    Ok(checked)
}

async fn dry_run(home: &Home) -> Result {
    let Checked { setup, records, .. } = check_and_announce(home).await?;
    let preview = preview(&setup, records.sessions, clock::now()).await;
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

fn start_logging(level: Level) {
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    let lines = lines.with_ansi(io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none());
    // Libraries stay quiet: their debug output can hold headers and queries.
    tracing_subscriber::registry().with(lines).with(Targets::new().with_target("copilotd", level)).init();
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
