//! A source with many repositories, which answers at once and notes what it was asked.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, MutexGuard};

use async_trait::async_trait;
use copilotd_core::ports::*;
use copilotd_core::*;

use crate::forge::{LABEL, MAINTAINER, actor};
use crate::world::Shared;

pub const CAP: usize = 150;
pub const MINUTE: i64 = 60_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Asked {
    Probe,
    Listing,
    Read,
    Sweep,
    Feed,
    Statuses,
}

pub struct Estate {
    clock: Shared,
    state: Mutex<State>,
}

#[derive(Default)]
pub struct State {
    pub can_sweep: bool,
    pub has_feed: bool,
    pub hides_account: bool,
    /// The feed leaves out these issues.
    pub unfed: BTreeSet<usize>,
    /// Their requests get no answer.
    pub stuck: BTreeSet<String>,
    /// These requests about these repositories fail.
    pub broken: Vec<(Asked, String)>,
    /// These panic.
    pub panicking: Vec<(Asked, String)>,
    /// How many empty pages come before each repository's issues.
    pub padding: BTreeMap<String, usize>,
    /// No probe reports these issues, as when a label is renamed.
    pub unannounced: BTreeSet<usize>,
    /// No list has these issues.
    pub unlisted: BTreeSet<usize>,
    pub quotas: Vec<Quota>,
    /// The repository of each labelled issue, oldest first. An issue's id is its position.
    pub issues: Vec<String>,
    pub pull_stamp: String,
    /// With the repository, if it was about one.
    pub log: Vec<(Timestamp, Asked, String)>,
}

pub fn issue(id: usize) -> Subject {
    let (author, labels) = (Some(actor(MAINTAINER)), vec![LABEL.into()]);
    Subject { id: id.to_string(), open: true, title: "A task".into(), author, labels, ..Subject::default() }
}

impl State {
    fn issues_of(&self, repo: &str, from: usize, but: &BTreeSet<usize>) -> Vec<Subject> {
        let issues = self.issues.iter().enumerate().skip(from);
        issues.filter(|(id, of)| *of == repo && !but.contains(id)).map(|(id, _)| issue(id)).collect()
    }

    fn changes_in(&self, repo: &str, from: usize) -> Vec<Subject> {
        self.issues_of(repo, from, &self.unannounced)
    }
}

impl Estate {
    pub fn new(clock: &Shared) -> Estate {
        Estate { clock: clock.clone(), state: Mutex::default() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    async fn answer<T>(&self, asked: Asked, repo: &str, answer: impl FnOnce(&State) -> T) -> SourceResult<T> {
        self.state().log.push((self.clock.now(), asked, repo.into()));
        if self.state().stuck.contains(repo) {
            std::future::pending::<()>().await;
        }
        let panics = self.state().panicking.contains(&(asked, repo.into()));
        assert!(!panics, "planted");
        if self.state().broken.contains(&(asked, repo.into())) {
            return Err(SourceError::Transient("502".into()));
        }
        Ok(answer(&self.state()))
    }
}

#[async_trait]
impl Roles for Estate {
    async fn role(&self, _: &str, _: &Actor) -> SourceResult<Role> {
        Ok(Role::Write)
    }
}

#[async_trait]
impl Source for Estate {
    async fn account(&self) -> SourceResult<Actor> {
        if self.state().hides_account { Err(SourceError::NotVisible("404".into())) } else { Ok(actor("operator")) }
    }

    async fn repositories(&self) -> SourceResult<Vec<String>> {
        unreachable!("only `init` asks")
    }

    async fn repository(&self, _: &str) -> SourceResult<Repository> {
        Ok(Repository { clone_url: None, default_branch: None })
    }

    async fn list_open(&self, repo: &str, page: Option<&str>) -> SourceResult<SubjectPage> {
        let page: usize = page.map_or(0, |page| page.parse().unwrap());
        self.answer(Asked::Listing, repo, |state| match state.padding.get(repo).is_some_and(|empty| page < *empty) {
            true => SubjectPage { subjects: Vec::new(), next: Some((page + 1).to_string()), ..SubjectPage::default() },
            false => SubjectPage { subjects: state.issues_of(repo, 0, &state.unlisted), ..SubjectPage::default() },
        })
        .await
    }

    async fn changes(&self, repo: &str, cursor: Option<&str>) -> SourceResult<SubjectChanges> {
        self.answer(Asked::Probe, repo, |state| {
            let subjects = cursor.map(|cursor| state.changes_in(repo, cursor.parse().unwrap())).unwrap_or_default();
            let ids = subjects.iter().map(|subject| subject.id.clone()).collect();
            SubjectChanges { subjects, ids, cursor: state.issues.len().to_string(), ..SubjectChanges::default() }
        })
        .await
    }

    async fn subject(&self, repo: &str, id: &str) -> SourceResult<Subject> {
        self.answer(Asked::Read, repo, |_| issue(id.parse().unwrap())).await
    }

    async fn activity(&self, repo: &str, _: &str) -> SourceResult<Vec<Activity>> {
        self.answer(Asked::Read, repo, |_| Vec::new()).await
    }

    async fn post(&self, _: &str, _: &str, _: &str) -> SourceResult<()> {
        unreachable!("no session has anything to say")
    }

    fn pull_requests(&self) -> Option<&dyn PullRequests> {
        Some(self)
    }

    fn pull_request_edits(&self) -> Option<&dyn PullRequestEdits> {
        None
    }

    fn edit_history(&self) -> Option<&dyn EditHistory> {
        None
    }

    fn reactions(&self) -> Option<&dyn Reactions> {
        None
    }

    fn timeline(&self) -> Option<&dyn Timeline> {
        None
    }

    fn sweep(&self) -> Option<&dyn Sweep> {
        self.state().can_sweep.then_some(self)
    }

    fn change_feed(&self) -> Option<&dyn ChangeFeed> {
        self.state().has_feed.then_some(self)
    }

    fn checks(&self) -> Option<&dyn Checks> {
        None
    }

    fn blockers(&self) -> Option<&dyn Blockers> {
        None
    }

    fn comment_edits(&self) -> Option<&dyn CommentEdits> {
        None
    }

    fn pull_request_actions(&self) -> Option<&dyn PullRequestActions> {
        None
    }

    fn issue_creation(&self) -> Option<&dyn IssueCreation> {
        None
    }

    fn forks(&self) -> Option<&dyn Forks> {
        None
    }

    fn endorsements(&self) -> Option<&dyn Endorsements> {
        None
    }

    fn workflow(&self) -> Option<&dyn copilotd_core::ports::Workflow> {
        None
    }

    fn attachments(&self) -> Option<&dyn Attachments> {
        None
    }

    fn usage(&self) -> RequestUsage {
        let (state, now) = (self.state(), self.clock.now());
        let recent = state.log.iter().rev().take_while(|(at, ..)| at.0 > now.0 - MINUTE).count();
        let (sent, quotas) = (state.log.len() as u64, state.quotas.clone());
        RequestUsage {
            max_per_minute: Some(CAP as u32),
            in_last_minute: recent as u32,
            sent,
            quotas,
            ..RequestUsage::default()
        }
    }

    fn identity(&self) -> String {
        "estate".into()
    }

    fn secrets(&self) -> Vec<String> {
        Vec::new()
    }

    fn is_remote(&self) -> bool {
        true
    }
}

#[async_trait]
impl Sweep for Estate {
    async fn stamp_repositories(&self, repos: &[String]) -> SourceResult<Vec<Option<String>>> {
        let stamp = |state: &State, repo: &String| Some(state.changes_in(repo, 0).len().to_string());
        self.answer(Asked::Sweep, "", |state| repos.iter().map(|repo| stamp(state, repo)).collect()).await
    }

    async fn stamp_pull_requests(&self, pulls: &[(String, String)]) -> SourceResult<Vec<Option<String>>> {
        self.answer(Asked::Statuses, "", |state| vec![Some(state.pull_stamp.clone()); pulls.len()]).await
    }
}

#[async_trait]
impl ChangeFeed for Estate {
    async fn changed_repositories(&self, owner: &str, cursor: Option<&str>) -> SourceResult<ChangedRepositories> {
        self.answer(Asked::Feed, owner, |state| {
            let new = state.issues.iter().enumerate().skip(cursor.map_or(usize::MAX, |it| it.parse().unwrap()));
            let named = new.filter(|(id, repo)| owner_of(repo) == owner && !state.unfed.contains(id));
            let repos = named.rev().map(|(_, repo)| repo.clone()).collect();
            ChangedRepositories { repos, cursor: state.issues.len().to_string(), incomplete: cursor.is_none() }
        })
        .await
    }
}

#[async_trait]
impl PullRequests for Estate {
    async fn changes(&self, repo: &str, _: Option<&str>) -> SourceResult<SubjectChanges> {
        self.answer(Asked::Probe, repo, |_| SubjectChanges { cursor: "0".into(), ..SubjectChanges::default() }).await
    }

    async fn list_open(&self, _: &str, _: Option<&str>) -> SourceResult<SubjectPage> {
        unreachable!("no rule is for pull requests")
    }

    async fn review_decision(&self, _: &str, _: &str) -> SourceResult<ReviewDecision> {
        unreachable!("no rule is for pull requests")
    }

    async fn post(&self, _: &str, _: &str, _: Option<&str>, _: &str) -> SourceResult<()> {
        unreachable!("no session has anything to say")
    }

    async fn get(&self, repo: &str, id: &str) -> SourceResult<PullRequest> {
        let pull = PullRequest {
            id: id.into(),
            state: PullRequestState::Open,
            branch: None,
            in_fork: None,
            url: None,
            ends: None,
        };
        self.answer(Asked::Read, repo, |_| pull).await
    }

    async fn find_open(&self, repo: &str, _: &str) -> SourceResult<Option<PullRequest>> {
        self.answer(Asked::Read, repo, |_| None).await
    }

    async fn activity(&self, repo: &str, id: &str) -> SourceResult<Vec<Activity>> {
        Source::activity(self, repo, id).await
    }

    async fn create(&self, _: &str, _: NewPullRequest) -> SourceResult<PullRequest> {
        unreachable!("nothing is launched")
    }
}
