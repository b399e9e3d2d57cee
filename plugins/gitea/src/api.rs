//! One repository's part of the API, and its pages.

use copilotd_sdk::Error;
use copilotd_sdk::source::{Host, Page, Response, Rest, Result, escape};
use serde::de::DeserializeOwned;

use crate::Gitea;
use crate::wire::Item;

/// A server may give fewer.
const PAGE_SIZE: usize = 50;
const MOST_PAGES: u32 = 100;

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

impl Repo<'_> {
    /// `list` has a query, or ends in `?`.
    pub fn page(&self, list: &str, page: u32) -> Result<Response> {
        self.api.successful(self.api.send("GET", &format!("{list}&limit={PAGE_SIZE}&page={page}"), None)?)
    }

    pub fn open_page(&self, list: &str, page: Option<&str>) -> Result<Page> {
        let page = page.and_then(|page| page.parse().ok()).unwrap_or(1);
        let response = self.page(list, page)?;
        let subjects = response.json::<Vec<Item>>()?.into_iter().map(|item| self.gitea.subject_of(item)).collect();
        Ok(Page { subjects, next: has_more(&response).then(|| (page + 1).to_string()) })
    }

    /// Up to the first empty page. Some lists have no links, and leave rows out of a page after counting them.
    pub fn all<T: DeserializeOwned>(&self, list: &str) -> Result<Vec<T>> {
        let mut rows = Vec::new();
        for page in 1..=MOST_PAGES {
            match self.page(list, page)?.json::<Option<Vec<T>>>()?.filter(|found| !found.is_empty()) {
                Some(found) => rows.extend(found),
                None => return Ok(rows),
            }
        }
        Err(Error::Rejected(format!("{list} has more than {MOST_PAGES} pages")))
    }
}

pub fn has_more(response: &Response) -> bool {
    response.header("link").is_some_and(|links| links.contains(r#"rel="next""#))
}

pub fn number(id: &str) -> Result<u64> {
    id.parse().map_err(|_| Error::Rejected(format!("`{id}` is not the number of an issue or pull request")))
}
