//! The operations of the GitHub plugin and of `gh`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Failure, shapes};
use crate::github::address::Site;
use crate::github::state::{Item, Repo, State, UserId};
use crate::github::{NewPull, Permission, ReviewState};

pub(super) type Outcome = Result<Value, Failure>;

pub(super) struct Operation<'a> {
    pub state: &'a mut State,
    pub site: &'a Site,
    pub viewer: UserId,
    pub query: &'a str,
    pub variables: &'a Value,
}

impl Operation<'_> {
    pub fn last_edits(&self) -> Outcome {
        let (_, item) = self.item("issueOrPullRequest", "an issue or pull request", |_| true)?;
        let renames: Vec<_> =
            item.title_editor.iter().map(|id| json!({ "actor": shapes::actor(self.state, *id) })).collect();
        Ok(json!({ "repository": { "issueOrPullRequest": { "title": item.title,
            "body": item.body,
            "editor": item.body_editor.map(|id| shapes::actor(self.state, id)),
            "timelineItems": { "nodes": renames },
        } } }))
    }

    /// As for a branch that requires no review, where GitHub makes no decision.
    pub fn review_decision(&self) -> Outcome {
        let (repo, item) = self.item("pullRequest", "a PullRequest", |item| item.pull.is_some())?;
        let reviews = item.pull.iter().flat_map(|pull| &pull.reviews);
        let by_writers = reviews.filter(|review| repo.permission(Some(review.author)) >= Permission::Write);
        let latest: BTreeMap<UserId, Value> = by_writers
            .filter_map(|review| match review.state {
                ReviewState::Approved => Some((review.author, json!({ "state": "APPROVED" }))),
                ReviewState::ChangesRequested => Some((review.author, json!({ "state": "CHANGES_REQUESTED" }))),
                ReviewState::Commented | ReviewState::Pending => None,
            })
            .collect();
        let nodes: Value = latest.into_values().collect();
        let pull = json!({ "reviewDecision": null, "latestOpinionatedReviews": { "nodes": nodes } });
        Ok(json!({ "repository": { "pullRequest": pull } }))
    }

    pub fn timeline(&self) -> Outcome {
        let (_, item) = self.item("issueOrPullRequest", "an issue or pull request", |_| true)?;
        let nodes = item.events.iter().map(|event| {
            let mut node = event.fields.clone();
            (node["id"], node["createdAt"], node["actor"]) =
                (format!("E_{}", event.at.0).into(), event.at.text().into(), shapes::actor(self.state, event.actor));
            node
        });
        let (edits, others): (Vec<Value>, Vec<Value>) = nodes.partition(|node| node["__typename"].is_null());
        Ok(json!({ "repository": { "issueOrPullRequest": {
                "updatedAt": item.pull_updated().text(),
                "userContentEdits": { "totalCount": edits.len(), "nodes": edits },
                "timelineItems": { "nodes": others },
            } } }))
    }

    pub fn viewer(&self) -> Value {
        json!({ "viewer": { "login": self.state.user(self.viewer).map(|user| &user.login) } })
    }

    pub fn repository(&self) -> Outcome {
        Ok(json!({ "repository": shapes::repository(self.repo()?, self.viewer) }))
    }

    pub fn issue_or_pull(&self) -> Outcome {
        let (repo, item) = self.item("issue", "an issue or pull request", |_| true)?;
        let issue = shapes::item(self.state, self.site, repo, item);
        Ok(json!({ "repository": { "hasIssuesEnabled": true, "issue": issue } }))
    }

    pub fn pull(&self) -> Outcome {
        let (repo, item) = self.item("pullRequest", "a PullRequest", |item| item.pull.is_some())?;
        let mut pull = shapes::item(self.state, self.site, repo, item);
        if self.query.contains("comments(") {
            pull["comments"] = shapes::comments(self.state, self.site, repo, item);
        }
        if self.query.contains("reviews(") {
            pull["reviews"] = shapes::reviews(self.state, item, self.viewer);
        }
        Ok(json!({ "repository": { "pullRequest": pull } }))
    }

    pub fn pulls_for_branch(&self) -> Outcome {
        let repo = self.repo()?;
        let states = self.variables["states"].as_array();
        let from_branch = repo.pulls().rev().filter(|(_, pull)| self.variables["headRefName"] == pull.head);
        let nodes: Value = from_branch
            .map(|(item, _)| shapes::item(self.state, self.site, repo, item))
            .filter(|node| states.is_none_or(|states| states.contains(&node["state"])))
            .collect();
        let default_branch = json!({ "name": repo.default_branch });
        Ok(json!({ "repository": { "pullRequests": { "nodes": nodes }, "defaultBranchRef": default_branch } }))
    }

    pub fn create_pull(&mut self) -> Outcome {
        let input = &self.variables["input"];
        let text = |name: &str| input[name].as_str().unwrap_or_default();
        let viewer = self.viewer;
        let mut visible = self.state.repos.iter_mut().filter(|repo| repo.is_visible_to(Some(viewer)));
        let repo = visible.find(|repo| text("repositoryId") == format!("R_{}", repo.id));
        let repo = repo.ok_or_else(|| no_node("createPullRequest", text("repositoryId")))?;
        let head = match text("headRefName").split_once(':') {
            Some((owner, branch)) if owner.eq_ignore_ascii_case(&repo.owner.login) => branch,
            _ => text("headRefName"),
        };
        let new = NewPull {
            title: text("title"),
            body: text("body"),
            head,
            base: Some(text("baseRefName")),
            draft: input["draft"] == true,
            ..NewPull::default()
        };
        let number = repo.open_pull(viewer, new).map_err(|reason| refused("createPullRequest", reason))?;
        let item = &repo.items[&number];
        let created = json!({ "id": item.node_id(), "url": self.site.page_of(repo, item) });
        Ok(json!({ "createPullRequest": { "pullRequest": created } }))
    }

    pub fn create_comment(&mut self) -> Outcome {
        let input = &self.variables["input"];
        let subject = input["subjectId"].as_str().unwrap_or_default();
        let visible = self.state.repos.iter().filter(|repo| repo.is_visible_to(Some(self.viewer)));
        let (repo, item) = visible
            .flat_map(|repo| repo.items.values().map(move |item| (repo, item)))
            .find(|(_, item)| item.node_id() == subject)
            .ok_or_else(|| no_node("addComment", subject))?;
        let (name, number, page) = (repo.full_name(), item.number, self.site.page_of(repo, item));
        let added = self.state.item(&name, number).add_comment(self.viewer, input["body"].as_str().unwrap_or_default());
        let id = added.map_err(|reason| refused("addComment", reason))?;
        Ok(json!({ "addComment": { "commentEdge": { "node": { "url": format!("{page}#issuecomment-{id}") } } } }))
    }

    /// Operations differ in what they call the same variable.
    pub fn variable(&self, names: &[&str]) -> &Value {
        names.iter().find_map(|name| self.variables.get(name)).unwrap_or(&Value::Null)
    }

    pub fn repo(&self) -> Result<&Repo, Failure> {
        let text = |names| self.variable(names).as_str().unwrap_or_default();
        let name = format!("{}/{}", text(&["owner"]), text(&["name", "repo"]));
        let repo = self.state.find_repo(&name).map(|index| &self.state.repos[index]);
        repo.filter(|repo| repo.is_visible_to(Some(self.viewer)))
            .ok_or_else(|| not_found(&format!("a Repository with the name '{name}'"), json!({ "repository": null })))
    }

    pub fn item(&self, field: &str, kind: &str, fits: fn(&Item) -> bool) -> Result<(&Repo, &Item), Failure> {
        let repo = self.repo()?;
        let number = self.variable(&["number", "pr_number"]);
        let item = number.as_u64().and_then(|number| repo.items.get(&number)).filter(|item| fits(item));
        let missing =
            || not_found(&format!("{kind} with the number of {number}"), json!({ "repository": { field: null } }));
        Ok((repo, item.ok_or_else(missing)?))
    }
}

fn not_found(what: &str, data: Value) -> Failure {
    Failure { kind: "NOT_FOUND", message: format!("Could not resolve to {what}."), data }
}

pub(super) fn no_node(mutation: &str, id: &str) -> Failure {
    not_found(&format!("a node with the global id of '{id}'"), json!({ mutation: null }))
}

pub(super) fn refused(mutation: &str, message: String) -> Failure {
    Failure { kind: "UNPROCESSABLE", message, data: json!({ mutation: null }) }
}
