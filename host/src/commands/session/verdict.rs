//! `session verdict`, with which the reviewer ends its run.

use copilotd_config::Home;
use copilotd_core::Verdict;
use copilotd_service::Result;
use copilotd_store::mailbox::RequestAction;

use super::{comment, request};

#[derive(clap::Subcommand)]
pub enum Command {
    /// The commit is ready for a person's review
    Approve,
    /// Send findings to the author agent
    Changes(comment::Args),
}

pub async fn execute(home: &Home, command: Command) -> Result {
    let (key, verdict) = match command {
        Command::Approve => (None, Verdict::Approve),
        Command::Changes(args) => (args.session.key.clone(), Verdict::Changes(comment::message(&args)?)),
    };
    request::send(home, key, RequestAction::Verdict(verdict)).await
}
