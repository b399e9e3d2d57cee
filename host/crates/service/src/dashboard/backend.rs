//! Answers the dashboard from the daemon's open store, with the queries and requests that commands use.

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use copilotd_config::Home;
use copilotd_core::{Day, SessionId, SessionStatus};
use copilotd_plugins::PluginFailures;
use copilotd_store::Store;
use copilotd_store::mailbox::RequestAction;
use copilotd_web::dashboard::view::{Metrics, OverviewPage, SessionGroupKind, SessionPage};
use copilotd_web::dashboard::{DashboardBackend, SessionAction};
use tokio::task::block_in_place;

use super::health::health;
use super::sessions::SessionBoard;
use crate::clock;
use crate::daemon::instance::DaemonInfo;
use crate::queries::{Queries, SessionViewer, sum_by};
use crate::requests::{deliver, set_paused};

const CHARTED_DAYS: u32 = 30;

pub struct DaemonBackend {
    home: Home,
    store: Store,
    plugin_failures: PluginFailures,
    /// The loop shares the store's connections, so only one page at a time may read all sessions.
    reading: tokio::sync::Mutex<()>,
}

impl DaemonBackend {
    pub fn new(home: &Home, store: &Store, plugin_failures: PluginFailures) -> DaemonBackend {
        DaemonBackend { home: home.clone(), store: store.clone(), plugin_failures, reading: Default::default() }
    }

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
            health: health(&queries, self.info()?, &self.plugin_failures).await?,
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
        let groups = block_in_place(|| SessionBoard::new(&queries.sessions, &viewer).groups());
        let spent = sum_by(&queries.spending_since(Day::default()).await?, |row| row.rule.clone());
        Ok(Metrics {
            version: env!("CARGO_PKG_VERSION"),
            started_at: info.started_at,
            is_paused: viewer.admission.paused_since.is_some(),
            sessions: SessionStatus::ALL
                .map(|status| (status, listed().filter(|session| session.status() == status).count()))
                .into(),
            needing_person: groups
                .iter()
                .find(|group| group.kind == SessionGroupKind::NeedsPerson)
                .map_or(0, |group| group.count),
            spent: spent.into_iter().collect(),
            health: health(&queries, info, &self.plugin_failures).await?,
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

    async fn request(&self, id: &SessionId, action: SessionAction) -> Result<()> {
        let queries = self.queries();
        queries.reread(id).await?.ok_or_else(|| anyhow!("the session no longer exists"))?;
        let action = match action {
            SessionAction::Reset => RequestAction::Reset,
            SessionAction::Complete => RequestAction::Complete,
            SessionAction::Approve(approval) => RequestAction::Approve(approval),
        };
        Ok(deliver(&queries, id, None, action).await.map(drop)?)
    }

    async fn set_paused(&self, is_paused: bool) -> Result<()> {
        Ok(set_paused(&self.home, &self.store, is_paused).await.map(drop)?)
    }
}
