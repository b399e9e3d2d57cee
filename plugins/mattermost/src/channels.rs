//! Making a channel and filling it.

use copilotd_sdk::Error;
use copilotd_sdk::chat::{Channels, Chat, Host, Result, escape};
use serde::de::IgnoredAny;
use serde_json::json;

use crate::Mattermost;
use crate::api::{Api, error_id};
use crate::wire::{Identified, Team};

impl Channels for Mattermost {
    fn create_channel(&self, host: &dyn Host, name: &str, is_private: bool, members: &[String]) -> Result<String> {
        let api = self.api(host);
        let team = self.team_id(&api)?;
        let slug = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
        let path = format!("/teams/{}/channels/name/{}?include_deleted=false", escape(&team), escape(&slug));
        let found = api.send("GET", &path, None)?;
        let channel: Identified = if found.status == 404 {
            let kind = if is_private { "P" } else { "O" };
            api.post("/channels", json!({ "team_id": team, "name": slug, "display_name": name, "type": kind }))?
        } else {
            api.successful(found)?.json()?
        };
        // The bot is added first, since it may have found a channel that it is not in.
        for user in [&self.identify(host)?.id].into_iter().chain(members) {
            add_member(&api, &team, &channel.id, user)?;
        }
        Ok(channel.id)
    }
}

impl Mattermost {
    fn team_id(&self, api: &Api) -> Result<String> {
        let teams: Vec<Team> = api.get("/users/me/teams")?;
        let is_wanted = |team: &Team| self.team.as_ref().is_none_or(|name| name.eq_ignore_ascii_case(&team.name));
        teams.into_iter().find(is_wanted).map(|team| team.id).ok_or_else(|| {
            Error::BadSettings(match &self.team {
                Some(name) => format!("the bot is not in a team called `{name}`; add it, or correct `team`"),
                None => "the bot is in no team; add it to one".into(),
            })
        })
    }
}

fn add_member(api: &Api, team: &str, channel: &str, user: &str) -> Result<()> {
    let path = format!("/channels/{}/members", escape(channel));
    let add = || api.send("POST", &path, Some(json!({ "user_id": user, "channel_id": channel })));
    let mut response = add()?;
    if let "app.team.get_member.missing.app_error" | "api.channel.add_user.to.channel.failed.deleted.app_error" =
        &*error_id(&response)
    {
        let member = json!({ "user_id": user, "team_id": team });
        api.post::<IgnoredAny>(&format!("/teams/{}/members", escape(team)), member)?;
        response = add()?;
    }
    api.successful(response).map(drop)
}
