//! The state of the daemon as a whole.

use std::collections::BTreeSet;
use std::sync::Arc;

use copilotd_core::{Day, SessionStatus};
use copilotd_web::dashboard::{ApiResult, Metrics, SourceMetrics};
use schemars::JsonSchema;
use serde::Serialize;
use tokio::task::block_in_place;

use super::api::NoInput;
use super::backend::Backend;
use super::board::{Board, Group};
use super::wording;
use crate::clock::JsonTime;
use crate::daemon::wiring::PluginState;
use crate::queries::sources::{self, SourceView};
use crate::queries::{BotView, MemberView, Queries, SessionViewer, TroubleView, sum_by};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    is_paused: bool,
    counts: GroupCounts,
    /// A sentence for each daily budget that is spent.
    spent_budgets: Vec<String>,
    /// How many things are failing.
    problems: usize,
    /// The repositories and rules that are watched.
    repos: BTreeSet<String>,
    rules: Vec<String>,
    /// Where a task can be opened.
    task_targets: Vec<TaskTarget>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct GroupCounts {
    needs_you: usize,
    working: usize,
    queued: usize,
    ended: usize,
}

#[derive(Serialize, JsonSchema)]
struct TaskTarget {
    repo: String,
    rule: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HealthReport {
    version: &'static str,
    started_at: JsonTime,
    troubles: Vec<TroubleView>,
    sources: Vec<SourceReport>,
    plugins: Vec<PluginReport>,
    bots: Vec<BotView>,
    /// Empty outside a fleet.
    machines: Vec<MemberView>,
}

#[derive(Serialize, JsonSchema)]
struct SourceReport {
    #[serde(flatten)]
    view: SourceView,
    problem: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct PluginReport {
    name: String,
    origin: String,
    problem: Option<String>,
}

pub async fn status(backend: Arc<Backend>, _: NoInput) -> ApiResult<Status> {
    let (queries, configured) = (backend.with_sessions().await?, backend.configured());
    let (viewer, policy, health) = (queries.viewer().await?, &configured.setup.policy, read(&backend, &queries).await?);
    let spent = viewer.admission.spend_today.exhausted(policy).into_iter();
    let takers = policy.rules.iter().filter(|rule| {
        !rule.is_for_pull_requests()
            && !rule.takes_only_commands()
            && configured.setup.issue_creation(&rule.source).is_ok()
    });
    let targets = takers
        .flat_map(|rule| rule.repos.iter().map(|repo| TaskTarget { repo: repo.clone(), rule: rule.name.clone() }));
    let broken = health.plugins.iter().map(|it| &it.problem).chain(health.bots.iter().map(|it| &it.problem));
    Ok(Status {
        is_paused: viewer.admission.paused_since.is_some(),
        counts: count(&queries, &viewer),
        spent_budgets: spent.map(|(rule, budget)| wording::spent_budget(rule, budget)).collect(),
        problems: health.troubles.len() + broken.flatten().count(),
        repos: policy.watched().into_iter().map(|(_, repo)| repo.into()).collect(),
        rules: policy.rules.iter().map(|rule| rule.name.clone()).collect(),
        task_targets: targets.collect(),
    })
}

pub async fn report(backend: Arc<Backend>, _: NoInput) -> ApiResult<HealthReport> {
    let queries = backend.with_sessions().await?;
    let machines = if queries.is_shared() { queries.fleet().await? } else { Vec::new() };
    Ok(HealthReport { machines, ..read(&backend, &queries).await? })
}

pub async fn metrics(backend: &Backend) -> ApiResult<Metrics> {
    let queries = backend.with_sessions().await?;
    let (viewer, health, stored) =
        (queries.viewer().await?, read(backend, &queries).await?, queries.source_health().await?);
    let listed = || queries.sessions.iter().filter(|session| !session.is_pruned());
    let with_count = |status| (status, listed().filter(|session| session.status() == status).count());
    let source = |SourceReport { view, problem }| {
        let usage = stored.iter().find(|it| it.source == view.name).map(|it| it.usage.clone()).unwrap_or_default();
        let polled_at = view.polled_at.map(|time| time.0);
        SourceMetrics {
            name: view.name,
            is_up: problem.is_none(),
            polled_at,
            requests: usage.sent,
            quotas: usage.quotas,
        }
    };
    Ok(Metrics {
        started_at: health.started_at.0,
        is_paused: viewer.admission.paused_since.is_some(),
        sessions: SessionStatus::ALL.map(with_count).into(),
        needing_person: count(&queries, &viewer).needs_you,
        spent: sum_by(&queries.spending_since(Day::default()).await?, |row| row.rule.clone()).into_iter().collect(),
        troubles: health.troubles.len(),
        sources: health.sources.into_iter().map(source).collect(),
        plugins: health.plugins.into_iter().map(|plugin| (plugin.name, plugin.problem.is_none())).collect(),
    })
}

fn count(queries: &Queries, viewer: &SessionViewer) -> GroupCounts {
    block_in_place(|| {
        let (board, mut counts) = (Board::new(&queries.sessions, viewer), GroupCounts::default());
        for session in board.listed() {
            *match board.group(session) {
                Group::NeedsYou => &mut counts.needs_you,
                Group::Working => &mut counts.working,
                Group::Queued => &mut counts.queued,
                Group::Ended => &mut counts.ended,
            } += 1;
        }
        counts
    })
}

/// Without the machines.
async fn read(backend: &Backend, queries: &Queries) -> ApiResult<HealthReport> {
    let (info, troubles, stored) = (backend.info()?, queries.troubles().await?, queries.source_health().await?);
    let source = |view: SourceView| {
        let trouble = troubles.iter().find(|trouble| trouble.polled_source.as_ref() == Some(&view.name));
        SourceReport { problem: trouble.map(|trouble| trouble.message.clone()), view }
    };
    let plugin = |PluginState { name, origin, problem }| PluginReport {
        problem: problem.or_else(|| backend.plugin_failures.of(&name)),
        name,
        origin,
    };
    let sources = sources::sources(&sources::watched(info.watching, &stored), &stored, true);
    Ok(HealthReport {
        version: env!("CARGO_PKG_VERSION"),
        started_at: JsonTime(info.started_at),
        sources: sources.into_iter().map(source).collect(),
        plugins: info.plugins.into_iter().map(plugin).collect(),
        bots: info
            .bots
            .into_iter()
            .map(|(name, problem)| BotView { name, connected: problem.is_none(), problem })
            .collect(),
        troubles: troubles.into_iter().map(TroubleView::from).collect(),
        machines: Vec::new(),
    })
}
