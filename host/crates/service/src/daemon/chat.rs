//! Puts the chat together: whose config it uses, its bots, and its way back to the daemon.

use std::sync::Arc;

use async_trait::async_trait;
use copilotd_chat::{Bot, Chat, ChatHost, ChatSettings};
use copilotd_config::{Config, Home};
use copilotd_migrate::bridge;
use copilotd_plugins::{PluginCatalogue, PluginSetupError, read_secret};
use copilotd_store::Store;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinHandle;

use super::instance::{DaemonInfo, DaemonInfoFile};
use super::reload::ReloadRequest;
use crate::database::unusable;
use crate::{Context, Failure, Reporter, Result};

/// The config's bots, not yet connected.
#[derive(Default)]
pub struct LoadedBots {
    pub ready: Vec<Bot>,
    /// The key of each bot whose plugin cannot be loaded, and why.
    pub broken: Vec<(String, String)>,
}

/// The running chat.
pub struct ChatTask {
    stop: oneshot::Sender<()>,
    task: JoinHandle<()>,
}

/// All that the chat needs beside its bots, and its way back to the daemon.
#[derive(Clone)]
pub struct ChatContext {
    pub home: Home,
    pub store: Store,
    pub settings: watch::Receiver<Arc<ChatSettings>>,
    pub info_file: Arc<DaemonInfoFile>,
    pub reloads: mpsc::UnboundedSender<ReloadRequest>,
}

/// `home` with the config of copilot-bridge in place of its own, if there is one.
pub fn with_bridge_config(home: &Home) -> Result<Home> {
    match bridge::find_config() {
        Some(file) if !file.exists() => {
            Err(Failure::new(format!("{} names {}, which does not exist", bridge::CONFIG_VARIABLE, file.display()))
                .hint("correct it, or unset it"))
        }
        file => Ok(home.with_bridge_config(file.filter(|file| *file != home.config()))),
    }
}

/// The running daemon's config, or else our own if that says anything about chat, or else the bridge's.
pub fn current_home(home: &Home) -> Result<Home> {
    match DaemonInfo::read(home) {
        Some(info) => Ok(home.with_bridge_config(info.bridge_config)),
        None if copilotd_config::load(home)?.config.chat != Default::default() => Ok(home.clone()),
        None => with_bridge_config(home),
    }
}

/// How to start a daemon that is not running.
pub fn start_advice(home: &Home) -> String {
    let has_rules = copilotd_config::load(home).is_ok_and(|loaded| loaded.config.has_rules());
    let is_for_bridge = !has_rules && current_home(home).is_ok_and(|home| home.bridge_config().is_some());
    format!("not running; start it with `copilotd {}`", if is_for_bridge { "chat run" } else { "start" })
}

pub async fn bots(home: &Home, config: &Config, catalogue: &mut PluginCatalogue) -> Result<LoadedBots> {
    let mut bots = LoadedBots::default();
    for (on, name, bot) in config.chat.bots() {
        let platform = &config.chat.platforms[on];
        let plugin = catalogue.named(&platform.plugin, &config.installed).await.map_err(PluginSetupError::Broken);
        match async { plugin?.into_chat(platform.settings_of(bot), &home.config_folder()).await }.await {
            Ok(api) => bots.ready.push(Bot::new(on.clone(), name.clone(), Arc::new(api))),
            Err(PluginSetupError::Broken(why)) => bots.broken.push((format!("{on}/{name}"), format!("{why:#}"))),
            Err(PluginSetupError::Settings(problem)) => {
                let place = copilotd_config::locate(home, &["platforms", on]);
                return Err(Failure::new(format!("the bot `{on}/{name}`: {problem}"))
                    .hint(format!("correct it under `platforms` in {place}")));
            }
        }
    }
    Ok(bots)
}

/// Reads the providers' secrets. Also returns a warning for each secret that is missing.
pub async fn settings(home: &Home, config: &Config) -> (Arc<ChatSettings>, Vec<String>) {
    let mut settings = ChatSettings { config: config.clone(), provider_secrets: Default::default() };
    let mut missing = Vec::new();
    for (name, provider) in &config.chat.providers {
        for (key, place) in provider.secrets(&home.config_folder()).unwrap_or_default() {
            if let Some(secret) = read_secret(&place).await {
                settings.provider_secrets.entry(name.clone()).or_default().insert(key.into(), secret.into());
            } else {
                missing.push(format!("{place} gave no `{key}` for the provider `{name}`"));
            }
        }
    }
    (Arc::new(settings), missing)
}

pub async fn import_from_bridge(home: &Home, store: &Store, config: &Config, reporter: &dyn Reporter) -> Result {
    let database = Home::bridge_folder().join("state.db");
    if home.bridge_config().is_some() {
        let notes = copilotd_chat::import::once(store, &database, config).await;
        let notes = notes.map_err(|error| format!("{} cannot be imported: {error}", database.display()));
        let notes = notes.or_hint("restore it, or move it away to start without it; it was left as it is")?;
        notes.iter().for_each(|note| reporter.say(note));
    }
    Ok(())
}

impl ChatContext {
    pub async fn load(&self, bots: Vec<Bot>) -> copilotd_store::Result<Chat> {
        Chat::load(self.home.clone(), self.store.clone(), bots, self.settings.clone(), Box::new(self.clone())).await
    }
}

impl ChatTask {
    /// `member` is `None` for a daemon that has its database to itself.
    pub async fn start(context: ChatContext, bots: Vec<Bot>, member: Option<String>) -> Result<ChatTask> {
        let (stop, stopped) = oneshot::channel();
        let task = match member {
            Some(member) => tokio::spawn(super::bot_leases::serve(context, bots, member, stopped)),
            None => tokio::spawn(context.load(bots).await.map_err(unusable(context.store.location()))?.serve(stopped)),
        };
        Ok(ChatTask { stop, task })
    }

    pub async fn stop(self) {
        drop(self.stop);
        let _ = self.task.await;
    }
}

#[async_trait]
impl ChatHost for ChatContext {
    async fn reload(&self) -> anyhow::Result<()> {
        let (request, outcome) = oneshot::channel();
        let _ = self.reloads.send(request);
        outcome.await.unwrap_or(Err("the daemon is stopping".into())).map_err(anyhow::Error::msg)
    }

    fn report(&self, bot: &str, problem: Option<String>) {
        self.info_file.update(|info| drop(info.bots.insert(bot.into(), problem)));
    }
}
