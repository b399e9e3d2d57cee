//! What an agent may push and hand in.

use copilotd_core::*;

use crate::scenario::Scenario;

pub fn pull_request(id: &str) -> Review {
    Review::PullRequest { id: id.into(), url: Some(format!("https://forge.test/pull/{id}")) }
}

/// `commit` has been pushed to pull request 7, whose text is as it was.
pub fn pushed(commit: &str) -> HandIn {
    HandIn { review: pull_request("7"), commit: Some(commit.into()), text: None, has_report: false }
}

/// The daemon has opened pull request 7 for `commit`.
pub fn opened(commit: &str) -> HandIn {
    HandIn { text: Some(TaskText { title: "Fix it".into(), body: "What and why".into() }), ..pushed(commit) }
}

pub fn hand_in(scenario: &mut Scenario, hand_in: HandIn) -> Step {
    let step = scenario.apply(Fact::HandedIn { from: scenario.session.latest_run(), hand_in, sent_at: scenario.now });
    scenario.end_run();
    step
}

pub fn create(title: Option<&str>, body: &str) -> HandInRequest {
    HandInRequest::Create { title: title.map(String::from), body: body.into() }
}

pub fn ask(scenario: &mut Scenario, publication: PublishRequest) -> Result<PublishRequest, String> {
    let step = scenario.apply(Fact::PublicationAsked { from: scenario.session.latest_run(), publication });
    assert_ne!(step.publication.is_some(), step.refusal.is_some());
    step.publication.ok_or(step.refusal.unwrap_or_default())
}

pub fn push() -> PushRequest {
    PushRequest { commit: "a".repeat(40), to: "refs/heads/copilotd/issue-1".into(), replaces: None }
}

pub fn history(scenario: &Scenario) -> Vec<&str> {
    let entries = scenario.session.conversation.history.iter();
    entries.map(HistoryEntry::text).collect()
}

fn gated() -> Scenario {
    let mut scenario = crate::gate::with(Some(2), None);
    scenario.launch();
    scenario
}

#[test]
fn an_agent_may_push_only_commits_and_only_to_its_own_branch() {
    for (push, refusal) in [
        (push(), None),
        (PushRequest { commit: "b".repeat(64), replaces: Some("c".repeat(64)), ..push() }, None),
        (
            PushRequest { to: "refs/heads/main".into(), ..push() },
            Some("only to `copilotd/issue-1`, not to refs/heads/main"),
        ),
        (PushRequest { to: "refs/tags/copilotd/issue-1".into(), ..push() }, Some("only to `copilotd/issue-1`")),
        (PushRequest { commit: String::new(), ..push() }, Some("not delete it")),
        (PushRequest { commit: "a".repeat(39), ..push() }, Some("may push commits")),
        (PushRequest { commit: "z".repeat(40), ..push() }, Some("may push commits")),
        (PushRequest { replaces: Some("main".into()), ..push() }, Some("may push commits")),
    ] {
        let answer = ask(&mut Scenario::running(), PublishRequest::Push(push.clone()));
        match refusal {
            Some(words) => assert!(answer.unwrap_err().contains(words), "{push:?}"),
            None => assert_eq!(answer, Ok(PublishRequest::Push(push))),
        }
    }
    assert!(push().refusal(None).unwrap().contains("no branch"));
}

#[test]
fn the_timeline_tells_a_push_from_a_force_push() {
    for (replaces, verb) in [(None, "pushed"), (Some("b".repeat(40)), "force-pushed")] {
        let step = Scenario::running().apply(Fact::Pushed(PushRequest { replaces, ..push() }));
        assert_eq!(step.reasons, [format!("{verb} aaaaaaaaaa to copilotd/issue-1")]);
    }
}

#[test]
fn nothing_is_pushed_for_an_ended_run_without_a_rule_or_before_a_plan() {
    let changes: [(fn(&mut Scenario), _); 3] = [
        (Scenario::end_run, "this run has ended"),
        (|it| it.policy.rules.clear(), "rule has been deleted"),
        (|it| it.policy.rules[0].plans_first = true, "until a plan has been approved"),
    ];
    for (change, words) in changes {
        let mut scenario = Scenario::running();
        change(&mut scenario);
        for publication in [PublishRequest::Push(push()), PublishRequest::HandIn(create(None, ""))] {
            assert!(ask(&mut scenario, publication).unwrap_err().contains(words), "{words}");
        }
    }
}

#[test]
fn not_even_the_operator_hands_in_for_an_ended_session() {
    let (mut scenario, publication) = (Scenario::waiting(), PublishRequest::HandIn(create(None, "")));
    scenario.unmatch();
    let step = scenario.apply(Fact::PublicationAsked { from: None, publication });
    assert_eq!((step.publication, step.refusal.is_some()), (None, true));
}

#[test]
fn behind_a_gate_a_push_is_refused_but_its_force_is_remembered() {
    let (mut scenario, seen) = (gated(), Some("b".repeat(40)));
    let forced =
        ask(&mut scenario, PublishRequest::Push(PushRequest { replaces: seen.clone(), ..push() })).unwrap_err();
    let plain = ask(&mut scenario, PublishRequest::Push(push())).unwrap_err();
    assert!(forced.contains("by force") && !plain.contains("by force") && plain.contains("`copilotd session pr`"));
    assert_eq!(scenario.session.progress.gate.replaces, seen);
}

#[test]
fn a_hand_in_goes_through_the_gate_unless_the_operator_names_a_pull_request_or_holds_the_worktree() {
    let (new, named) = (create(Some("Fix it"), "Why"), HandInRequest::Existing(Some("7".into())));
    for (has_gate, by_agent, is_held, request, is_checked) in [
        (false, true, false, &new, false),
        (true, true, false, &new, true),
        (true, true, false, &named, true),
        (true, false, false, &new, true),
        (true, false, false, &named, false),
        (true, false, true, &new, false),
    ] {
        let mut scenario = if has_gate { gated() } else { Scenario::running() };
        if is_held {
            scenario.apply(Fact::Held);
        }
        let from = scenario.session.latest_run().filter(|_| by_agent);
        let step =
            scenario.apply(Fact::PublicationAsked { from, publication: PublishRequest::HandIn(request.clone()) });
        let expected = if is_checked { PublishRequest::Submit } else { PublishRequest::HandIn };
        assert_eq!(step.publication, Some(expected(request.clone())), "{has_gate} {by_agent} {is_held}");
    }
}

#[test]
fn a_hand_in_may_leave_out_the_text_of_one_that_was_sent_back() {
    let mut scenario = gated();
    crate::gate::submit(&mut scenario, "first");
    crate::gate::verify(&mut scenario, Err("1 failed"), None);
    scenario.launch();
    for (request, expected) in [
        (HandInRequest::Existing(None), create(Some("Fix it"), "What and why")),
        (create(Some("Better"), " "), create(Some("Better"), "What and why")),
        (create(None, "Better"), create(Some("Fix it"), "Better")),
    ] {
        assert_eq!(ask(&mut scenario, PublishRequest::HandIn(request)), Ok(PublishRequest::Submit(expected)));
    }
}

#[test]
fn only_a_description_that_the_agent_has_handed_in_is_remembered_as_its_own() {
    let mut scenario = Scenario::running();
    let step = hand_in(&mut scenario, opened("0123456789abcdef"));
    assert_eq!(step.reasons, ["handed in 0123456789", "waits for a review of pull request 7"]);
    assert_eq!(scenario.status(), SessionStatus::WaitingForReview);
    assert!(hand_in(&mut scenario, opened("late")).refusal.is_some());
    scenario.apply(Fact::HandedIn { from: None, hand_in: opened("operators"), sent_at: scenario.now });
    assert_eq!(history(&scenario), ["You handed in your work, and described it:\n```text\nWhat and why\n```"]);
}

#[test]
fn a_run_that_is_exiting_when_the_operator_takes_over_cannot_get_round_the_gate() {
    let mut scenario = gated();
    scenario.signal(AgentSignal::Comment("Which one?".into()));
    scenario.apply(Fact::Held);
    let (from, publication) = (scenario.session.latest_run(), PublishRequest::HandIn(create(None, "")));
    let step = scenario.apply(Fact::PublicationAsked { from, publication });
    assert!(step.refusal.is_some() && step.publication.is_none());
}
