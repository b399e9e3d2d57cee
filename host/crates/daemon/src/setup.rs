//! The policy and the plugins that follow from the config. A reload replaces them as a whole.

use std::collections::BTreeMap;
use std::sync::Arc;

use copilotd_core::ports::{
    BranchStrategy, ChangeFeed, Clock, Forks, IssueCreation, PullRequests, Repository, Source, SourceError,
    SourceResult, Sweep, TrustPolicy, Worktrees,
};
use copilotd_core::{Policy, Session, Timestamp};

use crate::cached_source::CachedSource;

#[derive(Clone)]
pub struct DaemonSetup {
    pub policy: Policy,
    /// Secrets to mask, beside those of the sources.
    pub other_secrets: Vec<String>,
    /// When the file with the rules was last written, if there is one.
    pub config_written_at: Option<Timestamp>,
    pub(crate) trust: Arc<dyn TrustPolicy>,
    pub(crate) branch: Arc<dyn BranchStrategy>,
    pub worktrees: Arc<dyn Worktrees>,
    pub(crate) clock: Arc<dyn Clock>,
    sources: BTreeMap<String, Arc<CachedSource>>,
}

impl DaemonSetup {
    pub fn new(
        policy: Policy,
        sources: BTreeMap<String, Arc<dyn Source>>,
        trust: Arc<dyn TrustPolicy>,
        branch: Arc<dyn BranchStrategy>,
        worktrees: Arc<dyn Worktrees>,
        clock: &Arc<dyn Clock>,
    ) -> DaemonSetup {
        let cached = |(name, source)| (name, Arc::new(CachedSource::new(source, clock.clone())));
        let sources = sources.into_iter().map(cached).collect();
        DaemonSetup {
            policy,
            other_secrets: Vec::new(),
            config_written_at: None,
            trust,
            branch,
            worktrees,
            clock: clock.clone(),
            sources,
        }
    }

    pub fn source(&self, name: &str) -> SourceResult<&dyn Source> {
        Ok(self.cached(name)?.source.as_ref())
    }

    pub(crate) fn pull_requests(&self, name: &str) -> SourceResult<&dyn PullRequests> {
        let missing = || SourceError::BadSettings(format!("the source `{name}` has no pull requests"));
        self.source(name)?.pull_requests().ok_or_else(missing)
    }

    pub fn issue_creation(&self, name: &str) -> SourceResult<&dyn IssueCreation> {
        let missing = || SourceError::BadSettings(format!("the source `{name}` cannot open issues"));
        self.source(name)?.issue_creation().ok_or_else(missing)
    }

    pub(crate) fn forks(&self, name: &str) -> SourceResult<&dyn Forks> {
        let missing = || format!("the source `{name}` cannot make forks; take `pullRequest.fork` out of the config");
        self.source(name)?.forks().ok_or_else(|| SourceError::BadSettings(missing()))
    }

    pub(crate) fn change_feed(&self, name: &str) -> SourceResult<&dyn ChangeFeed> {
        let feed = self.source(name)?.change_feed();
        feed.ok_or_else(|| SourceError::BadSettings(format!("the source `{name}` has no change feed")))
    }

    pub(crate) fn sweep(&self, name: &str) -> SourceResult<&dyn Sweep> {
        self.source(name)?.sweep().ok_or_else(|| SourceError::BadSettings(format!("the source `{name}` cannot sweep")))
    }

    pub(crate) fn cached(&self, name: &str) -> SourceResult<&Arc<CachedSource>> {
        let missing = || SourceError::BadSettings(format!("the source `{name}` is no longer in the config"));
        self.sources.get(name).ok_or_else(missing)
    }

    /// The repository that has the session's code.
    pub(crate) async fn code_repository(&self, session: &Session) -> SourceResult<Repository> {
        self.cached(session.code().0)?.repository(session.code().1).await
    }

    pub(crate) fn secrets(&self) -> Vec<String> {
        self.sources.values().flat_map(|cached| cached.source.secrets()).chain(self.other_secrets.clone()).collect()
    }
}
