use copilotd_sdk::source::{Emoji, Host, Reactions, Result, Target};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::Gitea;
use crate::api::number;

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
