//! Mattermost's routes.

use serde_json::{Map, Value, json};

use super::shapes::{self, TEAM, error, reply};
use crate::chat::dispatch::Call;
use crate::chat::world::{Channel, Draft, Kind, Stored, User, World};
use crate::server::Reply;

const LONGEST_POST: usize = 16_383;
const MOST_POSTS_SINCE: usize = 1000;

type Answer<T = Reply> = Result<T, Reply>;

pub fn rate_limited(seconds: u64) -> Reply {
    let refusal = Reply::text(429, "limit exceeded\n").with("x-ratelimit-remaining", 0);
    refusal.with("x-ratelimit-reset", seconds).with("retry-after", seconds)
}

pub fn answer(world: &mut World, call: &Call) -> Answer {
    let path = call.request.path.strip_prefix("/api/v4/").ok_or_else(|| call.not_modelled())?;
    let me = world.holder_of(call.token.as_deref());
    let me = me.ok_or_else(|| error(401, "api.context.session_expired.app_error"))?;
    let segments = path.split('/').map(|segment| percent_encoding::percent_decode_str(segment).decode_utf8_lossy());
    let segments: Vec<_> = segments.collect();
    let found = |value: Option<Value>, id| value.map(|value| reply(200, value)).ok_or_else(|| error(404, id));
    match (call.request.method.as_str(), &segments.iter().map(AsRef::as_ref).collect::<Vec<&str>>()[..]) {
        ("GET", ["users", "me"]) => Ok(reply(200, shapes::user(&me))),
        ("GET", ["users", "me", "teams"]) => Ok(reply(200, json!([{ "id": TEAM, "name": "acme" }]))),
        ("GET", ["users", "me", "channels"]) if !world.channels.iter().any(|channel| channel.has(&me.id)) => {
            // The real server has begun the list by the time it finds nothing.
            let late = error(404, "app.channel.get_channels.not_found.app_error").body;
            Ok(Reply::new(200, "application/json", [b"[", &late[..]].concat()))
        }
        ("GET", ["users", "me", "channels"]) => {
            Ok(reply(200, world.channels.iter().filter(|channel| channel.has(&me.id)).map(shapes::channel).collect()))
        }
        ("GET", ["users", "username", name]) => {
            found(world.user_named(&name.to_lowercase()).map(shapes::user), "app.user.get_by_username.app_error")
        }
        ("GET", ["users", id]) => found(world.user(id).map(shapes::user), "app.user.missing_account.const"),
        ("GET", ["teams", TEAM, "channels", "name", name]) => {
            let visible = world.channel_named(name).filter(|found| found.kind == Kind::Public || found.has(&me.id));
            found(visible.map(shapes::channel), "app.channel.get_by_name.missing.app_error")
        }
        ("POST", ["teams", TEAM, "members"]) => {
            world.outside_team.retain(|user| user != call.text("user_id"));
            Ok(reply(201, json!({ "team_id": TEAM, "user_id": call.text("user_id") })))
        }
        ("POST", ["channels"]) => create_channel(world, &me, call),
        ("GET", ["channels", id]) => Ok(reply(200, shapes::channel(&joined(world, &me, id)?))),
        ("GET", ["channels", id, "posts"]) => Ok(list_posts(world, &joined(world, &me, id)?.id, call)),
        ("POST", ["channels", id, "members"]) => add_member(world, &me, id, call.text("user_id")),
        ("POST", ["posts"]) => create_post(world, &me, call),
        ("PUT", ["posts", id, "patch"]) => {
            let post = readable(world, &me, id).and_then(|post| allowed(post.author == me.id).map(|()| post))?;
            let post = world.edit(&post.channel, id, message(call)?);
            Ok(reply(200, shapes::post(world, &post)))
        }
        ("POST", ["reactions"]) => {
            allowed(call.text("user_id") == me.id)?;
            let post = readable(world, &me, call.text("post_id"))?;
            world.react(&me.id, &post.channel, &post.id, call.text("emoji_name"));
            Ok(reply(200, call.parameters.clone()))
        }
        ("POST", ["files"]) => upload(world, &me, call),
        ("GET", ["files", id]) => {
            let data = world.file(id).and_then(|file| file.data.clone());
            Ok(Reply::new(
                200,
                "application/octet-stream",
                data.ok_or_else(|| error(404, "app.file_info.get.app_error"))?,
            ))
        }
        _ => Err(call.not_modelled()),
    }
}

fn allowed(is_allowed: bool) -> Answer<()> {
    if is_allowed { Ok(()) } else { Err(error(403, "api.context.permissions.app_error")) }
}

fn valid(is_valid: bool, id: &str) -> Answer<()> {
    if is_valid { Ok(()) } else { Err(error(400, id)) }
}

fn joined(world: &World, me: &User, channel: &str) -> Answer<Channel> {
    let channel = world.channel(channel).filter(|channel| channel.has(&me.id));
    channel.cloned().ok_or_else(|| error(403, "api.context.permissions.app_error"))
}

fn readable(world: &World, me: &User, id: &str) -> Answer<Stored> {
    let post = world.posts.iter().find(|post| post.id == id && !post.is_deleted);
    let post = post.ok_or_else(|| error(403, "api.context.permissions.app_error"))?;
    joined(world, me, &post.channel).map(|_| post.clone())
}

fn message(call: &Call) -> Answer<&str> {
    let text = call.text("message");
    valid(text.chars().count() <= LONGEST_POST, "model.post.is_valid.message_length.app_error").map(|()| text)
}

fn create_post(world: &mut World, me: &User, call: &Call) -> Answer {
    let (channel, key) = (joined(world, me, call.text("channel_id"))?.id, call.text("pending_post_id"));
    // Like the real server, this remembers keys for 30 seconds, across users and channels.
    let now = world.tick();
    if let Some(earlier) =
        world.posts.iter().find(|post| !key.is_empty() && post.key == key && now - post.created < 30_000_000)
    {
        return Ok(reply(201, shapes::post(world, earlier)));
    }
    let thread = Some(call.text("root_id").to_owned()).filter(|root| !root.is_empty());
    let is_root = |id: &String| world.post(&channel, id).is_some_and(|root| root.thread.is_none());
    valid(thread.as_ref().is_none_or(is_root), "api.post.create_post.root_id.app_error")?;
    let files = serde_json::from_value(call.parameters["file_ids"].clone()).unwrap_or_default();
    let post =
        world.publish(&me.id, &channel, message(call)?, Draft { thread, files, key: key.into(), ..Draft::default() });
    Ok(reply(201, shapes::post(world, &post)))
}

/// With `since` it gives whatever was touched, deleted posts too, and promises nothing about which it leaves out.
fn list_posts(world: &World, channel: &str, call: &Call) -> Reply {
    let number = |name| call.text(name).parse::<usize>().ok();
    let newest_first: Vec<&Stored> = match number("since").filter(|since| *since > 0) {
        Some(since) => {
            let touched =
                world.posts.iter().filter(|post| post.channel == channel && post.updated / 1000 > since as u64);
            touched.rev().take(MOST_POSTS_SINCE).collect()
        }
        None => {
            let size = number("per_page").unwrap_or(60).min(200);
            world.posts_in(channel).rev().skip(number("page").unwrap_or(0) * size).take(size).collect()
        }
    };
    let roots: Vec<Stored> =
        newest_first.iter().filter_map(|post| world.post(channel, post.thread.as_ref()?)).collect();
    let posts = newest_first.iter().copied().chain(&roots).map(|post| (post.id.clone(), shapes::post(world, post)));
    let order: Vec<&String> = newest_first.iter().map(|post| &post.id).collect();
    reply(200, json!({ "order": order, "posts": posts.collect::<Map<_, _>>() }))
}

fn upload(world: &mut World, me: &User, call: &Call) -> Answer {
    let parts = call.request.parts().ok_or_else(|| call.not_modelled())?;
    joined(world, me, call.text("channel_id"))?;
    let ids: Vec<String> =
        parts.into_iter().filter_map(|part| Some(world.add_file(&part.file_name?, Some(part.data)))).collect();
    let infos: Vec<Value> = ids.iter().filter_map(|id| world.file(id)).map(shapes::file).collect();
    Ok(reply(201, json!({ "file_infos": infos, "client_ids": [] })))
}

fn create_channel(world: &mut World, me: &User, call: &Call) -> Answer {
    let name = call.text("name");
    allowed(call.text("team_id") == TEAM)?;
    let is_plain = name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_'));
    valid(is_plain && (1..=64).contains(&name.len()), "model.channel.is_valid.1_or_more.app_error")?;
    valid(world.channel_named(name).is_none(), "store.sql_channel.save_channel.exists.app_error")?;
    valid(matches!(call.text("type"), "O" | "P"), "model.channel.is_valid.type.app_error")?;
    let kind = if call.text("type") == "P" { Kind::Private } else { Kind::Public };
    Ok(reply(201, shapes::channel(&world.add_channel(name, kind, Some(vec![me.id.clone()])))))
}

fn add_member(world: &mut World, me: &User, channel: &str, user: &str) -> Answer {
    allowed(
        world.channel(channel).is_some_and(|found| found.has(&me.id) || found.kind == Kind::Public && user == me.id),
    )?;
    world.user(user).ok_or_else(|| error(404, "app.user.missing_account.const"))?;
    if world.outside_team.iter().any(|outsider| outsider == user) {
        return Err(error(404, "app.team.get_member.missing.app_error"));
    }
    world.join(channel, user);
    Ok(reply(201, json!({ "channel_id": channel, "user_id": user })))
}
