//! All that follows from the config. It is replaced as a whole when the config changes.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use copilotd_core::Policy;
use copilotd_core::ports::{
    BranchStrategy, Clock, PullRequests, Source, SourceError, SourceResult, Sweep, TrustPolicy, Worktrees,
};

use crate::connection::Connection;

pub struct Setup {
    pub policy: Policy,
    /// Beside those of the sources.
    pub other_secrets: Vec<String>,
    pub(crate) trust: Arc<dyn TrustPolicy>,
    pub(crate) branch: Arc<dyn BranchStrategy>,
    pub(crate) worktrees: Arc<dyn Worktrees>,
    connections: BTreeMap<String, Arc<Connection>>,
}

impl Setup {
    pub fn new(
        policy: Policy,
        sources: BTreeMap<String, Arc<dyn Source>>,
        trust: Arc<dyn TrustPolicy>,
        branch: Arc<dyn BranchStrategy>,
        worktrees: Arc<dyn Worktrees>,
        clock: &Arc<dyn Clock>,
    ) -> Setup {
        let connect = |(name, source)| (name, Arc::new(Connection::new(source, clock.clone())));
        Setup {
            policy,
            other_secrets: Vec::new(),
            trust,
            branch,
            worktrees,
            connections: sources.into_iter().map(connect).collect(),
        }
    }

    pub fn source(&self, name: &str) -> SourceResult<&dyn Source> {
        Ok(self.connection(name)?.source.as_ref())
    }

    pub(crate) fn pull_requests(&self, name: &str) -> SourceResult<&dyn PullRequests> {
        let missing = || SourceError::BadSettings(format!("the source `{name}` has no pull requests"));
        self.source(name)?.pull_requests().ok_or_else(missing)
    }

    pub(crate) fn sweep(&self, name: &str) -> SourceResult<&dyn Sweep> {
        self.source(name)?.sweep().ok_or_else(|| SourceError::BadSettings(format!("the source `{name}` cannot sweep")))
    }

    pub(crate) fn connection(&self, name: &str) -> SourceResult<&Arc<Connection>> {
        let missing = || SourceError::BadSettings(format!("the source `{name}` is no longer in the config"));
        self.connections.get(name).ok_or_else(missing)
    }

    pub(crate) fn secrets(&self) -> Vec<String> {
        self.connections
            .values()
            .flat_map(|connection| connection.source.secrets())
            .chain(self.other_secrets.clone())
            .collect()
    }

    pub(crate) fn is_remote(&self, source: &str) -> bool {
        self.source(source).is_ok_and(Source::is_remote)
    }
}

/// An error for the operator, with the time at which a rate limit ends.
pub fn describe(error: &SourceError) -> String {
    match error {
        SourceError::RateLimited { until } => {
            let until = UNIX_EPOCH + Duration::from_millis(until.0.unsigned_abs());
            format!("{error} until {}", humantime::format_rfc3339_seconds(until))
        }
        _ => error.to_string(),
    }
}
