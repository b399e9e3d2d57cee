//! Approval and trusted text, with every lookup answered from a table.

use copilotd_core::*;

use crate::evidence::{Read, event, labelled};
use crate::scenario::{actor, comment, subject};

fn decide<T>(now: &Subject, events: &[HistoryEvent], decision: impl Fn(&TrustCheck) -> TrustResult<T>) -> (T, usize) {
    Read::of(now, events).decide_counting(decision)
}

#[test]
fn an_outsiders_issue_is_approved_only_by_a_maintainers_trigger_after_the_last_outside_edit() {
    let why = |events: &[HistoryEvent]| match decide(&subject(), events, |check| check.approval()).0 {
        ApprovalStatus::Approved(approval) => format!("approved by {}", approval.by),
        ApprovalStatus::Missing(missing) => missing.why,
        ApprovalStatus::NotNeeded => "not needed".into(),
    };
    let edit = |by, second| event(HistoryEventKind::Edited, by, second);
    assert_eq!(why(&[edit("reporter", 1), labelled("maintainer", 2), edit("maintainer", 3)]), "approved by maintainer");
    assert_eq!(why(&[labelled("maintainer", 2), edit("reporter", 2)]), "it was edited after maintainer triggered it");
    assert!(
        why(&[labelled("maintainer", 1), labelled("reporter", 2)])
            .ends_with("nobody with write access has triggered it")
    );
}

#[test]
fn a_maintainers_own_issue_costs_one_lookup() {
    let own = Subject { author: actor("maintainer"), ..subject() };
    assert_eq!(decide(&own, &[], |check| check.approval()), (ApprovalStatus::NotNeeded, 1));
}

#[test]
fn a_maintainers_edit_does_not_vouch_for_an_outsiders_earlier_one() {
    let edited = Subject { body: "New".into(), ..subject() };
    let body = |editors: &[&str]| {
        let edits = editors.iter().map(|by| event(HistoryEventKind::Edited, by, 5));
        let events: Vec<HistoryEvent> = [labelled("maintainer", 1)].into_iter().chain(edits).collect();
        decide(&edited, &events, |check| check.task_text(&ApprovalStatus::NotNeeded)).0.body
    };
    assert_eq!([body(&["maintainer"]), body(&["reporter"]), body(&["reporter", "maintainer"])], ["New", "", ""]);
}

#[test]
fn each_commenter_is_looked_up_once() {
    let comment = |(id, by): (usize, &str)| (CommentLocation::Issue, comment(by, &id.to_string()));
    let comments: Vec<_> = ["reporter", "maintainer", "reporter"].into_iter().enumerate().map(comment).collect();
    let (judged, lookups) = decide(&subject(), &[], |check| check.new_comments(&comments));
    let allowed: Vec<bool> = judged.iter().map(|judged| judged.verdict.is_allowed()).collect();
    // Two verdicts, and the daemon's own login.
    assert_eq!((allowed, lookups), (vec![false, true, false], 3));
}

#[test]
fn a_command_counts_only_from_a_person_with_write_access_since_the_rule_began_and_unless_a_trigger_takes_it_back() {
    let at = |second: i64| Timestamp(second * 1000);
    let counts = |comment: Activity, second, events: &[HistoryEvent]| {
        let all = [(CommentLocation::Issue, Activity { published_at: Some(at(second)), ..comment })];
        let window = CommandWindow { since: at(10), on_command_since: None };
        let (new, _) = decide(&subject(), events, |check| check.new_commands(&all, window, at(100)));
        assert_eq!(new.tags.len(), 1);
        !new.given.is_empty()
    };
    let stop = |by| comment(by, "/copilotd stop");
    assert!(counts(stop("maintainer"), 20, &[labelled("maintainer", 15), labelled("reporter", 25)]));
    assert!(!counts(stop("maintainer"), 20, &[labelled("maintainer", 25)]));
    assert!(!counts(stop("maintainer"), 8, &[]) && !counts(stop("reporter"), 20, &[]));
    let as_bot = Some(Actor { login: "maintainer".into(), is_bot: true });
    assert!(!counts(Activity { author: as_bot, ..stop("maintainer") }, 20, &[]));
    let agents = marker::mark("/copilotd stop", "machine", "key");
    assert!(!counts(comment("maintainer", &agents), 20, &[]));
    assert!(!counts(comment("maintainer", &format!("Edited.\n{agents}")), 20, &[]));
}

#[test]
fn a_later_comment_revives_no_command_that_an_edit_added() {
    let at = |second: i64| Some(Timestamp(second * 1000));
    let count = |text: &str, later| {
        let details = ActivityDetails { changed_at: at(30), ..ActivityDetails::default() };
        let edited = Activity { published_at: at(20), details, ..comment("maintainer", text) };
        let all = [edited, Activity { published_at: at(later), ..comment("maintainer", "Hello") }];
        let all = all.map(|comment| (CommentLocation::Issue, comment));
        let window = CommandWindow { since: Timestamp(0), on_command_since: None };
        decide(&subject(), &[], |check| check.new_commands(&all, window, Timestamp(200_000))).0.given.len()
    };
    assert_eq!([count("/copilotd retry", 40), count("/copilotd retry", 100), count("/copilotd stop", 100)], [1, 0, 1]);
}
