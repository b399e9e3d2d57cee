//! A source plugin, with its settings and what the host has granted it.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use copilotd_core::ports::{
    Changes, EditHistory, LastEdits, Page, PullRequests, Reactions, Repository, Roles, Source, SourceError,
    SourceResult,
};
use copilotd_core::{Activity, Actor, Anchor, PullRequest, Reaction, ReviewDecision, Role, Subject};
use serde_json::{Map, Value};

use crate::bindings::exported::{edit_history, pull_requests, reactions, source};
use crate::bindings::imported::description::{Capability, PluginKind};
use crate::bindings::imported::types::Error;
use crate::convert::{all, known_subject, review_decision};
use crate::host::{Context, Grants, Requested};
use crate::sandbox::Plugin;

pub struct WasmSource {
    plugin: Plugin,
    settings: String,
    grants: Arc<Grants>,
    is_remote: bool,
    has_pull_requests: bool,
    has_edit_history: bool,
    has_reactions: bool,
}

impl WasmSource {
    pub(crate) async fn new(plugin: Plugin, mut settings: Map<String, Value>, base: &Path) -> Result<Self, String> {
        let manifest = plugin.describe().await?;
        if !matches!(manifest.kind, PluginKind::Source) {
            return Err(format!("the plugin `{}` is not a source", manifest.name));
        }
        let is_remote = manifest.capabilities.iter().any(|capability| matches!(capability, Capability::Http));
        let requested = Requested::take_from(&mut settings, manifest.capabilities, base)?;
        let settings = Value::Object(settings).to_string();
        let origins = plugin.check_settings(&settings).await?;
        Ok(WasmSource {
            grants: Arc::new(requested.grant(if is_remote { &origins } else { &[] })?),
            is_remote,
            has_pull_requests: pull_requests::GuestIndices::new(&plugin.instance).is_ok(),
            has_edit_history: edit_history::GuestIndices::new(&plugin.instance).is_ok(),
            has_reactions: reactions::GuestIndices::new(&plugin.instance).is_ok(),
            plugin,
            settings,
        })
    }

    fn settle<T>(&self, outcome: Result<Result<T, Error>, String>) -> SourceResult<T> {
        let gate = &self.grants.http.gate;
        outcome.map_err(SourceError::Transient)?.inspect(|_| gate.succeeded()).map_err(|error| match error {
            Error::RateLimited(until) => SourceError::RateLimited { until: gate.close(until) },
            Error::Transient(why) | Error::Other(why) => SourceError::Transient(why),
            Error::Unauthorised(why) => SourceError::Unauthorised(why),
            Error::NotVisible(why) => SourceError::NotVisible(why),
            Error::Gone => SourceError::Gone,
            Error::Moved(place) => SourceError::Moved(place),
            Error::Rejected(why) => SourceError::Rejected(why),
            Error::BadSettings(why) => SourceError::BadSettings(why),
        })
    }
}

/// Calls one exported function, with the settings before the given arguments.
macro_rules! ask {
    ($source:ident, $interface:ident::$function:ident($($argument:expr),*)) => {
        $source.settle(
            $source
                .plugin
                .call(Context::Source($source.grants.clone()), async |store, instance| {
                    let guest = $interface::GuestIndices::new(&$source.plugin.instance)?.load(&mut *store, &instance)?;
                    let outcome = guest.$function(&mut *store, &$source.settings, $($argument),*).await;
                    if matches!(outcome, Err(_) | Ok(Err(Error::Transient(_) | Error::Other(_)))) {
                        store.data_mut().distrust_last_response().await;
                    }
                    outcome
                })
                .await,
        )
    };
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
        Ok(Repository { clone_url: found.clone_url, default_branch: found.default_branch })
    }

    async fn list_open(&self, repo: &str, page: Option<&str>) -> SourceResult<Page> {
        ask!(self, source::call_list_open(repo, page)).map(Page::from)
    }

    async fn repositories(&self) -> SourceResult<Vec<String>> {
        ask!(self, source::call_list_repositories())
    }

    async fn changes(&self, repo: &str, cursor: Option<&str>) -> SourceResult<Changes> {
        ask!(self, source::call_list_changes(repo, cursor)).map(Changes::from)
    }

    async fn subject(&self, repo: &str, id: &str) -> SourceResult<Subject> {
        let found = known_subject(ask!(self, source::call_get_subject(repo, id))?);
        found.ok_or_else(|| SourceError::Rejected(format!("{id} is of a kind that copilotd does not know")))
    }

    async fn activity(&self, repo: &str, id: &str) -> SourceResult<Vec<Activity>> {
        ask!(self, source::call_list_activity(repo, id)).map(all)
    }

    async fn post(&self, repo: &str, id: &str, body: &str) -> SourceResult<()> {
        ask!(self, source::call_post_comment(repo, id, body))
    }

    fn pull_requests(&self) -> Option<&dyn PullRequests> {
        self.has_pull_requests.then_some(self)
    }

    fn edit_history(&self) -> Option<&dyn EditHistory> {
        self.has_edit_history.then_some(self)
    }

    fn reactions(&self) -> Option<&dyn Reactions> {
        self.has_reactions.then_some(self)
    }

    fn is_remote(&self) -> bool {
        self.is_remote
    }
}

#[async_trait]
impl PullRequests for WasmSource {
    async fn changes(&self, repo: &str, cursor: Option<&str>) -> SourceResult<Changes> {
        ask!(self, pull_requests::call_list_changes(repo, cursor)).map(Changes::from)
    }

    async fn list_open(&self, repo: &str, page: Option<&str>) -> SourceResult<Page> {
        ask!(self, pull_requests::call_list_open(repo, page)).map(Page::from)
    }

    async fn review_decision(&self, repo: &str, id: &str) -> SourceResult<ReviewDecision> {
        ask!(self, pull_requests::call_get_review_decision(repo, id)).map(review_decision)
    }

    async fn post(&self, repo: &str, id: &str, thread: Option<&str>, body: &str) -> SourceResult<()> {
        ask!(self, pull_requests::call_post_comment(repo, id, thread, body))
    }

    async fn get(&self, repo: &str, id: &str) -> SourceResult<PullRequest> {
        ask!(self, pull_requests::call_get(repo, id)).map(PullRequest::from)
    }

    async fn find_open(&self, repo: &str, branch: &str) -> SourceResult<Option<PullRequest>> {
        Ok(ask!(self, pull_requests::call_find_open(repo, branch))?.map(PullRequest::from))
    }

    async fn activity(&self, repo: &str, id: &str) -> SourceResult<Vec<Activity>> {
        ask!(self, pull_requests::call_list_activity(repo, id)).map(all)
    }

    async fn how_to_open(&self, repo: &str, subject_id: &str, base: &str) -> SourceResult<String> {
        ask!(self, pull_requests::call_how_to_open(repo, subject_id, base))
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

    async fn remove(&self, repo: &str, anchor: &Anchor, handle: &str) -> SourceResult<()> {
        ask!(self, reactions::call_remove(repo, &anchor.id, anchor.activity.as_deref(), handle))
    }
}
