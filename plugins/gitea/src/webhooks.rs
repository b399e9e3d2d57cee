//! Reads Gitea's webhooks.

use copilotd_sdk::source::{Hint, Result, Signature, Webhooks, delivered_json};
use serde_json::Value;

use crate::Gitea;

impl Webhooks for Gitea {
    fn signature(&self) -> Signature {
        Signature { header: "x-gitea-signature".into(), prefix: String::new(), form_field: Some("payload".into()) }
    }

    fn decode(&self, headers: &[(String, String)], body: &[u8]) -> Result<Vec<Hint>> {
        let delivery: Value = delivered_json(headers, body)?;
        let repo = delivery["repository"]["full_name"].as_str();
        let number = ["issue", "pull_request"].iter().find_map(|kind| delivery[kind]["number"].as_u64());
        let hint = repo.zip(number).map(|(repo, id)| Hint { repo: repo.into(), id: Some(id.to_string()) });
        Ok(hint.into_iter().collect())
    }
}
