//! Sends a request for a command, and says what came of it.

use copilotd_config::Home;
use copilotd_core::Review;
use copilotd_store::mailbox::Action;

use crate::caller::Caller;

use crate::daemon::request::deliver;
use crate::daemon::wiring;
use crate::failure::{Failure, Result};
use crate::output::say;
use crate::records::Records;

pub async fn send(home: &Home, key: Option<String>, action: Action) -> Result {
    let caller = Caller::detect(home);
    let records = Records::load(home).await?;
    let session = caller.session_to_change(&records, key.as_deref())?;
    let key = &session.key;
    let result = match (&action, session.ending()) {
        (Action::Reset, _) => "is queued to start again",
        (Action::Hold, _) => "is on hold",
        (Action::Release, _) => "is no longer on hold",
        (Action::Approve(_), None) => "is approved as it was shown; an edit since then needs approval again",
        (Action::Tell { .. }, None) => "gets it as feedback",
        (Action::Complete, None) => "is complete",
        (Action::Comment { .. }, None) => "now waits for a reply to the comment",
        (Action::Reply { .. }, None) => "gets the comment in the daemon's name, which wakes nobody",
        (Action::Review { .. } | Action::CreatePullRequest { .. }, None) => "now waits for a review",
        (Action::Complete, Some(_)) => {
            say(format!("{key} is already {}.", session.status()));
            return Ok(());
        }
        (_, Some(ending)) => {
            return Err(Failure::new(format!("{key} is already {}: {}", session.status(), ending.reason))
                .hint(format!("the operator can start it again with `copilotd session reset {}`", key.for_shell())));
        }
    };
    let ends_run = matches!(
        action,
        Action::Comment { .. } | Action::Review { .. } | Action::CreatePullRequest { .. } | Action::Complete
    );
    let is_new_review = matches!(action, Action::CreatePullRequest { .. });
    let is_decided = deliver(home, &records, session, caller.run(), action).await?;
    if is_decided && is_new_review {
        let review =
            Records::load(home).await?.sessions.into_iter().find(|now| now.id == session.id).and_then(|now| now.review);
        if let Some(Review::PullRequest { id, url }) = review {
            say(url.unwrap_or(format!("Pull request {id}")));
        }
    }
    let mut next_step = "";
    if ends_run && matches!(caller, Caller::Agent { .. }) {
        next_step = " This run is over: stop now.";
        // Without the mark it would only be reminded to signal.
        let _ = caller.run().map(|run| wiring::runner(home).map(|runner| runner.note_signal(&run)));
    }
    say(match is_decided {
        true => format!("{key} {result}.{next_step}"),
        false => format!("The request is queued, and takes effect when the daemon gets to it.{next_step}"),
    });
    Ok(())
}
