//! The command that agents' hooks call. It never fails, since that would disturb the agent.

use std::io::{self, IsTerminal};

use copilotd_agent::{AgentHook, HookInput};
use copilotd_config::Home;
use copilotd_service::Result;
use copilotd_service::daemon::wiring;
use copilotd_service::requests::take_feedback;

use crate::caller::Caller;
use crate::output;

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
    /// The hook's input is on standard input. It may hold a tool's whole result, which is passed over.
    pub fn read(&self) -> HookInput {
        let is_asking = AgentHook::named(&self.event).is_some() && self.key.is_none() && !io::stdin().is_terminal();
        is_asking.then(|| serde_json::from_reader(io::stdin().lock()).ok()).flatten().unwrap_or_default()
    }
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let Some(hook) = AgentHook::named(&args.event) else { return Ok(()) };
    let (input, mut answer) = (args.read(), None);
    if let Some(run) = Caller::detect(home).run().filter(|_| args.key.is_none()) {
        if hook.delivers_feedback() {
            answer = take_feedback(home, &run, &input).await.unwrap_or_default();
        }
        if hook.reminds() && answer.is_none() {
            answer = wiring::runner(home).ok().and_then(|runner| runner.reminder(&run, &input)).map(String::from);
        }
    }
    output::json_line(&hook.response(answer.as_deref()))
}
