//! Reactions.

use copilotd_sdk::source::{Emoji, Host, Reactions, Result, Target, escape, issue_number};
use serde_json::json;

use crate::GitHub;
use crate::api::{self, Api};
use crate::wire::{COMMENT_PREFIX, INLINE_PREFIX};

#[derive(serde::Deserialize)]
struct Reaction {
    id: u64,
}

impl Reactions for GitHub {
    fn add_reaction(&self, host: &dyn Host, on: Target, emoji: Emoji) -> Result<String> {
        let content = emoji.short_name();
        let api = self.api(host);
        let added: Reaction = api::parse(&api.post(&url(&api, &on)?, json!({ "content": content }))?)?;
        Ok(added.id.to_string())
    }

    fn remove_reaction(&self, host: &dyn Host, on: Target, handle: &str) -> Result<()> {
        let api = self.api(host);
        api.request("DELETE", &format!("{}/{}", url(&api, &on)?, escape(handle)), None).map(drop)
    }
}

/// The REST API has no reactions on a review, so a reaction to a review goes on its pull request.
fn url(api: &Api, on: &Target) -> Result<String> {
    let activity = on.activity.as_deref().unwrap_or_default();
    let path = match (activity.strip_prefix(COMMENT_PREFIX), activity.strip_prefix(INLINE_PREFIX)) {
        (Some(id), _) => format!("issues/comments/{}", escape(id)),
        (_, Some(id)) => format!("pulls/comments/{}", escape(id)),
        _ => format!("issues/{}", issue_number(&on.id)?),
    };
    Ok(format!("{}/{path}/reactions", api.repo_url(&on.repo)?))
}
