//! Only the daemon changes sessions. Others leave it a request, and wait for the verdict.

use std::time::{Duration, Instant};

use copilotd_agent::HookInput;
use copilotd_config::Home;
use copilotd_core::{FeedbackChannel, RunId, SessionId};
use copilotd_store::mailbox::{Mailbox, RequestAction, SessionRequest};
use copilotd_store::{RequestVerdict, Store};

use crate::daemon::instance::{is_running, require_no_predecessor};
use crate::database::unusable;
use crate::queries::Queries;
use crate::{Context, Failure, Result, clock};

const VERDICT_TIMEOUT: Duration = Duration::from_secs(10);
/// A push takes as long as its upload does.
const PUSH_TIMEOUT: Duration = Duration::from_secs(10 * 60);
const CHECK_INTERVAL: Duration = Duration::from_millis(20);

/// Sends a request, and returns whether it has taken effect, rather than being queued. A refusal is an error.
pub async fn deliver(
    queries: &Queries,
    session: &SessionId,
    from: Option<RunId>,
    action: RequestAction,
) -> Result<bool> {
    match ask(queries, session, from, action).await?.map(|verdict| verdict.refusal) {
        Some(Some(reason)) => Err(Failure::new(reason)),
        verdict => Ok(verdict.is_some()),
    }
}

/// The feedback that the run has not been told, which then counts as told. An agent asks after each tool call, so the
/// daemon is asked only if there is some.
pub async fn take_feedback(home: &Home, run: &RunId, asker: &HookInput) -> Result<Option<String>> {
    let queries = Queries::open(home).await?;
    let has_news = queries.reread(&run.session()).await?.is_some_and(|session| {
        let is_own = session.conversation.agent.as_ref().is_some_and(|agent| !asker.is_from_sub_agent(&agent.id));
        is_own && session.unread(run, FeedbackChannel::Hook).next().is_some()
    });
    if !has_news || !is_running(home) {
        return Ok(None);
    }
    let verdict = ask(&queries, &run.session(), Some(run.clone()), RequestAction::TakeFeedback).await?;
    Ok(verdict.and_then(|verdict| verdict.refusal))
}

/// `None` if the request is still queued.
async fn ask(
    queries: &Queries,
    session: &SessionId,
    from: Option<RunId>,
    action: RequestAction,
) -> Result<Option<RequestVerdict>> {
    let home = &queries.home;
    require_no_predecessor(home)?;
    let is_for_fleet = queries.is_shared() && from.is_none();
    let pushes = matches!(action, RequestAction::Push(_) | RequestAction::CreatePullRequest { .. });
    let has_reader = || is_for_fleet || is_running(home);
    let timeout = match has_reader() {
        true if pushes => PUSH_TIMEOUT,
        true => VERDICT_TIMEOUT,
        false => Duration::ZERO,
    };
    let now = clock::now();
    let request = SessionRequest { session: session.clone(), from, action, sent_at: now, awaited_until: now + timeout };
    let mailbox = Mailbox::at(home.requests());
    let id = match queries.is_shared() {
        true => queries.query(async |store| store.send(&mailbox, request, now).await).await?,
        false => mailbox.send(request, now).context(home.requests().display())?,
    };
    wake_daemon(home);
    let verdict = tokio::time::timeout(timeout, await_verdict(queries, &id, has_reader)).await.unwrap_or(Ok(None))?;
    if verdict.is_none() && !timeout.is_zero() {
        let _ = mailbox.abandon(&id, now);
    }
    Ok(verdict)
}

/// `None` if the daemon has died, or the database has been out of reach for a while.
async fn await_verdict(queries: &Queries, id: &str, has_reader: impl Fn() -> bool) -> Result<Option<RequestVerdict>> {
    let mut last_answer = Instant::now();
    loop {
        let is_alive = has_reader();
        match tokio::time::timeout(VERDICT_TIMEOUT, queries.query(async |store| store.verdict(id).await)).await {
            Ok(Ok(None)) if is_alive => last_answer = Instant::now(),
            Ok(Ok(verdict)) => return Ok(verdict),
            Ok(Err(failure)) if !failure.is_outage => return Err(failure),
            _ if last_answer.elapsed() >= VERDICT_TIMEOUT => return Ok(None),
            _ => {}
        }
        tokio::time::sleep(CHECK_INTERVAL).await;
    }
}

/// Returns whether that is a change. No verdict is needed, since the daemon reads the pause before every launch.
pub async fn set_paused(home: &Home, store: &Store, is_paused: bool) -> Result<bool> {
    let has_changed = store.set_paused(is_paused, clock::now()).await.map_err(unusable(store.location()))?;
    wake_daemon(home);
    Ok(has_changed)
}

/// Queues an agent's request while the database is out of reach.
pub fn leave_in_mailbox(home: &Home, run: &RunId, action: RequestAction) -> Result {
    let now = clock::now();
    let request =
        SessionRequest { session: run.session(), from: Some(run.clone()), action, sent_at: now, awaited_until: now };
    Mailbox::at(home.requests()).send(request, now).map(drop).context(home.requests().display())
}

/// Has this machine's daemon look at the database. Without a daemon the folder may not be there.
fn wake_daemon(home: &Home) {
    let _ = std::fs::write(home.requests().join("database-changed"), "");
}
