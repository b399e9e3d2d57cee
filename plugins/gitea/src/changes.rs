//! Finds what changed. Times have whole seconds, so a row's whole content says whether it is new.

use copilotd_sdk::Changes;
use copilotd_sdk::source::{ChangeFeed, ChangeWindow, ChangedRepositories, Host, Result, escape};
use jiff::Timestamp;

use crate::Gitea;
use crate::api::{Repo, Rows};
use crate::wire::Item;

const OVERLAP_SECONDS: i64 = 60;
const MAX_PAGES: u32 = 10;

impl ChangeFeed for Gitea {
    /// Without a word to search for, the search asks the database, and so does not lag behind it.
    fn changed_repositories(&self, host: &dyn Host, owner: &str, cursor: Option<&str>) -> Result<ChangedRepositories> {
        let search = |since| format!("/repos/issues/search?state=all&owner={}&since={since}", escape(owner));
        Repo { gitea: self, api: self.api(host, "") }.changes(search, cursor).map(ChangedRepositories::from_urls)
    }
}

impl Repo<'_> {
    /// `list` gives the path of a list that either leaves out rows older than the given time, or has them last.
    pub fn changes(&self, list: impl Fn(Timestamp) -> String, cursor: Option<&str>) -> Result<Changes> {
        let mut window = ChangeWindow::open(self.api.host, cursor, OVERLAP_SECONDS);
        let list = list(Timestamp::from_second(window.since()).unwrap_or_default());
        let (mut subjects, mut warnings, mut is_cut_short) = (Vec::new(), Vec::new(), true);
        for page in 1..=MAX_PAGES {
            let Rows { rows, skipped, has_more, date } = self.page::<Item>(&list, page)?;
            if skipped > 0 {
                warnings = vec!["an issue or a pull request is too large to read; shorten or delete it".into()];
            }
            window.note_date(date.as_deref());
            let (recent, older): (Vec<Item>, Vec<Item>) =
                rows.into_iter().partition(|item| item.updated_at.as_second() >= window.since());
            let new = recent.into_iter().filter(|item| window.is_new(&item.html_url, item));
            subjects.extend(new.map(|item| self.gitea.subject_of(item)));
            if !older.is_empty() || !has_more {
                is_cut_short = false;
                break;
            }
        }
        Ok(Changes { warnings, ..window.close(subjects, is_cut_short) })
    }
}
