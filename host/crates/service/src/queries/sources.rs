//! How fresh each source is and what is left of its quota, as the daemon last recorded it.

use copilotd_core::ports::Quota;
use copilotd_store::SourceHealth;
use schemars::JsonSchema;
use serde::Serialize;

use crate::clock::{self, JsonTime};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WatchedRepo {
    pub source: String,
    pub repo: String,
    pub polled_at: Option<JsonTime>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SourceView {
    pub name: String,
    pub repositories: usize,
    /// The oldest of its repositories' last polls. `None` until each repository has been polled.
    pub polled_at: Option<JsonTime>,
    /// `None` while no daemon runs, and for a source without a server.
    pub requests_in_last_minute: Option<u32>,
    pub requests_per_minute: Option<u32>,
    pub near_cap: bool,
    pub quotas: Vec<QuotaView>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct QuotaView {
    pub pool: String,
    pub remaining: u32,
    pub limit: u32,
    pub resets_at: JsonTime,
    pub in_reserve: bool,
}

pub fn watched(repos: Vec<(String, String)>, health: &[SourceHealth]) -> Vec<WatchedRepo> {
    let with_last_poll = |(source, repo): (String, String)| WatchedRepo {
        polled_at: SourceHealth::last_poll(health, &source, &repo).map(JsonTime),
        source,
        repo,
    };
    repos.into_iter().map(with_last_poll).collect()
}

pub fn sources(watched: &[WatchedRepo], health: &[SourceHealth], is_running: bool) -> Vec<SourceView> {
    let names: std::collections::BTreeSet<&String> = watched.iter().map(|one| &one.source).collect();
    let now = clock::now();
    let quota = |quota: &Quota| QuotaView {
        pool: quota.pool.clone(),
        remaining: quota.remaining,
        limit: quota.limit,
        resets_at: JsonTime(quota.resets_at),
        in_reserve: quota.is_in_reserve(now),
    };
    let view = |name: &String| {
        let polls = watched.iter().filter(|one| one.source == *name).map(|one| one.polled_at.map(|JsonTime(at)| at));
        let usage = health.iter().find(|one| one.source == *name).map(|one| &one.usage);
        let live = usage.filter(|usage| is_running && usage.sent > 0);
        let quotas = usage.iter().flat_map(|usage| &usage.quotas);
        SourceView {
            name: name.clone(),
            repositories: polls.clone().count(),
            polled_at: polls.min().flatten().map(JsonTime),
            requests_in_last_minute: live.map(|usage| usage.in_last_minute),
            requests_per_minute: live.and_then(|usage| usage.max_per_minute),
            near_cap: live.is_some_and(|usage| usage.is_near_cap()),
            // A quota that has been refilled since is out of date.
            quotas: quotas.filter(|quota| quota.resets_at > now).map(quota).collect(),
        }
    };
    names.into_iter().map(view).collect()
}
