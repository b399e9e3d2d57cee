//! Decodes the frames of Slack's Socket Mode.

use copilotd_sdk::Error;
use copilotd_sdk::chat::{Event, Frame, Reaction, Result, User};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::wire::Post;

pub fn frame(me: &User, text: &str) -> Result<Frame> {
    let frame: Value =
        serde_json::from_str(text).map_err(|error| Error::Other(format!("a frame could not be read: {error}")))?;
    let event = match frame["type"].as_str() {
        Some("hello") => Some(Event::Ready),
        Some("disconnect") => Some(Event::Reconnect),
        Some("events_api") => event(me, &frame["payload"]["event"]),
        _ => None,
    };
    // Frames of no interest are acknowledged too, or Slack would send them again.
    let acknowledgement = frame["envelope_id"].as_str().map(|id| json!({ "envelope_id": id }).to_string());
    Ok(Frame { replies: acknowledgement.into_iter().collect(), ..Frame::of(event) })
}

fn event(me: &User, event: &Value) -> Option<Event> {
    match event["type"].as_str()? {
        "message" => {
            let (channel, is_direct) = (event["channel"].as_str()?, event["channel_type"] == "im");
            Post::deserialize(event).ok()?.into_message(me, channel, is_direct).map(Event::Message)
        }
        "reaction_added" => Some(Event::Reaction(Reaction {
            channel: event["item"]["channel"].as_str()?.into(),
            post: event["item"]["ts"].as_str()?.into(),
            user_id: event["user"].as_str().filter(|user| *user != me.id)?.into(),
            emoji: plain_emoji(event["reaction"].as_str()?).into(),
        })),
        _ => None,
    }
}

fn plain_emoji(name: &str) -> &str {
    Reaction::standard_emoji(name.split_once("::").map_or(name, |(name, _tone)| name))
}
