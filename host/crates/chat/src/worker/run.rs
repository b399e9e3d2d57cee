//! Starts a worker for each of a bot's rooms. Its loop takes messages and Copilot's events one at a time.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use copilotd_config::chat::TriggerMode;
use parking_lot::Mutex;
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::time::Instant;
use tracing::Instrument;

use super::command::ChatCommand;
use super::{RoomInput, RoomWorker};
use crate::access::BotAccess;
use crate::bot::{Bot, InboundEvent, ReceivedMessage};
use crate::room::Room;
use crate::state::Chat;

const MAX_QUEUED: usize = 100;
/// An idle conversation is closed to end its MCP servers and background commands. The next message reopens it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(12 * 60 * 60);

/// One bot's workers, by channel.
#[derive(Default)]
pub struct RoomWorkers(Mutex<HashMap<String, UnboundedSender<RoomInput>>>);

impl RoomWorkers {
    /// Starts the room's worker if none is running.
    pub async fn send_message(&self, chat: &Arc<Chat>, bot: &Arc<Bot>, received: ReceivedMessage) {
        let channel = received.message.place.channel.clone();
        if self.0.lock().get(&channel).is_none_or(UnboundedSender::is_closed) {
            let (span, (sender, inputs)) = (tracing::error_span!("room", %channel), mpsc::unbounded_channel());
            let room = Room::open(chat, bot, &received.message).instrument(span.clone()).await;
            tokio::spawn(serve(Arc::new(room), sender.clone(), inputs).instrument(span));
            self.0.lock().insert(channel.clone(), sender);
        }
        self.send(&channel, InboundEvent::Message(received));
    }

    pub fn send(&self, channel: &str, event: InboundEvent) {
        if let Some(sender) = self.0.lock().get(channel) {
            let _ = sender.send(RoomInput::Inbound(event));
        }
    }

    /// Returns once every worker has ended.
    pub async fn close(&self) {
        let senders = std::mem::take(&mut *self.0.lock());
        senders.values().for_each(|sender| drop(sender.send(RoomInput::Close)));
        futures_util::future::join_all(senders.values().map(UnboundedSender::closed)).await;
    }
}

async fn serve(room: Arc<Room>, sender: UnboundedSender<RoomInput>, mut inputs: UnboundedReceiver<RoomInput>) {
    let queue = VecDeque::new();
    let mut worker =
        RoomWorker { room, sender, conversation: None, turn: None, fallback: None, token_usage: None, queue };
    loop {
        let idle_deadline = worker.conversation.as_ref().map(|_| Instant::now() + IDLE_TIMEOUT);
        let deadline = worker.turn.as_ref().map_or(idle_deadline, |turn| turn.deadline);
        tokio::select! {
            biased;
            Some(event) = async { Some(worker.conversation.as_mut()?.events.recv().await) } => match event {
                Some(event) => worker.on_event(event).await,
                None => worker.recover().await,
            },
            input = inputs.recv() => match input.unwrap_or(RoomInput::Close) {
                RoomInput::Inbound(InboundEvent::Message(received)) => worker.on_message(received).await,
                RoomInput::Inbound(InboundEvent::Reaction(reaction)) => worker.room.prompts.react(&reaction),
                RoomInput::Delivered if worker.turn.is_some() => {}
                RoomInput::Delivered => worker.room.update_record(|record| record.unfinished_turn = None).await,
                RoomInput::Close => return worker.shut_down(inputs).await,
            },
            () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                if worker.close().await {
                    worker.room.say("I have stopped, since this went past `maxRunMinutes`. Tell me if I should go on.");
                }
            }
        }
        while worker.turn.is_none()
            && let Some(received) = worker.queue.pop_front()
        {
            let (Room { chat, bot, .. }, message) = (&*worker.room, &received.message);
            // Access may have been withdrawn while the message waited.
            match chat.serves(bot, message) && BotAccess::of(chat, bot).await.admits(&message.user_id) {
                true => worker.on_message(received).await,
                false => worker.settle(message).await,
            }
        }
    }
}

impl RoomWorker {
    async fn on_message(&mut self, received: ReceivedMessage) {
        let (room, message, is_live) = (self.room.clone(), &received.message, received.received_at.is_some());
        let is_addressed = message.mentions_me || room.preferences().trigger_mode == Some(TriggerMode::All);
        let is_blank = message.text.trim().is_empty();
        let is_empty = is_blank && message.attachments.is_empty() && !message.mentions_me;
        let is_same_exchange =
            room.place() == room.place_of_reply(message) || room.speaker().as_ref() == Some(&message.user_id);
        let is_urgent = |command: &ChatCommand| matches!(command.name, "stop" | "approve" | "deny" | "always");
        match ChatCommand::parse(&message.text) {
            Some(command) if is_live || self.turn.is_none() || is_urgent(&command) => {
                self.settle(message).await;
                let reply = self.execute(&command, &received).await;
                room.reply(message, reply.unwrap_or_else(|error| format!("{error:#}")));
            }
            Some(_) => self.enqueue(received).await,
            None if !is_blank && room.prompts.answer_in_words(&received, is_addressed) => self.settle(message).await,
            None if !is_addressed || is_empty => self.settle(message).await,
            None if self.turn.is_some() && !(is_live && is_same_exchange) => self.enqueue(received).await,
            None => self.send_to_agent(message).await,
        }
    }

    async fn enqueue(&mut self, received: ReceivedMessage) {
        if self.queue.len() < MAX_QUEUED {
            self.room.react(&received.message.id, "eyes");
            return self.queue.push_back(received);
        }
        self.room.reply(&received.message, "Too many messages are waiting for me. Send this one again later.");
        self.settle(&received.message).await;
    }

    /// An unfinished turn stays on record, and is reported at the next start.
    async fn shut_down(mut self, mut inputs: UnboundedReceiver<RoomInput>) {
        let is_delivering = self.turn.is_none() && self.room.record().unfinished_turn.is_some();
        self.close().await;
        if is_delivering {
            while inputs.recv().await.is_some_and(|input| !matches!(input, RoomInput::Delivered)) {}
            self.room.update_record(|record| record.unfinished_turn = None).await;
        }
        self.room.flush().await;
    }
}
