//! Builds the daemon's [`DaemonSetup`] from the config, at the start and after each edit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::{env, io};

use copilotd_config::{Config, GITHUB, Home, InstalledPlugin, SourceConfig};
use copilotd_core::ports::{Clock, Source};
use copilotd_core::{MachineIdentity, Policy, Session, Timestamp};
use copilotd_daemon::DaemonSetup;
use copilotd_plugins::{PluginCatalogue, PluginSetupError, PolicyPlugins, WasmSource};
use copilotd_runner::ShimRunner;
use copilotd_store::DatabaseLocation;
use copilotd_worktree::GitWorktrees;
use serde::{Deserialize, Serialize};

use super::implicit_rule::{ImplicitRule, clone_here};
use super::instance::DaemonInfo;
use crate::clock::SystemClock;
use crate::{Context, Failure, Result};

pub const CACHE_VARIABLE: &str = "COPILOTD_CACHE";

/// A source is kept across reloads, with its rate limits, for as long as its plugin and that plugin's settings stay the
/// same.
struct KeptSource {
    settings: SourceConfig,
    installed: Option<InstalledPlugin>,
    source: Arc<WasmSource>,
}

#[derive(Serialize, Deserialize)]
pub struct PluginState {
    pub name: String,
    pub origin: String,
    /// Why the plugin cannot be loaded.
    pub problem: Option<String>,
}

/// Loads the plugins that the config names, and builds the loop's [`DaemonSetup`] from them.
pub struct Wiring {
    home: Home,
    pub catalogue: PluginCatalogue,
    sources: BTreeMap<String, KeptSource>,
    /// How many sources and policies of the last setup could not be loaded.
    pub broken: usize,
    pub implicit: Option<ImplicitRule>,
    /// The sources that are loaded even if no rule names them.
    of_sessions: BTreeSet<String>,
    pub machine: MachineIdentity,
    /// The machine's name in its fleet, if the daemon is in a fleet.
    pub member: Option<String>,
    pub database_secrets: Vec<String>,
}

impl Wiring {
    pub fn new(home: &Home) -> Result<Wiring> {
        Ok(Wiring {
            home: home.clone(),
            catalogue: catalogue(home)?,
            sources: BTreeMap::new(),
            broken: 0,
            implicit: None,
            of_sessions: BTreeSet::new(),
            machine: MachineIdentity::default(),
            member: None,
            database_secrets: Vec::new(),
        })
    }

    /// For a command that reads sources as the daemon would.
    pub async fn for_command(home: &Home, config: &Config) -> Result<Wiring> {
        let mut wiring = Wiring::new(home)?;
        wiring.find_implicit_rule(config).await?;
        Ok(wiring)
    }

    /// A session still needs its source when its rule is gone.
    pub fn for_sessions(mut self, sessions: &[Session]) -> Wiring {
        self.of_sessions = sessions.iter().flat_map(|it| [it.key.source.clone(), it.code().0.into()]).collect();
        self
    }

    pub fn may_have_sessions(&self, source: &str) -> bool {
        self.of_sessions.contains(source) || self.sources.contains_key(source)
    }

    /// With no rules and no chat, takes what the running daemon watches, or else the clone that the current folder is
    /// in.
    pub async fn find_implicit_rule(&mut self, config: &Config) -> Result {
        self.implicit = DaemonInfo::read(&self.home).and_then(|info| info.implicit);
        if self.implicit.is_none() && !config.has_rules() && config.chat.platforms.is_empty() {
            let (clone, repo) = clone_here(config, &self.home).await?;
            self.implicit = Some(ImplicitRule { clone, repo, user: self.login(config, GITHUB).await? });
        }
        Ok(())
    }

    pub async fn login(&mut self, config: &Config, source: &str) -> Result<String> {
        let account = self.source(config, source).await?.account().await;
        Ok(account.context("your account could not be looked up")?.login)
    }

    pub async fn setup(&mut self, config: &Config) -> Result<DaemonSetup> {
        let (has_own_rules, mut config) = (config.has_rules(), config.clone());
        self.implicit.iter().for_each(|implicit| implicit.apply(&mut config));
        crate::github_app::log_git_in(&self.home, &config);
        self.broken = 0;
        let mut sources = BTreeMap::new();
        for name in config.sources.keys() {
            if self.may_have_sessions(name) || !config.is_unused_source(name) {
                sources.insert(name.clone(), self.source(&config, name).await? as Arc<dyn Source>);
            }
        }
        let mut policy = config.policy();
        (policy.machine, policy.fleet.name) = (self.machine.clone(), self.member.clone());
        let policies = Arc::new(PolicyPlugins::new(&mut self.catalogue, &config, &policy).await?);
        self.broken += policies.broken();
        let worktrees = Arc::new(self.worktrees(&config, &policy)?);
        let clock: Arc<dyn Clock> = Arc::new(SystemClock);
        let mut setup = DaemonSetup::new(policy, sources, policies.clone(), policies, worktrees, &clock);
        setup.other_secrets = self.database_secrets.clone();
        let written_at = self.home.config().metadata().and_then(|file| file.modified());
        setup.config_written_at = written_at.ok().filter(|_| has_own_rules).map(Timestamp::from);
        Ok(setup)
    }

    pub fn worktrees(&self, config: &Config, policy: &Policy) -> Result<GitWorktrees> {
        Ok(worktrees(config, self.implicit.as_ref(), policy.uses_sandbox().then(this_program).transpose()?))
    }

    /// Makes this machine a member, in this setup and all later ones.
    pub fn join_fleet(&mut self, setup: &mut DaemonSetup, database: &DatabaseLocation) -> Result {
        // A short password could be any word.
        self.database_secrets = database.secrets().into_iter().filter(|secret| secret.len() >= 8).collect();
        self.member = Some(self.home.member_name()?);
        (setup.policy.fleet.name, setup.other_secrets) = (self.member.clone(), self.database_secrets.clone());
        Ok(())
    }

    /// For the daemon, once it holds the lock: its sources keep their responses, and stay within their budgets.
    pub fn enable_caches_and_budgets(&self, has_budgets: bool) {
        for (name, KeptSource { settings, source, .. }) in &self.sources {
            source.serve(name, self.home.responses(), has_budgets.then_some(settings.requests_per_minute));
        }
    }

    /// The state of each plugin that a rule or a bot uses. All of those are loaded by now.
    pub async fn plugin_states(&mut self, config: &Config, policy: &Policy) -> Vec<PluginState> {
        let installed = |name: &str| config.installed.iter().find(|plugin| plugin.name == name);
        let of_sources =
            policy.polled().into_iter().filter_map(|(source, _)| Some(config.sources.get(source)?.plugin.as_str()));
        let of_rules = policy.rules.iter().flat_map(|rule| {
            let wanted = [(Some(rule.trust_level.as_str()), "trust"), (rule.branch_strategy(), "branch")];
            wanted.map(|(name, built_in)| name.filter(|name| installed(name).is_some()).unwrap_or(built_in))
        });
        let of_bots = config.chat.platforms.values().map(|platform| platform.plugin.as_str());
        let mut states = Vec::new();
        for name in of_sources.chain(of_rules).chain(of_bots).collect::<BTreeSet<&str>>() {
            let origin =
                installed(name).map_or("built in".into(), |plugin| format!("installed, {:.12}", plugin.sha256));
            let problem = self.catalogue.named(name, &config.installed).await.err().map(|error| format!("{error:#}"));
            states.push(PluginState { name: name.into(), origin, problem });
        }
        states
    }

    /// A request that is already waiting may quote a token, which can be masked only once it is known.
    pub async fn find_secrets(&self, setup: &DaemonSetup) {
        let polled = setup.policy.polled();
        for (_, loaded) in self.sources.iter().filter(|(name, _)| polled.iter().any(|(used, _)| used == name)) {
            loaded.source.find_secrets().await;
        }
    }

    /// `name` must be among the config's sources.
    pub async fn source(&mut self, config: &Config, name: &str) -> Result<Arc<WasmSource>> {
        let settings = &config.sources[name];
        let installed = config.installed.iter().find(|plugin| plugin.name == settings.plugin).cloned();
        if let Some(loaded) = self.sources.get_mut(name)
            && (&loaded.settings.plugin, &loaded.settings.settings) == (&settings.plugin, &settings.settings)
            && loaded.installed == installed
        {
            loaded.settings = settings.clone();
            return Ok(loaded.source.clone());
        }
        let plugin = self.catalogue.named(&settings.plugin, &config.installed).await.map_err(PluginSetupError::Broken);
        match async { plugin?.into_source(settings.settings.clone(), self.home.path(), None).await }.await {
            Ok(source) => {
                let source = Arc::new(source.in_place_of(self.sources.get(name).map(|loaded| &*loaded.source)));
                let loaded = KeptSource { settings: settings.clone(), installed, source: source.clone() };
                self.sources.insert(name.into(), loaded);
                Ok(source)
            }
            Err(PluginSetupError::Broken(why)) => {
                self.broken += 1;
                Ok(Arc::new(WasmSource::broken(why)))
            }
            Err(PluginSetupError::Settings(problem)) => {
                let place = copilotd_config::locate(&self.home, &["sources", name]);
                Err(Failure::new(format!("the source `{name}`: {problem}"))
                    .hint(format!("correct it under `sources` in {place}")))
            }
        }
    }
}

pub fn cache_folder() -> Option<PathBuf> {
    let named = env::var_os(CACHE_VARIABLE).and_then(|path| std::path::absolute(path).ok());
    named.or_else(|| Some(directories::BaseDirs::new()?.cache_dir().join("copilotd")))
}

pub fn catalogue(home: &Home) -> Result<PluginCatalogue> {
    PluginCatalogue::new(home.clone(), cache_folder().map(|cache| cache.join("components")).as_deref())
        .context("wasmtime")
}

/// `confiner` is this program's path, for a caller that opens sessions' repositories with the sandbox on.
pub fn worktrees(config: &Config, implicit: Option<&ImplicitRule>, confiner: Option<PathBuf>) -> GitWorktrees {
    GitWorktrees::new(config.repo_home.clone(), implicit.map(|implicit| implicit.clone.clone()), confiner)
}

/// Asked for once, since Linux gives another answer after the file has been replaced.
pub fn this_program() -> Result<PathBuf> {
    static PATH: LazyLock<io::Result<PathBuf>> = LazyLock::new(env::current_exe);
    PATH.as_ref().cloned().context("the path of this program is unknown")
}

pub fn runner(home: &Home) -> Result<ShimRunner> {
    Ok(ShimRunner::new(home.clone(), this_program()?))
}
