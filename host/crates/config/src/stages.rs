//! The sections `reviewer`, `pullRequest` and `byLabel`.

use copilotd_core::{AgentChoice, BranchPattern, MergeMethod, PullRequestOptions, ReviewerOptions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::check::choose;
use crate::document::{ConfigNode, Result};
use crate::model::non_empty;
use crate::{COPILOT, Config};

const DEFAULT_REVIEW_ROUNDS: u32 = 2;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct AgentChoiceConfig {
    /// The agent. Default: the rule's.
    pub agent: Option<String>,
    /// Its model. Default: the rule's, if the agent is the rule's too.
    pub model: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct ReviewerConfig {
    #[serde(flatten)]
    pub choice: AgentChoiceConfig,
    /// Your own instructions for the reviewer.
    pub prompt: Option<String>,
    /// How often its findings go back to the author before they are listed in the pull request. 0 turns the reviewer
    /// off. Default: 2.
    pub max_rounds: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct PullRequestConfig {
    /// Open each pull request as a draft, and mark it ready once its checks are green. Default: false.
    pub draft: Option<bool>,
    /// The labels to add to each pull request.
    pub labels: Option<Vec<String>>,
    /// Whom to ask for a review. An empty list asks nobody. Default: whoever triggered the session.
    pub reviewers: Option<Vec<String>>,
    /// Merge in this way once the checks are green and someone with write access has approved the head. Default: `off`.
    pub auto_merge: Option<AutoMerge>,
    /// The name of an issue's branch, with `$(id)` and perhaps `$(title)`. Default: `copilotd/issue-$(id)`.
    pub branch: Option<String>,
    /// Push to a fork that belongs to the source's account, which then needs no write access. Default: false.
    pub fork: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum AutoMerge {
    Off,
    Merge,
    Squash,
    Rebase,
}

impl AgentChoiceConfig {
    /// A model is for one agent, so another agent does not inherit it.
    pub(crate) fn on_top_of(&self, usual: &AgentChoice, config: &Config) -> AgentChoice {
        let name = self.agent.clone().unwrap_or(usual.name.clone());
        let inherited = usual.model.clone().filter(|_| name == usual.name);
        AgentChoice { model: non_empty(&self.model).or(inherited).or(config.model().filter(|_| name == COPILOT)), name }
    }

    /// Gives the agent its canonical name. `node` is this section.
    pub(crate) fn normalize(&mut self, node: ConfigNode, agents: &[&str]) -> Result<()> {
        if let Some(agent) = &mut self.agent {
            *agent = choose("agent", agent, agents).map_err(|problem| node.at(&["agent"]).error(problem))?.into();
        }
        Ok(())
    }
}

impl ReviewerConfig {
    /// `own` is a rule's section, whose keys override those of the global one.
    pub(crate) fn resolve(own: Option<&Self>, author: &AgentChoice, config: &Config) -> Option<ReviewerOptions> {
        let layers: Vec<&Self> = config.reviewer.iter().chain(own).collect();
        let max_rounds = layers.iter().rev().find_map(|it| it.max_rounds).unwrap_or(DEFAULT_REVIEW_ROUNDS);
        (!layers.is_empty() && max_rounds > 0).then(|| ReviewerOptions {
            agent: layers.iter().fold(author.clone(), |usual, it| it.choice.on_top_of(&usual, config)),
            instructions: non_empty(&layers.iter().rev().find_map(|it| it.prompt.clone())),
            max_rounds,
        })
    }
}

impl PullRequestConfig {
    /// These options, with the value from `global` for each key that is not set here.
    pub(crate) fn merged_with(&self, global: &PullRequestConfig) -> PullRequestOptions {
        let logins = |all: &Vec<String>| all.iter().map(|login| login.trim_start_matches('@').into()).collect();
        PullRequestOptions {
            opens_as_draft: self.draft.or(global.draft).unwrap_or_default(),
            is_from_own_fork: self.fork.or(global.fork).unwrap_or_default(),
            labels: self.labels.clone().or(global.labels.clone()).unwrap_or_default(),
            reviewers: self.reviewers.as_ref().or(global.reviewers.as_ref()).map(logins),
            auto_merge: match self.auto_merge.or(global.auto_merge) {
                None | Some(AutoMerge::Off) => None,
                Some(AutoMerge::Merge) => Some(MergeMethod::Merge),
                Some(AutoMerge::Squash) => Some(MergeMethod::Squash),
                Some(AutoMerge::Rebase) => Some(MergeMethod::Rebase),
            },
            branch: self.branch.as_ref().or(global.branch.as_ref()).and_then(|text| BranchPattern::new(text).ok()),
        }
    }

    /// `owner` is the root, or a rule.
    pub(crate) fn check(&self, owner: ConfigNode) -> Result<()> {
        let Some((pattern, Err(why))) = self.branch.as_ref().map(|text| (text, BranchPattern::new(text))) else {
            return Ok(());
        };
        Err(owner.at(&["pullRequest", "branch"]).error(format!("the pattern `{pattern}` {why}")))
    }
}
