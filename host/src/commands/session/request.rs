//! Only the daemon changes sessions. A command leaves it a request, and waits for the verdict.

use std::time::Duration;

use copilotd_config::Home;
use copilotd_store::mailbox::{Action, Mailbox, Request};

use crate::caller::Caller;
use crate::clock::{self, wait_for};
use crate::daemon::control::is_running;
use crate::failure::{Context, Failure, Result};
use crate::output::say;
use crate::records::Records;

const PATIENCE: Duration = Duration::from_secs(10);

pub async fn send(home: &Home, key: Option<String>, action: Action) -> Result {
    let caller = Caller::detect(home);
    let records = Records::load(home).await?;
    let session = caller.session_to_change(&records, key.as_deref())?;
    let key = &session.key;
    let result = match (&action, session.ending()) {
        (Action::Reset, _) => "is queued to start again",
        (Action::Complete, None) => "is complete",
        (Action::Comment { .. }, None) => "now waits for a reply to the comment",
        (Action::Review { .. }, None) => "now waits for a review",
        (Action::Complete, Some(_)) => {
            say(format!("{key} is already {}.", session.status()));
            return Ok(());
        }
        (_, Some(ending)) => {
            return Err(Failure::new(format!("{key} is already {}: {}", session.status(), ending.reason))
                .hint(format!("the operator can start it again with `copilotd session reset {}`", key.for_shell())));
        }
    };
    let patience = if is_running(home) { PATIENCE } else { Duration::ZERO };
    let now = clock::now();
    let request = Request { session: session.id.clone(), from: caller.run(), action, awaited_until: now + patience };
    let id = Mailbox::at(home.requests()).send(request, now).context(home.requests().display())?;
    let verdict = wait_for(patience, async || records.query(async |store| store.decision(&id).await).await).await?;

    let next_step = if matches!(caller, Caller::Agent { .. }) { " This run is over: stop now." } else { "" };
    match verdict.map(|verdict| verdict.refusal) {
        Some(Some(reason)) => return Err(Failure::new(reason)),
        Some(None) => say(format!("{key} {result}.{next_step}")),
        None => say(format!("The request is queued, and takes effect when the daemon gets to it.{next_step}")),
    }
    Ok(())
}
