//! While the database is out of reach. Nothing starts, agents' requests wait in the mailbox, and runs go on until their
//! lease is over.

use std::time::Duration;

use copilotd_store::{Result, StoreError};
use tokio::sync::mpsc::UnboundedReceiver;

use super::Fleet;
use crate::engine::{Command, Engine, Parting, Stopping, patiently};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

impl Engine {
    /// Begins again from what is stored, as after a crash. Returns a parting if it is told to stop first.
    pub(in crate::engine) async fn outlast(
        &mut self,
        error: StoreError,
        commands: &mut UnboundedReceiver<Command>,
    ) -> Result<Option<Parting>> {
        let Some(fleet) = self.fleet.as_ref().filter(|_| error.may_pass() && !self.options.once) else {
            return Err(error);
        };
        let (name, incarnation) = (fleet.name.clone(), fleet.incarnation.clone());
        // Each return polls and reads afresh, so a write that keeps failing must not be tried again at once.
        let (returned_at, last_pause) = fleet.recovery;
        let pause =
            if self.now.since(returned_at) < LONGEST_PAUSE { (last_pause * 2).min(LONGEST_PAUSE) } else { FIRST_PAUSE };
        tracing::warn!("the database is out of reach, so nothing starts until it is back: {error}");
        self.jobs.shutdown().await;
        loop {
            let until = tokio::time::Instant::now() + pause;
            while let Ok(Some(command)) = tokio::time::timeout_at(until, commands.recv()).await {
                match command {
                    Command::Reconfigure(Ok(setup)) => self.setup = setup.into(),
                    Command::Stop { keep_runs } => self.stopping = Some(Stopping { keep_runs, since: self.now }),
                    Command::Wake | Command::Hint(..) | Command::Reconfigure(Err(_)) => {}
                }
            }
            if self.stopping.is_some() {
                break;
            }
            let recovery = (self.machine.clock.now(), pause);
            let fleet = Fleet { has_joined: true, recovery, ..Fleet::new(name.clone(), incarnation.clone()) };
            match patiently(Engine::restore(self.machine.clone(), self.setup.clone(), self.options, Some(fleet))).await
            {
                Ok(engine) => {
                    tracing::info!("the database is back");
                    *self = engine;
                    return Ok(None);
                }
                Err(error) if error.may_pass() => {}
                Err(error) => return Err(error),
            }
        }
        let parting = self.parting();
        let own = self.sessions.values().map(|tracked| &tracked.session).filter(|it| it.is_here(&self.setup.policy));
        for run in own.filter_map(|session| session.live_run()).filter(|_| parting.stopped_runs) {
            self.machine.runner.stop(run).await.map_err(std::io::Error::other)?;
        }
        Ok(Some(parting))
    }
}
