//! What the pages show. Every text in it may be a stranger's. Times come in words, such as `5m ago`.

use copilotd_agent::TranscriptEntry;
use copilotd_core::ports::Quota;
use copilotd_core::{Approval, Budget, SessionId, SessionStatus, Spend, Timestamp};

pub struct OverviewPage {
    pub is_paused: bool,
    pub groups: Vec<SessionGroup>,
    /// Each date up to today, oldest first.
    pub days: Vec<(String, Spend)>,
    pub daily_budget: Budget,
    pub health: HealthReport,
}

pub struct SessionGroup {
    pub kind: SessionGroupKind,
    pub count: usize,
    /// Only the first of the group's `count` sessions.
    pub rows: Vec<SessionRow>,
}

/// The groups of sessions, in the order they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum SessionGroupKind {
    NeedsPerson,
    Working,
    Queued,
    Ended,
}

pub struct SessionRow {
    pub id: SessionId,
    pub key: String,
    pub title: String,
    pub status: SessionStatus,
    pub reason: String,
    pub updated: String,
}

pub struct HealthReport {
    pub sources: Vec<SourceMetrics>,
    pub plugins: Vec<ComponentHealth>,
    pub bots: Vec<ComponentHealth>,
    pub troubles: Vec<String>,
}

pub struct SourceMetrics {
    pub part: ComponentHealth,
    pub polled_at: Option<Timestamp>,
    pub requests: u64,
    pub quotas: Vec<Quota>,
}

/// The state of one source, plugin or bot.
pub struct ComponentHealth {
    pub name: String,
    pub about: String,
    pub problem: Option<String>,
}

pub struct SessionPage {
    pub is_paused: bool,
    pub row: SessionRow,
    pub outlook: String,
    pub facts: Vec<(&'static str, String)>,
    /// Labels and URLs.
    pub links: Vec<(&'static str, String)>,
    pub troubles: Vec<String>,
    /// What a click on Approve would approve. `None` unless the session waits for that.
    pub approval: Option<Approval>,
    pub has_ended: bool,
    /// Times and reasons, oldest first.
    pub timeline: Vec<(String, String)>,
    pub run_count: u32,
    /// The run that `transcript` belongs to.
    pub run: u32,
    pub transcript: Vec<TranscriptEntry>,
    /// How many earlier entries `transcript` leaves out.
    pub left_out: usize,
}

/// What `/metrics` reports.
pub struct Metrics {
    pub started_at: Timestamp,
    pub is_paused: bool,
    pub sessions: Vec<(SessionStatus, usize)>,
    pub needing_person: usize,
    /// By rule, for all time.
    pub spent: Vec<(String, Spend)>,
    pub health: HealthReport,
}
