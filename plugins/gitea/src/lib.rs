//! The source for Gitea and Forgejo. Rules are never matched on the server, which ignores a filter that it does not
//! know.

mod api;
mod attachments;
mod blockers;
mod changes;
mod checks;
mod forks;
mod history;
mod issues;
mod pull_actions;
mod pulls;
mod reactions;
mod reviews;
mod roles;
mod webhooks;
mod wire;

use copilotd_sdk::source::{CommentEdits, Host, Page, Repository, Rest, Result, Source, issue_number, site_address};
use copilotd_sdk::{Activity, Actor, Capability, Changes, Error, Plugin, Role, Subject};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::api::Repo;
use crate::wire::{Comment, Item};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gitea {
    url: String,
    /// The accounts that are bots, since Gitea does not tell a bot's account from a person's.
    #[serde(default)]
    bots: Vec<String>,
}

impl Plugin for Gitea {
    const NAME: &'static str = "gitea";
    const SETTINGS_SCHEMA: &'static str = r#"{"type": "object", "required": ["url", "token"], "properties": {
        "url": {"type": "string", "description": "The address of the server"},
        "token": {"description": "A secret, with the scopes write:issue, write:repository and read:user"},
        "bots": {"type": "array", "items": {"type": "string"}, "description": "The accounts that are bots"}}}"#;

    fn capabilities() -> Vec<Capability> {
        vec![Capability::server_with_token()]
    }
}

impl Gitea {
    /// The server's address. It may have a path, for a server behind a proxy.
    fn site(&self) -> String {
        site_address(&self.url, "/api/v1")
    }

    fn api<'a>(&self, host: &'a dyn Host, path: &str) -> Rest<'a> {
        Rest { host, base: format!("{}/api/v1{path}", self.site()), credential: Some("token") }
    }
}

impl Source for Gitea {
    fn account(&self, host: &dyn Host) -> Result<Actor> {
        let user = self.api(host, "").get("/user").map_err(|error| match error {
            Error::NotVisible(_) => {
                Error::NotVisible("the token may not read its account; give it the scope read:user".into())
            }
            other => other,
        })?;
        self.actor(user).ok_or_else(|| Error::Unauthorised("the token's account was deleted".into()))
    }

    fn repositories(&self, host: &dyn Host) -> Result<Vec<String>> {
        let own: Vec<wire::Repository> = self.api(host, "").get("/user/repos?limit=50")?;
        Ok(own.into_iter().map(|repo| repo.full_name).collect())
    }

    /// The clone URL is built from the configured address, since the server's own idea of its address may not reach it.
    fn repository(&self, host: &dyn Host, repo: &str) -> Result<Repository> {
        let found: wire::Repository = self.repo(host, repo)?.api.get("")?;
        if found.archived {
            return Err(Error::Rejected(format!("{repo} is archived; unarchive it, or take it out of the rules")));
        }
        let clone_url = Some(format!("{}/{}.git", self.site(), found.full_name));
        Ok(Repository { clone_url, default_branch: Some(found.default_branch) })
    }

    fn list_open(&self, host: &dyn Host, repo: &str, page: Option<&str>) -> Result<Page> {
        self.repo(host, repo)?.open_page("/issues?state=open&type=issues", page)
    }

    fn changes(&self, host: &dyn Host, repo: &str, cursor: Option<&str>) -> Result<Changes> {
        self.repo(host, repo)?.changes(|since| format!("/issues?state=all&type=issues&since={since}"), cursor)
    }

    fn subject(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Subject> {
        let repo = self.repo(host, repo)?;
        let item = repo.item("issues", id)?;
        Ok(self.subject_of(if item.pull_request.is_some() { repo.item("pulls", id)? } else { item }))
    }

    /// The list of comments is not paged. If it is too large, the timeline is read, which is paged but takes more
    /// requests.
    fn activity(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Vec<Activity>> {
        let (repo, number) = (self.repo(host, repo)?, issue_number(id)?);
        let comments: Vec<Comment> = match repo.get_rows(&format!("/issues/{number}/comments")) {
            Err(Error::TooLarge) => repo.comments_in_timeline(id)?,
            whole => whole?,
        };
        Ok(comments.into_iter().map(|comment| self.comment(comment)).collect())
    }

    fn role(&self, host: &dyn Host, repo: &str, actor: &Actor) -> Result<Role> {
        self.repo(host, repo)?.role(actor)
    }

    fn post_comment(&self, host: &dyn Host, repo: &str, id: &str, body: &str) -> Result<()> {
        let path = format!("/issues/{}/comments", issue_number(id)?);
        self.repo(host, repo)?.api.post::<IgnoredAny>(&path, json!({ "body": body })).map(drop)
    }
}

impl CommentEdits for Gitea {
    fn edit_comment(&self, host: &dyn Host, repo: &str, _: &str, activity: &str, body: &str) -> Result<()> {
        let path = format!("/issues/comments/{}", issue_number(activity)?);
        self.repo(host, repo)?.api.call("PATCH", &path, Some(json!({ "body": body }))).map(drop)
    }

    fn delete_comment(&self, host: &dyn Host, repo: &str, _: &str, activity: &str) -> Result<()> {
        let path = format!("/issues/comments/{}", issue_number(activity)?);
        self.repo(host, repo)?.api.call("DELETE", &path, None).map(drop)
    }
}

impl Repo<'_> {
    /// A 404 may also mean that the token cannot see the item. So an item is gone only if it is missing twice, and its
    /// list can be read after each time.
    fn item(&self, list: &str, id: &str) -> Result<Item> {
        for _ in 0..2 {
            let response = self.api.send("GET", &format!("/{list}/{}", issue_number(id)?), None)?;
            if response.status != 404 {
                return self.api.successful(response)?.json();
            }
            self.api.get::<IgnoredAny>(&format!("/{list}?limit=1&type={list}"))?;
        }
        Err(Error::Gone)
    }
}

copilotd_sdk::export_source!(
    Gitea,
    PullRequests,
    PullRequestEdits,
    EditHistory,
    Reactions,
    Timeline,
    Checks,
    Blockers,
    CommentEdits,
    Webhooks,
    PullRequestActions,
    IssueCreation,
    Endorsements,
    Attachments,
    Forks,
    ChangeFeed
);
