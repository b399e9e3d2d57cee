//! From a message to the agent's answer: steering, streaming, and what goes wrong.

use std::time::Duration;

use anyhow::{Context, Result};
use copilotd_core::ports::chat::Message;
use copilotd_core::text::{fenced, one_line};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{RoomInput, RoomWorker};
use crate::agent::{AgentEvent, CopilotError, lacks_model};
use crate::records::{AgentMode, SavedConversation};
use crate::room::LivePost;
use crate::util::spawn;

const MAX_RECOVERIES: u32 = 2;

/// The work from a prompt until the agent is idle again.
#[derive(Default)]
pub struct AgentTurn {
    pub deadline: Option<Instant>,
    /// The prompts that the turn answers. They are sent again after a crash, which may lose the latest.
    prompts: Vec<String>,
    writing: Option<StreamedMessage>,
    /// The finished messages, whose posts are awaited when the turn ends.
    written: Vec<LivePost>,
    /// The post that lists tool calls in verbose mode.
    activity: Option<LivePost>,
    /// The error, and whether another model may help.
    failure: Option<(String, bool)>,
    recoveries: u32,
}

struct StreamedMessage {
    id: String,
    text: String,
    post: Option<LivePost>,
}

impl RoomWorker {
    /// Begins a turn, or steers the turn that is under way.
    pub async fn send_to_agent(&mut self, message: &Message) {
        let room = self.room.clone();
        let files = room.fetch_attachments(message).await;
        let text = match message.text.trim() {
            "" if files.is_empty() && !message.attachments.is_empty() => return self.settle(message).await,
            "" => "(a message without text)",
            text => text,
        };
        let prompt =
            if room.is_direct { text.into() } else { format!("[{}] {text}", room.bot.name_of(&message.user_id).await) };
        // The turn may have ended meanwhile.
        while let Some(event) = self.conversation.as_mut().and_then(|open| open.events.try_recv().ok()) {
            self.on_event(event).await;
        }
        let is_steering = self.turn.is_some();
        if !is_steering {
            room.address(message);
            if let Err(why) = room.chat.require_budget().await {
                self.settle(message).await;
                return room.say(format!("{why:#}"));
            }
            self.fallback.take_if(|fallback| Instant::now() > fallback.expires_at);
        }
        let opened = if is_steering { Ok(()) } else { self.open_as_configured().await };
        room.update_record(|record| record.unfinished_turn = Some((room.bot.key(), room.place()))).await;
        self.settle(message).await;
        let sent = if opened.is_ok() { self.send(&prompt, files).await } else { opened };
        if let Err(why) = &sent
            && is_steering
            && !self.has_crashed()
        {
            return room.say(format!("I cannot take that on:\n{}", fenced(&format!("{why:#}"))));
        }
        self.turn().prompts.push(prompt);
        match sent {
            Ok(()) if is_steering => room.react(&message.id, "zap"),
            Ok(()) => {}
            Err(why) => self.fail(why).await,
        }
    }

    fn has_crashed(&self) -> bool {
        self.conversation.as_ref().is_some_and(|conversation| !conversation.server.is_alive())
    }

    /// Ends a turn that could not be started. A crash is left to [`RoomWorker::recover`].
    async fn fail(&mut self, error: anyhow::Error) {
        if !self.has_crashed() {
            let is_model_unavailable = error.downcast_ref().is_some_and(|CopilotError(message)| lacks_model(message));
            self.turn().failure = Some((format!("{error:#}"), is_model_unavailable));
            Box::pin(self.on_idle()).await;
        }
    }

    async fn send(&self, prompt: &str, files: Vec<Value>) -> Result<()> {
        let conversation = self.conversation.as_ref().context("the conversation is closed")?;
        let title = one_line(&self.room.chat.without_secrets(prompt), 60);
        let saved = SavedConversation { id: conversation.id.clone(), title };
        self.room.update_record(|record| record.conversation = record.conversation.take().or(Some(saved))).await;
        conversation.call("send", json!({ "prompt": prompt, "attachments": files, "mode": "immediate" })).await?;
        Ok(())
    }

    /// The current turn, begun if need be. Copilot also begins turns by itself, as when a background task ends.
    fn turn(&mut self) -> &mut AgentTurn {
        let minutes = self.room.chat.settings().config.max_run_minutes;
        let deadline = || (minutes > 0.0).then(|| Instant::now() + Duration::from_secs_f64(minutes * 60.0));
        self.turn.get_or_insert_with(|| AgentTurn { deadline: deadline(), ..AgentTurn::default() })
    }

    pub async fn on_event(&mut self, event: AgentEvent) {
        let room = self.room.clone();
        match event {
            AgentEvent::TextDelta { message_id, text } => {
                let writing = self.writing(message_id);
                writing.text += &text;
                // The last word is held back, since half of a secret would not be masked.
                let shown = writing.text.trim_end_matches(|c: char| c.is_ascii_graphic());
                match &writing.post {
                    Some(post) => post.set(shown),
                    None if shown.trim().is_empty() => {}
                    None => writing.post = Some(room.post(room.place(), shown.into())),
                }
            }
            AgentEvent::TextComplete { message_id, text } => {
                self.writing(message_id).text = text;
                self.finish_writing();
            }
            AgentEvent::ToolStarted { summary } if room.is_verbose() => match &self.turn().activity {
                Some(activity) => activity.append(&format!("\n- {summary}")),
                None => self.turn().activity = Some(room.post(room.place(), format!("- {summary}"))),
            },
            AgentEvent::Failed { message, is_model_unavailable } => {
                self.turn().failure = Some((message, is_model_unavailable))
            }
            AgentEvent::TokenUsage { used, limit } => self.token_usage = Some((used, limit)),
            // Only an approved plan changes the mode without a command.
            AgentEvent::ModeChanged(AgentMode::Interactive)
                if self.turn.is_some() && room.record().mode == AgentMode::Plan && self.has_left_plan().await =>
            {
                room.update_record(|record| record.mode = AgentMode::Interactive).await;
                self.conversation.iter_mut().for_each(|open| open.mode = Some(AgentMode::Interactive));
            }
            AgentEvent::ToolStarted { .. } | AgentEvent::ModeChanged(_) => {}
            AgentEvent::Idle => self.on_idle().await,
        }
    }

    /// Asks Copilot, since a mode event may be out of date.
    async fn has_left_plan(&self) -> bool {
        let Some(conversation) = &self.conversation else { return false };
        conversation.call("mode.get", json!({})).await.is_ok_and(|mode| mode != "plan")
    }

    fn writing(&mut self, id: String) -> &mut StreamedMessage {
        if self.turn().writing.as_ref().is_some_and(|writing| writing.id != id) {
            self.finish_writing();
        }
        self.turn().writing.get_or_insert(StreamedMessage { id, text: String::new(), post: None })
    }

    fn finish_writing(&mut self) {
        let Some(turn) = &mut self.turn else { return };
        let Some(StreamedMessage { text, post, .. }) = turn.writing.take() else { return };
        if !text.trim().is_empty() {
            let post = post.unwrap_or_else(|| self.room.post(self.room.place(), text.clone()));
            post.set(&text);
            turn.written.push(post);
            turn.activity = None;
        }
    }

    async fn on_idle(&mut self) {
        let Some(turn) = &mut self.turn else { return };
        if let Some((message, is_model_unavailable)) = turn.failure.take() {
            self.finish_writing();
            if is_model_unavailable && self.fall_back() {
                return self.continue_turn("The last model failed.").await;
            }
            self.room.say(format!("That failed:\n{}", fenced(&message)));
        }
        self.end_turn();
    }

    /// Resumes the turn after the Copilot process has died.
    pub async fn recover(&mut self) {
        self.conversation = None;
        self.finish_writing();
        let Some(turn) = &mut self.turn else { return };
        turn.recoveries += 1;
        tracing::warn!("the Copilot process ended in the middle of a turn");
        if turn.recoveries > MAX_RECOVERIES {
            self.room
                .say("Copilot keeps crashing on this, so I have stopped. Write again, or start afresh with `!new`.");
            return self.end_turn();
        }
        self.room.say("Copilot crashed. I am resuming our conversation.");
        self.continue_turn("You were interrupted by a crash. Check what has been done already.").await;
    }

    async fn continue_turn(&mut self, why: &str) {
        let prompts = self.turn().prompts.join("\n\n");
        let prompt = format!("{why} Go on with this, and do not mention the interruption:\n\n{prompts}");
        let opened = self.open_as_configured().await;
        if let Err(error) = if opened.is_ok() { self.send(&prompt, Vec::new()).await } else { opened } {
            self.fail(error).await;
        }
    }

    fn end_turn(&mut self) {
        self.finish_writing();
        let Some(turn) = self.turn.take() else { return };
        let (sender, room) = (self.sender.clone(), self.room.clone());
        spawn(async move {
            futures_util::future::join_all(turn.written.into_iter().map(LivePost::finish)).await;
            room.flush().await;
            let _ = sender.send(RoomInput::Delivered);
        });
    }

    /// Returns whether a turn was running. Closing ensures that none of its events arrive during the next turn.
    pub async fn close(&mut self) -> bool {
        let was_working = self.turn.is_some();
        self.end_turn();
        if let Some(conversation) = self.conversation.take() {
            conversation.close().await;
        }
        was_working
    }
}
