//! Shows one text in chat, as however many posts the platform's size limit needs.

use std::sync::Arc;

use copilotd_core::ports::chat::{ChatAddress, Error, Result};

use crate::bot::{Bot, with_retries};
use crate::split::{MIN_LIMIT, split};
use crate::state::Chat;

pub struct SplitPost {
    chat: Arc<Chat>,
    pub bot: Arc<Bot>,
    /// Loses its thread if the platform refuses a post there.
    pub place: ChatAddress,
    /// The start of each post's idempotency key.
    key: String,
    /// The id and text of each post so far.
    shown: Vec<(String, String)>,
    limit: Option<usize>,
}

impl SplitPost {
    pub fn new(chat: &Arc<Chat>, bot: &Arc<Bot>, place: ChatAddress, key: String) -> SplitPost {
        SplitPost { chat: chat.clone(), bot: bot.clone(), place, key, shown: Vec::new(), limit: None }
    }

    pub fn ids(&self) -> Vec<String> {
        self.shown.iter().map(|(id, _)| id.clone()).collect()
    }

    /// Posts the text with secrets masked, or edits the posts that showed an earlier text.
    pub async fn show(&mut self, text: &str) -> Result<()> {
        let text = self.chat.without_secrets(text);
        loop {
            let limit = match self.limit {
                Some(limit) => limit,
                None => *self.limit.insert(self.bot.api.longest_post().await?),
            };
            match self.show_parts(split(&text, limit)).await {
                Err(Error::TooLarge) if limit > MIN_LIMIT => self.limit = Some(limit / 2),
                // The thread's first post may have been deleted, so try the channel itself.
                Err(Error::Refused(_)) if self.place.thread.take().is_some() => {}
                outcome => return outcome,
            }
        }
    }

    async fn show_parts(&mut self, mut parts: Vec<String>) -> Result<()> {
        let (api, place) = (&self.bot.api, &self.place);
        parts.resize(parts.len().max(self.shown.len()), "…".into());
        for (position, part) in parts.into_iter().enumerate() {
            let edited = match self.shown.get(position) {
                Some((_, text)) if *text == part => continue,
                Some((id, _)) => Some(with_retries(|| api.edit(&place.channel, id, &part)).await.map(|()| id.clone())),
                None => None,
            };
            let id = match edited {
                // Where a post was deleted or may not be edited, the rest of the answer must still arrive.
                None | Some(Err(Error::Refused(_))) => {
                    let key = format!("{}-{position}-{}", self.key, part.len());
                    with_retries(|| api.post(place, &part, &key)).await?
                }
                Some(edited) => edited?,
            };
            self.shown.splice(position..(position + 1).min(self.shown.len()), [(id, part)]);
        }
        Ok(())
    }
}
