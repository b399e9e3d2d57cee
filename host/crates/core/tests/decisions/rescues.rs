//! How a session keeps track of rescued work.

use copilotd_core::*;

use crate::scenario::*;

fn rescue(kind: RescueKind, reference: &str, bytes: u64) -> Rescue {
    Rescue { clone: "app".into(), reference: reference.into(), kind, bytes, saved_at: Timestamp(0) }
}

/// A minute later, a reset removes the worktree and finds these.
fn reset_with(it: &mut Scenario, rescues: &[Rescue]) {
    it.launch();
    it.wait(MINUTE);
    it.apply(Fact::Reset);
    it.end_run();
    it.clean_up(rescues.into());
}

#[test]
fn a_rescue_is_listed_once_and_only_a_folder_that_has_grown_counts_as_new() {
    use RescueKind::{Folder, Ref};
    let mut it = Scenario::queued();
    reset_with(&mut it, &[rescue(Ref, "ref", 1), rescue(Folder, "same", 1), rescue(Folder, "grown", 1)]);
    reset_with(&mut it, &[rescue(Ref, "ref", 2), rescue(Folder, "same", 1), rescue(Folder, "grown", 2)]);
    let listed: Vec<_> = it.session.rescues.iter().map(|it| (it.reference.as_str(), it.bytes, it.saved_at.0)).collect();
    assert_eq!(listed, [("ref", 1, 60_000), ("same", 1, 60_000), ("grown", 2, 120_000)]);
}

#[test]
fn a_rescue_expires_by_its_own_age_and_only_once_its_session_has_ended_and_is_not_held() {
    let mut it = Scenario::queued();
    reset_with(&mut it, &[rescue(RescueKind::Ref, "older", 0)]);
    reset_with(&mut it, &[rescue(RescueKind::Ref, "newer", 0)]);
    let (older, newer) = (it.session.rescues[0].clone(), it.session.rescues[1].clone());
    let due = Timestamp(60_000) + 4 * WEEK;
    assert_eq!(it.session.expired_rescues(&it.policy, due), []);

    it.unmatch();
    let held = Session { hold: Some(String::new()), ..it.session.clone() };
    assert_eq!(held.expired_rescues(&it.policy, due), []);
    assert_eq!(it.session.expired_rescues(&Policy { keep_rescues_for: None, ..it.policy.clone() }, due), []);
    assert_eq!(it.session.expired_rescues(&it.policy, Timestamp(due.0 - 1)), []);
    let expired = it.session.expired_rescues(&it.policy, due);
    assert_eq!(expired, [older]);

    assert_eq!(it.apply(Fact::RescuesExpired(expired)).reasons, ["deleted older, which was past `keepRescuesDays`"]);
    assert_eq!(it.session.expired_rescues(&it.policy, due + MINUTE), [newer]);
}

#[test]
fn a_session_and_its_rescues_follow_a_clone_that_has_moved() {
    let mut it = Scenario::waiting();
    let here = rescue(RescueKind::Ref, "here", 0);
    it.session.rescues = vec![Rescue { clone: "another".into(), ..here.clone() }, here];
    let moved = Workspace { clone: "new/app".into(), path: "new/issue-1".into(), ..workspace() };
    it.apply(Fact::Relocated(moved.clone()));
    assert_eq!(it.session.checkout, Checkout::InUse(moved));
    let clones: Vec<_> = it.session.rescues.iter().map(|it| it.clone.to_str().unwrap()).collect();
    assert_eq!(clones, ["another", "new/app"]);
}
