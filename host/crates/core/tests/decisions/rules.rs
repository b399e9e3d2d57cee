use copilotd_core::*;

use crate::scenario::*;

fn matches(rule: &str) -> RuleMatch {
    RuleMatch::Matches { rule: rule.into() }
}

fn unmatched(why: &str) -> RuleMatch {
    RuleMatch::Unmatched { why: why.into() }
}

#[test]
fn every_condition_must_hold_however_it_is_spelled() {
    let policy = policy(vec![Rule {
        repos: vec!["ACME/app".into()],
        labels: vec!["Copilotd".into(), "cafe\u{301}".into()],
        assignee: Some("operator".into()),
        target: RuleTarget::Issues(IssueOptions {
            milestone: Some("v2 ".into()),
            issue_type: Some("bug".into()),
            ..IssueOptions::default()
        }),
        authors: AuthorFilter::Listed(vec!["Reporter".into()]),
        ..rule("All")
    }]);
    let rule_match = |change: fn(&mut Subject)| {
        let mut subject = Subject { assignees: vec!["other".into(), "Operator".into()], ..subject() };
        subject.labels.push("CAFÉ".into());
        (subject.milestone, subject.issue_type) = (Some("V2".into()), Some("Bug".into()));
        change(&mut subject);
        policy.match_rules(&key("1"), None, &subject, None)
    };
    assert_eq!(rule_match(|_| {}), matches("All"));
    assert_eq!(rule_match(|it| it.open = false), unmatched("it is closed"));
    assert_eq!(rule_match(|it| it.pull = Some(pull())), unmatched("no rule watches the pull requests of acme/app"));
    assert_eq!(rule_match(|it| it.labels.truncate(1)), unmatched("it is not labelled `cafe\u{301}`"));
    assert_eq!(rule_match(|it| it.assignees.truncate(1)), unmatched("it is not assigned to `operator`"));
    assert_eq!(rule_match(|it| it.milestone = None), unmatched("it is not in the milestone `v2 `"));
    assert_eq!(rule_match(|it| it.issue_type = Some("Task".into())), unmatched("it is not of the type `bug`"));
    assert_eq!(rule_match(|it| it.author = actor("stranger")), unmatched("stranger is not a listed author"));
    assert_eq!(rule_match(|it| it.author = None), unmatched("its author's account was deleted"));
    let elsewhere = SessionKey { source: "work".into(), ..key("1") };
    assert_eq!(
        policy.match_rules(&elsewhere, None, &subject(), None),
        unmatched("no rule watches the issues of acme/app")
    );
}

#[test]
fn an_undecided_rule_holds_up_the_ones_after_it() {
    let policy = policy(vec![Rule { authors: AuthorFilter::WriteAccess, ..rule("Writers") }, rule("Anyone")]);
    let fits =
        [None, Some(Role::Write), Some(Role::Read)].map(|role| policy.match_rules(&key("1"), None, &subject(), role));
    assert_eq!(fits, [RuleMatch::NeedsAuthorRole, matches("Writers"), matches("Anyone")]);
    assert_eq!(policy.watched(), [("github", "acme/app")]);
}

#[test]
fn a_session_keeps_its_rule_while_that_matches_and_never_borrows_one_for_a_deleted_rule() {
    let policy = policy(vec![rule("First"), rule("Second"), Rule { labels: vec!["other".into()], ..rule("Other") }]);
    let rule_match = |current: &str, subject| {
        let session = copilotd_core::Session { rule: current.into(), ..Default::default() };
        policy.match_rules(&key("1"), Some(&session), &subject, None)
    };
    assert_eq!(rule_match("Second", subject()), matches("Second"));
    assert_eq!(rule_match("Other", subject()), matches("First"));
    assert_eq!(rule_match("Deleted", subject()), RuleMatch::RuleDeleted);
    assert_eq!(rule_match("Deleted", Subject { open: false, ..subject() }), unmatched("it is closed"));
}

#[test]
fn every_condition_on_a_pull_request_must_hold_and_its_review_decision_is_looked_up_last() {
    let terms = PullOptions {
        base: Some("Main".into()),
        head: Some("topic".into()),
        head_repo: Some("ACME/app".into()),
        is_draft: Some(false),
        review_decision: Some(ReviewDecision::Approved),
        ..PullOptions::default()
    };
    let policy = policy(vec![Rule { target: RuleTarget::PullRequests(terms), ..rule("All") }]);
    let rule_match = |change: fn(&mut PullDetails)| {
        let mut pull = pull();
        change(&mut pull);
        policy.match_rules(&key("1"), None, &Subject { pull: Some(pull), ..subject() }, None)
    };
    assert_eq!(rule_match(|_| {}), RuleMatch::NeedsReviewDecision);
    assert_eq!(rule_match(|it| it.review_decision = Some(ReviewDecision::Approved)), matches("All"));
    let undecided = unmatched("its review decision is Undecided, not Approved");
    assert_eq!(rule_match(|it| it.review_decision = Some(ReviewDecision::Undecided)), undecided);
    assert_eq!(rule_match(|it| it.base = "next".into()), unmatched("it is not against the branch `Main`"));
    assert_eq!(rule_match(|it| it.head = "other".into()), unmatched("it is not from the branch `topic`"));
    assert_eq!(rule_match(|it| it.head_repo = None), unmatched("it is not from the repository `ACME/app`"));
    assert_eq!(rule_match(|it| it.is_draft = true), unmatched("it is a draft"));
    assert_eq!(
        policy.match_rules(&key("1"), None, &subject(), None),
        unmatched("no rule watches the issues of acme/app")
    );
}

#[test]
fn a_bot_can_be_listed_as_gh_spells_it() {
    let policy = policy(vec![Rule { authors: AuthorFilter::Listed(vec!["app/updater".into()]), ..rule("Bots") }]);
    let rule_match = |login| policy.match_rules(&key("1"), None, &Subject { author: actor(login), ..subject() }, None);
    assert_eq!(
        [rule_match("updater[bot]"), rule_match("updater")],
        [matches("Bots"), unmatched("updater is not a listed author")]
    );
}

#[test]
fn a_rule_is_shadowed_only_by_an_earlier_one_that_takes_all_it_matches() {
    let with = |labels: &[&str]| Rule { labels: labels.iter().map(|it| it.to_string()).collect(), ..rule("any") };
    let is_shadowed = |earlier: Rule, later: Rule| !policy(vec![earlier, later]).shadowed_rules().is_empty();
    assert!(is_shadowed(with(&["a"]), with(&["b", "A"])) && is_shadowed(with(&[]), with(&["a"])));
    assert!(!is_shadowed(with(&["a", "b"]), with(&["a"])));
    for earlier in [
        Rule { assignee: Some("ann".into()), ..with(&["a"]) },
        Rule { authors: AuthorFilter::WriteAccess, ..with(&["a"]) },
        Rule { repos: vec!["acme/other".into()], ..with(&["a"]) },
        Rule { target: RuleTarget::PullRequests(PullOptions::default()), ..with(&["a"]) },
        Rule { on_command: true, ..with(&[]) },
    ] {
        assert!(!is_shadowed(earlier.clone(), with(&["a"])), "{earlier:?}");
    }
}

#[test]
fn a_rule_with_a_condition_on_authors_shadows_only_one_that_lets_in_no_others() {
    use AuthorFilter::{Any, Listed, WriteAccess};
    let listed = |logins: &[&str]| Listed(logins.iter().map(|it| it.to_string()).collect());
    for (earlier, later, expected) in [
        (Any, WriteAccess, true),
        (WriteAccess, WriteAccess, true),
        (WriteAccess, listed(&["ann"]), false),
        (listed(&["ann", "bob"]), listed(&["Ann"]), true),
        (listed(&["ann"]), listed(&["ann", "bob"]), false),
    ] {
        let [earlier, later] = [earlier, later].map(|authors| Rule { authors, ..rule("any") });
        assert_eq!(earlier.covers(&later), expected, "{:?} before {:?}", earlier.authors, later.authors);
    }
}

#[test]
fn a_rule_takes_an_issue_that_the_daemon_opens_unless_it_needs_more_than_labels_and_an_assignee() {
    let own =
        Rule { assignee: Some("ann".into()), authors: AuthorFilter::Listed(vec!["daemon".into()]), ..rule("Own") };
    assert_eq!(own.objection_to_own_issue(actor("daemon")), None);
    assert_eq!(own.objection_to_own_issue(actor("other")).as_deref(), Some("other is not a listed author"));
    let target = RuleTarget::Issues(IssueOptions { states: vec!["To Do".into()], ..IssueOptions::default() });
    assert!(Rule { target, ..own.clone() }.objection_to_own_issue(actor("daemon")).unwrap().contains("`states`"));
    let target = RuleTarget::Issues(IssueOptions { milestone: Some("v2".into()), ..IssueOptions::default() });
    let objection = Rule { target, ..own }.objection_to_own_issue(actor("daemon"));
    assert_eq!(objection.as_deref(), Some("it is not in the milestone `v2`"));
}

#[test]
fn a_request_keeps_the_rules_branch_strategy_where_it_fits_and_reads_a_fork_only() {
    let issues = RuleTarget::Issues(IssueOptions { branch_strategy: Some("plugin".into()), ..IssueOptions::default() });
    let pulls =
        |name: &str| RuleTarget::PullRequests(PullOptions { branch_strategy: name.into(), ..Default::default() });
    let fork = PullDetails { is_from_fork: true, ..pull() };
    for (target, pull, expected) in [
        (issues.clone(), None, Some("plugin")),
        (issues.clone(), Some(pull()), Some("sourceBranch")),
        (issues, Some(fork.clone()), Some("readOnly")),
        (pulls("childBranch"), None, None),
        (pulls("childBranch"), Some(fork.clone()), Some("childBranch")),
        (pulls("sourceBranch"), Some(fork), Some("readOnly")),
    ] {
        let subject = Subject { pull, ..subject() };
        let planning = Rule { target: target.clone(), ..rule("Asked") }.for_request(&subject);
        assert_eq!((planning.name.as_str(), planning.branch_strategy()), ("Asked", expected), "{target:?}");
        assert_eq!(planning.is_for_pull_requests(), subject.pull.is_some());
    }
}

#[test]
fn a_rules_agents_are_those_that_may_do_the_work_and_its_reviewer() {
    let reviewer = Some(ReviewerOptions { agent: agent("codex"), instructions: None, max_rounds: 1 });
    let rule = Rule { agents_by_label: vec![("hard".into(), agent("claude"))], reviewer, ..rule("Mixed") };
    assert_eq!(Vec::from_iter(rule.authoring_agents().map(|it| &it.name)), ["claude", "copilot"]);
    assert_eq!(Vec::from_iter(rule.agents().map(|it| &it.name)), ["claude", "copilot", "codex"]);
}

#[test]
fn either_verify_or_a_reviewer_makes_a_gate() {
    let verify = Some(VerifyOptions { command: "npm test".into(), max_fixes: 1, timeout: MINUTE });
    let reviewer = Some(ReviewerOptions { agent: agent("codex"), instructions: None, max_rounds: 1 });
    let rules = [rule("Open"), Rule { verify, ..rule("Tested") }, Rule { reviewer, ..rule("Reviewed") }];
    assert_eq!(rules.map(|rule| rule.has_gate()), [false, true, true]);
}

#[test]
fn a_branch_has_as_many_whole_words_of_the_title_as_fit_in_forty_characters() {
    let branch = |title| BranchPattern::new("$(title)/$(id)").unwrap().expand("7", title);
    assert_eq!(branch("Keep the user signed in after a password reset"), "keep-the-user-signed-in-after-a-password/7");
    assert_eq!(branch("Keep the users signed in after a password is set"), "keep-the-users-signed-in-after-a/7");
}
