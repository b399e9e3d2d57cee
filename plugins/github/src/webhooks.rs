//! Reads GitHub's webhooks.

use copilotd_sdk::source::{Hint, Result, Signature, Webhooks, delivered_json};
use serde::Deserialize;

use crate::GitHub;
use crate::wire::RepositoryName;

#[derive(Deserialize)]
struct Delivery {
    repository: Option<RepositoryName>,
    issue: Option<Numbered>,
    pull_request: Option<Numbered>,
    #[serde(alias = "check_run")]
    check_suite: Option<CheckEvent>,
}

#[derive(Deserialize)]
struct Numbered {
    number: u32,
}

#[derive(Deserialize)]
struct CheckEvent {
    #[serde(default)]
    pull_requests: Vec<Numbered>,
}

impl Webhooks for GitHub {
    fn signature(&self) -> Signature {
        Signature { header: "x-hub-signature-256".into(), prefix: "sha256=".into(), form_field: None }
    }

    fn decode(&self, headers: &[(String, String)], body: &[u8]) -> Result<Vec<Hint>> {
        let Delivery { repository, issue, pull_request, check_suite } = delivered_json(headers, body)?;
        let Some(RepositoryName { full_name }) = repository else { return Ok(Vec::new()) };
        let named =
            issue.into_iter().chain(pull_request).chain(check_suite.into_iter().flat_map(|of| of.pull_requests));
        Ok(named.map(|item| Hint { repo: full_name.clone(), id: Some(item.number.to_string()) }).collect())
    }
}
