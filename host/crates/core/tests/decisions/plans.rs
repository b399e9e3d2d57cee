//! Plans and splits, from their text to their approval.

use std::time::Duration;

use copilotd_core::*;

use crate::publishing::{ask, history, push};
use crate::scenario::{MINUTE, Scenario, comment, pull};

const SPLIT: &str = "Too large.\n\n## Schema\n\nAdd a table.\n\n## Page\n\nAfter: 1\n\nShow it.";

fn plan(text: &str) -> Proposed {
    Proposed::plan(text).unwrap()
}

fn proposing(proposed: Proposed) -> Scenario {
    let mut scenario = Scenario::running();
    scenario.sign_off(AgentSignal::Propose(proposed));
    assert_eq!(scenario.status(), SessionStatus::WaitingForApproval);
    scenario
}

fn approve(scenario: &mut Scenario) -> Step {
    scenario.apply(Fact::ProposalApproved(scenario.session.proposal().unwrap().id.clone()))
}

fn may_push(scenario: &mut Scenario) -> bool {
    ask(scenario, PublishRequest::Push(push())).is_ok()
}

#[test]
fn a_plan_has_from_one_to_sixty_thousand_characters() {
    assert!(Proposed::plan(" \n").unwrap_err().contains("no text"));
    assert!(Proposed::plan("é").is_ok() && Proposed::plan(&"é".repeat(60_000)).is_ok());
    assert!(Proposed::plan(&"é".repeat(60_001)).unwrap_err().contains("shorten it"));
}

#[test]
fn a_quoted_heading_begins_no_part() {
    let split = Proposed::split("## One\n\n> ## Quoted\n\n## Two\n\nText.\n\n## Three\n\nText.");
    let Ok(Proposed::Split { parts, .. }) = split else { panic!("{split:?}") };
    assert_eq!(parts.iter().map(|part| &part.title).collect::<Vec<_>>(), ["One", "Two", "Three"]);
}

#[test]
fn an_amended_plan_is_posted_as_a_new_version_and_the_agent_is_reminded_of_the_old() {
    let mut scenario = proposing(plan("Use a cache."));
    assert_eq!(history(&scenario), ["You proposed this plan:\n```text\nUse a cache.\n```"]);
    scenario.hear("No cache", TrustVerdict::Allow);
    scenario.launch();
    scenario.sign_off(AgentSignal::Propose(plan("Use an index.")));
    assert!(scenario.posted[0].starts_with("**My plan**\n\nUse a cache.\n"));
    assert!(scenario.posted[1].starts_with("**My plan (version 2)**\n\nUse an index.\n"));
}

#[test]
fn a_request_for_a_plan_stops_pushes_until_one_is_approved() {
    let mut scenario = Scenario::running();
    scenario.command("/copilotd plan");
    assert!(!may_push(&mut scenario));
    scenario.sign_off(AgentSignal::Comment("On it".into()));
    assert!(scenario.launch().prompt.contains("maintainer asks for a plan"));
    scenario.sign_off(AgentSignal::Propose(plan("Use a cache.")));
    assert!(scenario.command("/copilotd approve").comments.is_empty());
    assert!(scenario.launch().prompt.contains("maintainer has approved your plan"));
    assert!(may_push(&mut scenario));
    assert_eq!(scenario.command("/copilotd approve\n").comments[0].body, "Nothing here waits for an approval.");
}

#[test]
fn the_operator_approves_only_the_proposal_that_they_saw() {
    let mut scenario = proposing(plan("Use a cache."));
    assert!(scenario.apply(Fact::ProposalApproved("an earlier one".into())).refusal.is_some());
    assert_eq!(approve(&mut scenario).reasons, ["its plan was approved by the operator"]);
}

#[test]
fn an_approval_does_not_count_while_the_plan_is_being_amended() {
    for delay in [Duration::ZERO, MINUTE] {
        let mut scenario = proposing(plan("Use a cache."));
        scenario.policy.feedback_delay = delay;
        scenario.hear("No cache", TrustVerdict::Allow);
        assert!(scenario.command("/copilotd approve").comments[0].body.contains("does not count"));
        assert!(approve(&mut scenario).refusal.is_some());
        assert!(scenario.session.needs_plan(&scenario.policy));
    }
}

#[test]
fn a_plan_that_no_round_is_left_to_amend_can_be_approved_as_it_is() {
    let mut scenario = proposing(plan("Use a cache."));
    scenario.policy.max_redispatches = 0;
    scenario.hear("No cache", TrustVerdict::Allow);
    assert_eq!((approve(&mut scenario).refusal, scenario.status()), (None, SessionStatus::Pending));
}

#[test]
fn an_approval_of_a_plan_whose_comment_was_altered_has_it_posted_again() {
    for (shown, is_approved) in [("Use a cache.", true), ("Do nothing.", false)] {
        let mut scenario = proposing(plan("Use a cache."));
        let body = marker::mark(&scenario.posted[0], "machine", "key").replace("Use a cache.", shown);
        let thread = [comment("daemon", &body), comment("maintainer", "/copilotd approve")];
        let who = Commenter { actor: thread[1].author.clone().unwrap(), is_in_code_repo: false };
        let evidence = TrustEvidence {
            roles: vec![(who.clone(), Role::Write)],
            verdicts: vec![(who, TrustVerdict::Allow(String::new()))],
            logins: vec![("github".into(), "daemon".into())],
            bot_names: vec![("github".into(), None)],
            ..TrustEvidence::default()
        };
        let (session, rule) = (&scenario.session, &scenario.policy.rules[0]);
        let check = TrustCheck { session, rule, subject: &session.subject, evidence };
        let window = CommandWindow { since: Timestamp(0), on_command_since: None };
        let commands =
            check.new_commands(&thread.map(|it| (CommentLocation::Issue, it)), window, scenario.now).unwrap();
        let step = scenario.read(|seen| seen.commands = commands);
        assert_eq!(!scenario.session.needs_plan(&scenario.policy), is_approved);
        assert_eq!(step.comments.iter().any(|it| it.body.contains("Use a cache.")), !is_approved);
    }
}

#[test]
fn an_approved_split_opens_its_issues_and_ends_the_session() {
    let mut scenario = proposing(Proposed::split(SPLIT).unwrap());
    assert!(
        scenario.posted[0]
            .contains("Too large.\n\n### 1. Schema\n\nAdd a table.\n\n### 2. Page\n\nAfter: 1\n\nShow it.")
    );
    let part = |id: &str, problem: Option<&str>| OpenedPart { id: id.into(), problem: problem.map(String::from) };
    let opened = Fact::SplitOpened(vec![part("2", None), part("3", Some("it needs a milestone"))]);
    assert_eq!(scenario.apply(opened.clone()), Step::default());
    assert_eq!(approve(&mut scenario).reasons, ["its split was approved by the operator"]);
    scenario.apply(Fact::Admitted);
    assert_eq!(scenario.session.state, SessionState::Performing(HostTask::Split));
    assert!(approve(&mut scenario).refusal.is_some());
    assert!(
        scenario.apply(opened).comments[0]
            .body
            .ends_with("\n- #2\n- #3 is not given to me, since it needs a milestone")
    );
    assert_eq!(scenario.status(), SessionStatus::Completed);
}

#[test]
fn nothing_that_is_or_has_a_pull_request_is_split() {
    let changes: [fn(&mut Session); 2] =
        [|it| it.subject.pull = Some(pull()), |it| it.review = Some(crate::publishing::pull_request("7"))];
    for change in changes {
        let mut scenario = Scenario::running();
        change(&mut scenario.session);
        assert!(scenario.signal(AgentSignal::Propose(Proposed::split(SPLIT).unwrap())).refusal.is_some());
        assert_eq!(scenario.status(), SessionStatus::Running);
    }
}

#[test]
fn a_line_of_code_in_a_part_is_never_taken_for_its_order() {
    for code in ["```yaml\nafter: 1\n```", "Run:\n\n    after: 1"] {
        for (order, expected) in [("", vec![]), ("\nAfter: 1", vec![1])] {
            let split = Proposed::split(&format!("## A\n\nFirst.\n\n## B\n\n{code}{order}"));
            let Ok(Proposed::Split { parts, .. }) = split else { panic!("{split:?}") };
            assert_eq!((parts[1].body.as_str(), &parts[1].after), (code, &expected));
        }
    }
}
