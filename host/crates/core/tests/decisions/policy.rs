//! What follows from the config as a whole.

use copilotd_core::*;

use crate::scenario::*;

#[test]
fn an_agent_is_a_program_with_the_arguments_that_the_config_gives() {
    let line = |kind: &AgentKind| kind.args().iter().fold(kind.program().to_owned(), |line, arg| line + " " + arg);
    assert_eq!(
        AgentKind::presets().each_ref().map(line),
        ["copilot", "claude", "codex", "opencode acp", "gemini --acp"]
    );
    assert_eq!(
        line(&AgentKind::Command { program: "my-agent".into(), args: vec!["--quiet".into()] }),
        "my-agent --quiet"
    );
}

#[test]
fn the_repositories_that_have_the_code_are_polled_beside_those_that_have_the_issues() {
    let tracker = |project: &str, code_repo: &str| {
        let (code_host, code_repo) = (Some("github".into()), Some(code_repo.into()));
        let target = RuleTarget::Issues(IssueOptions { code_host, code_repo, ..IssueOptions::default() });
        Rule { source: "jira".into(), repos: vec![project.into()], target, ..rule(project) }
    };
    let policy = policy(vec![rule("Default"), tracker("APP", "ACME/App"), tracker("LIB", "acme/lib")]);
    assert_eq!(policy.code_homes(), [("github", "acme/app"), ("github", "acme/lib")]);
    assert_eq!(policy.polled(), [("github", "acme/app"), ("jira", "APP"), ("jira", "LIB"), ("github", "acme/lib")]);
}

#[test]
fn a_repository_is_looked_through_again_only_when_its_rules_may_match_other_subjects() {
    let has_changed = |change: fn(&mut Vec<Rule>)| {
        let library = Rule { repos: vec!["acme/lib".into()], ..rule("Library") };
        let mut policy = policy(vec![rule("First"), rule("Second"), library]);
        let before = policy.checksum_of_conditions("github", "acme/app");
        change(&mut policy.rules);
        policy.checksum_of_conditions("github", "acme/app") != before
    };
    assert!(has_changed(|rules| rules[0].labels.clear()));
    assert!(has_changed(|rules| rules[0].assignee = Some("ann".into())));
    assert!(has_changed(|rules| rules[0].authors = AuthorFilter::WriteAccess));
    assert!(has_changed(|rules| rules[0].target = RuleTarget::PullRequests(PullOptions::default())));
    assert!(has_changed(|rules| rules.swap(0, 1)));
    assert!(!has_changed(|rules| rules[0].priority = 1));
    assert!(!has_changed(|rules| rules[2].labels.clear()));
}

#[test]
fn the_sandbox_is_in_use_if_any_rule_has_it_and_the_global_setting_counts_only_without_rules() {
    let sandbox = |is_enabled| SandboxPolicy { is_enabled, ..SandboxPolicy::default() };
    for (global, of_rules, expected) in
        [(false, &[false, true][..], true), (true, &[false], false), (true, &[], true), (false, &[], false)]
    {
        let rules = of_rules.iter().map(|it| Rule { sandbox: sandbox(*it), ..rule("any") }).collect();
        assert_eq!(Policy { sandbox: sandbox(global), ..policy(rules) }.uses_sandbox(), expected, "{of_rules:?}");
    }
}

#[test]
fn the_wait_for_a_retry_doubles_up_to_half_an_hour() {
    let waits = [1, 2, 3, 4, 5, u32::MAX].map(|retry| policy(Vec::new()).backoff(retry));
    assert_eq!(waits, [2, 4, 8, 16, 30, 30].map(|minutes| minutes * MINUTE));
}
