//! A source for a small tracker whose tickets have ids like `PROJ-12`. A rule's `repos` are its projects, and its
//! `codeHost` names the source that has the code and the pull requests.
//!
//! | Under `/api` | Gives |
//! |---|---|
//! | `GET /me` | `{login}` |
//! | `GET /projects/P` | `{members, revision}`. Each change to a ticket raises the revision |
//! | `GET /projects/P/tickets?since=R&page=N` | `{tickets, next}`: those changed after revision R |
//! | `GET /projects/P/tickets/ID` | A ticket, or 410 once it is deleted |
//! | `GET`, `POST /projects/P/tickets/ID/comments` | `[{id, author, text}]`; takes `{text}` |

use copilotd_sdk::source::{Host, Page, Repository, Rest, Result, Source, escape};
use copilotd_sdk::{Activity, Actor, Capability, Changes, Error, Plugin, Role, Subject};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Tracker {
    url: String,
}

#[derive(Deserialize)]
struct Account {
    login: String,
}

#[derive(Deserialize)]
struct Project {
    members: Vec<String>,
    revision: u64,
}

#[derive(Deserialize)]
struct Tickets {
    tickets: Vec<Ticket>,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Ticket {
    id: String,
    done: bool,
    summary: String,
    description: String,
    reporter: String,
    tags: Vec<String>,
    link: String,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    author: String,
    text: String,
}

impl Plugin for Tracker {
    const NAME: &'static str = "tracker";
    const SETTINGS_SCHEMA: &'static str = r#"{"type": "object", "required": ["url", "token"], "properties": {
        "url": {"type": "string", "description": "The address of the tracker"},
        "token": {"description": "A secret"}}}"#;

    fn capabilities() -> Vec<Capability> {
        vec![Capability::server_with_token()]
    }
}

impl Tracker {
    fn api<'a>(&self, host: &'a dyn Host, path: &str) -> Rest<'a> {
        Rest { host, base: format!("{}/api{path}", self.url.trim_end_matches('/')), credential: Some("token") }
    }

    fn project<'a>(&self, host: &'a dyn Host, key: &str) -> Rest<'a> {
        self.api(host, &format!("/projects/{}", escape(key)))
    }
}

impl Source for Tracker {
    fn account(&self, host: &dyn Host) -> Result<Actor> {
        Ok(Actor::person(self.api(host, "").get::<Account>("/me")?.login))
    }

    fn repository(&self, host: &dyn Host, repo: &str) -> Result<Repository> {
        self.project(host, repo).get::<Project>("")?;
        Ok(Repository { clone_url: None, default_branch: None })
    }

    fn list_open(&self, host: &dyn Host, repo: &str, page: Option<&str>) -> Result<Page> {
        let found: Tickets =
            self.project(host, repo).get(&format!("/tickets?since=0&page={}", escape(page.unwrap_or("1"))))?;
        let open = found.tickets.into_iter().filter(|ticket| !ticket.done);
        Ok(Page { subjects: open.map(Subject::from).collect(), next: found.next })
    }

    fn changes(&self, host: &dyn Host, repo: &str, cursor: Option<&str>) -> Result<Changes> {
        let project = self.project(host, repo);
        // First, so that what changes meanwhile is reported again rather than never.
        let revision = project.get::<Project>("")?.revision;
        let (subjects, incomplete) = match cursor.and_then(|cursor| cursor.parse::<u64>().ok()) {
            Some(since) if since == revision => (Vec::new(), false),
            Some(since) => {
                let found: Tickets = project.get(&format!("/tickets?since={since}&page=1"))?;
                (found.tickets.into_iter().map(Subject::from).collect(), found.next.is_some())
            }
            None => (Vec::new(), true),
        };
        Ok(Changes { subjects, cursor: revision.to_string(), incomplete, warnings: Vec::new() })
    }

    fn subject(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Subject> {
        let project = self.project(host, repo);
        match project.send("GET", &format!("/tickets/{}", escape(id)), None)? {
            response if response.status == 410 => Err(Error::Gone),
            response => project.successful(response)?.json::<Ticket>().map(Subject::from),
        }
    }

    fn activity(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Vec<Activity>> {
        let comments: Vec<Comment> = self.project(host, repo).get(&format!("/tickets/{}/comments", escape(id)))?;
        let activity =
            |Comment { id, author, text }| Activity::comment(id.to_string(), Some(Actor::person(author)), text);
        Ok(comments.into_iter().map(activity).collect())
    }

    fn role(&self, host: &dyn Host, repo: &str, actor: &Actor) -> Result<Role> {
        let members = self.project(host, repo).get::<Project>("")?.members;
        Ok(if members.iter().any(|login| actor.is(login)) { Role::Write } else { Role::None })
    }

    fn post_comment(&self, host: &dyn Host, repo: &str, id: &str, body: &str) -> Result<()> {
        let path = format!("/tickets/{}/comments", escape(id));
        self.project(host, repo).post::<IgnoredAny>(&path, json!({ "text": body })).map(drop)
    }
}

impl From<Ticket> for Subject {
    fn from(ticket: Ticket) -> Subject {
        Subject {
            open: !ticket.done,
            body: ticket.description,
            url: Some(ticket.link),
            author: Some(Actor::person(ticket.reporter)),
            labels: ticket.tags,
            ..Subject::issue(ticket.id, ticket.summary)
        }
    }
}

copilotd_sdk::export_source!(Tracker);

#[cfg(test)]
mod tests;
