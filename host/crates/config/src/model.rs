//! The effective config, with every default filled in.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use copilotd_core::{Agent, AuthorFilter, Permissions, Policy, Rule};
use serde::{Serialize, Serializer};
use serde_json::{Map, Value};

pub(crate) const GITHUB: &str = "github";
pub(crate) const COPILOT: &str = "copilot";

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Config {
    pub schema_version: u32,
    pub repo_home: PathBuf,
    pub default_model: Option<String>,
    pub prompt: Option<String>,
    pub max_instances: u32,
    pub max_redispatches: u32,
    pub retry_backoff_seconds: u32,
    pub session_shutdown_delay_seconds: u32,
    pub prune_after_days: u32,
    pub sources: BTreeMap<String, SourceConfig>,
    pub agents: BTreeMap<String, AgentConfig>,
    #[serde(serialize_with = "in_order")]
    pub rules: Vec<(String, RuleConfig)>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SourceConfig {
    pub plugin: String,
    #[serde(flatten, serialize_with = "with_secrets_masked")]
    pub settings: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct AgentConfig {
    /// Never empty.
    pub command: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RuleConfig {
    pub source: String,
    pub agent: String,
    pub repos: Vec<String>,
    pub user: Option<String>,
    pub labels: Vec<String>,
    pub milestone: Option<String>,
    #[serde(rename = "type")]
    pub issue_type: Option<String>,
    pub author_mode: AuthorMode,
    pub authors: Vec<String>,
    pub trust_level: &'static str,
    pub model: Option<String>,
    pub yolo: bool,
    pub allow_all_tools: bool,
    pub allow_all_urls: bool,
    pub custom_prompt: Option<String>,
    pub custom_prompt_mode: PromptMode,
    pub extra_prompt: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum AuthorMode {
    Any,
    Allowed,
    WriteAccess,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum PromptMode {
    Append,
    Override,
}

impl Default for RuleConfig {
    fn default() -> RuleConfig {
        RuleConfig {
            source: GITHUB.into(),
            agent: COPILOT.into(),
            repos: Vec::new(),
            user: None,
            labels: Vec::new(),
            milestone: None,
            issue_type: None,
            author_mode: AuthorMode::Any,
            authors: Vec::new(),
            trust_level: "collaborators",
            model: None,
            yolo: false,
            allow_all_tools: true,
            allow_all_urls: false,
            custom_prompt: None,
            custom_prompt_mode: PromptMode::Append,
            extra_prompt: None,
        }
    }
}

impl Config {
    pub fn policy(&self) -> Policy {
        let commands = self.agents.iter().filter_map(|(name, agent)| {
            let (program, args) = agent.command.split_first()?;
            Some((name.clone(), Agent::Command { program: program.clone(), args: args.to_vec() }))
        });
        let seconds = |count: u32| Duration::from_secs(count.into());
        Policy {
            rules: self.rules.iter().map(|(name, rule)| self.rule(name, rule.clone())).collect(),
            agents: [(COPILOT.into(), Agent::Copilot)].into_iter().chain(commands).collect(),
            max_instances: self.max_instances,
            max_redispatches: self.max_redispatches,
            retry_backoff: seconds(self.retry_backoff_seconds),
            shutdown_delay: seconds(self.session_shutdown_delay_seconds),
            prune_after: seconds(self.prune_after_days) * 24 * 60 * 60,
        }
    }

    fn rule(&self, name: &str, rule: RuleConfig) -> Rule {
        let overridden = rule.custom_prompt_mode == PromptMode::Override && rule.custom_prompt.is_some();
        let global_prompt = self.prompt.clone().filter(|_| !overridden);
        Rule {
            name: name.into(),
            source: rule.source,
            repos: rule.repos,
            assignee: rule.user,
            labels: rule.labels,
            milestone: rule.milestone,
            issue_type: rule.issue_type,
            authors: match rule.author_mode {
                AuthorMode::Any => AuthorFilter::Any,
                AuthorMode::Allowed => AuthorFilter::Listed(rule.authors),
                AuthorMode::WriteAccess => AuthorFilter::WriteAccess,
            },
            trust_level: rule.trust_level.into(),
            agent: rule.agent,
            model: rule.model.or_else(|| self.default_model.clone()),
            permissions: Permissions {
                all_tools: rule.allow_all_tools,
                all_urls: rule.allow_all_urls,
                yolo: rule.yolo,
            },
            instructions: [global_prompt, rule.custom_prompt, rule.extra_prompt].into_iter().flatten().collect(),
        }
    }
}

fn in_order<S: Serializer>(rules: &[(String, RuleConfig)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(rules.iter().map(|(name, rule)| (name, rule)))
}

/// A reference to a variable, file or command is no secret, so only literal values are masked.
fn with_secrets_masked<S: Serializer>(settings: &Map<String, Value>, serializer: S) -> Result<S::Ok, S::Error> {
    let mask = Value::from("********");
    serializer.collect_map(settings.iter().map(|(name, value)| {
        let is_secret = ["token", "secret", "password", "key"].iter().any(|word| name.to_lowercase().contains(word));
        (name, if is_secret && value.is_string() { &mask } else { value })
    }))
}
