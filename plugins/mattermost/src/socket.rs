//! Decodes the frames of Mattermost's WebSocket.

use copilotd_sdk::chat::{Event, Reaction, User};
use serde::de::DeserializeOwned;
use serde_json::{Result, Value};

use crate::wire::{self, Post};

pub fn event(me: &User, text: &str) -> Result<Option<Event>> {
    let frame: Value = serde_json::from_str(text)?;
    let data = &frame["data"];
    Ok(match frame["event"].as_str() {
        Some("hello") => Some(Event::Ready),
        Some("posted") => {
            nested::<Post>(&data["post"])?.into_message(me, data["channel_type"] == "D").map(Event::Message)
        }
        Some("reaction_added") => {
            let wire::Reaction { user_id, post_id, emoji_name } = nested(&data["reaction"])?;
            let channel = frame["broadcast"]["channel_id"].as_str().unwrap_or_default().into();
            let reaction = Reaction { channel, post: post_id, user_id, emoji: plain_emoji(&emoji_name).into() };
            (reaction.user_id != me.id).then_some(Event::Reaction(reaction))
        }
        None if frame["status"] == "FAIL" => Some(Event::Reconnect),
        _ => None,
    })
}

/// Parses JSON that is inside a JSON string.
fn nested<T: DeserializeOwned>(text: &Value) -> Result<T> {
    serde_json::from_str(text.as_str().unwrap_or_default())
}

fn plain_emoji(name: &str) -> &str {
    let tones = ["_medium_light", "_medium_dark", "_light", "_medium", "_dark"];
    let toned = name.strip_suffix("_skin_tone");
    Reaction::standard_emoji(
        toned.and_then(|toned| tones.iter().find_map(|tone| toned.strip_suffix(tone))).unwrap_or(name),
    )
}
