//! The work on one branch, from its first run to its merge or rejection.

use serde::{Deserialize, Serialize};

use crate::{AgentChoice, MergeMethod, Review, Session, SessionKey, Spend, Timestamp};

/// A new branch replaces this with the default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Offer {
    /// The agent of the latest run that was no review.
    pub author: Option<AgentChoice>,
    /// What each agent has used. That of the latest run is last.
    pub usage: Vec<(AgentChoice, Spend)>,
    pub opened_at: Option<Timestamp>,
    pub latest: Option<OfferedCommit>,
    /// How often a new commit has followed people's feedback.
    pub rounds: u32,
    /// What is still to be done to a pull request that the daemon has opened.
    pub chores: Vec<PullAction>,
    /// Who has been asked for a review.
    pub reviewers: Vec<String>,
    pub merge: Option<MergeAttempt>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OfferedCommit {
    pub commit: String,
    pub at: Timestamp,
    /// The round of feedback in which it was handed in.
    pub round: u32,
}

/// A write to the session's pull request that no agent asks for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PullAction {
    AddLabels(Vec<String>),
    MarkReady,
    /// `None` stands for whoever triggered the session.
    RequestReviews(Option<Vec<String>>),
    Merge {
        commit: String,
        method: MergeMethod,
        approved_by: Vec<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeAttempt {
    pub action: PullAction,
    pub at: Timestamp,
    pub refusal: Option<String>,
}

/// What a read has found out about the session's open pull request, for the actions that depend on it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullStanding {
    pub head: String,
    pub has_conflict: bool,
    pub checks: ChecksSummary,
    /// The people with write access who approve the head, unless anything that anyone has asked is still open.
    pub approved_by: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChecksSummary {
    /// The commit has no checks, or none yet.
    Absent,
    Green,
    NotGreen,
}

/// Work that has been merged or rejected. It outlives its session, for `copilotd report`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReviewOutcome {
    pub key: SessionKey,
    pub title: String,
    pub url: Option<String>,
    pub rule: String,
    pub author: Option<AgentChoice>,
    pub is_merged: bool,
    pub opened_at: Option<Timestamp>,
    pub ended_at: Timestamp,
    pub rounds: u32,
    pub usage: Vec<(AgentChoice, Spend)>,
}

/// A change to the stored outcomes, by their id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OutcomeChange {
    Record(String, Box<ReviewOutcome>),
    /// A closed pull request was reopened.
    Withdraw(String),
}

impl Offer {
    pub fn is_draft(&self) -> bool {
        self.chores.contains(&PullAction::MarkReady)
    }

    pub(crate) fn begin_run(&mut self, agent: &AgentChoice) {
        let known = self.usage.iter().position(|(known, _)| known == agent);
        let entry = known.map_or((agent.clone(), Spend::default()), |position| self.usage.remove(position));
        self.usage.push(entry);
    }

    pub(crate) fn charge(&mut self, spend: Spend) {
        self.usage.last_mut().into_iter().for_each(|(_, spent)| *spent = *spent + spend);
    }
}

impl Session {
    /// The same for as long as the work is reviewed in one place.
    pub(crate) fn outcome_id(&self) -> String {
        let opened_at = || self.offer.opened_at.unwrap_or_default().0.to_string();
        format!("{}/{}", self.id.0, self.pull_request_id().map_or_else(opened_at, String::from))
    }

    pub(crate) fn review_outcome(&self, is_merged: bool, now: Timestamp) -> ReviewOutcome {
        let url = if let Some(Review::PullRequest { url, .. }) = &self.review { url.clone() } else { None };
        let Offer { author, usage, opened_at, rounds, .. } = self.offer.clone();
        // A session from before offers were kept has only its totals.
        let (usage, rounds) = match opened_at {
            Some(_) => (usage, rounds),
            None => (vec![(author.clone().unwrap_or_default(), self.runs.spent)], self.progress.round.number),
        };
        let (key, title, rule) = (self.key.clone(), self.task.text.title.clone(), self.rule.clone());
        ReviewOutcome { key, title, url, rule, author, is_merged, opened_at, ended_at: now, rounds, usage }
    }
}
