//! One look at a repository. It can start sessions and prompt direct reads, but never ends one.

use std::collections::{BTreeMap, BTreeSet};

use copilotd_core::ports::{Changes, SourceError, SourceResult};
use copilotd_core::{Fit, SessionKey, Subject};

use super::listing::{List, list_all};
use crate::{Setup, describe};

#[derive(Clone, Default)]
pub struct PollRequest {
    pub source: String,
    pub repo: String,
    pub cursor: Option<String>,
    pub pulls_cursor: Option<String>,
    /// A session has a pull request here. A rule for pull requests has them polled in any case.
    pub follows_pulls: bool,
    /// Unless the issues' probe shows a change on one.
    pub may_skip_pulls: bool,
    pub list_everything: bool,
    /// Pull requests whose review decision is to be looked up once more.
    pub echoes: Vec<Subject>,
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
    /// The ids, in lower case, of subjects and pull requests on which something happened.
    pub changed: BTreeSet<String>,
    /// Anything may have happened on any subject.
    pub changes_were_missed: bool,
    /// `sightings` has every open subject of the kinds that the rules are for.
    pub is_complete: bool,
    pub undecided: Option<SourceError>,
    /// Their review decision kept them from matching. A review in the same second would show in no probe.
    pub echoes: Vec<Subject>,
    pub warnings: Vec<String>,
    pub has_probed_pulls: bool,
    pub has_missed_pulls: bool,
    /// At least this many were made.
    pub requests: u64,
}

impl PollRequest {
    fn polls_pulls(&self, setup: &Setup) -> bool {
        self.follows_pulls || self.has_rule_for(List::PullRequests, setup)
    }

    fn has_rule_for(&self, list: List, setup: &Setup) -> bool {
        list.has_rule(setup, &self.source, &self.repo)
    }
}

pub async fn poll(setup: &Setup, request: PollRequest) -> SourceResult<Polled> {
    // Each cursor comes before its listing, so that what changes during that shows in the next poll.
    let changes = match setup.source(&request.source)?.changes(&request.repo, request.cursor.as_deref()).await {
        // A repository can have its issues turned off.
        Err(SourceError::NotVisible(_)) if !request.has_rule_for(List::Issues, setup) => None,
        changes => Some(changes?),
    };
    let has_issues = changes.is_some();
    let is_complete = request.list_everything
        || changes.as_ref().is_some_and(|changes| changes.incomplete || request.cursor.is_none());
    let shows_pulls = changes.as_ref().is_none_or(|changes| changes.ids.len() > changes.subjects.len());
    let skips_pulls = request.may_skip_pulls && !is_complete && !shows_pulls && request.echoes.is_empty();
    let changes_were_missed = has_issues && request.cursor.is_none();
    let mut polled = Polled { is_complete, changes_were_missed, ..Polled::default() };
    if let Some(changes) = changes {
        polled.cursor =
            polled.take(setup, &request, List::Issues, changes, is_complete).await?.or(request.cursor.clone());
    }
    if skips_pulls && request.polls_pulls(setup) && request.pulls_cursor.is_some() {
        polled.pulls_cursor = request.pulls_cursor;
    } else if request.polls_pulls(setup) || !has_issues {
        let polling = async {
            let changes =
                setup.pull_requests(&request.source)?.changes(&request.repo, request.pulls_cursor.as_deref()).await?;
            let lists = is_complete || changes.incomplete || request.pulls_cursor.is_none();
            polled.take(setup, &request, List::PullRequests, changes, lists).await
        };
        // Without a cursor, the next poll makes up for a listing that was missed.
        let earlier = request.pulls_cursor.clone().filter(|_| !is_complete);
        match polling.await {
            Ok(cursor) => (polled.pulls_cursor, polled.has_probed_pulls) = (cursor.or(earlier), true),
            Err(error) if !has_issues => return Err(error),
            Err(error) => {
                polled.warnings.push(format!("its pull requests cannot be listed: {}", describe(&error)));
                (polled.pulls_cursor, polled.has_missed_pulls) = (earlier, true);
            }
        }
    }
    Ok(polled)
}

/// Reads the subjects that webhooks have named.
pub async fn look_at(setup: &Setup, source: &str, repo: &str, ids: BTreeSet<String>) -> SourceResult<Polled> {
    let mut polled = Polled::default();
    for id in ids {
        let mut subject = setup.source(source)?.subject(repo, &id).await?;
        let key = SessionKey { source: source.into(), repo: repo.into(), id: subject.id.clone() };
        let fit = super::fit(setup, &key, None, &mut subject).await?;
        polled.sightings.insert(key.id.to_lowercase(), Sighting { key, subject, fit });
    }
    Ok(polled)
}

impl Polled {
    /// Returns the new cursor, unless something must be reported again.
    async fn take(
        &mut self,
        setup: &Setup,
        request: &PollRequest,
        list: List,
        changes: Changes,
        lists: bool,
    ) -> SourceResult<Option<String>> {
        self.changed.extend(changes.ids.iter().map(|id| id.to_lowercase()));
        self.changes_were_missed |= changes.incomplete;
        self.warnings.extend(changes.warnings);
        let PollRequest { source, repo, .. } = request;
        let (listed, pages) = match lists && request.has_rule_for(list, setup) {
            true => list_all(setup, source, repo, list).await?,
            false => Default::default(),
        };
        self.requests += 1 + pages;
        let echoes = request.echoes.iter().filter(|_| list == List::PullRequests).cloned();
        self.sight(setup, source, repo, echoes.chain(changes.subjects).chain(listed).collect()).await;
        Ok(self.undecided.is_none().then_some(changes.cursor))
    }

    /// Matches them against the rules. Of one that is given twice, the later counts.
    pub(super) async fn sight(&mut self, setup: &Setup, source: &str, repo: &str, subjects: Vec<Subject>) {
        let latest: BTreeMap<String, Subject> =
            subjects.into_iter().map(|subject| (subject.id.to_lowercase(), subject)).collect();
        for (id, mut subject) in latest {
            let key = SessionKey { source: source.into(), repo: repo.into(), id: subject.id.clone() };
            let as_listed = subject.clone();
            // One failed lookup is enough for this poll.
            let looked_up = match self.undecided {
                None => {
                    super::fit(setup, &key, None, &mut subject).await.map_err(|error| self.undecided = Some(error)).ok()
                }
                Some(_) => None,
            };
            let fit = looked_up.unwrap_or_else(|| setup.policy.fit(&key, None, &subject, None));
            if subject != as_listed && matches!(fit, Fit::Unmatched { .. }) && self.changed.contains(&id) {
                self.echoes.push(as_listed);
            }
            self.sightings.insert(id, Sighting { key, subject, fit });
        }
    }
}
