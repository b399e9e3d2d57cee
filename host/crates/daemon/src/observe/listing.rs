//! Reads all that is open in a repository: at one go, or a page at a time.

use std::collections::{BTreeMap, BTreeSet};

use copilotd_core::Subject;
use copilotd_core::ports::{SourceError, SourceResult};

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

impl SubjectKind {
    pub fn has_rule(self, setup: &DaemonSetup, source: &str, repo: &str) -> bool {
        let mut watching = setup.policy.rules.iter().filter(|rule| rule.watches(source, repo));
        watching.any(|rule| rule.is_for_pull_requests() == (self == SubjectKind::PullRequests))
    }
}

impl PageCursor {
    fn start_of(list: SubjectKind) -> PageCursor {
        PageCursor { list, ..PageCursor::default() }
    }

    /// Returns this page's subjects, and the cursor for the next page of the same kind.
    async fn read(
        self,
        setup: &DaemonSetup,
        source: &str,
        repo: &str,
    ) -> SourceResult<(Vec<Subject>, Option<PageCursor>)> {
        if self.pages_read == MAX_PAGES {
            return Err(SourceError::Rejected(format!("it has more than {MAX_PAGES} pages of open subjects")));
        }
        let page = match self.list {
            SubjectKind::Issues => setup.source(source)?.list_open(repo, self.page.as_deref()).await?,
            SubjectKind::PullRequests => setup.pull_requests(source)?.list_open(repo, self.page.as_deref()).await?,
        };
        let next =
            page.next.map(|next| PageCursor { list: self.list, page: Some(next), pages_read: self.pages_read + 1 });
        Ok((page.subjects, next))
    }
}

/// Goes through the issues and then the pull requests, as far as rules want them. There is no cursor after the last.
pub async fn list_page(
    setup: &DaemonSetup,
    source: &str,
    repo: &str,
    cursor: PageCursor,
) -> SourceResult<(PollFindings, Option<PageCursor>)> {
    let list = cursor.list;
    let (subjects, next) = match list.has_rule(setup, source, repo) {
        true => cursor.read(setup, source, repo).await?,
        false => Default::default(),
    };
    let mut found = PollFindings::default();
    found.add_sightings(setup, source, repo, subjects).await;
    let pulls_follow = list == SubjectKind::Issues && SubjectKind::PullRequests.has_rule(setup, source, repo);
    Ok((found, next.or_else(|| pulls_follow.then(|| PageCursor::start_of(SubjectKind::PullRequests)))))
}

/// Rows shift between pages when one is removed, which can hide another. So a list of several pages is walked until two
/// walks agree. Pages that have not changed are free. Also gives the number of requests.
pub async fn list_all(
    setup: &DaemonSetup,
    source: &str,
    repo: &str,
    list: SubjectKind,
) -> SourceResult<(Vec<Subject>, u64)> {
    let (mut found, mut previous_ids, mut requests) = (BTreeMap::new(), BTreeSet::new(), 0);
    for _ in 0..MAX_WALKS {
        let (mut next, mut ids) = (Some(PageCursor::start_of(list)), BTreeSet::new());
        while let Some(cursor) = next {
            let subjects;
            (subjects, next) = cursor.read(setup, source, repo).await?;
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
