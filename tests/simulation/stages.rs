//! What a rule with plans, `verify`, a reviewer and `autoMerge` adds to the world, and promise 10.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use copilotd_core::ports::*;
use copilotd_core::*;
use copilotd_store::mailbox::RequestAction;

use crate::directing;
use crate::forge::{ACCOUNT, ISSUES, Issue, MAINTAINER, OUTSIDER, actor};
use crate::people;
use crate::world::{Shared, World};

const APPROVE: &str = "/copilotd approve";
/// A plan, the work, a fix for `verify` and one for the reviewer.
pub const MOST_RUNS_IN_A_ROUND: usize = 4;

#[derive(Default)]
pub struct Stages {
    plans_first: bool,
    /// The commit of each scratch checkout.
    pub scratch: BTreeMap<PathBuf, String>,
    verified: BTreeSet<String>,
}

impl Stages {
    pub fn new(plans_first: bool) -> Stages {
        Stages { plans_first, ..Stages::default() }
    }
}

pub fn add_to(rule: &mut Rule, plans_first: bool) {
    rule.plans_first = plans_first;
    rule.verify = Some(VerifyOptions { command: "make test".into(), max_fixes: 1, timeout: Duration::MAX });
    rule.reviewer = Some(ReviewerOptions { agent: rule.agent.clone(), instructions: None, max_rounds: 1 });
    (rule.pull_request.opens_as_draft, rule.pull_request.auto_merge) = (true, Some(MergeMethod::Squash));
}

impl World {
    pub fn stages(&mut self) -> &mut Stages {
        self.stages.as_mut().expect("the rule has stages")
    }
}

pub fn scratch_of(workspace: &Workspace) -> PathBuf {
    workspace.path.with_file_name("scratch").join(workspace.path.file_name().unwrap())
}

pub fn is_review(launch: &Launch) -> bool {
    matches!(launch.purpose, LaunchTarget::Session { is_review: true, .. })
}

/// What an agent does in place of the usual. Authors try verdicts too.
pub fn change_action(world: &mut World, position: usize, session: &Session) -> Option<RequestAction> {
    world.stages.as_ref()?;
    let (id, choice, is_reviewer) = (&session.key.id, world.rng.u8(..12), is_review(&world.runs[position].launch));
    let needs_plan = world.stages().plans_first && session.conversation.planning.approved.is_none();
    Some(match choice {
        0..=3 if is_reviewer => RequestAction::Verdict(Verdict::Changes(world.word("finding"))),
        _ if is_reviewer => RequestAction::Verdict(Verdict::Approve),
        0 if world.has_faults => RequestAction::Verdict(Verdict::Approve),
        1 if people::is_unsteady(id) => {
            world.forge.issue(id).may_end = true;
            let (first, second) = (world.word("part"), world.word("part"));
            RequestAction::Split { message: format!("## {first}\n\nOne.\n\n## {second}\n\nAfter: 1\n\nTwo.") }
        }
        2..=9 if needs_plan => RequestAction::Plan { message: world.word("plan") },
        2..=9 => RequestAction::CreatePullRequest { title: None, body: String::new() },
        _ => return None,
    })
}

/// The maintainer or the outsider approves what is there to approve: a pull request's head, or a proposal.
pub fn person_approves(world: &mut World) {
    if world.stages.is_none() {
        return;
    }
    let (id, login) =
        (world.rng.usize(..ISSUES).to_string(), if world.rng.u8(..3) > 0 { MAINTAINER } else { OUTSIDER });
    let last_own = world.forge.thread(&id).comments.iter().rfind(|comment| comment.is_by(ACCOUNT));
    if last_own.is_some_and(|comment| comment.body.contains(APPROVE)) && world.forge.open_pull(&id).is_none() {
        world.note(format!("{login} approves the proposal on {id}"));
        world.forge.comment(&id, login, APPROVE);
    } else if let Some(PullRequest { id: pull, ends, .. }) = world.forge.open_pull(&id) {
        world.note(format!("{login} approves {pull}"));
        world.forge.comment(&pull, login, "");
        for place in [&id, &pull] {
            let comments = world.forge.thread(place).comments.iter_mut();
            comments.for_each(|it| it.published_at = it.id.parse().ok().map(Timestamp));
        }
        let review = world.forge.thread(&pull).comments.last_mut().unwrap();
        (review.kind, review.details.commit) = (ActivityKind::Approval, ends.map(|ends| ends.head_commit));
        if world.rng.bool() {
            world.note(format!("someone pushes to {pull}"));
            let commit = world.new_commit();
            world.move_branch(&id, &commit);
        }
    }
}

pub fn verify(world: &mut World, scratch: &Path) -> CommandOutcome {
    let commit = world.stages().scratch[scratch].clone();
    if world.rng.u8(..4) == 0 {
        return Err(CommandFailure { ending: "exit code 1".into(), output: world.word("failure") });
    }
    world.stages().verified.insert(commit);
    Ok(String::new())
}

fn is_approved(world: &mut World, id: &str, heading: &str) -> bool {
    let comments = world.forge.thread(id).comments.iter();
    comments.skip_while(|it| !it.body.contains(heading)).any(|it| it.is_by(MAINTAINER) && it.body == APPROVE)
}

pub fn before_push(world: &mut World, PushRequest { commit, to, .. }: &PushRequest) {
    let Some(stages) = &world.stages else { return };
    let branch = to.trim_start_matches("refs/heads/");
    let (is_verified, plans_first) = (stages.verified.contains(commit), stages.plans_first);
    world.require(is_verified, 10, || format!("{commit} is pushed without having passed `verify`"));
    let is_planned = !plans_first || is_approved(world, branch, "My plan");
    world.require(is_planned, 10, || format!("{branch} is pushed without an approved plan"));
}

#[async_trait]
impl PullRequestActions for Shared {
    async fn add_labels(&self, _: &str, _: &str, _: &[String]) -> SourceResult<()> {
        unreachable!("no rule has labels for pull requests")
    }

    async fn request_reviews(&self, _: &str, id: &str, logins: &[String]) -> SourceResult<()> {
        self.write(|world| world.require(logins == [MAINTAINER], 5, || format!("{logins:?} are to review {id}"))).await
    }

    async fn mark_ready(&self, _: &str, id: &str) -> SourceResult<()> {
        self.write(|world| _ = world.forge.touch(id)).await
    }

    async fn merge(&self, _: &str, id: &str, commit: &str, _: MergeMethod) -> SourceResult<()> {
        self.write(|world| {
            let PullRequest { state, ends, branch, .. } = world.forge.pull(id).clone();
            if state != PullRequestState::Open || ends.is_none_or(|ends| ends.head_commit != commit) {
                return Err(SourceError::Rejected("the pull request has changed".into()));
            }
            let is_for_head = |it: &Activity| it.is_by(MAINTAINER) && it.details.commit.as_deref() == Some(commit);
            let is_approved = world.forge.thread(id).comments.iter().any(is_for_head);
            world.require(is_approved, 10, || format!("{id} is merged without an approval of {commit}"));
            world.note(format!("the daemon merges {id}"));
            (world.forge.pull(id).state, world.forge.issue(&branch.unwrap()).may_end) =
                (PullRequestState::Merged, true);
            world.forge.touch(id);
            Ok(())
        })
        .await?
    }
}

#[async_trait]
impl IssueCreation for Shared {
    async fn list_by(&self, _: &str, _: &str) -> SourceResult<Vec<Subject>> {
        self.request(|world| world.forge.issues[ISSUES..].iter().map(|issue| issue.subject.clone()).collect()).await
    }

    async fn create(&self, _: &str, title: &str, body: &str) -> SourceResult<Subject> {
        self.write(|world| {
            if world.directing.is_some() {
                directing::before_scheduled_issue(world, body);
            } else {
                let is_new = world.forge.issues.iter().all(|issue| issue.subject.title != title);
                world.require(is_new, 6, || format!("{title} is opened twice"));
                let is_allowed = (0..ISSUES).any(|id| is_approved(world, &id.to_string(), title));
                world.require(is_allowed, 10, || format!("{title} is opened without an approval"));
            }
            let (id, author) = (world.forge.issues.len().to_string(), Some(actor(ACCOUNT)));
            let subject =
                Subject { id, open: true, title: title.into(), body: body.into(), author, ..Subject::default() };
            world.forge.issues.push(Issue { subject: subject.clone(), ..Issue::default() });
            subject
        })
        .await
    }

    async fn add_blocker(&self, _: &str, id: &str, blocker: &str) -> SourceResult<()> {
        self.write(|world| world.note(format!("{blocker} blocks {id}"))).await
    }

    async fn trigger(&self, _: &str, id: &str, _: &[String], _: Option<&str>) -> SourceResult<()> {
        self.write(|world| {
            if world.forge.issue(id).subject.labels.is_empty() {
                people::label(world, id, ACCOUNT);
            }
        })
        .await
    }

    async fn close(&self, _: &str, id: &str) -> SourceResult<()> {
        self.write(|world| directing::close(world, id)).await
    }
}
