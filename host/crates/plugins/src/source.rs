//! A source plugin, with its settings and what the host has granted it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use copilotd_core::ports::{
    Blockers, CheckRun, Checks, CommentEdits, EditHistory, LastEdits, NewPullRequest, PullRequests, Reactions,
    Repository, RequestUsage, Roles, SharedUsage, Source, SourceError, SourceResult, SubjectChanges, SubjectPage,
    Sweep, Timeline, WebhookHint, WebhookSignature, Webhooks,
};
use copilotd_core::text::one_line;
use copilotd_core::{
    Activity, Actor, Blocker, PullRequest, Reaction, ReactionTarget, ReviewDecision, Role, Subject, SubjectHistory,
};
use serde_json::{Map, Value};
use tokio::sync::Semaphore;

use crate::bindings::exported::{
    blockers, checks, comment_edits, edit_history, pull_requests, reactions, source, sweep, timeline, webhooks,
};
use crate::bindings::imported::types::Error;
use crate::convert::{all, known_subject};
use crate::host::{CallPurpose, Grants, MAX_BODY_BYTES, ResponseCache};
use crate::runtime::CompiledPlugin;
use crate::{HttpRecording, Plugin, PluginSetupError, sha256, validate};

const MAX_ERROR_CHARS: usize = 1000;
/// Further calls wait, and their deadline starts afterwards. A few hung repositories cannot use this many up.
const MAX_CALLS_AT_ONCE: usize = 32;
const MAX_HINTS: usize = 100;
const MAX_BLOCKERS: usize = 50;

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

    fn validated<T>(&self, found: T, check: impl FnOnce(&T) -> Result<()>) -> SourceResult<T> {
        let CompiledPlugin { name, runtime, .. } = &self.loaded()?.plugin.compiled;
        let checked = check(&found).map_err(|why| anyhow!("an answer of the plugin `{name}` is refused: {why}"));
        Ok(runtime.failures.record(name, checked.map(|()| found))?)
    }

    fn page(&self, page: impl Into<SubjectPage>) -> SourceResult<SubjectPage> {
        self.validated(page.into(), |page| page.subjects.iter().try_for_each(validate::subject))
    }

    fn changes_of(&self, changes: impl Into<SubjectChanges>) -> SourceResult<SubjectChanges> {
        self.validated(changes.into(), |changes| changes.subjects.iter().try_for_each(validate::subject))
    }

    /// Checks the number of stamps, and hashes them so that a long stamp costs nothing to keep.
    fn stamps(&self, stamps: Vec<Option<String>>, asked: usize) -> SourceResult<Vec<Option<String>>> {
        let hashed: Vec<_> = stamps.into_iter().map(|stamp| Some(sha256(stamp?.as_bytes())[..16].to_owned())).collect();
        self.validated(hashed, |all| if all.len() == asked { Ok(()) } else { Err(anyhow!("it needs {asked} stamps")) })
    }

    fn pull_request(&self, found: impl Into<PullRequest>) -> SourceResult<PullRequest> {
        self.validated(found.into(), validate::pull_request)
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

/// Like `call!`, for a function that asks the server: the call waits its turn, and a success shows that a rate limit is
/// over.
macro_rules! ask {
    ($source:ident, $($function:tt)*) => {{
        let loaded = $source.loaded()?;
        let _turn = loaded.calls.acquire().await;
        call!($source, $($function)*).inspect(|_| loaded.grants.http.gate.succeeded())
    }};
}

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
        self.validated(all(ask!(self, source::call_list_activity(repo, id))?), |all| validate::activity(all))
    }

    async fn post(&self, repo: &str, id: &str, body: &str) -> SourceResult<()> {
        ask!(self, source::call_post_comment(repo, id, body))
    }

    optional_ports! {
        pull_requests: PullRequests = "pull-requests",
        edit_history: EditHistory = "edit-history",
        reactions: Reactions = "reactions",
        timeline: Timeline = "timeline",
        checks: Checks = "checks",
        blockers: Blockers = "blockers",
        comment_edits: CommentEdits = "comment-edits"
    }

    fn sweep(&self) -> Option<&dyn Sweep> {
        (self.0.is_ok() && self.has("sweep")).then_some(self)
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

#[async_trait]
impl PullRequests for WasmSource {
    async fn changes(&self, repo: &str, cursor: Option<&str>) -> SourceResult<SubjectChanges> {
        self.changes_of(ask!(self, pull_requests::call_list_changes(repo, cursor))?)
    }

    async fn list_open(&self, repo: &str, page: Option<&str>) -> SourceResult<SubjectPage> {
        self.page(ask!(self, pull_requests::call_list_open(repo, page))?)
    }

    async fn review_decision(&self, repo: &str, id: &str) -> SourceResult<ReviewDecision> {
        Ok(ask!(self, pull_requests::call_get_review_decision(repo, id))?.map_or(ReviewDecision::Undecided, Into::into))
    }

    async fn post(&self, repo: &str, id: &str, thread: Option<&str>, body: &str) -> SourceResult<()> {
        ask!(self, pull_requests::call_post_comment(repo, id, thread, body))
    }

    async fn get(&self, repo: &str, id: &str) -> SourceResult<PullRequest> {
        self.pull_request(ask!(self, pull_requests::call_get(repo, id))?)
    }

    async fn find_open(&self, repo: &str, branch: &str) -> SourceResult<Option<PullRequest>> {
        ask!(self, pull_requests::call_find_open(repo, branch))?.map(|found| self.pull_request(found)).transpose()
    }

    async fn activity(&self, repo: &str, id: &str) -> SourceResult<Vec<Activity>> {
        self.validated(all(ask!(self, pull_requests::call_list_activity(repo, id))?), |all| validate::activity(all))
    }

    async fn create(&self, repo: &str, new: NewPullRequest) -> SourceResult<PullRequest> {
        let NewPullRequest { branch, base, title, body, closes } = new;
        let new = pull_requests::NewPullRequest { branch, base, title, body, closes, attributes: Vec::new() };
        self.pull_request(ask!(self, pull_requests::call_create(repo, &new))?)
    }
}

#[async_trait]
impl EditHistory for WasmSource {
    async fn last_edits(&self, repo: &str, id: &str) -> SourceResult<LastEdits> {
        let found = ask!(self, edit_history::call_get_last_edits(repo, id))?;
        Ok(LastEdits {
            title: found.title,
            title_editor: found.title_editor.map(Actor::from),
            body: found.body,
            body_editor: found.body_editor.map(Actor::from),
        })
    }
}

#[async_trait]
impl Reactions for WasmSource {
    async fn add(&self, repo: &str, Reaction { emoji, anchor }: &Reaction) -> SourceResult<String> {
        ask!(self, reactions::call_add(repo, &anchor.id, anchor.activity.as_deref(), (*emoji).into()))
    }

    async fn remove(&self, repo: &str, anchor: &ReactionTarget, handle: &str) -> SourceResult<()> {
        ask!(self, reactions::call_remove(repo, &anchor.id, anchor.activity.as_deref(), handle))
    }
}

#[async_trait]
impl Timeline for WasmSource {
    async fn history(&self, repo: &str, id: &str) -> SourceResult<SubjectHistory> {
        ask!(self, timeline::call_get_history(repo, id)).map(SubjectHistory::from)
    }
}

#[async_trait]
impl Checks for WasmSource {
    async fn list(&self, repo: &str, commit: &str) -> SourceResult<Vec<CheckRun>> {
        ask!(self, checks::call_list_checks(repo, commit)).map(all)
    }

    async fn log(&self, repo: &str, commit: &str, id: &str) -> SourceResult<Option<String>> {
        ask!(self, checks::call_get_log(repo, commit, id))
    }
}

#[async_trait]
impl Blockers for WasmSource {
    async fn open_blockers(&self, repo: &str, id: &str) -> SourceResult<Vec<Blocker>> {
        let found = ask!(self, blockers::call_list_open(repo, id))?.into_iter().take(MAX_BLOCKERS);
        Ok(found.map(|found| Blocker { repo: one_line(&found.repo, 200), id: one_line(&found.id, 200) }).collect())
    }
}

#[async_trait]
impl CommentEdits for WasmSource {
    async fn edit(&self, repo: &str, id: &str, activity: &str, body: &str) -> SourceResult<()> {
        ask!(self, comment_edits::call_edit(repo, id, activity, body))
    }

    async fn delete(&self, repo: &str, id: &str, activity: &str) -> SourceResult<()> {
        ask!(self, comment_edits::call_delete(repo, id, activity))
    }
}

#[async_trait]
impl Sweep for WasmSource {
    async fn stamp_repositories(&self, repos: &[String]) -> SourceResult<Vec<Option<String>>> {
        self.stamps(ask!(self, sweep::call_stamp_repositories(repos))?, repos.len())
    }

    async fn stamp_pull_requests(&self, pulls: &[(String, String)]) -> SourceResult<Vec<Option<String>>> {
        let keys: Vec<_> = pulls.iter().cloned().map(|(repo, id)| sweep::PullRequestKey { repo, id }).collect();
        self.stamps(ask!(self, sweep::call_stamp_pull_requests(&keys))?, pulls.len())
    }
}

#[async_trait]
impl Webhooks for WasmSource {
    async fn signature(&self) -> SourceResult<WebhookSignature> {
        let webhooks::Signature { header, prefix, form_field } = call!(self, webhooks::call_get_signature())?;
        Ok(WebhookSignature { header, prefix, form_field })
    }

    async fn decode(&self, headers: &[(String, String)], body: &[u8]) -> SourceResult<Vec<WebhookHint>> {
        let hints = call!(self, webhooks::call_decode(headers, body))?.into_iter().take(MAX_HINTS);
        let hints: Vec<WebhookHint> = hints.map(|webhooks::Hint { repo, id }| WebhookHint { repo, id }).collect();
        self.validated(hints, |hints| hints.iter().filter_map(|hint| hint.id.as_deref()).try_for_each(validate::id))
    }
}
