//! `session plan` and `session split`, and the operator's approval of either.

use copilotd_config::Home;
use copilotd_core::text::visible;
use copilotd_core::{Proposal, Proposed};
use copilotd_service::{Failure, Result};
use copilotd_store::mailbox::RequestAction;

use super::{comment, request};
use crate::output::{ask, paragraph, say};

/// The daemon reads the text again. Reading it here tells the agent of a mistake even while the daemon is down.
pub async fn propose(
    home: &Home,
    args: comment::Args,
    read: fn(&str) -> std::result::Result<Proposed, String>,
    action: fn(String) -> RequestAction,
) -> Result {
    let message = comment::message(&args)?;
    read(&message).map_err(Failure::new)?;
    request::send(home, args.session.key, action(message)).await
}

pub async fn approve(home: &Home, key: Option<String>, proposal: &Proposal, yes: bool) -> Result {
    paragraph(2, visible(&proposal.content.as_markdown()));
    say("");
    if !(yes || ask::confirm(&format!("Approve this {}?", proposal.content.noun()), false)?) {
        return Err(Failure::new("it was not approved"));
    }
    request::send(home, key, RequestAction::ApproveProposal(proposal.id.clone())).await
}
