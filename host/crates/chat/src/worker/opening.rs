//! Keeps a room's conversation open with the model, persona and mode that it is meant to have.

use std::time::Duration;

use anyhow::Result;
use copilotd_config::chat::ChatPreferences;
use tokio::time::Instant;

use super::RoomWorker;
use crate::agent::{AgentContext, ConversationOptions, CopilotConversation};
use crate::tools;
use crate::util::code;

/// After this long, the chosen model is tried again.
const FALLBACK_DURATION: Duration = Duration::from_secs(15 * 60);

pub struct FallbackModel {
    /// The index in `fallbackModels`.
    position: usize,
    in_place_of: Option<String>,
    pub expires_at: Instant,
}

impl RoomWorker {
    /// Moves on to the next fallback model, and says so. With none left, the next turn starts from the first model.
    pub fn fall_back(&mut self) -> bool {
        let (failed, next) = (self.model(), self.fallback_position().map_or(0, |position| position + 1));
        let ChatPreferences { model: in_place_of, fallback_models, .. } = self.room.preferences();
        let mut untried = fallback_models.into_iter().flatten().enumerate().skip(next);
        self.fallback = untried.find(|(_, model)| failed.as_ref() != Some(model)).map(|(position, model)| {
            let failed = failed.as_deref().map_or("The model".into(), code);
            self.room.say(format!("{failed} is unavailable, so {} answers for now.", code(&model)));
            FallbackModel { position, in_place_of, expires_at: Instant::now() + FALLBACK_DURATION }
        });
        self.fallback.is_some()
    }

    /// The index of the fallback model in use. `None` once another model has been chosen.
    pub fn fallback_position(&self) -> Option<usize> {
        let fallback = self.fallback.as_ref()?;
        (fallback.in_place_of == self.room.preferences().model).then_some(fallback.position)
    }

    /// The model that answers now, which may be a fallback.
    pub fn model(&self) -> Option<String> {
        let preferences = self.room.preferences();
        let fallback = self.fallback_position().and_then(|at| preferences.fallback_models?.get(at).cloned());
        fallback.or(preferences.model)
    }

    /// Opens the conversation, or reopens it if its options have changed or Copilot has died.
    pub async fn open_as_configured(&mut self) -> Result<()> {
        let (room, context, record) = (self.room.clone(), AgentContext::for_room(&self.room), self.room.record());
        let preferences = ChatPreferences { model: self.model(), ..room.preferences() };
        let briefing =
            format!("You are the bot {}, and your messages are posted in a chat, as Markdown.", room.bot.name);
        let options = ConversationOptions::of(&context, tools::for_room, &preferences, &briefing)?;
        if let Some(outdated) = self.conversation.take_if(|open| open.options != options || !open.server.is_alive()) {
            outdated.close().await;
        }
        if let Some(open) = &mut self.conversation {
            return open.set_mode(record.mode).await;
        }
        let saved_id = record.conversation.map(|saved| saved.id);
        let mut conversation = CopilotConversation::open(context, tools::for_room, options, saved_id).await?;
        conversation.set_mode(record.mode).await?;
        self.conversation = Some(conversation);
        Ok(())
    }
}
