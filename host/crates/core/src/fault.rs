//! Whose fault a failure is. Only a session's own faults spend its retries. The others pause what they affect.

use serde::{Deserialize, Serialize};

use crate::ports::SourceError;
use crate::text::same_name;
use crate::{AgentChoice, Policy, RetryCause, Session, SessionState, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FaultOwner {
    Session,
    /// The clone, or git's server.
    Repository,
    /// The tracker or the forge, or a plugin.
    Source,
    /// The agent's program or its account.
    Agent,
    Machine,
}

/// A failure with its owner. The detail is for the operator, and names the next step.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{detail}")]
pub struct Fault {
    pub owner: FaultOwner,
    pub detail: String,
    /// When the fault is known to end, as a quota does.
    pub until: Option<Timestamp>,
}

/// A series of attempts that failed through no fault of the session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outage {
    pub owner: FaultOwner,
    pub since: Timestamp,
    pub attempts: u32,
    /// Until this time, the other sessions that the fault would meet do not try.
    pub pauses_others_until: Option<Timestamp>,
    /// True once the subject has been told.
    pub is_announced: bool,
}

impl FaultOwner {
    pub fn fault(self, detail: impl Into<String>) -> Fault {
        Fault { owner: self, detail: detail.into(), until: None }
    }

    /// Takes `error` as this owner's, unless it already has one.
    pub fn by_default(self, error: anyhow::Error) -> Fault {
        let known = error.downcast_ref::<Fault>();
        Fault { detail: format!("{error:#}"), ..known.cloned().unwrap_or(self.fault("")) }
    }

    pub fn name(self) -> &'static str {
        match self {
            FaultOwner::Session => "session",
            FaultOwner::Repository => "repository",
            FaultOwner::Source => "source",
            FaultOwner::Agent => "agent",
            FaultOwner::Machine => "machine",
        }
    }
}

/// For git's work, where a failure that nobody has claimed is the repository's.
impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Fault {
        FaultOwner::Repository.by_default(error)
    }
}

impl From<SourceError> for Fault {
    fn from(error: SourceError) -> Fault {
        let owner = if error.is_final() { FaultOwner::Session } else { FaultOwner::Source };
        let until = if let SourceError::RateLimited { until } = error { Some(until) } else { None };
        Fault { owner, detail: error.to_string(), until }
    }
}

impl Session {
    /// The cause of the outage that the session is waiting out.
    pub fn outage_detail(&self) -> Option<&str> {
        match &self.state {
            SessionState::Retrying { cause: RetryCause::Outage, detail, .. } => Some(detail),
            _ => None,
        }
    }

    /// The owner of the fault, while this session's last attempt holds back others.
    pub fn pause(&self) -> Option<FaultOwner> {
        let outage = self.outage_detail().and(self.progress.failures.outage.as_ref())?;
        outage.pauses_others_until.filter(|_| self.hold.is_none()).map(|_| outage.owner)
    }

    /// The owner of this session's fault, if `other` would meet that fault too.
    pub(crate) fn pauses(&self, other: &Session, policy: &Policy) -> Option<FaultOwner> {
        let agent = |session: &Session| session.next_agent(policy).map(|agent| &agent.name);
        let ((source, repo), (other_source, other_repo)) = (self.code_for(policy), other.code_for(policy));
        self.pause().filter(|owner| match owner {
            FaultOwner::Session => false,
            FaultOwner::Repository => source == other_source && same_name(repo, other_repo),
            FaultOwner::Source => source == other_source,
            FaultOwner::Agent => agent(self) == agent(other),
            FaultOwner::Machine => true,
        })
    }

    /// The agent of the session's next run. `None` if the daemon has work to do first.
    pub(crate) fn next_agent<'a>(&self, policy: &'a Policy) -> Option<&'a AgentChoice> {
        let rule = policy.rule(&self.rule).filter(|_| self.host_task().is_none())?;
        let reviewer = rule.reviewer.as_ref().filter(|_| self.candidate_in_review().is_some());
        Some(reviewer.map_or(rule.agent_for(&self.subject), |reviewer| &reviewer.agent))
    }

    /// Like [`Session::code`], also before the session has had its first slot.
    pub(crate) fn code_for<'a>(&'a self, policy: &'a Policy) -> (&'a str, &'a str) {
        policy.rule(&self.rule).map_or(self.code(), |rule| rule.code_of(&self.key.repo))
    }
}
