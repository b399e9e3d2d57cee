use copilotd_core::*;

use crate::scenario::*;

fn matches(rule: &str) -> Fit {
    Fit::Matches { rule: rule.into() }
}

fn unmatched(why: &str) -> Fit {
    Fit::Unmatched { why: why.into() }
}

#[test]
fn every_condition_must_hold_however_it_is_spelled() {
    let policy = policy(vec![Rule {
        repos: vec!["ACME/app".into()],
        labels: vec!["Copilotd".into(), "cafe\u{301}".into()],
        assignee: Some("operator".into()),
        milestone: Some("v2 ".into()),
        issue_type: Some("bug".into()),
        authors: AuthorFilter::Listed(vec!["Reporter".into()]),
        ..rule("All")
    }]);
    let fit = |change: fn(&mut Subject)| {
        let mut subject = Subject { assignees: vec!["other".into(), "Operator".into()], ..subject() };
        subject.labels.push("CAFÉ".into());
        (subject.milestone, subject.issue_type) = (Some("V2".into()), Some("Bug".into()));
        change(&mut subject);
        policy.fit(&key("1"), None, &subject, None)
    };
    assert_eq!(fit(|_| {}), matches("All"));
    assert_eq!(fit(|it| it.open = false), unmatched("it is closed"));
    assert_eq!(fit(|it| it.kind = SubjectKind::PullRequest), unmatched("it is not an issue"));
    assert_eq!(fit(|it| it.labels.truncate(1)), unmatched("it is not labelled `cafe\u{301}`"));
    assert_eq!(fit(|it| it.assignees.truncate(1)), unmatched("it is not assigned to `operator`"));
    assert_eq!(fit(|it| it.milestone = None), unmatched("it is not in the milestone `v2 `"));
    assert_eq!(fit(|it| it.issue_type = Some("Task".into())), unmatched("it is not of the type `bug`"));
    assert_eq!(fit(|it| it.author = actor("stranger")), unmatched("stranger is not a listed author"));
    assert_eq!(fit(|it| it.author = None), unmatched("its author's account was deleted"));
    let elsewhere = SessionKey { source: "work".into(), ..key("1") };
    assert_eq!(policy.fit(&elsewhere, None, &subject(), None), unmatched("no rule watches acme/app"));
}

#[test]
fn an_undecided_rule_holds_up_the_ones_after_it() {
    let policy = policy(vec![Rule { authors: AuthorFilter::WriteAccess, ..rule("Writers") }, rule("Anyone")]);
    let fits = [None, Some(Role::Write), Some(Role::Read)].map(|role| policy.fit(&key("1"), None, &subject(), role));
    assert_eq!(fits, [Fit::NeedsAuthorRole, matches("Writers"), matches("Anyone")]);
    assert_eq!(policy.watched(), [("github", "acme/app")]);
}

#[test]
fn a_session_keeps_its_rule_while_that_matches_and_never_borrows_one_for_a_deleted_rule() {
    let policy = policy(vec![rule("First"), rule("Second"), Rule { labels: vec!["other".into()], ..rule("Other") }]);
    let fit = |current, subject| policy.fit(&key("1"), Some(current), &subject, None);
    assert_eq!(fit("Second", subject()), matches("Second"));
    assert_eq!(fit("Other", subject()), matches("First"));
    assert_eq!(fit("Deleted", subject()), Fit::RuleDeleted);
    assert_eq!(fit("Deleted", Subject { open: false, ..subject() }), unmatched("it is closed"));
}
