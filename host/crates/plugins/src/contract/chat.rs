//! The contract of a chat plugin, checked against its real server.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use copilotd_core::Timestamp;
use copilotd_core::ports::chat::{ChatAddress, Event, Platform, User};

use super::ContractCheck;
use crate::WasmChat;
use crate::host::now_millis;

const READY_TIMEOUT: Duration = Duration::from_secs(15);

/// Nothing is posted unless `write_on` names a channel.
pub async fn chat(chat: &WasmChat, write_on: Option<&str>) -> Vec<ContractCheck> {
    let me = match chat.identify().await {
        Ok(me) => me,
        Err(error) => return vec![ContractCheck::failed("account", error)],
    };
    vec![
        ContractCheck::passed("account", format!("acts as {}", me.name)),
        ContractCheck::of("socket", socket(chat, &me).await),
        ContractCheck::of("odd frames", odd_frames(chat, &me).await),
        ContractCheck::of("users", users(chat, &me).await),
        ContractCheck::of("direct channels", chat.direct_channels(&me).await.map(|all| format!("{} found", all.len()))),
        match write_on {
            Some(channel) => ContractCheck::of("posts", posts(chat, &me, channel).await),
            None => ContractCheck::skipped("posts", "it needs --write-on"),
        },
    ]
}

async fn socket(chat: &WasmChat, me: &User) -> Result<String> {
    let opening = async {
        let mut socket = chat.connect(me).await?;
        while !socket.next().await?.contains(&Event::Ready) {
            socket.acknowledge().await?;
        }
        Ok("it opens, and says when it is ready".into())
    };
    tokio::time::timeout(READY_TIMEOUT, opening).await.map_err(|_| anyhow!("no frame was decoded as `ready`"))?
}

async fn odd_frames(chat: &WasmChat, me: &User) -> Result<String> {
    for frame in ["{}", r#"{"type": "unheard_of", "event": "unheard_of"}"#] {
        ensure!(chat.decode(me, frame).await?.is_empty(), "{frame} must have no events");
    }
    Ok("they are passed over".into())
}

async fn users(chat: &WasmChat, me: &User) -> Result<String> {
    for typed in [me.id.clone(), me.name.to_uppercase()] {
        let found = chat.find_user(&typed).await?;
        ensure!(found.is_some_and(|found| found.id == me.id), "`{typed}` must find the bot itself");
    }
    ensure!(chat.find_user("no-such-user-at-all").await?.is_none(), "an unknown name must find nobody");
    Ok("found by id and by name".into())
}

async fn posts(chat: &WasmChat, me: &User, channel: &str) -> Result<String> {
    let (now, place) = (now_millis(), ChatAddress { channel: channel.into(), thread: None });
    let post = chat.post(&place, "A test of a copilotd plugin.", &format!("test-{now}")).await?;
    chat.edit(channel, &post, "A test of a copilotd plugin, **edited**.").await?;
    for _ in 0..2 {
        chat.react(me, channel, &post, "+1").await?;
    }
    let missed = chat.missed(me, channel, Timestamp(now as i64 - 60_000), &[]).await?;
    ensure!(missed.iter().all(|message| message.id != post), "the bot's own post must not be reported as a message");
    Ok("posted, edited and reacted to".into())
}
