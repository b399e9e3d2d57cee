use super::{Channels, Chat, Frame, Message, Place, Result, Socket, User};
use crate::bindings::chat::exports::copilotd::plugin::chat;
use crate::bindings::chat_channels::exports::copilotd::plugin::chat_channels;
use crate::{Error, Exported, Plugin, WasmHost};

fn load<P: Plugin>(settings: &str) -> Result<P> {
    crate::plugin::load(settings).map_err(Error::BadSettings)
}

impl<P: Chat> chat::Guest for Exported<P> {
    fn identify(settings: String) -> Result<User> {
        load::<P>(&settings)?.identify(&WasmHost)
    }

    fn connect(settings: String) -> Result<Socket> {
        load::<P>(&settings)?.connect(&WasmHost)
    }

    fn decode(settings: String, me: User, text: String) -> Result<Frame> {
        load::<P>(&settings)?.decode(&WasmHost, &me, &text)
    }

    fn direct_channels(settings: String, me: User) -> Result<Vec<String>> {
        load::<P>(&settings)?.direct_channels(&WasmHost, &me)
    }

    fn missed(settings: String, me: User, channel: String, since: u64, threads: Vec<String>) -> Result<Vec<Message>> {
        load::<P>(&settings)?.missed(&WasmHost, &me, &channel, since, &threads)
    }

    fn find_user(settings: String, id_or_name: String) -> Result<Option<User>> {
        load::<P>(&settings)?.find_user(&WasmHost, &id_or_name)
    }

    fn longest_post() -> u32 {
        P::LONGEST_POST
    }

    fn post(settings: String, place: Place, markdown: String, key: String) -> Result<String> {
        load::<P>(&settings)?.post(&WasmHost, &place, &markdown, &key)
    }

    fn edit(settings: String, channel: String, post: String, markdown: String) -> Result<()> {
        load::<P>(&settings)?.edit(&WasmHost, &channel, &post, &markdown)
    }

    fn react(settings: String, me: User, channel: String, post: String, emoji: String) -> Result<()> {
        load::<P>(&settings)?.react(&WasmHost, &me, &channel, &post, &emoji)
    }

    fn upload(settings: String, place: Place, name: String, data: Vec<u8>) -> Result<()> {
        load::<P>(&settings)?.upload(&WasmHost, &place, &name, &data)
    }

    fn download(settings: String, attachment: String) -> Result<Vec<u8>> {
        load::<P>(&settings)?.download(&WasmHost, &attachment)
    }
}

impl<P: Channels> chat_channels::Guest for Exported<P> {
    fn create_channel(settings: String, name: String, is_private: bool, members: Vec<String>) -> Result<String> {
        load::<P>(&settings)?.create_channel(&WasmHost, &name, is_private, &members)
    }
}

/// Makes a [`Chat`] the crate's component. Write `export_chat!(Mine, with channels)` if it has [`Channels`] too.
#[macro_export]
macro_rules! export_chat {
    ($plugin:ty) => {
        $crate::export_world!(AsChat<$plugin>, plugin, export_plugin_world);
        $crate::export_world!(Exported<$plugin>, chat, export_chat_world);
    };
    ($plugin:ty, with channels) => {
        $crate::export_chat!($plugin);
        $crate::export_world!(Exported<$plugin>, chat_channels, export_chat_channels_world);
    };
}
