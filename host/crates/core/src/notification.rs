//! What `notifyCommand` hears.

use serde::{Deserialize, Serialize};

use crate::text::one_line;
use crate::{Review, Session, SessionStatus, Timestamp};

const MAX_MESSAGE_CHARS: usize = 1000;

/// Programs read this as JSON, so its names stay.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notification {
    pub event: NotificationKind,
    /// One line that stands alone.
    pub message: String,
    /// These three are `None` for what concerns no single session.
    pub session: Option<String>,
    pub title: Option<String>,
    pub url: Option<String>,
}

/// A notification in the outbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QueuedNotification {
    /// The same in each attempt.
    pub id: String,
    pub at: Timestamp,
    pub notification: Notification,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum NotificationKind {
    NeedsPerson,
    Failed,
    Merged,
    BudgetSpent,
    Trouble,
}

impl Notification {
    pub(crate) fn about(session: &Session, event: NotificationKind, message: &str) -> Notification {
        let pull = if let Some(Review::PullRequest { url, .. }) = &session.review { url.clone() } else { None };
        // Questions and plans are posted on the subject.
        let is_on_subject =
            event == NotificationKind::NeedsPerson && session.status() != SessionStatus::WaitingForReview;
        Notification {
            event,
            message: one_line(&format!("{}: {message}", session.key), MAX_MESSAGE_CHARS),
            session: Some(session.key.to_string()),
            title: Some(one_line(&session.subject.title, 300)),
            url: pull.filter(|_| !is_on_subject).or(session.subject.url.clone()),
        }
    }

    pub fn trouble(message: &str) -> Notification {
        let message = one_line(message, MAX_MESSAGE_CHARS);
        Notification { event: NotificationKind::Trouble, message, session: None, title: None, url: None }
    }
}
