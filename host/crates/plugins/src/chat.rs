//! A chat plugin, with one bot's settings and what the host has granted it.

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use copilotd_core::Timestamp;
use copilotd_core::ports::chat::{Attachment, Error, Event, Message, Place, Platform, Reaction, Result, Socket, User};
use copilotd_core::text::one_line;
use serde_json::{Map, Value};

use crate::bindings::exported::{chat, chat_channels};
use crate::bindings::imported::types;
use crate::host::{Context, Grants, WebSocket};
use crate::{Fault, Plugin};

const LONGEST_MESSAGE: usize = 1000;

#[derive(Clone)]
pub struct WasmChat {
    plugin: Plugin,
    settings: String,
    grants: Arc<Grants>,
}

struct Connection {
    chat: WasmChat,
    me: chat::User,
    socket: WebSocket,
    replies: Vec<String>,
}

impl Plugin {
    /// Relative paths in the settings start at `base`.
    pub async fn into_chat(self, settings: Map<String, Value>, base: &Path) -> std::result::Result<WasmChat, Fault> {
        let (settings, mut grants) = self.grant(settings, base, None).await?;
        grants.http.carries_files = true;
        Ok(WasmChat { plugin: self, settings, grants: Arc::new(grants) })
    }
}

/// Calls one exported function, with the settings before the given arguments.
macro_rules! ask {
    ($chat:expr, $interface:ident::$function:ident($($argument:expr),*)) => {{
        let WasmChat { plugin: Plugin { compiled, .. }, settings, grants } = $chat;
        let outcome = compiled.call(Context::Granted(grants.clone()), async |store, instance| {
            let guest = $interface::GuestIndices::new(&compiled.instance)?.load(&mut *store, &instance)?;
            guest.$function(&mut *store, settings, $($argument),*).await
        });
        outcome.await.map_err(Error::Transient)?.map_err(|error| $chat.failure(error))
    }};
}

impl WasmChat {
    fn failure(&self, error: types::Error) -> Error {
        use types::Error as Said;
        match error {
            Said::RateLimited(until) => Error::RateLimited { until: self.grants.http.gate.close(until) },
            Said::TooLarge => Error::TooLarge,
            // The token is read again, and may have been renewed.
            Said::Transient(why) | Said::Other(why) | Said::Unauthorised(why) => {
                Error::Transient(one_line(&why, LONGEST_MESSAGE))
            }
            Said::NotVisible(why) | Said::Rejected(why) | Said::BadSettings(why) => {
                Error::Refused(one_line(&why, LONGEST_MESSAGE))
            }
            Said::Gone | Said::Moved(_) => Error::Refused("it is no longer there".into()),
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
        let socket = WebSocket::open(&self.grants.http, &url, credential.as_deref()).await.map_err(Error::Transient)?;
        Ok(Box::new(Connection { chat: self.clone(), me: me.into(), socket, replies: Vec::new() }))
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
        let compiled = &self.plugin.compiled;
        let asking = compiled.call(Context::Nothing, async |store, instance| {
            chat::GuestIndices::new(&compiled.instance)?.load(&mut *store, &instance)?.call_longest_post(store).await
        });
        Ok(asking.await.map_err(Error::Transient)? as usize)
    }

    async fn post(&self, place: &Place, markdown: &str, key: &str) -> Result<String> {
        ask!(self, chat::call_post(&place.into(), markdown, key)).inspect(|_| self.grants.http.gate.succeeded())
    }

    async fn edit(&self, channel: &str, post: &str, markdown: &str) -> Result<()> {
        ask!(self, chat::call_edit(channel, post, markdown))
    }

    async fn react(&self, me: &User, channel: &str, post: &str, emoji: &str) -> Result<()> {
        ask!(self, chat::call_react(&me.into(), channel, post, emoji))
    }

    async fn upload(&self, place: &Place, name: &str, data: &[u8]) -> Result<()> {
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
impl Socket for Connection {
    async fn next(&mut self) -> Result<Vec<Event>> {
        let Some(text) = self.socket.receive().await.map_err(Error::Transient)? else { return Ok(Vec::new()) };
        let (chat, me) = (&self.chat, &self.me);
        let frame = ask!(chat, chat::call_decode(me, &text))?;
        self.replies = frame.replies;
        Ok(frame.events.into_iter().filter_map(event).collect())
    }

    async fn acknowledge(&mut self) -> Result<()> {
        for reply in std::mem::take(&mut self.replies) {
            self.socket.send(reply).await.map_err(Error::Transient)?;
        }
        Ok(())
    }
}

fn event(said: chat::Event) -> Option<Event> {
    Some(match said {
        chat::Event::Ready => Event::Ready,
        chat::Event::Reconnect => Event::Reconnect,
        chat::Event::Message(message) => Event::Message(message.into()),
        chat::Event::Reaction(chat::Reaction { channel, post, user_id, emoji }) => {
            Event::Reaction(Reaction { channel, post, user_id, emoji })
        }
        chat::Event::Other(_) => return None,
    })
}

impl From<chat::Message> for Message {
    fn from(said: chat::Message) -> Message {
        let attachment = |chat::Attachment { id, name, size }| Attachment { id, name, size };
        Message {
            id: said.id,
            place: Place { channel: said.place.channel, thread: said.place.thread },
            user_id: said.user_id,
            text: said.text,
            mentions_me: said.mentions_me,
            is_direct: said.is_direct,
            attachments: said.attachments.into_iter().map(attachment).collect(),
            time: Timestamp(said.time.try_into().unwrap_or(i64::MAX)),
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

impl From<&Place> for chat::Place {
    fn from(place: &Place) -> chat::Place {
        chat::Place { channel: place.channel.clone(), thread: place.thread.clone() }
    }
}
