//! Chat platforms. The host holds the socket and the tokens; a plugin says how to connect and what frames mean.

mod export;

use crate::Plugin;
pub use crate::bindings::chat::exports::copilotd::plugin::chat::{
    Attachment, Event, Frame, Message, Place, Reaction, Socket, User,
};
pub use crate::source::{Host, Request, Response, Rest, Result, escape};

/// One bot on a chat platform. Its settings are the platform's, with the bot's on top. In each method, `me` is what
/// [`Chat::identify`] returned.
pub trait Chat: Plugin {
    /// The longest post, in characters of Markdown. The host splits longer texts, and splits further after
    /// [`crate::Error::TooLarge`].
    const LONGEST_POST: u32;

    /// The bot's own account.
    fn identify(&self, host: &dyn Host) -> Result<User>;
    /// Where to open the WebSocket. The host asks before each connection.
    fn connect(&self, host: &dyn Host) -> Result<Socket>;
    /// The events in a text frame from the socket. Return no events for a frame of no interest.
    fn decode(&self, host: &dyn Host, me: &User, text: &str) -> Result<Frame>;
    /// The channels that hold only this bot and one person.
    fn direct_channels(&self, host: &dyn Host, me: &User) -> Result<Vec<String>>;
    /// The channel's messages from `since` on, oldest first. `since` is in milliseconds since the epoch, and `threads`
    /// are older threads that may have new replies.
    fn missed(&self, host: &dyn Host, me: &User, channel: &str, since: u64, threads: &[String])
    -> Result<Vec<Message>>;
    /// Finds a user by id or by handle. Never look up a text that has the form of an id as a handle, or anyone could
    /// take someone's id as their handle.
    fn find_user(&self, host: &dyn Host, id_or_name: &str) -> Result<Option<User>>;
    /// Posts a message and returns its id. The post must not notify a whole channel. `key` is the same when the host
    /// retries a post.
    fn post(&self, host: &dyn Host, place: &Place, markdown: &str, key: &str) -> Result<String>;
    fn edit(&self, host: &dyn Host, channel: &str, post: &str, markdown: &str) -> Result<()>;
    /// Adds a reaction. Adding a reaction that is already there succeeds.
    fn react(&self, host: &dyn Host, me: &User, channel: &str, post: &str, emoji: &str) -> Result<()>;
    fn upload(&self, host: &dyn Host, place: &Place, name: &str, data: &[u8]) -> Result<()>;
    fn download(&self, host: &dyn Host, attachment: &str) -> Result<Vec<u8>>;
}

/// Optional: lets the admin bot's `create_project` make channels.
pub trait Channels: Chat {
    /// Makes the channel, or finds it by its name, and adds the users with the ids in `members`. Returns the channel's
    /// id.
    fn create_channel(&self, host: &dyn Host, name: &str, is_private: bool, members: &[String]) -> Result<String>;
}

/// Optional: for a socket that can stay open and yet get no events.
pub trait Heartbeat: Chat {
    /// The frame that the host sends on a quiet socket. The server must answer it. If the answer shows that the socket
    /// no longer gets events, [`Chat::decode`] returns [`Event::Reconnect`].
    const HEARTBEAT: &'static str;
}

impl Frame {
    /// A frame with these events, and nothing to send back.
    pub fn of(events: impl IntoIterator<Item = Event>) -> Frame {
        Frame { events: events.into_iter().collect(), replies: Vec::new() }
    }
}

impl Reaction {
    /// Gives the two thumbs, which have two names each, the names that the host knows.
    pub fn standard_emoji(name: &str) -> &str {
        match name {
            "thumbsup" => "+1",
            "thumbsdown" => "-1",
            other => other,
        }
    }
}
