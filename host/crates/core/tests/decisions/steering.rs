//! What people write during a run reaches that run.

use copilotd_core::*;

use crate::scenario::Scenario;
use crate::situations::*;

fn take(scenario: &mut Scenario, channel: FeedbackChannel, links: &[&str]) -> Option<String> {
    let (run, links) = (scenario.session.latest_run().unwrap(), links.iter().map(|it| it.to_string()).collect());
    scenario.apply(Fact::FeedbackTaken { run, channel, links, attachments: Vec::new() }).refusal
}

fn unread(scenario: &Scenario, run: &RunId, channel: FeedbackChannel) -> usize {
    scenario.session.unread(run, channel).count()
}

#[test]
fn the_operators_message_answers_a_question_and_is_refused_after_the_end() {
    let mut scenario = Scenario::waiting();
    assert_eq!(scenario.apply(Fact::Said("That one.".into())).comments, []);
    assert!(scenario.launch().prompt.contains("That one."));
    assert!(after_review(ReviewState::Merged).apply(Fact::Said("More.".into())).refusal.is_some());
}

#[test]
fn a_comment_during_a_run_is_told_once_and_costs_no_further_run() {
    let mut scenario = Scenario::waiting();
    scenario.hear("That one.", TrustVerdict::Allow);
    scenario.launch();
    scenario.hear("Keep the old name.", TrustVerdict::Allow);
    let told = take(&mut scenario, FeedbackChannel::Hook, &[]).unwrap();
    assert!(told.contains("Keep the old name.") && !told.contains("That one."));
    assert_eq!(take(&mut scenario, FeedbackChannel::Hook, &[]), None);
    scenario.sign_off(AgentSignal::Review(pull_request_2()));
    assert_eq!(scenario.status(), SessionStatus::WaitingForReview);
}

#[test]
fn only_the_run_that_is_at_work_has_anything_to_read() {
    let mut scenario = Scenario::running();
    let earlier = scenario.session.latest_run().unwrap();
    scenario.apply(Fact::RunEnded(earlier.clone(), RunEnd::Stopped, Spend::default()));
    let working = scenario.launch().run;
    scenario.hear("Keep the old name.", TrustVerdict::Allow);
    assert_eq!([&earlier, &working].map(|run| unread(&scenario, run, FeedbackChannel::Hook)), [0, 1]);
    scenario.signal(AgentSignal::Review(pull_request_2()));
    assert_eq!(unread(&scenario, &working, FeedbackChannel::Hook), 0);
}

#[test]
fn a_hook_passes_on_8_kb_at_a_time_and_a_refusal_20_kb() {
    for (channel, sizes, expected) in [
        (FeedbackChannel::Hook, [7_900, 100], 1),
        (FeedbackChannel::Hook, [3_900, 3_900], 2),
        (FeedbackChannel::Hook, [8_001, 1], 0),
        (FeedbackChannel::HandIn, [19_900, 100], 1),
        (FeedbackChannel::HandIn, [20_001, 1], 0),
    ] {
        let mut scenario = Scenario::running();
        sizes.into_iter().for_each(|size| _ = scenario.apply(Fact::Said("a".repeat(size))));
        assert_eq!(unread(&scenario, &scenario.session.latest_run().unwrap(), channel), expected, "{sizes:?}");
    }
}

#[test]
fn a_comment_is_told_only_once_its_links_have_been_looked_at() {
    let (mut scenario, link) = (Scenario::running(), "https://example.com/shot.png");
    scenario.hear(&format!("Like ![this]({link})"), TrustVerdict::Allow);
    assert_eq!(take(&mut scenario, FeedbackChannel::Hook, &[]), None);
    assert!(take(&mut scenario, FeedbackChannel::HandIn, &[]).unwrap().contains("run the same command again"));
    assert!(take(&mut scenario, FeedbackChannel::HandIn, &[link]).unwrap().contains("Like !["));
}
