//! What was posted while the socket was closed.

use std::collections::BTreeMap;

use copilotd_sdk::Error;
use copilotd_sdk::chat::{Message, Result, User, escape};

use crate::api::Api;
use crate::wire::{Channel, Post, PostList};

/// The server returns at most this many posts for `since`, and does not say which it left out.
const MAX_POSTS_SINCE: usize = 1000;
const PAGE_SIZE: usize = 200;

pub fn missed(api: &Api, me: &User, channel: &str, since: u64) -> Result<Vec<Message>> {
    let path = format!("/channels/{}", escape(channel));
    let is_direct = api.get::<Channel>(&path)?.is_direct();
    // The bound is exclusive, and 0 means none.
    let posts = match api.get::<PostList>(&format!("{path}/posts?since={}", since.saturating_sub(1).max(1))) {
        Ok(touched) if touched.posts.len() < MAX_POSTS_SINCE => touched.posts,
        Ok(_) | Err(Error::TooLarge) => page_back(api, &path, since)?,
        Err(error) => return Err(error),
    };
    // Older posts are there too, if they were edited, reacted to or replied to.
    let new = posts.into_values().filter(|post| post.create_at >= since);
    let mut messages: Vec<Message> = new.filter_map(|post| post.into_message(me, is_direct)).collect();
    messages.sort_by_key(|message| message.time);
    Ok(messages)
}

fn page_back(api: &Api, channel_path: &str, since: u64) -> Result<BTreeMap<String, Post>> {
    let mut all = BTreeMap::new();
    for page in 0.. {
        let PostList { order, posts } = api.get(&format!("{channel_path}/posts?page={page}&per_page={PAGE_SIZE}"))?;
        let oldest = order.last().and_then(|id| posts.get(id));
        let is_last = order.len() < PAGE_SIZE || oldest.is_none_or(|post| post.create_at < since);
        all.extend(posts);
        if is_last {
            break;
        }
    }
    Ok(all)
}
