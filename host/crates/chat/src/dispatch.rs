//! Drops messages from people without access, and hands the rest to a room or to a session.

use std::sync::Arc;

use copilotd_core::ports::chat::Reaction;
use tokio::sync::mpsc;

use crate::access::{self, UserDirectory};
use crate::bot::{Bot, ReceivedMessage};
use crate::sessions;
use crate::state::Chat;
use crate::util::{code, ok_or_log};
use crate::worker::{ChatCommand, RoomWorkers};

pub enum InboundEvent {
    Message(ReceivedMessage),
    Reaction(Reaction),
}

pub async fn serve(chat: &Arc<Chat>, bot: &Arc<Bot>, workers: &RoomWorkers, mut waiting: mpsc::Receiver<InboundEvent>) {
    let mut settings = chat.settings.clone();
    // Handles are looked up as soon as they are listed, before anyone can change theirs.
    settings.mark_changed();
    loop {
        let inbound = tokio::select! {
            Some(inbound) = waiting.recv() => Some(inbound),
            Ok(()) = settings.changed() => None,
            else => return,
        };
        let config = &chat.settings().config;
        let (directory, levels) = (UserDirectory::of(chat, bot, config).await, access::levels(config, bot));
        let admits = |user_id: &str| {
            let is_admitted = directory.admits(&levels, user_id);
            if !is_admitted {
                tracing::debug!("ignored the user {}, who has no access", code(user_id));
            }
            is_admitted
        };
        match inbound {
            Some(InboundEvent::Message(received)) => {
                let message = &received.message;
                let is_command = ChatCommand::parse(&message.text).is_some();
                if let Some(session) = sessions::of_thread(chat, bot, &message.place).filter(|_| !is_command) {
                    let may_reply = |users: &[String]| {
                        directory.lists(users, &message.user_id) && !directory.blocks(&levels, &message.user_id)
                    };
                    sessions::forward_reply(chat, bot, session, message, may_reply).await;
                } else if chat.serves(bot, message) && admits(&message.user_id) {
                    workers.send_message(chat, bot, received).await;
                    continue;
                }
                ok_or_log(chat.store.mark_handled(&bot.key(), message).await);
            }
            Some(InboundEvent::Reaction(reaction)) => {
                let is_own = bot.me().await.is_ok_and(|me| me.id == reaction.user_id);
                if !is_own && admits(&reaction.user_id) {
                    workers.send_reaction(reaction);
                }
            }
            None => {}
        }
    }
}
