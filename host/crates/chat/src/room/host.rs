//! A room's task. It takes messages and Copilot's events one at a time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use copilotd_config::chat::TriggerMode;
use copilotd_core::ports::chat::Message;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::opening::Fallback;
use super::turn::Turn;
use super::{Command, Door, Input, Room};
use crate::agent::{Conversation, Happening};
use crate::dispatch::Arrival;
use crate::records::Mode;
use crate::{access, logged};

const MOST_QUEUED: usize = 100;
/// Then its MCP servers and background commands end. The next message opens it again.
const LONGEST_IDLE: Duration = Duration::from_secs(12 * 60 * 60);

pub struct Host {
    pub room: Arc<Room>,
    pub door: Door,
    /// With the mode that it is in.
    pub open: Option<(Conversation, Mode)>,
    pub turn: Option<Turn>,
    pub fallback: Option<Fallback>,
    /// Tokens used, and the most.
    pub context: Option<(u64, u64)>,
    queue: VecDeque<Arrival>,
}

enum Next {
    Input(Input),
    Happening(Option<Happening>),
    Overtime,
}

pub async fn serve(room: Arc<Room>, door: Door, mut inputs: mpsc::UnboundedReceiver<Input>) {
    let mut host = Host { room, door, open: None, turn: None, fallback: None, context: None, queue: VecDeque::new() };
    loop {
        let deadline =
            host.turn.as_ref().map_or(host.open.as_ref().map(|_| Instant::now() + LONGEST_IDLE), |turn| turn.deadline);
        let next = tokio::select! {
            biased;
            Some(happening) = async { Some(host.open.as_mut()?.0.next().await) } => Next::Happening(happening),
            input = inputs.recv() => Next::Input(input.unwrap_or(Input::Close)),
            () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => Next::Overtime,
        };
        match next {
            Next::Input(Input::Message(arrival)) => host.take(arrival).await,
            Next::Input(Input::Reaction(reaction)) => host.room.prompts.react(&reaction),
            Next::Input(Input::Delivered) if host.turn.is_none() => {
                host.room.remember(|memory| memory.working_at = None).await
            }
            Next::Input(Input::Delivered) => {}
            Next::Input(Input::Close) => return host.leave(inputs).await,
            Next::Happening(Some(happening)) => host.follow(happening).await,
            Next::Happening(None) => host.recover().await,
            Next::Overtime if host.turn.is_none() => host.close().await,
            Next::Overtime => {
                host.stop().await;
                host.room.say("I have stopped, since this went past `maxRunMinutes`. Tell me if I should go on.");
            }
        }
        while host.turn.is_none()
            && let Some(arrival) = host.queue.pop_front()
        {
            let Room { hub, bot, channel, is_direct, .. } = &*host.room;
            match (*is_direct || hub.channel(bot, channel).is_some())
                && access::admits_now(hub, bot, &arrival.message.user_id).await
            {
                true => host.take(arrival).await,
                false => host.settle(&arrival.message).await,
            }
        }
    }
}

impl Host {
    async fn take(&mut self, arrival: Arrival) {
        let (room, message, is_live) = (self.room.clone(), &arrival.message, arrival.heard_at.is_some());
        let is_addressed = message.mentions_me || room.preferences().trigger_mode == Some(TriggerMode::All);
        let is_blank = message.text.trim().is_empty();
        let is_empty = is_blank && message.attachments.is_empty() && !message.mentions_me;
        let is_same_talk =
            room.place() == room.place_of_reply(message) || room.speaker().as_ref() == Some(&message.user_id);
        let is_urgent = |command: &Command| matches!(command.name, "stop" | "approve" | "deny" | "always");
        match Command::parse(&message.text) {
            Some(command) if is_live || self.turn.is_none() || is_urgent(&command) => {
                self.settle(message).await;
                let reply = self.obey(&command, &arrival).await.unwrap_or_else(|problem| problem);
                room.writer.begin(room.place_of_reply(message), reply);
            }
            Some(_) => self.enqueue(arrival).await,
            None if !is_blank && room.prompts.tell(&arrival, is_addressed) => self.settle(message).await,
            None if !is_addressed || is_empty => self.settle(message).await,
            None if self.turn.is_some() && !(is_live && is_same_talk) => self.enqueue(arrival).await,
            None => self.pass_on(message).await,
        }
    }

    async fn enqueue(&mut self, arrival: Arrival) {
        if self.queue.len() < MOST_QUEUED {
            self.room.writer.react(&arrival.message.id, "eyes");
            return self.queue.push_back(arrival);
        }
        let refusal = "Too many messages are waiting for me. Send this one again later.";
        self.room.writer.begin(self.room.place_of_reply(&arrival.message), refusal.into());
        self.settle(&arrival.message).await;
    }

    pub async fn settle(&self, message: &Message) {
        logged(self.room.hub.store.settle(&self.room.bot.key(), message).await);
    }

    /// An answer that is still owed stays on record, and is owned up to at the next start.
    async fn leave(mut self, mut inputs: mpsc::UnboundedReceiver<Input>) {
        let is_delivering = self.turn.is_none() && self.room.memory().working_at.is_some();
        self.close().await;
        if is_delivering {
            while inputs.recv().await.is_some_and(|input| !matches!(input, Input::Delivered)) {}
            self.room.remember(|memory| memory.working_at = None).await;
        }
        self.room.writer.caught_up().await;
    }
}
