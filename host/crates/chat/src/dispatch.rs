//! Drops messages from people without access, and hands the rest to a room or to a session.

use std::sync::Arc;

use tokio::sync::mpsc;

use crate::access::BotAccess;
use crate::bot::{Bot, InboundEvent};
use crate::sessions;
use crate::state::Chat;
use crate::util::{code, ok_or_log};
use crate::worker::{ChatCommand, RoomWorkers};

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
        let access = BotAccess::of(chat, bot).await;
        let admits = |user_id: &str| {
            let is_admitted = access.admits(user_id);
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
                    sessions::forward_reply(chat, bot, session, message, &access).await;
                } else if chat.serves(bot, message) && admits(&message.user_id) {
                    workers.send_message(chat, bot, received).await;
                    continue;
                }
                ok_or_log(chat.store.mark_handled(&bot.key(), message).await);
            }
            Some(InboundEvent::Reaction(reaction)) => {
                let is_own = bot.me().await.is_ok_and(|me| me.id == reaction.user_id);
                if !is_own && admits(&reaction.user_id) {
                    workers.send(&reaction.channel.clone(), InboundEvent::Reaction(reaction));
                }
            }
            None => {}
        }
    }
}
