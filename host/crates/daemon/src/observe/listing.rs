//! Reads all that is open in a repository: at one go, or a page at a time.

use std::collections::{BTreeMap, BTreeSet};

use copilotd_core::ports::{SourceError, SourceResult, SubjectPage};

use super::PollFindings;
use crate::DaemonSetup;

const MAX_PAGES: usize = 500;
const MAX_WALKS: usize = 3;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum SubjectKind {
    #[default]
    Issues,
    PullRequests,
}

/// The page to read next.
#[derive(Clone, Default)]
pub struct PageCursor {
    list: SubjectKind,
    page: Option<String>,
    pages_read: usize,
}

/// A repository of a source, to be listed or polled.
#[derive(Clone, Copy)]
pub struct RepoReader<'a> {
    pub setup: &'a DaemonSetup,
    pub source: &'a str,
    pub repo: &'a str,
}

impl<'a> RepoReader<'a> {
    pub fn new(setup: &'a DaemonSetup, source: &'a str, repo: &'a str) -> RepoReader<'a> {
        RepoReader { setup, source, repo }
    }

    pub fn has_rule_for(self, list: SubjectKind) -> bool {
        let mut watching = self.setup.policy.rules.iter().filter(|rule| rule.watches(self.source, self.repo));
        watching.any(|rule| rule.is_for_pull_requests() == (list == SubjectKind::PullRequests))
    }

    /// Whether a rule may take a subject of this kind, by its conditions or by a command.
    pub fn may_take(self, list: SubjectKind) -> bool {
        let has_list = list == SubjectKind::Issues || self.setup.pull_requests(self.source).is_ok();
        let mut on_command = self.setup.policy.rules.iter().filter(|rule| rule.on_command && has_list);
        self.has_rule_for(list) || on_command.any(|rule| rule.watches(self.source, self.repo))
    }

    /// Returns the page, and the cursor for the next page of the same kind.
    async fn read_page(self, cursor: PageCursor) -> SourceResult<(SubjectPage, Option<PageCursor>)> {
        let (RepoReader { setup, source, repo }, PageCursor { list, page, pages_read }) = (self, cursor);
        if pages_read == MAX_PAGES {
            return Err(SourceError::Rejected(format!("it has more than {MAX_PAGES} pages of open subjects")));
        }
        let page = match list {
            SubjectKind::Issues => setup.source(source)?.list_open(repo, page.as_deref()).await?,
            SubjectKind::PullRequests => setup.pull_requests(source)?.list_open(repo, page.as_deref()).await?,
        };
        let next = page.next.clone().map(|next| PageCursor { list, page: Some(next), pages_read: pages_read + 1 });
        Ok((page, next))
    }

    /// Goes through the issues and then the pull requests, as far as rules want them. The last page has no cursor.
    pub async fn list_page(self, cursor: PageCursor) -> SourceResult<(PollFindings, Option<PageCursor>)> {
        let (list, mut found) = (cursor.list, PollFindings::default());
        let (page, next) = if self.has_rule_for(list) { self.read_page(cursor).await? } else { Default::default() };
        found.add_sightings(self, page.subjects).await;
        let pulls_follow = list == SubjectKind::Issues && self.has_rule_for(SubjectKind::PullRequests);
        Ok((found, next.or(pulls_follow.then(|| PageCursor { list: SubjectKind::PullRequests, ..Default::default() }))))
    }

    /// Rows shift between pages when one is removed, which can hide another. So a list of several pages is walked until
    /// two walks agree. Pages that have not changed are free. Also gives the number of requests.
    pub(super) async fn list_all(self, list: SubjectKind) -> SourceResult<(SubjectPage, u64)> {
        let mut updated = BTreeMap::new();
        let (mut found, mut previous_ids, mut requests) = (BTreeMap::new(), BTreeSet::new(), 0);
        for _ in 0..MAX_WALKS {
            let (mut next, mut ids) = (Some(PageCursor { list, ..Default::default() }), BTreeSet::new());
            while let Some(cursor) = next {
                let page;
                (page, next) = self.read_page(cursor).await?;
                requests += 1;
                updated.extend(page.updated);
                ids.extend(page.subjects.iter().map(|subject| subject.id.clone()));
                found.extend(page.subjects.into_iter().map(|subject| (subject.id.clone(), subject)));
            }
            if requests == 1 || ids == previous_ids {
                found.retain(|id, _| ids.contains(id));
                break;
            }
            previous_ids = ids;
        }
        Ok((SubjectPage { subjects: found.into_values().collect(), updated, next: None }, requests))
    }
}
