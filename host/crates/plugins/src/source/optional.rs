//! The ports that a source has only if its plugin exports their interface.

use anyhow::anyhow;
use async_trait::async_trait;
use copilotd_core::ports::{
    Blockers, ChangeFeed, ChangedRepositories, CheckRun, Checks, CommentEdits, EditHistory, Endorsements, Forks,
    IssueCreation, LastEdits, NewPullRequest, PullRequestActions, PullRequestEdit, PullRequestEdits, PullRequests,
    Reactions, Repository, SourceError, SourceResult, SubjectChanges, SubjectPage, Sweep, Timeline, WebhookCheck,
    WebhookHint, Webhooks, Workflow,
};
use copilotd_core::text::one_line;
use copilotd_core::{
    Activity, Actor, Blocker, Fork, MergeMethod, PullRequest, Reaction, ReactionTarget, ReviewDecision, Subject,
    SubjectHistory, ThumbsUp, Timestamp, WorkflowState,
};

use super::{WasmSource, ask, call};
use crate::bindings::exported::{
    blockers, change_feed, checks, comment_edits, edit_history, endorsements, forks, issue_creation, keyed_comments,
    pull_request_actions, pull_request_edits, pull_requests, reactions, sweep, timeline, webhook_checks, webhooks,
    workflow,
};
use crate::bindings::imported::types::Error;
use crate::convert::{all, known_subject};
use crate::host::CallPurpose;
use crate::{sha256, validate};

const MAX_HINTS: usize = 100;
const MAX_BLOCKERS: usize = 50;

impl WasmSource {
    /// Checks the number of stamps, and hashes them so that a long stamp costs nothing to keep.
    fn stamps(&self, stamps: Vec<Option<String>>, asked: usize) -> SourceResult<Vec<Option<String>>> {
        let hashed: Vec<_> = stamps.into_iter().map(|stamp| Some(sha256(stamp?.as_bytes())[..16].to_owned())).collect();
        self.validated(hashed, |all| if all.len() == asked { Ok(()) } else { Err(anyhow!("it needs {asked} stamps")) })
    }

    fn pull_request(&self, found: impl Into<PullRequest>) -> SourceResult<PullRequest> {
        self.validated(found.into(), validate::pull_request)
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
        match self.detached(body).filter(|_| thread.is_none()) {
            Some((message, key)) => ask!(self, keyed_comments::call_post(repo, id, &key, message)),
            None => ask!(self, pull_requests::call_post_comment(repo, id, thread, body)),
        }
    }

    async fn get(&self, repo: &str, id: &str) -> SourceResult<PullRequest> {
        self.pull_request(ask!(self, pull_requests::call_get(repo, id))?)
    }

    async fn find_open(&self, repo: &str, branch: &str) -> SourceResult<Option<PullRequest>> {
        ask!(self, pull_requests::call_find_open(repo, branch))?.map(|found| self.pull_request(found)).transpose()
    }

    async fn activity(&self, repo: &str, id: &str) -> SourceResult<Vec<Activity>> {
        self.comments(ask!(self, pull_requests::call_list_activity(repo, id))?)
    }

    async fn create(&self, repo: &str, new: NewPullRequest) -> SourceResult<PullRequest> {
        let NewPullRequest { branch, base, title, body, closes, is_draft, fork, head_commit } = new;
        let named = [("draft", is_draft.then(|| "true".into())), ("head-repo", fork), ("head-commit", head_commit)];
        let attributes = named.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect();
        let new = pull_requests::NewPullRequest { branch, base, title, body, closes, attributes };
        self.pull_request(ask!(self, pull_requests::call_create(repo, &new))?)
    }
}

#[async_trait]
impl PullRequestEdits for WasmSource {
    async fn edit(
        &self,
        repo: &str,
        id: &str,
        PullRequestEdit { title, body, closes }: PullRequestEdit,
    ) -> SourceResult<()> {
        let edit = pull_request_edits::PullRequestEdit { title, body, closes };
        ask!(self, pull_request_edits::call_edit(repo, id, &edit))
    }
}

#[async_trait]
impl PullRequestActions for WasmSource {
    async fn add_labels(&self, repo: &str, id: &str, labels: &[String]) -> SourceResult<()> {
        ask!(self, pull_request_actions::call_add_labels(repo, id, labels))
    }

    async fn request_reviews(&self, repo: &str, id: &str, logins: &[String]) -> SourceResult<()> {
        ask!(self, pull_request_actions::call_request_reviews(repo, id, logins))
    }

    async fn mark_ready(&self, repo: &str, id: &str) -> SourceResult<()> {
        ask!(self, pull_request_actions::call_mark_ready(repo, id))
    }

    async fn merge(&self, repo: &str, id: &str, commit: &str, method: MergeMethod) -> SourceResult<()> {
        ask!(self, pull_request_actions::call_merge(repo, id, commit, method.into()))
    }
}

#[async_trait]
impl Forks for WasmSource {
    async fn get_or_create(&self, repo: &str) -> SourceResult<Fork> {
        let forks::Fork { repo, clone_url } = ask!(self, forks::call_get_or_create(repo))?;
        let servers = &self.loaded()?.grants.http.origins;
        self.validated(Fork { repo, clone_url }, |fork| {
            validate::repository(&Repository { clone_url: Some(fork.clone_url.clone()), default_branch: None }, servers)
        })
    }

    async fn find_open(&self, repo: &str, fork: &str, branch: &str) -> SourceResult<Option<String>> {
        ask!(self, forks::call_find_open(repo, fork, branch))
    }
}

#[async_trait]
impl IssueCreation for WasmSource {
    async fn list_by(&self, repo: &str, login: &str) -> SourceResult<Vec<Subject>> {
        let found = ask!(self, issue_creation::call_list_by(repo, login))?.into_iter().filter_map(known_subject);
        self.validated(found.collect::<Vec<_>>(), |all| all.iter().try_for_each(validate::subject))
    }

    async fn create(&self, repo: &str, title: &str, body: &str) -> SourceResult<Subject> {
        let created = known_subject(ask!(self, issue_creation::call_create(repo, title, body))?);
        self.validated(created.ok_or(SourceError::Rejected("what it opened is no issue".into()))?, validate::subject)
    }

    async fn add_blocker(&self, repo: &str, id: &str, blocker: &str) -> SourceResult<()> {
        ask!(self, issue_creation::call_add_blocker(repo, id, blocker))
    }

    async fn trigger(&self, repo: &str, id: &str, labels: &[String], assignee: Option<&str>) -> SourceResult<()> {
        ask!(self, issue_creation::call_trigger(repo, id, labels, assignee))
    }

    async fn close(&self, repo: &str, id: &str) -> SourceResult<()> {
        ask!(self, issue_creation::call_close(repo, id))
    }
}

#[async_trait]
impl Endorsements for WasmSource {
    async fn thumbs_up(&self, repo: &str, id: &str, activity: &str) -> SourceResult<Vec<ThumbsUp>> {
        let found = ask!(self, endorsements::call_list_thumbs_up(repo, id, activity))?.into_iter();
        Ok(found.map(|it| ThumbsUp { by: it.actor.into(), at: Timestamp(it.time.try_into().unwrap_or(0)) }).collect())
    }
}

#[async_trait]
impl Workflow for WasmSource {
    async fn states(&self, repo: &str) -> SourceResult<Vec<WorkflowState>> {
        let found = ask!(self, workflow::call_list_states(repo))?.into_iter();
        Ok(found.map(|it| WorkflowState { name: one_line(&it.name, 200), category: it.category.into() }).collect())
    }

    async fn move_issue(&self, repo: &str, id: &str, state: &str) -> SourceResult<()> {
        ask!(self, workflow::call_move_issue(repo, id, state))
    }
}

#[async_trait]
impl EditHistory for WasmSource {
    async fn last_edits(&self, repo: &str, id: &str) -> SourceResult<LastEdits> {
        let found = ask!(self, edit_history::call_get_last_edits(repo, id))?;
        let (title_editor, body_editor) = (found.title_editor.map(Actor::from), found.body_editor.map(Actor::from));
        Ok(LastEdits { title: found.title, title_editor, body: found.body, body_editor })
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
        let body = self.detached(body).map_or(body, |(message, _)| message);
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
impl ChangeFeed for WasmSource {
    async fn changed_repositories(&self, owner: &str, cursor: Option<&str>) -> SourceResult<ChangedRepositories> {
        let found = ask!(self, change_feed::call_list_changed_repositories(owner, cursor))?;
        Ok(ChangedRepositories { repos: found.repos, cursor: found.cursor, incomplete: found.incomplete })
    }
}

#[async_trait]
impl Webhooks for WasmSource {
    async fn delivery_checks(&self) -> SourceResult<Vec<WebhookCheck>> {
        if !self.has("webhook-checks") {
            let webhooks::Signature { header, prefix, form_field } = call!(self, webhooks::call_get_signature())?;
            return Ok(vec![WebhookCheck::Signature { header, prefix, form_field }]);
        }
        let known = call!(self, webhook_checks::call_list_checks())?.into_iter().filter_map(|check| match check {
            webhook_checks::WebhookCheck::Token(header) => Some(WebhookCheck::Token { header }),
            webhook_checks::WebhookCheck::StandardWebhooks => Some(WebhookCheck::Standard),
            webhook_checks::WebhookCheck::Other(_) => None,
        });
        Ok(known.collect())
    }

    async fn decode(&self, headers: &[(String, String)], body: &[u8]) -> SourceResult<Vec<WebhookHint>> {
        let hints = call!(self, webhooks::call_decode(headers, body))?.into_iter().take(MAX_HINTS);
        let hints: Vec<WebhookHint> = hints.map(|webhooks::Hint { repo, id }| WebhookHint { repo, id }).collect();
        self.validated(hints, |hints| hints.iter().filter_map(|hint| hint.id.as_deref()).try_for_each(validate::id))
    }
}
