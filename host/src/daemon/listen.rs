//! Turns what happens outside the daemon into commands for its loop: requests, config edits, and being told to stop.

use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use copilotd_config::{ConfigError, Home};
use copilotd_daemon::{Command, Setup};
use notify::{RecursiveMode, Watcher};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedSender;

use super::control::{DaemonInfo, requested_stop};
use super::wiring::Wiring;
use crate::failure::Result;

const CHECK_INTERVAL: Duration = Duration::from_millis(500);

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

pub struct ConfigWatch {
    pub home: Home,
    pub wiring: Wiring,
    pub info: DaemonInfo,
    pub text: std::result::Result<Option<String>, ConfigError>,
}

impl ConfigWatch {
    pub async fn run(mut self, commands: UnboundedSender<Command>) {
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let text = copilotd_config::read_text(&self.home);
            if text != self.text {
                self.text = text;
                let _ = commands.send(Command::Reconfigure(self.reload().await.map_err(|failure| failure.message)));
            }
        }
    }

    async fn reload(&mut self) -> Result<Setup> {
        let missing = || ConfigError(format!("{} is missing", self.home.config().display()));
        let loaded = copilotd_config::parse(&self.text.clone()?.ok_or_else(missing)?, &self.home)?;
        loaded.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let setup = self.wiring.setup(loaded.config).await?;
        self.info.watching = watching(&setup.policy);
        if let Err(error) = self.info.write(&self.home) {
            tracing::warn!("`status` may list the wrong repositories: {error}");
        }
        Ok(setup)
    }
}

pub fn watching(policy: &copilotd_core::Policy) -> Vec<(String, String)> {
    policy.watched().into_iter().map(|(source, repo)| (source.into(), repo.into())).collect()
}
