use std::path::{Path, PathBuf};

use copilotd_config::Home;
use copilotd_store::Store;
use copilotd_store::mailbox::Mailbox;
use serde::Serialize;

use crate::clock::{self, relative};
use crate::daemon::control::{DaemonInfo, is_running};
use crate::daemon::listen::watching;
use crate::failure::{Context, Result};
use crate::output::{self, say};
use crate::records::Records;
use crate::view::{Selection, SessionView, Time};

const MOST_TROUBLES_SHOWN: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report<'a> {
    running: bool,
    pid: Option<u32>,
    started_at: Option<Time>,
    home: &'a Path,
    log_folder: Option<PathBuf>,
    watching: Vec<Watched>,
    troubles: Vec<Trouble>,
    queued_requests: usize,
    sessions: Vec<SessionView>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Watched {
    source: String,
    repo: String,
    polled_at: Option<Time>,
}

#[derive(Serialize)]
struct Trouble {
    about: String,
    message: String,
    since: Time,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let records = Records::load(home).await?;
    let info = DaemonInfo::read(home);
    let mut troubles = Vec::new();
    let watched = match &info {
        Some(info) => {
            let stored = records.query(Store::troubles).await?.into_iter();
            troubles.extend(stored.map(|one| Trouble {
                about: one.about,
                message: one.message,
                since: Time(one.since),
            }));
            info.watching.clone()
        }
        None => copilotd_config::load(home).map(|loaded| watching(&loaded.config.policy())).unwrap_or_else(|error| {
            troubles.push(Trouble { about: "reading the config".into(), message: error.0, since: Time(clock::now()) });
            Vec::new()
        }),
    };
    let polls = records.query(Store::polls).await?;
    let with_last_poll = |(source, repo): (String, String)| {
        let polled_at = polls.iter().find(|poll| poll.is_of(&source, &repo)).map(|poll| Time(poll.succeeded_at));
        Watched { source, repo, polled_at }
    };
    let report = Report {
        running: is_running(home),
        pid: info.as_ref().map(|info| info.pid),
        started_at: info.as_ref().map(|info| Time(info.started_at)),
        home: home.path(),
        log_folder: info.and_then(|info| info.log_folder),
        watching: watched.into_iter().map(with_last_poll).collect(),
        troubles,
        queued_requests: Mailbox::at(home.requests()).waiting().context(home.requests().display())?.len(),
        sessions: args.selection.apply(&records.sessions),
    };
    if args.json {
        return output::json(&report);
    }
    print_daemon(&report);
    say("");
    args.selection.print(&records.sessions);
    Ok(())
}

fn print_daemon(report: &Report) {
    let daemon = match (report.running, report.pid.zip(report.started_at)) {
        (_, Some((pid, Time(since)))) => format!("running as process {pid}, started {}", relative(since)),
        (true, None) => "starting".into(),
        (false, None) => "not running; start it with `copilotd start`".into(),
    };
    let mut rows = vec![("Daemon", daemon), ("Home", report.home.display().to_string())];
    rows.extend(report.log_folder.iter().map(|folder| ("Logs", folder.display().to_string())));
    rows.extend(report.watching.iter().map(|Watched { source, repo, polled_at }| {
        let polled = polled_at.map_or("not polled yet".into(), |Time(at)| format!("polled {}", relative(at)));
        ("Watching", format!("{source}:{repo}, {polled}"))
    }));
    if report.queued_requests > 0 {
        rows.push(("Queued", format!("requests that wait for the daemon: {}", report.queued_requests)));
    }
    for Trouble { about, message, since } in report.troubles.iter().take(MOST_TROUBLES_SHOWN) {
        rows.push(("Trouble", format!("{about}: {message} (began {})", relative(since.0))));
    }
    if let Some(more @ 1..) = report.troubles.len().checked_sub(MOST_TROUBLES_SHOWN) {
        rows.push(("Trouble", format!("and {more} more, which --json shows")));
    }
    output::table(rows.into_iter().map(|(name, value)| [name.into(), value]));
}
