//! What the API's operations share: the daemon's open store, its setup, and a copy of all sessions.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::anyhow;
use async_trait::async_trait;
use copilotd_config::{Config, Home};
use copilotd_core::{Session, SessionId};
use copilotd_daemon::DaemonSetup;
use copilotd_plugins::PluginFailures;
use copilotd_store::Store;
use copilotd_web::dashboard::{ApiResult, DashboardBackend, Metrics, SessionEvent};
use copilotd_web::{HttpError, StatusCode};
use parking_lot::Mutex;
use tokio::sync::MappedMutexGuard;

use super::cache::IdleCache;
use super::health;
use super::transcript::OpenTranscripts;
use crate::Result;
use crate::daemon::instance::DaemonInfo;
use crate::queries::Queries;

pub struct Backend {
    pub home: Home,
    pub store: Store,
    pub plugin_failures: PluginFailures,
    pub transcripts: IdleCache<OpenTranscripts>,
    sessions: IdleCache<SessionCopy>,
    configured: Mutex<Option<Arc<Configured>>>,
}

/// What is in force in the daemon.
pub struct Configured {
    pub config: Config,
    pub setup: DaemonSetup,
}

/// All sessions, as the store had them at these counts. A request reads only the rows that have changed since.
struct SessionCopy {
    queries: Queries,
    revision: i64,
    deletions: i64,
}

impl Backend {
    pub fn new(home: &Home, store: &Store, plugin_failures: PluginFailures) -> Backend {
        let (transcripts, sessions, configured) = Default::default();
        Backend { home: home.clone(), store: store.clone(), plugin_failures, transcripts, sessions, configured }
    }

    pub fn configure(&self, config: &Config, setup: &DaemonSetup) {
        *self.configured.lock() = Some(Arc::new(Configured { config: config.clone(), setup: setup.clone() }));
    }

    pub fn configured(&self) -> Arc<Configured> {
        self.configured.lock().clone().expect("the port opens only after `configure`")
    }

    /// Without sessions.
    pub fn queries(&self) -> Queries {
        Queries::of_store(&self.home, &self.store)
    }

    /// With all sessions. Other requests for them wait until this is dropped.
    pub async fn with_sessions(&self) -> Result<MappedMutexGuard<'_, Queries>> {
        let mut copy = self.sessions.lock(|| SessionCopy { queries: self.queries(), revision: 0, deletions: 0 }).await;
        let (counters, known) = (copy.queries.query(Store::counters).await?, copy.revision);
        if counters.revisions != known || known == 0 {
            let changed = copy.queries.query(async |store| store.sessions_after(known).await).await?.0;
            let mut changed: HashMap<SessionId, Session> =
                changed.into_iter().map(|(it, _)| (it.id.clone(), it)).collect();
            for session in &mut copy.queries.sessions {
                changed.remove(&session.id).into_iter().for_each(|new| *session = new);
            }
            copy.queries.sessions.extend(changed.into_values());
        }
        if counters.deletions != copy.deletions {
            let ids = copy.queries.query(Store::session_ids).await?;
            copy.queries.sessions.retain(|session| ids.contains(&session.id));
        }
        (copy.revision, copy.deletions) = (counters.revisions, counters.deletions);
        Ok(MappedMutexGuard::map(copy, |copy| &mut copy.queries))
    }

    pub async fn session(&self, id_or_key: &str) -> ApiResult<Session> {
        find(&*self.with_sessions().await?, id_or_key).cloned()
    }

    pub fn info(&self) -> ApiResult<DaemonInfo> {
        let starting = || HttpError(StatusCode::SERVICE_UNAVAILABLE, "the daemon is still starting".into());
        DaemonInfo::read(&self.home).ok_or_else(starting)
    }
}

pub fn find<'a>(queries: &'a Queries, id_or_key: &str) -> ApiResult<&'a Session> {
    let by_key = || queries.find(id_or_key).map_err(|why| HttpError(StatusCode::NOT_FOUND, why.to_string()));
    queries.sessions.iter().find(|session| session.id.0 == id_or_key).map_or_else(by_key, Ok)
}

#[async_trait]
impl DashboardBackend for Backend {
    async fn metrics(&self) -> anyhow::Result<Metrics> {
        health::metrics(self).await.map_err(|HttpError(_, why)| anyhow!(why))
    }

    async fn check_health(&self) -> anyhow::Result<()> {
        self.info().map_err(|HttpError(_, why)| anyhow!(why))?;
        // Anyone on this machine may ask, so the cause goes to the log.
        self.queries().admission().await.map(drop).map_err(|failure| {
            tracing::debug!("{}", failure.message);
            anyhow!("the database cannot be read")
        })
    }

    async fn changes(&self, after: Option<i64>) -> anyhow::Result<(i64, Vec<SessionEvent>)> {
        let revision = self.store.counters().await?.revisions;
        let Some(after) = after.filter(|after| *after < revision) else { return Ok((revision, Vec::new())) };
        let changed = self.store.sessions_after(after).await?.0.into_iter().filter(|(_, at)| *at <= revision);
        let event = |(it, _): (Session, _)| SessionEvent {
            key: it.key.to_string(),
            status: it.status().to_string(),
            id: it.id.0,
        };
        Ok((revision, changed.map(event).collect()))
    }
}
