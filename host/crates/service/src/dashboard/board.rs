//! Sorts sessions into the dashboard's groups, and says what each needs from a person.

use std::collections::HashMap;

use copilotd_core::markdown::as_seen;
use copilotd_core::text::visible;
use copilotd_core::{Approval, BudgetScope, QueueObstacle, Session, SessionId, SessionState, SessionStatus, admit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::markdown::Markdown;
use super::wording;
use crate::queries::{SessionView, SessionViewer};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Group {
    NeedsYou,
    Working,
    Queued,
    Ended,
}

/// What a session waits for from a person. This set may grow.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Need {
    Answer,
    /// Of an outsider's text.
    Approval,
    /// The approval of a plan or a split.
    Proposal,
    Review,
    /// Help with failed checks or a conflict.
    Repair,
    /// An answer to a dialog of the agent's.
    Permission,
    /// It has failed for good.
    Retry,
    /// It is out of rounds or budget, or has lost its rule.
    Reset,
    Release,
}

/// A session in a list. It has the fields of `copilotd session list --json` too.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionItem {
    id: String,
    #[serde(flatten)]
    view: SessionView,
    group: Group,
    need: Option<Need>,
    /// Its state in a word or two, and in a sentence.
    label: &'static str,
    summary: String,
    /// The whole question, plan or split, or the description of the work in review.
    context: Option<Markdown>,
    approval: Option<PendingApproval>,
}

#[derive(Serialize, JsonSchema)]
struct PendingApproval {
    /// Names what is shown, for `approve`.
    shown: String,
    /// An outsider's text, exactly as the agent would get it. A proposal is in `context`.
    title: Option<String>,
    body: Option<String>,
    author: Option<String>,
    /// The head commit of a fork.
    head: Option<String>,
}

pub struct Board<'a> {
    sessions: &'a [Session],
    viewer: &'a SessionViewer,
    /// Each queued session's place in the queue, and what holds it back.
    queue: HashMap<&'a SessionId, (usize, Option<QueueObstacle>)>,
}

impl<'a> Board<'a> {
    pub fn new(sessions: &'a [Session], viewer: &'a SessionViewer) -> Board<'a> {
        let queue = viewer.policy.iter().flat_map(|policy| admit(sessions, policy, &viewer.admission, |_| false));
        let queue = queue.enumerate().map(|(place, (session, obstacle))| (&session.id, (place, obstacle))).collect();
        Board { sessions, viewer, queue }
    }

    pub fn listed(&self) -> impl Iterator<Item = &'a Session> + use<'a> {
        self.sessions.iter().filter(|session| !session.is_pruned())
    }

    pub fn group(&self, session: &Session) -> Group {
        match session.status() {
            _ if self.need(session).is_some() => Group::NeedsYou,
            _ if session.ending().is_some() => Group::Ended,
            SessionStatus::Dispatching | SessionStatus::Running | SessionStatus::Completed => Group::Working,
            _ => Group::Queued,
        }
    }

    pub fn need(&self, session: &Session) -> Option<Need> {
        let has_no_rule = || self.viewer.policy.as_ref().is_some_and(|policy| policy.rule(&session.rule).is_none());
        let is_spent =
            || matches!(self.obstacle(session), Some(QueueObstacle::Budget(it)) if it.scope == BudgetScope::Session);
        let has_dialog = |run| self.viewer.runner.report(run).is_some_and(|report| report.dialog.is_some());
        Some(match session.status() {
            SessionStatus::Pending if is_spent() || has_no_rule() => Need::Reset,
            _ if session.working_run().is_some_and(has_dialog) => Need::Permission,
            _ if !session.needs_person() => return None,
            SessionStatus::Held => Need::Release,
            SessionStatus::Failed => Need::Retry,
            SessionStatus::WaitingForApproval if session.task.missing_approval.is_some() => Need::Approval,
            SessionStatus::WaitingForApproval if session.conversation.debounce.is_some() => return None,
            SessionStatus::WaitingForApproval => Need::Proposal,
            _ if session.progress.round.limit_announced => Need::Reset,
            _ if session.stuck_repair().is_some() => Need::Repair,
            SessionStatus::WaitingForReview => Need::Review,
            _ => Need::Answer,
        })
    }

    pub fn place_in_queue(&self, session: &Session) -> Option<usize> {
        self.queue.get(&session.id).map(|(place, _)| *place)
    }

    pub fn item(&self, session: &Session) -> SessionItem {
        let namesakes = self.sessions.iter().filter(|other| other.key.id.eq_ignore_ascii_case(&session.key.id));
        let (view, need) = (self.viewer.view(session, namesakes), self.need(session));
        let (label, summary) = wording::state(session, need, self.obstacle(session), self.viewer);
        let proposal = session.proposal().filter(|_| need == Some(Need::Proposal));
        let context = match &session.state {
            _ if let Some(proposal) = proposal => Some(proposal.content.as_markdown()),
            SessionState::WaitingForFeedback { question } if need.is_some() => question.clone(),
            SessionState::WaitingForReview if need.is_some() => session.review_text.as_ref().map(|it| it.body.clone()),
            _ => None,
        };
        let approval = match proposal {
            Some(it) => {
                Some(PendingApproval { shown: it.id.clone(), title: None, body: None, author: None, head: None })
            }
            None => (need == Some(Need::Approval)).then(|| PendingApproval::of(session)),
        };
        let (id, context) = (session.id.0.clone(), context.map(Markdown::of));
        SessionItem { id, view, group: self.group(session), need, label, summary, context, approval }
    }

    fn obstacle(&self, session: &Session) -> Option<&QueueObstacle> {
        self.queue.get(&session.id)?.1.as_ref()
    }
}

impl PendingApproval {
    fn of(session: &Session) -> PendingApproval {
        let (approval, shown) = approval_of(session);
        PendingApproval {
            shown,
            title: Some(visible(&approval.text.title)),
            body: Some(visible(&as_seen(&approval.text.body)).trim().into()),
            author: session.subject.author.as_ref().map(|author| visible(&author.login)),
            head: approval.head,
        }
    }
}

/// The approval of the subject as it now is, and its digest. An outsider writes the text, so a checksum that can be
/// matched on purpose would not do.
pub fn approval_of(session: &Session) -> (Approval, String) {
    let approval = Approval::of(&session.subject, "the operator".into());
    let digest = hex::encode(Sha256::digest(format!("{approval:?}")));
    (approval, digest)
}
