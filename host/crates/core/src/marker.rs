//! The hidden last line of every comment that the daemon posts. It keeps the daemon from waking itself, and lets it
//! find a comment whose response was lost.

use std::collections::HashMap;

use crate::Activity;

const OPENING: &str = "<!-- posted by copilotd";

pub fn mark(message: &str, dedupe_key: &str) -> String {
    format!("{}\n\n{}", message.trim_end(), marker(dedupe_key))
}

pub fn was_posted(dedupe_key: &str, activity: &[Activity]) -> bool {
    let wanted = marker(dedupe_key);
    activity.iter().any(|item| marker_of(&item.body) == Some(&wanted))
}

/// `activity`, oldest first, without the daemon's own comments.
///
/// A reply that quotes or pastes one of them is kept: only the first text to end in a given marker is the daemon's.
pub fn written_by_others(activity: Vec<Activity>) -> Vec<Activity> {
    let mut first_bodies: HashMap<String, String> = HashMap::new();
    let mut is_own = |body: &str| match marker_of(body) {
        None => false,
        Some(marker) if !marker.contains("dedupe-key:") => true,
        Some(marker) => first_bodies.entry(marker.to_owned()).or_insert_with(|| body.to_owned()) == body,
    };
    activity.into_iter().filter(|item| !is_own(&item.body)).collect()
}

fn marker(dedupe_key: &str) -> String {
    format!("{OPENING}; dedupe-key: {dedupe_key} -->")
}

fn marker_of(body: &str) -> Option<&str> {
    body.trim_end().lines().next_back().filter(|line| line.starts_with(OPENING))
}
