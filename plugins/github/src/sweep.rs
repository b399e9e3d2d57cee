//! Many repositories or pull requests in one GraphQL query, which costs one point.

use copilotd_sdk::source::{Host, PullRequestKey, Result, Sweep};
use serde_json::{Map, Value, json};

use crate::api::{Api, item_variables, split_repo};
use crate::failure::ApiError;
use crate::{GitHub, batch};

impl Sweep for GitHub {
    fn stamp_repositories(&self, host: &dyn Host, repos: &[String]) -> Result<Vec<Option<String>>> {
        let variables = |repo: &String| split_repo(repo).map(|(owner, name)| json!({ "owner": owner, "name": name }));
        stamps(&self.api(host), batch::of_repositories, repos.iter().map(variables).collect())
    }

    fn stamp_pull_requests(&self, host: &dyn Host, pulls: &[PullRequestKey]) -> Result<Vec<Option<String>>> {
        let variables = pulls.iter().map(|pull| item_variables(&pull.repo, &pull.id)).collect();
        stamps(&self.api(host), batch::of_pull_requests, variables)
    }
}

/// A misspelled name, a hidden repository or a token that may not see checks must not cost the other stamps.
fn stamps(api: &Api, query: fn(&[usize]) -> String, items: Vec<Result<Value>>) -> Result<Vec<Option<String>>> {
    let (mut positions, mut variables) = (Vec::new(), Map::new());
    for (position, item) in items.iter().enumerate() {
        if let Ok(Value::Object(item)) = item {
            positions.push(position);
            variables.extend(item.iter().map(|(name, value)| (format!("{name}{position}"), value.clone())));
        }
    }
    if positions.is_empty() {
        return Ok(vec![None; items.len()]);
    }
    let is_about_a_part = |api_error: &ApiError| matches!(api_error.kind.as_deref(), Some("NOT_FOUND" | "FORBIDDEN"));
    let data = api.query_despite(&query(&positions), variables.into(), is_about_a_part)?;
    let stamp = |position| {
        let parts = data[format!("r{position}")].as_object()?;
        parts.values().all(Value::is_object).then(|| json!(parts).to_string())
    };
    Ok((0..items.len()).map(stamp).collect())
}
