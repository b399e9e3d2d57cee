//! Since when commands have counted in each watched repository.

use std::collections::{BTreeMap, BTreeSet};

use copilotd_core::{CommandWindow, Policy, Timestamp};
use copilotd_store::Result;

use super::{LoopContext, RepoKey};

/// The stored windows, by name.
#[derive(Default)]
pub struct CommandWindows(pub BTreeMap<String, Timestamp>);

impl CommandWindows {
    /// `None` for a repository that no rule watches.
    pub(crate) fn of(&self, repo: &RepoKey) -> Option<CommandWindow> {
        let [since, on_command_since] = [false, true].map(|on_command| self.0.get(&name(repo, on_command)).copied());
        Some(CommandWindow { since: since?, on_command_since })
    }
}

impl LoopContext {
    /// A new window opens when the config was written, so that a command from before the daemon's start counts.
    pub(crate) async fn refresh_command_windows(&mut self) -> Result<()> {
        let since = self.setup.config_written_at.map_or(self.now, |at| at.min(self.now));
        self.env.store.keep_command_windows(&wanted(&self.setup.policy), since).await?;
        self.command_windows = CommandWindows(self.env.store.command_windows().await?);
        Ok(())
    }
}

fn wanted(policy: &Policy) -> BTreeSet<String> {
    let watched = policy.rules.iter().flat_map(|rule| rule.repos.iter().map(move |repo| (rule, repo)));
    watched
        .flat_map(|(rule, repo)| [false, rule.on_command].map(|it| name(&RepoKey::new((&rule.source, repo)), it)))
        .collect()
}

fn name(RepoKey { source, repo }: &RepoKey, on_command: bool) -> String {
    format!("{} {source}:{repo}", if on_command { "onCommand" } else { "watched" })
}
