//! Connects the chat traits to the generated bindings.

use super::{Channels, Chat, Frame, Heartbeat, Message, Place, Result, Socket, User};
use crate::bindings::chat::exports::copilotd::plugin::chat;
use crate::bindings::chat_channels::exports::copilotd::plugin::chat_channels;
use crate::bindings::chat_heartbeat::exports::copilotd::plugin::chat_heartbeat;
use crate::plugin::forward;
use crate::{Exported, WasmHost};

impl<P: Chat> chat::Guest for Exported<P> {
    forward! {
        identify() -> User => identify(&WasmHost);
        connect() -> Socket => connect(&WasmHost);
        decode(me: User, text: String) -> Frame => decode(&WasmHost, &me, &text);
        direct_channels(me: User) -> Vec<String> => direct_channels(&WasmHost, &me);
        missed(me: User, channel: String, since: u64, threads: Vec<String>) -> Vec<Message>
            => missed(&WasmHost, &me, &channel, since, &threads);
        find_user(id_or_name: String) -> Option<User> => find_user(&WasmHost, &id_or_name);
        post(place: Place, markdown: String, key: String) -> String => post(&WasmHost, &place, &markdown, &key);
        edit(channel: String, post: String, markdown: String) -> () => edit(&WasmHost, &channel, &post, &markdown);
        react(me: User, channel: String, post: String, emoji: String) -> ()
            => react(&WasmHost, &me, &channel, &post, &emoji);
        upload(place: Place, name: String, data: Vec<u8>) -> () => upload(&WasmHost, &place, &name, &data);
        download(attachment: String) -> Vec<u8> => download(&WasmHost, &attachment);
    }

    fn longest_post() -> u32 {
        P::LONGEST_POST
    }
}

impl<P: Channels> chat_channels::Guest for Exported<P> {
    forward! {
        create_channel(name: String, is_private: bool, members: Vec<String>) -> String
            => create_channel(&WasmHost, &name, is_private, &members);
    }
}

impl<P: Heartbeat> chat_heartbeat::Guest for Exported<P> {
    fn heartbeat() -> String {
        P::HEARTBEAT.into()
    }
}

/// Makes a [`Chat`] the crate's component. Write `export_chat!(Mine, with channels, with heartbeat)` for those of
/// [`Channels`] and [`Heartbeat`] that it has too.
#[macro_export]
macro_rules! export_chat {
    (@with $plugin:ty, channels) => {
        $crate::export_world!(Exported<$plugin>, chat_channels, export_chat_channels_world);
    };
    (@with $plugin:ty, heartbeat) => {
        $crate::export_world!(Exported<$plugin>, chat_heartbeat, export_chat_heartbeat_world);
    };
    ($plugin:ty $(, with $part:ident)*) => {
        $crate::export_world!(AsChat<$plugin>, plugin, export_plugin_world);
        $crate::export_world!(Exported<$plugin>, chat, export_chat_world);
        $($crate::export_chat!(@with $plugin, $part);)*
    };
}
