//! The groups that lists put sessions in.

use crate::{Session, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Active,
    Queued,
    Completed,
    Failed,
    Pruned,
}

impl Standing {
    pub const ALL: [Standing; 5] =
        [Standing::Active, Standing::Queued, Standing::Completed, Standing::Failed, Standing::Pruned];

    /// As it is stored.
    pub fn name(self) -> &'static str {
        match self {
            Standing::Active => "active",
            Standing::Queued => "queued",
            Standing::Completed => "completed",
            Standing::Failed => "failed",
            Standing::Pruned => "pruned",
        }
    }
}

impl Session {
    /// Nothing more happens until someone acts. A budget may be in the way too, which depends on the config.
    pub fn needs_person(&self) -> bool {
        match self.status() {
            Status::WaitingForApproval | Status::Held => true,
            Status::WaitingForFeedback | Status::WaitingForReview => self.gathering.is_none(),
            Status::Failed => self.ending().is_some_and(|ending| !ending.released && !ending.pruned),
            Status::Pending | Status::Dispatching | Status::Running | Status::Orphaned | Status::Completed => false,
        }
    }

    pub fn standing(&self) -> Standing {
        match (self.status(), self.ending()) {
            _ if self.is_pruned() => Standing::Pruned,
            (Status::Pending, _) if self.run_count == 0 => Standing::Queued,
            (Status::Failed, Some(_)) => Standing::Failed,
            (Status::Completed, Some(_)) => Standing::Completed,
            _ => Standing::Active,
        }
    }
}
