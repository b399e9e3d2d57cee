//! The source for github.com, ghe.com and GitHub Enterprise Server.

mod api;
mod attachments;
mod batch;
mod blockers;
mod checks;
mod endpoints;
mod failure;
mod forks;
mod history;
mod issues;
mod probe;
mod pull_actions;
mod pulls;
mod reactions;
mod sweep;
mod webhooks;
mod wire;
mod workflows;

use copilotd_sdk::source::{CommentEdits, Host, Page, Repository, Result, Source, escape, issue_number};
use copilotd_sdk::{Activity, Actor, Capability, Changes, Credential, Error, Plugin, Role, Server, Subject};
use serde_json::json;

use crate::api::Api;
use crate::endpoints::Endpoints;
use crate::wire::Item;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GitHub {
    #[serde(default, rename = "url")]
    endpoints: Endpoints,
}

impl Plugin for GitHub {
    const NAME: &'static str = "github";
    const SETTINGS_SCHEMA: &'static str = r#"{"type": "object", "properties": {
        "url": {"type": "string", "description": "The GitHub host. Default: github.com"},
        "token": {"description": "A secret. Default: the token that gh uses for this host"}}}"#;

    fn capabilities() -> Vec<Capability> {
        let token = Credential { fallback: Some("gh".into()), ..Credential::bearer(api::TOKEN_SETTING) };
        let default = Some(Endpoints::default().origin);
        vec![
            Capability::Server(Server { setting: Some("url".into()), default, credential: Some(token) }),
            Capability::Downloads,
        ]
    }

    fn check(&self) -> std::result::Result<Vec<String>, String> {
        Ok(vec![self.endpoints.origin.clone()])
    }
}

impl Source for GitHub {
    /// An app's token may not read `/user`, but GraphQL names its bot.
    fn account(&self, host: &dyn Host) -> Result<Actor> {
        let api = self.api(host);
        match api.get("/user") {
            Err(refusal @ Error::NotVisible(_)) => {
                let found = api.query_despite(include_str!("queries/viewer.graphql"), json!({}), |_| false)?;
                let login =
                    found["viewer"]["login"].as_str().filter(|login| login.ends_with("[bot]")).ok_or(refusal)?;
                Ok(Actor { login: login.into(), is_bot: true })
            }
            user => wire::actor(user?).ok_or_else(|| Error::Unauthorised("the token's account was deleted".into())),
        }
    }

    fn repositories(&self, host: &dyn Host) -> Result<Vec<String>> {
        let api = self.api(host);
        let own: Vec<wire::RepositoryName> = match api.get("/user/repos?sort=pushed&per_page=100") {
            Err(Error::NotVisible(_)) => {
                api.get::<wire::Installed>("/installation/repositories?per_page=100")?.repositories
            }
            own => own?,
        };
        Ok(own.into_iter().map(|repo| repo.full_name).collect())
    }

    fn repository(&self, host: &dyn Host, repo: &str) -> Result<Repository> {
        let found: wire::Repository = self.repo(host, repo)?.get("")?;
        if found.archived {
            return Err(Error::Rejected(format!("{repo} is archived; unarchive it, or take it out of the rules")));
        }
        Ok(Repository { clone_url: Some(found.clone_url), default_branch: Some(found.default_branch) })
    }

    fn list_open(&self, host: &dyn Host, repo: &str, page: Option<&str>) -> Result<Page> {
        self.repo(host, repo)?.open_page("/issues", page)
    }

    fn changes(&self, host: &dyn Host, repo: &str, cursor: Option<&str>) -> Result<Changes> {
        probe::changes(&self.repo(host, repo)?, "/issues", cursor)
    }

    fn subject(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Subject> {
        let api = self.repo(host, repo)?;
        let item = api.item("/issues", id)?;
        if item.is_pull_request() {
            return api.item("/pulls", id).map(Subject::from);
        }
        let is_in = |repo_url: &str| item.html_url.to_lowercase().contains(&format!("{}/", repo_url.to_lowercase()));
        // A redirect led elsewhere either because the repository was renamed or because the issue was transferred.
        if is_in(&format!("/{repo}")) || is_in(&api.get::<wire::Repository>("")?.html_url) {
            Ok(item.into())
        } else {
            Err(Error::Moved(item.html_url))
        }
    }

    fn activity(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Vec<Activity>> {
        let comments: Vec<wire::Comment> = self.repo(host, repo)?.get_all(&comments_path(id)?)?;
        Ok(comments.into_iter().map(Activity::from).collect())
    }

    fn role(&self, host: &dyn Host, repo: &str, actor: &Actor) -> Result<Role> {
        if actor.is_bot {
            return Ok(Role::None);
        }
        let api = self.repo(host, repo)?;
        let response = api.try_get(&format!("/collaborators/{}/permission", escape(&actor.login)))?;
        // Any other 404 may mean that the token cannot see the repository just now.
        if response.status == 404 && api::parse::<failure::ApiError>(&response)?.message.ends_with("is not a user") {
            return Ok(Role::None);
        }
        let found: wire::Permission = api::parse(&api.successful(response)?)?;
        Ok(match found.permission.as_str() {
            "admin" => Role::Admin,
            "write" => Role::Write,
            "read" => Role::Read,
            _ => Role::None,
        })
    }

    fn post_comment(&self, host: &dyn Host, repo: &str, id: &str, body: &str) -> Result<()> {
        self.repo(host, repo)?.call("POST", &comments_path(id)?, Some(json!({ "body": body }))).map(drop)
    }
}

impl CommentEdits for GitHub {
    fn edit_comment(&self, host: &dyn Host, repo: &str, _: &str, activity: &str, body: &str) -> Result<()> {
        self.repo(host, repo)?.call("PATCH", &comment_path(activity), Some(json!({ "body": body }))).map(drop)
    }

    fn delete_comment(&self, host: &dyn Host, repo: &str, _: &str, activity: &str) -> Result<()> {
        self.repo(host, repo)?.call("DELETE", &comment_path(activity), None).map(drop)
    }
}

fn comment_path(activity: &str) -> String {
    format!("/issues/comments/{}", escape(activity.trim_start_matches(wire::COMMENT_PREFIX)))
}

fn comments_path(id: &str) -> Result<String> {
    Ok(format!("/issues/{}/comments", issue_number(id)?))
}

impl Api<'_> {
    fn open_page(&self, list: &str, page: Option<&str>) -> Result<Page> {
        let first = self.url(&format!("{list}?state=open&sort=created&direction=asc&per_page=100"));
        let response = self.fetch(page.unwrap_or(&first))?;
        let items: Vec<Item> = api::parse(&response)?;
        Ok(Page { subjects: items.into_iter().map(Subject::from).collect(), next: api::next_page(&response) })
    }

    /// A 404 may also mean that the token cannot see the item. So an item is gone only if it is missing twice, and its
    /// list can be read after each time: an outage that begins or ends between two requests cannot look like that.
    fn item(&self, list: &str, id: &str) -> Result<Item> {
        for _ in 0..2 {
            let response = self.try_get(&format!("{list}/{}", issue_number(id)?))?;
            if !matches!(response.status, 404 | 410) {
                return api::parse(&self.successful(response)?);
            }
            self.call("GET", &probe::path(list), None)?;
        }
        Err(Error::Gone)
    }
}

copilotd_sdk::export_source!(
    GitHub,
    PullRequests,
    PullRequestEdits,
    EditHistory,
    Reactions,
    Timeline,
    Checks,
    Blockers,
    CommentEdits,
    Sweep,
    ChangeFeed,
    Webhooks,
    PullRequestActions,
    IssueCreation,
    Endorsements,
    Attachments,
    Forks
);
