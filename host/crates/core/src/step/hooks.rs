//! A hook is owed in the step that calls for it, so no stop or crash skips it.

use super::Transition;
use crate::WorkspaceHook;

impl Transition<'_> {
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
