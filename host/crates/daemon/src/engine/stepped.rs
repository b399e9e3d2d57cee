//! The loop without its waiting, for a simulation that owns the clock.

use copilotd_core::Policy;
use copilotd_store::Result;

use super::{Command, Engine, Machine, Options};
use crate::Setup;

/// Dropping it is a crash.
pub struct Stepped(Engine);

impl Stepped {
    pub async fn load(machine: Machine, setup: Setup, options: Options) -> Result<Stepped> {
        Engine::load(machine, setup, options).await.map(Stepped)
    }

    pub async fn obey(&mut self, command: Command) -> Result<()> {
        self.0.next_turn = self.0.now;
        self.0.obey(command).await
    }

    pub async fn turn(&mut self) -> Result<()> {
        self.0.read_clock();
        // Nothing rings for a request here.
        self.0.mail_due = self.0.now;
        self.0.take_in_all(None).await?;
        self.0.turn().await
    }

    /// Only if the real loop would have woken, so that a wake-up that is missing shows.
    pub async fn turn_if_woken(&mut self) -> Result<()> {
        let finished = self.0.jobs.try_join_next();
        if finished.is_none() && (self.0.now..self.0.next_turn).contains(&self.0.machine.clock.now()) {
            return Ok(());
        }
        self.0.read_clock();
        self.0.take_in_all(finished).await?;
        self.0.turn().await
    }

    pub fn policy(&self) -> &Policy {
        &self.0.setup.policy
    }
}
