//! Sessions that exist only because someone asked in a comment.

use copilotd_core::*;

use crate::scenario::{Scenario, WEEK, key, pull, rule, subject};
use crate::situations::*;

#[test]
fn a_request_starts_a_hidden_session_at_the_next_read_and_is_its_task() {
    let mut scenario = unasked(None);
    look(&mut scenario, |_| {});
    assert!(give(&mut scenario, "/copilotd Fix it", |_| {}).wants_read);
    assert!(scenario.session.is_pruned() && !scenario.session.can_be_forgotten());
    let step = look(&mut scenario, |seen| seen.activity.push(addressed("/copilotd Fix it", CommentLocation::Issue)));
    assert_eq!((&*step.reasons[0], &scenario.session.key), ("queued", &key("1")));
    look(&mut scenario, |_| {});
    assert!(scenario.launch().prompt.contains("This is addressed to you. maintainer commented"));
}

#[test]
fn the_first_rule_with_on_command_for_the_subjects_kind_takes_a_request() {
    let asked = |name| Rule { on_command: true, ..rule(name) };
    let for_pulls = Rule { target: RuleTarget::PullRequests(PullOptions::default()), ..asked("Pulls") };
    let elsewhere = Rule { repos: vec!["acme/lib".into()], ..asked("Elsewhere") };
    for (rules, expected) in [
        (vec![rule("Plain"), elsewhere], [None, None]),
        (vec![asked("First"), asked("Second")], [Some("First"), Some("First")]),
        (vec![for_pulls, asked("Issues")], [Some("Issues"), Some("Pulls")]),
    ] {
        let policy = crate::scenario::policy(rules);
        let taker = |pull| policy.command_rule(&key("1"), &Subject { pull, ..subject() }).map(|rule| &*rule.name);
        assert_eq!([taker(None), taker(Some(pull()))], expected);
    }
}

#[test]
fn a_requested_session_lasts_while_its_subject_is_open_and_its_repository_watched() {
    let (mut closed, mut unwatched) = (asked(None), asked(None));
    look(&mut closed, |seen| seen.subject.open = false);
    unwatched.policy.rules[0].repos = vec!["acme/lib".into()];
    look(&mut unwatched, |_| {});
    assert_eq!([outcome(&closed), outcome(&unwatched)], [Some(SessionOutcome::Unmatched); 2]);
}

#[test]
fn a_request_is_used_up_by_a_stop_but_not_by_a_failure() {
    let (mut stopped, mut failed) = (asked(None), asked(None));
    give(&mut stopped, "/copilotd stop", |_| {});
    failed.apply(Fact::Admitted);
    assert_answers(&failed.apply(Fact::PlanRefused("it is archived".into())), "I cannot work on this");
    let matches = |Scenario { session, policy, .. }: &Scenario| {
        let unmatched = RuleMatch::Unmatched { why: "it has no label".into() };
        session.match_with_commands(policy, &session.subject, unmatched.clone()) != unmatched
    };
    assert_eq!([matches(&stopped), matches(&failed)], [false, true]);
}

#[test]
fn a_new_request_drops_the_stopped_ones_and_keeps_those_that_failed() {
    for has_failed in [false, true] {
        let mut scenario = asked(None);
        while has_failed && outcome(&scenario).is_none() {
            scenario.wait(WEEK);
            scenario.apply(Fact::Admitted);
            scenario.apply(Fact::LaunchFailed(FaultOwner::Session.fault("a folder is in the way")));
        }
        give(&mut scenario, "/copilotd stop", |_| {});
        let texts = ["/copilotd Test it", "/copilotd Explain it"];
        let commands = texts.map(|text| given(text, CommentLocation::Issue, scenario.now));
        look(&mut scenario, |seen| seen.commands.given = commands.into());
        let Session { commands, conversation, .. } = &scenario.session;
        assert!(texts.iter().all(|text| commands.requests.contains(*text)));
        let kept = (commands.requests.contains("/copilotd Fix it"), !conversation.inbox.is_empty());
        assert_eq!(kept, (has_failed, has_failed));
    }
}

#[test]
fn a_label_starts_a_requested_session_that_has_failed() {
    let mut scenario = asked(None);
    scenario.apply(Fact::Admitted);
    scenario.apply(Fact::PlanRefused("it is archived".into()));
    look(&mut scenario, |_| {});
    assert_eq!(scenario.status(), SessionStatus::Failed);
    look(&mut scenario, |seen| seen.subject.labels = vec!["copilotd".into()]);
    assert_eq!(scenario.status(), SessionStatus::Pending);
}

#[test]
fn deleting_a_request_ends_only_a_session_that_has_nothing_else_and_has_not_begun() {
    let (mut twice, mut begun, mut labelled) = (asked(None), asked(None), Scenario::queued());
    give(&mut twice, "/copilotd Test it", |_| {});
    begun.launch();
    give(&mut labelled, "/copilotd Fix it", |_| {});
    let outcomes = [asked(None), twice, begun, labelled].map(|mut scenario| {
        look(&mut scenario, |seen| seen.deleted = vec!["/copilotd Fix it".into()]);
        outcome(&scenario)
    });
    assert_eq!(outcomes, [Some(SessionOutcome::Stopped), None, None, None]);
}

#[test]
fn a_request_on_a_labelled_issue_does_not_take_the_place_of_its_task() {
    let (mut plain, mut addressed) = (Scenario::queued(), Scenario::queued());
    plain.hear("Fix it", TrustVerdict::Allow);
    give(&mut addressed, "/copilotd Fix it", |_| {});
    let task = |scenario: &mut Scenario| scenario.launch().prompt.split("## Feedback").next().unwrap().to_owned();
    let expected = task(&mut plain);
    assert_eq!(task(&mut addressed), expected);
    assert_ne!(task(&mut asked(None)), expected);
}

#[test]
fn a_guest_that_has_done_its_part_wakes_only_when_it_is_addressed() {
    let events: [fn(&mut Scenario) -> Step; 3] = [
        |it| look(it, |seen| seen.activity.push(trusted("Thanks."))),
        |it| look(it, |seen| seen.subject.pull.iter_mut().for_each(|pull| pull.head_commit = "beef".into())),
        |it| give(it, "/copilotd More", |_| {}),
    ];
    for (mut scenario, signal, expected) in [
        (asked(Some(pull())), None, [false, false, true]),
        (asked(Some(pull())), Some(AgentSignal::Comment("Which one?".into())), [true, false, true]),
        (for_pull_request(), None, [true, true, true]),
        (asked(None), None, [true, false, true]),
    ] {
        scenario.launch();
        scenario.sign_off(signal.unwrap_or(AgentSignal::Review(scenario.session.subject_as_review())));
        let before = scenario.session.clone();
        let woken = events.map(|event| {
            scenario.session = before.clone();
            event(&mut scenario);
            scenario.status() == SessionStatus::Pending
        });
        assert_eq!(woken, expected);
    }
}

#[test]
fn commands_on_its_pull_request_reach_a_session_until_the_merge_or_the_pruning() {
    let mut pruned = after_review(ReviewState::Closed);
    pruned.clean_up(Vec::new());
    pruned.wait(WEEK);
    let all = [in_review(), after_review(ReviewState::Closed), after_review(ReviewState::Merged), pruned];
    assert_eq!(all.each_ref().map(|it| it.session.followed_pull_request()), [Some("2"), Some("2"), None, None]);
}
