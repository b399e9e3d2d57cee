//! The chat's sections, which are those of copilot-bridge. The fields' comments are their descriptions in the schema.

mod provider;
mod settle;

use std::path::PathBuf;

use copilotd_permissions::Rules;
use indexmap::IndexMap;
pub use provider::Provider;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
pub(crate) use settle::settle_chat;

use crate::hidden::{secret_variables, with_secrets_masked};

pub(crate) const CHAT_SECTIONS: [&str; 6] =
    ["platforms", "channels", "defaults", "permissions", "interAgent", "providers"];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ChatConfig {
    /// Chat platforms, by name.
    pub platforms: IndexMap<String, Platform>,
    /// The chat channels that bots serve. Direct messages need no entry.
    pub channels: Vec<Channel>,
    /// For what a chat channel leaves out.
    pub defaults: Defaults,
    /// What agents in chat may do without asking, and what they may not do.
    pub permissions: Permissions,
    /// Whether bots may ask each other.
    pub inter_agent: InterAgent,
    /// Model endpoints of your own for chat, by name.
    pub providers: IndexMap<String, Provider>,
    /// Whether Copilot compacts long conversations in chat in the background. Default: its own choice.
    pub infinite_sessions: Option<bool>,
    /// `permissions`, parsed.
    #[serde(skip)]
    pub rules: Rules,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Platform {
    /// Default: the platform's name. The other keys are this plugin's settings, and `botToken` makes one bot.
    pub plugin: String,
    /// Who may talk to all of its bots.
    pub access: Option<Access>,
    /// Its bots, by name.
    pub bots: IndexMap<String, Bot>,
    #[serde(flatten, serialize_with = "with_secrets_masked")]
    pub settings: Map<String, Value>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Bot {
    /// It has the tools that manage the chat. The other keys, such as `token`, are the plugin's settings.
    pub admin: bool,
    /// The persona that it takes unless a channel names another.
    pub agent: Option<String>,
    /// Who else may talk to it, or who may not.
    pub access: Option<Access>,
    #[serde(flatten, serialize_with = "with_secrets_masked")]
    pub settings: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-strict" = true))]
pub struct Access {
    /// What `users` means. `open` ignores it.
    pub mode: AccessMode,
    /// Handles or ids.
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
pub struct Channel {
    /// Its id on the platform.
    pub id: String,
    /// One of `platforms`.
    pub platform: String,
    /// Default: the platform's first bot.
    #[serde(default)]
    pub bot: String,
    /// A label.
    pub name: Option<String>,
    /// Where its agent works. Default: the bot's workspace.
    pub working_directory: Option<PathBuf>,
    #[serde(flatten)]
    pub preferences: Preferences,
}

/// What a command, a channel and the defaults can each set. The first that does wins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Preferences {
    /// A model's id, or PROVIDER:MODEL.
    pub model: Option<String>,
    /// Tried in order while the model is unavailable.
    pub fallback_models: Option<Vec<String>>,
    /// Such as low, medium or high.
    pub reasoning_effort: Option<String>,
    /// A persona.
    pub agent: Option<String>,
    /// Which messages the bot answers. Default: mention, and all in direct messages.
    pub trigger_mode: Option<TriggerMode>,
    /// Answer in a thread. Default: true, and false in direct messages.
    pub threaded_replies: Option<bool>,
    /// Show tool calls.
    pub verbose: Option<bool>,
    /// With autopilot, everything but the built-in denies is approved.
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Defaults {
    #[serde(flatten)]
    pub preferences: Preferences,
    /// Run the hooks and MCP servers that a working directory brings with it.
    pub allow_workspace_hooks: bool,
    /// A prompt that nobody has answered by then is denied.
    pub prompt_timeout_minutes: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct Permissions {
    /// Such as read, shell(ls) or an MCP server's name.
    pub allow: Vec<String>,
    /// Likewise. These win.
    pub deny: Vec<String>,
    /// Folders that can be read and written like the working directory.
    pub allow_paths: Vec<String>,
    /// Hosts that can be fetched, with their subdomains.
    pub allow_urls: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct InterAgent {
    /// Gives bots the tool `ask_agent`.
    pub enabled: bool,
    /// Seconds.
    #[schemars(range(min = 1))]
    pub default_timeout: u32,
    /// The most seconds that a caller can ask for.
    #[schemars(range(min = 1))]
    pub max_timeout: u32,
    /// The most calls in a chain.
    pub max_depth: u32,
    /// By bot. A call needs the consent of both.
    pub allow: IndexMap<String, Calls>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct Calls {
    /// Bots, or * for any.
    pub can_call: Vec<String>,
    /// Bots, or * for any.
    pub can_be_called_by: Vec<String>,
}

/// A rule's `notify`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-strict" = true))]
pub struct Notify {
    /// A chat channel's id, or its name under `channels`.
    pub channel: String,
    /// Handles or ids of those whose replies reach the agent.
    #[serde(default)]
    pub users: Vec<String>,
    /// Default: the channel's, or the only one.
    #[serde(default)]
    pub platform: String,
    /// Default: the channel's, or the platform's first.
    #[serde(default)]
    pub bot: String,
}

impl Default for Defaults {
    fn default() -> Defaults {
        Defaults { preferences: Preferences::default(), allow_workspace_hooks: false, prompt_timeout_minutes: 30.0 }
    }
}

impl Default for InterAgent {
    fn default() -> InterAgent {
        InterAgent { enabled: false, default_timeout: 60, max_timeout: 300, max_depth: 3, allow: IndexMap::new() }
    }
}

impl Preferences {
    pub fn or(self, other: &Preferences) -> Preferences {
        let other = other.clone();
        Preferences {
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

impl Platform {
    /// What the plugin is given for this bot.
    pub fn settings_of(&self, bot: &Bot) -> Map<String, Value> {
        self.settings.clone().into_iter().chain(bot.settings.clone()).collect()
    }
}

impl ChatConfig {
    /// Each with its platform's name and its own.
    pub fn bots(&self) -> impl Iterator<Item = (&String, &String, &Bot)> {
        self.platforms.iter().flat_map(|(on, platform)| platform.bots.iter().map(move |(name, bot)| (on, name, bot)))
    }

    pub(crate) fn secret_variables(&self) -> Vec<String> {
        let of_bots =
            self.bots().flat_map(|(platform, _, bot)| secret_variables(&self.platforms[platform].settings_of(bot)));
        of_bots.chain(self.providers.values().flat_map(Provider::secret_variables)).collect()
    }
}
