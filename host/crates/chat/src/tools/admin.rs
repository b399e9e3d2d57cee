//! The tools of an admin bot. A tool that changes something needs permission like any other request.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use copilotd_config::chat::ChannelConfig;
use copilotd_config::resolve_path;
use copilotd_core::text::{one_line, same_name};
use copilotd_system::output_within;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use crate::agent::{AgentContext, Tool, ToolCall};
use crate::bot::Bot;
use crate::config_changes;
use crate::records::{BotFolders, channel_key};

const EDITABLE: [&str; 5] = ["platforms", "channels", "defaults", "permissions", "interAgent"];
const CLONE_TIMEOUT: Duration = Duration::from_secs(10 * 60);

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct CreateProjectArgs {
    /// The channel's name: small letters, digits and -
    name: String,
    /// The bot that serves it. Default: you
    bot: Option<String>,
    /// Default: a new folder in that bot's workspace
    working_directory: Option<PathBuf>,
    /// A git repository to clone there
    repo_url: Option<String>,
    /// Default: true
    private: Option<bool>,
    /// Handles to add, beside the bot and the person who asked
    members: Option<Vec<String>>,
}

#[derive(Deserialize, JsonSchema)]
struct PathAccessArgs {
    /// A bot's name
    bot: String,
    /// A folder, as an absolute path
    path: PathBuf,
}

#[derive(Deserialize, JsonSchema)]
struct EditConfigArgs {
    #[schemars(description = format!("The keys that lead to the setting. The first is one of {}", EDITABLE.join(", ")))]
    path: Vec<String>,
    /// The new value as JSON. null removes it
    json: String,
}

pub fn tools() -> [Tool; 6] {
    let info = "Shows the bots, the channels and the chat's settings, without secrets.";
    let access = "Shows each bot's workspace and the folders that it has been granted.";
    let project = "Makes a channel with a working directory, and has a bot serve it.";
    let grant = |call, arguments| change_access(call, arguments, true);
    let revoke = |call, arguments| change_access(call, arguments, false);
    [
        Tool::new("get_platform_info", info, platform_info),
        Tool::new("list_agent_access", access, list_access),
        Tool::new("grant_path_access", "Lets a bot read and write a folder without asking.", grant),
        Tool::new("revoke_path_access", "Takes back what grant_path_access gave.", revoke),
        Tool::new("create_project", project, create_project),
        Tool::new("edit_config", "Changes one of the chat's settings.", edit_config),
    ]
}

async fn platform_info(ToolCall { context, .. }: ToolCall, _: Value) -> Result<String> {
    let chat = &context.chat;
    let projects: Vec<ChannelConfig> = chat.projects.all().into_values().map(|project| project.0).collect();
    let (config, workspaces) = (&chat.settings().config.chat, chat.home.workspaces());
    let info = json!({ "you": context.bot.key(), "config": config, "projects": projects, "workspaces": workspaces });
    Ok(format!("{info:#}"))
}

async fn list_access(ToolCall { context, .. }: ToolCall, _: Value) -> Result<String> {
    let chat = &context.chat;
    let of = |bot: &Bot| json!({ "workspace": chat.workspace(bot), "granted": chat.folders.get(&bot.name).granted });
    Ok(format!("{:#}", chat.bots.iter().map(|bot| (bot.name.clone(), of(bot))).collect::<Value>()))
}

fn bot_named(context: &AgentContext, name: &str) -> Result<Arc<Bot>> {
    let named = context.chat.bots.iter().filter(|bot| same_name(&bot.name, name.trim_start_matches('@')));
    let nearest = named.max_by_key(|bot| bot.platform == context.bot.platform);
    nearest.cloned().with_context(|| format!("there is no bot `{name}`"))
}

/// A folder that holds the daemon's own files or the user's whole home is never handed out.
fn grantable(context: &AgentContext, folder: &Path) -> Result<PathBuf> {
    let real = |path: &Path| dunce::canonicalize(path).unwrap_or(path.into());
    let folder = resolve_path(&context.folder, folder);
    ensure!(!folder.components().any(|part| part == Component::ParentDir), "write the path without `..`");
    let (folder, protected) = (real(&folder), context.chat.home.protected());
    let holds = |path: &PathBuf| real(path).starts_with(&folder);
    let is_too_wide = protected.iter().chain(&std::env::home_dir()).any(holds);
    if is_too_wide || protected.iter().any(|path| folder.starts_with(real(path))) {
        bail!("{} is too wide, or belongs to the daemon; name a folder of a project", folder.display());
    }
    Ok(folder)
}

async fn change_access(call: ToolCall, access: PathAccessArgs, is_granted: bool) -> Result<String> {
    let context = &call.context;
    let bot = bot_named(context, &access.bot)?;
    let typed = resolve_path(&context.folder, &access.path);
    let folder =
        if is_granted { grantable(context, &typed)? } else { dunce::canonicalize(&typed).unwrap_or(typed.clone()) };
    context.permit(&call.request).await?;
    let change = |folders: &mut BotFolders| {
        folders.granted.retain(|known| *known != folder && *known != typed);
        folders.granted.extend(is_granted.then(|| folder.clone()));
        format!("{} is now granted: {}", bot.name, json!(folders.granted))
    };
    Ok(context.chat.folders.update(&bot.name, change).await)
}

async fn create_project(call: ToolCall, project: CreateProjectArgs) -> Result<String> {
    let (context, chat, name) = (&call.context, &call.context.chat, project.name.trim_start_matches('#'));
    let is_plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    let is_valid = is_plain && (1..=60).contains(&name.len()) && !name.starts_with('-');
    ensure!(is_valid, "a channel's name has up to 60 small letters, digits and -");
    let bot = bot_named(context, project.bot.as_deref().unwrap_or(&context.bot.name))?;
    ensure!(bot.platform == context.bot.platform, "{} is on another platform", bot.name);
    let folder = grantable(context, &project.working_directory.unwrap_or_else(|| chat.workspace(&bot).join(name)))?;
    context.permit(&call.request).await?;
    let mut members = vec![bot.me().await?.id.clone()];
    members.extend(context.room().and_then(|room| room.speaker()));
    for handle in project.members.unwrap_or_default() {
        let found = context.bot.api.find_user(handle.trim_start_matches('@')).await?;
        members.push(found.with_context(|| format!("there is no user `{handle}`"))?.id);
    }
    match project.repo_url.filter(|_| !folder.join(".git").exists()) {
        Some(url) => clone(context, &url, &folder).await?,
        None => std::fs::create_dir_all(&folder).with_context(|| format!("{} cannot be made", folder.display()))?,
    }
    let id = context.bot.api.create_channel(name, project.private.unwrap_or(true), &members).await?;
    let is_configured = chat.settings().config.chat.channels.iter().any(|channel| channel.id == id);
    ensure!(!is_configured, "the channel {name} is in the config already; change it there");
    let answer = format!("The channel {name} has the id {id}, and {} serves it in {}.", bot.name, folder.display());
    let channel = ChannelConfig {
        id,
        platform: bot.platform.clone(),
        bot: bot.name.clone(),
        name: Some(name.into()),
        working_directory: Some(folder),
        ..ChannelConfig::default()
    };
    chat.projects.update(&channel_key(&channel.platform, &channel.id), |project| project.0 = channel).await;
    Ok(answer)
}

async fn clone(context: &AgentContext, url: &str, folder: &Path) -> Result<()> {
    let mut git = Command::new("git");
    context.chat.confine(&mut git);
    git.args(["clone", "--quiet", "--", url]).arg(folder);
    git.env("GIT_ALLOW_PROTOCOL", "https:http:ssh").env("GIT_TERMINAL_PROMPT", "0");
    let output = output_within(&mut git, CLONE_TIMEOUT).await.ok().context("the clone took too long")?;
    let output = output.context("git cannot be run")?;
    ensure!(output.status.success(), "the clone failed: {}", one_line(&String::from_utf8_lossy(&output.stderr), 500));
    Ok(())
}

async fn edit_config(ToolCall { context, request }: ToolCall, edit: EditConfigArgs) -> Result<String> {
    let is_editable = edit.path.first().is_some_and(|section| EDITABLE.contains(&section.as_str()));
    ensure!(is_editable, "an admin bot may edit only {}; the rest is the operator's", EDITABLE.join(", "));
    let value: Value = serde_json::from_str(&edit.json).context("`json` is not JSON")?;
    let (chat, path): (_, Vec<&str>) = (&context.chat, edit.path.iter().map(String::as_str).collect());
    let change = |draft: &copilotd_config::ConfigDraft| draft.set(&path, value.clone());
    let current = copilotd_config::load(&chat.home)?.config.chat;
    let edited = copilotd_config::try_edit(&chat.home, change)?.chat;
    // A secret can be a command, and an address decides who is sent the secret.
    let keeps_connections = config_changes::connections(&edited) == config_changes::connections(&current);
    ensure!(keeps_connections, "only the operator adds or removes bots, and changes their addresses and tokens");
    context.permit(&request).await?;
    let before = chat.settings();
    copilotd_config::edit(&chat.home, change)?;
    chat.host.reload().await?;
    Ok(config_changes::report(&chat.started_with.config, &before.config, &chat.settings().config))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn schemas_have_plain_types_and_require_only_what_is_not_optional() {
        let [info, .., project, _] = tools().map(|mut tool| tool.definition["parameters"].take());
        assert_eq!(info, json!({ "type": "object", "properties": {}, "required": [] }));
        assert_eq!(project["required"], json!(["name"]));
        let url = json!({ "type": "string", "description": "A git repository to clone there" });
        assert_eq!(project["properties"]["repoUrl"], url);
        assert_eq!(project["properties"]["members"]["type"], "array");
    }
}
