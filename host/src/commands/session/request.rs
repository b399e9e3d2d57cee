//! Sends a request for a command, and says what came of it.

use copilotd_config::Home;
use copilotd_core::{Review, RunId, Session};
use copilotd_service::daemon::wiring;
use copilotd_service::queries::Queries;
use copilotd_service::requests::{deliver, leave_in_mailbox};
use copilotd_service::{Failure, Result};
use copilotd_store::mailbox::RequestAction;

use crate::caller::Caller;
use crate::output::say;

const QUEUED: &str = "The request is queued, and takes effect when the daemon gets to it.";

pub async fn send(home: &Home, key: Option<String>, action: RequestAction) -> Result {
    let caller = Caller::detect(home);
    let ends_run = matches!(
        action,
        RequestAction::Comment { .. }
            | RequestAction::Review { .. }
            | RequestAction::CreatePullRequest { .. }
            | RequestAction::Complete
    );
    let outcome = match (caller.queries_for_signal(home, key.as_deref()).await?, caller.run()) {
        (Some(ref queries), None)
            if action == RequestAction::Reset
                && let Some(damaged) = key.as_ref().and_then(|key| queries.find_damaged(key)) =>
        {
            let is_decided = deliver(queries, &damaged.id, None, action).await?;
            if is_decided {
                format!("{} starts afresh if it still matches a rule.", damaged.short_key)
            } else {
                QUEUED.into()
            }
        }
        (Some(queries), run) => ask(&queries, caller.session_to_change(&queries, key.as_deref())?, run, action).await?,
        (None, run) => {
            run.iter().try_for_each(|run| leave_in_mailbox(home, run, action.clone())).map(|()| QUEUED.into())?
        }
    };
    let mut next_step = "";
    if ends_run && matches!(caller, Caller::Agent { .. }) {
        next_step = " This run is over: stop now.";
        // Without the mark the agent would only be reminded to signal.
        let _ = caller.run().map(|run| wiring::runner(home).map(|runner| runner.record_signal(&run)));
    }
    say(format!("{outcome}{next_step}"));
    Ok(())
}

async fn ask(queries: &Queries, session: &Session, from: Option<RunId>, action: RequestAction) -> Result<String> {
    let key = &session.key;
    let result = match (&action, session.ending()) {
        (RequestAction::Reset, _) => "is queued to start again",
        (RequestAction::Hold, _) => "is on hold",
        (RequestAction::Release, _) => "is no longer on hold",
        (RequestAction::Approve(_), None) => "is approved as it was shown; an edit since then needs approval again",
        (RequestAction::Tell { .. }, None) => "gets it as feedback",
        (RequestAction::Push(_), None) => "is pushed",
        (RequestAction::Complete, None) => "is complete",
        (RequestAction::Comment { .. }, None) => "now waits for a reply to the comment",
        (RequestAction::Reply { .. }, None) => "gets the comment in the daemon's name, which wakes nobody",
        (RequestAction::Review { .. } | RequestAction::CreatePullRequest { .. }, None) => "now waits for a review",
        (RequestAction::Complete, Some(_)) => return Ok(format!("{key} is already {}.", session.status())),
        (_, Some(ending)) => {
            return Err(Failure::new(format!("{key} is already {}: {}", session.status(), ending.reason))
                .hint(format!("the operator can start it again with `copilotd session reset {}`", key.for_shell())));
        }
    };
    let is_new_review = matches!(action, RequestAction::CreatePullRequest { .. });
    let is_decided = deliver(queries, &session.id, from, action).await?;
    if is_decided && is_new_review {
        let review = queries.reread(&session.id).await.ok().flatten().and_then(|now| now.review);
        if let Some(Review::PullRequest { id, url }) = review {
            say(url.unwrap_or(format!("Pull request {id}")));
        }
    }
    Ok(if is_decided { format!("{key} {result}.") } else { QUEUED.into() })
}
