use std::path::PathBuf;

use copilotd_agent::copilot;
use copilotd_agent::copilot::trust::{self, TrustedFolders};
use copilotd_config::{Config, Home, Machine};
use copilotd_core::{Agent, LaunchMode};
use copilotd_worktree::worktrees_folder;

use crate::caller::Caller;
use crate::daemon::implicit::{Implicit, clone_here};
use crate::daemon::instance::DaemonInfo;
use crate::daemon::{control_session, wiring};
use crate::failure::{Failure, Result};
use crate::output::{ask, paragraph, say};

#[derive(clap::Args)]
pub struct Args {
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    Caller::detect(home).require_operator("have folders trusted")?;
    let folders = untrusted(home, &copilotd_config::load(home)?.config).await?;
    if folders.is_empty() {
        say("Copilot already trusts every folder that the config needs.");
    } else if offer(&folders, args.yes.then_some(true))? {
        add(&folders)?;
    } else {
        say("Nothing was changed.");
    }
    Ok(())
}

/// The folders that remote sessions would run in, and that Copilot does not trust.
pub async fn untrusted(home: &Home, config: &Config) -> Result<Vec<PathBuf>> {
    let mut config = config.clone();
    let mut implicit = DaemonInfo::read(home).and_then(|info| info.implicit);
    if implicit.is_none() && !config.has_rules() {
        implicit =
            clone_here(&config, home).await.ok().map(|(clone, repo)| Implicit { clone, repo, user: String::new() });
    }
    implicit.iter().for_each(|implicit| implicit.apply(&mut config));
    let worktrees = wiring::worktrees(&config, implicit.as_ref(), None);
    let mut policy = config.policy(Machine::default());
    policy.rules.retain(|rule| {
        rule.launch_mode == LaunchMode::Remote && policy.agents.get(&rule.agent) == Some(&Agent::Copilot)
    });
    let mut folders = Vec::new();
    for (_, repo) in policy.code_homes() {
        let clone = worktrees.likely_clone(repo).await;
        folders.extend([clone.clone(), worktrees_folder(&clone)]);
    }
    folders.extend(
        (config.enable_control_session && (!folders.is_empty() || which::which(copilot::PROGRAM).is_ok()))
            .then(|| control_session::folder(home)),
    );
    let trusted = TrustedFolders::read().map_err(Failure::new)?;
    folders.retain(|folder| !trusted.cover(folder));
    Ok(folders)
}

/// Asks, unless there is an `answer` already.
pub fn offer(folders: &[PathBuf], answer: Option<bool>) -> Result<bool> {
    paragraph(0, "Copilot can be steered from GitHub only in folders that it trusts. It does not trust these yet:");
    folders.iter().for_each(|folder| say(format!("  {}", folder.display())));
    paragraph(
        0,
        "In a trusted folder Copilot runs the repository's own hooks and MCP servers. Elsewhere sessions run headless.",
    );
    answer.map_or_else(|| ask::confirm("Trust them?", false), Ok)
}

pub fn add(folders: &[PathBuf]) -> Result {
    trust::add(folders).map_err(Failure::new)?;
    say(format!("Added them to {}.", trust::file().display()));
    Ok(())
}
