//! From a free slot to a run and its end, and the hooks around it.

use super::{Launch, LaunchTarget, Transition};
use crate::template::TemplateValues;
use crate::{
    AgentConversation, AgentKind, Checkout, Defect, FaultOwner, LaunchMode, MAX_RETRIES, Preparation, RetryCause,
    RunEnd, RunId, RunLimits, SessionOutcome, SessionState, SinceLaunch, Spend, Workspace, WorkspaceHook, prompt,
};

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
        let id = ready.new_conversation.clone();
        let new = AgentConversation { id, has_begun: false, is_replacement: false, is_lost: false };
        let conversation = session.conversation.agent.get_or_insert(new.clone());
        if conversation.is_lost {
            *conversation = AgentConversation { has_begun: true, is_replacement: true, ..new };
        }
        let conversation = conversation.id.clone();
        session.conversation.inbox.iter_mut().for_each(|feedback| feedback.is_in_prompt = true);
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
            prompt: prompt::compose(session, rule, &workspace, &ready, &tokens, self.policy.shell),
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
        let carried = prompt::carried(&self.session.conversation.inbox);
        let defects: Vec<Defect> = carried.filter_map(|feedback| feedback.message.defect()).cloned().collect();
        defects.iter().for_each(|defect| self.count_attempt(defect));
    }

    fn charge(&mut self, spend: Spend) {
        self.step.spent = self.step.spent + spend;
        if !self.session.runs.exiting.as_ref().is_some_and(|exiting| exiting.is_written_off) {
            self.session.runs.spent = self.session.runs.spent + spend;
        }
    }

    pub(super) fn run_started(&mut self, run: RunId) {
        if self.session.state == SessionState::Starting(run.clone()) {
            self.session.state = SessionState::Running(run);
            self.session.conversation.agent.iter_mut().for_each(|conversation| conversation.has_begun = true);
            // Only a signal shows that an agent's account works again.
            self.session.progress.failures.outage.take_if(|outage| outage.owner != FaultOwner::Agent);
            self.charge(Spend::ONE_RUN);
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
        if end != RunEnd::Stopped {
            self.catch_up_with_run();
        }
        // Probing an outage for a day must not use up the day's runs.
        if matches!(end, RunEnd::Faulted(_) | RunEnd::ConversationLost { .. }) && spend.tokens == 0 {
            (self.session.runs.spent.runs, self.step.refunds_run) =
                (self.session.runs.spent.runs.saturating_sub(1), true);
        }
        match (end, &mut self.session.conversation.agent) {
            (RunEnd::Stopped, _) => self.enter(SessionState::Pending, "run stopped, to be resumed"),
            (RunEnd::Faulted(fault), _) => {
                let detail = format!("its {} is paused for all sessions: {fault}", fault.owner.name());
                self.wait_out(crate::Fault { detail, ..fault });
            }
            (RunEnd::ConversationLost { .. }, Some(conversation)) if !conversation.is_replacement => {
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
