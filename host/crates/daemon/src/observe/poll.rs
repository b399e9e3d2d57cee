//! One poll of a repository: a probe for changes, with a full listing where that is needed.

use std::collections::{BTreeMap, BTreeSet};

use copilotd_core::ports::{SourceError, SourceResult, SubjectChanges};
use copilotd_core::{RuleMatch, SessionKey, Subject, Timestamp};

use super::listing::{RepoReader, SubjectKind};

#[derive(Clone, Default)]
pub struct PollRequest {
    pub cursor: Option<String>,
    pub pulls_cursor: Option<String>,
    /// True if a session has a pull request here. With a rule for pull requests, they are polled in any case.
    pub follows_pulls: bool,
    /// True to skip the pull requests unless the issues' probe shows a change on one.
    pub may_skip_pulls: bool,
    pub list_everything: bool,
    /// Pull requests whose review decision is to be looked up once more.
    pub rechecks: Vec<Subject>,
}

/// A subject as a list or a probe showed it, matched against the rules.
pub struct Sighting {
    pub key: SessionKey,
    pub subject: Subject,
    pub rule_match: RuleMatch,
}

#[derive(Default)]
pub struct PollFindings {
    /// The cursor stays unchanged if some subject could not be decided, so that the subject is reported again.
    pub cursor: Option<String>,
    pub pulls_cursor: Option<String>,
    /// By id in lower case.
    pub sightings: BTreeMap<String, Sighting>,
    /// The ids, in lower case, of subjects and pull requests on which something happened.
    pub changed: BTreeSet<String>,
    /// By id in lower case, when the subjects last changed, as far as the source says.
    pub updated: BTreeMap<String, Timestamp>,
    /// True if anything may have happened on any subject.
    pub changes_were_missed: bool,
    /// True if `sightings` has every open subject of the kinds that the rules are for.
    pub is_complete: bool,
    pub undecided: Option<SourceError>,
    /// Pull requests that missed a rule only by their review decision. A review in the same second would show in no
    /// probe.
    pub rechecks: Vec<Subject>,
    pub warnings: Vec<String>,
    pub has_probed_pulls: bool,
    pub has_missed_pulls: bool,
    /// True if the pull requests were probed without a cursor.
    pub has_lost_pulls: bool,
    /// At least this many requests were made.
    pub requests: u64,
}

impl RepoReader<'_> {
    pub async fn poll(self, request: PollRequest) -> SourceResult<PollFindings> {
        let RepoReader { setup, source, repo } = self;
        let PollRequest { cursor, pulls_cursor, rechecks, .. } = request;
        // Each cursor is taken before its listing, so that a change during the listing shows in the next poll.
        let changes = match setup.source(source)?.changes(repo, cursor.as_deref()).await {
            // A repository can have its issues turned off.
            Err(SourceError::NotVisible(_)) if !self.has_rule_for(SubjectKind::Issues) => None,
            changes => Some(changes?),
        };
        let has_issues = changes.is_some();
        let changes_were_missed = has_issues && cursor.is_none();
        let is_complete =
            request.list_everything || changes_were_missed || changes.as_ref().is_some_and(|it| it.incomplete);
        let shows_pulls = changes.as_ref().is_none_or(|changes| changes.ids.len() > changes.subjects.len());
        let polls_pulls = request.follows_pulls || self.may_take(SubjectKind::PullRequests);
        let skips_pulls = request.may_skip_pulls && !is_complete && !shows_pulls && rechecks.is_empty();
        let mut found = PollFindings { is_complete, changes_were_missed, ..PollFindings::default() };
        if let Some(changes) = changes {
            found.cursor = found.take_changes(self, SubjectKind::Issues, changes, is_complete).await?.or(cursor);
        }
        if skips_pulls && polls_pulls && pulls_cursor.is_some() {
            found.pulls_cursor = pulls_cursor;
        } else if polls_pulls || !has_issues {
            let polling = async {
                let mut changes = setup.pull_requests(source)?.changes(repo, pulls_cursor.as_deref()).await?;
                changes.subjects.splice(..0, rechecks);
                let lists = is_complete || changes.incomplete || pulls_cursor.is_none();
                found.has_lost_pulls = pulls_cursor.is_none();
                found.take_changes(self, SubjectKind::PullRequests, changes, lists).await
            };
            // Without a cursor, the next poll makes up for a listing that was missed.
            let earlier = pulls_cursor.clone().filter(|_| !is_complete);
            match polling.await {
                Ok(cursor) => (found.pulls_cursor, found.has_probed_pulls) = (cursor.or(earlier), true),
                Err(error) if !has_issues => return Err(error),
                Err(error) => {
                    found.warnings.push(format!("its pull requests cannot be listed: {error}"));
                    (found.pulls_cursor, found.has_missed_pulls) = (earlier, true);
                }
            }
        }
        Ok(found)
    }

    /// Reads the subjects that webhooks have named. The first time it also reads the repository, without which a new
    /// session cannot be planned ahead.
    pub async fn read_hinted(self, ids: BTreeSet<String>) -> SourceResult<PollFindings> {
        let (cached, mut found) = (self.setup.cached(self.source)?, PollFindings::default());
        let repository = async {
            if cached.known_repository(self.repo).await.is_none() {
                let _ = cached.repository(self.repo).await;
            }
        };
        let subjects = async {
            for id in ids {
                found.add_sightings(self, vec![cached.source.subject(self.repo, &id).await?]).await;
                found.undecided.take().map_or(Ok(()), Err)?;
                found.changed.insert(id.to_lowercase());
            }
            Ok(found)
        };
        tokio::join!(subjects, repository).0
    }
}

impl PollFindings {
    /// `id` is in lower case.
    pub fn may_have_changed(&self, id: &str) -> bool {
        self.changes_were_missed || self.changed.contains(id)
    }

    /// Returns the new cursor, unless something must be reported again.
    async fn take_changes(
        &mut self,
        repo: RepoReader<'_>,
        list: SubjectKind,
        changes: SubjectChanges,
        lists: bool,
    ) -> SourceResult<Option<String>> {
        self.changed.extend(changes.ids.iter().map(|id| id.to_lowercase()));
        self.changes_were_missed |= changes.incomplete;
        self.warnings.extend(changes.warnings);
        let (listed, pages) =
            if lists && repo.may_take(list) { repo.list_all(list).await? } else { Default::default() };
        self.requests += 1 + pages;
        self.updated.extend(changes.updated.into_iter().chain(listed.updated));
        self.add_sightings(repo, changes.subjects.into_iter().chain(listed.subjects).collect()).await;
        Ok(self.undecided.is_none().then_some(changes.cursor))
    }

    /// Matches subjects against the rules. If a subject is given twice, the later one counts.
    pub(super) async fn add_sightings(&mut self, reader: RepoReader<'_>, subjects: Vec<Subject>) {
        let RepoReader { setup, source, repo } = reader;
        let latest: BTreeMap<_, _> = subjects.into_iter().map(|subject| (subject.id.to_lowercase(), subject)).collect();
        for (id, mut subject) in latest {
            let key = SessionKey { source: source.into(), repo: repo.into(), id: subject.id.clone() };
            let (as_listed, mut looked_up) = (subject.clone(), None);
            // One failed lookup is enough for this poll.
            if self.undecided.is_none() {
                match super::match_rules(setup, &key, None, &mut subject).await {
                    Ok(rule_match) => looked_up = Some(rule_match),
                    Err(error) => self.undecided = Some(error),
                }
            }
            let rule_match = looked_up.unwrap_or_else(|| setup.policy.match_rules(&key, None, &subject, None));
            if subject != as_listed && matches!(rule_match, RuleMatch::Unmatched { .. }) && self.changed.contains(&id) {
                self.rechecks.push(as_listed);
            }
            self.sightings.insert(id, Sighting { key, subject, rule_match });
        }
    }
}
