//! An agent's replies and last words, and what is remembered of them.

use copilotd_core::*;

use crate::publishing::{hand_in, history, opened};
use crate::scenario::{MINUTE, Scenario};

fn reply(thread: Option<&str>) -> AgentSignal {
    let to = CommentTarget::PullRequest { id: "7".into(), thread: thread.map(String::from) };
    AgentSignal::Reply(NewComment { to, body: "Done".into() })
}

/// How many of the signals are accepted, each of which must then be posted.
fn accepted(scenario: &mut Scenario, signals: impl IntoIterator<Item = AgentSignal>) -> usize {
    let steps: Vec<Step> = signals.into_iter().map(|signal| scenario.signal(signal)).collect();
    assert!(steps.iter().all(|step| step.comments.len() == usize::from(step.refusal.is_none())));
    steps.iter().filter(|step| step.refusal.is_none()).count()
}

#[test]
fn a_run_may_post_five_comments_and_in_threads_two_in_each_and_fifty_in_all() {
    let mut scenario = Scenario::running();
    assert_eq!(accepted(&mut scenario, vec![reply(Some("first")); 3]), 2);
    assert_eq!(accepted(&mut scenario, vec![reply(None); 6]), 5);
    assert_eq!(accepted(&mut scenario, (0..50).map(|thread| reply(Some(&thread.to_string())))), 48);
    assert_eq!(scenario.status(), SessionStatus::Running);
    let by_operator = scenario.apply(Fact::Signalled { from: None, signal: reply(None), sent_at: scenario.now });
    assert_eq!(by_operator.comments.len(), 1);
    scenario.sign_off(AgentSignal::Comment("Anything else?".into()));
    scenario.hear("Yes", TrustVerdict::Allow);
    scenario.launch();
    assert_eq!(accepted(&mut scenario, [reply(None), reply(Some("first"))]), 2);
}

#[test]
fn comments_after_the_one_that_ends_the_run_count_too() {
    assert_eq!(accepted(&mut Scenario::running(), vec![AgentSignal::Comment("Well?".into()); 8]), 6);
}

#[test]
fn the_history_has_the_feedback_before_the_replies_to_it() {
    let mut scenario = Scenario::waiting();
    scenario.hear("The blue one", TrustVerdict::Allow);
    scenario.launch();
    accepted(&mut scenario, [reply(Some("2048")), reply(None), AgentSignal::Comment("More?".into())]);
    let expected = ["Which one?", "The blue one", "You replied in thread 2048:", "You replied:", "More?"];
    assert_eq!(history(&scenario).len(), expected.len());
    history(&scenario).into_iter().zip(expected).for_each(|(entry, words)| assert!(entry.contains(words), "{entry}"));
}

#[test]
fn the_history_forgets_its_oldest_entries_past_sixty_thousand_bytes() {
    let frame = "You commented:\n```text\n\n```".len();
    for (last, expected) in [(20_000, vec![20_000; 3]), (20_001, vec![20_000, 20_001])] {
        let mut scenario = Scenario::running();
        accepted(&mut scenario, [20_000, 20_000, last].map(|bytes| AgentSignal::Comment("x".repeat(bytes - frame))));
        assert_eq!(history(&scenario).into_iter().map(str::len).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn a_run_counts_as_alive_for_the_shutdown_delay_after_it_sent_its_signal() {
    let mut scenario = Scenario::running();
    scenario.wait(10 * MINUTE);
    let (from, signal) = (scenario.session.latest_run(), AgentSignal::Comment("Which one?".into()));
    scenario.apply(Fact::Signalled { from, signal, sent_at: Timestamp(60_000) });
    assert_eq!(scenario.session.runs.gone_by, Some(Timestamp(75_000)));
}

#[test]
fn an_agent_with_nothing_to_do_leaves_its_work_in_review() {
    let mut scenario = Scenario::running();
    hand_in(&mut scenario, opened("first"));
    scenario.hear("Thanks", TrustVerdict::Allow);
    scenario.launch();
    scenario.sign_off(AgentSignal::Complete);
    assert_eq!(scenario.status(), SessionStatus::WaitingForReview);
}

#[test]
fn a_queued_request_that_is_refused_is_told_to_the_agent_and_ends_a_run_that_waits_for_nothing() {
    let refused = |from, was_its_last| Fact::QueuedRequestRefused { from, reason: "no commits".into(), was_its_last };
    let mut scenario = Scenario::running();
    let first = scenario.session.latest_run().unwrap();
    scenario.apply(refused(first.clone(), false));
    assert_eq!(scenario.status(), SessionStatus::Running);
    scenario.apply(refused(first.clone(), true));
    assert_eq!(scenario.status(), SessionStatus::WaitingForFeedback);
    scenario.end_run();
    assert!(scenario.launch().prompt.contains("later refused: no commits"));
    assert_eq!(scenario.apply(refused(first, true)), Step::default());
    assert_eq!(scenario.status(), SessionStatus::Running);
}

#[test]
fn a_reply_in_chat_is_feedback_once_and_is_refused_after_the_end() {
    let chat = |id: &str| Fact::ChatReply { id: id.into(), author: "ann".into(), text: "The blue one".into() };
    let mut scenario = Scenario::waiting();
    scenario.apply(chat("1"));
    scenario.apply(chat("1"));
    assert_eq!(scenario.launch().prompt.matches("The blue one").count(), 1);
    scenario.unmatch();
    assert!(scenario.apply(chat("2")).refusal.is_some());
}

#[test]
fn an_entry_that_is_too_large_for_the_history_leaves_the_others_there() {
    let frame = "You commented:\n```text\n\n```".len();
    for (last, expected) in [(60_000, 60_000), (60_001, 100)] {
        let mut scenario = Scenario::running();
        accepted(&mut scenario, [100, last].map(|bytes| AgentSignal::Comment("x".repeat(bytes - frame))));
        assert_eq!(history(&scenario).into_iter().map(str::len).collect::<Vec<_>>(), [expected]);
    }
}
