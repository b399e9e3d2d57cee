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
        self.0.obey(command).await
    }

    pub async fn turn(&mut self) -> Result<()> {
        self.0.read_clock();
        // Nothing rings for a request here.
        self.0.mail_due = self.0.now;
        self.0.take_in_all(None).await?;
        self.0.turn().await
    }

    pub fn policy(&self) -> &Policy {
        &self.0.setup.policy
    }
}
