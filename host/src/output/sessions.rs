//! The table of sessions in `status` and `session list`.

use copilotd_core::SessionStatus;
use copilotd_core::text::one_line;
use copilotd_service::clock;
use copilotd_service::queries::{SessionList, SessionView};

use crate::output::{self, BAD, Cell, FAINT, GOOD, WAITING, paragraph, say};

pub fn print_list(SessionList { shown, failures, more_unfinished, completed, failed }: &SessionList) {
    match &shown[..] {
        [] => say("No sessions."),
        views => print_table(views),
    }
    if *more_unfinished > 0 {
        say(format!("\nAnd {more_unfinished} more; `copilotd session list` shows them."));
    }
    if completed + failed > 0 {
        say("");
        for view in failures {
            paragraph(0, format!("{} failed: {}", view.key, view.detail.as_deref().unwrap_or_default()));
        }
        say(format!("{completed} completed and {failed} failed; --all shows them."));
    }
}

fn print_table(views: &[SessionView]) {
    let row = |view: &SessionView| {
        [
            (&view.key).into(),
            match view.outcome {
                Some(outcome @ ("merged" | "rejected")) => Cell::styled(format!("{} ({outcome})", view.status), FAINT),
                _ => status_cell(view.status),
            },
            view.pull_request_name().unwrap_or("-".into()).into(),
            clock::relative(view.updated_at.0).into(),
            one_line(&view.title, 100).into(),
        ]
    };
    output::list(["SESSION", "STATUS", "PR", "UPDATED", "TITLE"], views.iter().map(row));
    for view in views {
        let dialog = view.dialog.as_ref().map(|dialog| format!("it waits for permission: {}", one_line(dialog, 200)));
        let is_completed = view.status == SessionStatus::Completed;
        let remarks = [view.explanation().filter(|_| !is_completed), view.note.clone(), dialog];
        let refused = view.refused.iter().filter(|_| !is_completed).map(ToString::to_string);
        let remarks = remarks.into_iter().flatten().chain(refused).map(|remark| Cell::styled(remark, WAITING));
        let lines: Vec<[Cell; 1]> = view.remote_url.iter().map(Cell::from).chain(remarks).map(|line| [line]).collect();
        if !lines.is_empty() {
            say(format!("\n{}", view.key));
            output::table(2, lines);
        }
    }
}

pub fn status_cell(status: SessionStatus) -> Cell {
    let style = match status {
        SessionStatus::Dispatching | SessionStatus::Running => GOOD,
        SessionStatus::WaitingForApproval | SessionStatus::WaitingForFeedback => WAITING,
        SessionStatus::WaitingForReview | SessionStatus::Held => WAITING,
        SessionStatus::Orphaned | SessionStatus::Failed => BAD,
        SessionStatus::Pending | SessionStatus::Completed => FAINT,
    };
    Cell::styled(status, style)
}
