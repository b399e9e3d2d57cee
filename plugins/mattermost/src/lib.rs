//! The chat platform Mattermost, through its API v4.

mod api;
mod channels;
mod history;
mod mentions;
mod multipart;
mod silence;
mod socket;
mod wire;

use copilotd_sdk::chat::{Chat, Frame, Heartbeat, Host, Message, Place, Rest, Result, Socket, User, escape};
use copilotd_sdk::{Capability, Error, Plugin};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::api::{Api, error_id};
use crate::wire::{Account, Channel, Identified, Uploaded};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mattermost {
    url: String,
    team: Option<String>,
}

impl Plugin for Mattermost {
    const NAME: &'static str = "mattermost";
    const SETTINGS_SCHEMA: &'static str = r#"{"type": "object", "required": ["url", "token"], "properties": {
        "url": {"type": "string", "description": "The address of the server"},
        "token": {"description": "A secret: the access token of the bot's account"},
        "team": {"type": "string", "description": "The team for new channels, by name. Default: the bot's first"}}}"#;

    fn capabilities() -> Vec<Capability> {
        vec![Capability::server_with_token()]
    }
}

impl Mattermost {
    /// The address may have a path, for a server behind a proxy.
    fn base(&self) -> String {
        let url = self.url.trim().trim_end_matches('/').trim_end_matches("/api/v4");
        let (scheme, rest) = url.split_once("://").unwrap_or(("https", url));
        format!("{}://{rest}/api/v4", scheme.to_ascii_lowercase())
    }

    fn api<'a>(&self, host: &'a dyn Host) -> Api<'a> {
        Api(Rest { host, base: self.base(), credential: Some("token") })
    }
}

impl Chat for Mattermost {
    const LONGEST_POST: u32 = 16_383;

    fn identify(&self, host: &dyn Host) -> Result<User> {
        self.api(host).get::<Account>("/users/me").map(User::from)
    }

    fn connect(&self, _: &dyn Host) -> Result<Socket> {
        Ok(Socket { url: self.base().replacen("http", "ws", 1) + "/websocket", credential: Some("token".into()) })
    }

    fn decode(&self, _: &dyn Host, me: &User, text: &str) -> Result<Frame> {
        socket::event(me, text)
            .map(Frame::of)
            .map_err(|error| Error::Other(format!("a frame could not be read: {error}")))
    }

    /// The list of channels is not paged.
    fn direct_channels(&self, host: &dyn Host, _: &User) -> Result<Vec<String>> {
        let api = self.api(host);
        let response = api.send("GET", "/users/me/channels", None)?;
        // With no channel at all, the server puts an error after the `[` that it has already sent.
        let start = String::from_utf8_lossy(&response.body[..response.body.len().min(80)]);
        if start.contains("app.channel.get_channels.not_found.app_error") {
            return Ok(Vec::new());
        }
        let channels: Vec<Channel> = api.successful(response)?.json()?;
        Ok(channels.into_iter().filter(Channel::is_direct).map(|channel| channel.id).collect())
    }

    /// Threads need no request of their own, since replies are listed with their channel.
    fn missed(&self, host: &dyn Host, me: &User, channel: &str, since: u64, _: &[String]) -> Result<Vec<Message>> {
        history::missed(&self.api(host), me, channel, since)
    }

    fn find_user(&self, host: &dyn Host, id_or_name: &str) -> Result<Option<User>> {
        let wanted = id_or_name.trim_start_matches('@').to_ascii_lowercase();
        if !wanted.chars().all(mentions::is_in_handle) || wanted.chars().all(|c| c == '.') {
            return Ok(None);
        }
        let is_id = wanted.len() == 26 && wanted.chars().all(|c| c.is_ascii_alphanumeric());
        let api = self.api(host);
        let response =
            api.send("GET", &format!("/users/{}{}", if is_id { "" } else { "username/" }, escape(&wanted)), None)?;
        // A proxy's 404 says nothing about the user.
        if response.status == 404 && error_id(&response).contains("user.") {
            return Ok(None);
        }
        api.successful(response)?.json::<Account>().map(|account| Some(account.into()))
    }

    fn post(&self, host: &dyn Host, place: &Place, markdown: &str, key: &str) -> Result<String> {
        let mut post = draft(place, &message(markdown)?);
        post["pending_post_id"] = key.into();
        self.api(host).post::<Identified>("/posts", post).map(|post| post.id)
    }

    fn edit(&self, host: &dyn Host, _: &str, post: &str, markdown: &str) -> Result<()> {
        let patch = json!({ "id": post, "message": message(markdown)? });
        self.api(host).call("PUT", &format!("/posts/{}/patch", escape(post)), Some(patch)).map(drop)
    }

    fn react(&self, host: &dyn Host, me: &User, _: &str, post: &str, emoji: &str) -> Result<()> {
        let reaction = json!({ "user_id": me.id, "post_id": post, "emoji_name": emoji });
        self.api(host).post::<IgnoredAny>("/reactions", reaction).map(drop)
    }

    fn upload(&self, host: &dyn Host, place: &Place, name: &str, data: &[u8]) -> Result<()> {
        let (api, (content_type, form)) = (self.api(host), multipart::form(&place.channel, name, data));
        let uploaded: Uploaded = api.post_bytes("/files", content_type, form)?.json()?;
        let mut post = draft(place, "");
        post["file_ids"] = uploaded.file_infos.into_iter().map(|file| file.id).collect();
        api.post::<IgnoredAny>("/posts", post).map(drop)
    }

    fn download(&self, host: &dyn Host, attachment: &str) -> Result<Vec<u8>> {
        Ok(self.api(host).call("GET", &format!("/files/{}", escape(attachment)), None)?.body)
    }
}

/// Once the server has failed to look up a socket's session, it sends no events there, and only this shows it.
impl Heartbeat for Mattermost {
    const HEARTBEAT: &'static str = r#"{"seq": 1, "action": "ping"}"#;
}

/// Without `unsafe_links`, which must be a string, the server would fetch whichever address a model wrote.
fn draft(place: &Place, message: &str) -> Value {
    let root = place.thread.as_deref().unwrap_or_default();
    json!({ "channel_id": place.channel, "root_id": root, "message": message, "props": { "unsafe_links": "true" } })
}

fn message(markdown: &str) -> Result<String> {
    let silenced = silence::silenced(markdown);
    if silenced.chars().count() > Mattermost::LONGEST_POST as usize { Err(Error::TooLarge) } else { Ok(silenced) }
}

copilotd_sdk::export_chat!(Mattermost, with channels, with heartbeat);
