//! Builds the daemon's [`Setup`] from the config, at the start and after each edit.

use std::collections::BTreeMap;
use std::env;
use std::path::PathBuf;
use std::sync::Arc;

use copilotd_config::{Config, Home, RuleConfig, SourceConfig};
use copilotd_core::ports::{Clock, Source};
use copilotd_daemon::{Setup, describe};
use copilotd_plugins::Builtins;
use copilotd_runner::ShimRunner;
use copilotd_worktree::GitWorktrees;

use super::implicit::CloneHere;
use crate::clock::SystemClock;
use crate::failure::{Context, Failure, Result};

pub const CACHE_VARIABLE: &str = "COPILOTD_CACHE";

pub struct Wiring {
    home: Home,
    builtins: Builtins,
    /// Kept across reloads, with their ETags and rate limits, for as long as their settings stay the same.
    sources: BTreeMap<String, (SourceConfig, Arc<dyn Source>)>,
    /// The clone that stands in for rules, and the user whose issues are taken.
    here: Option<(CloneHere, String)>,
}

impl Wiring {
    pub async fn new(home: &Home, config: &Config) -> Result<Wiring> {
        let named = env::var_os(CACHE_VARIABLE).and_then(|path| std::path::absolute(path).ok());
        let cache = named.or_else(|| Some(directories::BaseDirs::new()?.cache_dir().join("copilotd")));
        let builtins = Builtins::new(cache.map(|cache| cache.join("components")).as_deref()).context("wasmtime")?;
        let mut wiring = Wiring { home: home.clone(), builtins, sources: BTreeMap::new(), here: None };
        if config.rules.is_empty() {
            let clone = CloneHere::find(config, home).await?;
            let name = RuleConfig::default().source;
            let account = wiring.source(&name, &config.sources[&name]).await?.account().await;
            wiring.here = Some((
                clone,
                account
                    .map_err(|error| {
                        Failure::new(format!("your account could not be looked up: {}", describe(&error)))
                    })?
                    .login,
            ));
        }
        Ok(wiring)
    }

    pub fn announcement(&self) -> Option<String> {
        self.here.as_ref().map(|(clone, user)| clone.announcement(user))
    }

    pub async fn setup(&mut self, mut config: Config) -> Result<Setup> {
        if config.rules.is_empty() {
            config.rules.extend(self.here.as_ref().map(|(clone, user)| clone.rule(user)));
        }
        let mut sources = BTreeMap::new();
        for (name, settings) in &config.sources {
            sources.insert(name.clone(), self.source(name, settings).await?);
        }
        let trust = Arc::new(self.builtins.trust().await.map_err(Failure::new)?);
        let branch = Arc::new(self.builtins.branch().await.map_err(Failure::new)?);
        let clone_here = self.here.as_ref().map(|(clone, _)| clone.path.clone());
        let worktrees = Arc::new(GitWorktrees::new(config.repo_home.clone(), clone_here));
        let clock: Arc<dyn Clock> = Arc::new(SystemClock);
        Ok(Setup::new(config.policy(), sources, trust, branch, worktrees, &clock))
    }

    async fn source(&mut self, name: &str, config: &SourceConfig) -> Result<Arc<dyn Source>> {
        if let Some((_, source)) = self.sources.get(name).filter(|(known, _)| known == config) {
            return Ok(source.clone());
        }
        let source = self.builtins.source(config, self.home.path()).await.map_err(|problem| {
            Failure::new(format!("the source `{name}`: {problem}"))
                .hint(format!("correct it under `sources` in {}", self.home.config().display()))
        })?;
        let source: Arc<dyn Source> = Arc::new(source);
        self.sources.insert(name.into(), (config.clone(), source.clone()));
        Ok(source)
    }
}

pub fn this_program() -> Result<PathBuf> {
    env::current_exe().context("the path of this program is unknown")
}

pub fn runner(home: &Home) -> Result<ShimRunner> {
    Ok(ShimRunner::new(home.clone(), this_program()?))
}
