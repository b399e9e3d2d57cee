//! The command that Copilot's hooks call. It never fails, since that would disturb the agent.

use std::io::{self, IsTerminal, Read};

use copilotd_agent::copilot::stop_hook;
use copilotd_config::Home;
use copilotd_service::Result;
use copilotd_service::daemon::wiring;

use crate::caller::Caller;
use crate::output;

const AGENT_STOP: &str = "agent-stop";
const MAX_EVENT_BYTES: u64 = 1 << 20;

/// The worktrees of imported sessions still have the .NET tool's hooks, which pass a key and an id. They get no say.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    event: String,
    key: Option<String>,
    #[arg(long)]
    session_id: Option<String>,
}

impl Args {
    /// The event, which is on standard input.
    pub fn read(&self) -> String {
        let is_asking = self.event == AGENT_STOP && self.key.is_none() && !io::stdin().is_terminal();
        is_asking.then(|| io::read_to_string(io::stdin().take(MAX_EVENT_BYTES)).ok()).flatten().unwrap_or_default()
    }
}

pub fn execute(home: &Home, args: Args) -> Result {
    if args.event != AGENT_STOP {
        return Ok(());
    }
    let run = Caller::detect(home).run().filter(|_| args.key.is_none());
    let stop = stop_hook::parse_request(&serde_json::from_str(&args.read()).unwrap_or_default());
    output::json_line(&stop_hook::response(run.and_then(|run| wiring::runner(home).ok()?.reminder(&run, &stop))))
}
