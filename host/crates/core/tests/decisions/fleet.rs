//! Which machine of a fleet has a session, and what a move takes along.

use std::time::Duration;

use copilotd_core::*;

use crate::admission::obstacles;
use crate::scenario::*;

fn member(name: &str) -> Policy {
    Policy { fleet: FleetPolicy { name: Some(name.into()), ..FleetPolicy::default() }, ..policy(vec![rule("Default")]) }
}

fn owner(machine: &str, is_claimed: bool) -> FleetOwner {
    FleetOwner { machine: Some(machine.into()), is_claimed }
}

fn on(machine: &str, session: Session) -> Session {
    Session { owner: owner(machine, false), ..session }
}

fn with(checkout: Checkout) -> Session {
    Session { checkout, ..session("1", 0) }
}

fn rescue() -> Rescue {
    let reference = "refs/copilotd/rescue/1".into();
    Rescue { clone: "app".into(), reference, kind: RescueKind::Ref, bytes: 0, saved_at: Timestamp(0) }
}

/// The machine `north` looks at a session of `south`.
fn from_the_north(session: Session) -> Scenario {
    Scenario { session: on("south", session), policy: member("north"), ..Scenario::queued() }
}

fn moved(session: Session) -> (Scenario, Step) {
    let mut scenario = from_the_north(session);
    let step = scenario.apply(Fact::Moved { why: "is silent".into(), new_conversation: "fresh".into() });
    (scenario, step)
}

#[test]
fn agents_are_stopped_a_minute_before_their_sessions_can_move_or_halfway_if_that_is_later() {
    for (seconds, lease, for_runs, wind_down) in
        [(600, 30, 540, 60), (120, 30, 60, 60), (90, 30, 45, 45), (12, 12, 6, 6)]
    {
        let grace = GracePeriod(Duration::from_secs(seconds));
        let expected = [lease, for_runs, wind_down].map(Duration::from_secs);
        assert_eq!([grace.lease(), grace.for_runs(), grace.wind_down()], expected);
    }
}

#[test]
fn machines_must_agree_on_rules_and_shared_limits_but_not_on_their_slots_and_tags() {
    let agrees = |change: fn(&mut Policy)| {
        let mut other = member("south");
        change(&mut other);
        other.checksum_of_rules() == member("north").checksum_of_rules()
    };
    assert!(agrees(|it| (it.max_instances, it.fleet.tags) = (9, vec!["gpu".into()])));
    assert!(agrees(|it| it.rules[0].sandbox.secret_files = vec!["/home/south/token".into()]));
    assert!(!agrees(|it| it.rules[0].sandbox.is_enabled ^= true));
    assert!(!agrees(|it| it.rules[0].priority = 1));
    assert!(!agrees(|it| it.daily_budget = Budget([(BudgetMetric::Runs, 1)].into())));
    assert!(!agrees(|it| it.max_instances_per_repo = Some(1)));
    assert!(!agrees(|it| it.max_awaiting_review = Some(1)));
}

#[test]
fn another_machine_may_take_a_queued_session_only_if_nothing_of_it_is_on_a_disk() {
    let conversation = Scenario::waiting().session.conversation;
    for (queued, expected) in [
        (session("1", 0), true),
        (Session { conversation: conversation.clone(), ..with(Checkout::Elsewhere(workspace())) }, true),
        (Session { conversation, ..session("1", 0) }, false),
        (with(Checkout::InUse(workspace())), false),
        (with(Checkout::Removed(workspace())), false),
        (Session { rescues: vec![rescue()], ..session("1", 0) }, false),
    ] {
        let queued = on("south", queued);
        assert_eq!(queued.awaits_slot(&member("north")), expected, "{queued:?}");
        assert!(queued.awaits_slot(&member("south")) && queued.awaits_slot(&policy(vec![rule("Default")])));
    }
}

#[test]
fn the_first_machine_to_claim_a_session_has_it_until_it_gives_up_the_claim() {
    let mut scenario = from_the_north(session("1", 0));
    assert_eq!(scenario.apply(Fact::Claimed).reasons, ["taken from the queue by north"]);
    scenario.policy = member("south");
    scenario.apply(Fact::Claimed);
    assert_eq!(scenario.session.owner, owner("north", true));
    scenario.apply(Fact::Unclaimed);
    scenario.apply(Fact::Claimed);
    assert_eq!(scenario.session.owner, owner("south", true));
}

#[test]
fn a_machine_claims_its_own_session_without_a_remark() {
    let mut scenario = Scenario { policy: member("south"), ..from_the_north(session("1", 0)) };
    assert!(scenario.apply(Fact::Claimed).reasons.is_empty());
    assert_eq!(scenario.session.owner, owner("south", true));
}

#[test]
fn a_session_that_is_held_or_under_way_cannot_be_claimed() {
    let held = Session { hold: Some("taken over".into()), ..session("1", 0) };
    for session in [held, Session { state: SessionState::Preparing, ..session("1", 0) }] {
        let mut scenario = from_the_north(session);
        scenario.apply(Fact::Claimed);
        assert_eq!(scenario.session.owner, owner("south", false));
    }
}

#[test]
fn a_session_begins_only_on_a_machine_with_all_its_tags_and_then_stays_there() {
    let waits = |tags: &[&str], session: Session| {
        let mut policy = member("north");
        policy.rules[0].machine_tags = vec!["gpu".into(), "linux".into()];
        policy.fleet.tags = tags.iter().map(|tag| tag.to_string()).collect();
        obstacles(&[on("north", session)], &policy)
    };
    assert_eq!(waits(&["linux", "GPU", "fast"], session("1", 0)), [None]);
    assert_eq!(waits(&["gpu"], session("1", 0)), [Some(QueueObstacle::Tags)]);
    assert_eq!(waits(&[], with(Checkout::InUse(workspace()))), [None]);
}

#[test]
fn slots_and_outages_are_each_machines_own_but_the_cap_on_a_repository_is_shared() {
    let mut failing = Scenario::queued();
    failing.apply(Fact::Admitted);
    failing.apply(Fact::LaunchFailed(FaultOwner::Machine.fault("the disk is full")));
    let beside = |other: &Session, machine, max_instances_per_repo| {
        let policy = Policy { max_instances: 1, max_instances_per_repo, ..member(machine) };
        obstacles(&[on("south", other.clone()), session("2", 0)], &policy)
    };
    let running = Scenario::running().session;
    assert_eq!(beside(&running, "south", None), [Some(QueueObstacle::NoSlot { ahead: 0 })]);
    assert_eq!(beside(&running, "north", None), [None]);
    assert_eq!(beside(&running, "north", Some(1)), [Some(QueueObstacle::RepoFull(1))]);
    assert_eq!(beside(&failing.session, "south", None), [Some(QueueObstacle::Outage(FaultOwner::Machine, key("1")))]);
    assert_eq!(beside(&failing.session, "north", None), [None]);
}

#[test]
fn a_branch_that_is_reviewed_in_the_clone_cannot_change_machines() {
    let local = Workspace { work: BranchMode::Local { branch: "task".into() }, ..workspace() };
    let checkouts =
        [Checkout::None, Checkout::InUse(workspace()), Checkout::InUse(local.clone()), Checkout::Removed(local)];
    assert_eq!(checkouts.map(|checkout| with(checkout).can_change_machines()), [true, true, false, false]);
}

#[test]
fn a_run_on_a_lost_machine_starts_again_here_in_a_new_conversation() {
    let running = Session { rescues: vec![rescue()], ..Scenario::running().session };
    let (mut scenario, step) = moved(running.clone());
    assert_eq!(step.left_behind.as_deref(), Some(&on("south", running)));
    assert_eq!(
        step.reasons,
        ["moved from south to north, since south is silent", "refs/copilotd/rescue/1 stays in app on south"]
    );
    assert_eq!((&scenario.session.owner, &scenario.session.rescues), (&owner("north", false), &vec![]));
    let launch = scenario.launch();
    assert_eq!(launch.conversation, "fresh");
    assert!(launch.prompt.contains("Your earlier runs were on another machine"));
}

#[test]
fn a_waiting_session_goes_on_waiting_after_a_move() {
    let mut exiting = Scenario::running();
    exiting.signal(AgentSignal::Comment("Which one?".into()));
    for session in [Scenario::waiting().session, exiting.session] {
        let (scenario, _) = moved(session);
        assert_eq!((scenario.status(), scenario.session.live_run()), (SessionStatus::WaitingForFeedback, None));
    }
}

#[test]
fn a_move_keeps_the_branch_unless_it_was_given_up_and_leaves_a_worktree_for_its_machine_to_remove() {
    let discarded = |reuse_branch| Checkout::Discarded { workspace: workspace(), reuse_branch };
    for (before, after, is_left_behind) in [
        (Checkout::None, Checkout::None, false),
        (Checkout::InUse(workspace()), Checkout::Elsewhere(workspace()), true),
        (Checkout::Removed(workspace()), Checkout::Elsewhere(workspace()), false),
        (discarded(true), Checkout::Elsewhere(workspace()), true),
        (discarded(false), Checkout::None, true),
    ] {
        let (scenario, step) = moved(with(before.clone()));
        assert_eq!((scenario.session.checkout, step.left_behind.is_some()), (after, is_left_behind), "{before:?}");
    }
}
