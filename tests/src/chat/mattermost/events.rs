//! What Mattermost says and hears on its socket.

use serde_json::{Value, json};

use super::shapes;
use crate::chat::dispatch::Call;
use crate::chat::socket::Link;
use crate::chat::world::{Change, Channel, Stored, World};
use crate::server::Reply;

/// A client that brings no token may still send one in a frame.
pub fn admit(world: &World, call: &Call) -> Result<Option<String>, Reply> {
    match world.holder_of(call.token.as_deref()) {
        _ if call.request.path != "/api/v4/websocket" => Err(call.not_modelled()),
        None if call.token.is_some() => Err(shapes::error(401, "api.context.session_expired.app_error")),
        bot => Ok(bot.map(|bot| bot.id)),
    }
}

pub fn greet(link: &mut Link) {
    if link.bot.is_some() {
        push(link, "hello", &json!({ "connection_id": link.id, "server_version": "11.0.0" }), "");
    }
}

pub fn hear(world: &mut World, link: &str, frame: &Value) {
    let holder = world.holder_of(frame["data"]["token"].as_str());
    let Some(index) = world.links.iter().position(|found| found.id == link) else { return };
    let link = &mut world.links[index];
    match (frame["action"].as_str(), &link.bot, holder) {
        (Some("authentication_challenge"), None, Some(bot)) => {
            link.bot = Some(bot.id);
            link.send(json!({ "status": "OK", "seq_reply": frame["seq"] }));
            greet(link);
        }
        (_, None, _) => drop(world.links.remove(index)),
        _ if link.is_deaf => {
            let error = json!({ "id": "api.web_socket_router.not_authenticated.app_error", "status_code": 401 });
            link.send(json!({ "status": "FAIL", "seq_reply": frame["seq"], "error": error }));
        }
        (Some("ping"), ..) => link.send(json!({ "status": "OK", "seq_reply": frame["seq"], "data": {"text": "pong"} })),
        _ => link.send(json!({ "status": "FAIL", "seq_reply": frame["seq"], "error": {"status_code": 501} })),
    }
}

pub fn announce(world: &mut World, channel: &Channel, post: &Stored, change: Change) {
    let text = shapes::post(world, post).to_string();
    let (event, data) = match change {
        Change::Posted => {
            let sender = world.user(&post.author).map(|user| format!("@{}", user.name));
            ("posted", json!({ "post": text, "channel_type": shapes::channel(channel)["type"], "sender_name": sender }))
        }
        Change::Edited => ("post_edited", json!({ "post": text })),
        Change::Reacted { user, emoji } => {
            let reaction = json!({ "user_id": user, "post_id": post.id, "emoji_name": emoji });
            ("reaction_added", json!({ "reaction": reaction.to_string() }))
        }
    };
    for link in
        world.links.iter_mut().filter(|link| !link.is_deaf && link.bot.as_ref().is_some_and(|bot| channel.has(bot)))
    {
        push(link, event, &data, &channel.id);
    }
}

fn push(link: &mut Link, event: &str, data: &Value, channel: &str) {
    let broadcast = json!({ "omit_users": null, "user_id": "", "channel_id": channel, "team_id": "" });
    link.send(json!({ "event": event, "data": data, "broadcast": broadcast, "seq": link.events_sent }));
    link.events_sent += 1;
}
