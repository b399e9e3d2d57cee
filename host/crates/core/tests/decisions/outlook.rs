//! What a session says that it is waiting for.

use copilotd_core::*;

use crate::scenario::*;
use crate::statuses::*;

#[track_caller]
fn assert_says<const N: usize>(cases: [(Session, &str); N]) {
    let policy = policy(vec![
        Rule { trust_level: "collaborators".into(), ..rule("Default") },
        Rule { wakes_on_commands_only: true, ..rule("Quiet") },
    ]);
    for (it, words) in cases {
        let said = outlook(&it, None, &policy);
        assert!(said.contains(words), "{said:?} lacks {words:?}");
    }
}

fn on_pull_request(session: Session) -> Session {
    with(session, |it| it.subject.pull = Some(pull()))
}

#[test]
fn an_ended_session_names_only_what_would_start_it_again() {
    use SessionOutcome::{Completed, CompletedByAgent, ReviewClosed, Unmatched};
    let usual = "It starts again if it stops matching and then matches again, or on `copilotd session reset ";
    assert_says([
        (ended(Completed), usual),
        (ended(CompletedByAgent), usual),
        (on_pull_request(ended(Completed)), usual),
        (on_pull_request(ended(CompletedByAgent)), "again on a new head commit, if it stops matching"),
        (ended(ReviewClosed), "again if its pull request is reopened, if it stops matching"),
        (ended_and(ReviewClosed, |it| it.pruned = true), usual),
        (ended_and(Unmatched, |it| it.released = true), "It starts again if it matches a rule again."),
        (held(ended(Completed)), "on hold until `copilotd session release "),
    ]);
}

#[test]
fn a_session_on_its_way_names_the_next_step() {
    let run = SessionState::Running(RunId::of(&SessionId("1".into()), 1));
    assert_says([
        (session("1", 0), "as soon as the daemon has read it"),
        (unapproved(session("1", 0)), "someone with write access to trigger it"),
        (in_state(SessionState::Preparing), "its worktree and its agent to be ready"),
        (Scenario::running().session, "its agent to ask, to offer its work, or to complete it"),
        (at_gate(SessionState::Performing(HostTask::Verify), GateStage::Verify), "It is verifying its commit."),
        (at_gate(run, GateStage::Review), "It is being reviewed by a second agent."),
        (retrying(RetryCause::Orphaned), "its next attempt"),
        (in_state(SessionState::Finishing), "one last check for feedback"),
    ]);
}

#[test]
fn what_must_happen_before_any_run_is_named_first() {
    let mut it = Scenario::running();
    it.apply(Fact::Reset);
    let exiting = it.session.clone();
    it.end_run();
    let owes_hook = with(it.session.clone(), |it| it.worktree.owed_hooks.push(WorkspaceHook::BeforeRemove));
    assert_says([
        (Session { rule: "Deleted".into(), ..session("1", 0) }, "its rule `Deleted` to be restored"),
        (exiting, "its last run's processes to end"),
        (owes_hook, "its hook `beforeRemove`"),
        (it.session, "its old worktree to be removed"),
    ]);
}

#[test]
fn a_waiting_session_says_who_can_move_it_on_and_how() {
    let (asking, offered) = (|| Scenario::waiting().session, || in_review().session);
    let branch = Review::Branch { name: "topic".into(), base: "main".into(), head: "c0ffee".into() };
    assert_says([
        (asking(), "It waits for a comment by someone whom `collaborators` trusts."),
        (Session { rule: "Quiet".into(), ..asking() }, "It waits for a command, a mention or a review."),
        (offered(), "trusts, or for pull request 2 to be merged or closed."),
        (Session { review: Some(branch), ..offered() }, "trusts, or for topic to be merged into main."),
        (on_pull_request(offered()), "trusts, or for a new head commit."),
        (in_state(SessionState::WaitingForPlanApproval), "write access to comment `/copilotd approve`"),
        (with_fresh_feedback(asking()), "waits a moment for more"),
        (
            with(asking(), |it| it.progress.round.limit_announced = true),
            "2 rounds of feedback. Raise `maxRedispatches`",
        ),
        (with(offered(), |it| it.progress.repairs.conflict.is_stuck = true), "raise `maxConflictFixes`"),
    ]);
}

#[test]
fn a_queued_session_names_its_obstacle_and_the_setting_behind_it() {
    let policy = policy(vec![Rule { machine_tags: vec!["gpu".into(), "linux".into()], ..rule("Default") }]);
    let blockers = ["8", "9"].map(|id| Blocker { repo: "acme/lib".into(), id: id.into() });
    let it = with(session("1", 0), |it| it.task.blockers = blockers.into());
    let cases = [
        (QueueObstacle::Blocked, "blocked by acme/lib#8, acme/lib#9."),
        (QueueObstacle::Tags, "`fleet.tags`: gpu, linux."),
        (QueueObstacle::Paused, "until `copilotd resume`"),
        (QueueObstacle::Outage(FaultOwner::Agent, key("5")), "acme/app#5 has just met a fault"),
        (QueueObstacle::SameBranch(key("5")), "acme/app#5, which is on the same branch"),
        (QueueObstacle::RepoFull(2), "`maxInstancesPerRepo` is 2."),
        (QueueObstacle::ReviewsFull(4), "`maxAwaitingReview` is 4."),
        (QueueObstacle::NoSlot { ahead: 5 }, "with 5 ahead of it. `maxInstances` is 3."),
    ];
    for (obstacle, words) in cases {
        let said = outlook(&it, Some(&obstacle), &policy);
        assert!(said.contains(words), "{said:?} lacks {words:?}");
    }
}
