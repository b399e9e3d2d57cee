//! The chat platform Slack, through its Web API and Socket Mode.

mod api;
mod channels;
mod files;
mod history;
mod inbound;
mod mrkdwn;
mod socket;
mod wire;

use copilotd_sdk::chat::{Chat, Frame, Host, Message, Place, Result, Socket, User};
use copilotd_sdk::{Capability, Credential, Error, Plugin, Server};
use serde::Deserialize;

use crate::api::Api;
use crate::wire::{Account, Channel, SLACKBOT};

const URL: &str = "https://slack.com";
const FILES_URL: &str = "https://files.slack.com";
/// On Enterprise Grid, the server for files redirects to this one.
const FILES_ORIGIN_URL: &str = "https://files-origin.slack.com";
/// Beyond this length Slack refuses an edit, and may split a new message.
const MAX_BYTES: usize = 4000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Slack {
    url: Option<String>,
    files_url: Option<String>,
    files_origin_url: Option<String>,
}

impl Plugin for Slack {
    const NAME: &'static str = "slack";
    const SETTINGS_SCHEMA: &'static str = r#"{"type": "object", "required": ["token", "appToken"], "properties": {
        "token": {"description": "A secret: the bot token, which begins with xoxb-"},
        "appToken": {"description": "A secret: the app-level token (xapp-), with the scope connections:write"},
        "url": {"type": "string", "default": "https://slack.com", "description": "The address of Slack"},
        "filesUrl": {"type": "string", "default": "https://files.slack.com", "description": "Its server for files"},
        "filesOriginUrl": {"type": "string", "default": "https://files-origin.slack.com",
            "description": "Its second server for files, on Enterprise Grid"}}}"#;

    fn capabilities() -> Vec<Capability> {
        let server = |(setting, default, secret): (&str, &str, &str)| {
            let credential = Some(Credential::bearer(secret));
            Capability::Server(Server { setting: Some(setting.into()), default: Some(default.into()), credential })
        };
        let files = [("filesUrl", FILES_URL, "token"), ("filesOriginUrl", FILES_ORIGIN_URL, "token")];
        [("url", URL, "token"), ("url", URL, "appToken")].into_iter().chain(files).map(server).collect()
    }
}

impl Slack {
    fn api<'a>(&self, host: &'a dyn Host) -> Api<'a> {
        let url = self.url.as_deref().unwrap_or(URL).trim().trim_end_matches('/');
        let (scheme, rest) = url.split_once("://").unwrap_or(("https", url));
        Api { host, base: format!("{scheme}://{}/api", rest.trim_end_matches("/api")), credential: "token" }
    }
}

impl Chat for Slack {
    /// This is below `MAX_BYTES`, to leave room for HTML entities.
    const LONGEST_POST: u32 = 3800;

    fn identify(&self, host: &dyn Host) -> Result<User> {
        let answer = self.api(host).call("auth.test", &[])?;
        Ok(User { id: answer.field("user_id")?, name: answer.field("user")? })
    }

    /// The address holds a ticket, so the handshake needs no token.
    fn connect(&self, host: &dyn Host) -> Result<Socket> {
        let api = Api { credential: "appToken", ..self.api(host) };
        Ok(Socket { url: api.call("apps.connections.open", &[])?.field("url")?, credential: None })
    }

    fn decode(&self, _: &dyn Host, me: &User, text: &str) -> Result<Frame> {
        socket::frame(me, text)
    }

    fn direct_channels(&self, host: &dyn Host, _: &User) -> Result<Vec<String>> {
        let all: Vec<Channel> =
            self.api(host).list_in_workspaces("conversations.list", &[("types", "im")], "channels", |_| false)?;
        Ok(all.into_iter().filter(|channel| channel.user != SLACKBOT).map(|channel| channel.id).collect())
    }

    fn missed(
        &self,
        host: &dyn Host,
        me: &User,
        channel: &str,
        since: u64,
        threads: &[String],
    ) -> Result<Vec<Message>> {
        history::missed(&self.api(host), me, channel, since, threads)
    }

    fn find_user(&self, host: &dyn Host, id_or_name: &str) -> Result<Option<User>> {
        let (api, wanted) = (self.api(host), id_or_name.trim_start_matches('@'));
        if is_user_id(wanted) {
            let answer = api.call("users.info", &[("user", &wanted.to_ascii_uppercase())])?;
            return if answer.is("user_not_found") {
                Ok(None)
            } else {
                answer.field::<Account>("user").map(|user| Some(user.into()))
            };
        }
        let is_wanted = |user: &Account| user.name.to_lowercase() == wanted.to_lowercase();
        let users = api.list_in_workspaces("users.list", &[], "members", |users| users.iter().any(is_wanted))?;
        Ok(users.into_iter().find(is_wanted).map(User::from))
    }

    /// Slack has no key for retries. Previews are off, since Slack would fetch whichever address a model wrote.
    fn post(&self, host: &dyn Host, place: &Place, markdown: &str, _: &str) -> Result<String> {
        let text = text(markdown)?;
        let mut arguments = vec![("channel", &*place.channel), ("text", &text), ("parse", "none")];
        arguments.extend([("unfurl_links", "false"), ("unfurl_media", "false")]);
        arguments.extend(place.thread.as_deref().map(|thread| ("thread_ts", thread)));
        self.api(host).call("chat.postMessage", &arguments)?.field("ts")
    }

    fn edit(&self, host: &dyn Host, channel: &str, post: &str, markdown: &str) -> Result<()> {
        let arguments = [("channel", channel), ("ts", post), ("text", &text(markdown)?), ("parse", "none")];
        self.api(host).call("chat.update", &arguments)?.succeeded(&[])
    }

    fn react(&self, host: &dyn Host, _: &User, channel: &str, post: &str, emoji: &str) -> Result<()> {
        let arguments = [("channel", channel), ("timestamp", post), ("name", emoji)];
        self.api(host).call("reactions.add", &arguments)?.succeeded(&["already_reacted"])
    }

    fn upload(&self, host: &dyn Host, place: &Place, name: &str, data: &[u8]) -> Result<()> {
        files::upload(&self.api(host), place, name, data)
    }

    fn download(&self, host: &dyn Host, attachment: &str) -> Result<Vec<u8>> {
        let origin = self.files_origin_url.as_deref().unwrap_or(FILES_ORIGIN_URL);
        files::download(&self.api(host), [self.files_url.as_deref().unwrap_or(FILES_URL), origin], attachment)
    }
}

/// An id in small letters must have a digit in second place, or `webmaster` would count as an id.
fn is_user_id(text: &str) -> bool {
    let Some(rest) = text.strip_prefix(['U', 'W', 'u', 'w']) else { return false };
    let is_marked = text == text.to_ascii_uppercase() || rest.starts_with(|c: char| c.is_ascii_digit());
    is_marked && rest.len() >= 8 && rest.chars().all(|c| c.is_ascii_alphanumeric())
}

fn text(markdown: &str) -> Result<String> {
    Some(mrkdwn::render(markdown)).filter(|text| text.len() <= MAX_BYTES).ok_or(Error::TooLarge)
}

copilotd_sdk::export_chat!(Slack, with channels);
