//! What all bots and rooms share.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use copilotd_agent::copilot::{CopilotServer, LOGIN_VARIABLES, overriding_variables};
use copilotd_config::chat::{self, ChannelConfig};
use copilotd_config::{Config, Home};
use copilotd_core::ports::chat::Message;
use copilotd_core::text::{checksum, redacted};
use copilotd_permissions::PermissionPolicy;
use copilotd_runner::{CHAT_VARIABLE, SESSION_VARIABLE};
use copilotd_store::Store;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio::process::Command;
use tokio::sync::watch;

use crate::bot::Bot;
use crate::records::{
    ALL_CHANNELS, BotFolders, ChannelRecord, ProjectChannel, RecordCache, ReplayCursor, ResolvedHandles, SessionThread,
};
use crate::util::now;

const COPILOT_SECRET_VARIABLES: [&str; 3] =
    ["COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_API_KEY", "COPILOT_PROVIDER_BEARER_TOKEN"];

/// The config, with the secrets that it refers to.
pub struct ChatSettings {
    pub config: Config,
    /// Keyed by provider, and then by Copilot's name for the secret.
    pub provider_secrets: BTreeMap<String, Map<String, Value>>,
}

/// What the chat needs from the daemon.
#[async_trait]
pub trait ChatHost: Send + Sync {
    /// Reads the config now. On success, the new [`ChatSettings`] have been sent.
    async fn reload(&self) -> Result<()>;
    /// Records a bot's state for `status`. `None` means that the bot is connected.
    fn report(&self, bot: &str, problem: Option<String>);
}

/// The chat's bots, settings and records, and the Copilot process that holds all conversations.
pub struct Chat {
    pub(crate) home: Home,
    pub(crate) store: Store,
    pub(crate) host: Box<dyn ChatHost>,
    pub(crate) bots: Vec<Arc<Bot>>,
    pub(crate) settings: watch::Receiver<Arc<ChatSettings>>,
    /// The settings that the bots were connected with.
    pub(crate) started_with: Arc<ChatSettings>,
    /// The settings that `!reload config` compares with.
    pub(crate) last_reported: Mutex<Arc<ChatSettings>>,
    pub(crate) channel_records: RecordCache<ChannelRecord>,
    pub(crate) projects: RecordCache<ProjectChannel>,
    pub(crate) folders: RecordCache<BotFolders>,
    pub(crate) cursors: RecordCache<ReplayCursor>,
    pub(crate) handles: RecordCache<ResolvedHandles>,
    pub(crate) threads: RecordCache<SessionThread>,
    copilot: tokio::sync::Mutex<Option<CopilotServer>>,
}

/// The permissions that the config alone gives an agent that works in `folder`.
pub fn configured_policy(home: &Home, config: &Config, folder: &Path, is_yolo: bool) -> PermissionPolicy {
    PermissionPolicy {
        config: config.chat.rules.clone(),
        remembered: Vec::new(),
        is_yolo,
        workspace: folder.into(),
        user_home: std::env::home_dir().unwrap_or_default(),
        protected: [home.protected(), config.secret_files(&home.config_folder())].concat(),
    }
}

impl Chat {
    pub async fn load(
        home: Home,
        store: Store,
        bots: Vec<Bot>,
        settings: watch::Receiver<Arc<ChatSettings>>,
        host: Box<dyn ChatHost>,
    ) -> copilotd_store::Result<Chat> {
        let started_with = settings.borrow().clone();
        let chat = Chat {
            bots: bots.into_iter().map(Arc::new).collect(),
            last_reported: Mutex::new(started_with.clone()),
            channel_records: RecordCache::load(&store).await?,
            projects: RecordCache::load(&store).await?,
            folders: RecordCache::load(&store).await?,
            cursors: RecordCache::load(&store).await?,
            handles: RecordCache::load(&store).await?,
            threads: RecordCache::load(&store).await?,
            copilot: tokio::sync::Mutex::default(),
            home,
            store,
            host,
            settings,
            started_with,
        };
        for bot in chat.bots.iter().filter(|bot| chat.cursors.find(&bot.key()).is_none()) {
            chat.cursors.update(&bot.key(), |new| *new = ReplayCursor { since: now(), received_until: now() }).await;
        }
        Ok(chat)
    }

    pub(crate) fn settings(&self) -> Arc<ChatSettings> {
        self.settings.borrow().clone()
    }

    /// `None` once the bot has been taken out of the config.
    pub(crate) fn config_of(&self, bot: &Bot) -> Option<chat::BotConfig> {
        self.settings().config.chat.platforms.get(&bot.platform)?.bots.get(&bot.name).cloned()
    }

    pub(crate) fn is_admin(&self, bot: &Bot) -> bool {
        self.config_of(bot).is_some_and(|bot| bot.admin)
    }

    /// The bot's channels in the config, and then its project channels that the config does not list.
    pub(crate) fn channels_of(&self, bot: &Bot) -> Vec<ChannelConfig> {
        let configured = &self.settings().config.chat.channels;
        let is_new = |project: &ChannelConfig| {
            configured.iter().all(|known| (&known.platform, &known.id) != (&project.platform, &project.id))
        };
        let projects = self.projects.all().into_values().map(|project| project.0).filter(is_new);
        let all = configured.iter().cloned().chain(projects);
        all.filter(|channel| channel.platform == bot.platform && channel.bot == bot.name).collect()
    }

    pub(crate) fn channel(&self, bot: &Bot, id: &str) -> Option<ChannelConfig> {
        self.channels_of(bot).into_iter().find(|channel| channel.id == id)
    }

    /// Whether the bot answers in this message's channel.
    pub(crate) fn serves(&self, bot: &Bot, message: &Message) -> bool {
        message.is_direct || self.channel(bot, &message.place.channel).is_some()
    }

    pub(crate) fn workspace(&self, bot: &Bot) -> PathBuf {
        self.folders.get(&bot.name).workspace.unwrap_or_else(|| self.home.workspaces().join(&bot.name))
    }

    /// The configured policy, plus the folders granted to the bot and the rules remembered for all channels.
    pub(crate) fn policy_of(&self, bot: &Bot, folder: &Path, is_yolo: bool) -> PermissionPolicy {
        let mut policy = configured_policy(&self.home, &self.settings().config, folder, is_yolo);
        policy.config.allow_paths.extend(self.folders.get(&bot.name).granted);
        policy.remembered = self.channel_records.get(ALL_CHANNELS).rules;
        policy
    }

    pub(crate) fn without_secrets(&self, text: &str) -> String {
        let settings = self.settings();
        let keys = settings.provider_secrets.values().flat_map(Map::values).filter_map(Value::as_str);
        let variables =
            settings.config.secret_variables().into_iter().chain(COPILOT_SECRET_VARIABLES.map(String::from));
        let keys = keys.map(String::from).chain(variables.filter_map(|name| std::env::var(name).ok()));
        // A short key, as local models take, could be any word.
        let keys = keys.filter(|key| key.len() >= 16);
        redacted(text, &self.bots.iter().flat_map(|bot| bot.api.secrets()).chain(keys).collect::<Vec<_>>())
    }

    /// Prepares a child process: removes all tokens but Copilot's own, and marks it as not the operator's.
    pub(crate) fn confine(&self, command: &mut Command) {
        for settings in [&self.settings(), &self.started_with] {
            let secrets = settings.config.secret_variables();
            for name in secrets.iter().filter(|name| !LOGIN_VARIABLES.contains(&name.as_str())) {
                command.env_remove(name);
            }
        }
        // This variable would approve everything before the rules were asked.
        command.env_remove("COPILOT_ALLOW_ALL");
        command.env_remove(SESSION_VARIABLE).env(Home::VARIABLE, self.home.path()).env(CHAT_VARIABLE, self.home.path());
    }

    /// Fails with the next step once today's budget is spent.
    pub(crate) async fn require_budget(&self) -> Result<()> {
        let (spent, budget) =
            (self.store.admission_state(now()).await?.spend_today, self.settings().config.daily_budget());
        let Some(exhausted) = spent.exhausted_for_chat(&budget) else { return Ok(()) };
        anyhow::bail!("The budget {}. Raise `{}`, or wait for midnight UTC.", exhausted.description(), exhausted.key())
    }

    /// The Copilot process. It starts on first use, and again after a crash.
    pub(crate) async fn copilot(&self) -> Result<CopilotServer> {
        let mut running = self.copilot.lock().await;
        if let Some(server) = running.as_ref().filter(|server| server.is_alive()) {
            return Ok(server.clone());
        }
        let mut command = CopilotServer::command();
        self.confine(&mut command);
        overriding_variables().await.iter().fold(&mut command, Command::env_remove);
        let server = CopilotServer::start_marked(command, &self.process_marker()).await?;
        Ok(running.insert(server).clone())
    }

    /// Marks the Copilot process and all that it starts, so that they can be ended.
    pub(crate) fn process_marker(&self) -> String {
        format!("chat-{}", checksum(&self.home.path().to_string_lossy()))
    }
}
