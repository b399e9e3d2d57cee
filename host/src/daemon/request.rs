//! Only the daemon changes sessions. Others leave it a request, and wait for the verdict.

use std::time::Duration;

use copilotd_config::Home;
use copilotd_core::{RunId, Session};
use copilotd_store::mailbox::{Action, Mailbox, Request};
use copilotd_store::{Decision, Store};

use super::instance::{is_predecessor_running, is_running, predecessor_running};
use crate::clock;
use crate::failure::{Context, Failure, Result};
use crate::records::{Records, unusable};

const PATIENCE: Duration = Duration::from_secs(10);
const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// Returns whether it has taken effect, rather than being queued. A refusal is an error.
pub async fn deliver(
    home: &Home,
    records: &Records,
    session: &Session,
    from: Option<RunId>,
    action: Action,
) -> Result<bool> {
    if is_predecessor_running(home) {
        return Err(predecessor_running(home));
    }
    let patience = if is_running(home) { PATIENCE } else { Duration::ZERO };
    let now = clock::now();
    let request = Request { session: session.id.clone(), from, action, sent_at: now, awaited_until: now + patience };
    let id = Mailbox::at(home.requests()).send(request, now).context(home.requests().display())?;
    let verdict = match tokio::time::timeout(patience, await_verdict(records, &id)).await {
        Ok(verdict) => Some(verdict?),
        Err(_) => None,
    };
    match verdict.map(|verdict| verdict.refusal) {
        Some(Some(reason)) => Err(Failure::new(reason)),
        verdict => Ok(verdict.is_some()),
    }
}

async fn await_verdict(records: &Records, request_id: &str) -> Result<Decision> {
    loop {
        match records.decision(request_id).await? {
            Some(verdict) => return Ok(verdict),
            None => tokio::time::sleep(CHECK_INTERVAL).await,
        }
    }
}

/// Returns whether that is a change. It needs no verdict, since the daemon reads it before every launch.
pub async fn set_paused(home: &Home, is_paused: bool) -> Result<bool> {
    home.create().context(home.path().display())?;
    let storing = async { Store::open(&home.database()).await?.set_paused(is_paused, clock::now()).await };
    let has_changed = storing.await.map_err(|error| unusable(home, error))?;
    // It only rings. Without a daemon the folder may not be there.
    let _ = std::fs::write(home.requests().join("pause-changed"), "");
    Ok(has_changed)
}
