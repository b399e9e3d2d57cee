use std::time::Duration;

use copilotd_core::*;

use crate::scenario::*;

const SECOND: Duration = Duration::from_secs(1);

fn waiting() -> Scenario {
    let mut it = Scenario::waiting();
    it.policy.feedback_delay = 3 * SECOND;
    it.wait(MINUTE);
    it
}

#[test]
fn each_piece_of_feedback_extends_the_wait_for_more_up_to_four_times_the_delay() {
    let mut it = waiting();
    for number in 0..11 {
        it.hear(&number.to_string(), TrustVerdict::Allow);
        assert_eq!(it.wait(SECOND), SessionStatus::WaitingForFeedback);
    }
    assert_eq!(it.session.next_deadline(&it.policy), Some(it.now + SECOND));
    assert_eq!((it.wait(SECOND), it.session.progress.round.number), (SessionStatus::Pending, 1));
}

#[test]
fn the_delay_counts_from_when_it_was_written() {
    for (age, status) in [(2999, SessionStatus::WaitingForFeedback), (3000, SessionStatus::Pending)] {
        let mut it = waiting();
        let published_at = Some(Timestamp(it.now.0 - age));
        let judged = judged(Activity { published_at, ..comment("someone", "Yes.") }, TrustVerdict::Allow);
        assert_eq!(it.observe(|seen| seen.activity.push(judged)), status);
        assert_eq!(it.wait(Duration::from_millis(1)), SessionStatus::Pending);
    }
}

#[test]
fn a_repair_that_is_retried_counts_once_and_a_comment_beside_it_counts_as_a_round() {
    let mut it = Scenario::waiting();
    it.policy.rules[0].max_repairs.checks = 1;
    let failure = DefectStatus::Present(Defect::FailedChecks { head: "c0ffee".into(), checks: Vec::new() });
    assert_eq!(it.observe(|seen| seen.defects.checks = failure.clone()), SessionStatus::Pending);
    it.hear("Also this.", TrustVerdict::Allow);
    assert_eq!(
        (it.observe(|seen| seen.defects.checks = DefectStatus::Absent), it.session.progress.round.number),
        (SessionStatus::Pending, 1)
    );

    it.launch();
    it.sign_off(AgentSignal::Comment("Done.".into()));
    it.observe(|seen| seen.defects.checks = failure);
    for _ in 0..2 {
        assert!(it.launch().prompt.contains("Checks have failed"));
        it.end_run();
        it.wait(30 * MINUTE);
    }
    assert_eq!((it.session.progress.repairs.checks.runs, it.session.progress.round.number), (1, 1));
}

#[test]
fn a_queued_repair_is_dropped_when_its_cap_becomes_0_or_the_session_starts_over() {
    let queued = || {
        let mut it = Scenario::waiting();
        it.policy.rules[0].max_repairs.checks = 1;
        let failure = Defect::FailedChecks { head: "c0ffee".into(), checks: Vec::new() };
        assert_eq!(it.observe(|seen| seen.defects.checks = DefectStatus::Present(failure)), SessionStatus::Pending);
        it
    };
    let mut it = queued();
    it.policy.rules[0].max_repairs.checks = 0;
    assert_eq!(it.observe(|_| ()), SessionStatus::WaitingForFeedback);

    let mut it = queued();
    it.unmatch();
    it.clean_up(Vec::new());
    assert_eq!((it.observe(|_| ()), it.session.conversation.inbox.len()), (SessionStatus::Pending, 0));
}

#[test]
fn the_end_of_a_log_is_short_and_plain() {
    let log = format!("{}\u{1b}[31mfailed\u{1b}[0m\r\n10%\r100%\n\n", "noise\n".repeat(500));
    let end = text::log_end(&log, &[]);
    assert!(end.ends_with("noise\nfailed\n100%") && end.lines().count() == 100, "{end}");
    assert_eq!(text::log_end(&"é".repeat(50_000), &[]).len(), 8000);
    let marked = "key=\u{1b}[01;31mcanary\u{1b}[m-123 and two\r\nlines";
    assert_eq!(text::log_end(marked, &["canary-123".into(), "two\r\nlines".into()]), "key=******** and ********");
}
