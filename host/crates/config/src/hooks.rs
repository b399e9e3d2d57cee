//! The `workspaceHooks` section, of the whole config or of a rule.

use std::path::{Component, Path};
use std::time::Duration;

use copilotd_core::{WorkspaceHook, WorkspaceHooks};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::check::choose;
use crate::document::{ConfigNode, Result, fold_name};

const DEFAULT_TIMEOUT_SECONDS: u32 = 300;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct HooksConfig {
    /// A shell command to run in each new worktree. If the command fails, the launch fails.
    #[schemars(extend("x-blank" = true))]
    pub after_create: Option<String>,
    /// A shell command to run before each run. If the command fails, the launch fails.
    #[schemars(extend("x-blank" = true))]
    pub before_run: Option<String>,
    /// A shell command to run after each run.
    #[schemars(extend("x-blank" = true))]
    pub after_run: Option<String>,
    /// A shell command to run before the worktree is removed.
    #[schemars(extend("x-blank" = true))]
    pub before_remove: Option<String>,
    /// The time limit for each hook, in seconds. Default: 300.
    #[schemars(range(min = 1))]
    pub timeout_seconds: Option<u32>,
    /// Files that git ignores, such as `.env`, to copy from the clone into the worktree.
    pub copy_files: Option<Vec<String>>,
    /// The hooks that run outside the sandbox with your rights, such as `beforeRemove`. They must run nothing from the
    /// worktree.
    pub outside_sandbox: Option<Vec<String>>,
}

impl HooksConfig {
    /// These hooks, with the value from `global` for each key that is not set here.
    pub(crate) fn merged_with(&self, global: &HooksConfig) -> WorkspaceHooks {
        let commands = [
            (WorkspaceHook::AfterCreate, &self.after_create, &global.after_create),
            (WorkspaceHook::BeforeRun, &self.before_run, &global.before_run),
            (WorkspaceHook::AfterRun, &self.after_run, &global.after_run),
            (WorkspaceHook::BeforeRemove, &self.before_remove, &global.before_remove),
        ];
        let commands =
            commands.into_iter().filter_map(|(hook, own, global)| Some((hook, own.clone().or(global.clone())?)));
        let seconds = self.timeout_seconds.or(global.timeout_seconds).unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        let outside = self.outside_sandbox.clone().or(global.outside_sandbox.clone()).unwrap_or_default();
        let is_outside = |hook: &WorkspaceHook| outside.iter().any(|name| fold_name(name) == fold_name(hook.name()));
        WorkspaceHooks {
            commands: commands.filter(|(_, command)| !command.is_empty()).collect(),
            timeout: Duration::from_secs(seconds.into()),
            copied_files: self.copy_files.clone().or(global.copy_files.clone()).unwrap_or_default(),
            apply_to_forks: false,
            outside_sandbox: WorkspaceHook::ALL.into_iter().filter(is_outside).collect(),
        }
    }

    /// `owner` is the root, or a rule.
    pub(crate) fn check(&self, owner: ConfigNode) -> Result<()> {
        for name in self.outside_sandbox.iter().flatten() {
            choose("outsideSandbox", name, &WorkspaceHook::ALL.map(WorkspaceHook::name))
                .map_err(|problem| owner.at(&["workspaceHooks", "outsideSandbox"]).error(problem))?;
        }
        let is_inside = |file: &str| {
            let mut parts = Path::new(file).components().filter(|part| *part != Component::CurDir).peekable();
            parts.peek().is_some() && parts.all(|part| matches!(part, Component::Normal(name) if name != ".git"))
        };
        let is_wrong = |file: &&String| !is_inside(file) || file.starts_with('~') || file.contains('*');
        let Some(file) = self.copy_files.iter().flatten().find(is_wrong) else { return Ok(()) };
        let advice = r#"name each file by its path in the clone, such as "config/.env""#;
        Err(owner.at(&["workspaceHooks", "copyFiles"]).error(format!("`{file}` cannot be copied; {advice}")))
    }
}
