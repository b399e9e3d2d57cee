//! `status`: prints the daemon's state and the sessions.

use copilotd_config::Home;
use copilotd_service::Result;
use copilotd_service::clock::{JsonTime, relative};
use copilotd_service::daemon::{NO_SECRETS, start_advice};
use copilotd_service::queries::{
    BotView, ControlSessionView, QuotaView, SourceView, StatusReport, WatchedRepo, status,
};

use super::session::list::Args;
use crate::output::sessions::print_list;
use crate::output::{self, BAD, Cell, GOOD, Terminal, WAITING, say};

const MAX_TROUBLES_SHOWN: usize = 10;
const MAX_SESSIONS_SHOWN: usize = 100;
const MAX_REPOSITORIES_SHOWN: usize = 10;

pub async fn execute(home: &Home, args: Args) -> Result {
    let (report, list) = status(home, args.session_filter(MAX_SESSIONS_SHOWN), &Terminal).await?;
    if args.format.json {
        return output::json(&StatusReport { sessions: list.shown, ..report });
    }
    print_daemon(home, &report);
    say("");
    print_list(&list);
    Ok(())
}

fn print_daemon(home: &Home, report: &StatusReport) {
    let daemon = match report.pid.zip(report.started_at) {
        Some((pid, since)) => Cell::styled(format!("running as process {pid}, started {}", relative(since.0)), GOOD),
        None if report.running => "starting".into(),
        None => Cell::styled(start_advice(home), WAITING),
    };
    let mut rows = vec![("Daemon", daemon)];
    rows.extend(report.paused_since.map(|JsonTime(since)| {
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
    if let Some(url) = &report.dashboard {
        rows.push(("Dashboard", format!("{url}, which `copilotd dashboard` opens").into()));
    }
    if let Some(ControlSessionView { status, detail, remote_url, refused }) = &report.control_session {
        let more = remote_url.as_ref().or(detail.as_ref()).map(|more| format!(": {more}")).unwrap_or_default();
        rows.push(("Control", format!("{status}{more}").into()));
        rows.extend(refused.iter().map(|refusal| ("Control", Cell::styled(refusal, WAITING))));
    }
    rows.extend(source_rows(&report.watching, &report.sources));
    match &report.webhooks {
        Some(urls) if urls.is_empty() => rows.push(("Webhooks", Cell::styled(NO_SECRETS, WAITING))),
        urls => rows.extend(urls.iter().flatten().map(|(_, url)| ("Webhooks", url.into()))),
    }
    rows.extend(report.bots.iter().map(|BotView { name, problem, .. }| match problem {
        None => ("Bot", format!("{name}, connected").into()),
        Some(problem) => ("Bot", Cell::styled(format!("{name}, not connected: {problem}"), BAD)),
    }));
    if let Some(version) = &report.staged_update {
        rows.push(("Update", format!("{version} is installed when no daemon runs from this program").into()));
    }
    rows.extend(report.update_problem.iter().map(|problem| ("Update", Cell::styled(problem, WAITING))));
    if report.queued_requests > 0 {
        rows.push(("Queued", format!("requests that wait for the daemon: {}", report.queued_requests).into()));
    }
    rows.extend(report.config_warnings.iter().map(|warning| ("Config", Cell::styled(warning, WAITING))));
    for trouble in report.troubles.iter().take(MAX_TROUBLES_SHOWN) {
        rows.push(("Trouble", Cell::styled(trouble.summary_with_age(), BAD)));
    }
    if let Some(more @ 1..) = report.troubles.len().checked_sub(MAX_TROUBLES_SHOWN) {
        rows.push(("Trouble", format!("and {more} more, which --json shows").into()));
    }
    output::fields(0, rows);
}

fn source_rows(watched: &[WatchedRepo], sources: &[SourceView]) -> Vec<(&'static str, Cell)> {
    let mut rows = Vec::new();
    for source in sources {
        let (name, count) = (&source.name, source.repositories);
        let repos = watched.iter().filter(|one| one.source == *name);
        if count <= MAX_REPOSITORIES_SHOWN {
            rows.extend(repos.map(|WatchedRepo { repo, polled_at, .. }| {
                let polled = polled_at.map_or("not polled yet".into(), |at| format!("polled {}", relative(at.0)));
                ("Watching", format!("{name}:{repo}, {polled}").into())
            }));
        } else {
            let polled = match source.polled_at {
                Some(JsonTime(at)) => format!("the stalest polled {}", relative(at)),
                None => format!("{} not polled yet", repos.filter(|one| one.polled_at.is_none()).count()),
            };
            rows.push(("Watching", format!("{count} repositories on {name}, {polled}; --json lists them").into()));
        }
        if let Some(sent) = source.requests_in_last_minute {
            let cap = source.requests_per_minute.map(|cap| format!(", of at most {cap}")).unwrap_or_default();
            let sent = format!("{name}: {sent} in the last minute{cap}");
            let held = || Cell::styled(format!("{sent}; polling waits for room, see `requestsPerMinute`"), WAITING);
            rows.push(("Requests", if source.near_cap { held() } else { (&sent).into() }));
        }
        for QuotaView { pool, remaining, limit, resets_at: JsonTime(reset), in_reserve } in &source.quotas {
            let left = format!("{name} {pool}: {remaining} of {limit} left, refilled {}", relative(*reset));
            let slowed = || Cell::styled(format!("{left}; polling is slowed until then"), WAITING);
            rows.push(("Quota", if *in_reserve { slowed() } else { (&left).into() }));
        }
    }
    rows
}
