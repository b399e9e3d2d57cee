//! What shows beside a comment or a commit: reactions and statuses.

use copilotd_sdk::attributes;
use copilotd_sdk::source::{Check, CheckState, Checks, Emoji, Host, Reactions, Result, Target, escape};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::Gitea;
use crate::api::number;

#[derive(Deserialize)]
struct Status {
    id: u64,
    context: String,
    status: String,
    target_url: String,
    description: String,
}

/// A reaction has no id, so its content is its handle.
impl Reactions for Gitea {
    fn add_reaction(&self, host: &dyn Host, on: Target, emoji: Emoji) -> Result<String> {
        let content = match emoji {
            Emoji::Eyes => "eyes",
            Emoji::Rocket => "rocket",
            Emoji::ThumbsUp => "+1",
            Emoji::ThumbsDown => "-1",
        };
        self.repo(host, &on.repo)?.api.post::<IgnoredAny>(&path(&on)?, json!({ "content": content }))?;
        Ok(content.into())
    }

    fn remove_reaction(&self, host: &dyn Host, on: Target, handle: &str) -> Result<()> {
        let api = self.repo(host, &on.repo)?.api;
        api.successful(api.send("DELETE", &path(&on)?, Some(json!({ "content": handle })))?).map(drop)
    }
}

/// One for a review goes on its pull request.
fn path(on: &Target) -> Result<String> {
    Ok(match on.activity.as_deref().map(number) {
        Some(Ok(comment)) => format!("/issues/comments/{comment}/reactions"),
        _ => format!("/issues/{}/reactions", number(&on.id)?),
    })
}

impl Checks for Gitea {
    fn checks(&self, host: &dyn Host, repo: &str, commit: &str) -> Result<Vec<Check>> {
        let mut statuses: Vec<Status> =
            self.repo(host, repo)?.all(&format!("/commits/{}/statuses?", escape(commit)))?;
        statuses.sort_by(|a, b| a.context.cmp(&b.context).then(b.id.cmp(&a.id)));
        statuses.dedup_by(|older, newer| older.context == newer.context);
        let filled = |text: String| Some(text).filter(|text| !text.is_empty());
        let check = |status: Status| Check {
            id: status.id.to_string(),
            name: status.context,
            state: match status.status.as_str() {
                "pending" => CheckState::Pending,
                "success" => CheckState::Passed,
                "failure" | "error" => CheckState::Failed,
                _ => CheckState::Other(status.status),
            },
            url: filled(status.target_url),
            attributes: attributes([("summary", filled(status.description))]),
        };
        Ok(statuses.into_iter().map(check).collect())
    }
}
