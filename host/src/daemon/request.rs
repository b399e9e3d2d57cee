//! Only the daemon changes sessions. Others leave it a request, and wait for the verdict.

use std::time::{Duration, Instant};

use copilotd_config::Home;
use copilotd_core::{RunId, SessionId};
use copilotd_store::Decision;
use copilotd_store::mailbox::{Action, Mailbox, Request};

use super::instance::{is_predecessor_running, is_running, predecessor_running};
use crate::clock;
use crate::database::{self, unusable};
use crate::failure::{Context, Failure, Result};
use crate::records::Records;

const PATIENCE: Duration = Duration::from_secs(10);
/// A push takes as long as its upload does.
const PUSH_PATIENCE: Duration = Duration::from_secs(10 * 60);
const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// Returns whether it has taken effect, rather than being queued. A refusal is an error.
pub async fn deliver(
    home: &Home,
    records: &Records,
    session: &SessionId,
    from: Option<RunId>,
    action: Action,
) -> Result<bool> {
    if is_predecessor_running(home) {
        return Err(predecessor_running(home));
    }
    let (is_heard_anywhere, pushes) =
        (records.is_shared() && from.is_none(), matches!(action, Action::Push(_) | Action::CreatePullRequest { .. }));
    let is_heard = || is_heard_anywhere || is_running(home);
    let patience = match is_heard() {
        true if pushes => PUSH_PATIENCE,
        true => PATIENCE,
        false => Duration::ZERO,
    };
    let now = clock::now();
    let request = Request { session: session.clone(), from, action, sent_at: now, awaited_until: now + patience };
    let mailbox = Mailbox::at(home.requests());
    let id = match records.is_shared() {
        true => records.query(async |store| store.send(&mailbox, request, now).await).await?,
        false => mailbox.send(request, now).context(home.requests().display())?,
    };
    ring(home);
    let verdict = tokio::time::timeout(patience, await_verdict(records, &id, is_heard)).await.unwrap_or(Ok(None))?;
    if verdict.is_none() && !patience.is_zero() {
        let _ = mailbox.abandon(&id, now);
    }
    match verdict.map(|verdict| verdict.refusal) {
        Some(Some(reason)) => Err(Failure::new(reason)),
        verdict => Ok(verdict.is_some()),
    }
}

/// `None` if the daemon has died, or the database has been out of reach for a while.
async fn await_verdict(records: &Records, request_id: &str, is_heard: impl Fn() -> bool) -> Result<Option<Decision>> {
    let mut last_answer = Instant::now();
    loop {
        let is_alive = is_heard();
        match tokio::time::timeout(PATIENCE, records.decision(request_id)).await {
            Ok(Ok(None)) if is_alive => last_answer = Instant::now(),
            Ok(Ok(verdict)) => return Ok(verdict),
            Ok(Err(failure)) if !failure.is_outage => return Err(failure),
            _ if last_answer.elapsed() >= PATIENCE => return Ok(None),
            _ => {}
        }
        tokio::time::sleep(CHECK_INTERVAL).await;
    }
}

/// Returns whether that is a change. It needs no verdict, since the daemon reads it before every launch.
pub async fn set_paused(home: &Home, is_paused: bool) -> Result<bool> {
    home.create().context(home.path().display())?;
    let location = database::locate(home).await?;
    let stored = database::open(&location).await?.set_paused(is_paused, clock::now()).await;
    let has_changed = stored.map_err(|error| unusable(&location, error))?;
    ring(home);
    Ok(has_changed)
}

/// For an agent, while the database is out of reach.
pub fn leave_in_mailbox(home: &Home, run: &RunId, action: Action) -> Result {
    let now = clock::now();
    let request = Request { session: run.session(), from: Some(run.clone()), action, sent_at: now, awaited_until: now };
    Mailbox::at(home.requests()).send(request, now).map(drop).context(home.requests().display())
}

/// Has this machine's daemon look at the database. Without a daemon the folder may not be there.
fn ring(home: &Home) {
    let _ = std::fs::write(home.requests().join("database-changed"), "");
}
