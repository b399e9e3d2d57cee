//! Drives the engine in real time, and carries it through a full disk or an outage of its database.

use std::time::Duration;

use copilotd_core::Backoff;
use copilotd_store::{Result, StoreError};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::context::Troubles;
use crate::engine::Stopping;
use crate::{DaemonCommand, DaemonEnvironment, DaemonSetup, Engine, ExitReport, LoopOptions};

/// A database server that has vanished may never close its connection.
const TURN_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_RECONNECT_DELAY: Duration = Duration::from_secs(30);
const RECONNECT: Backoff = Backoff::new(Duration::from_millis(500), MAX_RECONNECT_DELAY);

type Commands = UnboundedReceiver<DaemonCommand>;

/// If the store fails, this returns at once and the runs carry on. But it waits for room on a full disk, and a member of
/// a fleet waits for its database to come back.
pub async fn run(
    env: DaemonEnvironment,
    setup: DaemonSetup,
    options: LoopOptions,
    mut commands: Commands,
) -> Result<ExitReport> {
    let (mut engine, mut outages) = (Engine::load(env, setup, options).await?, 0);
    loop {
        let began = Instant::now();
        match serve(&mut engine, &mut commands).await {
            Ok(()) => return Ok(engine.exit_report()),
            Err(error) if error.is_transient() && engine.fleet.is_some() && !options.once => {
                tracing::warn!("the database is out of reach, so nothing starts until it is back: {error}");
            }
            Err(error)
                if !options.once
                    && let Err(fault) = engine.cx.env.runner.check_disks(None).await =>
            {
                tracing::warn!("nothing starts for now: {fault} ({error})");
            }
            Err(error) if error.is_full() && !options.once => tracing::warn!("nothing starts for now: {error}"),
            Err(error) => return Err(error),
        }
        // Each return polls and reads afresh, so a write that keeps failing must not be tried again at once.
        outages = if began.elapsed() < MAX_RECONNECT_DELAY { outages + 1 } else { 1 };
        match reconnect(&mut engine, &mut commands, RECONNECT.delay(outages)).await? {
            Some(restored) => engine = restored,
            None => return stop_without_store(&engine).await,
        }
    }
}

/// In place of [`run`], for a daemon that only chats. It touches no session, and tells `status` about a broken config.
pub async fn stand_by(env: DaemonEnvironment, mut commands: Commands) -> Result<ExitReport> {
    let mut troubles = Troubles::default();
    loop {
        if !env.store.is_shared() {
            troubles.store(&env.store, None).await?;
        }
        match commands.recv().await {
            Some(DaemonCommand::Wake | DaemonCommand::Hint(..) | DaemonCommand::Snapshot(_)) => {}
            Some(DaemonCommand::Reconfigure(setup)) => troubles.note_reload(setup.err(), env.clock.now()),
            Some(DaemonCommand::Stop { .. }) | None => {
                return Ok(ExitReport { troubles: troubles.all(), stopped_runs: false });
            }
        }
    }
}

async fn serve(engine: &mut Engine, commands: &mut Commands) -> Result<()> {
    let (mut command, mut finished) = (None, None);
    loop {
        match engine.fleet {
            Some(_) => with_timeout(engine.turn(command, finished)).await?,
            None => engine.turn(command, finished).await?,
        }
        if engine.is_done() {
            return engine.shut_down().await;
        }
        let idle = sleep(engine.time_to_next_turn());
        (command, finished) = tokio::select! {
            Some(command) = commands.recv() => (Some(command), None),
            Some(finished) = engine.cx.jobs.next() => (None, Some(finished)),
            () = idle => (None, None),
        };
    }
}

/// Begins again from what is stored, as after a crash. Meanwhile nothing starts, agents' requests wait in the mailbox,
/// and runs go on until their lease is over. Returns `None` if the daemon is told to stop first.
async fn reconnect(engine: &mut Engine, commands: &mut Commands, delay: Duration) -> Result<Option<Engine>> {
    let Engine { cx, fleet, stopping, .. } = engine;
    cx.jobs.abort_all().await;
    loop {
        let until = Instant::now() + delay;
        while let Ok(Some(command)) = timeout_at(until, commands.recv()).await {
            match command {
                DaemonCommand::Reconfigure(Ok(setup)) => cx.setup = setup.into(),
                DaemonCommand::Stop { keep_runs } => *stopping = Some(Stopping { keep_runs, since: cx.now }),
                DaemonCommand::Wake
                | DaemonCommand::Hint(..)
                | DaemonCommand::Snapshot(_)
                | DaemonCommand::Reconfigure(Err(_)) => {}
            }
        }
        if stopping.is_some() {
            return Ok(None);
        }
        let fleet = fleet.as_ref().map(|fleet| fleet.rejoining());
        match with_timeout(Engine::restore(cx.env.clone(), cx.setup.clone(), cx.options, fleet)).await {
            Err(error) if error.is_transient() || error.is_full() => {}
            Err(_) if cx.env.runner.check_disks(None).await.is_err() => {}
            restored => return restored.inspect(|_| tracing::info!("the database is back")).map(Some),
        }
    }
}

async fn stop_without_store(engine: &Engine) -> Result<ExitReport> {
    let (cx, report) = (&engine.cx, engine.exit_report());
    let own = cx.sessions.all().filter(|session| report.stopped_runs && cx.is_here(&session.id));
    for run in own.filter_map(|session| session.live_run()) {
        cx.env.runner.stop(run).await.map_err(std::io::Error::other)?;
    }
    Ok(report)
}

async fn with_timeout<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(TURN_TIMEOUT, work).await.unwrap_or(Err(StoreError::Timeout))
}
