//! The effective config, with every default filled in. The fields' comments are their descriptions in the schema.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use copilotd_core::{AgentKind, Budget, FleetPolicy, MachineIdentity, Policy, Shell};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use smart_default::SmartDefault;

use crate::budget::BudgetLimits;
use crate::chat::ChatConfig;
use crate::secret::{masked_if_literal, with_secrets_masked};
use crate::stages::{PullRequestConfig, ReviewerConfig};
use crate::{
    BudgetConfig, CommonRule, DatabaseConfig, FleetConfig, HooksConfig, InstalledPlugin, IssueRule, PricesConfig,
    PullRequestRule, RuleKind, SCHEMA_VERSION, SandboxConfig, Secret,
};

pub const GITHUB: &str = "github";
pub const COPILOT: &str = "copilot";

#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(title = "The config of copilotd")]
pub struct Config {
    /// The version of the config's format.
    #[default(SCHEMA_VERSION)]
    #[schemars(range(min = 1))]
    pub schema_version: u32,
    /// The folder in which clones are found or made. Default: `repos` in the home folder.
    pub repo_home: PathBuf,
    /// Your own instructions, added to every prompt. A `prompt.md` in the home folder replaces this setting.
    #[schemars(extend("x-aliases" = ["customPrompt"]))]
    pub prompt: Option<String>,
    /// Your login, for `$(gh_user)` and remote URLs.
    pub current_user: Option<String>,
    /// The name of a new Copilot conversation, with placeholders such as `$(repo)`. Blank leaves it unnamed.
    #[default("(copilotd) $(org)/$(repo)#$(issue_id)")]
    #[schemars(extend("x-blank" = true))]
    pub session_name_format: String,
    /// The most agents that run at once.
    #[default(3)]
    #[schemars(range(min = 1))]
    pub max_instances: u32,
    /// The most agents that run at once in any one repository.
    #[schemars(range(min = 1))]
    pub max_instances_per_repo: Option<u32>,
    /// No new issue is begun while this many issues have work in review or under way.
    #[schemars(range(min = 1))]
    pub max_awaiting_review: Option<u32>,
    /// Limits on what agents may use. `perDay` counts all rules together.
    pub budget: BudgetConfig,
    /// How many seconds an agent has to exit after it signals.
    #[default(15)]
    #[schemars(extend("x-aliases" = ["shutdownDelaySeconds"]))]
    pub session_shutdown_delay_seconds: u32,
    /// The model that Copilot uses, unless a rule names another.
    #[schemars(extend("x-aliases" = ["model"]))]
    pub default_model: Option<String>,
    /// How many times feedback may wake one session.
    #[default(10)]
    pub max_redispatches: u32,
    /// How many times failed checks may wake one session. With 0, checks are not read.
    #[default(3)]
    pub max_check_fixes: u32,
    /// How many times merge conflicts may wake one session. With 0, conflicts are not looked for.
    #[default(3)]
    pub max_conflict_fixes: u32,
    /// An issue's first run only proposes a plan, and nothing is pushed until someone with write access approves it.
    pub plan_first: bool,
    /// A shell command that must pass in a fresh checkout of a commit before that commit is pushed.
    #[schemars(extend("x-blank" = true))]
    pub verify: Option<String>,
    /// How many times a failure of `verify` goes back to the agent before a person is asked.
    #[default(3)]
    pub max_verify_fixes: u32,
    /// `verify` fails if it takes longer than this many minutes. 0 means no limit.
    #[default(30.0)]
    pub verify_timeout_minutes: f64,
    /// A second agent, which reviews each commit before it is pushed. `{}` turns it on with its defaults.
    pub reviewer: Option<ReviewerConfig>,
    /// Your conventions for the pull requests that are opened.
    pub pull_request: PullRequestConfig,
    /// What usage costs, for `copilotd report`.
    pub prices: PricesConfig,
    /// How many seconds a run waits after new feedback, in case more follows.
    #[default(3.0)]
    pub feedback_delay_seconds: f64,
    /// How many seconds to wait before the first retry. The wait doubles with each retry, up to 30 minutes.
    #[default(120)]
    pub retry_backoff_seconds: u32,
    /// How many days after its end a session is pruned.
    #[default(7)]
    pub prune_after_days: u32,
    /// How many days an ended session's rescued work is kept. 0 keeps them for ever.
    #[default(30)]
    pub keep_rescues_days: u32,
    /// A run that shows no sign of life for this many minutes is stopped and retried. 0 means no limit.
    #[default(30.0)]
    pub stall_timeout_minutes: f64,
    /// A run is stopped and retried after this many minutes. 0 means no limit.
    #[default(240.0)]
    pub max_run_minutes: f64,
    /// With `remote`, Copilot runs on a pseudo-terminal and can be steered from GitHub. With `headless`, it cannot.
    #[default(LaunchMode::Remote)]
    pub launch_mode: LaunchMode,
    /// Keep a Copilot conversation open for managing the daemon from GitHub.
    #[default(true)]
    pub enable_control_session: bool,
    /// Show each session's progress as a reaction.
    #[default(true)]
    pub enable_reactions: bool,
    /// Keep a comment on each subject that shows the state of its session.
    pub enable_status_comment: bool,
    /// A program and its arguments. It is run when a session needs a person, fails or is merged, when a budget is spent,
    /// and for lasting trouble.
    #[schemars(extend("x-verbatim" = true, "x-command" = true))]
    pub notify_command: Vec<String>,
    /// Your own commands, run when a worktree is created, used or removed.
    pub workspace_hooks: HooksConfig,
    /// What agents and workspace hooks can reach.
    pub sandbox: SandboxConfig,
    /// The files that hold secrets, which the sandbox hides.
    #[serde(skip)]
    pub hidden_files: Vec<PathBuf>,
    /// The page that the daemon serves on this machine, with `/metrics` and `/healthz`.
    pub dashboard: DashboardConfig,
    /// Use PostgreSQL in place of SQLite. Daemons that share a database share the work.
    pub database: DatabaseConfig,
    /// This machine's settings among the machines that share the database.
    pub fleet: FleetConfig,
    /// The trackers to watch, by name. `github` exists without being declared.
    pub sources: BTreeMap<String, SourceConfig>,
    /// Lets sources announce changes, which is quicker than polling.
    pub webhooks: WebhooksConfig,
    /// The agents, by name. `copilot`, `claude`, `codex`, `opencode` and `gemini` exist without being declared.
    pub agents: BTreeMap<String, AgentConfig>,
    /// The settings of installed trust and branch plugins, by name.
    pub plugins: BTreeMap<String, Map<String, Value>>,
    #[serde(skip)]
    pub installed: Vec<InstalledPlugin>,
    /// The rules for issues, by name. The first rule that matches takes the issue.
    pub rules: IndexMap<String, IssueRule>,
    /// The rules for pull requests, by name. The first rule that matches takes the pull request.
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

#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct SourceConfig {
    /// The plugin for this source. Default: the source's name. Keys that are not listed here are the plugin's settings.
    pub plugin: String,
    /// The most requests that the daemon sends to this source in any minute.
    // The default is well inside GitHub's secondary limits, which the user's other tools share.
    #[default(150)]
    #[schemars(range(min = 30))]
    pub requests_per_minute: u32,
    /// The token's account belongs to the daemon alone, so that a mention of it is a command.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub bot_account: bool,
    /// The secret that signs this source's webhooks. Without a secret, no webhook is accepted.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "masked_if_literal")]
    pub webhook_secret: Option<Value>,
    #[serde(flatten, serialize_with = "with_secrets_masked")]
    pub settings: Map<String, Value>,
    /// True for the `github` source of a config that does not list it.
    #[serde(skip)]
    pub is_implicit: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct WebhooksConfig {
    /// The address and port on which to receive webhooks, such as `127.0.0.1:8787`. Default: webhooks are off.
    pub listen: Option<String>,
}

#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DashboardConfig {
    /// With false, the dashboard is not served.
    #[default(true)]
    pub enabled: bool,
    /// The dashboard's port on 127.0.0.1. With 0, the first start picks a free port, which later starts keep.
    #[schemars(range(max = 65535))]
    pub port: u32,
    /// Other host names under which the dashboard may be reached, such as the name of your tunnel or proxy.
    pub hosts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AgentConfig {
    /// A program that takes its prompt on standard input, and its arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-verbatim" = true))]
    pub command: Vec<String>,
    /// In place of `command`: a program that speaks the Agent Client Protocol, and its arguments.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-verbatim" = true, "x-command" = true))]
    pub acp: Vec<String>,
}

impl SourceConfig {
    pub fn webhook_secret(&self, base: &Path) -> anyhow::Result<Option<Secret>> {
        self.webhook_secret.clone().map(|value| Secret::from_setting("webhookSecret", value, base)).transpose()
    }

    pub fn needs_gh(&self) -> bool {
        self.plugin == GITHUB && !self.settings.contains_key("token")
    }
}

impl Config {
    pub fn daily_budget(&self) -> Budget {
        self.budget.per_day.merged_with(BudgetLimits::DEFAULT_PER_DAY)
    }

    /// The config in the form that the daemon's decisions use. The daemon fills in `machine` and `fleet.name`.
    pub fn policy(&self) -> Policy {
        let presets = AgentKind::presets().into_iter().map(|agent| (agent.program().into(), agent));
        let commands = self.agents.iter().filter_map(|(name, agent)| {
            let kind = match (&agent.command[..], &agent.acp[..]) {
                ([program, args @ ..], _) => AgentKind::Command { program: program.clone(), args: args.into() },
                (_, [program, args @ ..]) => AgentKind::Acp { program: program.clone(), args: args.into() },
                _ => return None,
            };
            Some((name.clone(), kind))
        });
        let for_issues = self.rules.iter().map(|(name, rule)| rule.resolve(name, self));
        let for_pulls = self.pull_request_rules.iter().map(|(name, rule)| rule.resolve(name, self));
        let seconds = |count: u32| Duration::from_secs(count.into());
        Policy {
            rules: for_issues.chain(for_pulls).collect(),
            agents: presets.chain(commands).collect(),
            max_instances: self.max_instances,
            max_instances_per_repo: self.max_instances_per_repo,
            max_awaiting_review: self.max_awaiting_review,
            daily_budget: self.daily_budget(),
            hooks: HooksConfig::default().merged_with(&self.workspace_hooks),
            sandbox: SandboxConfig::default().merged_with(self),
            feedback_delay: Duration::from_secs_f64(self.feedback_delay_seconds),
            max_redispatches: self.max_redispatches,
            retry_backoff: seconds(self.retry_backoff_seconds),
            shutdown_delay: seconds(self.session_shutdown_delay_seconds),
            prune_after: seconds(self.prune_after_days) * 24 * 60 * 60,
            keep_rescues_for: Some(seconds(self.keep_rescues_days) * 24 * 60 * 60).filter(|life| !life.is_zero()),
            secret_variables: self.hidden_variables_by_owner().collect(),
            session_name_format: non_empty(&Some(self.session_name_format.clone())),
            fleet: FleetPolicy { name: None, tags: self.fleet.tags.clone(), grace: self.fleet.grace() },
            user: non_empty(&self.current_user),
            bot_sources: self.sources.iter().filter(|(_, it)| it.bot_account).map(|(name, _)| name.clone()).collect(),
            notify_command: self.notify_command.clone(),
            machine: MachineIdentity::default(),
            shell: if cfg!(windows) { Shell::Windows } else { Shell::Posix },
        }
    }

    pub fn all_rules(&self) -> impl Iterator<Item = (RuleKind, &str, &CommonRule)> {
        let for_issues = self.rules.iter().map(|(name, rule)| (RuleKind::Issue, name.as_str(), &rule.common));
        let for_pulls = self.pull_request_rules.iter();
        for_issues.chain(for_pulls.map(|(name, rule)| (RuleKind::PullRequest, name.as_str(), &rule.common)))
    }

    pub fn has_rules(&self) -> bool {
        self.all_rules().next().is_some()
    }

    /// True for the implicit source, unless a rule names it.
    pub fn is_unused_source(&self, name: &str) -> bool {
        let is_named = self.all_rules().any(|(.., rule)| rule.source == name)
            || self.rules.values().any(|rule| rule.code_host.as_deref() == Some(name));
        // With neither rules nor chat, the daemon watches the GitHub repository that it is started in.
        let has_work = self.has_rules() || !self.chat.platforms.is_empty();
        self.sources[name].is_implicit && has_work && !is_named
    }

    /// `is_needed` can keep a source that no rule names.
    pub fn used_plugins(&self, is_needed: impl Fn(&str) -> bool) -> impl Iterator<Item = &str> {
        let of_bots = self.chat.platforms.values().map(|platform| platform.plugin.as_str());
        let sources = self.sources.iter().filter(move |(name, _)| is_needed(name) || !self.is_unused_source(name));
        let of_sources = sources.map(|(_, source)| source.plugin.as_str());
        of_bots.chain(of_sources).chain(self.plugins.keys().map(String::as_str)).chain(["trust", "branch"])
    }

    pub fn find_rule(&self, name: &str) -> Option<(RuleKind, &str, &CommonRule)> {
        self.all_rules().find(|(_, known, _)| copilotd_core::text::same_name(known, name))
    }

    pub fn model(&self) -> Option<String> {
        non_empty(&self.default_model)
    }
}

/// Treats blank text as absent. Never use this for a rule's condition, which would then match everything.
pub(crate) fn non_empty(text: &Option<String>) -> Option<String> {
    text.clone().filter(|text| !text.is_empty())
}
