//! Finds what changed by the server's own clock. Times have whole seconds and rows can appear late, so each look reaches
//! back a little, and a row counts only if its content is new.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault};
use std::time::UNIX_EPOCH;

use copilotd_sdk::Changes;
use copilotd_sdk::source::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{Repo, Rows};
use crate::wire::Item;

const OVERLAP_SECONDS: i64 = 60;
const MAX_PAGES: u32 = 10;

#[derive(Default, Serialize, Deserialize)]
struct Cursor {
    since: i64,
    /// A hash of each row's content, by number.
    seen: BTreeMap<u64, u64>,
}

impl Repo<'_> {
    /// `list` gives the path of a list that either leaves out rows older than the given time, or has them last.
    pub fn changes(&self, list: impl Fn(Timestamp) -> String, cursor: Option<&str>) -> Result<Changes> {
        let before: Option<Cursor> = cursor.and_then(|cursor| serde_json::from_str(cursor).ok());
        let own_time = (self.api.host.now() / 1000) as i64;
        let since = before.as_ref().map_or(own_time - OVERLAP_SECONDS, |before| before.since);
        let list = list(Timestamp::from_second(since).unwrap_or_default());
        let (mut after, mut subjects, mut incomplete) = (Cursor::default(), Vec::new(), before.is_none());
        let mut warnings = Vec::new();
        for page in 1..=MAX_PAGES {
            let Rows { rows, skipped, has_more, date } = self.page::<Item>(&list, page)?;
            if skipped > 0 {
                warnings = vec!["an issue or a pull request is too large to read; shorten or delete it".into()];
            }
            if page == 1 {
                let date = date.and_then(|date| httpdate::parse_http_date(&date).ok());
                let seconds =
                    date.and_then(|date| date.duration_since(UNIX_EPOCH).ok()).map(|time| time.as_secs() as i64);
                after.since = seconds.unwrap_or(own_time) - OVERLAP_SECONDS;
            }
            let (recent, older): (Vec<Item>, Vec<Item>) =
                rows.into_iter().partition(|item| item.updated_at.as_second() >= since);
            for item in recent {
                let hash = BuildHasherDefault::<fnv::FnvHasher>::default().hash_one(&item);
                after.seen.insert(item.number, hash);
                if before.as_ref().is_none_or(|before| before.seen.get(&item.number) != Some(&hash)) {
                    subjects.push(self.gitea.subject_of(item));
                }
            }
            if !older.is_empty() || !has_more {
                break;
            }
            incomplete |= page == MAX_PAGES;
        }
        Ok(Changes { subjects, cursor: serde_json::json!(after).to_string(), incomplete, warnings })
    }
}
