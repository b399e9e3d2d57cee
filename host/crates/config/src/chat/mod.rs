//! The chat's sections, which are those of copilot-bridge. The fields' comments are their descriptions in the schema.

mod normalize;
mod provider;

use std::path::PathBuf;

use copilotd_permissions::PermissionRules;
use indexmap::IndexMap;
pub(crate) use normalize::normalize_chat;
pub use provider::ProviderConfig;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use smart_default::SmartDefault;

use crate::secret::with_secrets_masked;

pub(crate) const CHAT_SECTIONS: [&str; 6] =
    ["platforms", "channels", "defaults", "permissions", "interAgent", "providers"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ChatConfig {
    /// The chat platforms, by name.
    pub platforms: IndexMap<String, PlatformConfig>,
    /// The chat channels that bots serve. Direct messages need no entry.
    pub channels: Vec<ChannelConfig>,
    /// The values for keys that a chat channel leaves out.
    pub defaults: ChatDefaults,
    /// What agents in chat may do without asking, and what they may not do.
    pub permissions: ChatPermissions,
    /// Whether and how bots may ask each other.
    pub inter_agent: InterAgentConfig,
    /// Your own model endpoints for chat, by name.
    pub providers: IndexMap<String, ProviderConfig>,
    /// Whether Copilot compacts long chat conversations in the background. Default: Copilot decides.
    pub infinite_sessions: Option<bool>,
    /// The parsed form of `permissions`.
    #[serde(skip)]
    pub rules: PermissionRules,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PlatformConfig {
    /// The plugin for this platform. Default: the platform's name. Keys that are not listed here are the plugin's
    /// settings, and `botToken` makes a single bot.
    pub plugin: String,
    /// Who may talk to every bot on this platform.
    pub access: Option<AccessConfig>,
    /// The platform's bots, by name.
    pub bots: IndexMap<String, BotConfig>,
    #[serde(flatten, serialize_with = "with_secrets_masked")]
    pub settings: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BotConfig {
    /// Gives this bot the tools that manage the chat. Keys that are not listed here, such as `token`, are the plugin's
    /// settings.
    pub admin: bool,
    /// The bot's persona, unless a channel names another.
    pub agent: Option<String>,
    /// Who else may talk to this bot, or who may not.
    pub access: Option<AccessConfig>,
    #[serde(flatten, serialize_with = "with_secrets_masked")]
    pub settings: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-strict" = true))]
pub struct AccessConfig {
    /// Whether `users` lists who is allowed or who is blocked. `open` lets everyone in.
    pub mode: AccessMode,
    /// The users, by handle or id.
    #[serde(default)]
    pub users: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum AccessMode {
    Allowlist,
    Blocklist,
    Open,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ChannelConfig {
    /// The channel's id on the platform.
    pub id: String,
    /// The name of an entry in `platforms`.
    pub platform: String,
    /// The bot that serves the channel. Default: the platform's first bot.
    #[serde(default)]
    pub bot: String,
    /// A name for the channel, which a rule's `notify` can use in place of the id.
    pub name: Option<String>,
    /// The folder in which the channel's agent works. Default: the bot's workspace.
    pub working_directory: Option<PathBuf>,
    #[serde(flatten)]
    pub preferences: ChatPreferences,
}

/// Settings that a chat command, a channel and `defaults` can each set, in that order of precedence.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ChatPreferences {
    /// A model's id, or PROVIDER:MODEL.
    pub model: Option<String>,
    /// The models to try, in order, while `model` is unavailable.
    pub fallback_models: Option<Vec<String>>,
    /// How much the model reasons, such as low, medium or high.
    pub reasoning_effort: Option<String>,
    /// The agent's persona.
    pub agent: Option<String>,
    /// Which messages the bot answers. Default: `mention`, but `all` in direct messages.
    pub trigger_mode: Option<TriggerMode>,
    /// Answer in a thread. Default: true, but false in direct messages.
    pub threaded_replies: Option<bool>,
    /// Show tool calls.
    pub verbose: Option<bool>,
    /// With `autopilot`, every action is approved unless a built-in rule denies it.
    pub permission_mode: Option<PermissionMode>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TriggerMode {
    Mention,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum PermissionMode {
    Interactive,
    Autopilot,
}

#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ChatDefaults {
    #[serde(flatten)]
    pub preferences: ChatPreferences,
    /// Run the hooks and MCP servers that a working directory brings with it.
    pub allow_workspace_hooks: bool,
    /// A permission prompt that nobody answers within this many minutes is denied.
    #[default(30.0)]
    pub prompt_timeout_minutes: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct ChatPermissions {
    /// What agents may do without asking, such as `read`, `shell(ls)` or an MCP server's name.
    pub allow: Vec<String>,
    /// What agents may not do, written like `allow`. A deny wins over an allow.
    pub deny: Vec<String>,
    /// Folders that can be read and written like the working directory.
    pub allow_paths: Vec<String>,
    /// Hosts that can be fetched, with their subdomains.
    pub allow_urls: Vec<String>,
}

#[derive(Clone, Debug, SmartDefault, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct InterAgentConfig {
    /// Gives bots the tool `ask_agent`.
    pub enabled: bool,
    /// How many seconds a bot waits for an answer, unless it asks for another timeout.
    #[default(60)]
    #[schemars(range(min = 1))]
    pub default_timeout: u32,
    /// The longest timeout that a bot can ask for, in seconds.
    #[default(300)]
    #[schemars(range(min = 1))]
    pub max_timeout: u32,
    /// The most calls in a chain of bots that ask each other.
    #[default(3)]
    pub max_depth: u32,
    /// Who may ask whom, by bot. Both bots must allow a call.
    pub allow: IndexMap<String, AllowedCalls>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct AllowedCalls {
    /// The bots that this bot may ask, or `*` for any.
    pub can_call: Vec<String>,
    /// The bots that may ask this bot, or `*` for any.
    pub can_be_called_by: Vec<String>,
}

/// Where in chat a rule's sessions are reported.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-strict" = true))]
pub struct NotifyConfig {
    /// A chat channel's id, or its name under `channels`.
    pub channel: String,
    /// The users whose replies reach the agent, by handle or id.
    #[serde(default)]
    pub users: Vec<String>,
    /// The chat platform. Default: the channel's platform, or the only platform.
    #[serde(default)]
    pub platform: String,
    /// The bot that posts. Default: the channel's bot, or the platform's first bot.
    #[serde(default)]
    pub bot: String,
}

impl ChatPreferences {
    pub fn or(self, other: &ChatPreferences) -> ChatPreferences {
        let other = other.clone();
        ChatPreferences {
            model: self.model.or(other.model),
            fallback_models: self.fallback_models.or(other.fallback_models),
            reasoning_effort: self.reasoning_effort.or(other.reasoning_effort),
            agent: self.agent.or(other.agent),
            trigger_mode: self.trigger_mode.or(other.trigger_mode),
            threaded_replies: self.threaded_replies.or(other.threaded_replies),
            verbose: self.verbose.or(other.verbose),
            permission_mode: self.permission_mode.or(other.permission_mode),
        }
    }
}

impl PlatformConfig {
    /// The plugin's settings for `bot`: the platform's, with the bot's on top.
    pub fn settings_of(&self, bot: &BotConfig) -> Map<String, Value> {
        self.settings.clone().into_iter().chain(bot.settings.clone()).collect()
    }
}

impl ChatConfig {
    /// Every bot, as (platform name, bot name, bot).
    pub fn bots(&self) -> impl Iterator<Item = (&String, &String, &BotConfig)> {
        self.platforms.iter().flat_map(|(on, platform)| platform.bots.iter().map(move |(name, bot)| (on, name, bot)))
    }
}
