//! From a message to the agent's answer: steering, streaming, and what goes wrong.

use std::time::Duration;

use copilotd_core::ports::chat::Message;
use copilotd_core::text::{fenced, one_line};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::Input;
use super::host::Host;
use super::writer::Draft;
use crate::agent::{Happening, lacks_model};
use crate::lock;
use crate::records::{Mode, Talk};

const MOST_RECOVERIES: u32 = 2;

pub struct Turn {
    pub deadline: Option<Instant>,
    /// What it answers. Copilot may not have saved the latest when it crashes.
    prompts: Vec<String>,
    writing: Option<Writing>,
    /// All that it has posted, to be waited for.
    written: Vec<Draft>,
    activity: Option<Draft>,
    /// The error, and whether another model may help.
    failure: Option<(String, bool)>,
    recoveries: u32,
}

struct Writing {
    id: String,
    text: String,
    draft: Option<Draft>,
}

impl Host {
    /// Begins a turn, or steers the one that is under way.
    pub async fn pass_on(&mut self, message: &Message) {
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
        while let Some(happening) = self.open.as_mut().and_then(|(conversation, _)| conversation.next_if_any()) {
            self.follow(happening).await;
        }
        let is_steering = self.turn.is_some();
        if !is_steering {
            *lock(&room.addressed) = (room.place_of_reply(message), Some(message.user_id.clone()));
            self.fallback.take_if(|fallback| fallback.has_expired());
        }
        let opened = if is_steering { Ok(()) } else { self.open_as_configured().await };
        room.remember(|memory| memory.working_at = Some((room.bot.key(), room.place()))).await;
        self.settle(message).await;
        let sent = if opened.is_ok() { self.send(&prompt, files).await } else { opened };
        match sent {
            Err(why) if is_steering && !self.has_crashed() => {
                room.say(format!("I cannot take that on:\n{}", fenced(&why)))
            }
            _ => {
                self.turn().prompts.push(prompt);
                match sent {
                    Ok(()) if is_steering => room.writer.react(&message.id, "zap"),
                    Ok(()) => {}
                    Err(why) => self.fail(why).await,
                }
            }
        }
    }

    fn has_crashed(&self) -> bool {
        self.open.as_ref().is_some_and(|(conversation, _)| !conversation.is_alive())
    }

    /// For what Copilot refuses before the turn is under way. A crash is left to [`Host::recover`].
    async fn fail(&mut self, why: String) {
        if !self.has_crashed() {
            let is_model_unavailable = lacks_model(&why);
            self.turn().failure = Some((why, is_model_unavailable));
            Box::pin(self.conclude()).await;
        }
    }

    async fn send(&self, prompt: &str, files: Vec<Value>) -> Result<(), String> {
        let (conversation, _) = self.open.as_ref().ok_or("the conversation is closed")?;
        let talk = || Talk { id: conversation.id.clone(), title: one_line(&self.room.hub.without_secrets(prompt), 60) };
        self.room.remember(|memory| memory.conversation = memory.conversation.take().or_else(|| Some(talk()))).await;
        conversation
            .call("send", json!({ "prompt": prompt, "attachments": files, "mode": "immediate" }))
            .await
            .map(drop)
    }

    /// Copilot can also begin one by itself, as when a background task ends.
    fn turn(&mut self) -> &mut Turn {
        let minutes = self.room.hub.settings().config.max_run_minutes;
        self.turn.get_or_insert_with(|| Turn {
            deadline: (minutes > 0.0).then(|| Instant::now() + Duration::from_secs_f64(minutes * 60.0)),
            prompts: Vec::new(),
            writing: None,
            written: Vec::new(),
            activity: None,
            failure: None,
            recoveries: 0,
        })
    }

    pub async fn follow(&mut self, happening: Happening) {
        let room = self.room.clone();
        match happening {
            Happening::Writing { id, text } => {
                let writing = self.writing(id);
                writing.text += &text;
                // Half of a token would not be masked.
                let shown = writing.text.trim_end_matches(|c: char| c.is_ascii_graphic());
                match &writing.draft {
                    Some(draft) => draft.set(shown),
                    None if shown.trim().is_empty() => {}
                    None => writing.draft = Some(room.writer.begin(room.place(), shown.into())),
                }
            }
            Happening::Said { id, text } => {
                self.writing(id).text = text;
                self.finish_writing();
            }
            Happening::Calls(call) if room.is_verbose() => match &self.turn().activity {
                Some(activity) => activity.append(&format!("\n- {call}")),
                None => self.turn().activity = Some(room.writer.begin(room.place(), format!("- {call}"))),
            },
            Happening::Calls(_) => {}
            Happening::Failed { message, is_model_unavailable } => {
                self.turn().failure = Some((message, is_model_unavailable))
            }
            Happening::Context { used, limit } => self.context = Some((used, limit)),
            // Only an approved plan changes it without a command.
            Happening::Entered(Mode::Interactive)
                if self.turn.is_some() && room.memory().mode == Mode::Plan && self.has_left_plan().await =>
            {
                room.remember(|memory| memory.mode = Mode::Interactive).await;
                self.open.iter_mut().for_each(|(_, mode)| *mode = Mode::Interactive);
            }
            Happening::Entered(_) => {}
            Happening::Idle => self.conclude().await,
        }
    }

    /// The event may be an old one.
    async fn has_left_plan(&self) -> bool {
        let Some((conversation, _)) = &self.open else { return false };
        conversation.call("mode.get", json!({})).await.is_ok_and(|mode| mode != "plan")
    }

    fn writing(&mut self, id: String) -> &mut Writing {
        if self.turn().writing.as_ref().is_some_and(|writing| writing.id != id) {
            self.finish_writing();
        }
        self.turn().writing.get_or_insert(Writing { id, text: String::new(), draft: None })
    }

    fn finish_writing(&mut self) {
        let Some(turn) = &mut self.turn else { return };
        if let Some(Writing { text, draft, .. }) = turn.writing.take().filter(|writing| !writing.text.trim().is_empty())
        {
            let draft = draft.unwrap_or_else(|| self.room.writer.begin(self.room.place(), text.clone()));
            draft.set(&text);
            turn.written.push(draft);
            turn.activity = None;
        }
    }

    async fn conclude(&mut self) {
        let Some(turn) = &mut self.turn else { return };
        if let Some((message, is_model_unavailable)) = turn.failure.take() {
            self.finish_writing();
            if is_model_unavailable && self.fall_back() {
                return self.go_on("The last model failed.").await;
            }
            self.room.say(format!("That failed:\n{}", fenced(&message)));
        }
        self.end_turn();
    }

    /// After the Copilot process has died.
    pub async fn recover(&mut self) {
        self.open = None;
        self.finish_writing();
        let Some(turn) = &mut self.turn else { return };
        turn.recoveries += 1;
        tracing::warn!("{}: the Copilot process ended in the middle of a turn", self.room.key());
        if turn.recoveries > MOST_RECOVERIES {
            self.room
                .say("Copilot keeps crashing on this, so I have stopped. Write again, or start afresh with `!new`.");
            return self.end_turn();
        }
        self.room.say("Copilot crashed. I am resuming our conversation.");
        self.go_on("You were interrupted by a crash. Check what has been done already.").await;
    }

    async fn go_on(&mut self, why: &str) {
        let prompt = format!(
            "{why} Go on with this, and do not mention the interruption:\n\n{}",
            self.turn().prompts.join("\n\n")
        );
        if let Err(why) = async {
            self.open_as_configured().await?;
            self.send(&prompt, Vec::new()).await
        }
        .await
        {
            self.fail(why).await;
        }
    }

    fn end_turn(&mut self) {
        self.finish_writing();
        let Some(turn) = self.turn.take() else { return };
        let (door, writer) = (self.door.clone(), self.room.writer.clone());
        tokio::spawn(async move {
            futures_util::future::join_all(turn.written.into_iter().map(Draft::finish)).await;
            writer.caught_up().await;
            door.send(Input::Delivered);
        });
    }

    /// Closing is the surest way: nothing of the stopped turn can arrive during the next.
    pub async fn stop(&mut self) -> bool {
        let was_working = self.turn.is_some();
        if was_working {
            self.close().await;
        }
        was_working
    }

    pub async fn close(&mut self) {
        self.end_turn();
        if let Some((conversation, _)) = self.open.take() {
            conversation.close().await;
        }
    }
}
