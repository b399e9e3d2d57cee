//! Answers the dashboard from the daemon's open store, with the queries and requests that commands use.

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use copilotd_config::Home;
use copilotd_core::{Day, SessionId, SessionStatus};
use copilotd_plugins::PluginFailures;
use copilotd_store::Store;
use copilotd_store::mailbox::RequestAction;
use copilotd_web::dashboard::DashboardBackend;
use copilotd_web::dashboard::view::{
    ComponentHealth, HealthReport, Metrics, OverviewPage, SessionGroupKind, SessionPage, SourceMetrics,
};
use tokio::task::block_in_place;

use super::sessions::SessionBoard;
use crate::clock::{self, relative};
use crate::daemon::instance::DaemonInfo;
use crate::daemon::wiring::PluginState;
use crate::queries::sources::{self, SourceView};
use crate::queries::{Queries, SessionViewer, TroubleView, sum_by};
use crate::requests::{deliver, set_paused};

const CHARTED_DAYS: u32 = 30;

pub struct DaemonBackend {
    pub home: Home,
    pub store: Store,
    pub plugin_failures: PluginFailures,
    /// The loop shares the store's connections, so only one page at a time may read all sessions.
    pub reading: tokio::sync::Mutex<()>,
}

impl DaemonBackend {
    fn queries(&self) -> Queries {
        Queries::of_store(&self.home, &self.store)
    }

    async fn read(&self) -> Result<(Queries, SessionViewer)> {
        let _one_at_a_time = self.reading.lock().await;
        let queries = self.queries().with_sessions().await?;
        let viewer = queries.viewer().await?;
        Ok((queries, viewer))
    }

    fn info(&self) -> Result<DaemonInfo> {
        DaemonInfo::read(&self.home).ok_or_else(|| anyhow!("the daemon is still starting"))
    }

    async fn health(&self, queries: &Queries, info: DaemonInfo) -> Result<HealthReport> {
        let (troubles, stored) = (queries.troubles().await?, queries.source_health().await?);
        let source = |view: SourceView| {
            let usage =
                stored.iter().find(|one| one.source == view.name).map(|one| one.usage.clone()).unwrap_or_default();
            let trouble = troubles.iter().find(|trouble| trouble.polled_source.as_ref() == Some(&view.name));
            let problem = trouble.map(|trouble| trouble.message.clone());
            let (polled_at, about) = (view.polled_at.map(|time| time.0), in_words(&view));
            let part = ComponentHealth { name: view.name, about, problem };
            SourceMetrics { part, polled_at, requests: usage.sent, quotas: usage.quotas }
        };
        let plugin = |PluginState { name, origin, problem }| {
            let problem = problem.or_else(|| self.plugin_failures.of(&name));
            ComponentHealth { name, about: origin, problem }
        };
        let bot = |(name, problem)| ComponentHealth { name, about: String::new(), problem };
        let sources = sources::sources(&sources::watched(info.watching, &stored), &stored, true);
        Ok(HealthReport {
            sources: sources.into_iter().map(source).collect(),
            plugins: info.plugins.into_iter().map(plugin).collect(),
            bots: info.bots.into_iter().map(bot).collect(),
            troubles: troubles.into_iter().map(|trouble| TroubleView::from(trouble).summary_with_age()).collect(),
        })
    }
}

#[async_trait]
impl DashboardBackend for DaemonBackend {
    async fn overview(&self) -> Result<OverviewPage> {
        let ((queries, viewer), today) = (self.read().await?, Day::of(clock::now()));
        let first = today.first_of_last(CHARTED_DAYS);
        let by_day = sum_by(&queries.spending_since(first).await?, |row| row.day);
        let day = |day| (clock::date(day), by_day.get(&day).copied().unwrap_or_default());
        Ok(OverviewPage {
            is_paused: viewer.admission.paused_since.is_some(),
            groups: block_in_place(|| SessionBoard::new(&queries.sessions, &viewer).groups()),
            days: (first.0..=today.0).map(Day).map(day).collect(),
            daily_budget: viewer.policy.as_ref().map(|policy| policy.daily_budget.clone()).unwrap_or_default(),
            health: self.health(&queries, self.info()?).await?,
        })
    }

    async fn session(&self, id: &SessionId, run: Option<u32>) -> Result<Option<SessionPage>> {
        let (queries, viewer) = self.read().await?;
        let Some(session) = queries.sessions.iter().find(|session| session.id == *id) else { return Ok(None) };
        let details = queries.session_details(session, &viewer).await?;
        Ok(Some(block_in_place(|| SessionBoard::new(&queries.sessions, &viewer).page(session, details, run))))
    }

    async fn metrics(&self) -> Result<Metrics> {
        let ((queries, viewer), info) = (self.read().await?, self.info()?);
        let listed = || queries.sessions.iter().filter(|session| !session.is_pruned());
        let count = |status| (status, listed().filter(|session| session.status() == status).count());
        let groups = block_in_place(|| SessionBoard::new(&queries.sessions, &viewer).groups());
        let needing_person = groups.iter().find(|group| group.kind == SessionGroupKind::NeedsPerson);
        let spent = sum_by(&queries.spending_since(Day::default()).await?, |row| row.rule.clone());
        Ok(Metrics {
            started_at: info.started_at,
            is_paused: viewer.admission.paused_since.is_some(),
            sessions: SessionStatus::ALL.map(count).into(),
            needing_person: needing_person.map_or(0, |group| group.count),
            spent: spent.into_iter().collect(),
            health: self.health(&queries, info).await?,
        })
    }

    async fn check_health(&self) -> Result<()> {
        self.info()?;
        // Anyone on this machine may ask, so the cause goes to the log.
        self.queries().admission().await.map(drop).map_err(|failure| {
            tracing::debug!("{}", failure.message);
            anyhow!("the database cannot be read")
        })
    }

    async fn request(&self, id: &SessionId, action: RequestAction) -> Result<()> {
        let queries = self.queries();
        queries.reread(id).await?.ok_or_else(|| anyhow!("the session no longer exists"))?;
        Ok(deliver(&queries, id, None, action).await.map(drop)?)
    }

    async fn set_paused(&self, is_paused: bool) -> Result<()> {
        Ok(set_paused(&self.home, &self.store, is_paused).await.map(drop)?)
    }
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
