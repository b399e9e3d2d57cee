//! Reactions.

use copilotd_sdk::source::{Emoji, Endorsements, Host, Reactions, Result, Target, ThumbsUp, escape, issue_number};
use serde_json::json;

use crate::wire::{self, COMMENT_PREFIX, INLINE_PREFIX};
use crate::{GitHub, api};

#[derive(serde::Deserialize)]
struct Reaction {
    id: u64,
    user: Option<wire::User>,
    created_at: String,
}

impl Reactions for GitHub {
    fn add_reaction(&self, host: &dyn Host, on: Target, emoji: Emoji) -> Result<String> {
        let (path, content) = (path(&on)?, json!({ "content": emoji.short_name() }));
        let added: Reaction = api::parse(&self.repo(host, &on.repo)?.call("POST", &path, Some(content))?)?;
        Ok(added.id.to_string())
    }

    fn remove_reaction(&self, host: &dyn Host, on: Target, handle: &str) -> Result<()> {
        self.repo(host, &on.repo)?.call("DELETE", &format!("{}/{}", path(&on)?, escape(handle)), None).map(drop)
    }
}

impl Endorsements for GitHub {
    fn thumbs_up(&self, host: &dyn Host, on: Target) -> Result<Vec<ThumbsUp>> {
        let all: Vec<Reaction> = self.repo(host, &on.repo)?.get_all(&format!("{}?content=%2B1", path(&on)?))?;
        let dated =
            |it: Reaction| Some(ThumbsUp { actor: wire::actor(it.user)?, time: wire::epoch_millis(&it.created_at)? });
        Ok(all.into_iter().filter_map(dated).collect())
    }
}

/// The REST API has no reactions on a review, so a reaction to a review goes on its pull request.
fn path(on: &Target) -> Result<String> {
    let activity = on.activity.as_deref().unwrap_or_default();
    Ok(match (activity.strip_prefix(COMMENT_PREFIX), activity.strip_prefix(INLINE_PREFIX)) {
        (Some(id), _) => format!("/issues/comments/{}/reactions", escape(id)),
        (_, Some(id)) => format!("/pulls/comments/{}/reactions", escape(id)),
        _ => format!("/issues/{}/reactions", issue_number(&on.id)?),
    })
}
