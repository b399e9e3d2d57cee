//! What must be right before a daemon starts. Nothing in the home folder is created or changed here.
//!
//! Only a definite mistake stops the start. An outage does not: the daemon starts, and `status` names the trouble.

use std::sync::Arc;
use std::time::Duration;

use copilotd_agent::copilot::{self, LoginStatus};
use copilotd_config::{Config, ConfigFiles, Home, LoadedConfig};
use copilotd_core::ports::{Source, SourceError, SourceResult};
use copilotd_core::{AgentKind, MachineIdentity, Rule};
use copilotd_daemon::DaemonSetup;
use copilotd_store::SourceHealth;
use tokio::time::Instant;

use super::chat::{self, LoadedBots};
use super::webhooks::{self, WebhookSources};
use super::wiring::{Wiring, this_program};
use crate::queries::Queries;
use crate::{Context, Failure, Result};

const LOGIN_CHECK_TIMEOUT: Duration = Duration::from_secs(10);
/// For each source. A misspelled repository among the rest shows in `status`.
const MAX_REPOSITORIES_CHECKED: usize = 10;

/// What a daemon works on.
#[derive(Clone, Copy, PartialEq)]
pub enum DaemonMode {
    Everything,
    /// Sessions are left exactly as they are.
    Chat,
}

/// What the checks have loaded, for the daemon to start from.
pub struct CheckedSetup {
    pub bots: LoadedBots,
    pub wiring: Wiring,
    pub setup: DaemonSetup,
    pub queries: Queries,
    pub files: ConfigFiles,
    pub config: Config,
    pub warnings: Vec<String>,
    pub webhook_sources: WebhookSources,
    pub logins: LoginChecks,
}

/// The checks that take a server's or Copilot's time.
pub struct LoginChecks {
    /// Each source, with its repositories that have never been read. The others are more likely hidden by an outage
    /// than misspelled.
    sources: Vec<(Arc<dyn Source>, Vec<String>)>,
    needs_copilot: bool,
}

impl DaemonMode {
    pub fn narrow(self, config: &Config) -> Config {
        if self == DaemonMode::Chat { Config::default() } else { config.clone() }
    }
}

/// Runs every check but the [`LoginChecks`], which it returns.
pub async fn check_locally(home: &Home, machine: MachineIdentity, scope: DaemonMode) -> Result<CheckedSetup> {
    let files = ConfigFiles::read(home)?;
    let LoadedConfig { config, warnings } = files.parse(home)?;
    let queries = Queries::peek(home).await?;
    let mut wiring = Wiring::new(home)?.for_sessions(&queries.sessions);
    super::precompile::plugins_of(&config, &wiring).await;
    wiring.machine = machine;
    if scope == DaemonMode::Everything {
        let used: Vec<&str> = config.used_plugins(|name| wiring.may_have_sessions(name)).collect();
        wiring.catalogue.load_ahead(&used).await;
        copilotd_worktree::check_git().await?;
        wiring.find_implicit_rule(&config).await?;
    } else if config.chat.platforms.is_empty() {
        return Err(Failure::new(format!("{} has no chat platform", home.config().display()))
            .hint("add one with `copilotd init --chat`"));
    }
    let bots = chat::bots(home, &config, &mut wiring.catalogue).await?;
    let served = scope.narrow(&config);
    let setup = wiring.setup(&served).await?;
    let webhook_sources = webhooks::load_sources(home, &served, &mut wiring).await?;
    wiring.find_secrets(&setup).await;
    let mut logins = LoginChecks { sources: Vec::new(), needs_copilot: false };
    for (name, agent) in agents_in_use(&setup) {
        match agent {
            AgentKind::Copilot => logins.needs_copilot = true,
            _ => drop(check_agent(name, agent, false).await?),
        }
    }
    let (health, polled) = (queries.source_health().await?, setup.policy.polled());
    for (name, settings) in &served.sources {
        let repos: Vec<&str> = polled.iter().filter(|(source, _)| source == name).map(|(_, repo)| *repo).collect();
        // Whatever an installed plugin answers must not keep the other sources from starting.
        if !repos.is_empty() && config.installed.iter().all(|plugin| plugin.name != settings.plugin) {
            let new = repos.into_iter().filter(|repo| SourceHealth::last_poll(&health, name, repo).is_none());
            let new = new.take(MAX_REPOSITORIES_CHECKED).map(String::from).collect();
            logins.sources.push((wiring.source(&served, name).await?, new));
        }
    }
    if (logins.needs_copilot || !bots.ready.is_empty()) && which::which(copilot::PROGRAM).is_err() {
        // A mistake about the source is named first.
        logins.check_sources().await?;
        return Err(copilot_missing());
    }
    Ok(CheckedSetup { bots, wiring, setup, queries, files, config, warnings, webhook_sources, logins })
}

impl LoginChecks {
    /// True if every repository has been read before, so that the checks are likely to pass.
    pub fn is_warm_start(&self) -> bool {
        !self.sources.is_empty() && self.sources.iter().all(|(_, new)| new.is_empty())
    }

    pub async fn run(self) -> Result {
        let is_online = self.check_sources().await?;
        if self.needs_copilot {
            require_copilot(is_online).await?;
        }
        Ok(())
    }

    /// Returns whether every source answered.
    async fn check_sources(&self) -> Result<bool> {
        use SourceError::{BadSettings, NotVisible, Unauthorised};
        let (deadline, mut is_online) = (Instant::now() + LOGIN_CHECK_TIMEOUT, true);
        for (source, new) in &self.sources {
            let mut repo = "";
            let checking = async {
                match source.account().await {
                    // Some tokens, such as an app's, work without having an account.
                    Ok(_) | Err(NotVisible(_)) => {}
                    Err(error) => return Err(error),
                }
                for name in new {
                    repo = name;
                    source.repository(name).await?;
                }
                SourceResult::Ok(())
            };
            match tokio::time::timeout_at(deadline, checking).await {
                Ok(Ok(())) => {}
                Ok(Err(Unauthorised(why) | BadSettings(why))) => return Err(Failure::new(why)),
                Ok(Err(NotVisible(why))) => {
                    return Err(Failure::new(format!("the repository {repo} was not found: {why}")));
                }
                Ok(Err(_)) | Err(_) => is_online = false,
            }
        }
        Ok(is_online)
    }
}

pub fn agents_in_use(setup: &DaemonSetup) -> impl Iterator<Item = (&String, &AgentKind)> {
    setup
        .policy
        .agents
        .iter()
        .filter(|(name, _)| setup.policy.rules.iter().flat_map(Rule::agents).any(|agent| agent.name == **name))
}

/// Returns the agent's path, or for Copilot its version and login.
pub async fn check_agent(name: &str, agent: &AgentKind, is_online: bool) -> Result<String> {
    let advice = match agent {
        AgentKind::Copilot => return require_copilot(is_online).await,
        AgentKind::Claude => "install it with `npm install -g @anthropic-ai/claude-code`, then run it once to log in",
        AgentKind::Codex => "install it with `npm install -g @openai/codex`, then run `codex login`",
        AgentKind::Acp { program, .. } => match program.as_str() {
            "opencode" => "install it with `npm install -g opencode-ai`, then run `opencode auth login`",
            "gemini" => "install it with `npm install -g @google/gemini-cli`, then set GEMINI_API_KEY",
            _ => "install it, or correct the agent's `acp`",
        },
        AgentKind::Command { .. } => "install it, or correct the agent's `command`",
    };
    let program = agent.program();
    let missing = |_| format!("the agent `{name}` runs `{program}`, which was not found or is not executable");
    let found = which::which(program).map_err(missing).or_hint(advice)?;
    Ok(found.display().to_string())
}

pub fn require_sandbox() -> Result {
    copilotd_sandbox::self_test(&this_program()?).map_err(|unavailable| {
        Failure::new(format!("agents cannot be confined here: {}", unavailable.cause)).hint(unavailable.advice())
    })
}

pub fn copilot_missing() -> Failure {
    Failure::new("the GitHub Copilot CLI, `copilot`, is not on the PATH")
        .hint("install it with `npm install -g @github/copilot`, then run `copilot login`")
}

/// Returns Copilot's version, and how it is logged in.
pub async fn require_copilot(is_online: bool) -> Result<String> {
    let version = copilot::version().await.map_err(|_| copilot_missing())?;
    copilot::require_supported(version.as_ref()).map_err(Failure::new)?;
    let login = match copilot::login().await {
        LoginStatus::LoggedOut if is_online => {
            return Err(Failure::new("the GitHub Copilot CLI is not logged in")
                .hint("run `copilot login`. It does not accept a classic token (ghp_) in GH_TOKEN or GITHUB_TOKEN"));
        }
        LoginStatus::LoggedIn => "logged in",
        LoginStatus::OwnModel => "with a model of your own",
        LoginStatus::LoggedOut | LoginStatus::NoAnswer => "and its login could not be checked",
    };
    Ok(format!("{}, {login}", version.map_or("an unknown version".into(), |version| version.to_string())))
}
