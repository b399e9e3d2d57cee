//! `stop`: ends the daemon, or the runs that an earlier one left going.

use std::time::Duration;

use copilotd_config::Home;
use copilotd_core::RunId;
use copilotd_service::clock::wait_for;
use copilotd_service::daemon::{
    DaemonInfo, DaemonLock, control_session, is_running, request_stop, require_no_predecessor, stop_runs, was_killed,
};
use copilotd_service::queries::Queries;
use copilotd_service::{Context, Result};

use crate::caller::Caller;
use crate::output::{Terminal, say};

const STOP_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Args {
    /// Leave the agents running. The next start adopts them
    #[arg(long)]
    keep_runs: bool,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    Caller::detect(home).require_operator("stop the daemon")?;
    require_no_predecessor(home)?;
    if !is_running(home) {
        say("The daemon is not running.");
        return if args.keep_runs { Ok(()) } else { stop_leftover_runs(home).await };
    }
    let log_folder = DaemonInfo::read(home).map(|info| info.log_folder);
    // Asked for again each time, since a daemon that is still starting discards older requests.
    let stopped = wait_for(STOP_TIMEOUT, async || match is_running(home) {
        true => request_stop(home, args.keep_runs).map(|()| None),
        false => Ok(Some(())),
    });
    let stopped = stopped.await.context(home.requests().display())?;
    stopped.ok_or(format!("the daemon is still running after {} s", STOP_TIMEOUT.as_secs())).or_hint(
        "it may be waiting for a workspace hook. `copilotd status` shows its process; killing that loses no work",
    )?;
    if was_killed(home) && !args.keep_runs {
        stop_leftover_runs(home).await?;
    }
    say(match args.keep_runs {
        true => "The daemon has stopped. Its runs carry on, and the next start adopts them.",
        false => "The daemon has stopped. Unfinished runs resume at the next start.",
    });
    log_folder.into_iter().for_each(|folder| say(format!("Logs: {}", folder.display())));
    Ok(())
}

/// Stops the runs that a crash, `run --once` or `stop --keep-runs` left going.
async fn stop_leftover_runs(home: &Home) -> Result {
    let queries = Queries::load(home, &Terminal).await?;
    let runs: Vec<RunId> = queries.local_runs().cloned().chain(control_session::run(home)).collect();
    if runs.is_empty() {
        return Ok(());
    }
    let _lock = DaemonLock::acquire(home).await?;
    if let stopped @ 1.. = stop_runs(home, &runs).await? {
        say(format!("Stopped the runs that it had left going ({stopped}). They resume at the next start."));
    }
    Ok(())
}
