//! Only a session's own faults spend its retries.

use copilotd_core::*;

use crate::scenario::{MINUTE, Scenario, agent, session};

const OTHERS: [FaultOwner; 4] = [FaultOwner::Repository, FaultOwner::Source, FaultOwner::Agent, FaultOwner::Machine];

fn fail_to_launch(scenario: &mut Scenario, fault: Fault) {
    scenario.apply(Fact::Admitted);
    scenario.apply(Fact::LaunchFailed(fault));
}

#[test]
fn a_day_of_another_owners_fault_is_said_once_and_tried_less_and_less() {
    for owner in OTHERS {
        let (mut scenario, mut attempts) = (Scenario::queued(), 0);
        for minute in 0..24 * 60 {
            if scenario.session.state == SessionState::Pending {
                fail_to_launch(&mut scenario, owner.fault("it is broken"));
                attempts += 1;
            }
            assert_eq!(scenario.wait(MINUTE), SessionStatus::Pending);
            assert!(minute >= 60 || scenario.posted.is_empty());
        }
        assert_eq!((attempts, scenario.posted.len()), (51, 1));
        assert!(scenario.posted[0].contains("Whoever runs copilotd can see the cause"));
        scenario.wait(30 * MINUTE);
        scenario.launch();
        assert_eq!(scenario.session.progress.failures.retries, 0);
    }
}

#[test]
fn a_fault_pauses_only_the_sessions_that_would_meet_it() {
    for (owner, expected) in [
        (FaultOwner::Session, [false, false, false]),
        (FaultOwner::Repository, [true, false, false]),
        (FaultOwner::Source, [true, true, false]),
        (FaultOwner::Agent, [true, false, true]),
        (FaultOwner::Machine, [true, true, true]),
    ] {
        let mut scenario = Scenario::queued();
        fail_to_launch(&mut scenario, owner.fault("it is broken"));
        let usual = scenario.policy.rules[0].clone();
        scenario.policy.rules.extend([
            Rule { name: "Repo".into(), repos: vec!["acme/lib".into()], agent: agent("codex"), ..usual.clone() },
            Rule { name: "Source".into(), source: "gitea".into(), ..usual },
        ]);
        let mut others = ["2", "3", "4"].map(|id| session(id, 1));
        (others[1].rule, others[1].key.repo) = ("Repo".into(), "acme/lib".into());
        (others[2].rule, others[2].key.source) = ("Source".into(), "gitea".into());
        let queue = admit(others.iter().chain([&scenario.session]), &scenario.policy, &Default::default(), |_| false);
        assert_eq!(queue.iter().map(|(_, obstacle)| obstacle.is_some()).collect::<Vec<_>>(), expected, "{owner:?}");
    }
}

#[test]
fn a_session_that_keeps_failing_to_start_does_not_hold_up_the_others_for_long() {
    for owner in OTHERS {
        let mut scenario = Scenario::queued();
        for _ in 0..6 {
            scenario.wait(30 * MINUTE);
            fail_to_launch(&mut scenario, owner.fault("its own folder is odd"));
        }
        assert_eq!(scenario.session.pause(), Some(owner));
        scenario.wait(2 * MINUTE);
        assert!(scenario.session.pause().is_none() && scenario.session.outage_detail().is_some());
    }
}

#[test]
fn an_outage_is_forgotten_with_the_feedback_that_met_it() {
    let mut scenario = Scenario::waiting();
    scenario.hear("That one.", TrustVerdict::Allow);
    fail_to_launch(&mut scenario, FaultOwner::Repository.fault("it is down"));
    assert_eq!(scenario.observe(|seen| seen.deleted = vec!["That one.".into()]), SessionStatus::WaitingForFeedback);
    assert_eq!(scenario.session.progress.failures.outage, None);
}

#[test]
fn the_history_of_a_lost_conversation_has_no_comment_that_was_deleted_since() {
    let mut scenario = Scenario::waiting();
    ["Kept.", "Regretted."].into_iter().for_each(|text| _ = scenario.hear(text, TrustVerdict::Allow));
    scenario.launch();
    scenario.sign_off(AgentSignal::Comment("And now?".into()));
    let deleted = scenario.session.conversation.deleted_at(&CommentLocation::Issue, &[]);
    assert_eq!(deleted, ["Kept.", "Regretted."]);
    scenario.observe(|seen| seen.deleted = deleted[1..].into());
    scenario.hear("Go on.", TrustVerdict::Allow);
    let end = RunEnd::ConversationLost { detail: "no such session".into() };
    let run = scenario.launch().run;
    assert!(scenario.apply(Fact::RunEnded(run, end, Spend::default())).refunds_run);
    let prompt = scenario.launch().prompt;
    assert!(prompt.contains("Kept.") && !prompt.contains("Regretted."));
}

#[test]
fn a_quota_pauses_the_agent_until_its_reset() {
    let mut scenario = Scenario::running();
    let fault = Fault { until: Some(scenario.now + 300 * MINUTE), ..FaultOwner::Agent.fault("the plan is used up") };
    scenario.apply(Fact::RunEnded(scenario.session.latest_run().unwrap(), RunEnd::Faulted(fault), Spend::default()));
    scenario.wait(299 * MINUTE);
    assert_eq!((scenario.session.pause(), scenario.posted.len()), (Some(FaultOwner::Agent), 1));
    scenario.wait(MINUTE);
    scenario.launch();
}

#[test]
fn a_faults_stated_end_is_believed_only_if_it_is_ahead_and_for_at_most_eight_days() {
    for (stated, expected) in [(0, 2), (1, 1), (11_520, 11_520), (11_521, 11_520)] {
        let mut scenario = Scenario::queued();
        let until = Some(scenario.now + stated * MINUTE);
        fail_to_launch(&mut scenario, Fault { until, ..FaultOwner::Source.fault("its limit is reached") });
        let SessionState::Retrying { at, .. } = scenario.session.state else { panic!("{stated}") };
        assert_eq!(at.since(scenario.now), expected * MINUTE);
    }
}

#[test]
fn an_outage_is_announced_at_once_if_it_is_known_to_last_an_hour_and_pauses_others_for_two_minutes() {
    for (minutes, comments) in [(59, 0), (60, 1)] {
        let mut scenario = Scenario::queued();
        let until = Some(scenario.now + minutes * MINUTE);
        fail_to_launch(&mut scenario, Fault { until, ..FaultOwner::Source.fault("its limit is reached") });
        assert_eq!(scenario.posted.len(), comments);
        assert_eq!(scenario.session.next_deadline(&scenario.policy), Some(scenario.now + 2 * MINUTE));
    }
}

#[test]
fn the_cause_of_an_outage_says_whether_a_launch_or_a_run_met_it() {
    let (mut queued, mut running, fault) =
        (Scenario::queued(), Scenario::running(), FaultOwner::Agent.fault("no login"));
    fail_to_launch(&mut queued, fault.clone());
    running.apply(Fact::RunEnded(running.session.latest_run().unwrap(), RunEnd::Faulted(fault), Spend::default()));
    assert_eq!(queued.session.outage_detail(), Some("could not start: no login"));
    assert_eq!(running.session.outage_detail(), Some("its agent is paused for all sessions: no login"));
}

#[test]
fn a_start_ends_any_outage_but_the_agents_which_only_a_signal_ends() {
    for owner in OTHERS {
        let mut scenario = Scenario::queued();
        fail_to_launch(&mut scenario, owner.fault("it is broken"));
        scenario.wait(2 * MINUTE);
        scenario.launch();
        assert_eq!(scenario.session.progress.failures.outage.is_some(), owner == FaultOwner::Agent);
        scenario.sign_off(AgentSignal::Complete);
        assert_eq!(scenario.session.progress.failures.outage, None);
    }
}

#[test]
fn a_lost_conversation_is_replaced_once_with_the_history_and_costs_no_retry() {
    let lose = |scenario: &mut Scenario| {
        let end = RunEnd::ConversationLost { detail: "no such session".into() };
        scenario.apply(Fact::RunEnded(scenario.session.latest_run().unwrap(), end, Spend::default()));
    };
    let mut scenario = Scenario::waiting();
    scenario.hear("That one.", TrustVerdict::Allow);
    let resumed = scenario.launch();
    lose(&mut scenario);
    let replaced = scenario.launch();
    assert!(replaced.conversation != resumed.conversation && scenario.session.progress.failures.retries == 0);
    assert!(["Which one?", "That one."].iter().all(|part| replaced.prompt.contains(part)));
    lose(&mut scenario);
    assert_eq!(scenario.status(), SessionStatus::Orphaned);
}

#[test]
fn a_failed_check_waits_half_an_hour_for_one_that_never_ends() {
    let mut scenario = Scenario::waiting();
    scenario.policy.rules[0].max_repairs.checks = 3;
    let waited = [("a", 0), ("a", 29), ("a", 1), ("b", 1)].map(|(head, minutes)| {
        scenario.wait(minutes * MINUTE);
        scenario.observe(|seen| seen.defects.checks = DefectStatus::AwaitedAfterFailure(head.into()));
        scenario.session.has_waited_for_checks(head, scenario.now)
    });
    assert_eq!(waited, [false, false, true, false]);
}

#[test]
fn on_windows_each_command_of_a_prompt_is_one_line_of_words_that_powershell_passes_on() {
    let mut scenario = Scenario::queued();
    scenario.policy.shell = Shell::Windows;
    let mut prompts = scenario.launch().prompt;
    scenario.sign_off(AgentSignal::Review(Review::PullRequest { id: "2".into(), url: None }));
    scenario.hear("More, please.", TrustVerdict::Allow);
    scenario.wait(MINUTE);
    prompts += &format!("\n{}", scenario.launch().prompt);
    let commands: Vec<&str> = prompts.lines().filter(|line| line.starts_with("copilotd ")).collect();
    for verb in ["comment", "reply", "pr --create", "pr 2", "complete"] {
        assert!(commands.iter().any(|command| command.starts_with(&format!("copilotd session {verb}"))), "{verb}");
    }
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " -./'".contains(c);
    assert!(commands.iter().all(|command| command.chars().all(is_plain)), "{commands:#?}");
}
