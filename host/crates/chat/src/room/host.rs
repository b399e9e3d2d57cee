//! A room's task. It takes messages and Copilot's events one at a time.

use std::collections::VecDeque;
use std::sync::Arc;

use copilotd_config::chat::TriggerMode;
use copilotd_core::ports::chat::Message;
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::turn::Turn;
use super::{Command, Door, Input, Room};
use crate::agent::{Conversation, Happening};
use crate::logged;
use crate::records::Mode;

const MOST_QUEUED: usize = 100;

pub struct Host {
    pub room: Arc<Room>,
    pub door: Door,
    /// With the mode that it is in.
    pub open: Option<(Conversation, Mode)>,
    pub turn: Option<Turn>,
    /// Which of the fallback models stands in, and since when.
    pub fallback: Option<(usize, Instant)>,
    /// Tokens used, and the most.
    pub context: Option<(u64, u64)>,
    queue: VecDeque<(Message, bool)>,
}

enum Next {
    Input(Input),
    Happening(Option<Happening>),
    Overtime,
}

pub async fn serve(room: Arc<Room>, door: Door, mut inputs: mpsc::UnboundedReceiver<Input>) {
    let mut host = Host { room, door, open: None, turn: None, fallback: None, context: None, queue: VecDeque::new() };
    loop {
        let deadline = host.turn.as_ref().and_then(|turn| turn.deadline);
        let next = tokio::select! {
            biased;
            Some(happening) = async { Some(host.open.as_mut()?.0.next().await) } => Next::Happening(happening),
            input = inputs.recv() => Next::Input(input.unwrap_or(Input::Close)),
            () = tokio::time::sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => Next::Overtime,
        };
        match next {
            Next::Input(Input::Message { message, is_late }) => host.take(message, is_late).await,
            Next::Input(Input::Reaction(reaction)) => host.room.prompts.react(&reaction),
            Next::Input(Input::Delivered) if host.turn.is_none() => {
                host.room.remember(|memory| memory.working_at = None).await
            }
            Next::Input(Input::Delivered) => {}
            Next::Input(Input::Close) => return host.leave().await,
            Next::Happening(Some(happening)) => host.follow(happening).await,
            Next::Happening(None) => host.recover().await,
            Next::Overtime => {
                host.stop().await;
                host.room.say("I have stopped, since this went past `maxRunMinutes`. Tell me if I should go on.");
            }
        }
        while host.turn.is_none()
            && let Some((message, is_late)) = host.queue.pop_front()
        {
            host.take(message, is_late).await;
        }
    }
}

impl Host {
    async fn take(&mut self, message: Message, is_late: bool) {
        let room = self.room.clone();
        let is_addressed = message.mentions_me || room.preferences().trigger_mode == Some(TriggerMode::All);
        let is_blank = message.text.trim().is_empty();
        let is_same_talk = !is_late
            && (room.place() == room.place_of_reply(&message) || room.speaker().as_ref() == Some(&message.user_id));
        match Command::parse(&message.text) {
            Some(command)
                if !is_late
                    || self.turn.is_none()
                    || matches!(command.name, "stop" | "approve" | "deny" | "always") =>
            {
                self.settle(&message).await;
                let reply = self.obey(&command, &message, is_late).await.unwrap_or_else(|problem| problem);
                room.writer.begin(room.place_of_reply(&message), reply);
            }
            Some(_) => self.enqueue(message, is_late).await,
            None if !is_late
                && !is_blank
                && room.prompts.tell(&message.text, &message.user_id, &message.place, is_addressed) =>
            {
                self.settle(&message).await
            }
            None if !is_addressed || (is_blank && message.attachments.is_empty() && !message.mentions_me) => {
                self.settle(&message).await
            }
            None if self.turn.is_some() && !is_same_talk => self.enqueue(message, is_late).await,
            None => self.pass_on(&message).await,
        }
    }

    async fn enqueue(&mut self, message: Message, is_late: bool) {
        if self.queue.len() < MOST_QUEUED {
            self.room.writer.react(&self.room.channel, &message.id, "eyes");
            return self.queue.push_back((message, is_late));
        }
        self.room.writer.begin(
            self.room.place_of_reply(&message),
            "Too many messages are waiting for me. Send this one again later.".into(),
        );
        self.settle(&message).await;
    }

    pub async fn settle(&self, message: &Message) {
        logged(self.room.hub.store.settle(&self.room.bot.key(), message).await);
    }

    /// An answer that is still owed stays on record, and is owned up to at the next start.
    async fn leave(mut self) {
        let was_working = self.turn.is_some();
        self.close().await;
        self.room.writer.caught_up().await;
        if !was_working {
            self.room.remember(|memory| memory.working_at = None).await;
        }
    }
}
