//! What the pages show. Every text in it may be a stranger's. Times come in words, such as `5m ago`.

use copilotd_core::ports::Quota;
use copilotd_core::{Approval, Budget, SessionId, Spend, Status, Timestamp};

pub struct Overview {
    pub is_paused: bool,
    pub groups: Vec<Group>,
    /// Each date up to today, oldest first.
    pub days: Vec<(String, Spend)>,
    pub daily_budget: Budget,
    pub health: Health,
}

pub struct Group {
    pub kind: GroupKind,
    pub count: usize,
    /// The first of them.
    pub rows: Vec<Row>,
}

/// In the order they are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GroupKind {
    NeedsPerson,
    Working,
    Queued,
    Ended,
}

pub struct Row {
    pub id: SessionId,
    pub key: String,
    pub title: String,
    pub status: Status,
    pub reason: String,
    pub updated: String,
}

pub struct Health {
    pub sources: Vec<SourceHealth>,
    pub plugins: Vec<Part>,
    pub bots: Vec<Part>,
    pub troubles: Vec<String>,
}

pub struct SourceHealth {
    pub part: Part,
    pub polled_at: Option<Timestamp>,
    pub requests: u64,
    pub quotas: Vec<Quota>,
}

pub struct Part {
    pub name: String,
    pub about: String,
    pub problem: Option<String>,
}

pub struct Detail {
    pub is_paused: bool,
    pub row: Row,
    pub outlook: String,
    pub facts: Vec<(&'static str, String)>,
    /// Each with its label.
    pub links: Vec<(&'static str, String)>,
    pub troubles: Vec<String>,
    /// Of the subject as it is now, while it needs one.
    pub approval: Option<Approval>,
    pub has_ended: bool,
    /// Times and reasons, oldest first.
    pub timeline: Vec<(String, String)>,
    pub run_count: u32,
    /// Whose transcript this is.
    pub run: u32,
    pub transcript: Vec<(Voice, String)>,
    /// Entries before those.
    pub left_out: usize,
}

pub enum Voice {
    Prompt,
    Agent,
    Tool(String),
    Result,
    Error,
    Output,
}

pub struct Figures {
    pub version: &'static str,
    pub started_at: Timestamp,
    pub is_paused: bool,
    pub sessions: Vec<(Status, usize)>,
    pub needing_person: usize,
    /// By rule, for all time.
    pub spent: Vec<(String, Spend)>,
    pub health: Health,
}
