//! Which machine a session belongs to, where several share a database.

use std::time::Duration;

use crate::text::{checksum, has_name};
use crate::{BranchMode, Checkout, Policy, SandboxPolicy, Session, SessionState};

/// The longest that a silent machine keeps its repositories and bots. It keeps its sessions for the whole grace period.
const MAX_LEASE: Duration = Duration::from_secs(30);
/// The most that a shim sets aside for ending its agent before another machine may begin.
const MAX_WIND_DOWN: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FleetPolicy {
    /// `None` for a daemon that has its database to itself.
    pub name: Option<String>,
    pub tags: Vec<String>,
    pub grace: GracePeriod,
}

/// How long a silent machine keeps its sessions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct GracePeriod(pub Duration);

impl GracePeriod {
    pub fn lease(self) -> Duration {
        self.0.min(MAX_LEASE)
    }

    /// How long a machine's runs may go on after its last heartbeat.
    pub fn for_runs(self) -> Duration {
        self.0 - self.wind_down()
    }

    /// The time for ending agents. A daemon that has just reached the database also gives the others this long to do
    /// so.
    pub fn wind_down(self) -> Duration {
        (self.0 / 2).min(MAX_WIND_DOWN)
    }
}

impl Policy {
    /// A checksum of all that the machines of a fleet should agree on.
    pub fn checksum_of_rules(&self) -> String {
        let caps = (self.max_instances_per_repo, self.max_awaiting_review, self.max_redispatches);
        let mut rules = self.rules.clone();
        // Paths depend on each machine's home folder.
        for SandboxPolicy { readable, writable, secret_files, .. } in rules.iter_mut().map(|rule| &mut rule.sandbox) {
            [readable, writable, secret_files].into_iter().for_each(Vec::clear);
        }
        checksum(&format!("{:?}", (rules, &self.daily_budget, caps)))
    }
}

impl Session {
    pub fn is_here(&self, policy: &Policy) -> bool {
        policy.fleet.name.is_none() || self.owner.machine == policy.fleet.name
    }

    /// Whether nothing of the session is on its machine's disk.
    pub(crate) fn is_portable(&self) -> bool {
        let is_unbegun = self.checkout == Checkout::None && self.conversation.agent.is_none();
        (is_unbegun || matches!(self.checkout, Checkout::Elsewhere(_))) && self.rescues.is_empty()
    }

    /// Whether the session is queued, and the first machine with a free slot may take it.
    pub fn is_up_for_claim(&self) -> bool {
        self.state == SessionState::Pending && self.is_portable() && !self.owner.is_claimed && self.hold.is_none()
    }

    /// False if the branch is reviewed in the clone, since it is then on no server.
    pub fn can_change_machines(&self) -> bool {
        self.checkout.workspace().is_none_or(|workspace| !matches!(workspace.work, BranchMode::Local { .. }))
    }

    pub(crate) fn fits_tags(&self, policy: &Policy) -> bool {
        let has = |wanted: &String| has_name(&policy.fleet.tags, wanted);
        !self.is_portable() || policy.rule(&self.rule).is_none_or(|rule| rule.machine_tags.iter().all(has))
    }
}
