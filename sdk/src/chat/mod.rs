//! Chat platforms. The host holds the socket and the tokens; a plugin says how to connect and what frames mean.

mod export;

use crate::Plugin;
pub use crate::bindings::chat::exports::copilotd::plugin::chat::{
    Attachment, Event, Frame, Message, Place, Reaction, Socket, User,
};
pub use crate::source::{Host, Request, Response, Rest, Result, escape};

/// One bot. Its settings are the platform's with the bot's on top, and `me` is what [`Chat::identify`] returned.
pub trait Chat: Plugin {
    /// In characters of Markdown. The host splits longer texts, and splits further after [`crate::Error::TooLarge`].
    const LONGEST_POST: u32;

    fn identify(&self, host: &dyn Host) -> Result<User>;
    /// Asked before each connection.
    fn connect(&self, host: &dyn Host) -> Result<Socket>;
    /// What a text frame means. One that is of no interest has no events.
    fn decode(&self, host: &dyn Host, me: &User, text: &str) -> Result<Frame>;
    /// The channels that hold only this bot and one person.
    fn direct_channels(&self, host: &dyn Host, me: &User) -> Result<Vec<String>>;
    /// From `since` on, in milliseconds since the epoch, oldest first. `threads` may have new replies.
    fn missed(&self, host: &dyn Host, me: &User, channel: &str, since: u64, threads: &[String])
    -> Result<Vec<Message>>;
    /// A text that has the form of an id must never be looked up as a handle, or anyone could take it as theirs.
    fn find_user(&self, host: &dyn Host, id_or_name: &str) -> Result<Option<User>>;
    /// Returns the post's id. It must not notify a whole channel. `key` is the same when a post is tried again.
    fn post(&self, host: &dyn Host, place: &Place, markdown: &str, key: &str) -> Result<String>;
    fn edit(&self, host: &dyn Host, channel: &str, post: &str, markdown: &str) -> Result<()>;
    /// Adding one that is already there succeeds.
    fn react(&self, host: &dyn Host, me: &User, channel: &str, post: &str, emoji: &str) -> Result<()>;
    fn upload(&self, host: &dyn Host, place: &Place, name: &str, data: &[u8]) -> Result<()>;
    fn download(&self, host: &dyn Host, attachment: &str) -> Result<Vec<u8>>;
}

/// Optional, for the admin bot's `create_project`.
pub trait Channels: Chat {
    /// Makes a channel, or finds the one of that name, and adds the users with these ids. Returns its id.
    fn create_channel(&self, host: &dyn Host, name: &str, is_private: bool, members: &[String]) -> Result<String>;
}

impl Frame {
    /// With nothing to send back.
    pub fn of(events: impl IntoIterator<Item = Event>) -> Frame {
        Frame { events: events.into_iter().collect(), replies: Vec::new() }
    }
}
