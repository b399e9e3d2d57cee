//! From a free slot to a run, the hooks around it, and what follows when a run fails.

use std::time::Duration;

use super::{Launch, LaunchTarget, Transition};
use crate::template::TemplateValues;
use crate::{
    AgentConversation, AgentKind, Checkout, Defect, FeedbackContent, LaunchMode, MAX_RETRIES, Preparation, RetryCause,
    RunEnd, RunId, RunLimits, SessionOutcome, SessionState, SinceLaunch, Spend, Workspace, WorkspaceHook, prompt,
};

/// Retries after an outage have no limit, so they wait even when `retryBackoffSeconds` is 0.
const MIN_OUTAGE_WAIT: Duration = Duration::from_secs(1);

/// Adds one failure, and returns the new total.
fn count(failures: &mut u32) -> u32 {
    *failures = failures.saturating_add(1);
    *failures
}

impl Transition<'_> {
    pub(super) fn admitted(&mut self) {
        if !self.session.can_launch(self.policy) {
            return;
        }
        if let Checkout::Removed(workspace) = &self.session.checkout {
            self.session.checkout = Checkout::InUse(workspace.clone());
        }
        let is_new = self.session.checkout == Checkout::None && self.session.review.is_none();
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
        }
    }

    pub(super) fn worktree_changed(&mut self, is_new: bool, news: Vec<String>) {
        self.session.worktree.is_set_up &= !is_new;
        self.session.worktree.news.extend(news);
    }

    pub(super) fn prepared(&mut self, ready: Preparation) {
        self.note_rescues(&ready.rescues);
        self.step.reasons.extend_from_slice(&ready.remarks);
        let checkout = (self.session.state == SessionState::Preparing).then(|| self.session.checkout.clone());
        let Some(Checkout::InUse(workspace)) = checkout else { return };
        let rule = self.policy.rule(&self.session.rule);
        let Some((rule, agent)) = rule.and_then(|rule| Some((rule, self.policy.agents.get(&rule.agent)?))) else {
            return self.enter(SessionState::Pending, "not started: its rule was deleted");
        };
        let session = &mut *self.session;
        let new = AgentConversation { id: ready.new_conversation.clone(), has_begun: false, has_moved: false };
        let conversation = session.conversation.agent.get_or_insert(new).id.clone();
        prompt::choose_feedback(&mut session.conversation.inbox);
        (session.conversation.debounce, session.progress.since_launch) = (None, SinceLaunch::default());
        session.runs.count += 1;
        let run = RunId::of(&session.id, session.runs.count);
        session.state = SessionState::Starting(run.clone());
        let identifiers = TemplateValues::for_arguments(session, &self.policy.machine, &ready.user);
        let tokens = identifiers.with_text(session);
        let agent = match agent {
            AgentKind::Command { program, args } => AgentKind::Command {
                program: program.clone(),
                args: args.iter().map(|arg| identifiers.expand(arg)).collect(),
            },
            preset => preset.clone(),
        };
        self.step.launch = Some(Launch {
            run,
            conversation,
            name: self.policy.session_name_format.as_ref().map(|format| tokens.expand(format)),
            prompt: prompt::compose(session, rule, &workspace, &ready, &tokens),
            // A terminal needs the folder to be trusted, which a fork's must not be.
            mode: if workspace.is_from_fork { LaunchMode::Headless } else { rule.launch_mode },
            worktree: workspace.path.clone(),
            purpose: LaunchTarget::Session {
                key: session.key.to_string(),
                repo: session.code().1.into(),
                workspace: Box::new(workspace),
                access: ready.access,
            },
            agent,
            model: rule.model.clone(),
            permissions: rule.permissions,
            limits: RunLimits { budget: ready.time_left, ..rule.limits },
            sandbox: rule.sandbox.clone(),
        });
        self.charge(Spend::ONE_RUN);
        let carried = prompt::carried(&self.session.conversation.inbox);
        let defects: Vec<Defect> = carried.filter_map(FeedbackContent::defect).cloned().collect();
        defects.iter().for_each(|defect| self.count_attempt(defect));
    }

    fn charge(&mut self, spend: Spend) {
        self.step.spent = self.step.spent + spend;
        if !self.session.runs.exiting.as_ref().is_some_and(|exiting| exiting.is_written_off) {
            self.session.runs.spent = self.session.runs.spent + spend;
        }
    }

    pub(super) fn launch_failed(&mut self, detail: String) {
        if !matches!(self.session.state, SessionState::Preparing | SessionState::Starting(_)) {
            return;
        }
        self.dismiss_run();
        let retries = count(&mut self.session.progress.failures.retries);
        let detail = format!("could not start: {detail}");
        if retries < MAX_RETRIES {
            self.retry_later(RetryCause::LaunchFailed, detail, self.policy.backoff(retries));
        } else {
            self.give_up(detail);
        }
    }

    /// An outage ends no session, so this retry is repeated for as long as it takes.
    pub(super) fn remote_failed(&mut self, detail: String) {
        if self.session.state == SessionState::Preparing {
            let failures = count(&mut self.session.progress.since_launch.remote_failures);
            let wait = self.policy.backoff(failures).max(MIN_OUTAGE_WAIT);
            self.retry_later(RetryCause::LaunchFailed, format!("could not start: {detail}"), wait);
        }
    }

    pub(super) fn run_started(&mut self, run: RunId) {
        if self.session.state == SessionState::Starting(run.clone()) {
            self.session.state = SessionState::Running(run);
            self.session.conversation.agent.iter_mut().for_each(|conversation| conversation.has_begun = true);
            self.log(format!("run {} started", self.session.runs.count));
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
            self.owe_hook(WorkspaceHook::AfterRun);
            self.session.worktree.is_lent = true;
        }
        if self.session.runs.exiting.take_if(|exiting| exiting.run == *run).is_some() {
            self.session.runs.gone_by = self.session.runs.gone_by.map(|end| end.min(self.now));
        }
        if self.session.working_run() != Some(run) {
            return;
        }
        let detail = match end {
            RunEnd::Exited { detail } => detail,
            RunEnd::AgentUnavailable { detail } => return self.pause_agent(detail),
            RunEnd::Stopped => return self.enter(SessionState::Pending, "run stopped, to be resumed"),
        };
        self.catch_up_with_run();
        let detail = format!("the run ended with no signal: {detail}");
        if self.session.progress.failures.retries < MAX_RETRIES {
            let wait = self.policy.backoff(count(&mut self.session.progress.failures.retries));
            self.retry_later(RetryCause::Orphaned, detail, wait);
        } else {
            self.give_up(detail);
        }
    }

    /// A spent quota or a failed login is no fault of the session, so it spends no retry.
    fn pause_agent(&mut self, detail: String) {
        self.catch_up_with_run();
        let wait = self.policy.backoff(count(&mut self.session.progress.failures.agent_outages)).max(MIN_OUTAGE_WAIT);
        self.retry_later(RetryCause::AgentPaused, format!("its agent is paused for all sessions: {detail}"), wait);
    }

    fn retry_later(&mut self, cause: RetryCause, detail: String, wait: Duration) {
        self.log(detail.clone());
        let retrying = SessionState::Retrying { cause, detail, at: self.now + wait };
        self.enter(retrying, format!("retries in {} s", wait.as_secs()));
    }

    /// The worktree stays, so that a person can pick up where the agent stopped.
    fn give_up(&mut self, detail: String) {
        self.end(SessionOutcome::Failed, detail);
        self.log("failed: no retries are left");
        self.announce("I could not get further with this, and have stopped trying.");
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
            (WorkspaceHook::AfterCreate | WorkspaceHook::BeforeRun, Some(failure)) => self.launch_failed(failure),
            (_, Some(failure)) => self.log(failure),
            (_, None) => {
                self.session.worktree.is_set_up |= hook == WorkspaceHook::AfterCreate;
                self.log(format!("ran the hook `{}`", hook.name()));
            }
        }
    }
}
