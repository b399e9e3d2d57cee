//! Copilot can be steered from GitHub only in folders that it trusts.

use std::path::PathBuf;

use copilotd_agent::copilot;
use copilotd_agent::copilot::trust::TrustedFolders;
use copilotd_config::{Config, Home};
use copilotd_core::{AgentKind, LaunchMode};
use copilotd_worktree::worktrees_folder;

use crate::Result;
use crate::daemon::implicit_rule::{ImplicitRule, clone_here};
use crate::daemon::instance::DaemonInfo;
use crate::daemon::{control_session, wiring};

/// The folders that remote sessions would run in, and that Copilot does not trust.
pub async fn untrusted(home: &Home, config: &Config) -> Result<Vec<PathBuf>> {
    let mut config = config.clone();
    let mut implicit = DaemonInfo::read(home).and_then(|info| info.implicit);
    if implicit.is_none() && !config.has_rules() {
        implicit =
            clone_here(&config, home).await.ok().map(|(clone, repo)| ImplicitRule { clone, repo, user: String::new() });
    }
    implicit.iter().for_each(|implicit| implicit.apply(&mut config));
    let worktrees = wiring::worktrees(&config, implicit.as_ref(), None);
    let mut policy = config.policy();
    policy.rules.retain(|rule| {
        rule.launch_mode == LaunchMode::Remote
            && rule.authoring_agents().any(|agent| policy.agents.get(&agent.name) == Some(&AgentKind::Copilot))
    });
    let mut folders = Vec::new();
    for (_, repo) in policy.code_homes() {
        let clone = worktrees.likely_clone(repo).await;
        folders.extend([clone.clone(), worktrees_folder(&clone)]);
    }
    if config.enable_control_session && (!folders.is_empty() || which::which(copilot::PROGRAM).is_ok()) {
        folders.push(control_session::folder(home));
    }
    let trusted = TrustedFolders::read()?;
    folders.retain(|folder| !trusted.cover(folder));
    Ok(folders)
}
