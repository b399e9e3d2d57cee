//! Slack's JSON.

use serde_json::{Value, json};

use crate::chat::world::{Channel, File, Kind, Origin, Stored, User, World};

pub const TEAM: &str = "T0ACME00001";

pub fn timestamp(microseconds: u64) -> String {
    format!("{}.{:06}", microseconds / 1_000_000, microseconds % 1_000_000)
}

pub fn user(user: &User) -> Value {
    let profile = json!({ "display_name": user.display_name, "real_name": user.display_name });
    json!({ "id": user.id, "name": user.name, "is_bot": user.is_bot, "profile": profile })
}

pub fn channel(world: &World, channel: &Channel, me: &User) -> Value {
    if channel.kind == Kind::Direct {
        let other = world.users.iter().find(|user| user.id != me.id && channel.has(&user.id));
        return json!({ "id": channel.id, "is_im": true, "user": other.map(|user| &user.id) });
    }
    let is_private = channel.kind != Kind::Public;
    json!({ "id": channel.id, "name": channel.name, "is_private": is_private, "is_member": channel.has(&me.id) })
}

pub fn file(world: &World, file: &File) -> Value {
    let url = format!("{}/files-pri/{TEAM}-{}/download/file", world.files_url, file.id);
    json!({ "id": file.id, "name": file.name, "size": file.data.as_ref().map(Vec::len), "url_private_download": url })
}

/// As history has it, which is without its channel.
pub fn message(world: &World, post: &Stored) -> Value {
    let author = world.user(&post.author).expect("an author");
    let mut shape = json!({ "type": "message", "ts": post.id, "text": post.text() });
    match post.origin {
        Origin::Webhook => shape["username"] = json!(author.name),
        _ => shape["user"] = json!(author.id),
    }
    if author.is_bot || post.origin == Origin::Webhook {
        shape["bot_id"] = json!(author.id.replacen('U', "B", 1));
    }
    match post.origin {
        Origin::Webhook => shape["subtype"] = json!("bot_message"),
        Origin::System => shape["subtype"] = json!("channel_join"),
        Origin::Broadcast => shape["subtype"] = json!("thread_broadcast"),
        Origin::Account if post.files.is_empty() => {}
        Origin::Account => {
            shape["subtype"] = json!("file_share");
            shape["files"] = world.files_of(post).map(|found| file(world, found)).collect();
        }
    }
    if let Some(root) = &post.thread {
        shape["thread_ts"] = json!(root);
    } else if let Some(last) = world.posts_in(&post.channel).rfind(|reply| reply.thread.as_ref() == Some(&post.id)) {
        shape["thread_ts"] = json!(post.id);
        shape["latest_reply"] = json!(last.id);
    }
    shape
}
