//! The daemon's life, from its checks to its exit.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use copilotd_config::Home;
use copilotd_core::ports::{RunState, Runner};
use copilotd_core::{MachineIdentity, RetryCause, RunId, SessionState};
use copilotd_daemon::{DaemonCommand, ExitReport, LoopOptions};
use copilotd_store::mailbox::Mailbox;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::chat::{self, ChatContext, ChatTask, LoadedBots};
use super::checks::{CheckedSetup, DaemonMode, check_locally, require_sandbox};
use super::control_session::{self, ControlConfig, ControlState, ControlSupervisor};
use super::instance::{self, DaemonInfo, DaemonInfoFile, DaemonLock};
use super::reload::ConfigReloader;
use super::webhooks::WebhookServer;
use super::{signals, wiring};
use crate::clock::{self, SystemClock, wait_for};
use crate::dashboard::DashboardServer;
use crate::database::{self, unusable};
use crate::queries::Queries;
use crate::update::{self, Updater};
use crate::{Context, Failure, Reporter, Result, logs};

const STOP_TIMEOUT: Duration = Duration::from_secs(60);
/// How long after the start its memory is given back, and then how often that of later work.
const FIRST_MEMORY_RELEASE: Duration = Duration::from_secs(15);
const MEMORY_RELEASE_INTERVAL: Duration = Duration::from_secs(10 * 60);

/// The flags that concern the daemon's process, where [`LoopOptions`] has those for its loop.
#[derive(Default)]
pub struct ProcessOptions {
    pub log_folder: Option<PathBuf>,
    pub keep_runs: bool,
    pub disable_self_updates: bool,
}

/// Runs the daemon until it is stopped.
pub async fn serve(
    home: &Home,
    scope: DaemonMode,
    options: LoopOptions,
    process: ProcessOptions,
    reporter: &dyn Reporter,
) -> Result {
    let ProcessOptions { log_folder, keep_runs, disable_self_updates } = process;
    let CheckedSetup { mut wiring, mut setup, files, config, bots, webhook_sources, logins, .. } =
        check_before_start(home, scope, reporter).await?;
    // On a warm start the login checks run beside the first polls, and a failure then stops the daemon.
    let later_checks = match logins.is_warm_start() && !options.once {
        true => Some(logins),
        false => logins.run().await.map(|()| None)?,
    };
    let _lock = DaemonLock::acquire(home).await?;
    let server = config.database.server().cloned();
    let store = database::open(&database::resolve(home, server.as_ref()).await?).await?;
    Queries::of_store(home, &store).import_and_read_sessions(reporter).await?;
    if store.is_shared() {
        database::require_nothing_left_behind(home, &store).await?;
        wiring.join_fleet(&mut setup, store.location())?;
    }
    let member = wiring.member.clone();
    chat::import_from_bridge(home, &store, &config, reporter).await?;
    let log_folder = log_folder.unwrap_or_else(|| logs::new_daemon_folder(home));
    logs::delete_expired(home);
    logs::start_daemon_log(log_folder.clone());
    reporter.say(&format!("Logs: {}", log_folder.display()));
    let updater = Updater::start(home, !options.once && !disable_self_updates);

    let (commands, received) = mpsc::unbounded_channel();
    signals::stop_on_interrupt(commands.clone(), keep_runs).context("signals cannot be handled")?;
    signals::wake_on_requests(home.clone(), commands.clone()).context(home.requests().display())?;
    let has_budgets = options.interval.is_none();
    wiring.enable_caches_and_budgets(has_budgets);
    // `run --once` and `chat run` have no webhooks, dashboard or control session.
    let is_full_daemon = !options.once && scope == DaemonMode::Everything;
    let failures = wiring.catalogue.failures();
    let mut servers = is_full_daemon.then(|| {
        (WebhookServer::new(commands.clone()), DashboardServer::new(home, &store, failures, commands.clone()))
    });
    let (webhooks, dashboard) = match &mut servers {
        Some((webhooks, dashboard)) => {
            (webhooks.reconfigure(&config, webhook_sources).await?, dashboard.reconfigure(&config, &setup).await?)
        }
        None => (None, None),
    };
    let watching = instance::watching(&setup.policy);
    for (source, repo) in &watching {
        tracing::info!("watching {source}:{repo}");
    }

    let LoadedBots { ready, broken } = if options.once { LoadedBots::default() } else { bots };
    let connecting = ready.iter().map(|bot| (bot.key(), "connecting".into()));
    let info = DaemonInfo {
        pid: std::process::id(),
        version: Some(env!("CARGO_PKG_VERSION").into()),
        started_at: clock::now(),
        log_folder,
        watching,
        webhooks,
        dashboard,
        plugins: wiring.plugin_states(&config, &setup.policy).await,
        implicit: wiring.implicit.clone(),
        control: if is_full_daemon { ControlState::Starting } else { ControlState::Off },
        config_seen: instance::fingerprint(&files),
        config_refused: None,
        bridge_config: home.bridge_config().map(PathBuf::from),
        database: server.clone(),
        bots: connecting.chain(broken).map(|(bot, problem)| (bot, Some(problem))).collect(),
    };
    let info_file = Arc::new(DaemonInfoFile::create(home, info).context(home.daemon_info().display())?);
    let runner = wiring::runner(home)?;
    let (control, control_config) = watch::channel(ControlConfig::of(&config));
    let supervisor = ControlSupervisor::new(home, runner.clone(), wiring.machine.id.clone());
    let supervising = is_full_daemon.then(|| tokio::spawn(supervisor.run(control_config, info_file.clone())));
    let (settings, missing_secrets) = chat::settings(home, &config).await;
    missing_secrets.iter().for_each(|warning| reporter.warn(warning));
    let (chat, (reloads, reload_requests)) = (watch::Sender::new(settings), mpsc::unbounded_channel());
    let context = ChatContext {
        home: home.clone(),
        store: store.clone(),
        settings: chat.subscribe(),
        info_file: info_file.clone(),
        reloads,
    };
    let chatting = if ready.is_empty() { None } else { Some(ChatTask::start(context, ready, member.clone()).await?) };
    let reloading = ConfigReloader {
        home: home.clone(),
        scope,
        wiring,
        has_budgets,
        commands: commands.clone(),
        servers,
        info_file,
        control,
        chat,
        database: server,
        files: Ok(files),
    };
    let reloading = tokio::spawn(reloading.run(reload_requests));
    tokio::spawn(release_memory());
    let mut checking = JoinSet::new();
    if let Some(checks) = later_checks {
        checking.spawn(async move {
            checks.run().await.inspect_err(|_| drop(commands.send(DaemonCommand::Stop { keep_runs: true })))
        });
    }

    let machine = copilotd_daemon::DaemonEnvironment {
        store: store.clone(),
        mailbox: Mailbox::at(home.requests()),
        location: format!("{}:{}", setup.policy.machine.name, home.path().display()),
        runner: Arc::new(runner),
        clock: Arc::new(SystemClock),
        new_id: || uuid::Uuid::new_v4().to_string(),
    };
    let outcome = match scope {
        DaemonMode::Everything => copilotd_daemon::run(machine, setup, options, received).await,
        DaemonMode::Chat => copilotd_daemon::stand_by(machine, received).await,
    };
    if let Some(chatting) = chatting {
        chatting.stop().await;
    }
    let ExitReport { troubles, stopped_runs } = outcome.map_err(unusable(store.location()))?;
    reloading.abort();
    if let Some(supervising) = supervising {
        let _ = supervising.await;
    }
    if stopped_runs {
        stop_runs(home, control_session::run(home).as_slice()).await?;
    }
    let mut sessions = match store.sessions().await {
        Err(error) if store.is_shared() && error.is_transient() => Vec::new(),
        sessions => sessions.map_err(unusable(store.location()))?,
    };
    sessions.retain(|session| member.is_none() || session.owner.machine == member);
    store.close().await;
    // Under the daemon's lock, so that the update is done when `stop` returns.
    if let Some(updater) = updater {
        updater.finish().await;
    }
    checking.abort_all();
    if let Some(Ok(Err(failure))) = checking.join_next().await {
        return Err(failure);
    }
    match sessions.iter().filter(|session| session.live_run().is_some()).count() {
        0 => tracing::info!("stopped"),
        runs => tracing::info!("stopped; {runs} of its runs may carry on, and the next start adopts them"),
    }
    let troubles = troubles.iter().map(|trouble| format!("{}: {}", trouble.about, trouble.message));
    let failed_launches = sessions.iter().filter_map(|session| match &session.state {
        SessionState::Retrying { cause: RetryCause::LaunchFailed, detail, .. } => {
            Some(format!("{}: {detail}", session.key))
        }
        _ => None,
    });
    troubles.chain(failed_launches).next().filter(|_| options.once).map_or(Ok(()), |problem| Err(Failure::new(problem)))
}

async fn release_memory() {
    tokio::time::sleep(FIRST_MEMORY_RELEASE).await;
    loop {
        copilotd_system::memory::release_unused();
        tokio::time::sleep(MEMORY_RELEASE_INTERVAL).await;
    }
}

pub async fn check_before_start(home: &Home, scope: DaemonMode, reporter: &dyn Reporter) -> Result<CheckedSetup> {
    instance::require_no_daemon(home, reporter).await?;
    instance::require_no_predecessor(home)?;
    update::install_staged(reporter).await?;
    let checked = check_and_announce(home, copilotd_config::this_machine()?, scope, reporter).await?;
    if checked.setup.policy.rules.iter().any(|rule| rule.sandbox.is_enabled) {
        require_sandbox()?;
    }
    Ok(checked)
}

pub async fn check_and_announce(
    home: &Home,
    machine: MachineIdentity,
    scope: DaemonMode,
    reporter: &dyn Reporter,
) -> Result<CheckedSetup> {
    let checked = check_locally(home, machine, scope).await?;
    checked.warnings.iter().for_each(|warning| reporter.warn(warning));
    checked.wiring.implicit.iter().for_each(|implicit| reporter.say(&implicit.announcement()));
    Ok(checked)
}

/// The caller must hold the daemon's lock. Returns how many of the runs were alive.
pub async fn stop_runs(home: &Home, runs: &[RunId]) -> Result<usize> {
    let runner = wiring::runner(home)?;
    let mut alive = Vec::new();
    for run in runs {
        if runner.check(run).await? == RunState::Alive {
            runner.stop(run).await?;
            alive.push(run);
        }
    }
    for run in &alive {
        let ended = wait_for(STOP_TIMEOUT, async || {
            runner.check(run).await.map(|state| (state != RunState::Alive).then_some(()))
        });
        ended.await?.ok_or("a run could not be stopped").or_hint("`copilotd session info` shows its processes")?;
    }
    Ok(alive.len())
}
