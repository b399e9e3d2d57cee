use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use copilotd_config::{Home, Machine};
use copilotd_runner::Refusal;
use copilotd_store::mailbox::Mailbox;
use serde::Serialize;

use crate::clock::{self, relative};
use crate::daemon::chat::start_advice;
use crate::daemon::control_session::{self, ControlState};
use crate::daemon::instance::{DaemonInfo, is_running, watching};
use crate::daemon::webhooks::{Listening, NO_SECRETS};
use crate::failure::{Context, Result};
use crate::freshness::{self, SourceView, Watched};
use crate::output::{self, BAD, Cell, GOOD, WAITING, say};
use crate::selection::Selection;
use crate::update::Installation;
use crate::update::background::LastCheck;
use crate::view::{SessionView, Time, Viewer};

const MOST_TROUBLES_SHOWN: usize = 10;
const MOST_SESSIONS_SHOWN: usize = 100;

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
    paused_since: Option<Time>,
    /// Without its token.
    dashboard: Option<String>,
    home: &'a Path,
    machine_id: Option<String>,
    machine_name: Option<String>,
    /// Without its password.
    database: String,
    /// Its name in the fleet.
    member: Option<String>,
    #[serde(skip)]
    is_in_fleet: bool,
    log_folder: Option<PathBuf>,
    control_session: Option<Control>,
    watching: Vec<Watched>,
    sources: Vec<SourceView>,
    /// By source, where it delivers.
    webhooks: Option<BTreeMap<String, String>>,
    bots: Vec<Bot>,
    troubles: Vec<Trouble>,
    queued_requests: usize,
    staged_update: Option<String>,
    update_problem: Option<String>,
    sessions: Vec<SessionView>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Control {
    status: &'static str,
    detail: Option<String>,
    remote_url: Option<String>,
    refused: Vec<Refusal>,
}

#[derive(Serialize)]
struct Bot {
    name: String,
    connected: bool,
    problem: Option<String>,
}

#[derive(Serialize)]
struct Trouble {
    about: String,
    message: String,
    since: Time,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let info = DaemonInfo::read(home);
    let read = args.selection.read(home, if args.json { usize::MAX } else { MOST_SESSIONS_SHOWN }).await;
    let (records, listing) = read.map_err(|mut failure| {
        if let Some(info) = info.as_ref().filter(|_| failure.is_outage) {
            failure.message += &format!("; the daemon is running as process {}, and waits for it", info.pid);
        }
        failure
    })?;
    let stored = if info.is_some() || records.is_shared() { records.troubles().await? } else { Vec::new() };
    let mut troubles: Vec<_> = stored
        .into_iter()
        .map(|one| Trouble { about: one.about, message: one.message, since: Time(one.since) })
        .collect();
    let watched = match &info {
        Some(info) => info.watching.clone(),
        None => copilotd_config::load(home)
            .map(|loaded| watching(&loaded.config.policy(Machine::default())))
            .unwrap_or_else(|error| {
                troubles.push(Trouble {
                    about: "reading the config".into(),
                    message: error.0,
                    since: Time(clock::now()),
                });
                Vec::new()
            }),
    };
    let health = records.source_health().await?;
    let watched = freshness::watched(watched, &health);
    let (viewer, machine) = (Viewer::new(home, records.brakes().await?)?, Machine::here().ok());
    let staged_update = match Installation::find() {
        Ok(Some(installation)) => installation.staged().await.map(|version| version.to_string()),
        _ => None,
    };
    let report = Report {
        running: is_running(home),
        staged_update,
        update_problem: LastCheck::read(home).problem.filter(|_| info.is_some()),
        pid: info.as_ref().map(|info| info.pid),
        started_at: info.as_ref().map(|info| Time(info.started_at)),
        paused_since: viewer.brakes.paused_since.map(Time),
        dashboard: info.as_ref().and_then(|info| info.dashboard).map(|address| format!("http://{address}/")),
        home: home.path(),
        machine_id: machine.as_ref().map(|machine| machine.id.clone()),
        machine_name: machine.map(|machine| machine.name),
        database: records.location.to_string(),
        member: Machine::stored_member_name(home).filter(|_| records.is_shared()),
        is_in_fleet: records.is_shared(),
        control_session: info.as_ref().map(|info| control(home, &info.control, &viewer)),
        bots: info
            .iter()
            .flat_map(|info| info.bots.clone())
            .map(|(name, problem)| Bot { name, connected: problem.is_none(), problem })
            .collect(),
        sources: freshness::sources(&watched, &health, info.is_some()),
        webhooks: info.as_ref().and_then(|info| info.webhooks.as_ref()).map(webhook_urls),
        log_folder: info.map(|info| info.log_folder),
        watching: watched,
        troubles,
        queued_requests: Mailbox::at(home.requests()).waiting().context(home.requests().display())?.len(),
        sessions: if args.json { listing.views(&viewer) } else { Vec::new() },
    };
    if args.json {
        return output::json(&report);
    }
    print_daemon(home, &report);
    say("");
    listing.print(&viewer);
    Ok(())
}

fn webhook_urls(Listening { address, sources }: &Listening) -> BTreeMap<String, String> {
    sources.iter().map(|source| (source.clone(), format!("http://{address}/webhooks/{source}"))).collect()
}

fn control(home: &Home, state: &ControlState, viewer: &Viewer) -> Control {
    let run = control_session::run(home).filter(|_| *state == ControlState::Running);
    let report = run.and_then(|run| viewer.runner.report(&run));
    let remote_url = report.as_ref().and_then(|report| viewer.remote_url(report));
    let refused = report.iter().flat_map(|report| report.refused.clone()).collect();
    Control {
        refused,
        status: state.name(),
        detail: state.detail().or(report.and_then(|report| report.note)),
        remote_url,
    }
}

fn print_daemon(home: &Home, report: &Report) {
    let daemon = match (report.running, report.pid.zip(report.started_at)) {
        (_, Some((pid, Time(since)))) => {
            Cell::styled(format!("running as process {pid}, started {}", relative(since)), GOOD)
        }
        (true, None) => "starting".into(),
        (false, None) => Cell::styled(start_advice(home), WAITING),
    };
    let mut rows = vec![("Daemon", daemon)];
    rows.extend(report.paused_since.map(|Time(since)| {
        ("Paused", Cell::styled(format!("{}; no new run starts until `copilotd resume`", relative(since)), WAITING))
    }));
    let machine = report.machine_name.as_ref().zip(report.machine_id.as_ref());
    rows.extend(machine.map(|(name, id)| ("Machine", format!("{name}, {id}").into())));
    rows.push(("Home", report.home.display().into()));
    if report.is_in_fleet {
        let name = report.member.as_deref().unwrap_or("not joined");
        rows.push(("Fleet", format!("{name}, on {}; see `copilotd fleet list`", report.database).into()));
    }
    rows.extend(report.log_folder.iter().map(|folder| ("Logs", folder.display().into())));
    rows.extend(
        report.dashboard.iter().map(|url| ("Dashboard", format!("{url}, which `copilotd dashboard` opens").into())),
    );
    if let Some(Control { status, detail, remote_url, refused }) = &report.control_session {
        let more = remote_url.as_ref().or(detail.as_ref()).map(|more| format!(": {more}")).unwrap_or_default();
        rows.push(("Control", format!("{status}{more}").into()));
        rows.extend(refused.iter().map(|refusal| ("Control", Cell::styled(refusal, WAITING))));
    }
    rows.extend(freshness::rows(&report.watching, &report.sources));
    match &report.webhooks {
        Some(urls) if urls.is_empty() => rows.push(("Webhooks", Cell::styled(NO_SECRETS, WAITING))),
        urls => rows.extend(urls.iter().flatten().map(|(_, url)| ("Webhooks", url.into()))),
    }
    rows.extend(report.bots.iter().map(|Bot { name, problem, .. }| match problem {
        None => ("Bot", format!("{name}, connected").into()),
        Some(problem) => ("Bot", Cell::styled(format!("{name}, not connected: {problem}"), BAD)),
    }));
    let staged = report.staged_update.iter();
    rows.extend(
        staged
            .map(|version| ("Update", format!("{version} is installed when no daemon runs from this program").into())),
    );
    rows.extend(report.update_problem.iter().map(|problem| ("Update", Cell::styled(problem, WAITING))));
    if report.queued_requests > 0 {
        rows.push(("Queued", format!("requests that wait for the daemon: {}", report.queued_requests).into()));
    }
    for Trouble { about, message, since } in report.troubles.iter().take(MOST_TROUBLES_SHOWN) {
        rows.push(("Trouble", Cell::styled(format!("{about}: {message} (began {})", relative(since.0)), BAD)));
    }
    if let Some(more @ 1..) = report.troubles.len().checked_sub(MOST_TROUBLES_SHOWN) {
        rows.push(("Trouble", format!("and {more} more, which --json shows").into()));
    }
    output::fields(0, rows);
}
