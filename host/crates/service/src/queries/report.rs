//! How much of the agents' work was worth merging, and who is being waited for.

use std::collections::BTreeMap;

use copilotd_config::PricesConfig;
use copilotd_core::{ReviewOutcome, Session, SessionState, SessionStatus, Spend, Timestamp};
use schemars::JsonSchema;
use serde::Serialize;

use super::Queries;
use super::usage::SpendView;
use crate::Result;
use crate::clock::JsonTime;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutcomeReport {
    pub since: JsonTime,
    pub total: OutcomeFigures,
    pub by_rule: BTreeMap<String, OutcomeFigures>,
    pub by_agent: BTreeMap<String, OutcomeFigures>,
    pub by_model: BTreeMap<String, OutcomeFigures>,
    pub merged: Vec<OutcomeView>,
    pub rejected: Vec<OutcomeView>,
    /// All that wait now, however long ago they began to.
    pub waiting: Vec<WaitingView>,
}

/// A figure is `None` where there is nothing to work it out from.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutcomeFigures {
    pub merged: usize,
    pub rejected: usize,
    pub merged_at_first_review: usize,
    /// This share and the next are of all that was merged or rejected.
    pub share_merged: Option<f64>,
    pub share_merged_at_first_review: Option<f64>,
    pub mean_rounds: Option<f64>,
    pub median_seconds_to_merge: Option<u64>,
    /// The usage of the merged and the rejected work together.
    pub spent: SpendView,
    /// The cost of all that work in US dollars, for each that was merged. `None` unless all of it has a price.
    pub dollars_per_merge: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutcomeView {
    pub key: String,
    pub title: String,
    pub url: Option<String>,
    pub rule: String,
    pub agent: Option<String>,
    pub model: Option<String>,
    pub rounds: u32,
    pub seconds_in_review: Option<u64>,
    pub ended_at: JsonTime,
    pub spent: SpendView,
    pub dollars: Option<f64>,
    pub is_merged: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct WaitingView {
    pub key: String,
    pub title: String,
    #[schemars(with = "String")]
    pub status: SessionStatus,
    /// Such as "a review".
    pub waits_for: &'static str,
    pub waits_on: String,
    pub since: JsonTime,
}

impl Queries {
    pub async fn outcomes(&self, since: Timestamp, prices: &PricesConfig) -> Result<Vec<OutcomeView>> {
        let outcomes = self.query(async |store| store.outcomes_since(since).await).await?;
        Ok(outcomes.into_iter().map(|outcome| OutcomeView::of(outcome, prices)).collect())
    }

    pub async fn report(&self, since: Timestamp, prices: &PricesConfig) -> Result<OutcomeReport> {
        let all = self.outcomes(since, prices).await?;
        let by = |name: fn(&OutcomeView) -> Option<&String>| {
            let mut groups: BTreeMap<String, Vec<&OutcomeView>> = BTreeMap::new();
            all.iter()
                .for_each(|it| groups.entry(name(it).cloned().unwrap_or("(default)".into())).or_default().push(it));
            groups.into_iter().map(|(name, group)| (name, OutcomeFigures::of(&group))).collect()
        };
        let (by_rule, by_agent, by_model) =
            (by(|it| Some(&it.rule)), by(|it| it.agent.as_ref()), by(|it| it.model.as_ref()));
        let total = OutcomeFigures::of(&all.iter().collect::<Vec<_>>());
        let (merged, rejected) = all.into_iter().partition(|it| it.is_merged);
        let waiting = self.sessions.iter().filter(|session| session.needs_person()).map(WaitingView::of).collect();
        Ok(OutcomeReport { since: JsonTime(since), total, by_rule, by_agent, by_model, merged, rejected, waiting })
    }
}

impl OutcomeView {
    fn of(outcome: ReviewOutcome, prices: &PricesConfig) -> OutcomeView {
        let ReviewOutcome { key, title, url, rule, author, is_merged, opened_at, ended_at, rounds, usage } = outcome;
        let ran = || usage.iter().filter(|(_, spend)| spend.runs > 0);
        OutcomeView {
            key: key.to_string(),
            title,
            url,
            rule,
            model: author.as_ref().and_then(|author| author.model.clone()),
            agent: author.map(|author| author.name),
            rounds,
            seconds_in_review: opened_at.map(|opened_at| ended_at.since(opened_at).as_secs()),
            ended_at: JsonTime(ended_at),
            spent: SpendView(ran().map(|(_, spend)| *spend).sum()),
            dollars: ran().next().and(ran().map(|(agent, spend)| prices.cost(agent, *spend)).sum()),
            is_merged,
        }
    }
}

impl OutcomeFigures {
    fn of(all: &[&OutcomeView]) -> OutcomeFigures {
        let merged: Vec<&OutcomeView> = all.iter().copied().filter(|it| it.is_merged).collect();
        let per = |amount: f64, count: usize| (count > 0).then(|| amount / count as f64);
        let merged_at_first_review = merged.iter().filter(|it| it.rounds == 0).count();
        let mut times: Vec<u64> = merged.iter().filter_map(|it| it.seconds_in_review).collect();
        times.sort();
        let middle = times.get(times.len().saturating_sub(1) / 2).zip(times.get(times.len() / 2));
        OutcomeFigures {
            merged: merged.len(),
            rejected: all.len() - merged.len(),
            merged_at_first_review,
            share_merged: per(merged.len() as f64, all.len()),
            share_merged_at_first_review: per(merged_at_first_review as f64, all.len()),
            mean_rounds: per(merged.iter().map(|it| f64::from(it.rounds)).sum(), merged.len()),
            median_seconds_to_merge: middle.map(|(low, high)| low.midpoint(*high)),
            spent: SpendView(all.iter().map(|it| it.spent.0).sum::<Spend>()),
            dollars_per_merge: all
                .iter()
                .map(|it| it.dollars)
                .sum::<Option<f64>>()
                .and_then(|sum| per(sum, merged.len())),
        }
    }
}

impl WaitingView {
    fn of(session: &Session) -> WaitingView {
        const MAINTAINER: &str = "a maintainer";
        let is_operators =
            session.hold.is_some() || session.ending().is_some() || session.progress.round.limit_announced;
        let author = session.subject.author.as_ref().map_or(MAINTAINER, |author| &author.login);
        let reviewers = session.offer.reviewers.join(", ");
        let (waits_for, waits_on) = match session.state {
            _ if is_operators => ("attention", "the operator"),
            _ if session.stuck_repair().is_some() => ("a repair", MAINTAINER),
            SessionState::WaitingForFeedback { .. } => ("an answer", author),
            SessionState::WaitingForReview if session.offer.is_draft() => ("green checks", "its CI"),
            SessionState::WaitingForReview => ("a review", if reviewers.is_empty() { MAINTAINER } else { &reviewers }),
            _ => ("approval", MAINTAINER),
        };
        let (key, title) = (session.key.to_string(), session.task.text.title.clone());
        WaitingView {
            key,
            title,
            status: session.status(),
            waits_for,
            waits_on: waits_on.into(),
            since: JsonTime(session.updated_at),
        }
    }
}
