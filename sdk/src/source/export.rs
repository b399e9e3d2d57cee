//! Connects the source traits to the generated bindings.

use super::{
    Blocker, Blockers, Check, Checks, CommentEdits, EditHistory, Emoji, Hint, History, LastEdits, NewPullRequest, Page,
    PullRequest, PullRequestKey, PullRequests, Reactions, Repository, Result, ReviewDecision, Signature, Source, Sweep,
    Target, Timeline, Webhooks,
};
use crate::bindings::blockers::exports::copilotd::plugin::blockers;
use crate::bindings::checks::exports::copilotd::plugin::checks;
use crate::bindings::comment_edits::exports::copilotd::plugin::comment_edits;
use crate::bindings::edit_history::exports::copilotd::plugin::edit_history;
use crate::bindings::pull_requests::exports::copilotd::plugin::pull_requests;
use crate::bindings::reactions::exports::copilotd::plugin::reactions;
use crate::bindings::source::exports::copilotd::plugin::source;
use crate::bindings::sweep::exports::copilotd::plugin::sweep;
use crate::bindings::timeline::exports::copilotd::plugin::timeline;
use crate::bindings::webhooks::exports::copilotd::plugin::webhooks;
use crate::{Activity, Actor, Changes, Error, Exported, Role, Subject, WasmHost};

fn load<P: Source>(settings: &str) -> Result<P> {
    crate::plugin::load(settings).map_err(Error::BadSettings)
}

impl<P: Source> source::Guest for Exported<P> {
    fn get_account(settings: String) -> Result<Actor> {
        load::<P>(&settings)?.account(&WasmHost)
    }

    fn list_repositories(settings: String) -> Result<Vec<String>> {
        load::<P>(&settings)?.repositories(&WasmHost)
    }

    fn get_repository(settings: String, repo: String) -> Result<Repository> {
        load::<P>(&settings)?.repository(&WasmHost, &repo)
    }

    fn list_open(settings: String, repo: String, page: Option<String>) -> Result<Page> {
        load::<P>(&settings)?.list_open(&WasmHost, &repo, page.as_deref())
    }

    fn list_changes(settings: String, repo: String, cursor: Option<String>) -> Result<Changes> {
        load::<P>(&settings)?.changes(&WasmHost, &repo, cursor.as_deref())
    }

    fn get_subject(settings: String, repo: String, id: String) -> Result<Subject> {
        load::<P>(&settings)?.subject(&WasmHost, &repo, &id)
    }

    fn list_activity(settings: String, repo: String, id: String) -> Result<Vec<Activity>> {
        load::<P>(&settings)?.activity(&WasmHost, &repo, &id)
    }

    fn get_role(settings: String, repo: String, actor: Actor) -> Result<Role> {
        load::<P>(&settings)?.role(&WasmHost, &repo, &actor)
    }

    fn post_comment(settings: String, repo: String, id: String, body: String) -> Result<()> {
        load::<P>(&settings)?.post_comment(&WasmHost, &repo, &id, &body)
    }
}

impl<P: PullRequests> pull_requests::Guest for Exported<P> {
    fn list_changes(settings: String, repo: String, cursor: Option<String>) -> Result<Changes> {
        load::<P>(&settings)?.pull_request_changes(&WasmHost, &repo, cursor.as_deref())
    }

    fn list_open(settings: String, repo: String, page: Option<String>) -> Result<Page> {
        load::<P>(&settings)?.list_open_pull_requests(&WasmHost, &repo, page.as_deref())
    }

    fn get_review_decision(settings: String, repo: String, id: String) -> Result<Option<ReviewDecision>> {
        load::<P>(&settings)?.review_decision(&WasmHost, &repo, &id)
    }

    fn post_comment(settings: String, repo: String, id: String, thread: Option<String>, body: String) -> Result<()> {
        load::<P>(&settings)?.post_on_pull_request(&WasmHost, &repo, &id, thread.as_deref(), &body)
    }

    fn get(settings: String, repo: String, id: String) -> Result<PullRequest> {
        load::<P>(&settings)?.pull_request(&WasmHost, &repo, &id)
    }

    fn find_open(settings: String, repo: String, branch: String) -> Result<Option<PullRequest>> {
        load::<P>(&settings)?.find_open(&WasmHost, &repo, &branch)
    }

    fn list_activity(settings: String, repo: String, id: String) -> Result<Vec<Activity>> {
        load::<P>(&settings)?.pull_request_activity(&WasmHost, &repo, &id)
    }

    fn create(settings: String, repo: String, new: NewPullRequest) -> Result<PullRequest> {
        load::<P>(&settings)?.create_pull_request(&WasmHost, &repo, new)
    }
}

impl<P: Timeline> timeline::Guest for Exported<P> {
    fn get_history(settings: String, repo: String, id: String) -> Result<History> {
        load::<P>(&settings)?.history(&WasmHost, &repo, &id)
    }
}

impl<P: Checks> checks::Guest for Exported<P> {
    fn list_checks(settings: String, repo: String, commit: String) -> Result<Vec<Check>> {
        load::<P>(&settings)?.checks(&WasmHost, &repo, &commit)
    }

    fn get_log(settings: String, repo: String, commit: String, id: String) -> Result<Option<String>> {
        load::<P>(&settings)?.check_log(&WasmHost, &repo, &commit, &id)
    }
}

impl<P: Blockers> blockers::Guest for Exported<P> {
    fn list_open(settings: String, repo: String, id: String) -> Result<Vec<Blocker>> {
        load::<P>(&settings)?.open_blockers(&WasmHost, &repo, &id)
    }
}

impl<P: CommentEdits> comment_edits::Guest for Exported<P> {
    fn edit(settings: String, repo: String, id: String, activity: String, body: String) -> Result<()> {
        load::<P>(&settings)?.edit_comment(&WasmHost, &repo, &id, &activity, &body)
    }

    fn delete(settings: String, repo: String, id: String, activity: String) -> Result<()> {
        load::<P>(&settings)?.delete_comment(&WasmHost, &repo, &id, &activity)
    }
}

impl<P: EditHistory> edit_history::Guest for Exported<P> {
    fn get_last_edits(settings: String, repo: String, id: String) -> Result<LastEdits> {
        load::<P>(&settings)?.last_edits(&WasmHost, &repo, &id)
    }
}

impl<P: Reactions> reactions::Guest for Exported<P> {
    fn add(settings: String, repo: String, id: String, activity: Option<String>, emoji: Emoji) -> Result<String> {
        load::<P>(&settings)?.add_reaction(&WasmHost, Target { repo, id, activity }, emoji)
    }

    fn remove(settings: String, repo: String, id: String, activity: Option<String>, handle: String) -> Result<()> {
        load::<P>(&settings)?.remove_reaction(&WasmHost, Target { repo, id, activity }, &handle)
    }
}

impl<P: Sweep> sweep::Guest for Exported<P> {
    fn stamp_repositories(settings: String, repos: Vec<String>) -> Result<Vec<Option<String>>> {
        load::<P>(&settings)?.stamp_repositories(&WasmHost, &repos)
    }

    fn stamp_pull_requests(settings: String, pulls: Vec<PullRequestKey>) -> Result<Vec<Option<String>>> {
        load::<P>(&settings)?.stamp_pull_requests(&WasmHost, &pulls)
    }
}

impl<P: Webhooks> webhooks::Guest for Exported<P> {
    fn get_signature(settings: String) -> Result<Signature> {
        Ok(load::<P>(&settings)?.signature())
    }

    fn decode(settings: String, headers: Vec<(String, String)>, body: Vec<u8>) -> Result<Vec<Hint>> {
        load::<P>(&settings)?.decode(&headers, &body)
    }
}
