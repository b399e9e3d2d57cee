//! What a rule for pull requests adds to the world. Two of the subjects become pull requests: a maintainer's, from the
//! branch of another session, and an outsider's, from a fork.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use copilotd_core::ports::BranchPlan;
use copilotd_core::*;

use crate::forge::OUTSIDER;
use crate::scenario::RuleVariant;
use crate::world::World;

const OF_MAINTAINER: &str = "2";
const FROM_FORK: &str = "3";
const SHARED_BRANCH: &str = "0";

#[derive(Default)]
pub struct PullRule {
    /// The heads that the fork has had when a maintainer approved it.
    approved_heads: BTreeSet<String>,
    /// The head that each worktree was last moved to.
    pub checked_out: BTreeMap<PathBuf, String>,
}

pub fn add_to(policy: &mut Policy) {
    let target = RuleTarget::PullRequests(PullOptions::default());
    policy.rules.push(Rule { name: "pulls".into(), target, ..policy.rules[0].clone() });
}

pub fn set_up(world: &mut World) {
    for (id, head, is_from_fork) in [(OF_MAINTAINER, SHARED_BRANCH, false), (FROM_FORK, "patch", true)] {
        let head_repo = Some(if is_from_fork { format!("{OUTSIDER}/app") } else { "acme/app".into() });
        let (base, head_ref, head_commit) = ("main".into(), format!("refs/pull/{id}/head"), world.new_commit());
        let subject = &mut world.forge.issue(id).subject;
        subject.open = is_from_fork;
        let details = PullDetails { base, head: head.into(), head_commit, head_ref, head_repo, ..Default::default() };
        subject.pull = Some(PullDetails { is_from_fork, ..details });
    }
}

/// The maintainer's pull request cannot be open before its branch has been offered for review.
pub fn may_open(world: &World, id: &str) -> bool {
    let is_shared = world.scenario.variant == RuleVariant::PullRequests && id == OF_MAINTAINER;
    !is_shared || world.forge.open_pull(SHARED_BRANCH).is_some()
}

pub fn person_pushes(world: &mut World) {
    if world.scenario.variant != RuleVariant::PullRequests {
        return;
    }
    let commit = world.new_commit();
    match world.rng.u8(..8) {
        0 => {
            world.note("the outsider pushes to the fork");
            set_head(world, FROM_FORK, &commit);
        }
        1 if may_open(world, OF_MAINTAINER) => {
            world.note("a maintainer pushes to the shared branch");
            world.move_branch(SHARED_BRANCH, &commit);
        }
        2..=4 if may_open(world, OF_MAINTAINER) && !world.forge.issue(OF_MAINTAINER).subject.open => {
            world.forge.issue(OF_MAINTAINER).subject.open = true;
            world.forge.touch(OF_MAINTAINER);
        }
        _ => {}
    }
}

pub fn follow_branch(world: &mut World, branch: &str, commit: &str) {
    if world.scenario.variant == RuleVariant::PullRequests && branch == SHARED_BRANCH {
        set_head(world, OF_MAINTAINER, commit);
    }
}

fn set_head(world: &mut World, id: &str, commit: &str) {
    world.forge.issue(id).subject.pull.as_mut().unwrap().head_commit = commit.into();
    world.forge.touch(id);
}

pub fn note_approval(world: &mut World, subject: &Subject) {
    world.pull_rule.approved_heads.extend(subject.pull.as_ref().map(|pull| pull.head_commit.clone()));
}

pub fn plan(pull: &PullDetails, slug: String) -> BranchPlan {
    let work = match pull.is_from_fork {
        true => BranchMode::ReadOnly,
        false => BranchMode::Pushed { branch: slug, push_to: pull.head.clone() },
    };
    BranchPlan::Accepted { start: StartPoint::PullRequestHead(pull.head_ref.clone()), work }
}

pub fn as_pull_request(subject: &Subject) -> PullRequest {
    let PullDetails { base, head, head_commit, is_from_fork, .. } = subject.pull.clone().unwrap();
    PullRequest {
        id: subject.id.clone(),
        state: if subject.open { PullRequestState::Open } else { PullRequestState::Closed },
        branch: (!is_from_fork).then_some(head),
        in_fork: None,
        url: None,
        ends: Some(MergeInfo { base, head_commit, is_mergeable: Some(true) }),
    }
}

pub fn before_run(world: &mut World, launch: &Launch) {
    let PullRule { approved_heads, checked_out } = &world.pull_rule;
    let is_approved = checked_out.get(&launch.worktree).is_some_and(|head| approved_heads.contains(head));
    world.require(is_approved || !launch.is_from_fork(), 5, || {
        format!("{} runs a fork's unapproved code", launch.run.0)
    });
}
