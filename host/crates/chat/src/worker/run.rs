//! A worker's loop, which takes messages and Copilot's events one at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use copilotd_config::chat::TriggerMode;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::command::ChatCommand;
use super::{RoomInput, RoomWorker};
use crate::access;
use crate::agent::AgentEvent;
use crate::bot::ReceivedMessage;
use crate::room::Room;

const MAX_QUEUED: usize = 100;
/// An idle conversation is closed to end its MCP servers and background commands. The next message reopens it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(12 * 60 * 60);

enum Wakeup {
    Input(RoomInput),
    /// `None` if the Copilot process has died.
    Event(Option<AgentEvent>),
    Deadline,
}

pub(super) async fn serve(
    room: Arc<Room>,
    sender: mpsc::UnboundedSender<RoomInput>,
    mut inputs: mpsc::UnboundedReceiver<RoomInput>,
) {
    let queue = VecDeque::new();
    let mut worker =
        RoomWorker { room, sender, conversation: None, turn: None, fallback: None, token_usage: None, queue };
    loop {
        let idle_deadline = worker.conversation.as_ref().map(|_| Instant::now() + IDLE_TIMEOUT);
        let deadline = worker.turn.as_ref().map_or(idle_deadline, |turn| turn.deadline);
        let next = tokio::select! {
            biased;
            Some(event) = async { Some(worker.conversation.as_mut()?.next().await) } => Wakeup::Event(event),
            input = inputs.recv() => Wakeup::Input(input.unwrap_or(RoomInput::Close)),
            () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => Wakeup::Deadline,
        };
        match next {
            Wakeup::Input(RoomInput::Message(received)) => worker.on_message(received).await,
            Wakeup::Input(RoomInput::Reaction(reaction)) => worker.room.prompts.react(&reaction),
            Wakeup::Input(RoomInput::Delivered) if worker.turn.is_none() => {
                worker.room.update_record(|record| record.unfinished_turn = None).await
            }
            Wakeup::Input(RoomInput::Delivered) => {}
            Wakeup::Input(RoomInput::Close) => return worker.shut_down(inputs).await,
            Wakeup::Event(Some(event)) => worker.on_event(event).await,
            Wakeup::Event(None) => worker.recover().await,
            Wakeup::Deadline if worker.turn.is_none() => worker.close().await,
            Wakeup::Deadline => {
                worker.stop().await;
                worker.room.say("I have stopped, since this went past `maxRunMinutes`. Tell me if I should go on.");
            }
        }
        while worker.turn.is_none()
            && let Some(received) = worker.queue.pop_front()
        {
            let (Room { chat, bot, .. }, message) = (&*worker.room, &received.message);
            // Access may have been withdrawn while the message waited.
            match chat.serves(bot, message) && access::admits_now(chat, bot, &message.user_id).await {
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
            self.room.writer.react(&received.message.id, "eyes");
            return self.queue.push_back(received);
        }
        self.room.reply(&received.message, "Too many messages are waiting for me. Send this one again later.");
        self.settle(&received.message).await;
    }

    /// An unfinished turn stays on record, and is reported at the next start.
    async fn shut_down(mut self, mut inputs: mpsc::UnboundedReceiver<RoomInput>) {
        let is_delivering = self.turn.is_none() && self.room.record().unfinished_turn.is_some();
        self.close().await;
        if is_delivering {
            while inputs.recv().await.is_some_and(|input| !matches!(input, RoomInput::Delivered)) {}
            self.room.update_record(|record| record.unfinished_turn = None).await;
        }
        self.room.writer.flush().await;
    }
}
