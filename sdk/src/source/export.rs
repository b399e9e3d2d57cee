//! Connects the source traits to the generated bindings.

use super::{
    Attachments, Blocker, Blockers, ChangeFeed, ChangedRepositories, Check, Checks, CommentEdits, EditHistory, Emoji,
    Endorsements, Fork, Forks, Hint, History, IssueCreation, KeyedComments, LastEdits, Location, MergeMethod,
    NewPullRequest, Page, PullRequest, PullRequestActions, PullRequestEdit, PullRequestEdits, PullRequestKey,
    PullRequests, Reactions, Repository, Result, ReviewDecision, Signature, Source, State, Sweep, Target, ThumbsUp,
    Timeline, WebhookCheck, WebhookChecks, Webhooks, Workflow,
};
use crate::bindings::attachments::exports::copilotd::plugin::attachments;
use crate::bindings::blockers::exports::copilotd::plugin::blockers;
use crate::bindings::change_feed::exports::copilotd::plugin::change_feed;
use crate::bindings::checks::exports::copilotd::plugin::checks;
use crate::bindings::comment_edits::exports::copilotd::plugin::comment_edits;
use crate::bindings::edit_history::exports::copilotd::plugin::edit_history;
use crate::bindings::endorsements::exports::copilotd::plugin::endorsements;
use crate::bindings::forks::exports::copilotd::plugin::forks;
use crate::bindings::issue_creation::exports::copilotd::plugin::issue_creation;
use crate::bindings::keyed_comments::exports::copilotd::plugin::keyed_comments;
use crate::bindings::pull_request_actions::exports::copilotd::plugin::pull_request_actions;
use crate::bindings::pull_request_edits::exports::copilotd::plugin::pull_request_edits;
use crate::bindings::pull_requests::exports::copilotd::plugin::pull_requests;
use crate::bindings::reactions::exports::copilotd::plugin::reactions;
use crate::bindings::source::exports::copilotd::plugin::source;
use crate::bindings::sweep::exports::copilotd::plugin::sweep;
use crate::bindings::timeline::exports::copilotd::plugin::timeline;
use crate::bindings::webhook_checks::exports::copilotd::plugin::webhook_checks;
use crate::bindings::webhooks::exports::copilotd::plugin::webhooks;
use crate::bindings::workflow::exports::copilotd::plugin::workflow;
use crate::plugin::{forward, load};
use crate::{Activity, Actor, Changes, Error, Exported, Role, Subject, WasmHost};

impl<P: Source> source::Guest for Exported<P> {
    forward! {
        get_account() -> Actor => account(&WasmHost);
        list_repositories() -> Vec<String> => repositories(&WasmHost);
        get_repository(repo: String) -> Repository => repository(&WasmHost, &repo);
        list_open(repo: String, page: Option<String>) -> Page => list_open(&WasmHost, &repo, page.as_deref());
        list_changes(repo: String, cursor: Option<String>) -> Changes => changes(&WasmHost, &repo, cursor.as_deref());
        get_subject(repo: String, id: String) -> Subject => subject(&WasmHost, &repo, &id);
        list_activity(repo: String, id: String) -> Vec<Activity> => activity(&WasmHost, &repo, &id);
        get_role(repo: String, actor: Actor) -> Role => role(&WasmHost, &repo, &actor);
        post_comment(repo: String, id: String, body: String) -> () => post_comment(&WasmHost, &repo, &id, &body);
    }
}

impl<P: PullRequests> pull_requests::Guest for Exported<P> {
    forward! {
        list_changes(repo: String, cursor: Option<String>) -> Changes
            => pull_request_changes(&WasmHost, &repo, cursor.as_deref());
        list_open(repo: String, page: Option<String>) -> Page
            => list_open_pull_requests(&WasmHost, &repo, page.as_deref());
        get_review_decision(repo: String, id: String) -> Option<ReviewDecision>
            => review_decision(&WasmHost, &repo, &id);
        post_comment(repo: String, id: String, thread: Option<String>, body: String) -> ()
            => post_on_pull_request(&WasmHost, &repo, &id, thread.as_deref(), &body);
        get(repo: String, id: String) -> PullRequest => pull_request(&WasmHost, &repo, &id);
        find_open(repo: String, branch: String) -> Option<PullRequest> => find_open(&WasmHost, &repo, &branch);
        list_activity(repo: String, id: String) -> Vec<Activity> => pull_request_activity(&WasmHost, &repo, &id);
        create(repo: String, new: NewPullRequest) -> PullRequest => create_pull_request(&WasmHost, &repo, new);
    }
}

impl<P: PullRequestEdits> pull_request_edits::Guest for Exported<P> {
    forward! {
        edit(repo: String, id: String, edit: PullRequestEdit) -> () => edit_pull_request(&WasmHost, &repo, &id, edit);
    }
}

impl<P: PullRequestActions> pull_request_actions::Guest for Exported<P> {
    forward! {
        add_labels(repo: String, id: String, labels: Vec<String>) -> () => add_labels(&WasmHost, &repo, &id, &labels);
        request_reviews(repo: String, id: String, reviewers: Vec<String>) -> ()
            => request_reviews(&WasmHost, &repo, &id, &reviewers);
        mark_ready(repo: String, id: String) -> () => mark_ready(&WasmHost, &repo, &id);
        merge(repo: String, id: String, commit: String, method: MergeMethod) -> ()
            => merge(&WasmHost, &repo, &id, &commit, method);
    }
}

impl<P: Forks> forks::Guest for Exported<P> {
    forward! {
        get_or_create(repo: String) -> Fork => get_or_create_fork(&WasmHost, &repo);
        find_open(repo: String, fork: String, branch: String) -> Option<String>
            => find_open_from(&WasmHost, &repo, &fork, &branch);
    }
}

impl<P: IssueCreation> issue_creation::Guest for Exported<P> {
    forward! {
        list_by(repo: String, login: String) -> Vec<Subject> => issues_by(&WasmHost, &repo, &login);
        create(repo: String, title: String, body: String) -> Subject => create_issue(&WasmHost, &repo, &title, &body);
        add_blocker(repo: String, id: String, blocker: String) -> () => add_blocker(&WasmHost, &repo, &id, &blocker);
        trigger(repo: String, id: String, labels: Vec<String>, assignee: Option<String>) -> ()
            => trigger(&WasmHost, &repo, &id, &labels, assignee.as_deref());
        close(repo: String, id: String) -> () => close_issue(&WasmHost, &repo, &id);
    }
}

impl<P: Endorsements> endorsements::Guest for Exported<P> {
    forward! {
        list_thumbs_up(repo: String, id: String, activity: String) -> Vec<ThumbsUp>
            => thumbs_up(&WasmHost, Target { repo, id, activity: Some(activity) });
    }
}

impl<P: Attachments> attachments::Guest for Exported<P> {
    fn locate(settings: String, repo: String, links: Vec<String>) -> Result<Vec<Option<Location>>> {
        let plugin = load::<P>(&settings).map_err(Error::BadSettings)?;
        Ok(links.iter().map(|link| plugin.locate(&repo, link)).collect())
    }
}

impl<P: Timeline> timeline::Guest for Exported<P> {
    forward! { get_history(repo: String, id: String) -> History => history(&WasmHost, &repo, &id); }
}

impl<P: Checks> checks::Guest for Exported<P> {
    forward! {
        list_checks(repo: String, commit: String) -> Vec<Check> => checks(&WasmHost, &repo, &commit);
        get_log(repo: String, commit: String, id: String) -> Option<String>
            => check_log(&WasmHost, &repo, &commit, &id);
    }
}

impl<P: Blockers> blockers::Guest for Exported<P> {
    forward! { list_open(repo: String, id: String) -> Vec<Blocker> => open_blockers(&WasmHost, &repo, &id); }
}

impl<P: CommentEdits> comment_edits::Guest for Exported<P> {
    forward! {
        edit(repo: String, id: String, activity: String, body: String) -> ()
            => edit_comment(&WasmHost, &repo, &id, &activity, &body);
        delete(repo: String, id: String, activity: String) -> () => delete_comment(&WasmHost, &repo, &id, &activity);
    }
}

impl<P: EditHistory> edit_history::Guest for Exported<P> {
    forward! { get_last_edits(repo: String, id: String) -> LastEdits => last_edits(&WasmHost, &repo, &id); }
}

impl<P: Reactions> reactions::Guest for Exported<P> {
    forward! {
        add(repo: String, id: String, activity: Option<String>, emoji: Emoji) -> String
            => add_reaction(&WasmHost, Target { repo, id, activity }, emoji);
        remove(repo: String, id: String, activity: Option<String>, handle: String) -> ()
            => remove_reaction(&WasmHost, Target { repo, id, activity }, &handle);
    }
}

impl<P: Sweep> sweep::Guest for Exported<P> {
    forward! {
        stamp_repositories(repos: Vec<String>) -> Vec<Option<String>> => stamp_repositories(&WasmHost, &repos);
        stamp_pull_requests(pulls: Vec<PullRequestKey>) -> Vec<Option<String>>
            => stamp_pull_requests(&WasmHost, &pulls);
    }
}

impl<P: ChangeFeed> change_feed::Guest for Exported<P> {
    forward! {
        list_changed_repositories(owner: String, cursor: Option<String>) -> ChangedRepositories
            => changed_repositories(&WasmHost, &owner, cursor.as_deref());
    }
}

impl<P: Webhooks> webhooks::Guest for Exported<P> {
    fn get_signature(settings: String) -> Result<Signature> {
        Ok(load::<P>(&settings).map_err(Error::BadSettings)?.signature())
    }

    forward! { decode(headers: Vec<(String, String)>, body: Vec<u8>) -> Vec<Hint> => decode(&headers, &body); }
}

impl<P: WebhookChecks> webhook_checks::Guest for Exported<P> {
    fn list_checks(settings: String) -> Result<Vec<WebhookCheck>> {
        Ok(load::<P>(&settings).map_err(Error::BadSettings)?.webhook_checks())
    }
}

impl<P: Workflow> workflow::Guest for Exported<P> {
    forward! {
        list_states(repo: String) -> Vec<State> => states(&WasmHost, &repo);
        move_issue(repo: String, id: String, state: String) -> () => move_issue(&WasmHost, &repo, &id, &state);
    }
}

impl<P: KeyedComments> keyed_comments::Guest for Exported<P> {
    forward! {
        post(repo: String, id: String, key: String, body: String) -> ()
            => post_with_key(&WasmHost, &repo, &id, &key, &body);
    }
}
