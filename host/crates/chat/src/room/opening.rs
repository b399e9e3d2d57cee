//! Keeps a room's conversation open with the model, persona and mode that it is meant to have.

use std::time::{Duration, Instant};

use copilotd_config::chat::Preferences;
use serde_json::json;

use super::host::Host;
use crate::agent::{Conversation, History, Recipe};
use crate::records::Mode;
use crate::{code, new_id};

/// Then the model that was chosen is tried again.
const FALLBACK_LASTS: Duration = Duration::from_secs(15 * 60);

pub struct Fallback {
    /// Among `fallbackModels`.
    position: usize,
    in_place_of: Option<String>,
    since: Instant,
}

impl Fallback {
    pub fn has_expired(&self) -> bool {
        self.since.elapsed() > FALLBACK_LASTS
    }
}

impl Host {
    /// Moves on to the next fallback model, and says so. With none left, the next turn starts from the first model.
    pub fn fall_back(&mut self) -> bool {
        let (failed, next) = (self.model(), self.fallback_position().map_or(0, |position| position + 1));
        let Preferences { model: in_place_of, fallback_models, .. } = self.room.preferences();
        let mut untried = fallback_models.into_iter().flatten().enumerate().skip(next);
        self.fallback = untried.find(|(_, model)| failed.as_ref() != Some(model)).map(|(position, model)| {
            let failed = failed.as_deref().map_or("The model".into(), code);
            self.room.say(format!("{failed} is unavailable, so {} answers for now.", code(&model)));
            Fallback { position, in_place_of, since: Instant::now() }
        });
        self.fallback.is_some()
    }

    /// `None` once another model has been chosen.
    pub fn fallback_position(&self) -> Option<usize> {
        self.fallback
            .as_ref()
            .filter(|fallback| fallback.in_place_of == self.room.preferences().model)
            .map(|fallback| fallback.position)
    }

    /// The model that answers now, which may be a fallback.
    pub fn model(&self) -> Option<String> {
        let preferences = self.room.preferences();
        self.fallback_position()
            .and_then(|position| preferences.fallback_models?.get(position).cloned())
            .or(preferences.model)
    }

    /// Leaves it open if nothing that it was opened with has changed.
    pub async fn open_as_configured(&mut self) -> Result<(), String> {
        let (room, seat, memory) = (self.room.clone(), self.room.seat(), self.room.memory());
        let preferences = Preferences { model: self.model(), ..room.preferences() };
        let briefing =
            format!("You are the bot {}, and your messages are posted in a chat, as Markdown.", room.bot.name);
        let recipe = Recipe::new(&seat, &preferences, &memory.disabled_skills, &briefing)?;
        if self.open.as_ref().is_none_or(|(open, _)| open.recipe != recipe || !open.is_alive()) {
            if let Some((outdated, _)) = self.open.take() {
                outdated.close().await;
            }
            let id = memory.conversation.as_ref().map_or_else(new_id, |talk| talk.id.clone());
            let (conversation, history) = Conversation::open(seat, recipe, id, memory.conversation.is_none()).await?;
            if history == History::Lost {
                room.say("Copilot no longer has our earlier conversation, so I am starting afresh.");
            }
            conversation.call("mode.set", json!({ "mode": memory.mode })).await?;
            self.open = Some((conversation, memory.mode));
        }
        self.enter(memory.mode).await
    }

    pub async fn enter(&mut self, wanted: Mode) -> Result<(), String> {
        if let Some((conversation, mode)) = self.open.as_mut().filter(|(_, mode)| *mode != wanted) {
            conversation.call("mode.set", json!({ "mode": wanted })).await?;
            *mode = wanted;
        }
        Ok(())
    }
}
