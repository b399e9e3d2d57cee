//! The list of sessions in `status` and `session list`.

use std::collections::BTreeMap;

use copilotd_config::Home;
use copilotd_core::text::one_line;
use copilotd_core::{Session, Standing, Status};
use copilotd_store::Store;

use crate::clock;
use crate::failure::Result;
use crate::output::{self, Cell, WAITING, paragraph, say};
use crate::records::Records;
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

/// What a list shows, and what it only counts.
#[derive(Default)]
pub struct Listing {
    /// Oldest first.
    shown: Vec<Session>,
    /// Those whose keys need their source.
    namesakes: Vec<Session>,
    /// The latest, of those that are only counted.
    failures: Vec<Session>,
    counted: BTreeMap<Standing, usize>,
}

impl Selection {
    /// Without a flag, it shows `most` sessions, and reads no others.
    pub async fn read(&self, home: &Home, most: usize) -> Result<(Records, Listing)> {
        let shows_live = !self.all && self.filter.is_none();
        if let Some(records) = Records::without_sessions(home).await?.filter(|_| shows_live) {
            let listing = records.query(async |store| Listing::of_live(store, most).await).await?;
            return Ok((records, listing));
        }
        let mut records = Records::load(home).await?;
        let mut listing = Listing { namesakes: records.query(Store::namesakes).await?, ..Listing::default() };
        for session in std::mem::take(&mut records.sessions) {
            match (session.standing(), self.filter) {
                (Standing::Pruned, _) => {}
                (_, Some(status)) if session.status() != status => {}
                (over @ (Standing::Completed | Standing::Failed), _) if shows_live => {
                    *listing.counted.entry(over).or_default() += 1;
                    listing.failures.extend((over == Standing::Failed).then_some(session));
                }
                _ => listing.shown.push(session),
            }
        }
        Ok((records, listing))
    }
}

impl Listing {
    /// Where there are too many, the end of the queue is left out first.
    async fn of_live(store: &Store, most: usize) -> copilotd_store::Result<Listing> {
        let (mut counted, mut shown) = (store.tally().await?, Vec::new());
        for standing in [Standing::Active, Standing::Queued] {
            let found = store.sessions_in(standing, 0, most - shown.len()).await?;
            counted.entry(standing).and_modify(|count| *count = count.saturating_sub(found.len()));
            shown.extend(found);
        }
        shown
            .sort_by_cached_key(|session| (session.created_at, session.key.canonical().len(), session.key.canonical()));
        let earlier_failures =
            counted.get(&Standing::Failed).map_or(0, |count| count.saturating_sub(MOST_FAILURES_SHOWN));
        let failures = store.sessions_in(Standing::Failed, earlier_failures, MOST_FAILURES_SHOWN).await?;
        Ok(Listing { shown, namesakes: store.namesakes().await?, failures, counted })
    }

    pub fn views(&self, viewer: &Viewer) -> Vec<SessionView> {
        self.shown.iter().map(|session| viewer.view(session, &self.namesakes)).collect()
    }

    pub fn print(&self, viewer: &Viewer) {
        match &self.views(viewer)[..] {
            [] => say("No sessions."),
            views => print_table(views),
        }
        let [active, queued, completed, failed] =
            [Standing::Active, Standing::Queued, Standing::Completed, Standing::Failed]
                .map(|standing| self.counted.get(&standing).copied().unwrap_or(0));
        if active + queued > 0 {
            say(format!("\nAnd {} more; `copilotd session list` shows them.", active + queued));
        }
        if completed + failed == 0 {
            return;
        }
        say("");
        for view in
            self.failures.iter().rev().take(MOST_FAILURES_SHOWN).map(|session| viewer.view(session, &self.namesakes))
        {
            paragraph(0, format!("{} failed: {}", view.key, view.detail.unwrap_or_default()));
        }
        say(format!("{completed} completed and {failed} failed; --all shows them."));
    }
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
        let refused = view.refused.iter().filter(|_| view.status != Status::Completed).map(ToString::to_string);
        let remarks = remarks.into_iter().flatten().chain(refused).map(|remark| Cell::styled(remark, WAITING));
        let lines: Vec<[Cell; 1]> = view.remote_url.iter().map(Cell::from).chain(remarks).map(|line| [line]).collect();
        if !lines.is_empty() {
            say(format!("\n{}", view.key));
            output::table(2, lines);
        }
    }
}

fn parse_status(typed: &str) -> std::result::Result<Status, String> {
    let wanted = typed.trim().to_lowercase().replace(['-', '_'], "").replace("joined", "held");
    let found = Status::ALL.into_iter().find(|status| status.to_string().eq_ignore_ascii_case(&wanted));
    found.ok_or_else(|| {
        format!("the statuses are {}", Status::ALL.map(|status| status.to_string().to_lowercase()).join(", "))
    })
}
