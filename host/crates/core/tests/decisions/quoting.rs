//! How feedback is quoted to an agent, and how people read the conversation afterwards.

use copilotd_core::*;

use crate::scenario::*;

fn written(kind: ActivityKind, body: &str) -> Feedback {
    let activity = Activity { kind, ..comment("ann", body) };
    Feedback::new(FeedbackContent::Comment(CommentLocation::PullRequest("7".into()), activity))
}

fn prompt_with(inbox: Vec<Feedback>) -> String {
    let mut it = Scenario::queued();
    it.session.conversation.inbox = inbox;
    it.launch().prompt
}

fn findings() -> FeedbackContent {
    FeedbackContent::TurnedBack(Objection::Reviewer { commit: "c0ffee".into(), findings: "No test.".into() })
}

#[test]
fn a_quotation_says_who_wrote_it_and_where() {
    let inline = |start_line, line| {
        let at = InlineLocation { path: "a.rs".into(), start_line, line, hunk: None, thread: None };
        written(ActivityKind::InlineComment(at), "Why?")
    };
    for (feedback, quoted) in [
        (written(ActivityKind::Review, "Why?"), "ann reviewed pull request 7:\n```text\nWhy?\n```"),
        (written(ActivityKind::ChangesRequested, " "), "ann requested changes to pull request 7.\n\n"),
        (inline(Some(3), Some(4)), "ann commented on a.rs, lines 3 to 4, in pull request 7:\n```text\nWhy?\n```"),
        (inline(Some(4), Some(4)), "ann commented on a.rs, line 4, in"),
        // A range can begin on the old side of a diff and end on the new.
        (inline(Some(9), Some(4)), "ann commented on a.rs, line 4, in"),
        (inline(None, None), "ann commented on a.rs in"),
        (
            Feedback { is_edit: true, ..written(ActivityKind::Comment, "Why?") },
            "This has been edited, and replaces what you were given. ann commented on pull request 7:",
        ),
    ] {
        let prompt = prompt_with(vec![feedback]);
        assert!(prompt.contains(&format!("## Feedback\n\n{quoted}")), "{prompt}");
    }
    assert!(!prompt_with(Vec::new()).contains("## Feedback"));
}

#[test]
fn past_300_kb_the_oldest_comments_are_left_out_but_not_the_operators_words() {
    let mut inbox = vec![Feedback::new(FeedbackContent::Said("Keep the name.".into()))];
    inbox.extend((1..=5).map(|number| written(ActivityKind::Comment, &format!("<{number}> {}", "x".repeat(100_000)))));
    let prompt = prompt_with(inbox);
    assert_eq!(["<1>", "<2>", "<3>", "<4>", "<5>"].map(|it| prompt.contains(it)), [false, false, true, true, true]);
    assert!(prompt.contains("[Cut by copilotd: 2 older comments did not fit.") && prompt.contains("Keep the name."));
}

#[test]
fn a_run_is_interrupted_only_for_a_persons_wish_that_it_has_not_been_told() {
    let wish = || written(ActivityKind::Comment, "Why?");
    for (feedback, wakes, interrupts) in [
        (wish(), true, true),
        (Feedback::new(FeedbackContent::Said("Stop.".into())), true, true),
        (Feedback::new(FeedbackContent::Chat { author: "ann".into(), text: "Stop.".into() }), true, true),
        (Feedback { self_comment: SelfCommentStatus::First, ..wish() }, true, true),
        (Feedback { is_in_prompt: true, ..wish() }, true, false),
        (Feedback::new(FeedbackContent::NewHead("c0ffee".into())), true, false),
        (Feedback { self_comment: SelfCommentStatus::Repeated, ..wish() }, false, false),
        (Feedback { is_quiet: true, ..wish() }, false, false),
        (written(ActivityKind::Approval, "Nice."), false, false),
        (Feedback::new(FeedbackContent::Note("By the way.".into())), false, false),
        (Feedback::new(findings()), false, false),
    ] {
        let mut session = Scenario::running().session;
        session.conversation.inbox.push(feedback.clone());
        let is_unread = session.unread(&session.latest_run().unwrap(), FeedbackChannel::Hook).next().is_some();
        assert_eq!((feedback.wakes(), is_unread), (wakes, interrupts), "{feedback:?}");
    }
}

#[test]
fn people_read_the_conversation_in_order_without_its_quoting() {
    let mut it = Scenario::queued();
    let code = "Like this:\n```\ncode\n```\nSee?";
    // A name can look like the agent's own "You ...".
    it.observe(|seen| seen.activity.push(judged(comment("You Li", code), TrustVerdict::Allow)));
    it.apply(Fact::ChatReply { id: "1".into(), author: "You Li".into(), text: "Soon.".into() });
    it.apply(Fact::Said("Keep the name.".into()));
    it.session.conversation.inbox.push(Feedback::new(findings()));
    it.launch();
    it.sign_off(AgentSignal::Comment("Which one?".into()));
    it.hear("That one.", TrustVerdict::Allow);
    it.launch();
    it.apply(Fact::Said("Hurry.".into()));
    it.session.conversation.inbox.push(Feedback::new(FeedbackContent::Note("Nobody's words.".into())));

    let messages = it.session.conversation.messages();
    assert_eq!(
        Vec::from_iter(messages.iter().map(|it| (&*it.lead, &*it.text, it.is_agents, it.is_unread))),
        [
            ("You Li commented on the task", code, false, false),
            ("You Li replied from chat", "Soon.", false, false),
            ("You wrote", "Keep the name.", false, false),
            ("A second agent reviewed the work", "No test.", false, false),
            ("The agent commented", "Which one?", true, false),
            ("someone commented on the task", "That one.", false, false),
            ("You wrote", "Hurry.", false, true),
        ]
    );
}

#[test]
fn the_reviewer_reads_peoples_comments_but_not_the_authors() {
    let mut it = Scenario::waiting();
    it.policy.rules[0].reviewer = Some(ReviewerOptions { agent: agent("copilot"), instructions: None, max_rounds: 1 });
    it.hear("That one.", TrustVerdict::Allow);
    it.apply(Fact::Said("Keep the name.".into()));
    let from = Some(it.launch().run);
    let request = HandInRequest::Existing(None);
    let candidate = Candidate { commit: "c0ffee".into(), is_new: true, request, stage: GateStage::Verify };
    it.apply(Fact::Submitted { from, candidate, sent_at: it.now });
    it.end_run();
    let prompt = it.launch().prompt;
    assert!(prompt.contains("## What people have said\n\nsomeone commented on the task:\n```text\nThat one.\n```"));
    assert!(prompt.contains("Keep the name.") && !prompt.contains("Which one?"), "{prompt}");
}
