//! Which repositories the default rules watch.

use std::path::{Path, PathBuf};

use copilotd_config::Config;
use copilotd_core::ports::Source;
use copilotd_core::text::{has_name, same_name};
use copilotd_service::daemon::wiring::{self, Wiring};
use copilotd_service::{Failure, Result};

use super::questions::Questions;
use super::rules::{NAMES, existing};
use super::source::SourceChoice;
use crate::output::{self, ask, warn};

pub async fn ask(
    config: &Config,
    source: &SourceChoice,
    repo_home: &Path,
    wiring: &mut Wiring,
    questions: Questions,
) -> Result<Vec<String>> {
    let mut chosen = watched(config, &source.name);
    if chosen.is_empty() && source.code.is_none() {
        chosen.extend(source.here.clone().map(|(_, repo)| repo));
    }
    if !questions.are_asked {
        return Ok(distinct(chosen));
    }
    let mut own = wiring.source(config, &source.name).await?.repositories().await.unwrap_or_else(|error| {
        warn(format!("your repositories could not be listed: {error}"));
        Vec::new()
    });
    let cloned = copilotd_worktree::cloned_under(repo_home).await;
    own.sort_by_key(|repo| !has_name(&cloned, repo));
    let offered = distinct(chosen.iter().cloned().chain(own));
    if !offered.is_empty() {
        let label = |repo: &String| format!("{repo}{}", if has_name(&cloned, repo) { " (cloned)" } else { "" });
        let choices: Vec<(String, bool)> = offered.iter().map(|repo| (label(repo), has_name(&chosen, repo))).collect();
        let ticked = ask::some_of("Watch these (Space ticks, Enter goes on)", &choices)?;
        chosen = ticked.into_iter().map(|position| offered[position].clone()).collect();
    }
    loop {
        let others = questions.list(None, &format!("Others to watch, as {}", form_of(source)), &[])?;
        match others.iter().try_for_each(|repo| check(config, source, repo)) {
            Err(failure) => warn(failure),
            Ok(()) if chosen.is_empty() && others.is_empty() => warn("name at least one repository"),
            Ok(()) => return Ok(distinct(chosen.into_iter().chain(others))),
        }
    }
}

pub fn watched(config: &Config, source: &str) -> Vec<String> {
    let rules = NAMES.into_iter().filter_map(|(kind, _)| existing(config, kind));
    distinct(rules.filter(|(_, rule)| rule.source == source).flat_map(|(_, rule)| rule.repos.clone()))
}

/// Returns where each clone is, or will be.
pub async fn show(config: &Config, source: &SourceChoice, repos: &[String]) -> Result<Vec<PathBuf>> {
    if repos.is_empty() {
        return Err(
            Failure::usage("no repository was chosen").hint(format!("name one with --repo {}", form_of(source)))
        );
    }
    let (worktrees, mut rows, mut clones) = (wiring::worktrees(config, None, None), Vec::new(), Vec::new());
    for repo in repos {
        check(config, source, repo)?;
        let code = source.code.as_ref().map_or(repo, |(_, code)| code);
        let clone = worktrees.likely_clone(code).await;
        let state = match clone.join(".git").exists() {
            true => "is cloned in",
            false if source.is_local() => {
                return Err(Failure::new(format!("{} is not a git repository", clone.display()))
                    .hint("a local task's clone must be in the folder for clones; name that with --repo-home"));
            }
            false => "will be cloned into",
        };
        rows.push([repo.into(), format!("{state} {}", clone.display()).into()]);
        // The clone that `init` runs in has the same files as one that is yet to be made.
        let here = source.here.as_ref().filter(|(_, name)| !clone.exists() && same_name(name, code));
        clones.push(here.map_or(clone, |(folder, _)| folder.clone()));
    }
    output::table(0, rows);
    Ok(clones)
}

fn check(config: &Config, source: &SourceChoice, repo: &str) -> Result {
    copilotd_config::check_repo_name(&source.plugin, &config.installed, repo).map_err(Failure::usage)
}

fn form_of(source: &SourceChoice) -> &str {
    if source.code.is_some() { "KEY" } else { "owner/name" }
}

fn distinct(repos: impl IntoIterator<Item = String>) -> Vec<String> {
    repos.into_iter().fold(Vec::new(), |mut kept, repo| {
        kept.extend((!has_name(&kept, &repo)).then_some(repo));
        kept
    })
}
