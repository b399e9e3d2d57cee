//! From a free slot to the end of a run: its launch, its cost and the hooks around it.

use copilotd_core::*;

use crate::scenario::{MINUTE, Scenario, agent, workspace};
use crate::situations::*;

const TOKENS: Spend = Spend { runs: 0, tokens: 500, ..Spend::ONE_RUN };

fn exited() -> RunEnd {
    RunEnd::Exited { detail: "exit code 1".into() }
}

fn screenshot() -> Attachment {
    let file = Ok(AttachedFile { path: "shot.png".into(), bytes: 1 });
    Attachment { link: "https://example.com/shot.png".into(), file }
}

fn with_hooks(mut scenario: Scenario) -> Scenario {
    scenario.policy.rules[0].hooks.commands = WorkspaceHook::ALL.map(|hook| (hook, "make".into())).into();
    scenario
}

/// The author has handed in a commit, which the rule's reviewer is to see.
fn before_reviewer() -> Scenario {
    let mut scenario = Scenario::running();
    scenario.policy.rules[0].reviewer =
        Some(ReviewerOptions { agent: agent("copilot"), instructions: None, max_rounds: 1 });
    let candidate = Candidate {
        commit: "beef".into(),
        is_new: true,
        request: HandInRequest::Existing(None),
        stage: GateStage::Verify,
    };
    scenario.apply(Fact::Submitted { from: scenario.session.latest_run(), candidate, sent_at: scenario.now });
    scenario.end_run();
    scenario
}

#[test]
fn the_code_host_is_fixed_when_an_issues_first_worktree_is_planned() {
    let mut woken = Scenario::waiting();
    woken.hear("That one.", TrustVerdict::Allow);
    for (mut scenario, code_host, expected) in [
        (Scenario::queued(), Some("gitea"), Some(("gitea".into(), "acme/app".into()))),
        (Scenario::queued(), None, None),
        (woken, Some("gitea"), None),
        (for_pull_request(), Some("gitea"), None),
    ] {
        let options = IssueOptions { code_host: code_host.map(String::from), ..IssueOptions::default() };
        scenario.policy.rules[0].target = RuleTarget::Issues(options);
        scenario.apply(Fact::Admitted);
        assert_eq!((scenario.status(), scenario.session.code_home), (SessionStatus::Dispatching, expected));
    }
}

#[test]
fn an_interrupted_preparation_is_queued_again_and_its_late_results_do_nothing() {
    let (mut scenario, mut running) = (Scenario::queued(), Scenario::running());
    for fact in [Fact::Admitted, Fact::Interrupted, Fact::Planned(workspace()), Fact::PlanRefused("no".into())] {
        scenario.apply(fact.clone());
        assert_eq!((running.apply(fact), running.status()), (Step::default(), SessionStatus::Running));
    }
    assert_eq!((scenario.status(), scenario.session.checkout), (SessionStatus::Pending, Checkout::None));
}

#[test]
fn a_refused_subject_fails_without_a_comment_if_nobody_asked_in_one() {
    let mut scenario = Scenario::queued();
    scenario.apply(Fact::Admitted);
    assert_eq!(scenario.apply(Fact::PlanRefused("it is archived".into())).comments, []);
    assert_eq!(outcome(&scenario), Some(SessionOutcome::Refused));
}

#[test]
fn a_launch_has_the_tasks_images_and_the_time_that_its_budgets_leave() {
    let mut scenario = Scenario::queued();
    scenario.session.task.text.body = format!("![It]({})", screenshot().link);
    (scenario.ready.attachments, scenario.ready.time_left) = (vec![screenshot()], Some(5 * MINUTE));
    let launch = scenario.launch();
    assert_eq!((launch.images, launch.limits.budget), (vec!["shot.png".to_owned()], Some(5 * MINUTE)));
}

#[test]
fn a_worktree_that_is_made_anew_needs_its_setup_and_its_attachments_again() {
    for is_new in [false, true] {
        let mut scenario = Scenario::queued();
        scenario.ready.attachments = vec![screenshot()];
        scenario.apply(Fact::HookRan { hook: WorkspaceHook::BeforeRun, failure: None });
        assert!(!scenario.session.worktree.is_set_up);
        scenario.apply(Fact::HookRan { hook: WorkspaceHook::AfterCreate, failure: None });
        scenario.launch();
        scenario.apply(Fact::WorktreeChanged { is_new, news: vec!["It was mended.".into()] });
        let WorktreeState { is_set_up, attachments, news, .. } = scenario.session.worktree;
        assert_eq!((!is_set_up, attachments.is_empty(), news), (is_new, is_new, vec!["It was mended.".into()]));
    }
}

#[test]
fn the_hooks_after_a_run_come_in_order_and_their_failure_keeps_no_worktree() {
    let mut scenario = with_hooks(Scenario::running());
    let run = scenario.session.latest_run().unwrap();
    scenario.unmatch();
    scenario.apply(Fact::RunEnded(run, RunEnd::Stopped, Spend::default()));
    for hook in [WorkspaceHook::AfterRun, WorkspaceHook::BeforeRemove] {
        assert_eq!(scenario.session.pending_work(), Some(PendingWork::Hook(hook)));
        let step = scenario.apply(Fact::HookRan { hook, failure: Some("exit code 2".into()) });
        assert!(step.reasons[0].ends_with("failed: exit code 2"));
    }
    scenario.clean_up(Vec::new());
}

#[test]
fn a_hook_that_fails_before_a_run_fails_the_launch() {
    for hook in [WorkspaceHook::AfterCreate, WorkspaceHook::BeforeRun] {
        let mut scenario = Scenario::queued();
        scenario.apply(Fact::Admitted);
        let step = scenario.apply(Fact::HookRan { hook, failure: Some("exit code 2".into()) });
        assert!(step.reasons[0].starts_with("could not start: the hook"));
        assert_eq!([scenario.status(), scenario.wait(2 * MINUTE)], [SessionStatus::Failed, SessionStatus::Pending]);
    }
}

#[test]
fn a_run_is_charged_unless_it_never_started_or_met_a_fault_before_any_tokens() {
    let (quota, nothing) = (RunEnd::Faulted(FaultOwner::Agent.fault("the plan is used up")), Spend::default());
    // The daemon has not heard of the start of any of these.
    for (end, spend, runs, is_refunded) in [
        (exited(), nothing, 1, false),
        (exited(), TOKENS, 1, false),
        (RunEnd::Stopped, nothing, 0, false),
        (quota.clone(), nothing, 0, true),
        (quota, TOKENS, 1, false),
    ] {
        let mut scenario = Scenario::queued();
        let run = scenario.prepare().unwrap().run;
        let step = scenario.apply(Fact::RunEnded(run.clone(), end.clone(), spend));
        assert_eq!((step.spent.tokens, step.refunds_run), (spend.tokens, is_refunded), "{end:?}");
        assert_eq!(scenario.apply(Fact::RunEnded(run, end, spend)), Step::default());
        assert_eq!(scenario.session.runs.spent, Spend { runs, ..spend });
    }
}

#[test]
fn a_run_from_before_a_reset_counts_for_the_day_and_not_for_the_session() {
    let mut scenario = Scenario::queued();
    let run = scenario.launch().run;
    scenario.apply(Fact::Reset);
    let step = scenario.apply(Fact::RunEnded(run, RunEnd::Stopped, TOKENS));
    assert_eq!((step.spent, scenario.session.runs.spent), (TOKENS, Spend::default()));
}

#[test]
fn a_spent_budget_is_announced_once_and_only_a_sessions_own_suggests_a_retry() {
    for (scope, key, suggests_retry) in
        [(BudgetScope::Session, "`budget.perSession.runs`", true), (BudgetScope::Day, "`budget.perDay.runs`", false)]
    {
        let over = Fact::OverBudget(ExhaustedBudget { scope, measure: BudgetMetric::Runs, limit: 1 });
        let mut scenario = Scenario::queued();
        let step = scenario.apply(over.clone());
        assert_answers(&step, key);
        assert_eq!(step.comments[0].body.contains("/copilotd retry"), suggests_retry);
        assert_eq!([scenario.apply(over.clone()), Scenario::waiting().apply(over)], <[Step; 2]>::default());
    }
}

#[test]
fn a_reviewer_has_none_of_the_authors_permissions_hooks_or_feedback() {
    let mut scenario = with_hooks(before_reviewer());
    scenario.policy.rules[0].permissions.yolo = true;
    let launch = scenario.launch();
    scenario.hear("Keep the old name.", TrustVerdict::Allow);
    assert_eq!(scenario.session.unread(&launch.run, FeedbackChannel::Hook).count(), 0);
    scenario.end_run();
    assert_eq!((launch.permissions, scenario.session.worktree.owed_hooks), (AgentPermissions::default(), vec![]));
}

#[test]
fn a_reviewer_that_ends_twice_without_a_verdict_holds_the_work_up_no_longer() {
    let mut scenario = before_reviewer();
    let stages = [(); 2].map(|()| {
        scenario.launch();
        scenario.end_run();
        scenario.wait(2 * MINUTE);
        scenario.session.candidate().unwrap().stage.clone()
    });
    assert_eq!(stages, [GateStage::Review, GateStage::Publish(Some(ReviewResult::NoVerdict))]);
}

#[test]
fn a_review_is_not_launched_on_another_commit_or_once_the_rule_has_no_reviewer() {
    for (commit, has_reviewer) in [(Some("c0ffee"), true), (None, true), (Some("beef"), false)] {
        let mut scenario = before_reviewer();
        scenario.apply(Fact::Admitted);
        scenario.policy.rules[0].reviewer.take_if(|_| !has_reviewer);
        let checkout =
            |commit: &str| ReviewerCheckout { workspace: workspace(), commit: commit.into(), diff: String::new() };
        let ready = Preparation { reviewer: commit.map(checkout), ..Preparation::default() };
        assert_eq!(
            (scenario.apply(Fact::Prepared(Box::new(ready))).launch, scenario.status()),
            (None, SessionStatus::Pending)
        );
    }
}
