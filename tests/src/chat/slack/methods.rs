//! The Web API's methods. A refusal has the status 200, and `ok: false`.

use serde_json::{Value, json};

use super::shapes::{self, TEAM};
use crate::chat::dispatch::Call;
use crate::chat::world::{Channel, Draft, Kind, Origin, Stored, User, World};
use crate::server::Reply;

/// A longer edit is refused, counting bytes. A longer new message is silently split, counting characters.
const LONGEST_TEXT: usize = 4000;
const NOT_MODELLED: &str = "";

type Answer<T = Value> = Result<T, &'static str>;

pub fn rate_limited(seconds: u64) -> Reply {
    Reply::json(429, &json!({ "ok": false, "error": "ratelimited" })).with("retry-after", seconds)
}

pub fn answer(world: &mut World, call: &Call) -> Reply {
    match run(world, call) {
        Ok(mut fields) => {
            fields["ok"] = json!(true);
            Reply::json(200, &fields)
        }
        Err(NOT_MODELLED) => call.not_modelled(),
        Err(error) => Reply::json(200, &json!({ "ok": false, "error": error })),
    }
}

fn require(condition: bool, error: &'static str) -> Answer<()> {
    if condition { Ok(()) } else { Err(error) }
}

fn run(world: &mut World, call: &Call) -> Answer {
    let method = call.request.path.strip_prefix("/api/").ok_or(NOT_MODELLED)?;
    let token = call.token.as_deref().ok_or("not_authed")?;
    let me = world.users.iter().find(|user| user.token == token || user.app_token == token);
    let me = &me.cloned().ok_or("invalid_auth")?;
    require((me.app_token == token) == (method == "apps.connections.open"), "not_allowed_token_type")?;
    let needs_team = world.is_grid && ["users.list", "conversations.list", "conversations.create"].contains(&method);
    require(!needs_team || call.text("team_id") == TEAM, "missing_argument")?;
    match method {
        "auth.teams.list" => Ok(json!({ "teams": [{ "id": TEAM }] })),
        "auth.test" if world.is_grid => {
            Ok(json!({ "user_id": me.id, "user": me.name, "team_id": "E0000001", "is_enterprise_install": true }))
        }
        "apps.connections.open" => {
            let ticket = world.new_id('K');
            world.tickets.insert(ticket.clone(), me.id.clone());
            Ok(json!({ "url": format!("ws://{}/link/?ticket={ticket}", world.address) }))
        }
        "auth.test" => Ok(json!({ "user_id": me.id, "user": me.name, "team_id": TEAM })),
        "users.info" => Ok(json!({ "user": shapes::user(world.user(call.text("user")).ok_or("user_not_found")?) })),
        "users.list" => page(world, call, "members", world.users.iter().map(shapes::user).collect()),
        "chat.postMessage" => post(world, me, call),
        "chat.update" => {
            let (post, text) = (named_post(world, me, call, "ts", "message_not_found")?, text(call)?);
            require(post.author == me.id, "cant_update_message")?;
            require(text.len() <= LONGEST_TEXT, "msg_too_long")?;
            world.edit(&post.channel, &post.id, text);
            Ok(json!({ "channel": post.channel, "ts": post.id, "text": text }))
        }
        "reactions.add" => {
            let post = named_post(world, me, call, "timestamp", "message_not_found")?;
            require(!call.text("name").is_empty() && !call.text("name").contains(' '), "invalid_name")?;
            require(world.react(&me.id, &post.channel, &post.id, call.text("name")), "already_reacted")
                .map(|()| json!({}))
        }
        "conversations.history" => {
            let channel = joined(world, me, call.text("channel"))?.id;
            let shown =
                world.posts_in(&channel).filter(|post| post.thread.is_none() || post.origin == Origin::Broadcast);
            let rows = shown.rev().filter(|post| is_recent(post, call)).map(|post| shapes::message(world, post));
            page(world, call, "messages", rows.collect())
        }
        "conversations.replies" => {
            let root = named_post(world, me, call, "ts", "thread_not_found")?;
            let replies = world.posts_in(&root.channel).filter(|post| post.thread.as_ref() == Some(&root.id));
            let rows = [&root].into_iter().chain(replies.filter(|post| is_recent(post, call)));
            page(world, call, "messages", rows.map(|post| shapes::message(world, post)).collect())
        }
        "conversations.list" => list_channels(world, me, call),
        "conversations.create" => {
            let name = call.text("name");
            require(name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_')), "invalid_name_specials")?;
            require(!name.is_empty(), "invalid_name_required")?;
            require(world.channel_named(name).is_none(), "name_taken")?;
            let kind = if call.text("is_private") == "true" { Kind::Private } else { Kind::Public };
            let channel = world.add_channel(name, kind, Some(vec![me.id.clone()]));
            Ok(json!({ "channel": shapes::channel(world, &channel, me) }))
        }
        "conversations.join" => {
            world
                .channel(call.text("channel"))
                .filter(|found| found.kind == Kind::Public)
                .ok_or("channel_not_found")?;
            world.join(call.text("channel"), &me.id);
            Ok(json!({ "channel": {"id": call.text("channel")} }))
        }
        "conversations.invite" => {
            let channel = joined(world, me, call.text("channel"))?.id;
            for user in call.text("users").split(',') {
                require(world.user(user).ok_or("user_not_found")?.id != me.id, "cant_invite_self")?;
                require(world.join(&channel, user), "already_in_channel")?;
            }
            Ok(json!({ "channel": {"id": channel} }))
        }
        "files.info" => {
            Ok(json!({ "file": shapes::file(world, world.file(call.text("file")).ok_or("file_not_found")?) }))
        }
        "files.getUploadURLExternal" => {
            let has_length = call.text("length").parse::<u64>().is_ok_and(|length| length > 0);
            require(has_length && !call.text("filename").is_empty(), "invalid_arguments")?;
            let id = world.add_file(call.text("filename"), None);
            Ok(json!({ "upload_url": format!("{}/upload/v1/{id}", world.files_url), "file_id": id }))
        }
        "files.completeUploadExternal" => {
            let listed: Vec<Value> = serde_json::from_str(call.text("files")).map_err(|_| "invalid_arguments")?;
            let files = listed.iter().map(|file| Some(world.file(file["id"].as_str()?)?.id.clone()));
            let files = files.collect::<Option<_>>().ok_or("file_not_found")?;
            let channel = joined(world, me, call.text("channel_id"))?.id;
            world.publish(
                &me.id,
                &channel,
                "",
                Draft { thread: thread(world, &channel, call), files, ..Draft::default() },
            );
            Ok(json!({ "files": listed }))
        }
        _ => Err(NOT_MODELLED),
    }
}

fn joined(world: &World, me: &User, channel: &str) -> Answer<Channel> {
    let channel = world.channel(channel).filter(|found| found.kind == Kind::Public || found.has(&me.id));
    channel
        .ok_or("channel_not_found")
        .and_then(|found| require(found.has(&me.id), "not_in_channel").map(|()| found.clone()))
}

fn named_post(world: &World, me: &User, call: &Call, parameter: &str, missing: &'static str) -> Answer<Stored> {
    world.post(&joined(world, me, call.text("channel"))?.id, call.text(parameter)).ok_or(missing)
}

/// A `thread_ts` that names no message is ignored, and the post lands in the channel.
fn thread(world: &World, channel: &str, call: &Call) -> Option<String> {
    world.post(channel, call.text("thread_ts")).map(|post| post.thread.unwrap_or(post.id))
}

fn text(call: &Call) -> Answer<&str> {
    // Each of these could notify in a way that `pings_channel` does not see.
    let is_plain =
        ["link_names", "blocks", "attachments", "markdown_text"].iter().all(|name| call.parameters[name].is_null());
    require(is_plain && call.text("parse") != "full", NOT_MODELLED)?;
    Some(call.text("text")).filter(|text| !text.trim().is_empty()).ok_or("no_text")
}

fn post(world: &mut World, me: &User, call: &Call) -> Answer {
    let channel = joined(world, me, call.text("channel"))?.id;
    let characters: Vec<char> = text(call)?.chars().take(40_000).collect();
    let mut answer = Value::Null;
    for piece in characters.chunks(LONGEST_TEXT) {
        let draft = Draft { thread: thread(world, &channel, call), ..Draft::default() };
        let post = world.publish(&me.id, &channel, &String::from_iter(piece), draft);
        answer = json!({ "channel": channel, "ts": post.id, "message": shapes::message(world, &post) });
    }
    Ok(answer)
}

/// Timestamps of the present have the same length, so they compare as texts.
fn is_recent(post: &Stored, call: &Call) -> bool {
    let (id, oldest) = (post.id.as_str(), call.text("oldest"));
    (id.len(), id) > (oldest.len(), oldest) || id == oldest && call.text("inclusive") == "true"
}

fn list_channels(world: &World, me: &User, call: &Call) -> Answer {
    let wanted: Vec<&str> = call.parameters["types"].as_str().unwrap_or("public_channel").split(',').collect();
    let listed = world.channels.iter().filter(|channel| match channel.kind {
        Kind::Public => wanted.contains(&"public_channel"),
        Kind::Private => wanted.contains(&"private_channel") && channel.has(&me.id),
        Kind::Direct => wanted.contains(&"im") && channel.has(&me.id),
        Kind::Group => wanted.contains(&"mpim") && channel.has(&me.id),
    });
    page(world, call, "channels", listed.map(|channel| shapes::channel(world, channel, me)).collect())
}

fn page(world: &World, call: &Call, field: &str, rows: Vec<Value>) -> Answer {
    let start = match call.text("cursor") {
        "" => 0,
        cursor => cursor.strip_suffix('=').and_then(|start| start.parse().ok()).ok_or("invalid_cursor")?,
    };
    let end = rows.len().min(start + call.text("limit").parse().unwrap_or(100).min(world.page_size));
    let next = if end < rows.len() { format!("{end}=") } else { String::new() };
    let rows = rows.get(start..end).ok_or("invalid_cursor")?;
    Ok(json!({ field: rows, "has_more": !next.is_empty(), "response_metadata": {"next_cursor": next} }))
}
