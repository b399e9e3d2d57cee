//! The tools of an admin bot. Each that changes something is asked for like any other request.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use copilotd_config::chat::Channel;
use copilotd_config::{ConfigError, resolve_path};
use copilotd_core::text::{one_line, same_name};
use copilotd_permissions::Request;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::process::Command;

use super::Seat;
use super::tools::{define, parse};
use crate::{Bot, changes};

const EDITABLE: [&str; 5] = ["platforms", "channels", "defaults", "permissions", "interAgent"];
const CLONE_TIMEOUT: Duration = Duration::from_secs(10 * 60);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewProject {
    name: String,
    bot: Option<String>,
    working_directory: Option<PathBuf>,
    repo_url: Option<String>,
    private: Option<bool>,
    members: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct PathAccess {
    bot: String,
    path: PathBuf,
}

#[derive(Deserialize)]
struct Edit {
    path: Vec<String>,
    json: String,
}

pub fn definitions() -> [Value; 6] {
    let access = [["bot", "string", "A bot's name"], ["path", "string", "A folder, as an absolute path"]];
    let project = [
        ["name", "string", "The channel's name: small letters, digits and -"],
        ["bot?", "string", "The bot that serves it. Default: you"],
        ["workingDirectory?", "string", "Default: a new folder in that bot's workspace"],
        ["repoUrl?", "string", "A git repository to clone there"],
        ["private?", "boolean", "Default: true"],
        ["members?", "list", "Handles to add, beside the bot and the person who asked"],
    ];
    let edit = [
        ["path", "list", &format!("The keys that lead to the setting. The first is one of {}", EDITABLE.join(", "))],
        ["json", "string", "The new value as JSON. null removes it"],
    ];
    [
        define("get_platform_info", "Shows the bots, the channels and the chat's settings, without secrets.", &[]),
        define("list_agent_access", "Shows each bot's workspace and the folders that it has been granted.", &[]),
        define("grant_path_access", "Lets a bot read and write a folder without asking.", &access),
        define("revoke_path_access", "Takes back what grant_path_access gave.", &access),
        define("create_project", "Makes a channel with a working directory, and has a bot serve it.", &project),
        define("edit_config", "Changes one of the chat's settings.", &edit),
    ]
}

pub async fn call(seat: &Seat, tool: &str, arguments: &Value) -> Result<String, String> {
    let request = Request::Other { kind: tool.into(), detail: format!("{arguments:#}") };
    match tool {
        "get_platform_info" => Ok(format!("{:#}", platform_info(seat))),
        "list_agent_access" => {
            let folders = |bot: &Arc<Bot>| {
                (
                    bot.name.clone(),
                    json!({ "workspace": seat.hub.workspace(bot), "granted": seat.hub.folders.get(&bot.name).granted }),
                )
            };
            Ok(format!("{:#}", seat.hub.bots.iter().map(folders).collect::<Value>()))
        }
        "create_project" => create_project(seat, parse(arguments)?, &request).await,
        "edit_config" => edit_config(seat, parse(arguments)?, &request).await,
        _ => change_access(seat, parse(arguments)?, tool == "grant_path_access", &request).await,
    }
}

fn platform_info(seat: &Seat) -> Value {
    let hub = &seat.hub;
    let projects: Vec<Channel> = hub.projects.all().into_iter().map(|(_, project)| project.0).collect();
    json!({ "you": seat.bot.key(), "config": hub.settings().config.chat, "projects": projects, "workspaces": hub.home.workspaces() })
}

fn bot_named(seat: &Seat, name: &str) -> Result<Arc<Bot>, String> {
    let named = seat.hub.bots.iter().filter(|bot| same_name(&bot.name, name.trim_start_matches('@')));
    named
        .max_by_key(|bot| bot.platform == seat.bot.platform)
        .cloned()
        .ok_or_else(|| format!("there is no bot `{name}`"))
}

/// A folder that holds the daemon's own files or the user's whole home is never handed out.
fn grantable(seat: &Seat, folder: &Path) -> Result<PathBuf, String> {
    let real = |path: &Path| dunce::canonicalize(path).unwrap_or(path.into());
    let folder = resolve_path(&seat.folder, folder);
    if folder.components().any(|part| part == std::path::Component::ParentDir) {
        return Err("write the path without `..`".into());
    }
    let (folder, protected) = (real(&folder), seat.hub.home.protected());
    let holds = |path: &PathBuf| real(path).starts_with(&folder);
    match protected.iter().chain(&std::env::home_dir()).any(holds)
        || protected.iter().any(|path| folder.starts_with(real(path)))
    {
        true => Err(format!("{} is too wide, or belongs to the daemon; name a folder of a project", folder.display())),
        false => Ok(folder),
    }
}

async fn change_access(seat: &Seat, access: PathAccess, is_granted: bool, request: &Request) -> Result<String, String> {
    let bot = bot_named(seat, &access.bot)?;
    let typed = resolve_path(&seat.folder, &access.path);
    let folder =
        if is_granted { grantable(seat, &typed)? } else { dunce::canonicalize(&typed).unwrap_or(typed.clone()) };
    seat.permit(request).await?;
    let change = |folders: &mut crate::records::Folders| {
        folders.granted.retain(|known| *known != folder && *known != typed);
        folders.granted.extend(is_granted.then(|| folder.clone()));
        format!("{} is now granted: {}", bot.name, json!(folders.granted))
    };
    Ok(seat.hub.folders.update(&bot.name, change).await)
}

async fn create_project(seat: &Seat, project: NewProject, request: &Request) -> Result<String, String> {
    let (hub, name) = (&seat.hub, project.name.trim_start_matches('#'));
    if name.is_empty()
        || name.len() > 60
        || name.starts_with('-')
        || !name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    {
        return Err("a channel's name has up to 60 small letters, digits and -".into());
    }
    let bot = bot_named(seat, project.bot.as_deref().unwrap_or(&seat.bot.name))?;
    if bot.platform != seat.bot.platform {
        return Err(format!("{} is on another platform", bot.name));
    }
    let folder = grantable(seat, &project.working_directory.unwrap_or_else(|| hub.workspace(&bot).join(name)))?;
    seat.permit(request).await?;
    let mut members = vec![bot.me().await.map_err(|error| error.to_string())?.id.clone()];
    members.extend(seat.room().and_then(|room| room.speaker()));
    for handle in project.members.unwrap_or_default() {
        let found = seat.bot.api.find_user(handle.trim_start_matches('@')).await.map_err(|error| error.to_string())?;
        members.push(found.ok_or_else(|| format!("there is no user `{handle}`"))?.id);
    }
    match project.repo_url.filter(|_| !folder.join(".git").exists()) {
        Some(url) => clone(seat, &url, &folder).await?,
        None => {
            std::fs::create_dir_all(&folder).map_err(|error| format!("{} cannot be made: {error}", folder.display()))?
        }
    }
    let id = seat
        .bot
        .api
        .create_channel(name, project.private.unwrap_or(true), &members)
        .await
        .map_err(|error| error.to_string())?;
    if hub.settings().config.chat.channels.iter().any(|channel| channel.id == id) {
        return Err(format!("the channel {name} is in the config already; change it there"));
    }
    let answer = format!("The channel {name} has the id {id}, and {} serves it in {}.", bot.name, folder.display());
    let channel = Channel {
        id,
        platform: bot.platform.clone(),
        bot: bot.name.clone(),
        name: Some(name.into()),
        working_directory: Some(folder),
        ..Channel::default()
    };
    hub.projects
        .update(&crate::records::channel_key(&channel.platform, &channel.id), |project| project.0 = channel)
        .await;
    Ok(answer)
}

async fn clone(seat: &Seat, url: &str, folder: &Path) -> Result<(), String> {
    let mut git = Command::new("git");
    seat.hub.confine(&mut git);
    git.args(["clone", "--quiet", "--", url]).arg(folder).stdin(Stdio::null()).kill_on_drop(true);
    git.env("GIT_ALLOW_PROTOCOL", "https:http:ssh").env("GIT_TERMINAL_PROMPT", "0");
    match tokio::time::timeout(CLONE_TIMEOUT, git.output()).await.map_err(|_| "the clone took too long")? {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => Err(format!("the clone failed: {}", one_line(&String::from_utf8_lossy(&output.stderr), 500))),
        Err(error) => Err(format!("git cannot be run: {error}")),
    }
}

async fn edit_config(seat: &Seat, edit: Edit, request: &Request) -> Result<String, String> {
    if !edit.path.first().is_some_and(|section| EDITABLE.contains(&section.as_str())) {
        return Err(format!("an admin bot may edit only {}; the rest is the operator's", EDITABLE.join(", ")));
    }
    let value: Value = serde_json::from_str(&edit.json).map_err(|error| format!("`json` is not JSON: {error}"))?;
    let (hub, path): (_, Vec<&str>) = (&seat.hub, edit.path.iter().map(String::as_str).collect());
    let change = |draft: &copilotd_config::Draft| draft.set(&path, value.clone());
    let current = copilotd_config::load(&hub.home).map_err(|ConfigError(why)| why)?.config.chat;
    let edited = copilotd_config::try_edit(&hub.home, change).map_err(|ConfigError(why)| why)?.chat;
    // A secret can be a command, and an address decides who is sent it.
    if changes::connections(&edited) != changes::connections(&current) {
        return Err("only the operator adds or removes bots, and changes their addresses and tokens".into());
    }
    seat.permit(request).await?;
    let before = hub.settings();
    copilotd_config::edit(&hub.home, change).map_err(|ConfigError(why)| why)?;
    hub.host.reload().await?;
    Ok(changes::report(&hub.started_with.config, &before.config, &hub.settings().config))
}
