//! Which commands count, by when they were written and what the session was doing.

use copilotd_core::*;

use crate::evidence::*;
use crate::scenario::{Scenario, comment, key, session, subject};

const DAY: i64 = 24 * 60 * 60;
const NOW: i64 = 30 * DAY;

fn window(on_command_since: Option<i64>) -> CommandWindow {
    CommandWindow { since: at(10), on_command_since: on_command_since.map(at) }
}

fn given(read: &Read, all: &[(CommentLocation, Activity)], on_command_since: Option<i64>) -> Vec<GivenCommand> {
    read.decide(|check| check.new_commands(all, window(on_command_since), at(NOW))).given
}

fn counts(read: &Read, comment: Activity) -> bool {
    !given(read, &on_issue([comment]), None).is_empty()
}

fn read_of(session: Session) -> Read {
    Read { session, ..Read::plain() }
}

fn request(second: i64) -> Activity {
    written("maintainer", "/copilotd use tabs", second)
}

#[test]
fn a_command_counts_from_the_second_in_which_the_repository_was_first_watched() {
    assert_eq!([9, 10].map(|second| counts(&Read::plain(), request(second))), [false, true]);
}

#[test]
fn a_command_lasts_seven_days_unless_its_session_was_live_at_the_time() {
    let dormant = Session::dormant(SessionId("1".into()), key("1"), "Default".into(), subject(), at(NOW));
    for (session, on_command_since, oldest) in [
        (session("1", at(10 * DAY).0), None, 3 * DAY),
        (ended_at(20), None, 23 * DAY),
        (ended_at(20), Some(29 * DAY), 23 * DAY),
        (dormant.clone(), Some(0), 23 * DAY),
        (dormant, Some(29 * DAY), 29 * DAY),
    ] {
        let read = read_of(session);
        let found =
            [oldest - 1, oldest].map(|second| given(&read, &on_issue([request(second)]), on_command_since).len());
        assert_eq!(found, [0, 1], "{:?} {on_command_since:?}", read.session.state);
    }
    assert_eq!(window(None).start_floor(at(NOW)), None);
}

#[test]
fn a_request_may_start_work_only_if_a_rule_had_on_command_when_it_was_written() {
    let may_start = |comment, since| given(&Read::plain(), &on_issue([comment]), since)[0].may_start;
    assert!(may_start(request(20), Some(20)) && may_start(Activity { published_at: None, ..request(0) }, Some(20)));
    assert!(!may_start(request(19), Some(20)) && !may_start(request(20), None));
}

#[test]
fn before_the_first_run_only_a_request_counts_without_a_time() {
    let counted = |it: Scenario| {
        let read = read_of(it.session);
        ["/copilotd use tabs", "/copilotd plan", "/copilotd retry"]
            .map(|text| counts(&read, comment("maintainer", text)))
    };
    assert_eq!([counted(Scenario::queued()), counted(Scenario::waiting())], [[true, true, false], [true; 3]]);
}

#[test]
fn an_edited_command_lapses_once_someone_comments_more_than_a_minute_after_the_edit() {
    let count = |changed, later| {
        let mut command = request(20);
        command.details.changed_at = Some(at(changed));
        given(&Read::plain(), &on_issue([command, written("friend", "Hello", later)]), None).len()
    };
    assert_eq!([count(30, 90), count(30, 91)], [1, 0]);
    // A forge may date a new comment's last change in the next second.
    assert_eq!([count(21, 200), count(22, 200)], [1, 0]);
}

#[test]
fn a_trigger_in_the_same_second_does_not_take_a_stop_back() {
    let stop = || written("maintainer", "/copilotd stop", 20);
    let stops = |second| counts(&Read::of(&subject(), &[labelled("maintainer", second)]), stop());
    assert_eq!([20, 21].map(stops), [true, false]);
}

#[test]
fn during_a_run_without_a_sandbox_the_daemons_account_can_only_stop() {
    let (running, mut over) = (Scenario::running().session, Scenario::waiting().session);
    over.runs.gone_by = Some(at(20));
    for (session, has_sandbox, by, text, second, expected) in [
        (&running, false, "daemon", "/copilotd retry", 20, false),
        (&running, false, "daemon", "/copilotd stop", 20, true),
        (&running, false, "maintainer", "/copilotd retry", 20, true),
        (&running, true, "daemon", "/copilotd retry", 20, true),
        (&over, false, "daemon", "/copilotd retry", 20, false),
        (&over, false, "daemon", "/copilotd retry", 21, true),
    ] {
        let mut read = read_of(session.clone());
        read.rule.sandbox.is_enabled = has_sandbox;
        assert_eq!(counts(&read, written(by, text, second)), expected, "{by}: {text} in second {second}");
    }
}

#[test]
fn a_command_on_a_line_of_the_diff_keeps_its_thread() {
    let line =
        InlineLocation { path: "a.rs".into(), start_line: None, line: None, hunk: None, thread: Some("9".into()) };
    let all = [Activity { kind: ActivityKind::InlineComment(line), ..request(20) }, request(21)];
    let given = given(&Read::plain(), &all.map(|comment| (pull_request(), comment)), None);
    assert_eq!(Vec::from_iter(given.iter().map(|it| it.thread.as_deref())), [Some("9"), None]);
}

/// A session that waits for the approval of `content`, and the daemon's comment that shows it.
fn proposing(content: Result<Proposed, String>) -> (Read, Activity) {
    let mut it = Scenario::running();
    it.sign_off(AgentSignal::Propose(content.unwrap()));
    let shown = written("daemon", &marked(&it.session.proposal().unwrap().comment()), 20);
    (read_of(it.session), shown)
}

/// Whether the approval among `all` is blind, if it counts at all.
fn is_blind(read: &Read, all: &[(CommentLocation, Activity)]) -> Option<bool> {
    given(read, all, None).first().map(|given| given.is_blind)
}

#[test]
fn an_approval_is_for_a_proposal_only_below_the_daemons_unedited_comment() {
    let (read, shown) = proposing(Proposed::plan("Add a time limit."));
    let approve = || written("maintainer", "/copilotd approve", 20);
    let below = |first: Activity| is_blind(&read, &on_issue([first, approve()]));
    assert_eq!(below(shown.clone()), Some(false));
    assert_eq!(below(Activity { author: bot("app"), ..shown.clone() }), Some(false));
    assert_eq!(below(written("stranger", &shown.body, 20)), Some(true));
    assert_eq!(below(written("daemon", &shown.body.replace("time", "size"), 20)), Some(true));
    assert_eq!(is_blind(&read, &on_issue([approve(), shown.clone()])), None);
    assert_eq!(is_blind(&read, &[(CommentLocation::Issue, shown), (pull_request(), approve())]), None);
}

#[test]
fn further_words_in_an_approval_amend_a_split_but_not_a_plan() {
    let approves = |content, text| {
        let (read, shown) = proposing(content);
        is_blind(&read, &on_issue([shown, written("maintainer", text, 21)])) == Some(false)
    };
    let (split, wordy) =
        (|| Proposed::split("## One\n\nFirst.\n\n## Two\n\nSecond."), "/copilotd approve\n\nUse tabs.");
    assert!(approves(Proposed::plan("Add a time limit."), wordy) && approves(split(), "/copilotd approve"));
    assert!(!approves(split(), wordy));
}
