//! The operations under `/api/v1`. Their JSON is a public interface: fields may be added, but never changed.

use std::sync::Arc;

use copilotd_web::dashboard::Api;
use copilotd_web::{HttpError, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;

use super::backend::Backend;
use super::{actions, changes, health, lists, session, transcript};
use crate::Failure;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoInput {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SessionRef {
    /// The session's `id`, or its key.
    pub id: String,
}

pub fn operations(backend: &Arc<Backend>) -> Api {
    Api::default()
        .get("/sessions", "List or search the sessions", backend, lists::sessions)
        .get("/sessions/{id}", "One session, with its conversation and timeline", backend, session::details)
        .get("/sessions/{id}/transcript", "What the agent said and did in one run", backend, transcript::read)
        .get("/sessions/{id}/changes", "The commits and the changed files so far", backend, changes::read)
        .get("/sessions/{id}/checks", "Ask the forge for the checks of its latest commit", backend, session::checks)
        .post("/sessions/{id}/say", "Answer the agent, amend its plan, or ask for changes", backend, actions::say)
        .post("/sessions/{id}/approve", "Approve a plan, a split or an outsider's text", backend, actions::approve)
        .post("/sessions/{id}/allow", "Let agents reach what the sandbox refused this one", backend, actions::allow)
        .post("/sessions/{id}/reset", "Start again with a new conversation", backend, actions::reset)
        .post("/sessions/{id}/complete", "End the session", backend, actions::complete)
        .post("/sessions/{id}/dismiss", "Take a failed session out of the inbox", backend, actions::dismiss)
        .post("/sessions/{id}/hold", "Stop the agent, and keep it out of the worktree", backend, actions::hold)
        .post("/sessions/{id}/release", "Hand a held session back", backend, actions::release)
        .post("/tasks", "Open an issue or a local task for an agent", backend, actions::open_task)
        .post("/pause", "Start no new run", backend, actions::pause)
        .post("/resume", "End a pause", backend, actions::resume)
        .get("/status", "The counts, and what holds all work back", backend, health::status)
        .get("/health", "The sources, plugins, bots, machines and troubles", backend, health::report)
        .get("/outcomes", "List or search what was merged or rejected, for two years", backend, lists::outcomes)
        .get("/report", "The figures of `copilotd report`", backend, lists::report)
        .get("/usage", "The figures of `copilotd usage`", backend, lists::usage)
}

impl From<Failure> for HttpError {
    fn from(failure: Failure) -> HttpError {
        let status = match failure.exit_code {
            _ if failure.is_outage => StatusCode::SERVICE_UNAVAILABLE,
            2 => StatusCode::BAD_REQUEST,
            _ => StatusCode::CONFLICT,
        };
        HttpError(status, failure.to_string())
    }
}
