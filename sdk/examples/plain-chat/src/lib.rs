//! A chat platform with text and no files. It speaks a small part of Mattermost's API, for you to replace with yours.

use copilotd_sdk::chat::{Chat, Event, Frame, Host, Message, Place, Reaction, Rest, Result, Socket, User, escape};
use copilotd_sdk::{Capability, Error, Plugin};
use serde_json::{Value, json};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlainChat {
    url: String,
}

impl Plugin for PlainChat {
    const NAME: &'static str = "plain-chat";

    fn capabilities() -> Vec<Capability> {
        vec![Capability::server_with_token()]
    }
}

impl PlainChat {
    fn api<'a>(&self, host: &'a dyn Host) -> Rest<'a> {
        Rest { host, base: format!("{}/api/v4", self.url.trim_end_matches('/')), credential: Some("token") }
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn user(found: Value) -> User {
    User { id: text(&found["id"]), name: text(&found["username"]) }
}

/// `None` for a post that no person wrote, since a webhook can post under any name.
fn message(post: &Value, me: &User, is_direct: bool) -> Option<Message> {
    let is_automatic = ["from_bot", "from_webhook"].iter().any(|mark| !post["props"][mark].is_null());
    let (written, mention) = (text(&post["message"]), format!("@{} ", me.name));
    (!is_automatic && text(&post["type"]).is_empty() && post["user_id"] != *me.id).then(|| Message {
        id: text(&post["id"]),
        place: Place {
            channel: text(&post["channel_id"]),
            thread: Some(text(&post["root_id"])).filter(|id| !id.is_empty()),
        },
        user_id: text(&post["user_id"]),
        mentions_me: written.starts_with(&mention),
        text: written.strip_prefix(&mention).unwrap_or(&written).into(),
        is_direct,
        attachments: Vec::new(),
        time: post["create_at"].as_u64().unwrap_or(0),
        attributes: Vec::new(),
    })
}

/// Breaks up mentions, since the agent's words must notify nobody.
fn quiet(markdown: &str) -> String {
    markdown.replace('@', "@\u{200b}")
}

impl Chat for PlainChat {
    const LONGEST_POST: u32 = 8000;

    fn identify(&self, host: &dyn Host) -> Result<User> {
        self.api(host).get("/users/me").map(user)
    }

    fn connect(&self, host: &dyn Host) -> Result<Socket> {
        Ok(Socket {
            url: self.api(host).base.replacen("http", "ws", 1) + "/websocket",
            credential: Some("token".into()),
        })
    }

    fn decode(&self, _: &dyn Host, me: &User, frame: &str) -> Result<Frame> {
        let parse = |json: &str| serde_json::from_str::<Value>(json).unwrap_or_default();
        let frame = parse(frame);
        let inner = |field: &str| parse(&text(&frame["data"][field]));
        Ok(Frame::of(match frame["event"].as_str() {
            Some("hello") => Some(Event::Ready),
            Some("posted") => message(&inner("post"), me, frame["data"]["channel_type"] == "D").map(Event::Message),
            Some("reaction_added") => {
                let [post, user_id, emoji] =
                    ["post_id", "user_id", "emoji_name"].map(|field| text(&inner("reaction")[field]));
                Some(Event::Reaction(Reaction {
                    channel: text(&frame["broadcast"]["channel_id"]),
                    post,
                    user_id,
                    emoji,
                }))
            }
            _ => None,
        }))
    }

    fn direct_channels(&self, host: &dyn Host, _: &User) -> Result<Vec<String>> {
        let all: Vec<Value> = self.api(host).get("/users/me/channels")?;
        Ok(all.iter().filter(|channel| channel["type"] == "D").map(|channel| text(&channel["id"])).collect())
    }

    fn missed(&self, host: &dyn Host, me: &User, channel: &str, since: u64, _: &[String]) -> Result<Vec<Message>> {
        let path = format!("/channels/{}", escape(channel));
        let is_direct = self.api(host).get::<Value>(&path)?["type"] == "D";
        let found: Value = self.api(host).get(&format!("{path}/posts?since={since}"))?;
        let posts = found["posts"].as_object().into_iter().flatten();
        let mut messages: Vec<Message> = posts.filter_map(|(_, post)| message(post, me, is_direct)).collect();
        messages.sort_by_key(|message| message.time);
        Ok(messages)
    }

    fn find_user(&self, host: &dyn Host, typed: &str) -> Result<Option<User>> {
        let by = if typed.len() == 26 && typed.chars().all(|c| c.is_ascii_alphanumeric()) { "" } else { "/username" };
        let response = self.api(host).send("GET", &format!("/users{by}/{}", escape(&typed.to_lowercase())), None)?;
        if response.status == 404 { Ok(None) } else { self.api(host).successful(response)?.json().map(user).map(Some) }
    }

    fn post(&self, host: &dyn Host, place: &Place, markdown: &str, key: &str) -> Result<String> {
        let root = place.thread.as_deref().unwrap_or_default();
        let post =
            json!({ "channel_id": place.channel, "root_id": root, "message": quiet(markdown), "pending_post_id": key });
        Ok(text(&self.api(host).post::<Value>("/posts", post)?["id"]))
    }

    fn edit(&self, host: &dyn Host, _: &str, post: &str, markdown: &str) -> Result<()> {
        let (api, path) = (self.api(host), format!("/posts/{}/patch", escape(post)));
        api.successful(api.send("PUT", &path, Some(json!({ "message": quiet(markdown) })))?).map(drop)
    }

    fn react(&self, host: &dyn Host, me: &User, _: &str, post: &str, emoji: &str) -> Result<()> {
        self.api(host)
            .post::<Value>("/reactions", json!({ "user_id": me.id, "post_id": post, "emoji_name": emoji }))
            .map(drop)
    }

    fn upload(&self, _: &dyn Host, _: &Place, _: &str, _: &[u8]) -> Result<()> {
        Err(Error::Rejected("this platform has no files".into()))
    }

    fn download(&self, _: &dyn Host, _: &str) -> Result<Vec<u8>> {
        Err(Error::Rejected("this platform has no files".into()))
    }
}

copilotd_sdk::export_chat!(PlainChat);

#[cfg(test)]
mod tests;
