//! Reactions. In Gitea a reaction has no id, so its content serves as its handle.

use copilotd_sdk::source::{Emoji, Endorsements, Host, Reactions, Result, Target, ThumbsUp, issue_number};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::Gitea;
use crate::wire::User;

#[derive(Deserialize)]
struct Reaction {
    user: Option<User>,
    content: String,
    created_at: Timestamp,
}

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

impl Endorsements for Gitea {
    fn thumbs_up(&self, host: &dyn Host, on: Target) -> Result<Vec<ThumbsUp>> {
        let all = self.repo(host, &on.repo)?.get_rows::<Reaction>(&path(&on)?)?.into_iter();
        let dated = |it: Reaction| {
            Some(ThumbsUp { actor: self.actor(it.user)?, time: it.created_at.as_millisecond().try_into().ok()? })
        };
        Ok(all.filter(|reaction| reaction.content == Emoji::ThumbsUp.short_name()).filter_map(dated).collect())
    }
}

/// A review cannot have reactions, so a reaction to a review goes on its pull request.
fn path(on: &Target) -> Result<String> {
    Ok(match on.activity.as_deref().map(issue_number) {
        Some(Ok(comment)) => format!("/issues/comments/{comment}/reactions"),
        _ => format!("/issues/{}/reactions", issue_number(&on.id)?),
    })
}
