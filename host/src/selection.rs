//! The list of sessions in `status` and `session list`.

use copilotd_core::text::one_line;
use copilotd_core::{Session, Status};

use crate::clock;
use crate::output::{self, Cell, WAITING, paragraph, say};
use crate::view::{SessionView, Viewer};

const MOST_FAILURES_SHOWN: usize = 3;

#[derive(clap::Args, Default)]
pub struct Selection {
    /// Show only sessions with this status: waitingforapproval, pending, dispatching, running, waitingforfeedback,
    /// waitingforreview, orphaned, held (or joined), completed or failed
    #[arg(long, value_name = "STATUS", value_parser = parse_status)]
    filter: Option<Status>,
    /// Include sessions that have ended
    #[arg(long)]
    all: bool,
}

impl Selection {
    pub fn apply(&self, viewer: &Viewer, sessions: &[Session]) -> Vec<SessionView> {
        let is_shown = |session: &&Session| match self.filter {
            _ if session.is_pruned() => false,
            Some(status) => session.status() == status,
            None => self.all || !is_over(session),
        };
        let has_one_source = sessions.iter().all(|session| session.key.source == sessions[0].key.source);
        let may_clash = if has_one_source { &[] } else { sessions };
        sessions.iter().filter(is_shown).map(|session| viewer.view(session, may_clash)).collect()
    }

    pub fn print(&self, viewer: &Viewer, sessions: &[Session]) {
        match &self.apply(viewer, sessions)[..] {
            [] => say("No sessions."),
            views => print_table(views),
        }
        let ended = sessions.iter().filter(|session| is_over(session) && !session.is_pruned());
        let (failed, completed): (Vec<_>, Vec<_>) = ended.partition(|session| session.status() == Status::Failed);
        if self.all || self.filter.is_some() || failed.len() + completed.len() == 0 {
            return;
        }
        say("");
        for view in failed.iter().rev().take(MOST_FAILURES_SHOWN).map(|session| viewer.view(session, sessions)) {
            paragraph(0, format!("{} failed: {}", view.key, view.detail.unwrap_or_default()));
        }
        say(format!("{} completed and {} failed; --all shows them.", completed.len(), failed.len()));
    }
}

fn is_over(session: &Session) -> bool {
    session.ending().is_some() && session.hold.is_none()
}

fn print_table(views: &[SessionView]) {
    let row = |view: &SessionView| {
        [
            (&view.key).into(),
            view.status_cell(),
            view.pull_request_name().unwrap_or("-".into()).into(),
            clock::relative(view.updated_at.0).into(),
            one_line(&view.title, 100).into(),
        ]
    };
    output::list(["SESSION", "STATUS", "PR", "UPDATED", "TITLE"], views.iter().map(row));
    for view in views {
        let dialog = view.dialog.as_ref().map(|dialog| format!("it waits for permission: {}", one_line(dialog, 200)));
        let remarks = [view.explanation().filter(|_| view.status != Status::Completed), view.note.clone(), dialog];
        let remarks = remarks.into_iter().flatten().map(|remark| Cell::styled(remark, WAITING));
        let lines: Vec<[Cell; 1]> = view.remote_url.iter().map(Cell::from).chain(remarks).map(|line| [line]).collect();
        if !lines.is_empty() {
            say(format!("\n{}", view.key));
            output::table(2, lines);
        }
    }
}

fn parse_status(typed: &str) -> Result<Status, String> {
    let wanted = typed.trim().to_lowercase().replace(['-', '_'], "").replace("joined", "held");
    let found = Status::ALL.into_iter().find(|status| status.to_string().eq_ignore_ascii_case(&wanted));
    found.ok_or_else(|| {
        format!("the statuses are {}", Status::ALL.map(|status| status.to_string().to_lowercase()).join(", "))
    })
}
