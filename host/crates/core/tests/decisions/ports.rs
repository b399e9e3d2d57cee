//! The small decisions that come with what the ports report.

use copilotd_core::ports::*;
use copilotd_core::*;

use crate::scenario::*;

fn head(has_own_commits: bool, has_changes: bool) -> CheckedHead {
    CheckedHead { commit: "new".into(), has_own_commits, has_changes, pushed: None }
}

#[test]
fn a_head_is_pushed_unless_the_server_has_it_or_a_new_branch_would_have_no_commit() {
    for (pushed, has_own_commits, expected) in
        [(None, true, true), (None, false, false), (Some("new"), true, false), (Some("old"), false, true)]
    {
        let head = CheckedHead { pushed: pushed.map(String::from), ..head(has_own_commits, true) };
        assert_eq!(head.needs_push(), expected, "{head:?}");
    }
}

#[test]
fn empty_work_is_refused_unless_it_continues_a_pushed_branch() {
    let refusal = |head: CheckedHead, workspace| head.require_own_commits(&workspace).err().map(|why| why.to_string());
    assert_eq!(refusal(head(true, true), workspace()), None);
    assert!(refusal(head(false, false), workspace()).unwrap().contains("commit the work first"));
    assert!(refusal(head(true, false), workspace()).unwrap().contains("change no file"));
    let continued = Workspace { start: StartPoint::Branch("copilotd/issue-1".into()), ..workspace() };
    assert_eq!(refusal(head(false, false), continued), None);
    let start = StartPoint::PullRequestHead("refs/pull/1/head".into());
    assert!(refusal(head(false, false), Workspace { start, work: BranchMode::ReadOnly, ..workspace() }).is_some());
}

#[test]
fn a_hook_that_could_not_run_has_failed_with_the_whole_cause() {
    let outcome = HookOutcome::failed(anyhow::anyhow!("no such file").context("could not start the shell"));
    assert_eq!(outcome.failure.as_deref(), Some("could not start the shell: no such file"));
}

#[test]
fn a_source_is_asked_again_unless_the_subject_has_left_or_the_request_is_wrong() {
    use SourceError::*;
    for error in [Gone, Moved("acme/lib#1".into()), Rejected("too long".into())] {
        assert!(error.is_final(), "{error:?}");
    }
    let curable = [Transient, Unauthorised, NotVisible, BadSettings].map(|kind| kind(String::new()));
    for error in curable.into_iter().chain([RateLimited { until: Timestamp(0) }]) {
        assert!(!error.is_final(), "{error:?}");
    }
}

#[test]
fn a_repositorys_owner_is_the_first_part_of_its_name() {
    assert_eq!(["acme/app", "acme/group/app", "PROJ"].map(owner_of), ["acme", "acme", "PROJ"]);
}

#[test]
fn each_check_of_a_webhook_reads_its_own_header() {
    let signature =
        WebhookCheck::Signature { header: "x-signature".into(), prefix: "sha256=".into(), form_field: None };
    let checks = [signature, WebhookCheck::Token { header: "x-token".into() }, WebhookCheck::Standard];
    assert_eq!(checks.each_ref().map(WebhookCheck::header), ["x-signature", "x-token", "webhook-signature"]);
}

#[test]
fn the_last_tenth_of_the_request_cap_is_kept_back() {
    for (max_per_minute, in_last_minute, expected) in
        [(Some(150), 134, false), (Some(150), 135, true), (None, 9999, false)]
    {
        let usage = RequestUsage { max_per_minute, in_last_minute, ..RequestUsage::default() };
        assert_eq!(usage.is_near_cap(), expected, "{usage:?}");
    }
}

#[test]
fn the_last_fifth_of_a_quota_is_kept_back_until_the_quota_is_reset() {
    for (remaining, now, expected) in
        [(1000, 59, false), (999, 59, true), (0, 59, true), (0, 60, false), (0, 61, false)]
    {
        let quota = Quota { pool: "core".into(), remaining, limit: 5000, resets_at: Timestamp(60), serves_reads: true };
        assert_eq!(quota.is_in_reserve(Timestamp(now)), expected, "{remaining} at {now}");
    }
}
