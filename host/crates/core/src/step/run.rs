//! From a free slot to a run and its end, and the hooks around it.

use super::Transition;
use crate::{
    Checkout, FaultOwner, MAX_RETRIES, RetryCause, ReviewResult, RunEnd, RunId, SessionOutcome, SessionState, Spend,
    Workspace, WorkspaceHook,
};

impl Transition<'_> {
    pub(super) fn admitted(&mut self) {
        if !self.session.can_launch(self.policy) {
            return;
        }
        self.skip_stages_switched_off();
        if let Some(task) = self.session.host_task() {
            (self.session.state, self.session.owner.is_claimed) = (SessionState::Performing(task), false);
            return;
        }
        if let Checkout::Removed(workspace) = &self.session.checkout {
            self.session.checkout = Checkout::InUse(workspace.clone());
        }
        let is_new = self.session.checkout == Checkout::None
            && self.session.review.is_none()
            && self.session.subject.pull.is_none();
        if let Some(rule) = self.policy.rule(&self.session.rule).filter(|_| is_new) {
            let key = &self.session.key;
            let elsewhere = Some(rule.code_of(&key.repo)).filter(|code| *code != (&key.source, &key.repo));
            self.session.code_home = elsewhere.map(|(source, repo)| (source.into(), repo.into()));
        }
        (self.session.state, self.session.owner.is_claimed, self.session.worktree.is_lent) =
            (SessionState::Preparing, false, true);
    }

    pub(super) fn interrupted(&mut self) {
        if self.session.state == SessionState::Preparing {
            self.session.state = SessionState::Pending;
        }
    }

    pub(super) fn planned(&mut self, workspace: Workspace) {
        if self.session.state == SessionState::Preparing
            && matches!(self.session.checkout, Checkout::None | Checkout::Elsewhere(_))
        {
            let branch = workspace.branch().map_or("read-only".into(), |name| format!("on the branch {name}"));
            let machine = self.policy.fleet.name.as_ref().map(|name| format!(" on {name}")).unwrap_or_default();
            self.log(format!("works {branch} in {}{machine}", workspace.path.display()));
            self.session.checkout = Checkout::InUse(workspace);
        }
    }

    pub(super) fn plan_refused(&mut self, reason: String) {
        if self.session.state == SessionState::Preparing {
            self.end(SessionOutcome::Refused, format!("not started: {reason}"));
            if !self.session.commands.requests.is_empty() {
                self.announce("I cannot work on this.");
            }
        }
    }

    pub(super) fn worktree_changed(&mut self, is_new: bool, news: Vec<String>) {
        self.session.worktree.is_set_up &= !is_new;
        self.session.worktree.attachments.retain(|_| !is_new);
        self.session.worktree.news.extend(news);
    }

    fn charge(&mut self, spend: Spend) {
        self.step.spent = self.step.spent + spend;
        if !self.session.runs.exiting.as_ref().is_some_and(|exiting| exiting.is_written_off) {
            self.session.runs.spent = self.session.runs.spent + spend;
        }
        if self.session.ending().is_none() {
            self.session.offer.charge(spend);
        }
    }

    pub(super) fn run_started(&mut self, run: RunId) {
        if self.session.state == SessionState::Starting(run.clone()) {
            let is_review = self.session.is_reviewer(&run);
            self.session.state = SessionState::Running(run);
            self.session.conversation.agent.iter_mut().for_each(|conversation| conversation.has_begun |= !is_review);
            // Only a signal shows that an agent's account works again.
            self.session.progress.failures.outage.take_if(|outage| outage.owner != FaultOwner::Agent);
            self.charge(Spend::ONE_RUN);
            self.log(format!("run {} started{}", self.session.runs.count, if is_review { ", to review" } else { "" }));
        }
    }

    /// A quick agent can signal or exit before the daemon hears that it started.
    pub(super) fn catch_up_with_run(&mut self) {
        if let SessionState::Starting(run) = &self.session.state {
            self.run_started(run.clone());
        }
    }

    pub(super) fn run_ended(&mut self, run: &RunId, end: RunEnd, spend: Spend) {
        if self.session.live_run() == Some(run) {
            self.charge(spend);
            if !self.session.is_reviewer(run) {
                self.owe_hook(WorkspaceHook::AfterRun);
            }
            self.session.worktree.is_lent = true;
        }
        if self.session.runs.exiting.take_if(|exiting| exiting.run == *run).is_some() {
            self.session.runs.gone_by = self.session.runs.gone_by.map(|end| end.min(self.now));
        }
        if self.session.working_run() != Some(run) {
            return;
        }
        if end != RunEnd::Stopped {
            self.catch_up_with_run();
        }
        // Probing an outage for a day must not use up the day's runs.
        if matches!(end, RunEnd::Faulted(_) | RunEnd::ConversationLost { .. }) && spend.tokens == 0 {
            (self.session.runs.spent.runs, self.step.refunds_run) =
                (self.session.runs.spent.runs.saturating_sub(1), true);
        }
        let is_review = self.session.is_reviewer(run);
        match (end, &mut self.session.conversation.agent) {
            (RunEnd::Stopped, _) => self.enter(SessionState::Pending, "run stopped, to be resumed"),
            (RunEnd::Faulted(fault), _) => {
                let detail = format!("its {} is paused for all sessions: {fault}", fault.owner.name());
                self.wait_out(crate::Fault { detail, ..fault });
            }
            // A reviewer gets one more try. The work is not held up for longer, and the pull request says so.
            (RunEnd::Exited { detail }, _) if is_review && self.session.progress.failures.retries > 0 => {
                self.log(format!("the reviewer ended with no verdict: {detail}"));
                self.reviewed(ReviewResult::NoVerdict);
            }
            (RunEnd::ConversationLost { .. }, Some(conversation)) if !conversation.is_replacement && !is_review => {
                conversation.is_lost = true;
                self.enter(SessionState::Pending, "its conversation is gone, so a new one starts with the history");
            }
            (RunEnd::Exited { detail } | RunEnd::ConversationLost { detail }, _) => {
                self.spend_retry(RetryCause::Orphaned, format!("the run ended with no signal: {detail}"), MAX_RETRIES);
            }
        }
    }

    /// A hook is owed in the step that calls for it, so no stop or crash skips it.
    pub(super) fn owe_hook(&mut self, hook: WorkspaceHook) {
        if self.session.hook_call(hook, self.policy).is_some() && !self.session.worktree.owed_hooks.contains(&hook) {
            self.session.worktree.owed_hooks.push(hook);
            self.session.worktree.owed_hooks.sort();
        }
    }

    /// Only the hooks before a run can stop anything: a hook that always fails must not keep a worktree for ever.
    pub(super) fn hook_ran(&mut self, hook: WorkspaceHook, failure: Option<String>) {
        self.session.worktree.owed_hooks.retain(|owed| *owed != hook);
        match (hook, failure.map(|why| format!("the hook `{}` failed: {why}", hook.name()))) {
            (WorkspaceHook::AfterCreate | WorkspaceHook::BeforeRun, Some(failure)) => {
                self.launch_failed(FaultOwner::Session.fault(failure))
            }
            (_, Some(failure)) => self.log(failure),
            (_, None) => {
                self.session.worktree.is_set_up |= hook == WorkspaceHook::AfterCreate;
                self.log(format!("ran the hook `{}`", hook.name()));
            }
        }
    }
}
