//! The state of the daemon and of what it watches, for `status`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use copilotd_config::Home;
use copilotd_runner::ProxyRefusal;
use copilotd_store::mailbox::Mailbox;
use schemars::JsonSchema;
use serde::Serialize;

use super::Queries;
use super::session_list::{SessionFilter, SessionList};
use super::session_view::{SessionView, SessionViewer};
use super::sources::{self, SourceView, WatchedRepo};
use crate::clock::{self, JsonTime, relative};
use crate::daemon::control_session::{self, ControlState};
use crate::daemon::instance::{DaemonInfo, is_running, watching};
use crate::daemon::webhooks::WebhookEndpoint;
use crate::update::{InstalledProgram, LastUpdateCheck};
use crate::{Context, Reporter, Result};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StatusReport {
    pub running: bool,
    pub pid: Option<u32>,
    pub started_at: Option<JsonTime>,
    pub paused_since: Option<JsonTime>,
    /// The dashboard's URL, without the token.
    pub dashboard: Option<String>,
    pub home: PathBuf,
    pub machine_id: Option<String>,
    pub machine_name: Option<String>,
    /// The database's file or URL, without the password.
    pub database: String,
    /// This machine's name in the fleet.
    pub member: Option<String>,
    #[serde(skip)]
    pub is_in_fleet: bool,
    pub log_folder: Option<PathBuf>,
    pub control_session: Option<ControlSessionView>,
    pub watching: Vec<WatchedRepo>,
    pub sources: Vec<SourceView>,
    /// The URL that each source is to deliver to.
    pub webhooks: Option<BTreeMap<String, String>>,
    pub bots: Vec<BotView>,
    pub troubles: Vec<TroubleView>,
    pub config_warnings: Vec<String>,
    pub queued_requests: usize,
    pub staged_update: Option<String>,
    pub update_problem: Option<String>,
    pub sessions: Vec<SessionView>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ControlSessionView {
    pub status: &'static str,
    pub detail: Option<String>,
    pub remote_url: Option<String>,
    pub refused: Vec<ProxyRefusal>,
}

#[derive(Serialize, JsonSchema)]
pub struct BotView {
    pub name: String,
    pub connected: bool,
    pub problem: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct TroubleView {
    pub about: String,
    pub message: String,
    pub since: JsonTime,
}

impl From<copilotd_store::Trouble> for TroubleView {
    fn from(trouble: copilotd_store::Trouble) -> TroubleView {
        TroubleView { about: trouble.about, message: trouble.message, since: JsonTime(trouble.since) }
    }
}

impl TroubleView {
    pub fn summary(&self) -> String {
        format!("{}: {}", self.about, self.message)
    }

    pub fn summary_with_age(&self) -> String {
        format!("{} (began {})", self.summary(), relative(self.since.0))
    }
}

/// The report's `sessions` are left empty, for the caller to fill from the list.
pub async fn status(
    home: &Home,
    filter: SessionFilter,
    reporter: &dyn Reporter,
) -> Result<(StatusReport, SessionList)> {
    let info = DaemonInfo::read(home);
    let (queries, list) = Queries::open_with_list(home, filter, reporter).await.map_err(|mut failure| {
        if let Some(info) = info.as_ref().filter(|_| failure.is_outage) {
            failure.message += &format!("; the daemon is running as process {}, and waits for it", info.pid);
        }
        failure
    })?;
    let stored = if info.is_some() || queries.is_shared() { queries.troubles().await? } else { Vec::new() };
    let mut troubles: Vec<_> = stored.into_iter().map(TroubleView::from).collect();
    // A daemon cannot store that its disk is full.
    if let Err(fault) = copilotd_runner::check_disk(home.path()) {
        troubles.push(TroubleView { about: "storing".into(), message: fault.detail, since: JsonTime(clock::now()) });
    }
    if let Some(message) = info.as_ref().and_then(DaemonInfo::version_problem) {
        troubles.push(TroubleView { about: "the daemon".into(), message, since: JsonTime(clock::now()) });
    }
    let daemons_home = info.as_ref().map(|info| home.with_bridge_config(info.bridge_config.clone()));
    let loaded = copilotd_config::load(daemons_home.as_ref().unwrap_or(home));
    let watched = match (&info, &loaded) {
        // A running daemon reports a broken config itself.
        (Some(info), _) => info.watching.clone(),
        (None, Ok(loaded)) => watching(&loaded.config.policy()),
        (None, Err(error)) => {
            let (about, since) = ("reading the config".into(), JsonTime(clock::now()));
            troubles.push(TroubleView { about, message: error.to_string(), since });
            Vec::new()
        }
    };
    let health = queries.source_health().await?;
    let watched = sources::watched(watched, &health);
    let (viewer, machine) = (queries.viewer().await?, copilotd_config::this_machine().ok());
    let staged_update = match InstalledProgram::find() {
        Ok(Some(installation)) => installation.staged().await.map(|version| version.to_string()),
        _ => None,
    };
    let bots = info.iter().flat_map(|info| info.bots.clone());
    let report = StatusReport {
        running: is_running(home),
        staged_update,
        update_problem: LastUpdateCheck::read(home).problem.filter(|_| info.is_some()),
        pid: info.as_ref().map(|info| info.pid),
        started_at: info.as_ref().map(|info| JsonTime(info.started_at)),
        paused_since: viewer.admission.paused_since.map(JsonTime),
        dashboard: info.as_ref().and_then(|info| info.dashboard).map(|address| format!("http://{address}/")),
        home: home.path().into(),
        machine_id: machine.as_ref().map(|machine| machine.id.clone()),
        machine_name: machine.map(|machine| machine.name),
        database: queries.location.to_string(),
        member: home.stored_member_name().filter(|_| queries.is_shared()),
        is_in_fleet: queries.is_shared(),
        control_session: info.as_ref().map(|info| control(home, &info.control, &viewer)),
        bots: bots.map(|(name, problem)| BotView { name, connected: problem.is_none(), problem }).collect(),
        sources: sources::sources(&watched, &health, info.is_some()),
        webhooks: info.as_ref().and_then(|info| info.webhooks.as_ref()).map(webhook_urls),
        log_folder: info.map(|info| info.log_folder),
        watching: watched,
        troubles,
        queued_requests: Mailbox::at(home.requests()).waiting().context(home.requests().display())?.len(),
        config_warnings: loaded.map(|loaded| loaded.warnings).unwrap_or_default(),
        sessions: Vec::new(),
    };
    Ok((report, list))
}

fn webhook_urls(WebhookEndpoint { address, sources }: &WebhookEndpoint) -> BTreeMap<String, String> {
    sources.iter().map(|source| (source.clone(), format!("http://{address}/webhooks/{source}"))).collect()
}

fn control(home: &Home, state: &ControlState, viewer: &SessionViewer) -> ControlSessionView {
    let run = control_session::run(home).filter(|_| *state == ControlState::Running);
    let report = run.and_then(|run| viewer.runner.report(&run));
    let remote_url = report.as_ref().and_then(|report| viewer.remote_url(report));
    let refused = report.iter().flat_map(|report| report.refused.clone()).collect();
    let detail = state.detail().or(report.and_then(|report| report.note));
    ControlSessionView { status: state.name(), detail, remote_url, refused }
}
