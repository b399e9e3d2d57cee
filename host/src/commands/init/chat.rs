//! Adds a bot, or changes one. Nothing is written until the server has taken its tokens.

use copilotd_config::chat::AccessMode;
use copilotd_config::{ConfigDraft, Home};
use copilotd_service::daemon::is_running;
use copilotd_service::doctor::Diagnostics;
use copilotd_service::{Context, Failure, Result};
use serde_json::{Value, json};

use super::questions::Questions;
use crate::commands::config::await_reload;
use crate::commands::doctor::print_diagnostics;
use crate::output::{paragraph, say};

const HEADING: &str = "Chat";

#[derive(clap::Args)]
pub struct ChatFlags {
    /// Set up a bot for chat, in place of the rules
    #[arg(long, value_name = "PLATFORM", num_args = 0..=1, ignore_case = true, help_heading = HEADING)]
    #[arg(conflicts_with_all = ["user", "repo_home", "max_instances", "default_model", "dispatch", "repo", "trust_folders"])]
    pub chat: Option<Option<PlatformFlag>>,
    /// The Mattermost server's address
    #[arg(long, value_name = "URL", requires = "chat", help_heading = HEADING)]
    chat_url: Option<String>,
    /// The bot's name in the config, and of its workspace. The first bot is an admin
    #[arg(long, value_name = "NAME", requires = "chat", help_heading = HEADING)]
    bot: Option<String>,
    /// The variable that holds Slack's app token
    #[arg(long, value_name = "VARIABLE", requires = "chat", help_heading = HEADING)]
    app_token_env: Option<String>,
    /// The handles of those who may talk to it
    #[arg(long, value_name = "HANDLE", num_args = 1.., value_delimiter = ',', requires = "chat", help_heading = HEADING)]
    chat_user: Option<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum PlatformFlag {
    Mattermost,
    Slack,
}

pub async fn execute(
    home: &Home,
    flags: ChatFlags,
    token_env: Option<String>,
    questions: Questions,
    is_checked: bool,
) -> Result {
    let config = copilotd_config::load(home)?.config;
    let choices = [(PlatformFlag::Mattermost, "Mattermost"), (PlatformFlag::Slack, "Slack")];
    let is_slack =
        questions.one_of(flags.chat.flatten(), "Platform", &choices, PlatformFlag::Mattermost)? == PlatformFlag::Slack;
    let name = if is_slack { "slack" } else { "mattermost" };
    let known = config.chat.platforms.get(name).cloned().unwrap_or_default();
    let url = if is_slack {
        flags.chat_url
    } else {
        let current = known.settings.get("url").and_then(Value::as_str).unwrap_or_default();
        let question = "The server's address, without a team or channel";
        Some(questions.required(flags.chat_url, question, current, "--chat-url")?)
    };
    let first_bot = known.bots.keys().next().map_or("copilot", String::as_str);
    let bot = questions.required(flags.bot, "The bot's name", first_bot, "--bot")?;
    let current = known.bots.get(&bot).cloned().unwrap_or_default();
    let ask_token = |key, variable, flag, question| {
        questions.token(variable, question, current.settings.get(key), flag).map(|token| (key, token))
    };
    let mut tokens = vec![ask_token("token", token_env, "--token-env", "The bot's token")?];
    if is_slack {
        tokens.push(ask_token("appToken", flags.app_token_env, "--app-token-env", "The app token (xapp-…)")?);
    }
    if current.access.as_ref().is_some_and(|access| access.mode == AccessMode::Blocklist) {
        return Err(Failure::new(format!("the bot `{bot}` has a blocklist, which an allowlist would replace"))
            .hint(format!("edit it in {}", home.config().display())));
    }
    let listed = current.access.filter(|access| access.mode == AccessMode::Allowlist).map(|access| access.users);
    let users = questions.list(flags.chat_user, "Who may talk to it", &listed.unwrap_or_default())?;
    if users.is_empty() && !known.bots.contains_key(&bot) && known.access.is_none() {
        return Err(Failure::usage("nobody could talk to the bot").hint("name at least yourself, with --chat-user"));
    }
    let write = |draft: &ConfigDraft| {
        let set = |path: &[&str], value| draft.set(&[&["platforms", name], path].concat(), value);
        url.iter().try_for_each(|url| set(&["url"], json!(url)))?;
        // The bot that `botToken` made would be lost beside `bots`.
        for (other, settings) in known.bots.iter().filter(|(other, _)| *other == "default") {
            set(&["bots", other, "token"], settings.settings.get("token").cloned().unwrap_or_default())?;
            set(&["botToken"], Value::Null)?;
        }
        tokens.iter().try_for_each(|(key, value)| set(&["bots", &bot, key], value.clone()))?;
        if known.bots.is_empty() {
            set(&["bots", &bot, "admin"], json!(true))?;
        }
        let access = json!({ "mode": "allowlist", "users": users });
        if users.is_empty() { Ok(()) } else { set(&["bots", &bot, "access"], access) }
    };
    let outcome = copilotd_config::try_edit(home, write)?;
    if is_checked {
        let mut diagnostics = Diagnostics::default();
        diagnostics.check_chat(home, &outcome).await?;
        say("");
        print_diagnostics(&diagnostics);
        if diagnostics.errors() > 0 {
            return Err(Failure::new("the bot would not work, so nothing was saved")
                .hint("put that right and try again, or add --skip-checks"));
        }
    }
    copilotd_config::edit(home, write).context("the config cannot be saved")?;
    await_reload(home).await;
    let start = if is_running(home) { "Restart the daemon" } else { "Run `copilotd start`" };
    let next = "and send the bot a direct message. To have it serve a channel, add that under `channels`";
    paragraph(0, format!("\nSaved {}. {start}, {next}.", home.config().display()));
    Ok(())
}
