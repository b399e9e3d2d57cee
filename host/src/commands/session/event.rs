//! The command that Copilot's hooks call. It never fails, since that would disturb the agent.

use std::io::{self, IsTerminal, Read};

use copilotd_config::Home;
use copilotd_runner::copilot::reminder;

use crate::caller::Caller;
use crate::daemon::wiring;
use crate::failure::Result;
use crate::output;

const LARGEST_EVENT: u64 = 1 << 20;

/// The worktrees of imported sessions still have the .NET tool's hooks, which pass a key and an id. They get no say.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    event: String,
    key: Option<String>,
    #[arg(long)]
    session_id: Option<String>,
}

pub fn execute(home: &Home, args: Args) -> Result {
    if args.event != "agent-stop" {
        return Ok(());
    }
    let run = Caller::detect(home).run().filter(|_| args.key.is_none() && !io::stdin().is_terminal());
    let answer = run.zip(wiring::runner(home).ok()).map(|(run, runner)| {
        runner.agent_stopped(&run, &serde_json::from_reader(io::stdin().take(LARGEST_EVENT)).unwrap_or_default())
    });
    output::json_line(&answer.unwrap_or_else(reminder::allow))
}
