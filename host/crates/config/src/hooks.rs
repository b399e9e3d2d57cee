//! Workspace hooks as the config has them.

use std::path::{Component, Path};
use std::time::Duration;

use copilotd_core::{Hook, WorkspaceHooks};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::document::{Node, Result};
use crate::shape::choose;

const USUAL_TIMEOUT_SECONDS: u32 = 300;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct HooksConfig {
    /// A shell command for a new worktree. If it fails, the launch does.
    #[schemars(extend("x-blank" = true))]
    pub after_create: Option<String>,
    /// A shell command before each run. If it fails, the launch does.
    #[schemars(extend("x-blank" = true))]
    pub before_run: Option<String>,
    /// A shell command after each run.
    #[schemars(extend("x-blank" = true))]
    pub after_run: Option<String>,
    /// A shell command before the worktree is removed.
    #[schemars(extend("x-blank" = true))]
    pub before_remove: Option<String>,
    /// For each of them. Default: 300.
    #[schemars(range(min = 1))]
    pub timeout_seconds: Option<u32>,
    /// Ignored files to copy from the clone, such as `.env`.
    pub copy_files: Option<Vec<String>>,
    /// The hooks that run with your rights, such as `beforeRemove`. They must run nothing from the worktree.
    pub outside_sandbox: Option<Vec<String>>,
}

impl HooksConfig {
    /// With what `global` has for each key that it does not set itself.
    pub(crate) fn over(&self, global: &HooksConfig) -> WorkspaceHooks {
        let commands = [
            (Hook::AfterCreate, &self.after_create, &global.after_create),
            (Hook::BeforeRun, &self.before_run, &global.before_run),
            (Hook::AfterRun, &self.after_run, &global.after_run),
            (Hook::BeforeRemove, &self.before_remove, &global.before_remove),
        ];
        let commands =
            commands.into_iter().filter_map(|(hook, own, global)| Some((hook, own.clone().or(global.clone())?)));
        let seconds = self.timeout_seconds.or(global.timeout_seconds).unwrap_or(USUAL_TIMEOUT_SECONDS);
        let outside = self.outside_sandbox.as_ref().or(global.outside_sandbox.as_ref());
        WorkspaceHooks {
            commands: commands.filter(|(_, command)| !command.is_empty()).collect(),
            timeout: Duration::from_secs(seconds.into()),
            copied_files: self.copy_files.clone().or(global.copy_files.clone()).unwrap_or_default(),
            apply_to_forks: false,
            outside_sandbox: outside.into_iter().flatten().filter_map(|name| hook_named(name).ok()).collect(),
        }
    }

    /// `owner` is the root, or a rule.
    pub(crate) fn check(&self, owner: Node) -> Result<()> {
        for name in self.outside_sandbox.iter().flatten() {
            hook_named(name).map_err(|problem| owner.at(&["workspaceHooks", "outsideSandbox"]).error(problem))?;
        }
        let is_inside = |file: &str| {
            let mut parts = Path::new(file).components().filter(|part| *part != Component::CurDir).peekable();
            parts.peek().is_some() && parts.all(|part| matches!(part, Component::Normal(name) if name != ".git"))
        };
        match self
            .copy_files
            .iter()
            .flatten()
            .find(|file| !is_inside(file) || file.starts_with('~') || file.contains('*'))
        {
            Some(file) => Err(owner.at(&["workspaceHooks", "copyFiles"]).error(format!(
                r#"`{file}` cannot be copied; name each file by its path in the clone, such as "config/.env""#
            ))),
            None => Ok(()),
        }
    }
}

fn hook_named(typed: &str) -> std::result::Result<Hook, String> {
    let names = Hook::ALL.map(Hook::name);
    let name = choose("outsideSandbox", typed, &names)?;
    Hook::ALL.into_iter().find(|hook| hook.name() == name).ok_or_else(|| format!("`{typed}` is not a hook"))
}
