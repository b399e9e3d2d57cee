//! Whose fault an error is, and what the operator reads of it.

use copilotd_core::*;

use crate::scenario::*;

#[test]
fn an_error_keeps_its_context_and_any_owner_that_it_already_has() {
    let unclaimed = anyhow::anyhow!("no such file").context("git failed");
    assert_eq!(FaultOwner::Machine.by_default(unclaimed), FaultOwner::Machine.fault("git failed: no such file"));

    let quota = Fault { until: Some(Timestamp(5)), ..FaultOwner::Agent.fault("the quota is spent") };
    let found = FaultOwner::Machine.by_default(anyhow::Error::new(quota.clone()).context("not started"));
    assert_eq!(found, Fault { detail: "not started: the quota is spent".into(), ..quota });
}

#[test]
fn each_owner_has_its_name() {
    let owners =
        [FaultOwner::Session, FaultOwner::Repository, FaultOwner::Source, FaultOwner::Agent, FaultOwner::Machine];
    assert_eq!(owners.map(FaultOwner::name), ["session", "repository", "source", "agent", "machine"]);
}

#[test]
fn only_a_fault_that_is_not_the_sessions_own_is_shown_as_an_outage() {
    for (owner, shown) in
        [(FaultOwner::Machine, Some("could not start: the disk is full")), (FaultOwner::Session, None)]
    {
        let mut it = Scenario::queued();
        it.apply(Fact::Admitted);
        it.apply(Fact::LaunchFailed(owner.fault("the disk is full")));
        assert_eq!(it.session.outage_detail(), shown);
    }
}
