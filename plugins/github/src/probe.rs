//! Finds what changed with one fixed URL, so that an idle repository costs only a free 304.
//!
//! Timestamps have whole seconds and rows can appear late. So rows are compared by content, back to two minutes before
//! the newest one seen.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault};

use copilotd_sdk::source::{ChangeFeed, ChangedRepositories, Host, Result, escape};
use copilotd_sdk::{Changes, Error};
use serde::{Deserialize, Serialize};

use crate::GitHub;
use crate::api::{self, Api};
use crate::wire::{Item, epoch_millis};

const OVERLAP_SECONDS: u64 = 120;
const MAX_PAGES: usize = 10;

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    etag: Option<String>,
    /// By the address of each item: when the item was updated, and a hash of its content.
    recent: BTreeMap<String, (u64, u64)>,
}

impl Cursor {
    fn horizon(&self) -> u64 {
        self.recent.values().map(|(updated, _)| *updated).max().unwrap_or(0).saturating_sub(OVERLAP_SECONDS)
    }
}

pub fn path(list: &str) -> String {
    format!("{list}{}state=all&sort=updated&direction=desc&per_page=30", if list.contains('?') { '&' } else { '?' })
}

/// Only an organisation has this list, and GitHub does not show it to an app.
impl ChangeFeed for GitHub {
    fn changed_repositories(&self, host: &dyn Host, owner: &str, cursor: Option<&str>) -> Result<ChangedRepositories> {
        let list = format!("/orgs/{}/issues?filter=all", escape(owner));
        changes(&self.api(host), &list, cursor).map(ChangedRepositories::from_urls)
    }
}

pub fn changes(api: &Api, list: &str, cursor: Option<&str>) -> Result<Changes> {
    let before: Option<Cursor> = cursor.and_then(|cursor| serde_json::from_str(cursor).ok());
    let mut changes = Changes {
        subjects: Vec::new(),
        cursor: cursor.unwrap_or_default().into(),
        incomplete: before.is_none(),
        warnings: Vec::new(),
    };
    let etag = before.as_ref().and_then(|before| before.etag.as_deref());
    let Some(mut response) = api.get_if_changed(&path(list), etag)? else { return Ok(changes) };
    let mut after = Cursor { etag: response.header("etag").map(String::from), recent: BTreeMap::new() };
    let horizon = before.as_ref().map_or(0, Cursor::horizon);
    for page in 1.. {
        let mut reached_horizon = false;
        for item in api::parse::<Vec<Item>>(&response)? {
            let seen = (seconds(&item.updated_at)?, BuildHasherDefault::<fnv::FnvHasher>::default().hash_one(&item));
            if seen.0 < horizon {
                reached_horizon = true;
                break;
            }
            let is_first_sight = after.recent.insert(item.html_url.clone(), seen).is_none();
            if is_first_sight && before.as_ref().is_none_or(|before| before.recent.get(&item.html_url) != Some(&seen)) {
                changes.subjects.push(item.into());
            }
        }
        match api::next_page(&response).filter(|_| !reached_horizon && before.is_some()) {
            Some(next) if page < MAX_PAGES => response = api.fetch(&next)?,
            unread => {
                changes.incomplete |= unread.is_some();
                break;
            }
        }
    }
    let horizon = after.horizon();
    after.recent.retain(|_, (updated, _)| *updated >= horizon);
    changes.cursor = serde_json::json!(after).to_string();
    Ok(changes)
}

fn seconds(timestamp: &str) -> Result<u64> {
    let odd = || Error::Transient(format!("GitHub sent the odd time `{timestamp}`"));
    epoch_millis(timestamp).map(|millis| millis / 1000).ok_or_else(odd)
}
