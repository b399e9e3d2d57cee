//! Checks what the chat's sections say about each other, and fills in what follows from them.

use std::path::Path;

use anyhow::bail;
use copilotd_core::text::same_name;
use copilotd_permissions::{PermissionRules, check_allowed_url};

use super::{AccessConfig, AccessMode, BotConfig, ChannelConfig, ChatConfig, NotifyConfig, PlatformConfig};
use crate::check::choose;
use crate::document::{ConfigNode, Result};
use crate::installed::BUILT_IN_PLATFORMS;
use crate::plugin_names::plugin_name;
use crate::rule::common_rules_mut;
use crate::{Config, Home, PluginKind, resolve_path};

/// The name of the bot that `botToken` makes, and so of its workspace folder.
const ONLY_BOT: &str = "default";
/// In `deny`, one of these names was probably meant as a shell command.
const COMMON_PROGRAMS: [&str; 9] = ["rm", "mv", "git", "gh", "sudo", "curl", "wget", "ssh", "npm"];

pub(crate) fn normalize_chat(config: &mut Config, root: ConfigNode, home: &Home) -> Result<()> {
    let (chat, base) = (&mut config.chat, home.config_folder());
    for (name, platform) in &mut chat.platforms {
        let node = root.at(&["platforms", name]);
        let typed = if platform.plugin.is_empty() { name } else { &platform.plugin };
        platform.plugin = plugin_name("platform", typed, PluginKind::Chat, &BUILT_IN_PLATFORMS, &config.installed)
            .map_err(|message| node.at(&["plugin"]).error(message))?;
        normalize_bots(name, platform, node)?;
    }
    normalize_channels(chat, root, &base)?;
    chat.rules = rules(chat, root.at(&["permissions"]), &base)?;
    for (name, provider) in &chat.providers {
        provider.secrets(&base).map_err(|message| root.at(&["providers", name]).error(message))?;
    }
    if chat.defaults.prompt_timeout_minutes <= 0.0 {
        return Err(root.at(&["defaults", "promptTimeoutMinutes"]).must_be("more than 0"));
    }
    for (kind, name, rule) in common_rules_mut(&mut config.rules, &mut config.pull_request_rules) {
        if let Some(notify) = &mut rule.notify {
            normalize_notify(notify, chat)
                .map_err(|message| root.at(&[kind.section(), name, "notify"]).error(message))?;
        }
    }
    Ok(())
}

fn normalize_bots(name: &str, platform: &mut PlatformConfig, node: ConfigNode) -> Result<()> {
    match platform.settings.remove("botToken") {
        Some(token) if platform.bots.is_empty() => {
            let settings = [("token".into(), token)].into_iter().collect();
            platform.bots.insert(ONLY_BOT.into(), BotConfig { settings, ..BotConfig::default() });
        }
        Some(_) => node.at(&["botToken"]).warn("`botToken` is not used, since there are `bots`"),
        None if platform.bots.is_empty() => {
            return Err(node.error(format!("the platform `{name}` has no bot; give it `bots`, or a `botToken`")));
        }
        None => {}
    }
    check_access(platform.access.as_ref(), node);
    for (bot_name, bot) in &platform.bots {
        let node = node.at(&["bots", bot_name]);
        if bot_name.trim_matches('.').is_empty() || bot_name.contains(|c: char| c.is_control() || "/\\:".contains(c)) {
            return Err(node.error("a bot's name is also a folder's, so it cannot be empty or hold / \\ or :"));
        }
        check_access(bot.access.as_ref(), node);
        let has = |mode| [&platform.access, &bot.access].into_iter().flatten().any(|access| access.mode == mode);
        if has(AccessMode::Open) && has(AccessMode::Allowlist) {
            node.warn(format!(
                "everyone may talk to the bot `{bot_name}`, since the mode `open` overrides an allowlist"
            ));
        }
        if platform.access.is_none() && bot.access.is_none() {
            node.warn(format!("nobody may talk to the bot `{bot_name}`, since neither it nor `{name}` has `access`"));
        }
    }
    Ok(())
}

fn check_access(access: Option<&AccessConfig>, parent: ConfigNode) {
    if access.is_some_and(|access| access.mode == AccessMode::Open && !access.users.is_empty()) {
        parent.at(&["access"]).warn("the mode `open` lets everyone in, whatever `users` lists");
    }
}

fn normalize_channels(chat: &mut ChatConfig, root: ConfigNode, base: &Path) -> Result<()> {
    let mut seen = Vec::new();
    for (channel, node) in chat.channels.iter_mut().zip(root.at(&["channels"]).items().unwrap_or_default()) {
        let folder = channel.working_directory.take().filter(|folder| !folder.as_os_str().is_empty());
        channel.working_directory = folder.map(|folder| resolve_path(base, &folder));
        let Some((name, platform)) = chat.platforms.iter().find(|(name, _)| same_name(name, &channel.platform)) else {
            let ChannelConfig { id, platform, .. } = channel;
            node.warn(format!("the channel `{id}` is not served, since `platforms` has no `{platform}`"));
            continue;
        };
        channel.platform = name.clone();
        channel.bot = bot_of(platform, &channel.bot).map_err(|message| node.at(&["bot"]).error(message))?;
        if seen.contains(&(name, &channel.id)) {
            return Err(node.error(format!("the channel `{}` is given twice; one bot serves a channel", channel.id)));
        }
        seen.push((name, &channel.id));
    }
    Ok(())
}

fn bot_of(platform: &PlatformConfig, typed: &str) -> anyhow::Result<String> {
    let names: Vec<&str> = platform.bots.keys().map(String::as_str).collect();
    if typed.is_empty() || names == [ONLY_BOT] { Ok(names[0]) } else { choose("bot", typed, &names) }.map(String::from)
}

fn rules(chat: &ChatConfig, node: ConfigNode, base: &Path) -> Result<PermissionRules> {
    let typed = &chat.permissions;
    let wrong = |key, position: usize, message: anyhow::Error| {
        node.at(&[key]).items().and_then(|items| items.get(position).copied()).unwrap_or(node).error(message)
    };
    let parse = |key, list: &[String]| -> Result<Vec<_>> {
        list.iter().enumerate().map(|(position, rule)| rule.parse().map_err(|why| wrong(key, position, why))).collect()
    };
    for (position, url) in typed.allow_urls.iter().enumerate() {
        check_allowed_url(url).map_err(|why| wrong("allowUrls", position, why))?;
    }
    for program in typed.deny.iter().filter(|rule| COMMON_PROGRAMS.contains(&rule.as_str())) {
        node.at(&["deny"])
            .warn(format!("`{program}` denies an MCP server of that name; for the command, write `shell({program})`"));
    }
    if let Some(position) = typed.allow_paths.iter().position(String::is_empty) {
        return Err(wrong("allowPaths", position, anyhow::anyhow!("a path in `allowPaths` is empty; remove it")));
    }
    Ok(PermissionRules {
        allow: parse("allow", &typed.allow)?,
        deny: parse("deny", &typed.deny)?,
        allow_paths: typed.allow_paths.iter().map(|path| resolve_path(base, Path::new(path))).collect(),
        allow_urls: typed.allow_urls.clone(),
    })
}

fn normalize_notify(notify: &mut NotifyConfig, chat: &ChatConfig) -> anyhow::Result<()> {
    let is_meant = |platform: &str| notify.platform.is_empty() || same_name(platform, &notify.platform);
    let mut served = chat.channels.iter().filter(|channel| is_meant(&channel.platform));
    let is_named = |name: &Option<String>| name.as_ref().is_some_and(|name| same_name(name, &notify.channel));
    if let Some(channel) = served.find(|channel| channel.id == notify.channel || is_named(&channel.name)) {
        (notify.channel, notify.platform) = (channel.id.clone(), channel.platform.clone());
        if notify.bot.is_empty() {
            notify.bot = channel.bot.clone();
        }
    }
    let platforms: Vec<&str> = chat.platforms.keys().map(String::as_str).collect();
    notify.platform = match (&platforms[..], notify.platform.as_str()) {
        ([], _) => bail!("`notify` needs a chat platform; add one with `copilotd init --chat`"),
        ([only], "") => only,
        (_, "") => bail!("`notify` needs a `platform`, one of {}", platforms.join(", ")),
        (_, typed) => choose("platform", typed, &platforms)?,
    }
    .into();
    notify.bot = bot_of(&chat.platforms[&notify.platform], &notify.bot)?;
    Ok(())
}
