//! Pushes and new pull requests. An agent can only ask for them: `step` decides, and the daemon acts.

use serde::{Deserialize, Serialize};

use super::Transition;
use crate::text::{fenced, one_line};
use crate::{AgentSignal, HistoryEntry, Review, RunId, TaskText, Timestamp};

/// A write to the forge that an agent has asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PublishRequest {
    Push(PushRequest),
    HandIn(HandInRequest),
    /// Like `HandIn`, but the head is only checked, and then goes to the gate. No agent asks for this itself.
    Submit(HandInRequest),
}

/// Offers the worktree's head for review.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    /// True if the pull request's description says what the commit has passed.
    pub has_report: bool,
}

impl HandInRequest {
    /// This request, with the text of one that was turned back wherever it has none.
    fn completed_by(self, earlier: Option<&HandInRequest>) -> HandInRequest {
        let Some(HandInRequest::Create { title: earlier_title, body: earlier_body }) = earlier.cloned() else {
            return self;
        };
        let (title, body) = self.text();
        HandInRequest::Create {
            title: title.map(String::from).or(earlier_title),
            body: body.map_or(earlier_body, String::from),
        }
    }

    /// The title and the description, as far as they are given.
    pub(crate) fn text(&self) -> (Option<&str>, Option<&str>) {
        let HandInRequest::Create { title, body } = self else { return (None, None) };
        (title.as_deref(), Some(body.as_str()).filter(|body| !body.trim().is_empty()))
    }

    pub(crate) fn as_history(&self) -> Option<String> {
        self.text().1.map(|body| format!("You handed in your work, and described it:\n{}", fenced(body)))
    }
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
        if let Some(refusal) = self.refusal_to_publish(from) {
            return self.refuse(refusal);
        }
        let (is_gated, gate) = (self.session.is_gated(self.policy), &mut self.session.progress.gate);
        self.step.publication = Some(match publication {
            PublishRequest::Push(push) if let Some(refusal) = push.refusal(self.session.checkout.push_to()) => {
                return self.refuse(refusal);
            }
            PublishRequest::Push(push) if is_gated => {
                let forced = if push.replaces.is_some() { ", by force as you asked," } else { "" };
                gate.replaces = push.replaces.or(gate.replaces.take());
                return self.refuse(format!(
                    "commits are checked before they are pushed; end with `copilotd session pr`, which pushes your \
                     head{forced} once it has passed"
                ));
            }
            // The operator pushes nothing by naming a pull request, and answers for the work in a held worktree.
            PublishRequest::HandIn(request)
                if is_gated
                    && (from.is_some()
                        || (self.session.hold.is_none() && matches!(request, HandInRequest::Create { .. }))) =>
            {
                let earlier = gate.candidate.as_ref().map(|it| &it.request).or(gate.turned_back.as_ref());
                PublishRequest::Submit(request.completed_by(earlier))
            }
            other => other,
        });
    }

    pub(super) fn refusal_to_publish(&self, from: Option<&RunId>) -> Option<String> {
        let reason = match from {
            _ if self.session.ending().is_some() => "the session or this run has ended",
            Some(run) if !self.session.accepts_requests_from(run) => "the session or this run has ended",
            Some(run) if self.session.is_reviewer(run) => "a reviewer pushes nothing",
            // Only the rule says what a commit must pass.
            Some(_) if self.policy.rule(&self.session.rule).is_none() => {
                "the session's rule has been deleted or renamed, so nothing is pushed; say so with `copilotd session comment`"
            }
            Some(_) if self.session.needs_plan(self.policy) => {
                "nothing is pushed until a plan has been approved; end with `copilotd session plan --message-file -`"
            }
            _ => return None,
        };
        Some(reason.into())
    }

    pub(super) fn handed_in(&mut self, from: Option<&RunId>, hand_in: HandIn, at: Timestamp) {
        hand_in.commit.iter().for_each(|commit| self.log(format!("handed in {commit:.10}")));
        self.note_hand_in(&hand_in);
        let description = hand_in.text.map(|TaskText { body, .. }| HandInRequest::Create { title: None, body });
        self.signalled(from, AgentSignal::Review(hand_in.review), at);
        if from.is_some() && self.step.refusal.is_none() {
            self.remember(description.and_then(|it| it.as_history()).map(HistoryEntry::Other));
        }
    }

    pub(super) fn pushed(&mut self, push: PushRequest) {
        let verb = if push.replaces.is_some() { "force-pushed" } else { "pushed" };
        self.log(format!("{verb} {:.10} to {}", push.commit, push.to.trim_start_matches("refs/heads/")));
    }
}
