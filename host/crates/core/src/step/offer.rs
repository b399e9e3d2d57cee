//! What the daemon does to its own pull request: labels, reviewers, ending a draft, and the merge.

use std::mem::discriminant;
use std::time::Duration;

use super::Transition;
use crate::{
    ChecksSummary, Feedback, HandIn, MergeAttempt, OfferedCommit, OutcomeChange, Policy, PullAction,
    PullRequestOptions, PullStanding, Review, Session, SessionState,
};

/// A commit that has no checks by then is taken to get none.
const WAIT_FOR_FIRST_CHECK: Duration = Duration::from_secs(2 * 60);
const WAIT_AFTER_REFUSED_MERGE: Duration = Duration::from_secs(4 * 60);

impl Session {
    /// Whether a read must find out how the session's pull request stands.
    pub fn needs_standing(&self, policy: &Policy) -> bool {
        let may_merge = policy.rule(&self.rule).is_some_and(|rule| rule.pull_request.auto_merge.is_some());
        self.state == SessionState::WaitingForReview && self.has_own_review() && (may_merge || self.offer.is_draft())
    }
}

impl Transition<'_> {
    pub(super) fn note_hand_in(&mut self, HandIn { review, commit, text, .. }: &HandIn) {
        let session = &mut *self.session;
        session.review_text = text.clone().or(session.review_text.take());
        let is_own = !matches!(review, Review::PullRequest { id, .. } if session.subject.pull.is_some() && *id == session.key.id);
        let is_opened_now = is_own && session.offer.opened_at.is_none() && session.offer.latest.is_none();
        if is_opened_now && (session.review.is_none() || text.is_some()) {
            session.offer.opened_at = Some(self.now);
            // Only a pull request that the daemon has opened comes with its text.
            let options = self.policy.rule(&session.rule).filter(|_| text.is_some()).map(|rule| &rule.pull_request);
            session.offer.chores = options.map(chores).unwrap_or_default();
        }
        let commit = if let Review::Branch { head, .. } = review { Some(head) } else { commit.as_ref() };
        let (offer, round) = (&mut session.offer, session.progress.round.number);
        match (commit, &mut offer.latest) {
            (Some(commit), latest) if latest.as_ref().is_none_or(|latest| latest.commit != *commit) => {
                offer.rounds += u32::from(latest.as_ref().is_some_and(|latest| latest.round != round));
                *latest = Some(OfferedCommit { commit: commit.clone(), at: self.now, round });
            }
            (_, latest) => latest.iter_mut().for_each(|latest| latest.round = round),
        }
    }

    pub(super) fn record_outcome(&mut self, is_merged: bool) {
        if self.session.has_own_review() {
            let outcome = Box::new(self.session.review_outcome(is_merged, self.now));
            self.step.outcome = Some(OutcomeChange::Record(self.session.outcome_id(), outcome));
        }
    }

    /// `standing` is from the read that is being applied.
    pub(super) fn tend_pull_request(&mut self, standing: Option<PullStanding>) {
        let Session { state, hold, conversation, offer, .. } = &*self.session;
        if hold.is_some() || self.session.pull_request_id().is_none() {
            return;
        }
        let is_at_rest = *state == SessionState::WaitingForReview
            && !conversation.inbox.iter().any(Feedback::wakes)
            && !self.session.needs_plan(self.policy);
        let standing = standing.filter(|standing| is_at_rest && !standing.has_conflict);
        let has_waited = offer.latest.as_ref().is_none_or(|latest| self.now.since(latest.at) >= WAIT_FOR_FIRST_CHECK);
        let is_green =
            |it: &PullStanding| it.checks == ChecksSummary::Green || (it.checks == ChecksSummary::Absent && has_waited);
        let standing = standing.filter(is_green);
        let due = offer.chores.iter().take_while(|chore| **chore != PullAction::MarkReady || standing.is_some());
        self.step.pull_actions = due.cloned().collect();
        self.step.pull_actions.extend(standing.and_then(|standing| self.merge_action(standing)));
    }

    /// A commit with no checks is merged only if it has passed `verify`.
    fn merge_action(&self, PullStanding { head, checks, approved_by, .. }: PullStanding) -> Option<PullAction> {
        let method = self.policy.rule(&self.session.rule)?.pull_request.auto_merge?;
        let is_verified = self.session.progress.gate.passed.as_ref().is_some_and(|passed| passed.commit == head);
        if approved_by.is_empty() || !(checks == ChecksSummary::Green || is_verified) {
            return None;
        }
        let action = PullAction::Merge { commit: head, method, approved_by };
        let is_settled = |attempt: &MergeAttempt| {
            attempt.action == action
                && (attempt.refusal.is_none() || self.now.since(attempt.at) < WAIT_AFTER_REFUSED_MERGE)
        };
        Some(action.clone()).filter(|_| !self.session.offer.merge.as_ref().is_some_and(is_settled))
    }

    pub(super) fn pull_actions_done(&mut self, done: Vec<(PullAction, Option<String>)>) {
        for (action, refusal) in done {
            self.session.offer.chores.retain(|chore| discriminant(chore) != discriminant(&action));
            let what = match &action {
                PullAction::AddLabels(labels) => format!("label its pull request {}", labels.join(", ")),
                PullAction::MarkReady => "mark its pull request ready".into(),
                PullAction::RequestReviews(Some(logins)) if !logins.is_empty() => {
                    self.session.offer.reviewers.extend(logins.iter().filter(|_| refusal.is_none()).cloned());
                    format!("ask {} for a review", logins.join(", "))
                }
                PullAction::RequestReviews(_) => continue,
                PullAction::Merge { commit, approved_by, .. } => {
                    let attempt = MergeAttempt { action: action.clone(), at: self.now, refusal: refusal.clone() };
                    if self
                        .session
                        .offer
                        .merge
                        .replace(attempt)
                        .is_some_and(|it| it.action == action && it.refusal == refusal)
                    {
                        continue;
                    }
                    format!("merge {commit:.10}, approved by {}", approved_by.join(", "))
                }
            };
            match refusal {
                Some(why) => self.log(format!("could not {what}: {why}")),
                None => self.log(format!("had the forge {what}")),
            }
        }
    }
}

/// Reviews are requested last, so that nobody is called to a draft.
fn chores(PullRequestOptions { opens_as_draft, labels, reviewers, .. }: &PullRequestOptions) -> Vec<PullAction> {
    let labels = (!labels.is_empty()).then(|| PullAction::AddLabels(labels.clone()));
    let reviews =
        reviewers.as_ref().is_none_or(|all| !all.is_empty()).then(|| PullAction::RequestReviews(reviewers.clone()));
    [labels, opens_as_draft.then_some(PullAction::MarkReady), reviews].into_iter().flatten().collect()
}
