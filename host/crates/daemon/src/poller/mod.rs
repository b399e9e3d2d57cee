//! Finds out what has changed in the watched repositories, within each source's request budget.
//!
//! The poller only queues new sessions and asks the [`SubjectReader`] for reads. It never changes or ends a session.
//!
//! | File | Asks the source for |
//! |---|---|
//! | `polls` | The changes in one repository since a cursor. This is a probe |
//! | `sweeps` | A stamp for each of many repositories, which says which of them to poll |
//! | `feeds` | The names of an owner's repositories that have changed, which says the same sooner |
//! | `pull_statuses` | A stamp for each of many pull requests, which shows finished checks and conflicts |
//! | `listings` | All open subjects, a page at a time. `backstops` paces these pages and the backstop reads |
//! | `searches` | The comments of a changed subject that no session reads, which may have a command |
//! | `webhooks` | The subjects that a webhook has named |

mod backstops;
mod feeds;
mod listings;
mod polls;
mod positions;
mod pull_statuses;
mod rechecks;
mod repository;
mod searches;
mod sightings;
mod sweeps;
mod webhooks;

use std::collections::BTreeMap;
use std::sync::Arc;

use copilotd_core::ports::{ChangedRepositories, SourceResult, WebhookHint};
use copilotd_core::{Session, SessionId, SessionState, Timestamp};
use copilotd_store::Result;
use tracing::Span;

use self::backstops::BackstopPacer;
use self::feeds::Feeds;
use self::polls::PollStart;
pub use self::positions::SavedPositions;
use self::pull_statuses::PullStatuses;
use self::repository::PolledRepo;
use self::sweeps::{Stamps, SweepTimer};
use crate::context::{JobResult, LoopContext, RepoKey};
use crate::observe::{PageCursor, PollFindings, SearchOutcome};
use crate::pace::{PollPace, RateLimiter};
use crate::{DaemonSetup, SubjectReader};

#[derive(Default)]
pub struct Poller {
    sources: BTreeMap<String, SourcePoller>,
    /// Goes up with each reset. A job from an earlier generation matched against old rules, so its result is dropped.
    generation: u64,
    save_at: Timestamp,
}

/// The polling of one source. No source waits for another.
#[derive(Default)]
struct SourcePoller {
    name: String,
    generation: u64,
    repos: BTreeMap<RepoKey, PolledRepo>,
    probes: RateLimiter,
    hint_reads: RateLimiter,
    searches: RateLimiter,
    last_searched: RepoKey,
    backstops: BackstopPacer,
    sweeps: SweepTimer,
    feeds: Feeds,
    pull_statuses: PullStatuses,
    /// True if what `status` shows of the source is out of date.
    has_unsaved_health: bool,
    /// True if a repository's first poll has just succeeded, which is saved without delay.
    has_unsaved_first_poll: bool,
    /// The source's count of requests when its health was last marked as unsaved.
    requests_sent: u64,
}

pub struct PollerResult {
    source: String,
    generation: u64,
    answer: Answer,
}

enum Answer {
    Poll(PollStart, SourceResult<PollFindings>),
    Hinted(RepoKey, SourceResult<PollFindings>),
    Page(RepoKey, SourceResult<(PollFindings, Option<PageCursor>)>),
    Search(RepoKey, SourceResult<SearchOutcome>),
    Sweep(Vec<RepoKey>, Stamps),
    /// With the owner, and the time at which the request began.
    Feed(String, Timestamp, SourceResult<ChangedRepositories>),
    PullStatuses(Vec<SessionId>, Stamps),
}

impl Poller {
    /// Times all polling afresh for the present config. Each repository keeps its position, unless `saved` has another.
    /// In a fleet, `is_ours` says which repositories this machine polls.
    pub fn reset(&mut self, cx: &mut LoopContext, saved: SavedPositions, is_ours: impl Fn(&RepoKey) -> bool) {
        let mut old_sources = std::mem::take(&mut self.sources);
        let mut old_repos = old_sources.values_mut().flat_map(|source| std::mem::take(&mut source.repos)).collect();
        saved.apply_to(&mut old_repos);
        (self.generation, self.save_at) = (self.generation + 1, cx.now);
        for (name, repo) in cx.setup.policy.polled() {
            let (key, generation) = (RepoKey::new((name, repo)), self.generation);
            let source = self.sources.entry(name.into()).or_insert_with(|| {
                let pull_statuses = old_sources.remove(name).unwrap_or_default().pull_statuses.timed_afresh(cx.now);
                SourcePoller { name: name.into(), generation, pull_statuses, ..SourcePoller::default() }
            });
            let renewed = old_repos.remove(&key).unwrap_or_default().renewed(cx, &key, repo, is_ours(&key));
            source.repos.insert(key, renewed);
        }
        for source in self.sources.values_mut() {
            source.feeds = Feeds::of(source.own_repos().map(|(key, _)| key));
            source.trust_saved_stamps(cx);
        }
        cx.troubles.forget(|operation| operation.polled_source().is_some());
    }

    pub fn start_due_polls(&mut self, cx: &mut LoopContext, reader: &mut SubjectReader) {
        cx.on_agenda().for_each(|session| self.expect_answer(session, cx.now));
        for source in self.sources.values_mut() {
            let pace = cx.pace(&source.name);
            match &pace {
                PollPace::Fixed(interval) => source.poll_at_intervals(cx, *interval),
                PollPace::Budgeted(budget) => {
                    source.start_feed(cx, budget);
                    source.start_sweep(cx, budget);
                    source.start_backstop(cx, reader, budget);
                    source.poll_within_budget(cx, budget);
                }
            }
            source.start_search(cx, &pace);
            source.start_status_check(cx, &pace);
        }
    }

    pub async fn finish(&mut self, cx: &mut LoopContext, reader: &mut SubjectReader, job: PollerResult) -> Result<()> {
        let current = self.sources.get_mut(&job.source).filter(|it| it.generation == job.generation);
        let Some(source) = current else { return Ok(()) };
        match job.answer {
            Answer::Poll(start, result) => source.poll_finished(cx, reader, start, result).await?,
            Answer::Hinted(key, result) => source.hints_read(cx, reader, key, result).await?,
            Answer::Page(key, page) => source.page_listed(cx, reader, key, page).await?,
            Answer::Search(key, result) => source.search_finished(cx, reader, key, result).await?,
            Answer::Sweep(keys, stamps) => source.sweep_finished(cx, keys, stamps),
            Answer::Feed(owner, began, result) => source.feed_finished(cx, owner, began, result),
            Answer::PullStatuses(ids, stamps) => source.statuses_checked(cx, reader, ids, stamps),
        }
        Ok(())
    }

    pub fn take_hint(&mut self, cx: &mut LoopContext, reader: &mut SubjectReader, source: &str, hint: WebhookHint) {
        if let Some(source) = self.sources.get_mut(source) {
            source.take_hint(cx, reader, hint);
        }
    }

    /// Whether the last poll of the session's repository succeeded. Until one has, nothing there is launched.
    pub fn is_healthy(&self, session: &Session) -> bool {
        let source = self.sources.get(&session.key.source);
        source.and_then(|source| source.repos.get(&RepoKey::of_subject(session))).is_some_and(|repo| repo.is_healthy)
    }

    /// Whether this machine polls the repository, and its last poll succeeded.
    pub(crate) fn polls(&self, key: &RepoKey) -> bool {
        let repo = self.sources.get(&key.source).and_then(|source| source.repos.get(key));
        repo.is_some_and(|repo| repo.is_ours && repo.is_healthy)
    }

    /// Whether this machine polls repositories of the source, and none with success.
    pub(crate) fn is_failing(&self, source: &str) -> bool {
        self.sources[source].own_repos().map(|(_, repo)| repo.is_healthy).max() == Some(false)
    }

    pub(crate) fn source_names(&self) -> impl Iterator<Item = &str> {
        self.sources.keys().map(String::as_str)
    }

    pub(crate) fn repos(&self) -> impl Iterator<Item = &RepoKey> {
        self.sources.values().flat_map(|source| source.repos.keys())
    }

    /// Lists the repository of the subject `source:repo#id` again.
    pub(crate) fn list_again(&mut self, qualified_key: &str) {
        let all = self.sources.values_mut().flat_map(|source| &mut source.repos);
        all.filter(|(key, _)| qualified_key.starts_with(&format!("{}:{}#", key.source.to_lowercase(), key.repo)))
            .for_each(|(_, repo)| repo.list_again());
    }

    pub(crate) fn note_read(&mut self, cx: &LoopContext, id: &SessionId, has_defect: bool) {
        if let Some(source) = self.sources.get_mut(cx.sessions[id].code().0) {
            source.pull_statuses.note_read(id, has_defect);
        }
    }

    pub(crate) fn forget(&mut self, id: &SessionId) {
        self.sources.values_mut().for_each(|source| source.pull_statuses.forget(id));
    }

    /// A repository in which a session has just asked for something is probed more often.
    fn expect_answer(&mut self, session: &Session, now: Timestamp) {
        let key = match session.state {
            SessionState::WaitingForFeedback { .. } | SessionState::WaitingForPlanApproval => {
                RepoKey::of_subject(session)
            }
            SessionState::WaitingForReview => RepoKey::new(session.code()),
            _ => return,
        };
        if let Some(repo) = self.sources.get_mut(&key.source).and_then(|source| source.repos.get_mut(&key)) {
            repo.expect_answer(session.updated_at.min(now));
        }
    }
}

impl SourcePoller {
    /// The repositories that this machine polls.
    fn own_repos(&self) -> impl Iterator<Item = (&RepoKey, &PolledRepo)> {
        self.repos.iter().filter(|(_, repo)| repo.is_ours)
    }

    /// Keys come from `repos`, or from a job of this generation.
    fn repo(&mut self, key: &RepoKey) -> &mut PolledRepo {
        self.repos.get_mut(key).expect("a source's repositories change only with the generation")
    }

    fn set_health(&mut self, cx: &mut LoopContext, key: &RepoKey, is_healthy: bool) {
        let repo = self.repo(key);
        if std::mem::replace(&mut repo.is_healthy, is_healthy) != is_healthy {
            cx.agenda.add_queue();
        }
        self.has_unsaved_first_poll |= is_healthy && self.repo(key).polled_at.replace(cx.now).is_none();
        self.has_unsaved_health = true;
    }

    /// Runs `job` with the source's name.
    fn spawn<T, F: Future<Output = SourceResult<T>> + Send + 'static>(
        &self,
        cx: &mut LoopContext,
        answer: impl FnOnce(SourceResult<T>) -> Answer + Send + 'static,
        job: impl FnOnce(Arc<DaemonSetup>, String) -> F,
    ) {
        let (source, generation) = (self.name.clone(), self.generation);
        cx.jobs.spawn(Span::none(), job(cx.setup.clone(), source.clone()), move |result| {
            JobResult::Poller(Box::new(PollerResult { source, generation, answer: answer(result) }))
        });
    }
}
