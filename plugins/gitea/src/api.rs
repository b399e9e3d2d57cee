//! One repository's part of the API, and its pages.

use copilotd_sdk::Error;
use copilotd_sdk::source::{Host, Page, Response, Rest, Result, escape};
use jiff::Timestamp;
use serde::de::DeserializeOwned;

use crate::Gitea;
use crate::wire::{ApiLimits, Item, Repository};

/// The page size to ask for. A server may give fewer rows.
const PAGE_SIZE: u32 = 50;
const MAX_PAGES: u32 = 100;
/// How many empty pages in a row end a list that hides rows.
const EMPTY_PAGES_AT_END: u32 = 4;

/// The API of one repository.
pub struct Repo<'a> {
    pub gitea: &'a Gitea,
    pub api: Rest<'a>,
}

impl Gitea {
    pub(crate) fn repo<'a>(&'a self, host: &'a dyn Host, repo: &str) -> Result<Repo<'a>> {
        let is_name = |name: &str| !name.trim_matches('.').is_empty() && !name.contains('/');
        let wrong = || Error::BadSettings(format!("`{repo}` is not a Gitea repository; write it as owner/name"));
        let (owner, name) =
            repo.split_once('/').filter(|(owner, name)| is_name(owner) && is_name(name)).ok_or_else(wrong)?;
        let path = format!("/repos/{}/{}", escape(owner), escape(name)).replace("%2E", ".");
        Ok(Repo { gitea: self, api: self.api(host, &path) })
    }
}

/// One page of a list.
pub struct Rows<T> {
    pub rows: Vec<T>,
    /// How many rows were too large to read.
    pub skipped: u32,
    /// True if a `link` header names a next page. Only some lists have that header.
    pub has_more: bool,
    /// The server's clock.
    pub date: Option<String>,
}

impl Repo<'_> {
    /// Reads one page. `list` has a query, or ends in `?`. Gitea does not limit the length of a text, so anyone can
    /// make a page too large, which is then read row by row.
    pub fn page<T: DeserializeOwned>(&self, list: &str, page: u32) -> Result<Rows<T>> {
        match self.rows(list, PAGE_SIZE, page) {
            Err(Error::TooLarge) => self.row_by_row(list, page),
            whole => whole,
        }
    }

    fn rows<T: DeserializeOwned>(&self, list: &str, limit: u32, page: u32) -> Result<Rows<T>> {
        let response = self.api.call("GET", &format!("{list}&limit={limit}&page={page}"), None)?;
        Ok(Rows {
            rows: rows_in(&response)?,
            skipped: 0,
            has_more: response.header("link").is_some_and(|links| links.contains(r#"rel="next""#)),
            date: response.header("date").map(String::from),
        })
    }

    fn row_by_row<T: DeserializeOwned>(&self, list: &str, page: u32) -> Result<Rows<T>> {
        let limits: ApiLimits = self.gitea.api(self.api.host, "").get("/settings/api")?;
        let size = limits.max_response_items.min(PAGE_SIZE);
        let mut all = Rows { rows: Vec::new(), skipped: 0, has_more: true, date: None };
        for row in (page - 1) * size + 1..=page * size {
            match self.rows(list, 1, row) {
                Err(Error::TooLarge) => (all.skipped, all.has_more) = (all.skipped + 1, true),
                one => {
                    let Rows { rows, has_more, date, .. } = one?;
                    all.rows.extend(rows);
                    (all.has_more, all.date) = (has_more, all.date.or(date));
                }
            }
        }
        Ok(all)
    }

    pub fn open_page(&self, list: &str, page: Option<&str>) -> Result<Page> {
        let page = page.and_then(|page| page.parse().ok()).unwrap_or(1);
        let Rows { rows, has_more, .. } = self.page::<Item>(list, page)?;
        let subjects = rows.into_iter().map(|item| self.gitea.subject_of(item)).collect();
        Ok(Page { subjects, next: has_more.then(|| (page + 1).to_string()) })
    }

    pub fn all<T: DeserializeOwned>(&self, list: &str) -> Result<Vec<T>> {
        self.until(list, |_| false)
    }

    /// Reads a list that has no pages.
    pub fn get_rows<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        rows_in(&self.api.call("GET", path, None)?)
    }

    /// For a list that hides so many rows after paging that a whole page can be empty, as a timeline hides inline
    /// comments.
    pub fn all_past_gaps<T: DeserializeOwned>(&self, list: &str) -> Result<Vec<T>> {
        self.read(list, EMPTY_PAGES_AT_END, |_| false)
    }

    /// The repository's own creation, before which everything in it was written on another forge.
    pub fn created_at(&self) -> Result<Timestamp> {
        Ok(self.api.get::<Repository>("")?.created_at)
    }

    /// Reads up to the first page that has a wanted row or is empty. A short page proves nothing, since some lists have
    /// no links, and leave rows out of a page after counting them.
    pub fn until<T: DeserializeOwned>(&self, list: &str, is_wanted: impl Fn(&T) -> bool) -> Result<Vec<T>> {
        self.read(list, 1, is_wanted)
    }

    fn read<T: DeserializeOwned>(
        &self,
        list: &str,
        empty_at_end: u32,
        is_wanted: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let (mut all, mut empty) = (Vec::new(), 0);
        for page in 1..=MAX_PAGES {
            let Rows { rows, skipped, .. } = self.page(list, page)?;
            empty = if rows.is_empty() && skipped == 0 { empty + 1 } else { 0 };
            let is_last = empty == empty_at_end || rows.iter().any(&is_wanted);
            all.extend(rows);
            if is_last {
                return Ok(all);
            }
        }
        Err(Error::Rejected(format!("{list} has more than {MAX_PAGES} pages")))
    }
}

/// An empty list may be null, and so may a row that Forgejo could not load.
fn rows_in<T: DeserializeOwned>(response: &Response) -> Result<Vec<T>> {
    Ok(response.json::<Option<Vec<Option<T>>>>()?.into_iter().flatten().flatten().collect())
}
