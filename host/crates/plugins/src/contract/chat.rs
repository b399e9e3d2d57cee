//! A chat plugin is tried against its real server.

use std::time::{Duration, SystemTime};

use copilotd_core::Timestamp;
use copilotd_core::ports::chat::{Error, Event, Place, Platform, User};

use super::{Check, ensure};
use crate::WasmChat;
use crate::host::epoch_millis;

const PATIENCE: Duration = Duration::from_secs(15);

/// It posts only if it is given a channel.
pub async fn chat(chat: &WasmChat, write_on: Option<&str>) -> Vec<Check> {
    let me = match chat.identify().await {
        Ok(me) => me,
        Err(error) => return vec![Check::of("account", Err(error.to_string()))],
    };
    vec![
        Check::of("account", Ok(format!("acts as {}", me.name))),
        Check::of("socket", socket(chat, &me).await),
        Check::of("odd frames", odd_frames(chat, &me).await),
        Check::of("users", users(chat, &me).await),
        Check::of("direct channels", text(chat.direct_channels(&me).await).map(|all| format!("{} found", all.len()))),
        match write_on {
            Some(channel) => Check::of("posts", posts(chat, &me, channel).await),
            None => Check::skipped("posts", "it needs --write-on"),
        },
    ]
}

fn text<T>(result: Result<T, Error>) -> Result<T, String> {
    result.map_err(|error| error.to_string())
}

async fn socket(chat: &WasmChat, me: &User) -> Result<String, String> {
    let opening = async {
        let mut socket = chat.connect(me).await?;
        while !socket.next().await?.contains(&Event::Ready) {
            socket.acknowledge().await?;
        }
        Ok("it opens, and says when it is ready".into())
    };
    text(tokio::time::timeout(PATIENCE, opening).await.map_err(|_| "no frame was decoded as `ready`")?)
}

async fn odd_frames(chat: &WasmChat, me: &User) -> Result<String, String> {
    for frame in ["{}", r#"{"type": "unheard_of", "event": "unheard_of"}"#] {
        ensure(text(chat.decode(me, frame).await)?.is_empty(), format!("{frame} must have no events"))?;
    }
    Ok("they are passed over".into())
}

async fn users(chat: &WasmChat, me: &User) -> Result<String, String> {
    for typed in [me.id.clone(), me.name.to_uppercase()] {
        let found = text(chat.find_user(&typed).await)?;
        ensure(found.is_some_and(|found| found.id == me.id), format!("`{typed}` must find the bot itself"))?;
    }
    ensure(text(chat.find_user("no-such-user-at-all").await)?.is_none(), "an unknown name must find nobody")?;
    Ok("found by id and by name".into())
}

async fn posts(chat: &WasmChat, me: &User, channel: &str) -> Result<String, String> {
    let now = epoch_millis(SystemTime::now());
    let place = Place { channel: channel.into(), thread: None };
    let post = text(chat.post(&place, "A test of a copilotd plugin.", &format!("test-{now}")).await)?;
    text(chat.edit(channel, &post, "A test of a copilotd plugin, **edited**.").await)?;
    for _ in 0..2 {
        text(chat.react(me, channel, &post, "+1").await)?;
    }
    let missed = text(chat.missed(me, channel, Timestamp(now as i64 - 60_000), &[]).await)?;
    ensure(missed.iter().all(|message| message.id != post), "the bot's own post must not be reported as a message")?;
    Ok("posted, edited and reacted to".into())
}
