//! Drops what a bot hears from people without access, and hands the rest to a room or to a session.

use std::sync::Arc;
use std::time::Instant;

use copilotd_core::ports::chat::{Message, Reaction};
use tokio::sync::mpsc;

use crate::access::{self, Directory};
use crate::hub::Hub;
use crate::room::{self, Command, Input};
use crate::{Bot, lock, logged, sessions};

pub enum Heard {
    Message(Arrival),
    Reaction(Reaction),
}

pub struct Arrival {
    pub message: Message,
    /// `None` for one that was missed when it was written.
    pub heard_at: Option<Instant>,
}

pub async fn serve(hub: &Arc<Hub>, bot: &Arc<Bot>, mut waiting: mpsc::Receiver<Heard>) {
    let mut settings = hub.settings.clone();
    // Handles are looked up as soon as they are listed, before anyone can change theirs.
    settings.mark_changed();
    loop {
        let heard = tokio::select! {
            Some(heard) = waiting.recv() => Some(heard),
            Ok(()) = settings.changed() => None,
            else => return,
        };
        let config = &hub.settings().config;
        let (directory, levels) = (Directory::of(hub, bot, config).await, access::levels(config, bot));
        let admits = |user_id: &str| {
            let is_admitted = directory.admits(&levels, user_id);
            if !is_admitted {
                tracing::debug!("{}: ignored the user {}, who has no access", bot.key(), crate::code(user_id));
            }
            is_admitted
        };
        match heard {
            Some(Heard::Message(Arrival { message, heard_at })) => {
                let is_served = message.is_direct || hub.channel(bot, &message.place.channel).is_some();
                let is_command = Command::parse(&message.text).is_some();
                if let Some(session) = sessions::of_thread(hub, bot, &message.place).filter(|_| !is_command) {
                    let may_reply = |users: &[String]| {
                        directory.lists(users, &message.user_id) && !directory.blocks(&levels, &message.user_id)
                    };
                    sessions::take_reply(hub, bot, session, &message, may_reply).await;
                } else if is_served && admits(&message.user_id) {
                    room::enter(hub, bot, &message).await.send(Input::Message(Arrival { message, heard_at }));
                    continue;
                }
                logged(hub.store.settle(&bot.key(), &message).await);
            }
            Some(Heard::Reaction(reaction)) => {
                let door = lock(&hub.rooms).get(&(bot.key(), reaction.channel.clone())).cloned();
                let is_own = bot.me().await.is_ok_and(|me| me.id == reaction.user_id);
                if let Some(door) = door.filter(|_| !is_own && admits(&reaction.user_id)) {
                    door.send(Input::Reaction(reaction));
                }
            }
            None => {}
        }
    }
}
