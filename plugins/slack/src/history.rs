//! What was posted while the socket was closed.

use std::collections::BTreeSet;

use copilotd_sdk::chat::{Message, Result, User};

use crate::api::Api;
use crate::wire::{Post, milliseconds};

/// History lists a thread where it began, so this many older messages are read for signs of new replies.
const LOOK_BACK: usize = 100;

pub fn missed(api: &Api, me: &User, channel: &str, since: u64, threads: &[String]) -> Result<Vec<Message>> {
    let is_new = |timestamp: &str| milliseconds(timestamp) >= since;
    let is_enough = |posts: &[Post]| posts.iter().filter(|post| !is_new(&post.ts)).count() >= LOOK_BACK;
    let mut posts = api.list("conversations.history", &[("channel", channel)], "messages", is_enough)?;

    let mut active_threads: BTreeSet<String> = threads.iter().cloned().collect();
    for post in &posts {
        match &post.thread_ts {
            Some(root) if is_new(post.latest_reply.as_ref().unwrap_or(&post.ts)) => active_threads.insert(root.clone()),
            _ => active_threads.remove(&post.ts),
        };
    }
    let oldest = format!("{}.{:03}000", since / 1000, since % 1000);
    for thread in &active_threads {
        let arguments = [("channel", channel), ("ts", thread), ("oldest", &oldest), ("inclusive", "true")];
        posts.extend(api.list("conversations.replies", &arguments, "messages", |_| false)?);
    }

    posts.retain(|post| is_new(&post.ts));
    posts.sort_by(|a, b| a.ts.cmp(&b.ts));
    posts.dedup_by(|a, b| a.ts == b.ts);
    Ok(posts.into_iter().filter_map(|post| post.into_message(me, channel, channel.starts_with('D'))).collect())
}
