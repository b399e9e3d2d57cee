//! The operations behind `gh issue list` and `gh pr list`, which turn to search when they filter by label.

use serde_json::{Value, json};

use super::operations::{Operation, Outcome};
use super::{Failure, shapes};
use crate::github::state::{Item, Repo};

impl Operation<'_> {
    /// `gh` asks this before every search, to choose between two syntaxes.
    pub fn search_types(&self) -> Value {
        let names = ["ISSUE", "ISSUE_ADVANCED", "REPOSITORY", "USER", "DISCUSSION"];
        json!({ "SearchType": { "enumValues": names.map(|name| json!({ "name": name })) } })
    }

    /// `connection` is `issues` or `pullRequests`.
    pub fn list(&self, connection: &str) -> Outcome {
        let filters = ["assignee", "author", "mention", "baseBranch", "headBranch"];
        if let Some(filter) = filters.iter().find(|name| !self.variables[name].is_null()) {
            return Err(unmodelled(filter));
        }
        let states = self.variable(&["states", "state"]).as_array();
        let page = self.page(self.repo()?, "totalCount", |item| {
            item.pull.is_some() == (connection == "pullRequests")
                && states.is_none_or(|states| states.contains(&shapes::item_state(item).into()))
        });
        Ok(json!({ "repository": { "hasIssuesEnabled": true, connection: page } }))
    }

    pub fn search(&self) -> Outcome {
        let text = self.variable(&["query", "q"]).as_str().unwrap_or_default();
        let (mut repo, mut labels, mut wants_pulls, mut wants_open) = (None, Vec::new(), None, None);
        for term in text.split([' ', '(', ')']).filter(|term| !term.is_empty()) {
            match term.split_once(':') {
                Some(("repo", name)) => repo = self.state.find_repo(name).map(|index| &self.state.repos[index]),
                Some(("label", name)) => labels.push(name),
                Some(("type" | "is", kind @ ("issue" | "pr"))) => wants_pulls = Some(kind == "pr"),
                Some(("state" | "is", state @ ("open" | "closed"))) => wants_open = Some(state == "open"),
                _ => return Err(unmodelled(term)),
            }
        }
        let repo = repo.filter(|repo| repo.is_visible_to(Some(self.viewer)));
        let page = self.page(repo.ok_or_else(|| unmodelled("a search outside a repository"))?, "issueCount", |item| {
            wants_pulls.is_none_or(|wanted| wanted == item.pull.is_some())
                && wants_open.is_none_or(|wanted| wanted == item.closed.is_none())
                && labels.iter().all(|wanted| item.labels.iter().any(|label| label.eq_ignore_ascii_case(wanted)))
        });
        Ok(json!({ "repository": { "hasIssuesEnabled": true }, "search": page }))
    }

    /// Newest first. A cursor is the count of the rows before it.
    fn page(&self, repo: &Repo, count_field: &str, is_wanted: impl Fn(&Item) -> bool) -> Value {
        let rows: Vec<_> = repo.items.values().rev().filter(|item| is_wanted(item)).collect();
        let start = self.variable(&["endCursor", "after"]).as_str().and_then(|cursor| cursor.parse().ok()).unwrap_or(0);
        let end = rows.len().min(start + self.variables["limit"].as_u64().unwrap_or(30) as usize);
        let nodes: Value = rows.iter().take(end).skip(start).map(|item| self.row(repo, item)).collect();
        let page_info = json!({ "hasNextPage": end < rows.len(), "endCursor": end.to_string() });
        json!({ count_field: rows.len(), "nodes": nodes, "pageInfo": page_info })
    }

    /// Without the fields that the query never names, or reading them would count toward the cost of `gh`.
    fn row(&self, repo: &Repo, item: &Item) -> Value {
        let mut row = shapes::item(self.state, self.site, repo, item);
        if let Some(fields) = row.as_object_mut() {
            fields.retain(|name, _| self.query.contains(name.as_str()));
        }
        row
    }
}

fn unmodelled(what: &str) -> Failure {
    Failure { kind: "UNPROCESSABLE", message: format!("The stand-in does not implement {what}"), data: Value::Null }
}
