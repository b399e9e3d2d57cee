//! Rules as the config has them. Named values keep the order of the .NET tool, which also reads them by number.

use std::time::Duration;

use copilotd_core::{
    self as core, AuthorFilter, ByRepair, IssueTerms, Permissions, PullTerms, Rule, RunLimits, SandboxPolicy, Target,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::chat::Notify;
use crate::model::filled;
use crate::{
    BRANCH_STRATEGIES, BudgetConfig, COPILOT, Config, GITHUB, HooksConfig, LaunchMode, SandboxConfig, TRUST_LEVELS,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum RuleKind {
    Issue,
    PullRequest,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct IssueRule {
    /// It is assigned to this login.
    #[schemars(extend("x-aliases" = ["assignee"]))]
    pub user: Option<String>,
    /// Its milestone has this title.
    pub milestone: Option<String>,
    /// It has this issue type.
    #[serde(rename = "type")]
    pub issue_type: Option<String>,
    /// The branch that work starts from and is offered to. Default: the default branch.
    pub start_branch: Option<String>,
    /// An installed plugin that names the branch.
    pub branch_strategy: Option<String>,
    /// Another source, which has the code and the pull requests.
    pub code_host: Option<String>,
    /// The repository that has the code. Default: one with the name of the subject's.
    pub code_repo: Option<String>,
    /// No more of its issues are begun while this many have work in review or under way.
    #[schemars(range(min = 1))]
    pub max_awaiting_review: Option<u32>,
    /// Begin an issue although an open one blocks it.
    pub ignore_blockers: bool,
    #[serde(flatten)]
    pub common: CommonRule,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct PullRequestRule {
    /// It is assigned to this login.
    #[schemars(extend("x-aliases" = ["user"]))]
    pub assignee: Option<String>,
    /// It is against this branch.
    pub base_branch: Option<String>,
    /// It is from this branch.
    pub head_branch: Option<String>,
    /// It is from this repository.
    pub head_repo: Option<String>,
    /// It is a draft, or is not.
    pub draft: Option<bool>,
    /// Its reviews add up to this.
    pub review_decision: Option<ReviewDecision>,
    /// What is checked out, and where a push goes: a built-in strategy, or an installed plugin.
    #[schemars(extend("enum" = BRANCH_STRATEGIES, "x-open" = true))]
    pub branch_strategy: String,
    /// Run the workspace hooks, and copy their files, in a fork's checkout too.
    pub hooks_on_forks: bool,
    #[serde(flatten)]
    pub common: CommonRule,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct CommonRule {
    /// The source that has the repositories.
    pub source: String,
    /// The repositories to watch.
    pub repos: Vec<String>,
    /// It has all of these labels.
    pub labels: Vec<String>,
    /// Whose subjects match. With `authors` given, the default is `allowed`.
    pub author_mode: AuthorMode,
    /// The logins that `allowed` allows.
    pub authors: Vec<String>,
    /// Who does the work.
    pub agent: String,
    /// Whose comments and edits reach the agent: a built-in level, or an installed plugin.
    #[schemars(extend("enum" = TRUST_LEVELS, "x-open" = true))]
    pub trust_level: String,
    /// Bots whose comments reach the agent, with or without `[bot]`.
    pub trusted_bots: Vec<String>,
    /// Let the agent use all tools, URLs and paths.
    pub yolo: bool,
    /// Let the agent use all tools. It can always run `copilotd`.
    pub allow_all_tools: bool,
    /// Let the agent reach every public host.
    pub allow_all_urls: bool,
    /// The agent's model. For Copilot, the default is `defaultModel`.
    pub model: Option<String>,
    /// Your own instructions, after the global `prompt`.
    pub custom_prompt: Option<String>,
    /// With `override`, `customPrompt` takes the place of the global `prompt`.
    pub custom_prompt_mode: PromptMode,
    /// Your own instructions, added last.
    pub extra_prompt: Option<String>,
    /// In place of the global setting.
    pub launch_mode: Option<LaunchMode>,
    /// In place of the global setting.
    pub enable_reactions: Option<bool>,
    /// In place of the global setting.
    pub stall_timeout_minutes: Option<f64>,
    /// In place of the global setting.
    pub max_run_minutes: Option<f64>,
    /// In place of the global setting.
    pub max_check_fixes: Option<u32>,
    /// In place of the global setting.
    pub max_conflict_fixes: Option<u32>,
    /// In place of the global setting.
    pub enable_status_comment: Option<bool>,
    /// Sessions of a rule with a higher one get a slot first.
    #[schemars(range(min = -1000, max = 1000))]
    pub priority: i32,
    /// Its sessions begin only on a machine that has all of these in `fleet.tags`.
    pub machine_tags: Vec<String>,
    /// `perSession` takes the place of the global limits that it names. `perDay` holds beside the global one.
    pub budget: BudgetConfig,
    /// Each key takes the place of the global one.
    pub workspace_hooks: HooksConfig,
    /// Its lists add to the global ones.
    pub sandbox: SandboxConfig,
    /// With false, anyone who can make a subject match starts a run on their own text.
    pub require_approval: bool,
    /// The chat channel that gets a thread for each session.
    pub notify: Option<Notify>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum AuthorMode {
    Any,
    Allowed,
    WriteAccess,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum PromptMode {
    Append,
    Override,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ReviewDecision {
    Approved,
    ChangesRequested,
    ReviewRequired,
    None,
}

impl Default for PullRequestRule {
    fn default() -> PullRequestRule {
        PullRequestRule {
            assignee: None,
            base_branch: None,
            head_branch: None,
            head_repo: None,
            draft: None,
            review_decision: None,
            branch_strategy: BRANCH_STRATEGIES[0].into(),
            hooks_on_forks: false,
            common: CommonRule::default(),
        }
    }
}

impl Default for CommonRule {
    fn default() -> CommonRule {
        CommonRule {
            source: GITHUB.into(),
            repos: Vec::new(),
            labels: Vec::new(),
            author_mode: AuthorMode::Any,
            authors: Vec::new(),
            agent: COPILOT.into(),
            trust_level: TRUST_LEVELS[0].into(),
            trusted_bots: Vec::new(),
            yolo: false,
            allow_all_tools: true,
            allow_all_urls: false,
            model: None,
            custom_prompt: None,
            custom_prompt_mode: PromptMode::Append,
            extra_prompt: None,
            launch_mode: None,
            enable_reactions: None,
            stall_timeout_minutes: None,
            max_run_minutes: None,
            max_check_fixes: None,
            max_conflict_fixes: None,
            enable_status_comment: None,
            priority: 0,
            machine_tags: Vec::new(),
            budget: BudgetConfig::default(),
            workspace_hooks: HooksConfig::default(),
            sandbox: SandboxConfig::default(),
            notify: None,
            require_approval: true,
        }
    }
}

impl RuleKind {
    /// The key that rules of this kind stand under.
    pub fn section(self) -> &'static str {
        match self {
            RuleKind::Issue => "rules",
            RuleKind::PullRequest => "pullRequestRules",
        }
    }
}

impl IssueRule {
    pub(crate) fn resolve(&self, name: &str, config: &Config) -> Rule {
        let (milestone, issue_type) = (self.milestone.clone(), self.issue_type.clone());
        let target = Target::Issues(IssueTerms {
            milestone,
            issue_type,
            start_branch: filled(&self.start_branch),
            branch_strategy: self.branch_strategy.clone(),
            code_host: self.code_host.clone(),
            code_repo: filled(&self.code_repo),
        });
        let rule = self.common.clone().resolve(name, self.user.clone(), target, config);
        Rule { max_awaiting_review: self.max_awaiting_review, ignores_blockers: self.ignore_blockers, ..rule }
    }
}

impl PullRequestRule {
    pub(crate) fn resolve(&self, name: &str, config: &Config) -> Rule {
        let terms = PullTerms {
            base: self.base_branch.clone(),
            head: self.head_branch.clone(),
            head_repo: self.head_repo.clone(),
            is_draft: self.draft,
            review_decision: self.review_decision.map(|decision| match decision {
                ReviewDecision::Approved => core::ReviewDecision::Approved,
                ReviewDecision::ChangesRequested => core::ReviewDecision::ChangesRequested,
                ReviewDecision::ReviewRequired => core::ReviewDecision::ReviewRequired,
                ReviewDecision::None => core::ReviewDecision::Undecided,
            }),
            branch_strategy: self.branch_strategy.clone(),
        };
        let mut rule = self.common.clone().resolve(name, self.assignee.clone(), Target::PullRequests(terms), config);
        rule.hooks.apply_to_forks = self.hooks_on_forks;
        rule
    }
}

impl CommonRule {
    fn resolve(self, name: &str, assignee: Option<String>, target: Target, config: &Config) -> Rule {
        let custom_prompt = filled(&self.custom_prompt);
        let is_overridden = self.custom_prompt_mode == PromptMode::Override && custom_prompt.is_some();
        let global_prompt = filled(&config.prompt).filter(|_| !is_overridden);
        Rule {
            name: name.into(),
            source: self.source,
            repos: self.repos,
            assignee,
            labels: self.labels,
            target,
            authors: match self.author_mode {
                AuthorMode::Any => AuthorFilter::Any,
                AuthorMode::Allowed => AuthorFilter::Listed(self.authors),
                AuthorMode::WriteAccess => AuthorFilter::WriteAccess,
            },
            trust_level: self.trust_level,
            trusted_bots: self.trusted_bots,
            skips_approval: !self.require_approval,
            limits: RunLimits {
                silence: limit(self.stall_timeout_minutes.unwrap_or(config.stall_timeout_minutes)),
                total: limit(self.max_run_minutes.unwrap_or(config.max_run_minutes)),
                ..RunLimits::default()
            },
            priority: self.priority,
            machine_tags: self.machine_tags,
            max_awaiting_review: None,
            ignores_blockers: false,
            session_budget: self.budget.per_session.over(config.budget.per_session),
            daily_budget: self.budget.per_day.resolve(),
            most_repairs: ByRepair {
                checks: self.max_check_fixes.unwrap_or(config.max_check_fixes),
                conflict: self.max_conflict_fixes.unwrap_or(config.max_conflict_fixes),
            },
            hooks: self.workspace_hooks.over(&config.workspace_hooks),
            sandbox: SandboxPolicy {
                allows_public_hosts: self.allow_all_urls || self.yolo,
                ..self.sandbox.over(config)
            },
            has_status_comment: self.enable_status_comment.unwrap_or(config.enable_status_comment),
            notifies: self.notify.is_some(),
            reacts: self.enable_reactions.unwrap_or(config.enable_reactions),
            launch_mode: match self.launch_mode.unwrap_or(config.launch_mode) {
                LaunchMode::Remote => core::LaunchMode::Remote,
                LaunchMode::Headless => core::LaunchMode::Headless,
            },
            model: filled(&self.model).or_else(|| config.model().filter(|_| self.agent == COPILOT)),
            agent: self.agent,
            permissions: Permissions {
                all_tools: self.allow_all_tools,
                all_urls: self.allow_all_urls,
                yolo: self.yolo,
            },
            instructions: [global_prompt, custom_prompt, filled(&self.extra_prompt)].into_iter().flatten().collect(),
        }
    }
}

fn limit(minutes: f64) -> Option<Duration> {
    (minutes > 0.0).then(|| Duration::from_secs_f64(minutes * 60.0))
}
