//! One session's page.

use std::sync::Arc;

use copilotd_core::ports::{CheckRun, CheckState};
use copilotd_core::text::printable;
use copilotd_core::{Feedback, FeedbackContent, Objection, Session};
use copilotd_web::dashboard::ApiResult;
use schemars::JsonSchema;
use serde::Serialize;
use tokio::task::block_in_place;

use super::api::SessionRef;
use super::backend::{Backend, find};
use super::board::{Board, SessionItem};
use super::markdown::Markdown;
use crate::Context;
use crate::queries::{TimelineView, TroubleView};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionPage {
    #[serde(flatten)]
    item: SessionItem,
    author: Option<String>,
    agent: Option<String>,
    model: Option<String>,
    /// What the work on its branch has cost in US dollars, if all of that has a price.
    dollars: Option<f64>,
    /// The description, as the agent gets it.
    task: Markdown,
    /// Oldest first. Only the latest 60 KB are kept.
    conversation: Vec<MessageView>,
    /// The latest result of `verify`.
    verify: Option<VerifyView>,
    /// What the reviewer has asked for, each time that it sent the present work back.
    findings: Vec<Markdown>,
    troubles: Vec<TroubleView>,
    timeline: Vec<TimelineView>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct MessageView {
    is_agents: bool,
    /// Who did what.
    lead: String,
    body: Markdown,
    /// True until a run has been told.
    is_unread: bool,
}

#[derive(Serialize, JsonSchema)]
struct VerifyView {
    command: String,
    commit: String,
    /// How it ended, if it failed.
    failure: Option<String>,
    /// The end of what it printed.
    output: String,
}

#[derive(Serialize, JsonSchema)]
pub struct CheckView {
    name: String,
    /// `pending`, `passed`, `failed`, `skipped` or `unknown`.
    state: &'static str,
    url: Option<String>,
}

pub async fn details(backend: Arc<Backend>, SessionRef { id }: SessionRef) -> ApiResult<SessionPage> {
    let queries = backend.with_sessions().await?;
    let (session, viewer, configured) = (find(&queries, &id)?, queries.viewer().await?, backend.configured());
    let details = queries.session_details(session, &viewer).await?;
    let rule = configured.setup.policy.rule(&session.rule);
    let agent = session.offer.author.as_ref().or(rule.map(|rule| rule.agent_for(&session.subject)));
    let costs = || session.offer.usage.iter().map(|(agent, spend)| configured.config.prices.cost(agent, *spend));
    let messages = session.conversation.messages().into_iter();
    Ok(SessionPage {
        item: block_in_place(|| Board::new(&queries.sessions, &viewer).item(session)),
        author: session.subject.author.as_ref().map(|author| author.login.clone()),
        agent: agent.map(|agent| agent.name.clone()),
        model: agent.and_then(|agent| agent.model.clone()),
        dollars: costs().next().and(costs().sum()),
        task: Markdown::of(session.task.shown_text().body),
        conversation: messages
            .map(|it| MessageView {
                is_agents: it.is_agents,
                lead: it.lead,
                body: Markdown::of(it.text),
                is_unread: it.is_unread,
            })
            .collect(),
        verify: latest_verify(session),
        findings: session.progress.gate.findings.iter().cloned().map(Markdown::of).collect(),
        troubles: details.troubles,
        timeline: details.timeline,
    })
}

pub async fn checks(backend: Arc<Backend>, SessionRef { id }: SessionRef) -> ApiResult<Vec<CheckView>> {
    let (session, configured) = (backend.session(&id).await?, backend.configured());
    let (source, repo) = session.code();
    let offered = session.offer.latest.as_ref().map(|latest| &latest.commit);
    let commit = session.task.head.as_ref().map(|head| &head.commit).or(offered);
    let checks = configured.setup.source(source).ok().and_then(|source| source.checks());
    let Some((checks, commit)) = checks.zip(commit) else { return Ok(Vec::new()) };
    let view = |CheckRun { name, state, url, .. }| {
        let state = match state {
            CheckState::Pending => "pending",
            CheckState::Passed => "passed",
            CheckState::Failed => "failed",
            CheckState::Waived => "skipped",
            CheckState::Unreadable | CheckState::Inconclusive => "unknown",
        };
        CheckView { name, state, url }
    };
    Ok(checks.list(repo, commit).await.context("the checks cannot be read")?.into_iter().map(view).collect())
}

fn latest_verify(session: &Session) -> Option<VerifyView> {
    let failed = |feedback: &Feedback| match &feedback.message {
        FeedbackContent::TurnedBack(Objection::Verify { command, commit, failure, .. }) => Some(VerifyView {
            command: command.clone(),
            commit: commit.clone(),
            failure: Some(failure.ending.clone()),
            output: printable(&failure.output),
        }),
        _ => None,
    };
    let passed = session.progress.gate.passed.clone();
    let passed =
        passed.map(|it| VerifyView { command: it.command, commit: it.commit, failure: None, output: it.output });
    session.conversation.inbox.iter().rev().find_map(failed).or(passed)
}
