//! Each kind of prompt, whole. `COPILOTD_REWRITE_DOCS=1` rewrites the files in `tests/prompts`.

use std::fs;
use std::path::Path;

use copilotd_core::*;

use crate::scenario::*;

#[track_caller]
fn assert_prompt(it: &mut Scenario, name: &str) {
    let (file, prompt) =
        (Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/prompts/{name}.txt")), it.launch().prompt);
    if std::env::var_os("COPILOTD_REWRITE_DOCS").is_some() {
        fs::write(&file, &prompt).unwrap();
    }
    assert_eq!(prompt, fs::read_to_string(file).unwrap().replace("\r\n", "\n"), "the prompt `{name}` has changed");
}

fn queued() -> Scenario {
    let mut it = Scenario::queued();
    it.session.task.text.body = "It hangs.".into();
    it.policy.rules[0].sandbox.is_enabled = true;
    it
}

fn submit(it: &mut Scenario, commit: &str) {
    let request = HandInRequest::Create { title: Some("End the wait".into()), body: "It has a limit now.".into() };
    let candidate = Candidate { commit: commit.repeat(40), is_new: true, request, stage: GateStage::Verify };
    it.apply(Fact::Submitted { from: it.session.latest_run(), candidate, sent_at: it.now });
    it.end_run();
    it.apply(Fact::Reclaimed { remarks: Vec::new() });
}

fn verify(it: &mut Scenario, commit: &str, outcome: CommandOutcome) {
    it.apply(Fact::Admitted);
    let (command, commit) = ("make test".into(), commit.repeat(40));
    it.apply(Fact::Verified(VerifyResult { command, commit, outcome, failing_base: None }));
}

#[test]
fn of_an_issue_from_its_first_run_to_a_review() {
    let mut it = queued();
    it.policy.rules[0].instructions = vec!["Write in British English.".into()];
    it.ready.team_instructions = Some("Use tabs.".into());
    assert_prompt(&mut it, "issue");
    it.sign_off(AgentSignal::Comment("Which login?".into()));
    it.hear("The one of the API.", TrustVerdict::Allow);
    assert_prompt(&mut it, "answer");
    it.sign_off(AgentSignal::Review(Review::PullRequest { id: "7".into(), url: None }));
    let place = InlineLocation {
        path: "login.rs".into(),
        start_line: None,
        line: Some(3),
        hunk: None,
        thread: Some("9".into()),
    };
    let inline = Activity { kind: ActivityKind::InlineComment(place), ..comment("maintainer", "Why five seconds?") };
    let location = CommentLocation::PullRequest("7".into());
    it.observe(|seen| seen.activity.push(JudgedActivity { location, ..judged(inline, TrustVerdict::Allow) }));
    // This agent remembers nothing, so it is told all that was said.
    it.policy.agents.insert("copilot".into(), AgentKind::Command { program: "agent".into(), args: Vec::new() });
    assert_prompt(&mut it, "review-feedback");
}

#[test]
fn of_a_request_in_a_comment() {
    let mut it = queued();
    it.command("/copilotd why does this hang?");
    it.session.commands.is_only_match = true;
    assert_prompt(&mut it, "request");
}

#[test]
fn of_the_stages() {
    let mut it = queued();
    let rule = &mut it.policy.rules[0];
    rule.plans_first = true;
    rule.verify = Some(VerifyOptions { command: "make test".into(), max_fixes: 2, timeout: MINUTE });
    rule.reviewer = Some(ReviewerOptions { agent: agent("copilot"), instructions: None, max_rounds: 2 });
    assert_prompt(&mut it, "plan");
    it.sign_off(AgentSignal::Propose(Proposed::plan("Add a time limit.").unwrap()));
    it.command("/copilotd approve");
    assert_prompt(&mut it, "approved-plan");
    submit(&mut it, "1");
    verify(&mut it, "1", Err(CommandFailure { ending: "exit code 2".into(), output: "1 test failed".into() }));
    assert_prompt(&mut it, "failed-verify");
    submit(&mut it, "2");
    verify(&mut it, "2", Ok(String::new()));
    assert_prompt(&mut it, "reviewer");
    it.sign_off(AgentSignal::Verdict(Verdict::Changes("login.rs:3 has no test.".into())));
    assert_prompt(&mut it, "findings");
}

#[test]
fn of_someone_elses_pull_request() {
    let mut it = queued();
    it.session.subject.pull = Some(pull());
    assert_prompt(&mut it, "pull-request");
}

#[test]
fn of_a_failed_check() {
    let mut it = queued();
    it.policy.rules[0].max_repairs.checks = 2;
    it.launch();
    it.sign_off(AgentSignal::Review(Review::PullRequest { id: "7".into(), url: None }));
    let (output, url) = ("expected 2, got 3".into(), Some("https://ci.test/runs/4".into()));
    let checks = vec![FailedCheck { id: "4".into(), name: "unit tests".into(), output, url }];
    it.observe(|seen| {
        seen.defects.checks = DefectStatus::Present(Defect::FailedChecks { head: "1".repeat(40), checks })
    });
    assert_prompt(&mut it, "failed-check");
}
