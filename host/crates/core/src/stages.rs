//! A rule's options for the stages between a hand-in and a merge, and for who does the work.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text::has_name;
use crate::{Rule, Subject};

const MAX_TITLE_IN_BRANCH: usize = 40;

/// An agent, by its name in the config, and its model.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AgentChoice {
    pub name: String,
    /// `None` leaves it to the agent.
    pub model: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyOptions {
    pub command: String,
    /// How often a failure goes back to the agent before a person is asked.
    pub max_fixes: u32,
    pub timeout: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReviewerOptions {
    pub agent: AgentChoice,
    pub instructions: Option<String>,
    /// How often findings go back to the author before they are listed for people.
    pub max_rounds: u32,
}

/// A team's conventions for the pull requests that the daemon opens.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PullRequestOptions {
    pub opens_as_draft: bool,
    pub labels: Vec<String>,
    /// `None` stands for whoever triggered the session.
    pub reviewers: Option<Vec<String>>,
    pub auto_merge: Option<MergeMethod>,
    pub branch: Option<BranchPattern>,
    pub is_from_own_fork: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MergeMethod {
    Merge,
    Squash,
    Rebase,
}

/// A branch's name, with `$(id)` and perhaps `$(title)` in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BranchPattern(String);

impl BranchPattern {
    /// An error completes "the pattern …".
    pub fn new(pattern: &str) -> Result<BranchPattern, &'static str> {
        let example = BranchPattern(pattern.into()).expand("1", "title");
        let is_plain = |c: char| c.is_alphanumeric() || "-_./#+".contains(c);
        let is_part = |part: &str| {
            !part.is_empty() && !part.starts_with(['.', '-']) && !part.ends_with('.') && !part.ends_with(".lock")
        };
        match () {
            _ if example.contains('$') => Err("has a placeholder other than $(id) and $(title)"),
            _ if !pattern.contains("$(id)") => Err("needs $(id), so that each issue gets a branch of its own"),
            _ if !example.chars().all(is_plain) || !example.split('/').all(is_part) || example.contains("..") => {
                Err("is no name for a branch; keep to letters, digits, - and _, with / between its parts")
            }
            _ => Ok(BranchPattern(pattern.into())),
        }
    }

    /// `id` must be safe in a ref. Of the title only ASCII words are used, since anyone may have written it.
    pub fn expand(&self, id: &str, title: &str) -> String {
        let mut slug = String::new();
        for word in title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()) {
            if slug.len() + word.len() >= MAX_TITLE_IN_BRANCH {
                break;
            }
            slug.extend([if slug.is_empty() { "" } else { "-" }, &word.to_lowercase()]);
        }
        self.0.replace("$(title)", if slug.is_empty() { "task" } else { &slug }).replace("$(id)", id)
    }
}

impl Rule {
    /// The first entry of `byLabel` whose label the subject has, or else the rule's own agent.
    pub fn agent_for(&self, subject: &Subject) -> &AgentChoice {
        let chosen = self.agents_by_label.iter().find(|(label, _)| has_name(&subject.labels, label));
        chosen.map_or(&self.agent, |(_, agent)| agent)
    }

    /// The agents that may do the work.
    pub fn authoring_agents(&self) -> impl Iterator<Item = &AgentChoice> {
        self.agents_by_label.iter().map(|(_, agent)| agent).chain([&self.agent])
    }

    /// Those, and the reviewer.
    pub fn agents(&self) -> impl Iterator<Item = &AgentChoice> {
        self.authoring_agents().chain(self.reviewer.as_ref().map(|reviewer| &reviewer.agent))
    }

    /// Whether a commit must pass something before it is pushed.
    pub fn has_gate(&self) -> bool {
        self.verify.is_some() || self.reviewer.is_some()
    }
}
