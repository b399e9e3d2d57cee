//! The plugin's operations that ask one thing of many repositories, under the aliases `r0`, `r1` and so on.

use serde_json::{Value, json};

use super::operations::Operation;
use super::shapes;
use crate::github::state::{CheckResult, Item, Repo};

/// The answer for one alias, or what could not be found.
type Part = Result<Value, Missing>;

enum Missing {
    Repository(String),
    Pull(u64),
}

impl Operation<'_> {
    /// Gives the whole body, since a part can fail alone.
    pub fn sweep(&mut self) -> Value {
        self.for_each_alias(|repo, _| {
            let (pulls, issues) = repo.items.values().partition(|item| item.pull.is_some());
            Ok(json!({ "issues": newest(issues), "pullRequests": newest(pulls) }))
        })
    }

    /// Gives the whole body, since a part can fail alone.
    pub fn watch(&mut self) -> Value {
        self.for_each_alias(|repo, number| {
            let mergeable = match repo.mergeable(number) {
                Some(true) => "MERGEABLE",
                Some(false) => "CONFLICTING",
                None => "UNKNOWN",
            };
            let item = repo.items.get(&number).ok_or(Missing::Pull(number))?;
            let pull = item.pull.as_ref().ok_or(Missing::Pull(number))?;
            Ok(json!({ "pullRequest": {
                "state": shapes::item_state(item),
                // As in `review_decision`: no branch requires a review.
                "reviewDecision": null,
                "mergeable": mergeable,
                "statusCheckRollup": CheckResult::of_all(&repo.latest_checks(&pull.head_sha)).map(|result| json!({ "state": result.name().to_uppercase() })),
            } }))
        })
    }

    fn for_each_alias(&mut self, answer: impl Fn(&mut Repo, u64) -> Part) -> Value {
        let (mut data, mut errors) = (json!({}), Vec::new());
        for position in 0.. {
            let variable = |name: &str| &self.variables[format!("{name}{position}")];
            let Some((owner, name)) = variable("owner").as_str().zip(variable("name").as_str()) else { break };
            let (name, alias) = (format!("{owner}/{name}"), format!("r{position}"));
            let repo = self.state.find_repo(&name).map(|index| &mut self.state.repos[index]);
            let part = match repo.filter(|repo| repo.is_visible_to(Some(self.viewer))) {
                Some(repo) => answer(repo, variable("number").as_u64().unwrap_or_default()),
                None => Err(Missing::Repository(name)),
            };
            data[&alias] = part.unwrap_or_else(|missing| {
                let (what, path, hole) = match missing {
                    Missing::Repository(name) => {
                        (format!("a Repository with the name '{name}'"), json!([alias]), Value::Null)
                    }
                    Missing::Pull(number) => (
                        format!("a PullRequest with the number of {number}"),
                        json!([alias, "pullRequest"]),
                        json!({ "pullRequest": null }),
                    ),
                };
                let message = format!("Could not resolve to {what}.");
                errors.push(json!({ "type": "NOT_FOUND", "path": path, "message": message }));
                hole
            });
        }
        if errors.is_empty() { json!({ "data": data }) } else { json!({ "data": data, "errors": errors }) }
    }
}

fn newest(items: Vec<&Item>) -> Value {
    let newest = items.iter().max_by_key(|item| item.pull_updated());
    let nodes = newest.map(|item| json!({ "id": item.node_id(), "updatedAt": item.pull_updated().text() }));
    json!({ "totalCount": items.len(), "nodes": nodes.as_slice() })
}
