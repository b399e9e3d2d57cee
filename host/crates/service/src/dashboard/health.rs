//! How the sources, plugins and bots are doing.

use copilotd_plugins::PluginFailures;
use copilotd_web::dashboard::view::{ComponentHealth, HealthReport, SourceMetrics};

use crate::Result;
use crate::clock::relative;
use crate::daemon::instance::DaemonInfo;
use crate::daemon::wiring::PluginState;
use crate::queries::sources::{self, SourceView};
use crate::queries::{Queries, TroubleView};

pub async fn health(queries: &Queries, info: DaemonInfo, failures: &PluginFailures) -> Result<HealthReport> {
    let (troubles, stored) = (queries.troubles().await?, queries.source_health().await?);
    let source = |view: SourceView| {
        let usage = stored.iter().find(|one| one.source == view.name).map(|one| one.usage.clone()).unwrap_or_default();
        let trouble = troubles.iter().find(|trouble| trouble.polled_source.as_ref() == Some(&view.name));
        let problem = trouble.map(|trouble| trouble.message.clone());
        let part = ComponentHealth { about: in_words(&view), name: view.name, problem };
        SourceMetrics { part, polled_at: view.polled_at.map(|time| time.0), requests: usage.sent, quotas: usage.quotas }
    };
    let plugin = |PluginState { name, origin, problem }| ComponentHealth {
        problem: problem.or_else(|| failures.of(&name)),
        about: origin,
        name,
    };
    let sources = sources::sources(&sources::watched(info.watching, &stored), &stored, true);
    Ok(HealthReport {
        sources: sources.into_iter().map(source).collect(),
        plugins: info.plugins.into_iter().map(plugin).collect(),
        bots: info
            .bots
            .into_iter()
            .map(|(name, problem)| ComponentHealth { name, about: String::new(), problem })
            .collect(),
        troubles: troubles.iter().map(|trouble| TroubleView::from(trouble.clone()).summary_with_age()).collect(),
    })
}

fn in_words(source: &SourceView) -> String {
    let polled = source.polled_at.map_or("not all polled yet".into(), |time| format!("polled {}", relative(time.0)));
    let noun = if source.repositories == 1 { "repository" } else { "repositories" };
    let repositories = format!("{} {noun}, {polled}", source.repositories);
    let requests = source.requests_in_last_minute.map(|count| format!("{count} requests in the last minute"));
    let quotas =
        source.quotas.iter().map(|quota| format!("{} quota: {} of {} left", quota.pool, quota.remaining, quota.limit));
    [repositories].into_iter().chain(requests).chain(quotas).collect::<Vec<_>>().join(" · ")
}
