//! A source plugin, with its settings and what the host has granted it.

mod attachments;
mod optional;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use copilotd_core::ports::{
    Attachments, Blockers, ChangeFeed, Checks, CommentEdits, EditHistory, Endorsements, Forks, IssueCreation,
    PullRequestActions, PullRequestEdits, PullRequests, Reactions, Repository, RequestUsage, Roles, SharedUsage,
    Source, SourceError, SourceResult, SubjectChanges, SubjectPage, Sweep, Timeline, Workflow,
};
use copilotd_core::text::one_line;
use copilotd_core::{Activity, Actor, Role, Subject, marker};
use serde_json::{Map, Value};
use tokio::sync::Semaphore;

use crate::bindings::exported::{keyed_comments, source};
use crate::bindings::imported::types::{self as wit, Error};
use crate::convert::{all, attribute, known_subject};
use crate::host::{CallPurpose, Grants, MAX_BODY_BYTES, ResponseCache};
use crate::runtime::CompiledPlugin;
use crate::{HttpRecording, Plugin, PluginSetupError, sha256, validate};

const MAX_ERROR_CHARS: usize = 1000;
/// Further calls wait, and their deadline starts afterwards. A few hung repositories cannot use this many up.
const MAX_CALLS_AT_ONCE: usize = 32;

/// A source backed by a plugin. If the plugin is broken, each call fails, and the other sources are not affected.
pub struct WasmSource(Result<LoadedSource>);

struct LoadedSource {
    plugin: Plugin,
    settings: String,
    grants: Arc<Grants>,
    calls: Semaphore,
}

impl Plugin {
    /// Relative paths in the settings start at `base`.
    pub async fn into_source(
        self,
        settings: Map<String, Value>,
        base: &Path,
        recording: Option<Arc<HttpRecording>>,
    ) -> Result<WasmSource, PluginSetupError> {
        let (settings, grants) = self.grant(settings, base, recording).await?;
        let (grants, calls) = (Arc::new(grants), Semaphore::new(MAX_CALLS_AT_ONCE));
        Ok(WasmSource(Ok(LoadedSource { plugin: self, settings, grants, calls })))
    }
}

impl WasmSource {
    pub fn broken(why: anyhow::Error) -> WasmSource {
        WasmSource(Err(why))
    }

    pub async fn find_secrets(&self) {
        if let Ok(loaded) = &self.0 {
            loaded.grants.http.find_secrets().await;
        }
    }

    /// For a daemon: caches responses in `folder` under the source's `name`, and caps the requests.
    pub fn serve(&self, name: &str, folder: PathBuf, per_minute: Option<u32>) {
        if let Ok(LoadedSource { grants, .. }) = &self.0 {
            grants.http.responses.get_or_init(|| ResponseCache::new(folder, name));
            grants.http.budget.set_cap(per_minute);
        }
    }

    /// Takes over the request budget of `earlier`, so that the requests of both count against one cap. Call this before
    /// the source's first call.
    pub fn in_place_of(mut self, earlier: Option<&WasmSource>) -> WasmSource {
        if let (Ok(loaded), Some(WasmSource(Ok(earlier)))) = (&mut self.0, earlier)
            && let Some(grants) = Arc::get_mut(&mut loaded.grants)
        {
            grants.http.budget = earlier.grants.http.budget.clone();
            // The new settings may name another account, which has other quotas.
            grants.http.budget.forget_quotas();
        }
        self
    }

    pub fn takes_webhooks(&self) -> bool {
        self.has("webhooks")
    }

    fn loaded(&self) -> SourceResult<&LoadedSource> {
        self.0.as_ref().map_err(|why| SourceError::Transient(format!("{why:#}")))
    }

    /// A broken source counts as having every interface, so that no session concludes anything from a missing one.
    fn has(&self, interface: &str) -> bool {
        self.0.as_ref().map_or(true, |loaded| loaded.plugin.manifest.interfaces.contains(&interface))
    }

    /// A comment's message and its key, if the source keeps the two apart.
    fn detached<'a>(&self, body: &'a str) -> Option<(&'a str, String)> {
        marker::detach(body).filter(|_| self.has("keyed-comments"))
    }

    fn validated<T>(&self, found: T, check: impl FnOnce(&T) -> Result<()>) -> SourceResult<T> {
        let CompiledPlugin { name, runtime, .. } = &self.loaded()?.plugin.compiled;
        let checked = check(&found).map_err(|why| anyhow!("an answer of the plugin `{name}` is refused: {why}"));
        Ok(runtime.failures.record(name, checked.map(|()| found))?)
    }

    fn comments(&self, mut found: Vec<wit::Activity>) -> SourceResult<Vec<Activity>> {
        for comment in found.iter_mut().filter(|_| self.has("keyed-comments")) {
            if let Some(marked) =
                attribute(&comment.attributes, "key").and_then(|key| marker::attach(&comment.body, &key))
            {
                comment.body = marked;
            }
        }
        self.validated(all(found), |all| validate::activity(all))
    }

    fn page(&self, page: impl Into<SubjectPage>) -> SourceResult<SubjectPage> {
        self.validated(page.into(), |page| page.subjects.iter().try_for_each(validate::subject))
    }

    fn changes_of(&self, changes: impl Into<SubjectChanges>) -> SourceResult<SubjectChanges> {
        self.validated(changes.into(), |changes| changes.subjects.iter().try_for_each(validate::subject))
    }
}

impl LoadedSource {
    /// Turns a call's outcome into the port's result. A rate limit also closes the gate.
    fn port_result<T>(&self, outcome: Result<Result<T, Error>>) -> SourceResult<T> {
        let (gate, short) = (&self.grants.http.gate, |why: String| one_line(&why, MAX_ERROR_CHARS));
        outcome?.map_err(|error| match error {
            Error::RateLimited(until) => {
                self.grants.http.budget.was_refused();
                SourceError::RateLimited { until: gate.close(until) }
            }
            Error::Transient(why) | Error::Other(why) => SourceError::Transient(short(why)),
            Error::Unauthorised(why) => SourceError::Unauthorised(short(why)),
            Error::NotVisible(why) => SourceError::NotVisible(short(why)),
            Error::TooLarge => {
                SourceError::Transient(format!("a response is larger than {} MiB", MAX_BODY_BYTES >> 20))
            }
            Error::Gone => SourceError::Gone,
            Error::Moved(place) => SourceError::Moved(short(place)),
            Error::Rejected(why) => SourceError::Rejected(short(why)),
            Error::BadSettings(why) => SourceError::BadSettings(short(why)),
        })
    }
}

/// Calls one exported function, with the settings before the given arguments.
macro_rules! call {
    ($source:ident, $interface:ident::$function:ident($($argument:expr),*)) => {{
        let loaded = $source.loaded()?;
        let compiled = &loaded.plugin.compiled;
        let outcome = compiled.call(CallPurpose::Granted(loaded.grants.clone()), async |store, instance| {
            let guest = $interface::GuestIndices::new(&compiled.instance)?.load(&mut *store, &instance)?;
            let outcome = guest.$function(&mut *store, &loaded.settings, $($argument),*).await;
            if matches!(outcome, Err(_) | Ok(Err(Error::Transient(_) | Error::Other(_)))) {
                store.data_mut().evict_last_response().await;
            }
            outcome
        });
        loaded.port_result(outcome.await)
    }};
}
use call;

/// Like `call!`, for a function that asks the server: the call waits its turn, and a success shows that a rate limit is
/// over.
macro_rules! ask {
    ($source:ident, $($function:tt)*) => {{
        let loaded = $source.loaded()?;
        let _turn = loaded.calls.acquire().await;
        call!($source, $($function)*).inspect(|_| loaded.grants.http.gate.succeeded())
    }};
}
use ask;

/// Implements the methods of [`Source`] that offer a port if the plugin exports the named interface.
macro_rules! optional_ports {
    ($($method:ident: $port:ident = $interface:literal),*) => {$(
        fn $method(&self) -> Option<&dyn $port> {
            self.has($interface).then_some(self)
        }
    )*};
}

#[async_trait]
impl Roles for WasmSource {
    async fn role(&self, repo: &str, actor: &Actor) -> SourceResult<Role> {
        // GitHub gives an app no role, but what it writes is the daemon's own, such as the issue of a task.
        if actor.is_bot && self.loaded()?.grants.http.is_app() && *actor == self.account().await? {
            return Ok(Role::Write);
        }
        ask!(self, source::call_get_role(repo, &actor.into())).map(Role::from)
    }
}

#[async_trait]
impl Source for WasmSource {
    async fn account(&self) -> SourceResult<Actor> {
        ask!(self, source::call_get_account()).map(Actor::from)
    }

    async fn repository(&self, repo: &str) -> SourceResult<Repository> {
        let found = ask!(self, source::call_get_repository(repo))?;
        let servers = &self.loaded()?.grants.http.origins;
        let found = Repository { clone_url: found.clone_url, default_branch: found.default_branch };
        self.validated(found, |found| validate::repository(found, servers))
    }

    async fn list_open(&self, repo: &str, page: Option<&str>) -> SourceResult<SubjectPage> {
        self.page(ask!(self, source::call_list_open(repo, page))?)
    }

    async fn repositories(&self) -> SourceResult<Vec<String>> {
        ask!(self, source::call_list_repositories())
    }

    async fn changes(&self, repo: &str, cursor: Option<&str>) -> SourceResult<SubjectChanges> {
        self.changes_of(ask!(self, source::call_list_changes(repo, cursor))?)
    }

    async fn subject(&self, repo: &str, id: &str) -> SourceResult<Subject> {
        let found = known_subject(ask!(self, source::call_get_subject(repo, id))?);
        let unknown = || SourceError::Rejected(format!("{id} is of a kind that copilotd does not know"));
        self.validated(found.ok_or_else(unknown)?, validate::subject)
    }

    async fn activity(&self, repo: &str, id: &str) -> SourceResult<Vec<Activity>> {
        self.comments(ask!(self, source::call_list_activity(repo, id))?)
    }

    async fn post(&self, repo: &str, id: &str, body: &str) -> SourceResult<()> {
        match self.detached(body) {
            Some((message, key)) => ask!(self, keyed_comments::call_post(repo, id, &key, message)),
            None => ask!(self, source::call_post_comment(repo, id, body)),
        }
    }

    optional_ports! {
        pull_requests: PullRequests = "pull-requests",
        pull_request_edits: PullRequestEdits = "pull-request-edits",
        edit_history: EditHistory = "edit-history",
        reactions: Reactions = "reactions",
        timeline: Timeline = "timeline",
        checks: Checks = "checks",
        blockers: Blockers = "blockers",
        comment_edits: CommentEdits = "comment-edits",
        pull_request_actions: PullRequestActions = "pull-request-actions",
        issue_creation: IssueCreation = "issue-creation",
        forks: Forks = "forks",
        workflow: Workflow = "workflow",
        endorsements: Endorsements = "endorsements",
        attachments: Attachments = "attachments"
    }

    fn sweep(&self) -> Option<&dyn Sweep> {
        (self.0.is_ok() && self.has("sweep")).then_some(self)
    }

    fn change_feed(&self) -> Option<&dyn ChangeFeed> {
        (self.0.is_ok() && self.has("change-feed")).then_some(self)
    }

    fn usage(&self) -> RequestUsage {
        self.0.as_ref().map(|loaded| loaded.grants.http.budget.usage()).unwrap_or_default()
    }

    fn share_budget(&self, sharing: SharedUsage) {
        self.0.iter().for_each(|loaded| loaded.grants.http.budget.share(sharing));
    }

    fn identity(&self) -> String {
        let Ok(LoadedSource { plugin, settings, grants, .. }) = &self.0 else { return String::new() };
        let folders: BTreeMap<_, _> = grants.folders.iter().collect();
        sha256(format!("{:?}", (&plugin.manifest.name, &plugin.sha256, settings, folders)).as_bytes())
    }

    fn secrets(&self) -> Vec<String> {
        self.0.iter().flat_map(|loaded| loaded.grants.http.secrets()).collect()
    }

    fn is_remote(&self) -> bool {
        self.0.as_ref().map_or(true, |loaded| !loaded.grants.http.origins.is_empty())
    }
}
