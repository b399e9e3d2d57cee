//! Defects: what keeps a pull request from being merged, and an agent can repair without a person.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{FeedbackContent, Session, SessionState, Timestamp};

/// How long a failed check waits for the others. A check that no runner takes stays pending for ever.
const MAX_WAIT_FOR_CHECKS: Duration = Duration::from_secs(30 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefectKind {
    Checks,
    Conflict,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Defect {
    FailedChecks { head: String, checks: Vec<FailedCheck> },
    Conflict(MergeConflict),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FailedCheck {
    /// Each attempt of a check has another id.
    pub id: String,
    pub name: String,
    /// The check's summary and the end of its log, as far as the source has them.
    pub output: String,
    #[serde(default)]
    pub url: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MergeConflict {
    pub base: String,
    pub base_commit: String,
    pub head_commit: String,
    pub files: Vec<String>,
}

/// What a read says about one kind of defect.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum DefectStatus {
    #[default]
    NotAsked,
    Unreadable(String),
    /// Checks are still running, or the forge is still working it out.
    Awaited,
    /// Checks have failed on this commit, and others are still running.
    AwaitedAfterFailure(String),
    Absent,
    Present(Defect),
}

/// One value for each kind of defect.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PerDefectKind<T> {
    pub checks: T,
    pub conflict: T,
}

/// The runs spent on one kind of defect. The count stays when the defect goes away, so that a flapping check cannot
/// start runs for ever.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RepairAttempts {
    pub runs: u32,
    /// The fingerprint of the defect that the last of those runs was given.
    pub answered: Option<String>,
    /// True if the defect is there now, and no runs are left for it.
    pub is_stuck: bool,
    pub limit_announced: bool,
    /// The commit on which a failure is waiting for the other checks, and since when.
    pub awaited: Option<(String, Timestamp)>,
}

impl DefectKind {
    pub const ALL: [DefectKind; 2] = [DefectKind::Checks, DefectKind::Conflict];

    pub fn problem(self) -> &'static str {
        match self {
            DefectKind::Checks => "failed checks",
            DefectKind::Conflict => "merge conflicts",
        }
    }

    pub fn setting(self) -> &'static str {
        match self {
            DefectKind::Checks => "maxCheckFixes",
            DefectKind::Conflict => "maxConflictFixes",
        }
    }
}

impl Defect {
    pub fn repair(&self) -> DefectKind {
        match self {
            Defect::FailedChecks { .. } => DefectKind::Checks,
            Defect::Conflict(_) => DefectKind::Conflict,
        }
    }

    /// Tells one occurrence of a defect from the next.
    pub(crate) fn fingerprint(&self) -> String {
        match self {
            Defect::FailedChecks { head, checks } => {
                checks.iter().fold(head.clone(), |fingerprint, check| fingerprint + " " + &check.id)
            }
            Defect::Conflict(conflict) => format!("{} {}", conflict.base_commit, conflict.head_commit),
        }
    }
}

impl<T> PerDefectKind<T> {
    pub fn of(&self, repair: DefectKind) -> &T {
        match repair {
            DefectKind::Checks => &self.checks,
            DefectKind::Conflict => &self.conflict,
        }
    }

    pub(crate) fn of_mut(&mut self, repair: DefectKind) -> &mut T {
        match repair {
            DefectKind::Checks => &mut self.checks,
            DefectKind::Conflict => &mut self.conflict,
        }
    }
}

impl Session {
    /// Whether a run has been given this defect, or the next run will be.
    pub fn knows_defect(&self, defect: &Defect) -> bool {
        let fingerprint = defect.fingerprint();
        // A check that is rerun and passes drops out of the fingerprint, and the remaining failures are nothing new.
        let covers = |known: &String| match defect {
            Defect::FailedChecks { head, checks } => {
                known.starts_with(&format!("{head} "))
                    && checks.iter().all(|check| format!("{known} ").contains(&format!(" {} ", check.id)))
            }
            Defect::Conflict(_) => *known == fingerprint,
        };
        self.progress.repairs.of(defect.repair()).answered.as_ref().is_some_and(covers)
            || self.defects().any(|known| known.fingerprint() == fingerprint)
    }

    /// Whether reads look for defects. A working agent is left alone, and a defect is confirmed just before an agent is
    /// told of it.
    pub fn is_open_to_defects(&self) -> bool {
        match self.state {
            _ if self.is_guest() => false,
            _ if self.state.is_waiting() => self.hold.is_none(),
            SessionState::Pending | SessionState::Preparing => self.defects().next().is_some(),
            _ => false,
        }
    }

    /// Whether a failure on `head` has waited long enough for the checks that are still pending.
    pub fn has_waited_for_checks(&self, head: &str, now: Timestamp) -> bool {
        let awaited = self.progress.repairs.checks.awaited.as_ref();
        awaited.is_some_and(|(commit, since)| commit == head && now.since(*since) >= MAX_WAIT_FOR_CHECKS)
    }

    pub fn stuck_repair(&self) -> Option<DefectKind> {
        DefectKind::ALL.into_iter().find(|repair| self.state.is_waiting() && self.progress.repairs.of(*repair).is_stuck)
    }

    fn defects(&self) -> impl Iterator<Item = &Defect> {
        self.conversation.inbox.iter().filter_map(|feedback| feedback.message.defect())
    }
}

impl FeedbackContent {
    pub(crate) fn defect(&self) -> Option<&Defect> {
        if let FeedbackContent::Defect(defect) = self { Some(defect) } else { None }
    }
}
