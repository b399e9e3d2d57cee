//! Failed checks and merge conflicts start the agent again, within their limits.

use std::time::Duration;

use copilotd_core::*;

use crate::publishing::{hand_in, pushed};
use crate::scenario::{MINUTE, Scenario, pull};

fn in_review(limit: u32) -> Scenario {
    let mut scenario = Scenario::running();
    scenario.policy.rules[0].max_repairs = PerDefectKind { checks: limit, conflict: limit };
    hand_in(&mut scenario, pushed("a"));
    scenario
}

fn failed(head: &str, ids: &[&str]) -> Defect {
    let check =
        |id: &&str| FailedCheck { id: (*id).into(), name: format!("job {id}"), output: String::new(), url: None };
    Defect::FailedChecks { head: head.into(), checks: ids.iter().map(check).collect() }
}

fn conflict(base_commit: &str, head_commit: &str) -> Defect {
    let (base_commit, head_commit) = (base_commit.into(), head_commit.into());
    Defect::Conflict(MergeConflict { base: "main".into(), base_commit, head_commit, files: vec!["app.js".into()] })
}

fn read(scenario: &mut Scenario, kind: DefectKind, status: DefectStatus) -> Step {
    scenario.read(|seen| match kind {
        DefectKind::Checks => seen.defects.checks = status,
        DefectKind::Conflict => seen.defects.conflict = status,
    })
}

fn find(scenario: &mut Scenario, defect: &Defect) -> Step {
    read(scenario, defect.repair(), DefectStatus::Present(defect.clone()))
}

fn repair(scenario: &mut Scenario, defect: &Defect) {
    find(scenario, defect);
    scenario.launch();
    hand_in(scenario, pushed("a"));
}

#[test]
fn each_failed_attempt_of_the_checks_and_each_pair_of_conflicting_commits_starts_one_run() {
    for (next, is_new) in [
        (failed("a", &["11", "22"]), false),
        (failed("a", &["22"]), false),
        (failed("a", &["2"]), true),
        (failed("a", &["11", "33"]), true),
        (failed("b", &["11", "22"]), true),
        (conflict("m", "a"), false),
        (conflict("n", "a"), true),
        (conflict("m", "b"), true),
    ] {
        let mut scenario = in_review(3);
        repair(&mut scenario, &failed("a", &["11", "22"]));
        repair(&mut scenario, &conflict("m", "a"));
        find(&mut scenario, &next);
        assert_eq!(scenario.status() == SessionStatus::Pending, is_new, "{next:?}");
    }
}

#[test]
fn the_timeline_names_a_defect_once_and_a_run_is_dropped_if_it_goes_away_first() {
    for (defect, named, gone) in [
        (failed("a", &["1", "2"]), "checks failed on a: job 1, job 2", "the failed checks are no longer current"),
        (conflict("m", "a"), "it conflicts with main in app.js", "the merge conflicts are no longer current"),
    ] {
        let mut scenario = in_review(1);
        for _ in 0..2 {
            assert_eq!(find(&mut scenario, &defect).reasons, [named, "queued to repair its pull request"]);
            assert_eq!(find(&mut scenario, &defect), Step::default());
            assert_eq!(read(&mut scenario, defect.repair(), DefectStatus::Absent).reasons, [gone]);
            assert_eq!(scenario.status(), SessionStatus::WaitingForReview);
        }
        assert_eq!(read(&mut scenario, defect.repair(), DefectStatus::Absent), Step::default());
    }
}

#[test]
fn at_its_limit_a_session_asks_for_help_once_and_is_stuck_until_the_defect_is_gone() {
    let heads = ["a", "b", "c", "d"];
    for ([first, second, third, fourth], limit) in [
        (heads.map(|head| failed(head, &["1"])), "`maxCheckFixes` is 2"),
        (heads.map(|head| conflict("m", head)), "`maxConflictFixes` is 2"),
    ] {
        let (mut scenario, kind) = (in_review(2), first.repair());
        repair(&mut scenario, &first);
        repair(&mut scenario, &second);
        assert_eq!(scenario.session.stuck_repair(), None);
        let step = find(&mut scenario, &third);
        assert!(step.reasons[0].ends_with(limit));
        assert!(step.comments.iter().any(|it| it.body.contains("limit of tries for that (2)")));
        for (status, stuck) in [
            (DefectStatus::Awaited, Some(kind)),
            (DefectStatus::Absent, None),
            (DefectStatus::Awaited, None),
            (DefectStatus::Present(fourth), Some(kind)),
        ] {
            assert_eq!(read(&mut scenario, kind, status).comments, []);
            assert_eq!((scenario.status(), scenario.session.stuck_repair()), (SessionStatus::WaitingForReview, stuck));
        }
        assert_eq!(scenario.hear("Try this", TrustVerdict::Allow), SessionStatus::Pending);
        assert_eq!(scenario.session.stuck_repair(), None);
    }
}

#[test]
fn the_retry_of_a_run_is_not_another_attempt() {
    let mut scenario = in_review(2);
    find(&mut scenario, &failed("a", &["1"]));
    scenario.launch();
    scenario.end_run();
    scenario.wait(10 * MINUTE);
    assert!(scenario.launch().prompt.contains("job 1"));
    hand_in(&mut scenario, pushed("b"));
    find(&mut scenario, &failed("b", &["2"]));
    assert_eq!(scenario.status(), SessionStatus::Pending);
}

#[test]
fn a_defect_that_goes_away_after_a_failed_run_is_given_again_when_it_comes_back() {
    for (defect, named) in [(failed("a", &["1"]), "job 1"), (conflict("m", "a"), "app.js")] {
        let mut scenario = in_review(2);
        find(&mut scenario, &defect);
        scenario.launch();
        scenario.end_run();
        scenario.wait(10 * MINUTE);
        read(&mut scenario, defect.repair(), DefectStatus::Awaited);
        assert!(!scenario.launch().prompt.contains(named));
        hand_in(&mut scenario, pushed("a"));
        find(&mut scenario, &defect);
        assert!(scenario.launch().prompt.contains(named));
    }
}

#[test]
fn a_defect_that_a_run_has_answered_stays_known_when_a_later_one_goes_away() {
    let (mut scenario, answered) = (in_review(3), failed("a", &["1"]));
    repair(&mut scenario, &answered);
    find(&mut scenario, &failed("a", &["1", "2"]));
    read(&mut scenario, DefectKind::Checks, DefectStatus::Awaited);
    assert_eq!(find(&mut scenario, &answered), Step::default());
}

#[test]
fn a_defect_is_ignored_with_a_limit_of_zero_or_without_a_rule() {
    let mut without_rule = in_review(3);
    without_rule.policy.rules.clear();
    for mut scenario in [in_review(0), without_rule] {
        assert_eq!(find(&mut scenario, &failed("a", &["1"])), Step::default());
    }
}

#[test]
fn defects_are_looked_for_only_while_a_session_waits_on_work_of_its_own() {
    assert!(in_review(3).session.is_open_to_defects());
    let (mut held, mut guest) = (in_review(3), in_review(3));
    held.apply(Fact::Held);
    (guest.session.commands.is_only_match, guest.session.subject.pull) = (true, Some(pull()));
    for scenario in [Scenario::queued(), Scenario::running(), held, guest] {
        assert!(!scenario.session.is_open_to_defects(), "{}", scenario.status());
    }
}

#[test]
fn a_failed_check_waits_thirty_minutes_for_the_others_on_each_commit() {
    let (mut scenario, second) = (in_review(3), Duration::from_secs(1));
    for head in ["a", "b"] {
        for (time, has_waited) in [(30 * MINUTE - second, false), (second, true)] {
            read(&mut scenario, DefectKind::Checks, DefectStatus::AwaitedAfterFailure(head.into()));
            scenario.wait(time);
            assert_eq!(scenario.session.has_waited_for_checks(head, scenario.now), has_waited);
        }
        assert!(!scenario.session.has_waited_for_checks("other", scenario.now));
    }
}
