//! What all bots and rooms share.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use copilotd_agent::copilot::{LOGIN_VARIABLES, Server};
use copilotd_config::chat::{self, Channel};
use copilotd_config::{Config, Home};
use copilotd_core::text::{checksum, redacted};
use copilotd_permissions::Standing;
use copilotd_runner::{CHAT_VARIABLE, SESSION_VARIABLE};
use copilotd_store::{Result, Store};
use tokio::process::Command;
use tokio::sync::watch;

use crate::records::{EVERYWHERE, Folders, Handles, Listening, Memory, Project, Shelf, Thread};
use crate::room::Door;
use crate::{Bot, Host, Settings, lock, now};

const COPILOTS_SECRETS: [&str; 3] =
    ["COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN"];
const LAST_WORDS: Duration = Duration::from_secs(5);

pub struct Hub {
    pub home: Home,
    pub store: Store,
    pub host: Box<dyn Host>,
    pub bots: Vec<Arc<Bot>>,
    pub settings: watch::Receiver<Arc<Settings>>,
    /// What the bots were connected with.
    pub started_with: Arc<Settings>,
    /// What `!reload config` compares with.
    pub last_reported: Mutex<Arc<Settings>>,
    pub memories: Shelf<Memory>,
    pub projects: Shelf<Project>,
    pub folders: Shelf<Folders>,
    pub listening: Shelf<Listening>,
    pub handles: Shelf<Handles>,
    pub threads: Shelf<Thread>,
    /// By bot and channel.
    pub rooms: Mutex<HashMap<(String, String), Door>>,
    copilot: tokio::sync::Mutex<Option<Server>>,
}

/// What the config alone gives an agent that works in `folder`.
pub fn standing(home: &Home, config: &Config, folder: &Path, is_yolo: bool) -> Standing {
    Standing {
        config: config.chat.rules.clone(),
        remembered: Vec::new(),
        is_yolo,
        workspace: folder.into(),
        user_home: std::env::home_dir().unwrap_or_default(),
        protected: [home.protected(), config.secret_files(&home.config_folder())].concat(),
    }
}

impl Hub {
    pub async fn load(
        home: Home,
        store: Store,
        bots: Vec<Bot>,
        settings: watch::Receiver<Arc<Settings>>,
        host: Box<dyn Host>,
    ) -> Result<Hub> {
        let started_with = settings.borrow().clone();
        let hub = Hub {
            bots: bots.into_iter().map(Arc::new).collect(),
            last_reported: Mutex::new(started_with.clone()),
            memories: Shelf::load(&store).await?,
            projects: Shelf::load(&store).await?,
            folders: Shelf::load(&store).await?,
            listening: Shelf::load(&store).await?,
            handles: Shelf::load(&store).await?,
            threads: Shelf::load(&store).await?,
            rooms: Mutex::default(),
            copilot: tokio::sync::Mutex::default(),
            home,
            store,
            host,
            settings,
            started_with,
        };
        for bot in hub.bots.iter().filter(|bot| hub.listening.find(&bot.key()).is_none()) {
            hub.listening.update(&bot.key(), |new| *new = Listening { since: now(), heard_until: now() }).await;
        }
        Ok(hub)
    }

    pub fn settings(&self) -> Arc<Settings> {
        self.settings.borrow().clone()
    }

    /// `None` once it has been taken out of the config.
    pub fn config_of(&self, bot: &Bot) -> Option<chat::Bot> {
        self.settings().config.chat.platforms.get(&bot.platform)?.bots.get(&bot.name).cloned()
    }

    pub fn is_admin(&self, bot: &Bot) -> bool {
        self.config_of(bot).is_some_and(|bot| bot.admin)
    }

    /// Those of the config, and then the projects that the config says nothing about.
    pub fn channels_of(&self, bot: &Bot) -> Vec<Channel> {
        let configured = &self.settings().config.chat.channels;
        let is_new = |project: &Channel| {
            configured.iter().all(|known| (&known.platform, &known.id) != (&project.platform, &project.id))
        };
        let projects = self.projects.all().into_iter().map(|(_, project)| project.0).filter(is_new);
        configured
            .iter()
            .cloned()
            .chain(projects)
            .filter(|channel| channel.platform == bot.platform && channel.bot == bot.name)
            .collect()
    }

    pub fn channel(&self, bot: &Bot, id: &str) -> Option<Channel> {
        self.channels_of(bot).into_iter().find(|channel| channel.id == id)
    }

    pub fn workspace(&self, bot: &Bot) -> PathBuf {
        self.folders.get(&bot.name).workspace.unwrap_or_else(|| self.home.workspaces().join(&bot.name))
    }

    /// With what has been granted to the bot and remembered for every channel.
    pub fn standing_of(&self, bot: &Bot, folder: &Path, is_yolo: bool) -> Standing {
        let mut standing = standing(&self.home, &self.settings().config, folder, is_yolo);
        standing.config.allow_paths.extend(self.folders.get(&bot.name).granted);
        standing.remembered = self.memories.get(EVERYWHERE).rules;
        standing
    }

    pub fn without_secrets(&self, text: &str) -> String {
        let settings = self.settings();
        let keys =
            settings.provider_secrets.values().flat_map(|secrets| secrets.values().filter_map(|key| key.as_str()));
        let variables = settings.config.secret_variables().into_iter().chain(COPILOTS_SECRETS.map(String::from));
        let keys = keys.map(String::from).chain(variables.filter_map(|name| std::env::var(name).ok()));
        // A short key, as local models take, could be any word.
        let keys = keys.filter(|key| key.len() >= 16);
        redacted(text, &self.bots.iter().flat_map(|bot| bot.api.secrets()).chain(keys).collect::<Vec<_>>())
    }

    /// For Copilot and for hooks: without anyone's tokens but Copilot's own, and marked as no operator's.
    pub fn confine(&self, command: &mut Command) {
        for settings in [&self.settings(), &self.started_with] {
            let secrets = settings.config.secret_variables();
            for name in secrets.iter().filter(|name| !LOGIN_VARIABLES.contains(&name.as_str())) {
                command.env_remove(name);
            }
        }
        // It would approve everything before the rules were asked.
        command.env_remove("COPILOT_ALLOW_ALL");
        command.env_remove(SESSION_VARIABLE).env(Home::VARIABLE, self.home.path()).env(CHAT_VARIABLE, self.home.path());
    }

    /// Started on first use, and again after a crash.
    pub async fn copilot(&self) -> std::result::Result<Server, String> {
        let mut running = self.copilot.lock().await;
        if let Some(server) = running.as_ref().filter(|server| server.is_alive()) {
            return Ok(server.clone());
        }
        let mut command = Server::command();
        self.confine(&mut command);
        Ok(running.insert(Server::start_marked(command, &self.mark()).await?).clone())
    }

    pub async fn close(&self) {
        let doors: Vec<Door> = lock(&self.rooms).drain().map(|(_, door)| door).collect();
        let _ = tokio::time::timeout(LAST_WORDS, futures_util::future::join_all(doors.iter().map(Door::close))).await;
        Server::sweep(&self.mark()).await;
    }

    fn mark(&self) -> String {
        format!("chat-{}", checksum(&self.home.path().to_string_lossy()))
    }
}
