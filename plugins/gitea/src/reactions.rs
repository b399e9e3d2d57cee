//! Reactions. In Gitea a reaction has no id, so its content serves as its handle.

use copilotd_sdk::source::{Emoji, Host, Reactions, Result, Target, issue_number};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::Gitea;

impl Reactions for Gitea {
    fn add_reaction(&self, host: &dyn Host, on: Target, emoji: Emoji) -> Result<String> {
        let content = emoji.short_name();
        self.repo(host, &on.repo)?.api.post::<IgnoredAny>(&path(&on)?, json!({ "content": content }))?;
        Ok(content.into())
    }

    fn remove_reaction(&self, host: &dyn Host, on: Target, handle: &str) -> Result<()> {
        self.repo(host, &on.repo)?.api.call("DELETE", &path(&on)?, Some(json!({ "content": handle }))).map(drop)
    }
}

/// A review cannot have reactions, so a reaction to a review goes on its pull request.
fn path(on: &Target) -> Result<String> {
    Ok(match on.activity.as_deref().map(issue_number) {
        Some(Ok(comment)) => format!("/issues/comments/{comment}/reactions"),
        _ => format!("/issues/{}/reactions", issue_number(&on.id)?),
    })
}
