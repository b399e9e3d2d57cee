//! Sessions as commands show them. The JSON is a public interface: fields may be added, but never changed.

use std::path::PathBuf;

use copilotd_core::text::one_line;
use copilotd_core::{Review, Session, State, Status, Timestamp, display_key};
use serde::{Serialize, Serializer};

use crate::{clock, output};

const MOST_FAILURES_SHOWN: usize = 3;

#[derive(Clone, Copy)]
pub struct Time(pub Timestamp);

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionView {
    pub key: String,
    pub status: Status,
    /// Why it ended, or is being retried.
    pub detail: Option<String>,
    pub title: String,
    pub url: Option<String>,
    pub source: String,
    pub rule: String,
    pub worktree: Option<PathBuf>,
    pub branch: Option<String>,
    /// A number where the source numbers them, and otherwise a string.
    pub pull_request: Option<serde_json::Value>,
    pub pull_request_url: Option<String>,
    pub conversation_id: Option<String>,
    pub run_count: u32,
    pub retry_count: u32,
    pub retry_at: Option<Time>,
    pub redispatch_count: u32,
    pub pending_feedback: usize,
    pub created_at: Time,
    pub updated_at: Time,
}

/// Which sessions a list shows.
#[derive(clap::Args, Default)]
pub struct Selection {
    /// Show only sessions with this status, such as running or waitingforreview
    #[arg(long, value_name = "STATUS", value_parser = parse_status)]
    filter: Option<Status>,
    /// Include sessions that have ended
    #[arg(long)]
    all: bool,
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&clock::rfc3339(self.0))
    }
}

impl SessionView {
    pub fn of<'a>(session: &Session, others: impl IntoIterator<Item = &'a Session>) -> SessionView {
        let (detail, retry_at) = match &session.state {
            State::Retrying { detail, at, .. } => (Some(detail.clone()), Some(Time(*at))),
            State::Ended(ending) => (Some(ending.reason.clone()), None),
            _ if session.redispatch_limit_announced => (Some("it has reached `maxRedispatches`".into()), None),
            _ => (None, None),
        };
        let (pull_request, pull_request_url) = match &session.review {
            Some(Review::PullRequest { id, url }) => {
                (Some(id.parse::<u64>().map_or_else(|_| id.as_str().into(), Into::into)), url.clone())
            }
            _ => (None, None),
        };
        SessionView {
            key: display_key(&session.key, others),
            status: session.status(),
            detail,
            title: session.brief.title.clone(),
            url: session.subject.url.clone(),
            source: session.key.source.clone(),
            rule: session.rule.clone(),
            worktree: session.checkout.on_disk().map(|workspace| workspace.path.clone()),
            branch: session.checkout.workspace().map(|workspace| workspace.branch.clone()),
            pull_request,
            pull_request_url,
            conversation_id: session.conversation.as_ref().map(|conversation| conversation.id.clone()),
            run_count: session.run_count,
            retry_count: session.retry_count,
            retry_at,
            redispatch_count: session.redispatch_count,
            pending_feedback: session.inbox.iter().filter(|feedback| !feedback.carried).count(),
            created_at: Time(session.created_at),
            updated_at: Time(session.updated_at),
        }
    }

    pub fn explanation(&self) -> Option<String> {
        let retry = self
            .retry_at
            .map(|Time(at)| format!(" (retry {})", if at > clock::now() { clock::relative(at) } else { "due".into() }))
            .unwrap_or_default();
        self.detail.as_ref().map(|detail| format!("{detail}{retry}"))
    }
}

impl Selection {
    pub fn apply(&self, sessions: &[Session]) -> Vec<SessionView> {
        let is_shown = |session: &&Session| match self.filter {
            _ if session.is_pruned() => false,
            Some(status) => session.status() == status,
            None => self.all || session.ending().is_none(),
        };
        let has_one_source = sessions.iter().all(|session| session.key.source == sessions[0].key.source);
        let may_clash = if has_one_source { &[] } else { sessions };
        sessions.iter().filter(is_shown).map(|session| SessionView::of(session, may_clash)).collect()
    }

    pub fn print(&self, sessions: &[Session]) {
        let views = self.apply(sessions);
        if views.is_empty() {
            output::say("No sessions.");
        } else {
            print_table(&views);
        }
        let ended = || sessions.iter().filter(|session| session.ending().is_some() && !session.is_pruned());
        if !self.all && self.filter.is_none() && ended().next().is_some() {
            let failed: Vec<&Session> = ended().filter(|session| session.status() == Status::Failed).collect();
            for session in failed.iter().rev().take(MOST_FAILURES_SHOWN) {
                let view = SessionView::of(session, sessions);
                output::say(format!("{} failed: {}", view.key, view.detail.unwrap_or_default()));
            }
            let failed = failed.len();
            output::say(format!("{} completed and {failed} failed; --all shows them.", ended().count() - failed));
        }
    }
}

fn print_table(views: &[SessionView]) {
    let row = |view: &SessionView| {
        let pull_request = view.pull_request.as_ref().map_or("-".into(), |id| id.to_string().replace('"', ""));
        [
            view.key.clone(),
            view.status.to_string(),
            pull_request,
            clock::relative(view.updated_at.0),
            one_line(&view.title, 60),
        ]
    };
    output::table(
        [["SESSION", "STATUS", "PR", "UPDATED", "TITLE"].map(String::from)].into_iter().chain(views.iter().map(row)),
    );
    for view in views.iter().filter(|view| view.status != Status::Completed) {
        if let Some(explanation) = view.explanation() {
            output::say(format!("\n{}: {explanation}", view.key));
        }
    }
}

fn parse_status(typed: &str) -> Result<Status, String> {
    let wanted = typed.replace(['-', '_'], "");
    let found = Status::ALL.into_iter().find(|status| status.to_string().eq_ignore_ascii_case(&wanted));
    found.ok_or_else(|| {
        format!("the statuses are {}", Status::ALL.map(|status| status.to_string().to_lowercase()).join(", "))
    })
}
