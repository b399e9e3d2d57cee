//! Reads all that is open in a repository: at one go, or a page at a time.

use std::collections::{BTreeMap, BTreeSet};

use copilotd_core::Subject;
use copilotd_core::ports::{SourceError, SourceResult};

use super::Polled;
use crate::Setup;

const MOST_PAGES: usize = 500;
const MOST_WALKS: usize = 3;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum List {
    #[default]
    Issues,
    PullRequests,
}

/// The page to read next.
#[derive(Clone, Default)]
pub struct Bookmark {
    list: List,
    page: Option<String>,
    pages_read: usize,
}

impl List {
    pub fn has_rule(self, setup: &Setup, source: &str, repo: &str) -> bool {
        let mut watching = setup.policy.rules.iter().filter(|rule| rule.watches(source, repo));
        watching.any(|rule| rule.is_for_pull_requests() == (self == List::PullRequests))
    }
}

impl Bookmark {
    fn start_of(list: List) -> Bookmark {
        Bookmark { list, ..Bookmark::default() }
    }

    /// Also gives the next page of the same list.
    async fn read(self, setup: &Setup, source: &str, repo: &str) -> SourceResult<(Vec<Subject>, Option<Bookmark>)> {
        if self.pages_read == MOST_PAGES {
            return Err(SourceError::Rejected(format!("it has more than {MOST_PAGES} pages of open subjects")));
        }
        let page = match self.list {
            List::Issues => setup.source(source)?.list_open(repo, self.page.as_deref()).await?,
            List::PullRequests => setup.pull_requests(source)?.list_open(repo, self.page.as_deref()).await?,
        };
        let next =
            page.next.map(|next| Bookmark { list: self.list, page: Some(next), pages_read: self.pages_read + 1 });
        Ok((page.subjects, next))
    }
}

/// Goes through the issues and then the pull requests, as far as rules want them. There is no bookmark after the last.
pub async fn list_page(
    setup: &Setup,
    source: &str,
    repo: &str,
    bookmark: Bookmark,
) -> SourceResult<(Polled, Option<Bookmark>)> {
    let list = bookmark.list;
    let (subjects, next) = match list.has_rule(setup, source, repo) {
        true => bookmark.read(setup, source, repo).await?,
        false => Default::default(),
    };
    let mut polled = Polled::default();
    polled.sight(setup, source, repo, subjects).await;
    let pulls_follow = list == List::Issues && List::PullRequests.has_rule(setup, source, repo);
    Ok((polled, next.or_else(|| pulls_follow.then(|| Bookmark::start_of(List::PullRequests)))))
}

/// Rows shift between pages when one is removed, which can hide another. So a list of several pages is walked until two
/// walks agree. Pages that have not changed are free. Also gives the number of requests.
pub async fn list_all(setup: &Setup, source: &str, repo: &str, list: List) -> SourceResult<(Vec<Subject>, u64)> {
    let (mut found, mut previous_ids, mut requests) = (BTreeMap::new(), BTreeSet::new(), 0);
    for _ in 0..MOST_WALKS {
        let (mut next, mut ids) = (Some(Bookmark::start_of(list)), BTreeSet::new());
        while let Some(bookmark) = next {
            let subjects;
            (subjects, next) = bookmark.read(setup, source, repo).await?;
            requests += 1;
            ids.extend(subjects.iter().map(|subject| subject.id.clone()));
            found.extend(subjects.into_iter().map(|subject| (subject.id.clone(), subject)));
        }
        if requests == 1 || ids == previous_ids {
            found.retain(|id, _| ids.contains(id));
            break;
        }
        previous_ids = ids;
    }
    Ok((found.into_values().collect(), requests))
}
