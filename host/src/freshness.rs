//! How fresh each source is and what is left of its quota, as the daemon last recorded it.

use copilotd_core::ports::Quota;
use copilotd_store::SourceHealth;
use serde::Serialize;

use crate::clock::{self, relative};
use crate::output::{Cell, WAITING};
use crate::view::Time;

const MOST_REPOSITORIES_SHOWN: usize = 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Watched {
    source: String,
    repo: String,
    polled_at: Option<Time>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SourceView {
    pub name: String,
    pub repositories: usize,
    /// The oldest of its repositories' last polls. `None` while one has never been polled.
    pub polled_at: Option<Time>,
    /// `None` while no daemon runs, and for a source without a server.
    pub requests_in_last_minute: Option<u32>,
    requests_per_minute: Option<u32>,
    near_cap: bool,
    pub quotas: Vec<QuotaView>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct QuotaView {
    pub pool: String,
    pub remaining: u32,
    pub limit: u32,
    resets_at: Time,
    in_reserve: bool,
}

pub fn watched(repos: Vec<(String, String)>, health: &[SourceHealth]) -> Vec<Watched> {
    let with_last_poll = |(source, repo): (String, String)| Watched {
        polled_at: SourceHealth::last_poll(health, &source, &repo).map(Time),
        source,
        repo,
    };
    repos.into_iter().map(with_last_poll).collect()
}

pub fn sources(watched: &[Watched], health: &[SourceHealth], is_running: bool) -> Vec<SourceView> {
    let names: std::collections::BTreeSet<&String> = watched.iter().map(|one| &one.source).collect();
    let now = clock::now();
    let quota = |quota: &Quota| QuotaView {
        pool: quota.pool.clone(),
        remaining: quota.remaining,
        limit: quota.limit,
        resets_at: Time(quota.resets_at),
        in_reserve: quota.is_in_reserve(now),
    };
    let view = |name: &String| {
        let polls = watched.iter().filter(|one| one.source == *name).map(|one| one.polled_at.map(|Time(at)| at));
        let usage = health.iter().find(|one| one.source == *name).map(|one| &one.usage);
        let live = usage.filter(|usage| is_running && usage.sent > 0);
        SourceView {
            name: name.clone(),
            repositories: polls.clone().count(),
            polled_at: polls.min().flatten().map(Time),
            requests_in_last_minute: live.map(|usage| usage.in_last_minute),
            requests_per_minute: live.and_then(|usage| usage.most_a_minute),
            near_cap: live.is_some_and(|usage| usage.is_near_cap()),
            // What was left before a refill says nothing.
            quotas: usage
                .iter()
                .flat_map(|usage| &usage.quotas)
                .filter(|quota| quota.resets_at > now)
                .map(quota)
                .collect(),
        }
    };
    names.into_iter().map(view).collect()
}

pub fn rows(watched: &[Watched], sources: &[SourceView]) -> Vec<(&'static str, Cell)> {
    let mut rows = Vec::new();
    for source in sources {
        let (name, count) = (&source.name, source.repositories);
        let repos = watched.iter().filter(|one| one.source == *name);
        if count <= MOST_REPOSITORIES_SHOWN {
            rows.extend(repos.map(|Watched { repo, polled_at, .. }| {
                let polled = polled_at.map_or("not polled yet".into(), |Time(at)| format!("polled {}", relative(at)));
                ("Watching", format!("{name}:{repo}, {polled}").into())
            }));
        } else {
            let polled = match source.polled_at {
                Some(Time(at)) => format!("the stalest polled {}", relative(at)),
                None => format!("{} not polled yet", repos.filter(|one| one.polled_at.is_none()).count()),
            };
            rows.push(("Watching", format!("{count} repositories on {name}, {polled}; --json lists them").into()));
        }
        if let Some(sent) = source.requests_in_last_minute {
            let cap = source.requests_per_minute.map(|cap| format!(", of at most {cap}")).unwrap_or_default();
            let sent = format!("{name}: {sent} in the last minute{cap}");
            let held = || Cell::styled(format!("{sent}; polling waits for room, see `requestsPerMinute`"), WAITING);
            rows.push(("Requests", if source.near_cap { held() } else { (&sent).into() }));
        }
        for QuotaView { pool, remaining, limit, resets_at: Time(reset), in_reserve } in &source.quotas {
            let left = format!("{name} {pool}: {remaining} of {limit} left, refilled {}", relative(*reset));
            let slowed = || Cell::styled(format!("{left}; polling is slowed until then"), WAITING);
            rows.push(("Quota", if *in_reserve { slowed() } else { (&left).into() }));
        }
    }
    rows
}
