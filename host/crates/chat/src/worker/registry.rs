//! Starts a worker for each of a bot's rooms, and routes inputs to it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use copilotd_core::ports::chat::Reaction;
use tokio::sync::mpsc::{self, UnboundedSender};
use tracing::Instrument;

use super::RoomInput;
use crate::bot::{Bot, ReceivedMessage};
use crate::room::Room;
use crate::state::Chat;
use crate::util::lock;

/// One bot's workers, by channel.
#[derive(Default)]
pub struct RoomWorkers(Mutex<HashMap<String, UnboundedSender<RoomInput>>>);

impl RoomWorkers {
    /// Starts the room's worker if none is running.
    pub async fn send_message(&self, chat: &Arc<Chat>, bot: &Arc<Bot>, received: ReceivedMessage) {
        let channel = received.message.place.channel.clone();
        if lock(&self.0).get(&channel).is_none_or(UnboundedSender::is_closed) {
            let (span, (sender, inputs)) = (tracing::error_span!("room", %channel), mpsc::unbounded_channel());
            let room = Room::open(chat, bot, &received.message).instrument(span.clone()).await;
            tokio::spawn(super::run::serve(Arc::new(room), sender.clone(), inputs).instrument(span));
            lock(&self.0).insert(channel.clone(), sender);
        }
        self.send(&channel, RoomInput::Message(received));
    }

    pub fn send_reaction(&self, reaction: Reaction) {
        self.send(&reaction.channel.clone(), RoomInput::Reaction(reaction));
    }

    fn send(&self, channel: &str, input: RoomInput) {
        if let Some(sender) = lock(&self.0).get(channel) {
            let _ = sender.send(input);
        }
    }

    /// Returns once every worker has ended.
    pub async fn close(&self) {
        let senders = std::mem::take(&mut *lock(&self.0));
        senders.values().for_each(|sender| drop(sender.send(RoomInput::Close)));
        futures_util::future::join_all(senders.values().map(UnboundedSender::closed)).await;
    }
}
