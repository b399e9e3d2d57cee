//! Socket Mode.

use serde_json::{Value, json};

use super::shapes;
use crate::chat::dispatch::Call;
use crate::chat::socket::Link;
use crate::chat::world::{Change, Channel, Kind, Stored, World};
use crate::server::Reply;

/// An address works once.
pub fn admit(world: &mut World, call: &Call) -> Result<Option<String>, Reply> {
    world.tickets.remove(call.text("ticket")).map(Some).ok_or_else(|| Reply::text(401, "invalid ticket"))
}

pub fn greet(link: &Link) {
    link.send(json!({ "type": "hello", "num_connections": 1, "connection_info": {"app_id": "A0ACME00001"} }));
}

pub fn hear(world: &mut World, frame: &Value) {
    world.unacknowledged.retain(|envelope| frame["envelope_id"] != *envelope);
}

pub fn announce(world: &mut World, channel: &Channel, post: &Stored, change: Change) {
    let (message, now) = (shapes::message(world, post), shapes::timestamp(world.tick()));
    let mut event = match change {
        Change::Posted => message,
        Change::Edited => {
            json!({ "type": "message", "subtype": "message_changed", "hidden": true, "ts": now, "message": message })
        }
        Change::Reacted { user, emoji } => {
            let item = json!({ "type": "message", "channel": channel.id, "ts": post.id });
            json!({ "type": "reaction_added", "user": user, "reaction": emoji, "item": item, "event_ts": now })
        }
    };
    if event["type"] == "message" {
        event["channel"] = json!(channel.id);
        event["channel_type"] = json!(match channel.kind {
            Kind::Public => "channel",
            Kind::Private => "group",
            Kind::Direct => "im",
            Kind::Group => "mpim",
        });
    }
    let payload =
        json!({ "type": "event_callback", "team_id": shapes::TEAM, "event_id": world.new_id('E'), "event": event });
    for bot in world.users.clone().into_iter().filter(|user| channel.has(&user.id)) {
        let id = world.new_id('V');
        // An event goes to only one of an app's connections.
        if let Some(link) = world.links.iter().rfind(|link| link.bot.as_ref() == Some(&bot.id)) {
            link.send(json!({ "type": "events_api", "envelope_id": id, "payload": payload, "retry_attempt": 0 }));
            world.unacknowledged.push(id);
        }
    }
}
