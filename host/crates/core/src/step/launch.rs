//! From a finished preparation to all that the runner needs, for the author or for the reviewer.

use super::{Launch, LaunchTarget, Transition};
use crate::template::TemplateValues;
use crate::{
    AgentChoice, AgentConversation, AgentKind, AgentPermissions, Checkout, Defect, LaunchMode, Preparation, Rule,
    RunId, RunLimits, SessionState, SinceLaunch, Workspace, prompt,
};

impl Transition<'_> {
    pub(super) fn prepared(&mut self, ready: Preparation) {
        self.note_rescues(&ready.rescues);
        self.step.reasons.extend_from_slice(&ready.remarks);
        let checkout = (self.session.state == SessionState::Preparing).then(|| self.session.checkout.clone());
        let Some(Checkout::InUse(workspace)) = checkout else { return };
        let (policy, under_review) = (self.policy, self.session.candidate().map(|candidate| &candidate.commit));
        let choice = self.session.next_agent(policy);
        let kind = choice.and_then(|choice| policy.agents.get(&choice.name));
        let (Some(rule), Some(choice), Some(kind)) = (policy.rule(&self.session.rule), choice, kind) else {
            return self.enter(SessionState::Pending, "not started: its rule was deleted");
        };
        match &ready.reviewer {
            checkout if checkout.as_ref().map(|it| &it.commit) != under_review => self.interrupted(),
            Some(_) if rule.reviewer.is_none() => self.interrupted(),
            Some(checkout) => {
                let (conversation, workspace) = (ready.new_conversation.clone(), checkout.workspace.clone());
                let prompt = prompt::for_reviewer(self.session, rule, checkout, &ready, policy);
                let launch = self.begin_run(rule, (choice, kind), conversation, workspace, &ready);
                self.session.progress.gate.reviewer_run = Some(launch.run.clone());
                // A reviewer that ran the author's code would let that code give the verdict.
                self.step.launch = Some(Launch { prompt, permissions: AgentPermissions::default(), ..launch });
            }
            None => {
                self.session.worktree.attachments.clone_from(&ready.attachments);
                // Otherwise a comment with a link has come meanwhile, and the preparation is repeated.
                if self.session.links().iter().all(|link| ready.links.contains(link)) {
                    self.launch_author(rule, (choice, kind), workspace, &ready);
                }
            }
        }
    }

    fn launch_author(
        &mut self,
        rule: &Rule,
        agent: (&AgentChoice, &AgentKind),
        workspace: Workspace,
        ready: &Preparation,
    ) {
        let session = &mut *self.session;
        let (id, name) = (ready.new_conversation.clone(), Some(agent.0.name.clone()));
        let new = AgentConversation { id, has_begun: false, is_replacement: false, is_lost: false, agent: name };
        let conversation = session.conversation.agent.get_or_insert(new.clone());
        if conversation.is_lost || (conversation.agent.is_some() && conversation.agent != new.agent) {
            *conversation = AgentConversation { has_begun: conversation.has_begun, is_replacement: true, ..new };
        }
        let conversation = conversation.id.clone();
        session.conversation.inbox.iter_mut().for_each(|feedback| feedback.is_in_prompt = true);
        (session.conversation.debounce, session.conversation.planning.proposal) = (None, None);
        session.offer.author = Some(agent.0.clone());
        let launch = self.begin_run(rule, agent, conversation, workspace.clone(), ready);
        let prompt = prompt::for_author(self.session, rule, &workspace, ready, self.policy, agent.1.remembers());
        self.step.launch = Some(Launch { prompt, images: self.session.new_images(), ..launch });
        let carried = prompt::carried(&self.session.conversation.inbox);
        let defects: Vec<Defect> = carried.filter_map(|feedback| feedback.message.defect()).cloned().collect();
        defects.iter().for_each(|defect| self.count_attempt(defect));
    }

    /// Counts the run, and returns its launch without a prompt.
    fn begin_run(
        &mut self,
        rule: &Rule,
        (choice, kind): (&AgentChoice, &AgentKind),
        conversation: String,
        workspace: Workspace,
        ready: &Preparation,
    ) -> Launch {
        let session = &mut *self.session;
        session.progress.since_launch = SinceLaunch::default();
        session.offer.begin_run(choice);
        session.runs.count += 1;
        let run = RunId::of(&session.id, session.runs.count);
        session.state = SessionState::Starting(run.clone());
        let identifiers = TemplateValues::for_arguments(session, &conversation, &self.policy.machine, &ready.user);
        let mut agent = kind.clone();
        if let AgentKind::Acp { args, .. } | AgentKind::Command { args, .. } = &mut agent {
            args.iter_mut().for_each(|arg| *arg = identifiers.expand(arg));
        }
        Launch {
            run,
            conversation,
            name: self.policy.session_name_format.as_ref().map(|format| identifiers.with_text(session).expand(format)),
            prompt: String::new(),
            images: Vec::new(),
            // A terminal needs the folder to be trusted, which a fork's must not be.
            mode: if workspace.is_from_fork { LaunchMode::Headless } else { rule.launch_mode },
            worktree: workspace.path.clone(),
            purpose: LaunchTarget::Session {
                key: session.key.to_string(),
                repo: session.code().1.into(),
                workspace: Box::new(workspace),
                access: ready.access.clone(),
                is_review: ready.reviewer.is_some(),
            },
            agent,
            model: choice.model.clone(),
            permissions: rule.permissions,
            limits: RunLimits { budget: ready.time_left, ..rule.limits },
            sandbox: rule.sandbox.clone(),
        }
    }
}
