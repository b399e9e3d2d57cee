//! Webhook deliveries. The stand-in only makes them; a test decides whether and where one arrives.

use hmac::{Hmac, Mac};
use serde_json::json;
use sha2::Sha256;

use super::GitHub;
use super::address::Site;
use super::rest::Shapes;
use super::state::new_id;
use crate::variables;

impl GitHub {
    /// The headers and body of a signed delivery about a change to an issue or a pull request.
    pub fn delivery(&self, secret: &str, repo: &str, number: u64) -> (Vec<(String, String)>, String) {
        let state = self.state();
        let repo = &state.repos[state.find_repo(repo).unwrap_or_else(|| panic!("there is no repository {repo}"))];
        let item = repo.items.get(&number).unwrap_or_else(|| panic!("there is no {}#{number}", repo.full_name()));
        let shapes = Shapes { state: &state, site: &Site::proxied(), repo };
        let (event, field, subject) = match &item.pull {
            Some(pull) => ("pull_request", "pull_request", shapes.pull(item, pull, None)),
            None => ("issues", "issue", shapes.issue(item)),
        };
        let action = if item.closed.is_some() { "closed" } else { "edited" };
        let body = json!({ "action": action, field: subject, "repository": shapes.repository() }).to_string();
        let headers = variables([
            ("Content-Type", "application/json"),
            ("User-Agent", "GitHub-Hookshot/stand-in"),
            ("X-GitHub-Event", event),
            ("X-GitHub-Delivery", &format!("00000000-0000-4000-8000-{:012x}", new_id())),
            ("X-Hub-Signature-256", &webhook_signature(secret, body.as_bytes())),
        ]);
        (headers, body)
    }
}

/// The value of `X-Hub-Signature-256` for a body.
pub fn webhook_signature(secret: &str, body: &[u8]) -> String {
    let keyed = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
    format!("sha256={:x}", keyed.chain_update(body).finalize().into_bytes())
}
