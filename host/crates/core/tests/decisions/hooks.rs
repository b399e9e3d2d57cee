//! Which of the operator's commands run in a worktree, with what rights and what variables.

use std::collections::BTreeMap;

use copilotd_core::WorkspaceHook::{AfterCreate, AfterRun, BeforeRemove, BeforeRun};
use copilotd_core::*;

use crate::scenario::*;

fn hooks(commands: &[(WorkspaceHook, &str)]) -> WorkspaceHooks {
    let commands = commands.iter().map(|(hook, command)| (*hook, command.to_string())).collect();
    WorkspaceHooks { commands, timeout: 5 * MINUTE, copied_files: vec![".env".into()], ..WorkspaceHooks::default() }
}

/// A running session whose rule has a sandbox, two hooks and `verify`.
fn hooked() -> Scenario {
    let mut scenario = Scenario::running();
    let rule = &mut scenario.policy.rules[0];
    rule.hooks = hooks(&[(AfterCreate, "npm ci"), (BeforeRemove, "docker compose down")]);
    rule.sandbox.is_enabled = true;
    rule.verify = Some(VerifyOptions { command: "npm test".into(), max_fixes: 2, timeout: 20 * MINUTE });
    scenario
}

fn call(scenario: &Scenario, hook: WorkspaceHook) -> Option<HookCall> {
    scenario.session.hook_call(hook, &scenario.policy)
}

fn variable<'a>(call: &'a HookCall, name: &str) -> &'a str {
    &call.variables.iter().find(|(known, _)| *known == name).expect(name).1
}

#[test]
fn hooks_are_named_by_their_keys_in_the_config() {
    assert_eq!(WorkspaceHook::ALL.map(WorkspaceHook::name), ["afterCreate", "beforeRun", "afterRun", "beforeRemove"]);
}

#[test]
fn a_session_has_its_rules_hooks_and_the_global_ones_once_the_rule_is_gone() {
    let mut scenario = hooked();
    scenario.policy.hooks = hooks(&[(BeforeRemove, "clean up")]);
    let command = |scenario: &Scenario, hook| call(scenario, hook).map(|call| call.command);
    assert_eq!(command(&scenario, BeforeRemove).as_deref(), Some("docker compose down"));
    assert_eq!([command(&scenario, BeforeRun), command(&scenario, AfterRun)], [None, None]);
    scenario.policy.rules.clear();
    assert_eq!(command(&scenario, BeforeRemove).as_deref(), Some("clean up"));
    scenario.session.checkout = Checkout::Removed(workspace());
    assert_eq!(command(&scenario, BeforeRemove), None);
}

#[test]
fn a_forks_checkout_gets_no_hook_and_no_file_unless_the_rule_says_so() {
    for (is_from_fork, apply_to_forks, expected) in [(false, false, true), (true, false, false), (true, true, true)] {
        let mut scenario = hooked();
        scenario.session.checkout = Checkout::InUse(Workspace { is_from_fork, ..workspace() });
        scenario.policy.rules[0].hooks.apply_to_forks = apply_to_forks;
        assert_eq!(call(&scenario, AfterCreate).is_some(), expected);
        assert_eq!(scenario.session.copied_files(&scenario.policy), if expected { &[".env"][..] } else { &[] });
    }
}

#[test]
fn a_hook_learns_of_its_session_through_variables_of_one_line_each() {
    let mut scenario = hooked();
    scenario.session.task.text.title = "Fix $(this)\nand that".into();
    scenario.session.subject.url = Some("https://example.com/acme/app/issues/1".into());
    let first = call(&scenario, AfterCreate).unwrap();
    let expected = [
        ("COPILOTD_HOOK", "afterCreate"),
        ("COPILOTD_KEY", "acme/app#1"),
        ("COPILOTD_SOURCE", "github"),
        ("COPILOTD_REPO", "acme/app"),
        ("COPILOTD_ID", "1"),
        ("COPILOTD_TITLE", "Fix $(this) and that"),
        ("COPILOTD_URL", "https://example.com/acme/app/issues/1"),
        ("COPILOTD_RULE", "Default"),
        ("COPILOTD_STATUS", "Running"),
        ("COPILOTD_PULL_REQUEST", ""),
        ("COPILOTD_BRANCH", "copilotd/issue-1"),
        ("COPILOTD_WORKTREE", "issue-1"),
        ("COPILOTD_CLONE", "app"),
    ];
    let variables = BTreeMap::from_iter(first.variables.iter().map(|(name, value)| (*name, value.as_str())));
    assert_eq!(variables, expected.into());
    scenario.session.review = Some(Review::PullRequest { id: "90".into(), url: None });
    assert_eq!(variable(&call(&scenario, BeforeRemove).unwrap(), "COPILOTD_PULL_REQUEST"), "90");
}

#[test]
fn a_hook_outside_the_sandbox_does_without_the_secrets_that_only_other_sources_have() {
    let mut scenario = hooked();
    scenario.policy.rules[0].hooks.outside_sandbox = vec![BeforeRemove];
    scenario.session.code_home = Some(("gitea".into(), "acme/app".into()));
    let secrets =
        [("github", ["GH_TOKEN", "SHARED"]), ("gitea", ["GITEA_TOKEN", "SHARED"]), ("jira", ["JIRA_TOKEN", "SHARED"])];
    scenario.policy.secret_variables =
        secrets.map(|(source, names)| (source.into(), names.map(String::from).into())).into();
    let outside = SandboxPolicy { secret_variables: vec!["JIRA_TOKEN".into()], ..SandboxPolicy::default() };
    assert_eq!(call(&scenario, BeforeRemove).unwrap().sandbox, outside);
    assert_eq!(call(&scenario, AfterCreate).unwrap().sandbox, scenario.policy.rules[0].sandbox);
}

#[test]
fn verify_sets_up_its_own_checkout_first_but_never_outside_the_sandbox() {
    let (mut scenario, scratch) = (hooked(), Workspace { path: "scratch".into(), ..workspace() });
    let calls = |scenario: &Scenario| scenario.session.verify_calls(&scenario.policy, &scratch);
    let [setup, own] = calls(&scenario).try_into().unwrap();
    for (call, hook, command, timeout) in [(&setup, "afterCreate", "npm ci", 5), (&own, "verify", "npm test", 20)] {
        assert_eq!((call.command.as_str(), call.timeout, &call.workspace), (command, timeout * MINUTE, &scratch));
        assert_eq!([variable(call, "COPILOTD_HOOK"), variable(call, "COPILOTD_WORKTREE")], [hook, "scratch"]);
        assert!(call.sandbox.is_enabled);
    }
    // After a crash, one id finds the processes of either.
    assert_eq!(setup.id, own.id);
    scenario.policy.rules[0].hooks.outside_sandbox = vec![AfterCreate];
    assert_eq!(calls(&scenario), [own]);
    scenario.policy.rules[0].verify = None;
    assert_eq!(calls(&scenario), []);
}
