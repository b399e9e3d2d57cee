//! Helpers for finding what has changed.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::UNIX_EPOCH;

use serde::{Deserialize, Serialize};

use super::{ChangedRepositories, Host};
use crate::{Changes, Subject};

/// Finds what changed by the server's own clock. Rows can appear late, so each look reaches back a little, and a row
/// counts only if its content is new. All times are in seconds since the epoch.
///
/// ```
/// use copilotd_sdk::source::ChangeWindow;
/// use copilotd_sdk::testing::FakeHost;
///
/// let host = FakeHost { now: 1_000_000, ..FakeHost::default() };
/// let mut first = ChangeWindow::open(&host, None, 60);
/// assert!(first.is_new("7", "no comments"));
/// let cursor = first.close(Vec::new(), false).cursor;
///
/// let mut second = ChangeWindow::open(&host, Some(&cursor), 60);
/// assert_eq!(second.since(), 940);
/// assert!(!second.is_new("7", "no comments") && second.is_new("7", "one comment"));
/// ```
pub struct ChangeWindow {
    before: Option<Cursor>,
    seen: BTreeMap<String, u64>,
    overlap: i64,
    own_time: i64,
    server_time: Option<i64>,
}

#[derive(Serialize, Deserialize)]
struct Cursor {
    since: i64,
    /// A hash of each row's content, by id.
    seen: BTreeMap<String, u64>,
}

impl ChangeWindow {
    /// `overlap` is how late a row can appear.
    pub fn open(host: &dyn Host, cursor: Option<&str>, overlap: i64) -> ChangeWindow {
        let before = cursor.and_then(|cursor| serde_json::from_str(cursor).ok());
        ChangeWindow { before, seen: BTreeMap::new(), overlap, own_time: (host.now() / 1000) as i64, server_time: None }
    }

    /// Ask the server for the rows that were updated at this time or later.
    pub fn since(&self) -> i64 {
        self.before.as_ref().map_or(self.own_time - self.overlap, |before| before.since)
    }

    /// Takes the server's time from a response's `date` header. The first response counts.
    pub fn note_date(&mut self, date: Option<&str>) {
        let time = date.and_then(|date| httpdate::parse_http_date(date).ok()?.duration_since(UNIX_EPOCH).ok());
        self.server_time = self.server_time.or(time.map(|time| time.as_secs() as i64));
    }

    /// The time of this look.
    pub fn now(&self) -> i64 {
        self.server_time.unwrap_or(self.own_time)
    }

    /// Records a row, and says whether the last look saw it differently or not at all.
    pub fn is_new(&mut self, id: &str, content: impl Hash) -> bool {
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(content);
        self.seen.insert(id.into(), hash);
        self.before.as_ref().is_none_or(|before| before.seen.get(id) != Some(&hash))
    }

    /// `is_cut_short` says that there were more rows than were read.
    pub fn close(self, subjects: Vec<Subject>, is_cut_short: bool) -> Changes {
        let incomplete = is_cut_short || self.before.is_none();
        let cursor = serde_json::json!(Cursor { since: self.now() - self.overlap, seen: self.seen }).to_string();
        Changes { subjects, cursor, incomplete, warnings: Vec::new() }
    }
}

impl ChangedRepositories {
    /// For subjects whose `url` ends like `/owner/name/issues/7`.
    ///
    /// ```
    /// use copilotd_sdk::source::ChangedRepositories;
    /// use copilotd_sdk::{Changes, Subject};
    ///
    /// let subject = Subject { url: Some("https://example.com/git/acme/app/pulls/7".into()), ..Subject::issue("7", "") };
    /// let changes = Changes { subjects: vec![subject], cursor: "1".into(), incomplete: false, warnings: Vec::new() };
    /// assert_eq!(ChangedRepositories::from_urls(changes).repos, ["acme/app"]);
    /// ```
    pub fn from_urls(Changes { subjects, cursor, incomplete, .. }: Changes) -> ChangedRepositories {
        let repo_of = |subject: &Subject| {
            let mut parts = subject.url.as_deref()?.rsplit('/').skip(2);
            parts.next().zip(parts.next()).map(|(name, owner)| format!("{owner}/{name}"))
        };
        ChangedRepositories { repos: subjects.iter().filter_map(repo_of).collect(), cursor, incomplete }
    }
}
