//! Turns what happens outside the daemon into commands for its loop: requests, config edits, and being told to stop.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io};

use copilotd_config::{ConfigError, Files, Home};
use copilotd_daemon::{Command, Setup};
use notify::{RecursiveMode, Watcher};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::{Notify, oneshot, watch};

use super::chat;
use super::checks::Scope;
use super::control_session::Wish;
use super::instance::{Bulletin, fingerprint, requested_stop, watching};
use super::wiring::Wiring;
use crate::failure::Result;

const CHECK_INTERVAL: Duration = Duration::from_millis(500);
/// For a plugin that could not be loaded.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(300);

/// The first interrupt stops the runs too. A second one leaves them to wind down by themselves.
pub fn for_signals(commands: UnboundedSender<Command>) -> io::Result<()> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    tokio::spawn(async move {
        for keep_runs in [false, true] {
            tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
            tracing::info!("stopping");
            let _ = commands.send(Command::Stop { keep_runs });
        }
        std::process::exit(1);
    });
    Ok(())
}

pub fn for_requests(home: Home, commands: UnboundedSender<Command>) -> io::Result<()> {
    fs::create_dir_all(home.requests())?;
    let doorbell = Arc::new(Notify::new());
    let ring = doorbell.clone();
    let watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        // The daemon's own reading must not wake it.
        if !event.is_ok_and(|event| event.kind.is_access()) {
            ring.notify_one();
        }
    });
    let watcher =
        watcher.and_then(|mut watcher| watcher.watch(&home.requests(), RecursiveMode::NonRecursive).map(|()| watcher));
    let watcher = watcher.inspect_err(|error| tracing::warn!("requests will be noticed a second late: {error}"));
    tokio::spawn(async move {
        let (_watcher, mut obeyed) = (watcher, None);
        loop {
            if tokio::time::timeout(CHECK_INTERVAL, doorbell.notified()).await.is_ok() {
                let _ = commands.send(Command::Wake);
            }
            if let Some(keep_runs) = requested_stop(&home).filter(|keep_runs| obeyed != Some(*keep_runs)) {
                obeyed = Some(keep_runs);
                tracing::info!("stopping");
                let _ = commands.send(Command::Stop { keep_runs });
            }
        }
    });
    Ok(())
}

/// Asks for the config to be read now, and takes the outcome.
pub type ReloadRequest = oneshot::Sender<std::result::Result<(), String>>;

pub struct ConfigWatch {
    pub home: Home,
    pub scope: Scope,
    pub wiring: Wiring,
    pub bulletin: Arc<Bulletin>,
    pub control: watch::Sender<Wish>,
    pub chat: watch::Sender<Arc<copilotd_chat::Settings>>,
    /// As last read.
    pub files: std::result::Result<Files, ConfigError>,
}

impl ConfigWatch {
    pub async fn run(mut self, commands: UnboundedSender<Command>, mut requests: UnboundedReceiver<ReloadRequest>) {
        let mut had_config = self.home.config().exists();
        let (mut pause, mut loaded_at) = (FIRST_RETRY, Instant::now());
        loop {
            let request = tokio::select! {
                Some(request) = requests.recv() => Some(request),
                () = tokio::time::sleep(CHECK_INTERVAL) => None,
            };
            let files = Files::read(&self.home);
            if files != self.files || request.is_some() {
                self.files = files;
                had_config |= self.home.config().exists();
                let setup = self.reload(had_config).await.map(Box::new).map_err(|failure| failure.message);
                let outcome = setup.as_ref().map(drop).map_err(String::clone);
                let _ = commands.send(Command::Reconfigure(setup));
                self.bulletin.update(|info| info.config_seen = self.files.as_ref().map_or(0, fingerprint));
                let _ = request.map(|request| request.send(outcome));
                (pause, loaded_at) = (FIRST_RETRY, Instant::now());
            } else if self.wiring.broken > 0 && loaded_at.elapsed() >= pause {
                let before = self.wiring.broken;
                if let Ok(setup) = self.reload(had_config).await
                    && self.wiring.broken < before
                {
                    let _ = commands.send(Command::Reconfigure(Ok(Box::new(setup))));
                }
                (pause, loaded_at) = ((pause * 2).min(LONGEST_RETRY), Instant::now());
            }
        }
    }

    async fn reload(&mut self, had_config: bool) -> Result<Setup> {
        let files = self.files.clone()?;
        if had_config && files.config.is_none() {
            return Err(ConfigError(format!("{} is missing", self.home.config().display())).into());
        }
        let loaded = files.parse(&self.home)?;
        // Only to check their settings: the bots that are connected keep theirs.
        let bots = chat::bots(&self.home, &loaded.config, &mut self.wiring.catalogue).await?;
        let setup = self.wiring.setup(&self.scope.narrow(&loaded.config)).await?;
        let (settings, missing) = chat::settings(&self.home, &loaded.config).await;
        loaded.warnings.iter().chain(&missing).for_each(|warning| tracing::warn!("{warning}"));
        self.wiring.find_secrets(&setup).await;
        self.bulletin.update(|info| {
            info.watching = watching(&setup.policy);
            for bot in bots.ready {
                info.bots.entry(bot.key()).or_insert(Some("it is new, so restart the daemon".into()));
            }
        });
        self.control.send_replace(Wish::of(&loaded.config));
        self.chat.send_replace(settings);
        Ok(setup)
    }
}
