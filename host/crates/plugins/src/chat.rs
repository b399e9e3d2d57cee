//! A chat plugin, with one bot's settings and what the host has granted it.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use copilotd_core::Timestamp;
use copilotd_core::ports::chat::{
    Attachment, ChatAddress, Error, Event, Message, Platform, PostReaction, Result, Socket, User,
};
use copilotd_core::text::one_line;
use serde_json::{Map, Value};

use crate::bindings::exported::{chat, chat_channels, chat_heartbeat};
use crate::bindings::imported::types;
use crate::host::{CallPurpose, Grants, WebSocket};
use crate::runtime::call_export;
use crate::{Plugin, PluginSetupError};

const MAX_ERROR_CHARS: usize = 1000;

#[derive(Clone)]
pub struct WasmChat {
    plugin: Plugin,
    settings: String,
    grants: Arc<Grants>,
}

/// A bot's open WebSocket.
struct ChatConnection {
    chat: WasmChat,
    me: chat::User,
    socket: WebSocket,
    /// What to send back once the latest frame's events are stored.
    replies: Vec<String>,
}

impl Plugin {
    /// Relative paths in the settings start at `base`.
    pub async fn into_chat(
        self,
        settings: Map<String, Value>,
        base: &Path,
    ) -> std::result::Result<WasmChat, PluginSetupError> {
        let (settings, mut grants) = self.grant(settings, base, None).await?;
        grants.http.carries_files = true;
        Ok(WasmChat { plugin: self, settings, grants: Arc::new(grants) })
    }
}

/// Calls one exported function, with the settings before the given arguments.
macro_rules! ask {
    ($chat:expr, $interface:ident::$function:ident($($argument:expr),*)) => {{
        let WasmChat { plugin: Plugin { compiled, .. }, settings, grants } = $chat;
        let purpose = CallPurpose::Granted(grants.clone());
        let outcome = call_export!(compiled, purpose, $interface::$function(settings $(, $argument)*));
        outcome.await.map_err(transient)?.map_err(|error| $chat.port_error(error))
    }};
}

fn transient(error: anyhow::Error) -> Error {
    Error::Transient(format!("{error:#}"))
}

impl WasmChat {
    fn port_error(&self, error: types::Error) -> Error {
        use types::Error::*;
        match error {
            RateLimited(until) => Error::RateLimited { until: self.grants.http.gate.close(until) },
            TooLarge => Error::TooLarge,
            // A refused token is transient too: the next request reads the token again, which may have been renewed.
            Transient(why) | Other(why) | Unauthorised(why) => Error::Transient(one_line(&why, MAX_ERROR_CHARS)),
            NotVisible(why) | Rejected(why) | BadSettings(why) => Error::Refused(one_line(&why, MAX_ERROR_CHARS)),
            Gone | Moved(_) => Error::Refused("it is no longer there".into()),
        }
    }

    pub(crate) async fn decode(&self, me: &User, text: &str) -> Result<Vec<Event>> {
        Ok(ask!(self, chat::call_decode(&me.into(), text))?.events.into_iter().filter_map(event).collect())
    }
}

#[async_trait]
impl Platform for WasmChat {
    async fn identify(&self) -> Result<User> {
        ask!(self, chat::call_identify()).map(User::from)
    }

    async fn connect(&self, me: &User) -> Result<Box<dyn Socket>> {
        let chat::Socket { url, credential } = ask!(self, chat::call_connect())?;
        let mut socket = WebSocket::open(&self.grants.http, &url, credential.as_deref()).await.map_err(transient)?;
        if self.plugin.manifest.interfaces.contains(&"chat-heartbeat") {
            let frame = call_export!(self.plugin.compiled, CallPurpose::Inspection, chat_heartbeat::call_heartbeat());
            socket.heartbeat = frame.await.map_err(transient)?.into();
        }
        Ok(Box::new(ChatConnection { chat: self.clone(), me: me.into(), socket, replies: Vec::new() }))
    }

    async fn direct_channels(&self, me: &User) -> Result<Vec<String>> {
        ask!(self, chat::call_direct_channels(&me.into()))
    }

    async fn missed(&self, me: &User, channel: &str, since: Timestamp, threads: &[String]) -> Result<Vec<Message>> {
        let found = ask!(self, chat::call_missed(&me.into(), channel, since.0.try_into().unwrap_or(0), threads))?;
        Ok(found.into_iter().map(Message::from).collect())
    }

    async fn find_user(&self, id_or_name: &str) -> Result<Option<User>> {
        Ok(ask!(self, chat::call_find_user(id_or_name))?.map(User::from))
    }

    async fn longest_post(&self) -> Result<usize> {
        let length = call_export!(self.plugin.compiled, CallPurpose::Inspection, chat::call_longest_post());
        Ok(length.await.map_err(transient)? as usize)
    }

    async fn post(&self, place: &ChatAddress, markdown: &str, key: &str) -> Result<String> {
        ask!(self, chat::call_post(&place.into(), markdown, key)).inspect(|_| self.grants.http.gate.succeeded())
    }

    async fn edit(&self, channel: &str, post: &str, markdown: &str) -> Result<()> {
        ask!(self, chat::call_edit(channel, post, markdown))
    }

    async fn react(&self, me: &User, channel: &str, post: &str, emoji: &str) -> Result<()> {
        ask!(self, chat::call_react(&me.into(), channel, post, emoji))
    }

    async fn upload(&self, place: &ChatAddress, name: &str, data: &[u8]) -> Result<()> {
        ask!(self, chat::call_upload(&place.into(), name, data))
    }

    async fn download(&self, attachment: &str) -> Result<Vec<u8>> {
        ask!(self, chat::call_download(attachment))
    }

    async fn create_channel(&self, name: &str, is_private: bool, members: &[String]) -> Result<String> {
        if !self.plugin.manifest.interfaces.contains(&"chat-channels") {
            return Err(Error::Refused(format!("the plugin `{}` cannot make channels", self.plugin.manifest.name)));
        }
        ask!(self, chat_channels::call_create_channel(name, is_private, members))
    }

    fn secrets(&self) -> Vec<String> {
        self.grants.http.secrets()
    }
}

#[async_trait]
impl Socket for ChatConnection {
    async fn next(&mut self) -> Result<Vec<Event>> {
        let Some(text) = self.socket.receive().await.map_err(transient)? else { return Ok(Vec::new()) };
        let (chat, me) = (&self.chat, &self.me);
        let frame = ask!(chat, chat::call_decode(me, &text))?;
        self.replies = frame.replies;
        Ok(frame.events.into_iter().filter_map(event).collect())
    }

    async fn acknowledge(&mut self) -> Result<()> {
        for reply in std::mem::take(&mut self.replies) {
            self.socket.send(reply.into()).await.map_err(transient)?;
        }
        Ok(())
    }
}

fn event(from_plugin: chat::Event) -> Option<Event> {
    Some(match from_plugin {
        chat::Event::Ready => Event::Ready,
        chat::Event::Reconnect => Event::Reconnect,
        chat::Event::Message(message) => Event::Message(message.into()),
        chat::Event::Reaction(chat::Reaction { channel, post, user_id, emoji }) => {
            Event::Reaction(PostReaction { channel, post, user_id, emoji })
        }
        chat::Event::Other(_) => return None,
    })
}

impl From<chat::Message> for Message {
    fn from(from_plugin: chat::Message) -> Message {
        let attachment = |chat::Attachment { id, name, size }| Attachment { id, name, size };
        Message {
            id: from_plugin.id,
            place: ChatAddress { channel: from_plugin.place.channel, thread: from_plugin.place.thread },
            user_id: from_plugin.user_id,
            text: from_plugin.text,
            mentions_me: from_plugin.mentions_me,
            is_direct: from_plugin.is_direct,
            attachments: from_plugin.attachments.into_iter().map(attachment).collect(),
            time: Timestamp(from_plugin.time.try_into().unwrap_or(i64::MAX)),
        }
    }
}

impl From<chat::User> for User {
    fn from(chat::User { id, name }: chat::User) -> User {
        User { id, name: one_line(&name, 100) }
    }
}

impl From<&User> for chat::User {
    fn from(user: &User) -> chat::User {
        chat::User { id: user.id.clone(), name: user.name.clone() }
    }
}

impl From<&ChatAddress> for chat::Place {
    fn from(place: &ChatAddress) -> chat::Place {
        chat::Place { channel: place.channel.clone(), thread: place.thread.clone() }
    }
}
