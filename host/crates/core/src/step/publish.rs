//! Pushes and new pull requests. An agent can only ask for them: `step` decides, and the daemon acts.

use serde::{Deserialize, Serialize};

use super::Transition;
use crate::text::one_line;
use crate::{AgentSignal, Review, RunId, TaskText, Timestamp};

/// A write to the forge that an agent has asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PublishRequest {
    Push(PushRequest),
    HandIn(HandInRequest),
}

/// Offers the worktree's head for review.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HandInRequest {
    /// In this pull request, or else wherever the session's branch is reviewed.
    Existing(Option<String>),
    /// Opens a pull request, or gives the open one this text.
    Create { title: Option<String>, body: String },
}

/// Work that has been checked, and that its reviewer can now see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HandIn {
    pub review: Review,
    /// The commit that was pushed, if any was.
    pub commit: Option<String>,
    /// The pull request's text, if the daemon has just written it.
    pub text: Option<TaskText>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PushRequest {
    /// Empty to delete the ref.
    pub commit: String,
    /// The ref on `origin`, in full.
    pub to: String,
    /// For a force-push, the commit that the agent saw there. Anything newer is never overwritten.
    pub replaces: Option<String>,
}

impl PushRequest {
    /// Why a session that pushes to `own_branch` may not do this.
    pub fn refusal(&self, own_branch: Option<&str>) -> Option<String> {
        let is_commit = |id: &str| [40, 64].contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        let Some(own) = own_branch else { return Some("this session has no branch that it may push to".into()) };
        if self.to.strip_prefix("refs/heads/") != Some(own) {
            let other = one_line(&self.to, 200);
            return Some(format!("this session may push only to `{own}`, not to {other}; run a plain `git push`"));
        }
        (!is_commit(&self.commit) || !self.replaces.as_deref().is_none_or(is_commit))
            .then(|| format!("this session may push commits to `{own}`, but not delete it"))
    }
}

impl Transition<'_> {
    pub(super) fn publication_asked(&mut self, from: Option<&RunId>, publication: PublishRequest) {
        let session = &*self.session;
        let refusal = match &publication {
            _ if session.ending().is_some() || from.is_some_and(|run| !session.accepts_requests_from(run)) => {
                Some("the session or this run has ended".into())
            }
            PublishRequest::Push(push) => push.refusal(session.checkout.push_to()),
            PublishRequest::HandIn(_) => None,
        };
        match refusal {
            Some(reason) => self.refuse(reason),
            None => self.step.publication = Some(publication),
        }
    }

    pub(super) fn handed_in(&mut self, from: Option<&RunId>, HandIn { review, commit, text }: HandIn, at: Timestamp) {
        commit.into_iter().for_each(|commit| self.log(format!("handed in {commit:.10}")));
        self.session.review_text = text.or(self.session.review_text.take());
        self.signalled(from, AgentSignal::Review(review), at);
    }

    pub(super) fn pushed(&mut self, push: PushRequest) {
        let verb = if push.replaces.is_some() { "force-pushed" } else { "pushed" };
        self.log(format!("{verb} {:.10} to {}", push.commit, push.to.trim_start_matches("refs/heads/")));
    }
}
