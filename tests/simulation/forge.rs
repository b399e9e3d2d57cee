//! A forge with a few issues, and the plugins that would stand between it and the daemon.

use std::collections::BTreeSet;

use async_trait::async_trait;
use copilotd_core::ports::*;
use copilotd_core::*;

use crate::mishaps::VICTIM;
use crate::world::{BEGINNING, Shared, World};
use crate::{people, promises, pull_rule};

pub const MAINTAINER: &str = "maintainer";
pub const OUTSIDER: &str = "outsider";
pub const LABEL: &str = "copilotd";
pub const ISSUES: usize = 4;
pub const ACCOUNT: &str = "operator";
const FIRST_PULL: usize = 100_000;
const PAGE_SIZE: usize = 2;

#[derive(Default)]
pub struct Forge {
    /// Its clock, too, which keeps up with the world's.
    pub revision: i64,
    /// An issue's id is its position.
    pub issues: Vec<Issue>,
    pub pulls: Vec<(PullRequest, Thread)>,
}

#[derive(Default)]
pub struct Issue {
    pub subject: Subject,
    pub thread: Thread,
    pub events: Vec<HistoryEvent>,
    /// Those that it had when a maintainer labelled it.
    pub approved_bodies: BTreeSet<String>,
    /// Something has happened that may end its session.
    pub may_end: bool,
    /// Something has happened that may start its session afresh.
    pub may_restart: bool,
}

#[derive(Default)]
pub struct Thread {
    pub comments: Vec<Activity>,
    changed_at: i64,
}

pub fn actor(login: &str) -> Actor {
    Actor { login: login.into(), is_bot: false }
}

impl Forge {
    pub fn new() -> Forge {
        let issue = |number: usize| {
            let author = Some(actor(if number.is_multiple_of(2) { MAINTAINER } else { OUTSIDER }));
            let subject =
                Subject { id: number.to_string(), open: true, title: "A task".into(), author, ..Subject::default() };
            Issue { subject, ..Issue::default() }
        };
        Forge { revision: BEGINNING.0, issues: (0..ISSUES).map(issue).collect(), pulls: Vec::new() }
    }

    pub fn issue(&mut self, id: &str) -> &mut Issue {
        &mut self.issues[id.parse::<usize>().unwrap()]
    }

    pub fn pull(&mut self, id: &str) -> &mut PullRequest {
        &mut self.pulls[id.parse::<usize>().unwrap() - FIRST_PULL].0
    }

    pub fn thread(&mut self, id: &str) -> &mut Thread {
        match id.parse::<usize>().unwrap().checked_sub(FIRST_PULL) {
            Some(position) => &mut self.pulls[position].1,
            None => &mut self.issue(id).thread,
        }
    }

    pub fn touch(&mut self, id: &str) -> Timestamp {
        self.revision += 1;
        self.thread(id).changed_at = self.revision;
        Timestamp(self.revision)
    }

    pub fn comment(&mut self, id: &str, login: &str, body: &str) {
        let (number, author) = (self.touch(id).0.to_string(), Some(actor(login)));
        let (kind, details) = (ActivityKind::Comment, ActivityDetails::default());
        let comment = Activity { id: number, kind, author, body: body.into(), published_at: None, details };
        self.thread(id).comments.push(comment);
    }

    pub fn record(&mut self, id: &str, login: &str, kind: HistoryEventKind) {
        let at = self.touch(id);
        self.issue(id).events.push(HistoryEvent { id: at.0.to_string(), kind, actor: Some(actor(login)), at });
    }

    pub fn open_pull(&self, branch: &str) -> Option<PullRequest> {
        let mut open = self.pulls.iter().map(|(pull, _)| pull).filter(|pull| pull.state == PullRequestState::Open);
        open.find(|pull| pull.branch.as_deref() == Some(branch)).cloned()
    }

    fn ended_pull(&self, branch: &str, commit: &str) -> Option<PullRequest> {
        let has_commit = |pull: &PullRequest| pull.ends.as_ref().is_some_and(|ends| ends.head_commit == commit);
        let mut ended = self.pulls.iter().map(|(pull, _)| pull).filter(|pull| pull.state != PullRequestState::Open);
        ended.rfind(|pull| pull.branch.as_deref() == Some(branch) && has_commit(pull)).cloned()
    }

    /// Also returns their ids.
    fn changed_subjects(&self, cursor: Option<&str>, are_pulls: bool) -> (Vec<Subject>, Vec<String>) {
        let of_kind = self.issues.iter().filter(|issue| issue.subject.pull.is_some() == are_pulls);
        of_kind
            .filter(|it| it.thread.is_newer_than(cursor))
            .map(|it| (it.subject.clone(), it.subject.id.clone()))
            .unzip()
    }

    fn changes(&self, subjects: Vec<Subject>, ids: Vec<String>) -> SubjectChanges {
        SubjectChanges { subjects, ids, cursor: self.revision.to_string(), ..SubjectChanges::default() }
    }
}

impl Thread {
    fn is_newer_than(&self, cursor: Option<&str>) -> bool {
        cursor.is_some_and(|cursor| self.changed_at > cursor.parse().unwrap())
    }
}

#[async_trait]
impl Roles for Shared {
    async fn role(&self, _: &str, actor: &Actor) -> SourceResult<Role> {
        self.request(|_| if actor.login == OUTSIDER { Role::Read } else { Role::Write }).await
    }
}

#[async_trait]
impl Source for Shared {
    async fn account(&self) -> SourceResult<Actor> {
        self.request(|_| actor(ACCOUNT)).await.map_err(|error| match error {
            // From this call, that would mean that the token has no account.
            SourceError::NotVisible(detail) => SourceError::Transient(detail),
            other => other,
        })
    }

    async fn repositories(&self) -> SourceResult<Vec<String>> {
        unreachable!("only `init` asks")
    }

    async fn repository(&self, _: &str) -> SourceResult<Repository> {
        self.request(|_| Repository { clone_url: Some("https://forge.test/app".into()), default_branch: None }).await
    }

    async fn list_open(&self, _: &str, page: Option<&str>) -> SourceResult<SubjectPage> {
        let start = page.map_or(0, |page| page.parse().unwrap());
        self.request(|world| {
            let all = world.forge.issues.iter().map(|issue| issue.subject.clone());
            let mut open: Vec<Subject> = all.filter(|subject| subject.open && subject.pull.is_none()).collect();
            if world.goes_wrong(3) {
                world.rng.shuffle(&mut open);
            }
            let next = (start + PAGE_SIZE < open.len()).then(|| (start + PAGE_SIZE).to_string());
            SubjectPage {
                subjects: open.into_iter().skip(start).take(PAGE_SIZE).collect(),
                next,
                ..SubjectPage::default()
            }
        })
        .await
    }

    async fn changes(&self, _: &str, cursor: Option<&str>) -> SourceResult<SubjectChanges> {
        self.request(|world| {
            let (subjects, ids) = world.forge.changed_subjects(cursor, false);
            world.forge.changes(subjects, ids)
        })
        .await
    }

    async fn subject(&self, _: &str, id: &str) -> SourceResult<Subject> {
        let subject = |world: &mut World| match id.parse::<usize>().unwrap() < FIRST_PULL {
            _ if id == VICTIM && world.mishaps.is_unreadable => Err(SourceError::Transient("the plugin failed".into())),
            true => Ok(world.forge.issue(id).subject.clone()),
            false => Ok(Subject { id: id.into(), ..Subject::default() }),
        };
        self.request(subject).await?
    }

    async fn activity(&self, _: &str, id: &str) -> SourceResult<Vec<Activity>> {
        self.request(|world| world.forge.thread(id).comments.clone()).await
    }

    async fn post(&self, _: &str, id: &str, body: &str) -> SourceResult<()> {
        self.write(|world| {
            world.note(format!("the daemon posts on {id}: {:.50}", body.lines().next().unwrap_or_default()));
            promises::before_comment(world, id, body);
            world.forge.comment(id, ACCOUNT, body);
        })
        .await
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
        Some(self)
    }

    fn change_feed(&self) -> Option<&dyn ChangeFeed> {
        None
    }

    fn sweep(&self) -> Option<&dyn Sweep> {
        None
    }

    fn comment_edits(&self) -> Option<&dyn CommentEdits> {
        Some(self)
    }

    fn checks(&self) -> Option<&dyn Checks> {
        Some(self)
    }

    fn blockers(&self) -> Option<&dyn Blockers> {
        None
    }

    fn pull_request_actions(&self) -> Option<&dyn PullRequestActions> {
        Some(self)
    }

    fn issue_creation(&self) -> Option<&dyn IssueCreation> {
        Some(self)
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
        RequestUsage { max_per_minute: Some(600), ..RequestUsage::default() }
    }

    fn identity(&self) -> String {
        "forge".into()
    }

    fn secrets(&self) -> Vec<String> {
        Vec::new()
    }

    fn is_remote(&self) -> bool {
        true
    }
}

#[async_trait]
impl Timeline for Shared {
    async fn history(&self, _: &str, id: &str) -> SourceResult<SubjectHistory> {
        self.request(|world| {
            let issue = world.forge.issue(id);
            SubjectHistory {
                events: issue.events.clone(),
                updated_at: Timestamp(issue.thread.changed_at),
                has_body_edits: true,
            }
        })
        .await
    }
}

#[async_trait]
impl PullRequests for Shared {
    async fn changes(&self, _: &str, cursor: Option<&str>) -> SourceResult<SubjectChanges> {
        self.request(|world| {
            let changed = world.forge.pulls.iter().filter(|(_, thread)| thread.is_newer_than(cursor));
            let (subjects, mut ids) = world.forge.changed_subjects(cursor, true);
            ids.extend(changed.map(|(pull, _)| pull.id.clone()));
            let changes = world.forge.changes(subjects, ids);
            SubjectChanges { incomplete: cursor.is_none(), ..changes }
        })
        .await
    }

    async fn list_open(&self, _: &str, _: Option<&str>) -> SourceResult<SubjectPage> {
        // The pull requests that sessions have opened are left out, since none gets a label or a command.
        self.request(|world| {
            let all = world.forge.issues.iter().map(|issue| issue.subject.clone());
            SubjectPage { subjects: all.filter(|it| it.open && it.pull.is_some()).collect(), ..SubjectPage::default() }
        })
        .await
    }

    async fn review_decision(&self, _: &str, _: &str) -> SourceResult<ReviewDecision> {
        unreachable!("no rule asks for one")
    }

    async fn post(&self, repo: &str, id: &str, _: Option<&str>, body: &str) -> SourceResult<()> {
        Source::post(self, repo, id, body).await
    }

    async fn get(&self, _: &str, id: &str) -> SourceResult<PullRequest> {
        self.request(|world| match id.parse::<usize>().unwrap() < FIRST_PULL {
            true => pull_rule::as_pull_request(&world.forge.issue(id).subject),
            false => world.forge.pull(id).clone(),
        })
        .await
    }

    async fn find_open(&self, _: &str, branch: &str) -> SourceResult<Option<PullRequest>> {
        self.request(|world| world.forge.open_pull(branch)).await
    }

    async fn activity(&self, repo: &str, id: &str) -> SourceResult<Vec<Activity>> {
        Source::activity(self, repo, id).await
    }

    async fn create(&self, _: &str, new: NewPullRequest) -> SourceResult<PullRequest> {
        self.write(|world| {
            let head_commit = world.commits.pushed[&new.branch].clone();
            if let Some(ended) = world.forge.ended_pull(&new.branch, &head_commit) {
                // A plugin can find it only by the commit that it is given.
                world.require(new.head_commit == Some(head_commit), 6, || format!("{} is opened again", ended.id));
                world.note(format!("{} had ended before the daemon knew of it", ended.id));
                return Ok(ended);
            }
            let (id, is_first) =
                ((FIRST_PULL + world.forge.pulls.len()).to_string(), world.forge.open_pull(&new.branch).is_none());
            // A person may have reopened one since the daemon looked.
            if !is_first && world.forge.issue(&new.branch).may_end {
                return Err(SourceError::Rejected("a pull request already exists".into()));
            }
            world.note(format!("pull request {id} is opened from {}", new.branch));
            world.require(is_first, 6, || format!("{} has two pull requests", new.branch));
            let ends = Some(MergeInfo { base: new.base, head_commit, is_mergeable: Some(true) });
            let pull = PullRequest {
                id,
                state: PullRequestState::Open,
                branch: Some(new.branch.clone()),
                in_fork: None,
                url: None,
                ends,
            };
            world.forge.pulls.push((pull.clone(), Thread::default()));
            people::person_ends_new_pull(world, &new.branch, &pull.id);
            Ok(pull)
        })
        .await?
    }
}

#[async_trait]
impl TrustPolicy for Shared {
    async fn decide(&self, question: TrustQuestion) -> TrustVerdict {
        match question.roles.role(&question.repo, &question.actor).await {
            Ok(Role::Write) => TrustVerdict::Allow("can write".into()),
            Ok(_) => TrustVerdict::Deny("cannot write".into()),
            Err(error) => TrustVerdict::Unknown(error.to_string()),
        }
    }
}

/// A branch has the name of its issue.
#[async_trait]
impl BranchStrategy for Shared {
    async fn plan(&self, question: BranchQuestion) -> anyhow::Result<BranchPlan> {
        let mut world = self.lock();
        world.check(FaultOwner::Source)?;
        if question.subject.id == "3" && world.goes_wrong(4) {
            world.forge.issue("3").may_end = true;
            return Ok(BranchPlan::Refused { reason: "its title is no name for a branch".into() });
        }
        if let Some(pull) = &question.subject.pull {
            return Ok(pull_rule::plan(pull, question.slug));
        }
        let work = BranchMode::Pushed { branch: question.slug.clone(), push_to: question.slug };
        Ok(BranchPlan::Accepted { start: StartPoint::DefaultBranch(question.default_branch), work })
    }
}

#[async_trait]
impl CommentEdits for Shared {
    async fn edit(&self, _: &str, _: &str, _: &str, _: &str) -> SourceResult<()> {
        unreachable!("no rule has a status comment")
    }

    async fn delete(&self, _: &str, id: &str, activity: &str) -> SourceResult<()> {
        self.write(|world| {
            world.note(format!("the daemon removes a repeat on {id}"));
            world.forge.thread(id).comments.retain(|comment| comment.id != activity);
        })
        .await
    }
}
