//! Puts an edited config in force.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use copilotd_config::{ConfigError, ConfigFiles, Home, LoadedConfig};
use copilotd_core::Backoff;
use copilotd_daemon::{DaemonCommand, DaemonSetup};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::sync::{oneshot, watch};

use super::checks::DaemonMode;
use super::control_session::ControlConfig;
use super::file_watcher::FileWatcher;
use super::instance::{DaemonInfoFile, fingerprint, watching};
use super::webhooks::{WebhookServer, load_sources};
use super::wiring::Wiring;
use super::{chat, precompile};
use crate::dashboard::DashboardServer;
use crate::{Failure, Result};

/// An editor may save in several steps.
const DEBOUNCE_DELAY: Duration = Duration::from_millis(30);
/// For a plugin that could not be loaded.
const PLUGIN_BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(300));

/// Asks for the config to be read now, and takes why it was refused, if it was.
pub type ReloadRequest = oneshot::Sender<std::result::Result<(), String>>;

/// Watches the config's files, and hands each valid edit to the loop, the ports, the chat and the control session.
pub struct ConfigReloader {
    pub home: Home,
    pub scope: DaemonMode,
    pub wiring: Wiring,
    pub has_budgets: bool,
    pub commands: UnboundedSender<DaemonCommand>,
    /// `None` for a daemon that opens no port, whatever the config says.
    pub servers: Option<(WebhookServer, DashboardServer)>,
    pub info_file: Arc<DaemonInfoFile>,
    pub control: watch::Sender<ControlConfig>,
    pub chat: watch::Sender<Arc<copilotd_chat::ChatSettings>>,
    /// `database.url` as it was at the start.
    pub database: Option<serde_json::Value>,
    /// The config's files as they were last read.
    pub files: std::result::Result<ConfigFiles, ConfigError>,
}

impl ConfigReloader {
    pub async fn run(mut self, mut requests: UnboundedReceiver<ReloadRequest>) {
        let mut had_config = self.home.config().exists();
        let (mut attempts, mut loaded_at) = (1, Instant::now());
        let (watched, mut may_have_changed) = (self.watched_files(), true);
        let mut file_watcher =
            FileWatcher::new(move |changed| watched.iter().any(|file| file.file_name() == changed.file_name()));
        loop {
            let pause = PLUGIN_BACKOFF.delay(attempts);
            // Before the files are read, so that no edit falls in between.
            if may_have_changed {
                file_watcher.watch(self.watched_files().iter().filter_map(|file| Some(file.parent()?.into())));
            }
            let request = tokio::select! {
                Some(request) = requests.recv() => Some(request),
                () = tokio::time::sleep(DEBOUNCE_DELAY), if may_have_changed => None,
                has_changed = file_watcher.wait(), if !may_have_changed => {
                    may_have_changed = has_changed;
                    if has_changed { continue } else { None }
                }
                () = tokio::time::sleep_until((loaded_at + pause).into()), if self.wiring.broken > 0 => None,
            };
            may_have_changed = false;
            let files = ConfigFiles::read(&self.home);
            if files != self.files || request.is_some() {
                self.files = files;
                had_config |= self.home.config().exists();
                let setup = self.reload(had_config).await.map(Box::new).map_err(|failure| failure.message);
                let outcome = setup.as_ref().map(drop).map_err(String::clone);
                let _ = self.commands.send(DaemonCommand::Reconfigure(setup.map_err(anyhow::Error::msg)));
                self.info_file.update(|info| {
                    info.config_seen = self.files.as_ref().map_or(0, fingerprint);
                    info.config_refused = outcome.clone().err();
                });
                let _ = request.map(|request| request.send(outcome));
                (attempts, loaded_at) = (1, Instant::now());
            } else if self.wiring.broken > 0 && loaded_at.elapsed() >= pause {
                let before = self.wiring.broken;
                if let Ok(setup) = self.reload(had_config).await
                    && self.wiring.broken < before
                {
                    let _ = self.commands.send(DaemonCommand::Reconfigure(Ok(Box::new(setup))));
                }
                (attempts, loaded_at) = (attempts + 1, Instant::now());
            }
        }
    }

    /// The config's files, and what they link to.
    fn watched_files(&self) -> Vec<PathBuf> {
        let files = [self.home.config(), self.home.prompt(), self.home.plugins(), self.home.plugin_index()];
        files.iter().filter_map(|file| dunce::canonicalize(file).ok()).chain(files.clone()).collect()
    }

    async fn reload(&mut self, had_config: bool) -> Result<DaemonSetup> {
        let files = self.files.clone()?;
        if had_config && files.config.is_none() {
            return Err(ConfigError(format!("{} is missing", self.home.config().display())).into());
        }
        let LoadedConfig { config, warnings } = files.parse(&self.home)?;
        if config.database.server() != self.database.as_ref() {
            return Err(Failure::new("`database` has changed, which takes `copilotd stop` and a new start"));
        }
        precompile::plugins_of(&config, &self.wiring).await;
        // Only to check the bots' settings: the bots that are connected keep theirs.
        let bots = chat::bots(&self.home, &config, &mut self.wiring.catalogue).await?;
        let setup = self.wiring.setup(&self.scope.narrow(&config)).await?;
        if let Some((webhooks, dashboard)) = &mut self.servers {
            let sources = load_sources(&self.home, &config, &mut self.wiring).await?;
            let endpoint = webhooks.reconfigure(&config, sources).await?;
            self.info_file.update(|info| info.webhooks = endpoint);
            let address = dashboard.reconfigure(&config, &setup).await?;
            self.info_file.update(|info| info.dashboard = address);
        }
        let plugins = self.wiring.plugin_states(&config, &setup.policy).await;
        self.wiring.enable_caches_and_budgets(self.has_budgets);
        let (settings, missing) = chat::settings(&self.home, &config).await;
        warnings.iter().chain(&missing).for_each(|warning| tracing::warn!("{warning}"));
        self.wiring.find_secrets(&setup).await;
        self.info_file.update(|info| {
            (info.watching, info.plugins) = (watching(&setup.policy), plugins);
            for bot in bots.ready {
                info.bots.entry(bot.key()).or_insert(Some("it is new, so restart the daemon".into()));
            }
        });
        self.control.send_replace(ControlConfig::of(&config));
        self.chat.send_replace(settings);
        Ok(setup)
    }
}
