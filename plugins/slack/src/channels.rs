//! Making a channel and filling it.

use copilotd_sdk::Error;
use copilotd_sdk::chat::{Channels, Host, Result};

use crate::Slack;
use crate::api::Api;
use crate::wire::Channel;

impl Channels for Slack {
    fn create_channel(&self, host: &dyn Host, name: &str, is_private: bool, members: &[String]) -> Result<String> {
        let api = self.api(host);
        let name = name.to_lowercase().replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
        let (workspaces, is_private) = (api.workspaces()?, is_private.to_string());
        let mut arguments = vec![("name", &*name), ("is_private", &is_private)];
        arguments.extend(workspaces.first().map(|first| ("team_id", &**first)));
        let created = api.call("conversations.create", &arguments)?;
        let channel = if created.is("name_taken") { join(&api, &name)? } else { created.field("channel")? };
        // Users are invited one at a time, or a user who is already there would keep the others out.
        for user in members {
            let invited = api.call("conversations.invite", &[("channel", &channel.id), ("users", user)])?;
            invited.succeeded(&["already_in_channel", "cant_invite_self"])?;
        }
        Ok(channel.id)
    }
}

fn join(api: &Api, name: &str) -> Result<Channel> {
    let is_wanted = |channel: &Channel| channel.name == name;
    let arguments = [("types", "public_channel,private_channel"), ("exclude_archived", "true")];
    let channels =
        api.list_in_workspaces("conversations.list", &arguments, "channels", |all| all.iter().any(is_wanted))?;
    let channel = channels.into_iter().find(is_wanted).ok_or_else(|| {
        Error::Rejected(format!("#{name} is archived or hidden from the bot; invite it, or choose another name"))
    })?;
    if !channel.is_member {
        api.call("conversations.join", &[("channel", &channel.id)])?.succeeded(&[])?;
    }
    Ok(channel)
}
