//! Who needs approval, what gives it, and what makes it lapse.

use copilotd_core::*;

use crate::evidence::{Read, at, edited, event, labelled};
use crate::scenario::{Scenario, actor, pull, rule, subject};

/// The reporter's pull request.
fn from_fork(owner: &str, commit: &str) -> Subject {
    let (head_repo, head_commit) = (Some(format!("{owner}/app")), commit.into());
    Subject { pull: Some(PullDetails { head_repo, head_commit, is_from_fork: true, ..pull() }), ..subject() }
}

fn with_body(body: &str) -> Subject {
    Subject { body: body.into(), ..subject() }
}

fn outcome(read: &Read) -> String {
    match read.decide(|check| check.approval()) {
        ApprovalStatus::Approved(approval) => format!("approved by {}", approval.by),
        ApprovalStatus::Missing(missing) => missing.why.replace(", and nobody with write access has triggered it", ""),
        ApprovalStatus::NotNeeded => "not needed".into(),
    }
}

/// The maintainer added the label in second 10.
fn last_changed(subject: &Subject, second: i64, has_body_edits: bool) -> Read {
    let history = SubjectHistory { events: vec![labelled("maintainer", 10)], updated_at: at(second), has_body_edits };
    Read { history: Some(history), ..Read::of(subject, &[]) }
}

fn missing(why: &str, spoiled_trigger: Option<&str>) -> ApprovalStatus {
    let spoiled_trigger = spoiled_trigger.map(String::from);
    ApprovalStatus::Missing(MissingApproval { why: why.into(), spoiled_trigger, seen: None })
}

#[test]
fn a_listed_author_needs_no_approval_for_what_only_they_can_change() {
    let under = |authors: &str, subject: &Subject| {
        let rule = Rule { authors: AuthorFilter::Listed(vec![authors.into()]), ..rule("Default") };
        outcome(&Read { rule, ..Read::of(subject, &[edited("stranger", 1)]) })
    };
    assert_eq!(under("reporter", &subject()), "not needed");
    assert_eq!(under("reporter", &from_fork("Reporter", "1")), "not needed");
    assert_eq!(under("someone", &subject()), "its author has no write access");
    assert_eq!(under("reporter", &from_fork("stranger", "1")), "it comes from someone else's fork");
    let editable = Subject { outsiders_may_edit: true, ..subject() };
    assert_eq!(under("reporter", &editable), "someone without write access has edited it");
}

#[test]
fn under_a_rule_that_requires_no_approval_nobody_needs_it() {
    let rule = Rule { skips_approval: true, ..rule("Default") };
    assert_eq!(outcome(&Read { rule, ..Read::of(&from_fork("stranger", "1"), &[]) }), "not needed");
}

#[test]
fn edits_by_a_listed_author_and_by_maintainers_make_no_issue_an_outsiders() {
    let events = [edited("reporter", 1), edited("colleague", 2), labelled("stranger", 3)];
    let mut read = Read::of(&Subject { outsiders_may_edit: true, ..subject() }, &events);
    read.rule.authors = AuthorFilter::Listed(vec!["reporter".into()]);
    assert_eq!(outcome(&read), "not needed");
}

#[test]
fn the_rules_assignee_and_milestone_are_triggers_and_others_are_not() {
    use HistoryEventKind::{Assigned, Milestoned};
    let target = RuleTarget::Issues(IssueOptions { milestone: Some("v2".into()), ..IssueOptions::default() });
    let rule = Rule { assignee: Some("helper".into()), target, ..rule("Default") };
    let kinds = [Assigned("Helper".into()), Milestoned("v2".into()), Assigned("v2".into()), Milestoned("v3".into())];
    let approves = |kind| {
        let read = Read { rule: rule.clone(), ..Read::of(&subject(), &[event(kind, "maintainer", 1)]) };
        outcome(&read) == "approved by maintainer"
    };
    assert_eq!(kinds.map(approves), [true, true, false, false]);
}

#[test]
fn of_a_label_and_a_command_the_later_one_approves() {
    let commanded = |second| {
        let mut read = Read::of(&subject(), &[labelled("maintainer", 10)]);
        read.session.commands.trigger = actor("colleague").map(|by| Trigger { id: "1".into(), by, at: at(second) });
        outcome(&read)
    };
    assert_eq!(
        [9, 10, 11].map(commanded),
        ["approved by maintainer", "approved by colleague", "approved by colleague"]
    );
}

#[test]
fn a_change_after_the_trigger_spoils_it_where_the_source_cannot_rule_out_an_edit_or_a_push() {
    let (issue, fork) = (subject(), from_fork("reporter", "1"));
    for (subject, second, has_body_edits, expected) in [
        (&issue, 11, true, "approved by maintainer"),
        (&issue, 10, false, "approved by maintainer"),
        (&issue, 11, false, "it changed after maintainer triggered it, and the source cannot tell how"),
        (&fork, 10, true, "approved by maintainer"),
        (&fork, 11, true, "its head may have moved after maintainer triggered it"),
    ] {
        assert_eq!(outcome(&last_changed(subject, second, has_body_edits)), expected);
    }
}

#[test]
fn a_trigger_holds_if_the_subject_is_still_what_was_read_before_it() {
    let first = from_fork("reporter", "1");
    let ApprovalStatus::Missing(before) = Read::of(&first, &[]).decide(|check| check.approval()) else {
        panic!("nobody has triggered it");
    };
    let holds = |now: Subject| {
        let mut read = last_changed(&now, 20, false);
        read.session.task.missing_approval = Some(before.clone());
        outcome(&read) == "approved by maintainer"
    };
    let rewritten = Subject { body: "New".into(), ..first.clone() };
    assert_eq!([first, rewritten, from_fork("reporter", "2")].map(holds), [true, false, false]);
}

#[test]
fn an_approval_covers_one_body_and_head_but_outlasts_a_new_title_that_no_outsider_gave() {
    let first = from_fork("reporter", "1");
    let now = |subject: Subject| {
        let mut read = last_changed(&subject, 20, false);
        read.session.task.approval = Some(Approval::of(&first, "the operator".into()));
        outcome(&read)
    };
    assert_eq!(now(first.clone()), "approved by the operator");
    assert_eq!(now(Subject { title: "New".into(), ..first.clone() }), "approved by maintainer");
    assert!(now(Subject { body: "New".into(), ..first.clone() }).starts_with("it changed after"));
    assert!(now(from_fork("reporter", "2")).starts_with("its head may have moved"));
}

#[test]
fn after_the_first_run_only_a_forks_new_head_needs_approval_again() {
    let needs = |approved: Subject, now: Subject| {
        let mut session = Scenario::waiting().session;
        session.task.approval = Some(Approval::of(&approved, "maintainer".into()));
        session.needs_approval(&rule("Default"), &now)
    };
    assert!(!needs(subject(), with_body("New")));
    assert!(!needs(from_fork("reporter", "1"), from_fork("reporter", "1")));
    assert!(needs(from_fork("reporter", "1"), from_fork("reporter", "2")));
}

#[test]
fn an_imported_session_that_kept_no_text_needs_approval_although_it_has_run() {
    let mut session = Scenario::waiting().session;
    session.task.text = TaskText::default();
    assert!(session.needs_approval(&rule("Default"), &subject()));
}

#[test]
fn a_missing_approval_alerts_once_is_logged_for_each_reason_and_gets_one_comment_for_each_spoiled_trigger() {
    let mut it = Scenario::queued();
    it.policy.notify_command = vec!["notify".into()];
    for (why, trigger, expected) in [
        ("it is new", None, [1, 1, 0]),
        ("it is new", None, [0, 0, 0]),
        ("it was edited", Some("1"), [0, 1, 1]),
        ("it was edited", Some("1"), [0, 0, 0]),
        ("it was edited", Some("2"), [0, 0, 1]),
        ("it is new", None, [0, 1, 0]),
    ] {
        let step = it.read(|seen| seen.approval = missing(why, trigger));
        assert_eq!([step.notifications.len(), step.reasons.len(), step.comments.len()], expected, "{why} {trigger:?}");
        assert_eq!(it.status(), SessionStatus::WaitingForApproval);
    }
    assert!(it.posted[0].contains("since it was edited") && it.posted[0].contains("`/copilotd approve`"));
}

#[test]
fn a_guest_asks_for_approval_only_when_it_has_something_to_do() {
    let comments = |mut it: Scenario, is_guest| {
        let step = it.read(|seen| {
            (seen.subject, seen.is_match_by_command) = (from_fork("reporter", "1"), is_guest);
            seen.approval = missing("its head may have moved", Some("1"));
        });
        step.comments.len()
    };
    assert_eq!(comments(Scenario::waiting(), true), 0);
    assert_eq!([comments(Scenario::queued(), true), comments(Scenario::waiting(), false)], [1, 1]);
}

#[test]
fn the_operator_approves_only_the_present_text_of_a_live_session() {
    let mut it = Scenario::queued();
    it.observe(|seen| (seen.subject, seen.approval) = (with_body("New"), missing("it was edited", None)));
    let approve = |body| Fact::Approved(Approval::of(&with_body(body), "the operator".into()));
    assert!(it.apply(approve("Old")).refusal.unwrap().contains("has changed"));
    assert_eq!(it.status(), SessionStatus::WaitingForApproval);
    assert_eq!(it.apply(approve("New")).reasons, ["approved by the operator"]);
    assert_eq!((it.status(), it.session.task.text.body.as_str()), (SessionStatus::Pending, "New"));
    assert!(it.apply(approve("New")).reasons.is_empty());
    it.unmatch();
    assert!(it.apply(approve("")).refusal.unwrap().contains("already ended"));
}
