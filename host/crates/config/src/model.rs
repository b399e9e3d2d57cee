//! The effective config, with every default filled in. The fields' comments are their descriptions in the schema.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use copilotd_core::{Agent, Installation, Policy};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::chat::ChatConfig;
use crate::hidden::{masked_if_literal, with_secrets_masked};
use crate::{
    BudgetConfig, CommonRule, DatabaseConfig, FleetConfig, HooksConfig, Installed, IssueRule, Machine, PullRequestRule,
    RuleKind, SCHEMA_VERSION, SandboxConfig, Secret,
};

pub const GITHUB: &str = "github";
pub const COPILOT: &str = "copilot";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(title = "The config of copilotd")]
pub struct Config {
    /// The version of this format.
    #[schemars(range(min = 1))]
    pub schema_version: u32,
    /// Where clones are found or made. Default: `repos` in the home folder.
    pub repo_home: PathBuf,
    /// Your own instructions, added to every prompt. A `prompt.md` in the home folder takes its place.
    #[schemars(extend("x-aliases" = ["customPrompt"]))]
    pub prompt: Option<String>,
    /// Your login, for `$(gh_user)` and remote URLs.
    pub current_user: Option<String>,
    /// The name of a new Copilot conversation, with tokens. Blank leaves it unnamed.
    #[schemars(extend("x-blank" = true))]
    pub session_name_format: String,
    /// Runs at a time.
    #[schemars(range(min = 1))]
    pub max_instances: u32,
    /// Runs at a time in any one repository.
    #[schemars(range(min = 1))]
    pub max_instances_per_repo: Option<u32>,
    /// No more issues are begun while this many have work in review or under way.
    #[schemars(range(min = 1))]
    pub max_awaiting_review: Option<u32>,
    /// Limits on what agents use. `perDay` is for all rules together.
    pub budget: BudgetConfig,
    /// How long an agent has to exit after it signals.
    #[schemars(extend("x-aliases" = ["shutdownDelaySeconds"]))]
    pub session_shutdown_delay_seconds: u32,
    /// The model for Copilot.
    #[schemars(extend("x-aliases" = ["model"]))]
    pub default_model: Option<String>,
    /// Times that feedback may wake one session.
    pub max_redispatches: u32,
    /// Times that failed checks may wake one session. With 0 they are not looked at.
    pub max_check_fixes: u32,
    /// Times that merge conflicts may wake one session. With 0 they are not looked for.
    pub max_conflict_fixes: u32,
    /// How long after feedback was written its run waits for more.
    pub feedback_delay_seconds: f64,
    /// The wait before the first retry. It doubles, up to 30 minutes.
    pub retry_backoff_seconds: u32,
    /// When an ended session is pruned.
    pub prune_after_days: u32,
    /// How long an ended session's rescue refs are kept. 0 keeps them for ever.
    pub keep_rescues_days: u32,
    /// A run with no sign of life for this long is stopped and retried. 0 is no limit.
    pub stall_timeout_minutes: f64,
    /// A run is stopped and retried after this long. 0 is no limit.
    pub max_run_minutes: f64,
    /// Whether Copilot runs on a pseudo-terminal, where it can be steered from GitHub.
    pub launch_mode: LaunchMode,
    /// Keep a Copilot conversation open for managing the daemon from GitHub.
    pub enable_control_session: bool,
    /// Show each session's progress as a reaction.
    pub enable_reactions: bool,
    /// Keep one comment on each subject that says how its session stands.
    pub enable_status_comment: bool,
    /// Your own commands around each worktree's life.
    pub workspace_hooks: HooksConfig,
    /// What agents and workspace hooks can reach.
    pub sandbox: SandboxConfig,
    /// The files that hold secrets.
    #[serde(skip)]
    pub hidden_files: Vec<PathBuf>,
    /// The page that the daemon serves on this machine, with `/metrics` and `/healthz`.
    pub dashboard: DashboardConfig,
    /// PostgreSQL in place of SQLite. Daemons that share it share the work.
    pub database: DatabaseConfig,
    /// This machine among those that share the database.
    pub fleet: FleetConfig,
    /// Trackers, by name. `github` exists without being declared.
    pub sources: BTreeMap<String, SourceConfig>,
    /// Lets sources announce changes, which is quicker than polling.
    pub webhooks: WebhooksConfig,
    /// Agents, by name. `copilot`, `claude` and `codex` exist without being declared.
    pub agents: BTreeMap<String, AgentConfig>,
    /// The settings of installed trust and branch plugins, by name.
    pub plugins: BTreeMap<String, Map<String, Value>>,
    #[serde(skip)]
    pub installed: Vec<Installed>,
    /// Rules for issues, by name. The first that matches takes the issue.
    pub rules: IndexMap<String, IssueRule>,
    /// Rules for pull requests, by name. The first that matches takes the pull request.
    pub pull_request_rules: IndexMap<String, PullRequestRule>,
    #[serde(flatten)]
    pub chat: ChatConfig,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum LaunchMode {
    Remote,
    Headless,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SourceConfig {
    /// Default: the source's name. Keys that are not listed here are this plugin's settings.
    pub plugin: String,
    /// The most requests that the daemon sends to it in any minute.
    #[schemars(range(min = 30))]
    pub requests_per_minute: u32,
    /// What its webhooks are signed with. Without it, none is accepted.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "masked_if_literal")]
    pub webhook_secret: Option<Value>,
    #[serde(flatten, serialize_with = "with_secrets_masked")]
    pub settings: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WebhooksConfig {
    /// The address and port on which deliveries are taken, such as `127.0.0.1:8787`. Without it, none are.
    pub listen: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DashboardConfig {
    /// With false, nothing is served.
    pub enabled: bool,
    /// On 127.0.0.1. With 0, each start picks a free one.
    #[schemars(range(max = 65535))]
    pub port: u32,
    /// Other names that it may be reached by, such as that of your own tunnel or proxy.
    pub hosts: Vec<String>,
}

impl Default for DashboardConfig {
    fn default() -> DashboardConfig {
        DashboardConfig { enabled: true, port: 0, hosts: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AgentConfig {
    /// The program and its arguments.
    #[serde(default)]
    #[schemars(extend("x-verbatim" = true))]
    pub command: Vec<String>,
}

impl Default for Config {
    fn default() -> Config {
        Config {
            schema_version: SCHEMA_VERSION,
            repo_home: PathBuf::new(),
            prompt: None,
            current_user: None,
            session_name_format: "(copilotd) $(org)/$(repo)#$(issue_id)".into(),
            max_instances: 3,
            max_instances_per_repo: None,
            max_awaiting_review: None,
            budget: BudgetConfig::default(),
            session_shutdown_delay_seconds: 15,
            default_model: None,
            max_redispatches: 10,
            max_check_fixes: 3,
            max_conflict_fixes: 3,
            feedback_delay_seconds: 3.0,
            retry_backoff_seconds: 120,
            prune_after_days: 7,
            keep_rescues_days: 30,
            stall_timeout_minutes: 30.0,
            max_run_minutes: 240.0,
            launch_mode: LaunchMode::Remote,
            enable_control_session: true,
            enable_reactions: true,
            enable_status_comment: false,
            workspace_hooks: HooksConfig::default(),
            sandbox: SandboxConfig::default(),
            hidden_files: Vec::new(),
            dashboard: DashboardConfig::default(),
            database: DatabaseConfig::default(),
            fleet: FleetConfig::default(),
            sources: BTreeMap::new(),
            webhooks: WebhooksConfig::default(),
            agents: BTreeMap::new(),
            plugins: BTreeMap::new(),
            installed: Vec::new(),
            rules: IndexMap::new(),
            pull_request_rules: IndexMap::new(),
            chat: ChatConfig::default(),
        }
    }
}

impl Default for SourceConfig {
    fn default() -> SourceConfig {
        // Well inside GitHub's secondary limits, which the user's other tools share.
        SourceConfig { plugin: String::new(), requests_per_minute: 150, webhook_secret: None, settings: Map::new() }
    }
}

impl SourceConfig {
    pub fn webhook_secret(&self, base: &Path) -> Result<Option<Secret>, String> {
        self.webhook_secret.clone().map(|value| Secret::from_setting("webhookSecret", value, base)).transpose()
    }

    pub(crate) fn is_forge(&self) -> bool {
        matches!(self.plugin.as_str(), GITHUB | "gitea")
    }
}

impl Config {
    pub fn policy(&self, machine: Machine) -> Policy {
        let commands = self.agents.iter().filter_map(|(name, agent)| {
            let (program, args) = agent.command.split_first()?;
            Some((name.clone(), Agent::Command { program: program.clone(), args: args.to_vec() }))
        });
        let for_issues = self.rules.iter().map(|(name, rule)| rule.resolve(name, self));
        let for_pulls = self.pull_request_rules.iter().map(|(name, rule)| rule.resolve(name, self));
        let seconds = |count: u32| Duration::from_secs(count.into());
        Policy {
            rules: for_issues.chain(for_pulls).collect(),
            agents: Agent::PRESETS.into_iter().map(|agent| (agent.program().into(), agent)).chain(commands).collect(),
            max_instances: self.max_instances,
            max_instances_per_repo: self.max_instances_per_repo,
            max_awaiting_review: self.max_awaiting_review,
            daily_budget: self.budget.per_day.resolve(),
            hooks: HooksConfig::default().over(&self.workspace_hooks),
            sandbox: SandboxConfig::default().over(self),
            feedback_delay: Duration::from_secs_f64(self.feedback_delay_seconds),
            max_redispatches: self.max_redispatches,
            retry_backoff: seconds(self.retry_backoff_seconds),
            shutdown_delay: seconds(self.session_shutdown_delay_seconds),
            prune_after: seconds(self.prune_after_days) * 24 * 60 * 60,
            keep_rescues_for: Some(seconds(self.keep_rescues_days) * 24 * 60 * 60).filter(|life| !life.is_zero()),
            secret_variables: self
                .sources
                .iter()
                .map(|(name, source)| (name.clone(), source.secret_variables()))
                // No source can have these names.
                .chain([(":chat".into(), self.chat.secret_variables()), (":webhooks".into(), self.webhook_variables())])
                .chain([(":database".into(), self.database_variables())])
                .collect(),
            session_name_format: filled(&Some(self.session_name_format.clone())),
            fleet: self.fleet.resolve(machine.member),
            installation: Installation {
                machine_id: machine.id,
                machine_name: machine.name,
                user: filled(&self.current_user),
            },
        }
    }

    pub fn all_rules(&self) -> impl Iterator<Item = (RuleKind, &str, &CommonRule)> {
        let for_issues = self.rules.iter().map(|(name, rule)| (RuleKind::Issue, name.as_str(), &rule.common));
        for_issues.chain(
            self.pull_request_rules.iter().map(|(name, rule)| (RuleKind::PullRequest, name.as_str(), &rule.common)),
        )
    }

    pub fn has_rules(&self) -> bool {
        self.all_rules().next().is_some()
    }

    pub fn used_plugins(&self) -> impl Iterator<Item = &str> {
        let of_bots = self.chat.platforms.values().map(|platform| platform.plugin.as_str());
        let of_sources = self.sources.values().map(|source| source.plugin.as_str());
        of_bots.chain(of_sources).chain(self.plugins.keys().map(String::as_str)).chain(["trust", "branch"])
    }

    pub fn find_rule(&self, name: &str) -> Option<(RuleKind, &str, &CommonRule)> {
        self.all_rules().find(|(_, known, _)| copilotd_core::text::same_name(known, name))
    }

    pub fn model(&self) -> Option<String> {
        filled(&self.default_model)
    }
}

/// Blank text counts as absent. That is not so for a condition, which would then match everything.
pub(crate) fn filled(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}
