//! What a read of the subject changes.

use super::Transition;
use crate::{
    AfterEnding, Blocker, Checkout, CommentCommand, CommentLocation, DefectKind, Feedback, FeedbackContent,
    GivenCommand, NewCommands, NewComment, Observation, OutcomeChange, Review, ReviewState, RuleMatch,
    SelfCommentStatus, SessionEnding, SessionOutcome, SessionState, Subject, TaskText, TrackedHead,
};

impl Transition<'_> {
    /// Commands come last, since they can end the session or start it afresh.
    pub(super) fn observed(&mut self, mut seen: Observation) {
        let NewCommands { tags, mut given } = std::mem::take(&mut seen.commands);
        let is_match = matches!(seen.rule_match, RuleMatch::Matches { .. });
        self.session.commands.seen.extend(tags);
        self.session.commands.starts_again = false;
        self.take_observation(seen, &mut given);
        given.into_iter().for_each(|command| self.commanded(command, is_match));
    }

    /// Takes the approvals out of `commands`, since each has its place among the comments.
    fn take_observation(&mut self, seen: Observation, commands: &mut Vec<GivenCommand>) {
        let settled = seen.open_question().is_none();
        let new_head = self.follow_head(&seen.subject, seen.own_commits);
        let is_match = matches!(seen.rule_match, RuleMatch::Matches { .. });
        seen.relocated.into_iter().for_each(|workspace| self.relocated(workspace));
        self.session.task.last_repeat = seen.latest_repeat.or(self.session.task.last_repeat.take());
        let is_first_trigger = self.session.commands.is_only_match && !seen.is_match_by_command;
        let is_triggered = is_first_trigger || seen.after_ending == Some(AfterEnding::TriggeredAgain);
        let starts_again = is_match && self.start_again(new_head.is_some(), is_triggered, &seen.review);
        let is_as_before = seen.subject.open && seen.subject == self.session.subject;
        self.take_text(seen.task_text, seen.subject);
        let is_in_review = self.session.ending().is_none() && matches!(seen.review, ReviewState::Open(_));
        if self.session.ending().is_none() {
            self.follow_review(seen.review, starts_again);
        }
        if is_in_review && matches!(seen.rule_match, RuleMatch::Unmatched { .. }) {
            self.take_leave_of_pull_request();
        }
        match seen.rule_match {
            // Only the rules changed. If this released the session, fixing a typo in a rule would rerun finished work.
            RuleMatch::Unmatched { .. } if is_as_before && self.session.ending().is_some() => return,
            RuleMatch::Unmatched { why } => return self.stopped_matching(format!("ended because {why}")),
            RuleMatch::Matches { rule } if rule != self.session.rule && self.session.ending().is_none() => {
                self.log(format!("now under the rule `{rule}`"));
                self.session.rule = rule;
            }
            _ => {}
        }
        if self.session.ending().is_some() {
            if let Some(AfterEnding::Commented(location)) = seen.after_ending {
                self.say_it_has_ended(location);
            }
            return;
        }
        if is_match {
            self.session.commands.is_only_match = seen.is_match_by_command;
            self.take_approval_check(seen.approval);
            self.take_blockers(seen.blockers);
        }
        if let Some(commit) = new_head {
            self.take_head(commit);
        }
        for judged in seen.activity {
            let is_here = |it: &mut GivenCommand| {
                it.command == CommentCommand::Approve && it.id == judged.activity.id && it.location == judged.location
            };
            commands.extract_if(.., is_here).for_each(|approval| self.commanded(approval, is_match));
            self.take_activity(judged);
        }
        if let Some(admissions) = seen.admissions {
            self.session.task.author_needs_admission = seen.author_needs_admission;
            self.take_admissions(admissions);
        }
        seen.deleted.iter().for_each(|tag| self.take_deletion(tag));
        if self.session.is_open_to_defects() {
            DefectKind::ALL.into_iter().for_each(|repair| self.take_finding(repair, seen.defects.of(repair)));
        }
        self.tend_pull_request(seen.standing.filter(|_| settled));
        if self.session.state == SessionState::Finishing && self.session.runs.exiting.is_none() && settled {
            self.finish();
        }
    }

    pub(super) fn stopped_matching(&mut self, reason: String) {
        match self.session.state {
            SessionState::Ended(SessionEnding { released: true, .. }) => {}
            SessionState::Ended(_) => {
                self.discard_worktree();
                self.log("no longer matches a rule; if it matches again, it starts again");
            }
            _ => self.complete(SessionOutcome::Unmatched, reason),
        }
        if let SessionState::Ended(ending) = &mut self.session.state {
            ending.released = true;
        }
    }

    fn take_leave_of_pull_request(&mut self) {
        let Some(id) = self.session.pull_request_id().filter(|_| self.session.has_own_review()) else { return };
        let body = "The task for this is closed or no longer mine, so comments here no longer reach me. I go on if the \
                    task is given to me again.";
        self.step.comments.push(NewComment { to: CommentLocation::PullRequest(id.into()).into(), body: body.into() });
    }

    fn say_it_has_ended(&mut self, location: CommentLocation) {
        let SessionState::Ended(ending @ SessionEnding { is_announced: false, .. }) = &mut self.session.state else {
            return;
        };
        ending.is_announced = true;
        self.log("a comment came after its end, and reaches no agent");
        let may_ask = self.policy.command_rule(&self.session.key, &self.session.subject).is_some();
        let body = self.how_to_start_again(may_ask);
        self.step.comments.push(NewComment { to: location.into(), body });
    }

    /// Restarts an ended session if what ended it has been undone, or if there is new work. Returns whether it did.
    fn start_again(&mut self, has_new_head: bool, is_triggered: bool, review: &ReviewState) -> bool {
        match self.session.ending() {
            Some(_) if self.session.is_dormant() => self.start_over("queued"),
            Some(SessionEnding { released: true, .. }) => self.start_over("queued: it matches again"),
            Some(_) if is_triggered => self.start_over("queued: it was triggered again"),
            Some(_) if self.session.awaits_reopening() && matches!(review, ReviewState::Open(_)) => {
                self.step.outcome = Some(OutcomeChange::Withdraw(self.session.outcome_id()));
                self.enter(SessionState::WaitingForReview, "its pull request was reopened");
            }
            // The new head comes as feedback, so that `maxRedispatches` bounds such restarts.
            Some(SessionEnding { outcome: SessionOutcome::CompletedByAgent, .. }) if has_new_head => {
                self.session.state = SessionState::WaitingForReview;
            }
            _ => return false,
        }
        true
    }

    /// Returns the pull request's head if someone other than the agent has moved it.
    fn follow_head(&mut self, subject: &Subject, own_commits: Option<Vec<String>>) -> Option<String> {
        let commit = subject.pull.as_ref()?.head_commit.clone();
        let before = self.session.task.head.take();
        let has_moved = before.as_ref().is_some_and(|before| before.commit != commit);
        let mut own_commits = own_commits.or(before.map(|before| before.own_commits)).unwrap_or_default();
        let position = own_commits.iter().position(|own| *own == commit);
        own_commits.truncate(position.unwrap_or(own_commits.len()));
        self.session.task.head = Some(TrackedHead { commit: commit.clone(), own_commits });
        (has_moved && position.is_none()).then_some(commit)
    }

    fn take_blockers(&mut self, blockers: Vec<Blocker>) {
        if blockers == self.session.task.blockers {
            return;
        }
        self.session.task.blockers = blockers;
        let names = self.session.task.blocker_names();
        self.log(if names.is_empty() { "no longer blocked".into() } else { format!("blocked by {names}") });
        self.interrupted();
    }

    fn take_head(&mut self, commit: String) {
        // The worktree may have been made ready before this commit came.
        self.interrupted();
        if self.session.runs.count > 0 {
            self.log(format!("a new head commit, {commit:.10}"));
            self.session.conversation.inbox.retain(|feedback| !matches!(feedback.message, FeedbackContent::NewHead(_)));
            self.receive(
                Feedback { is_quiet: self.session.is_guest(), ..Feedback::new(FeedbackContent::NewHead(commit)) },
                None,
            );
        }
    }

    fn take_text(&mut self, task_text: TaskText, subject: Subject) {
        let current = TaskText::of(&subject);
        if task_text != current && current != TaskText::of(&self.session.subject) && self.session.ending().is_none() {
            self.log("ignored an edit of the title or body: its editor is not known to be trusted");
        }
        if task_text != self.session.task.text {
            let before = self.session.task.shown_text();
            self.session.task.text = task_text;
            // An imported session's text may differ since long before the import.
            let is_first_read =
                self.session.subject.url.is_none() && self.session.conversation.delivered_before.is_some();
            if self.session.ending().is_none() && !is_first_read {
                self.take_task_edit(&before);
            }
        }
        self.session.subject = subject;
    }

    fn follow_review(&mut self, state: ReviewState, starts_again: bool) {
        let name = self.session.pull_request_id().map_or("its branch".into(), |id| format!("pull request {id}"));
        match state {
            ReviewState::NotOpened => {
                if !self.session.has_begun() && !matches!(self.session.checkout, Checkout::InUse(_)) {
                    self.discard_branch();
                }
            }
            ReviewState::Open(review) => {
                if let (None, Review::PullRequest { id, .. }) = (&self.session.review, &review) {
                    self.log(format!("found pull request {id} on its branch"));
                }
                self.session.review = Some(review);
            }
            _ if starts_again || !self.session.has_begun() => {
                self.session.review = None;
                self.discard_branch();
                self.log(format!("starts on a new branch, since {name} is no longer open"));
            }
            ReviewState::Closed if self.session.subject.pull.is_none() => {
                self.record_outcome(false);
                self.complete(SessionOutcome::ReviewClosed, format!("{name} was closed without a merge"));
            }
            ReviewState::Merged | ReviewState::Closed | ReviewState::Deleted => {
                let (outcome, verb) = match state {
                    ReviewState::Merged => (SessionOutcome::Merged, "merged"),
                    ReviewState::Deleted => (SessionOutcome::Completed, "deleted"),
                    _ => (SessionOutcome::Completed, "closed without a merge"),
                };
                self.record_outcome(outcome == SessionOutcome::Merged);
                self.complete(outcome, format!("{name} was {verb}"));
                self.discard_branch();
            }
        }
    }

    fn finish(&mut self) {
        if self.session.conversation.inbox.iter().any(Feedback::wakes) {
            let waiting = SessionState::WaitingForFeedback { question: None };
            return self.enter(waiting, "not complete yet: there is feedback that the agent has not seen");
        }
        if self.session.has_own_review() {
            return self.keep_waiting();
        }
        if self.session.conversation.inbox.iter().any(|feedback| feedback.self_comment == SelfCommentStatus::Repeated) {
            self.log("a comment by the daemon's own account got no run; if it was yours, use `session reset`");
        }
        self.complete(SessionOutcome::CompletedByAgent, "completed by the agent".into());
    }
}
