//! Mattermost's JSON.

use serde_json::{Value, json};

use crate::chat::world::{Channel, File, Kind, Origin, Stored, User, World};
use crate::server::Reply;

pub const TEAM: &str = "t4kq9zr8wjf5bcx3m7hn1ydg6e";

/// The official client only parses a body whose type is exactly this.
pub fn reply(status: u16, body: Value) -> Reply {
    Reply::new(status, "application/json", body.to_string())
}

pub fn error(status: u16, id: &str) -> Reply {
    reply(status, json!({ "id": id, "message": id, "detailed_error": "", "status_code": status }))
}

pub fn user(user: &User) -> Value {
    json!({ "id": user.id, "username": user.name, "nickname": user.display_name, "is_bot": user.is_bot })
}

pub fn channel(channel: &Channel) -> Value {
    let (kind, team) = match channel.kind {
        Kind::Public => ("O", TEAM),
        Kind::Private => ("P", TEAM),
        Kind::Direct => ("D", ""),
        Kind::Group => ("G", ""),
    };
    json!({ "id": channel.id, "type": kind, "name": channel.name, "team_id": team, "delete_at": 0 })
}

pub fn file(file: &File) -> Value {
    json!({ "id": file.id, "name": file.name, "size": file.data.as_ref().map(Vec::len) })
}

pub fn post(world: &World, post: &Stored) -> Value {
    let props = match world.user(&post.author) {
        Some(user) if post.origin == Origin::Webhook => {
            json!({ "from_webhook": "true", "override_username": user.name })
        }
        Some(user) if user.is_bot => json!({ "from_bot": "true" }),
        _ => json!({}),
    };
    let files: Vec<Value> = world.files_of(post).map(file).collect();
    let mut shape = json!({
        "id": post.id,
        "create_at": post.created / 1000,
        "update_at": post.updated / 1000,
        "delete_at": if post.is_deleted { post.updated / 1000 } else { 0 },
        "user_id": post.author,
        "channel_id": post.channel,
        "root_id": post.thread.as_deref().unwrap_or_default(),
        "message": post.text(),
        "type": if post.origin == Origin::System { "system_join_channel" } else { "" },
        "props": props,
        "pending_post_id": post.key,
        "metadata": {},
    });
    if !files.is_empty() {
        shape["file_ids"] = json!(post.files);
        shape["metadata"]["files"] = files.into();
    }
    shape
}
