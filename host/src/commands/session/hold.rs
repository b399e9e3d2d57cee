//! `session hold`: stops the agent, and waits until the worktree is free.

use std::time::Duration;

use copilotd_config::Home;
use copilotd_service::clock::wait_for;
use copilotd_service::queries::Queries;
use copilotd_service::requests::deliver;
use copilotd_service::{Failure, Result};
use copilotd_store::mailbox::RequestAction;

use crate::caller::Caller;
use crate::output::{Terminal, say};

const HOLD_TIMEOUT: Duration = Duration::from_secs(60);

/// Returns only once the worktree is free.
pub async fn execute(home: &Home, key: Option<String>) -> Result {
    let caller = Caller::detect(home);
    caller.refuse_agent("hold a session")?;
    let queries = Queries::load(home, &Terminal).await?;
    let session = caller.session(&queries, key.as_deref())?;
    let key = &session.key;
    if !deliver(&queries, &session.id, None, RequestAction::Hold).await? {
        say("The request is queued, and takes effect when the daemon gets to it.");
        if session.live_run().is_some() {
            say("Until then its agent may be at work. With no daemon, `copilotd stop` ends all runs.");
        }
        if session.worktree.is_lent {
            say("Run no git in its worktree before then: it has the agent's settings, which can run commands.");
        }
        return Ok(());
    }
    let freed = wait_for(HOLD_TIMEOUT, async || {
        let now = queries.reread(&session.id).await?;
        Result::Ok(now.filter(|session| session.live_run().is_none() && session.pending_work().is_none()))
    });
    let freed = freed.await?.ok_or_else(|| {
        Failure::new(format!("{key} is on hold, but its worktree is not yet safe to work in"))
            .hint(format!("`copilotd session info {}` shows why", key.for_shell()))
    })?;
    say(match freed.checkout.on_disk() {
        Some(workspace) => {
            let machine = queries.other_machine(&freed).map(|name| format!(" on {name}")).unwrap_or_default();
            format!("{key} is on hold. Its worktree{machine} is yours: {}", workspace.path.display())
        }
        None => format!("{key} is on hold. It has no worktree."),
    });
    say(format!("Hand it back with `copilotd session release {}`.", key.for_shell()));
    Ok(())
}
