//! One look at a repository. It can start sessions and prompt direct reads, but never ends one.

use std::collections::{BTreeMap, BTreeSet};

use copilotd_core::ports::{Source, SourceError, SourceResult};
use copilotd_core::{Fit, SessionKey, Subject};

use crate::{Setup, describe};

const MOST_PAGES: usize = 500;
const MOST_WALKS: usize = 3;

#[derive(Clone, Default)]
pub struct PollRequest {
    pub source: String,
    pub repo: String,
    pub cursor: Option<String>,
    pub pulls_cursor: Option<String>,
    pub follows_pulls: bool,
    pub list_everything: bool,
}

pub struct Sighting {
    pub key: SessionKey,
    pub subject: Subject,
    pub fit: Fit,
}

#[derive(Default)]
pub struct Polled {
    /// Unchanged if some subject could not be decided, so that it is reported again.
    pub cursor: Option<String>,
    pub pulls_cursor: Option<String>,
    /// By id in lower case.
    pub sightings: BTreeMap<String, Sighting>,
    /// The ids, in lower case, of subjects on which something happened.
    pub changed: BTreeSet<String>,
    pub changed_pulls: BTreeSet<String>,
    /// Anything may have happened on any subject.
    pub changes_were_missed: bool,
    /// `sightings` has every open subject.
    pub is_complete: bool,
    pub undecided: Option<SourceError>,
    pub warnings: Vec<String>,
}

pub async fn poll(setup: &Setup, request: PollRequest) -> SourceResult<Polled> {
    let PollRequest { source: name, repo, cursor, pulls_cursor, follows_pulls, list_everything } = request;
    let source = setup.source(&name)?;
    // The cursor comes first, so that what changes during the listing shows in the next poll.
    let changes = source.changes(&repo, cursor.as_deref()).await?;
    let mut polled = Polled {
        changed: changes.subjects.iter().map(|subject| subject.id.to_lowercase()).collect(),
        changes_were_missed: changes.incomplete,
        is_complete: list_everything || changes.incomplete || cursor.is_none(),
        warnings: changes.warnings,
        ..Polled::default()
    };
    let listed = if polled.is_complete { list_open(source, &repo).await? } else { Vec::new() };
    for subject in changes.subjects.into_iter().chain(listed) {
        let key = SessionKey { source: name.clone(), repo: repo.clone(), id: subject.id.clone() };
        let fit = match polled.undecided {
            // One failed lookup is enough for this poll.
            Some(_) => setup.policy.fit(&key, None, &subject, None),
            None => super::fit(setup, &key, None, &subject).await.unwrap_or_else(|error| {
                polled.undecided = Some(error);
                Fit::NeedsAuthorRole
            }),
        };
        polled.sightings.insert(subject.id.to_lowercase(), Sighting { key, subject, fit });
    }
    polled.cursor = if polled.undecided.is_some() { cursor } else { Some(changes.cursor) };

    if let Some(pulls) = source.pull_requests().filter(|_| follows_pulls) {
        match pulls.changes(&repo, pulls_cursor.as_deref()).await {
            Ok(changes) => {
                polled.changed_pulls.extend(changes.subjects.into_iter().map(|pull| pull.id));
                polled.changes_were_missed |= changes.incomplete;
                polled.pulls_cursor = Some(changes.cursor);
            }
            Err(error) => {
                polled.warnings.push(format!("its pull requests cannot be listed: {}", describe(&error)));
                polled.pulls_cursor = pulls_cursor;
            }
        }
    }
    Ok(polled)
}

/// Rows shift between pages when one is removed, which can hide another. So a list of several pages is walked until two
/// walks agree. Pages that have not changed are free.
async fn list_open(source: &dyn Source, repo: &str) -> SourceResult<Vec<Subject>> {
    let mut found = BTreeMap::new();
    let mut previous_ids = BTreeSet::new();
    for _ in 0..MOST_WALKS {
        let (subjects, pages) = walk(source, repo).await?;
        let ids: BTreeSet<String> = subjects.iter().map(|subject| subject.id.clone()).collect();
        found.extend(subjects.into_iter().map(|subject| (subject.id.clone(), subject)));
        if pages == 1 || ids == previous_ids {
            found.retain(|id, _| ids.contains(id));
            break;
        }
        previous_ids = ids;
    }
    Ok(found.into_values().collect())
}

async fn walk(source: &dyn Source, repo: &str) -> SourceResult<(Vec<Subject>, usize)> {
    let (mut subjects, mut next) = (Vec::new(), None);
    for pages in 1..=MOST_PAGES {
        let page = source.list_open(repo, next.as_deref()).await?;
        subjects.extend(page.subjects);
        next = page.next;
        if next.is_none() {
            return Ok((subjects, pages));
        }
    }
    Err(SourceError::Rejected(format!("it has more than {MOST_PAGES} pages of open subjects")))
}
