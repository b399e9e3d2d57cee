//! The ids of sessions and runs.

use serde::{Deserialize, Serialize};

/// A UUID. Users name a session by its [`SessionKey`](crate::SessionKey) instead.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionId(pub String);

/// `<session id>.<run number>`, which also names the run's folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunId(pub String);

impl RunId {
    pub fn of(session: &SessionId, number: u32) -> RunId {
        RunId(format!("{}.{number}", session.0))
    }

    pub fn session(&self) -> SessionId {
        SessionId(self.0.rsplit_once('.').unwrap_or_default().0.into())
    }

    /// Counted from 1. It is 0 for a run that belongs to no session.
    pub fn number(&self) -> u32 {
        self.0.rsplit_once('.').and_then(|(_, number)| number.parse().ok()).unwrap_or(0)
    }

    /// The earlier runs of the same session, the latest first.
    pub fn earlier(&self) -> impl Iterator<Item = RunId> {
        let session = self.session();
        (1..self.number()).rev().map(move |number| RunId::of(&session, number))
    }

    pub fn is_of(&self, session: &SessionId) -> bool {
        self.0.rsplit_once('.').is_some_and(|(id, _)| id == session.0)
    }
}
