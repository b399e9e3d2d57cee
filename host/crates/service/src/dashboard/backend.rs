//! What the API's operations share: the daemon's open store, its setup, and a copy of all sessions.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use async_trait::async_trait;
use copilotd_config::{Config, Home};
use copilotd_core::{Session, SessionId};
use copilotd_daemon::{DaemonCommand, DaemonSetup, SessionSnapshot};
use copilotd_plugins::PluginFailures;
use copilotd_store::Store;
use copilotd_web::dashboard::{ApiResult, DashboardBackend, Metrics, SessionEvent};
use copilotd_web::{HttpError, StatusCode};
use parking_lot::Mutex;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::{MappedMutexGuard, oneshot};

use super::cache::IdleCache;
use super::health;
use super::transcript::OpenTranscripts;
use crate::Result;
use crate::daemon::instance::DaemonInfo;
use crate::queries::Queries;

const SNAPSHOT_TIMEOUT: Duration = Duration::from_millis(500);

pub struct Backend {
    pub home: Home,
    pub store: Store,
    pub plugin_failures: PluginFailures,
    pub transcripts: IdleCache<OpenTranscripts>,
    commands: UnboundedSender<DaemonCommand>,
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
    pub fn new(
        home: &Home,
        store: &Store,
        plugin_failures: PluginFailures,
        commands: UnboundedSender<DaemonCommand>,
    ) -> Backend {
        let (transcripts, sessions, configured) = Default::default();
        Backend {
            home: home.clone(),
            store: store.clone(),
            plugin_failures,
            transcripts,
            commands,
            sessions,
            configured,
        }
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
        let mut copy = self.sessions.lock(self.copy_from_loop()).await;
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
            let (count, known) = (copy.deletions, copy.queries.sessions.iter().map(|session| &session.id));
            let deleted = copy.queries.query(async |store| store.deleted_since(count, known).await).await?;
            copy.queries.sessions.retain(|session| !deleted.contains(&session.id));
        }
        (copy.revision, copy.deletions) = (counters.revisions, counters.deletions);
        Ok(MappedMutexGuard::map(copy, |copy| &mut copy.queries))
    }

    async fn copy_from_loop(&self) -> SessionCopy {
        let (reply, answer) = oneshot::channel();
        let _ = self.commands.send(DaemonCommand::Snapshot(reply));
        // Without an answer, all sessions are read from the store.
        let answer = tokio::time::timeout(SNAPSHOT_TIMEOUT, answer).await.ok().and_then(|answer| answer.ok());
        let (SessionSnapshot { sessions, revision }, mut queries) = (answer.unwrap_or_default(), self.queries());
        queries.sessions = sessions;
        SessionCopy { queries, revision, deletions: 0 }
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
