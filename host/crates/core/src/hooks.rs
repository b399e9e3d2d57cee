//! Workspace hooks: the operator's commands around a worktree's life.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text::one_line;
use crate::{Policy, SandboxPolicy, Session, SessionId, Workspace};

const MAX_VALUE: usize = 2000;
const VERIFY: &str = "verify";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum WorkspaceHook {
    AfterCreate,
    BeforeRun,
    AfterRun,
    BeforeRemove,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorkspaceHooks {
    pub commands: BTreeMap<WorkspaceHook, String>,
    pub timeout: Duration,
    /// Ignored files of the clone, by their paths in it.
    pub copied_files: Vec<String>,
    pub apply_to_forks: bool,
    /// The hooks that run with the operator's rights.
    pub outside_sandbox: Vec<WorkspaceHook>,
}

/// One run of a hook or of `verify`. Text that other people wrote is only in `variables`, never in `command`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HookCall {
    /// The same for a repeated attempt, so that the processes that a crash left of the first can be ended.
    pub id: String,
    /// `None` for `verify`.
    pub hook: Option<WorkspaceHook>,
    pub session: SessionId,
    pub key: String,
    pub command: String,
    pub workspace: Workspace,
    pub variables: Vec<(&'static str, String)>,
    pub sandbox: SandboxPolicy,
    pub timeout: Duration,
}

impl WorkspaceHook {
    pub const ALL: [WorkspaceHook; 4] = [Self::AfterCreate, Self::BeforeRun, Self::AfterRun, Self::BeforeRemove];

    /// The key in the config.
    pub fn name(self) -> &'static str {
        match self {
            WorkspaceHook::AfterCreate => "afterCreate",
            WorkspaceHook::BeforeRun => "beforeRun",
            WorkspaceHook::AfterRun => "afterRun",
            WorkspaceHook::BeforeRemove => "beforeRemove",
        }
    }
}

impl Session {
    /// `None` where no hooks apply. A session whose rule is gone still gets the global hooks, which may have things to
    /// undo.
    pub fn hooks<'a>(&self, policy: &'a Policy) -> Option<&'a WorkspaceHooks> {
        let hooks = policy.rule(&self.rule).map_or(&policy.hooks, |rule| &rule.hooks);
        (!self.checkout.on_disk()?.is_from_fork || hooks.apply_to_forks).then_some(hooks)
    }

    pub fn hook_call(&self, hook: WorkspaceHook, policy: &Policy) -> Option<HookCall> {
        let (hooks, workspace) = self.hooks(policy).zip(self.checkout.on_disk())?;
        let mut sandbox = policy.rule(&self.rule).map_or(&policy.sandbox, |rule| &rule.sandbox).clone();
        if hooks.outside_sandbox.contains(&hook) {
            let secret_variables = policy.foreign_secrets(&[&self.key.source, self.code().0]);
            sandbox = SandboxPolicy { secret_variables, ..SandboxPolicy::default() };
        }
        Some(HookCall {
            hook: Some(hook),
            session: self.id.clone(),
            key: self.key.to_string(),
            id: format!("{}.{}.{}", self.id.0, self.runs.count, hook.name()),
            command: hooks.commands.get(&hook)?.clone(),
            workspace: workspace.clone(),
            variables: self.hook_variables(Some(hook), workspace),
            sandbox,
            timeout: hooks.timeout,
        })
    }

    /// What `verify` runs in `scratch`: `afterCreate`, and then its own command. A hook that would run outside the
    /// sandbox is left out, since the agent wrote the files there.
    pub fn verify_calls(&self, policy: &Policy, scratch: &Workspace) -> Vec<HookCall> {
        let Some((rule, verify)) = policy.rule(&self.rule).and_then(|rule| Some((rule, rule.verify.as_ref()?))) else {
            return Vec::new();
        };
        let own = HookCall {
            hook: None,
            session: self.id.clone(),
            key: self.key.to_string(),
            id: format!("{}.{VERIFY}", self.id.0),
            command: verify.command.clone(),
            workspace: scratch.clone(),
            variables: self.hook_variables(None, scratch),
            sandbox: rule.sandbox.clone(),
            timeout: verify.timeout,
        };
        let setup = self.hook_call(WorkspaceHook::AfterCreate, policy);
        let setup = setup.filter(|call| call.sandbox.is_enabled == rule.sandbox.is_enabled);
        let setup = setup.map(|call| HookCall { id: own.id.clone(), ..self.moved_call(call, scratch) });
        setup.into_iter().chain([own]).collect()
    }

    /// The same call in another checkout.
    pub fn moved_call(&self, call: HookCall, to: &Workspace) -> HookCall {
        HookCall { workspace: to.clone(), variables: self.hook_variables(call.hook, to), ..call }
    }

    pub fn copied_files<'a>(&self, policy: &'a Policy) -> &'a [String] {
        self.hooks(policy).map_or(&[], |hooks| &hooks.copied_files)
    }

    fn hook_variables(&self, hook: Option<WorkspaceHook>, workspace: &Workspace) -> Vec<(&'static str, String)> {
        let line = |text: Option<&str>| one_line(text.unwrap_or_default(), MAX_VALUE);
        vec![
            ("COPILOTD_HOOK", hook.map_or(VERIFY, WorkspaceHook::name).into()),
            ("COPILOTD_KEY", self.key.to_string()),
            ("COPILOTD_SOURCE", self.key.source.clone()),
            ("COPILOTD_REPO", self.key.repo.clone()),
            ("COPILOTD_ID", self.key.id.clone()),
            ("COPILOTD_TITLE", line(Some(&self.task.text.title))),
            ("COPILOTD_URL", line(self.subject.url.as_deref())),
            ("COPILOTD_RULE", self.rule.clone()),
            ("COPILOTD_STATUS", self.status().to_string()),
            ("COPILOTD_PULL_REQUEST", line(self.any_pull_request_id())),
            ("COPILOTD_BRANCH", line(workspace.branch())),
            ("COPILOTD_WORKTREE", workspace.path.display().to_string()),
            ("COPILOTD_CLONE", workspace.clone.display().to_string()),
        ]
    }
}
