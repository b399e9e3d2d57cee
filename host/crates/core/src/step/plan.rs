//! Asking for a plan, proposing a plan or a split, and approving either.

use super::Transition;
use crate::text::one_line;
use crate::{
    ApprovedPlan, Feedback, FeedbackContent, HostTask, NotificationKind, OpenedPart, Proposal, Proposed,
    SessionOutcome, SessionState,
};

impl Transition<'_> {
    pub(super) fn proposed(&mut self, content: Proposed) {
        let (noun, planning) = (content.noun(), &mut self.session.conversation.planning);
        if matches!(content, Proposed::Plan(_)) {
            (planning.is_wanted, planning.approved) = (true, None);
        }
        planning.versions += 1;
        let (version, id) = (planning.versions, format!("{}.{}", self.session.id.0, self.now.0));
        let proposal = planning.proposal.insert(Proposal { id, version, content, approved_by: None }).comment();
        self.session.progress.round.woken_by = None;
        self.enter(SessionState::WaitingForPlanApproval, format!("waits for its {noun} to be approved"));
        self.alert(NotificationKind::NeedsPerson, format!("It waits for its {noun} to be approved."));
        self.notify(proposal.clone());
        self.comment(proposal);
    }

    pub(super) fn plan_asked(&mut self, by: &str) {
        self.drop_candidate();
        let planning = &mut self.session.conversation.planning;
        (planning.is_wanted, planning.approved) = (true, None);
        planning.proposal.take_if(|proposal| proposal.approved_by.is_some());
        self.tell_agent(FeedbackContent::Notice(format!("{by} asks for a plan before anything more is pushed.")));
    }

    pub(super) fn proposal_approved_in_comment(&mut self, by: &str, is_blind: bool) -> Option<String> {
        match self.proposal_to_approve() {
            Some(proposal) if is_blind => {
                self.log(format!("ignored an approval by {by}, since the proposal's comment was edited or deleted"));
                self.proposed(proposal.content);
            }
            Some(proposal) => self.approve(proposal, by),
            None if self.session.proposal().is_none() => return Some("Nothing here waits for an approval.".into()),
            None => {
                self.log(format!("ignored an approval by {by}, since the proposal is being amended"));
                return Some("I am amending my proposal, so this approval does not count.".into());
            }
        }
        None
    }

    pub(super) fn proposal_approved_by_operator(&mut self, id: &str) {
        match self.proposal_to_approve().filter(|proposal| proposal.id == id) {
            Some(proposal) => self.approve(proposal, "the operator"),
            None => self.refuse("the proposal has changed or is being amended; look at it again".into()),
        }
    }

    /// A comment or an edit that the agent has not seen amends the proposal, so that this version cannot be approved.
    fn proposal_to_approve(&self) -> Option<Proposal> {
        let can_amend = !self.session.progress.round.limit_announced;
        let is_amended = can_amend && self.session.conversation.inbox.iter().any(Feedback::wakes);
        self.session
            .proposal()
            .filter(|_| self.session.state == SessionState::WaitingForPlanApproval && !is_amended)
            .cloned()
    }

    fn approve(&mut self, proposal: Proposal, by: &str) {
        self.enter(SessionState::Pending, format!("its {} was approved by {by}", proposal.content.noun()));
        self.session.runs.exiting.iter_mut().for_each(|exiting| exiting.may_signal = false);
        let planning = &mut self.session.conversation.planning;
        match proposal.content {
            Proposed::Plan(text) => {
                (planning.approved, planning.proposal) = (Some(ApprovedPlan { text, by: by.into() }), None);
                self.tell_agent(FeedbackContent::Note(format!("{by} has approved your plan. Carry it out.")));
            }
            Proposed::Split { .. } => planning.proposal = Some(Proposal { approved_by: Some(by.into()), ..proposal }),
        }
    }

    pub(super) fn split_opened(&mut self, parts: Vec<OpenedPart>) {
        if self.session.state != SessionState::Performing(HostTask::Split) {
            return;
        }
        let line = |OpenedPart { id, problem }: &OpenedPart| match problem {
            Some(why) => format!("\n- #{id} is not given to me, since {}", one_line(why, 300)),
            None => format!("\n- #{id}"),
        };
        self.comment(format!("My work goes on in these issues:\n{}", parts.iter().map(line).collect::<String>()));
        let ids: Vec<&str> = parts.iter().map(|part| part.id.as_str()).collect();
        self.complete(SessionOutcome::CompletedByAgent, format!("split into {}", ids.join(", ")));
    }
}
