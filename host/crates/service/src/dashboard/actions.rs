//! What the page's buttons do. Each is the same request as a command's.

use std::sync::Arc;

use copilotd_core::Session;
use copilotd_store::mailbox::{MAX_MESSAGE_CHARS, RequestAction};
use copilotd_web::dashboard::ApiResult;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::api::{NoInput, SessionRef};
use super::backend::Backend;
use super::board::approval_of;
use crate::daemon::{wait_for_reload, wiring};
use crate::requests::{deliver, set_paused};
use crate::tasks::{self, NewTask, OpenedTask};
use crate::{Failure, sandbox_lists};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Accepted {
    /// True if the daemon has not got to it yet. It then takes effect later, once.
    is_queued: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Message {
    /// The session's `id`, or its key.
    id: String,
    /// In Markdown.
    #[schemars(length(min = 1, max = MAX_MESSAGE_CHARS))]
    text: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApprovalRequest {
    /// The session's `id`, or its key.
    id: String,
    /// The session's `approval.shown`, as it was when you read the text.
    shown: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AllowRequest {
    /// The session's `id`, or its key.
    id: String,
    /// As in an entry of the session's `refused`.
    host: String,
    route: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskRequest {
    /// The first line is the title.
    #[schemars(length(min = 1, max = MAX_MESSAGE_CHARS))]
    text: String,
    repo: String,
    /// Default: the first rule that would take the issue.
    rule: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct TaskView {
    key: String,
    source: String,
    url: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PauseView {
    is_paused: bool,
}

pub async fn say(backend: Arc<Backend>, Message { id, text }: Message) -> ApiResult<Accepted> {
    send(&backend, &live(&backend, &id).await?, RequestAction::Say { message: checked(&text)?.into() }).await
}

pub async fn approve(backend: Arc<Backend>, ApprovalRequest { id, shown }: ApprovalRequest) -> ApiResult<Accepted> {
    let session = live(&backend, &id).await?;
    let (approval, digest) = approval_of(&session);
    let action = match session.proposal() {
        _ if session.task.missing_approval.is_some() => (shown == digest).then_some(RequestAction::Approve(approval)),
        proposal => proposal.filter(|it| it.id == shown).map(|_| RequestAction::ApproveProposal(shown)),
    };
    let stale = || Failure::new("it has changed since it was shown, or needs no approval").hint("look at it again");
    send(&backend, &session, action.ok_or_else(stale)?).await
}

pub async fn allow(backend: Arc<Backend>, AllowRequest { id, host, route }: AllowRequest) -> ApiResult<Accepted> {
    let (session, runner) = (backend.session(&id).await?, wiring::runner(&backend.home)?);
    let report = session.latest_run().and_then(|run| runner.report(&run));
    if !report.is_some_and(|report| report.refused.iter().any(|it| it.host == host && it.route == route)) {
        return Err(Failure::new("the sandbox has not refused that to this session's last run").into());
    }
    let (key, entry) = route.map_or(("hosts", host), |route| ("modelRoutes", route));
    sandbox_lists::add(&backend.home, None, key, &entry)?;
    match wait_for_reload(&backend.home).await {
        Some(why) => Err(Failure::new(format!("it is saved, but the daemon will not take the config: {why}")).into()),
        None => Ok(Accepted { is_queued: false }),
    }
}

pub async fn reset(backend: Arc<Backend>, SessionRef { id }: SessionRef) -> ApiResult<Accepted> {
    send(&backend, &backend.session(&id).await?, RequestAction::Reset).await
}

pub async fn complete(backend: Arc<Backend>, SessionRef { id }: SessionRef) -> ApiResult<Accepted> {
    send(&backend, &live(&backend, &id).await?, RequestAction::Complete).await
}

pub async fn dismiss(backend: Arc<Backend>, SessionRef { id }: SessionRef) -> ApiResult<Accepted> {
    send(&backend, &backend.session(&id).await?, RequestAction::Dismiss).await
}

pub async fn hold(backend: Arc<Backend>, SessionRef { id }: SessionRef) -> ApiResult<Accepted> {
    send(&backend, &backend.session(&id).await?, RequestAction::Hold).await
}

pub async fn release(backend: Arc<Backend>, SessionRef { id }: SessionRef) -> ApiResult<Accepted> {
    send(&backend, &backend.session(&id).await?, RequestAction::Release).await
}

pub async fn open_task(backend: Arc<Backend>, TaskRequest { text, repo, rule }: TaskRequest) -> ApiResult<TaskView> {
    let new = NewTask { text: checked(&text)?, repo: Some(&repo), rule: rule.as_deref() };
    let OpenedTask { key, url } = tasks::open(&backend.configured().setup, new).await?;
    Ok(TaskView { key: key.to_string(), source: key.source, url })
}

pub async fn pause(backend: Arc<Backend>, _: NoInput) -> ApiResult<PauseView> {
    Ok(set_paused(&backend.home, &backend.store, true).await.map(|_| PauseView { is_paused: true })?)
}

pub async fn resume(backend: Arc<Backend>, _: NoInput) -> ApiResult<PauseView> {
    Ok(set_paused(&backend.home, &backend.store, false).await.map(|_| PauseView { is_paused: false })?)
}

async fn live(backend: &Backend, id: &str) -> ApiResult<Session> {
    let session = backend.session(id).await?;
    match session.ending() {
        Some(ending) => Err(Failure::new(format!("{} has ended: {}", session.key, ending.reason)).into()),
        None => Ok(session),
    }
}

async fn send(backend: &Backend, session: &Session, action: RequestAction) -> ApiResult<Accepted> {
    Ok(Accepted { is_queued: !deliver(&backend.queries(), &session.id, None, action).await? })
}

fn checked(text: &str) -> Result<&str, Failure> {
    match text.trim().chars().count() {
        0 => Err(Failure::usage("the text is empty")),
        1..=MAX_MESSAGE_CHARS => Ok(text.trim()),
        _ => Err(Failure::usage(format!("the text is longer than {MAX_MESSAGE_CHARS} characters")).hint("shorten it")),
    }
}
