//! Checks what the chat's sections say about each other, and fills in what follows from them.

use std::path::Path;

use copilotd_core::text::same_name;
use copilotd_permissions::{Rules, check_allowed_url};

use super::{Access, AccessMode, Bot, ChatConfig, Notify, Platform};
use crate::document::{Node, Result};
use crate::installed::BUILT_IN_PLATFORMS;
use crate::plugin_names::proper;
use crate::shape::choose;
use crate::{Config, Home, PluginKind, RuleKind, resolve_path};

/// Of the bot that `botToken` makes. It names that bot's workspace too.
const ONLY_BOT: &str = "default";
const USUAL_PROGRAMS: [&str; 9] = ["rm", "mv", "git", "gh", "sudo", "curl", "wget", "ssh", "npm"];

pub(crate) fn settle_chat(config: &mut Config, root: Node, home: &Home) -> Result<()> {
    let (chat, base) = (&mut config.chat, home.config_folder());
    for (name, platform) in &mut chat.platforms {
        let node = root.at(&["platforms", name]);
        let typed = if platform.plugin.is_empty() { name } else { &platform.plugin };
        platform.plugin = proper("platform", typed, PluginKind::Chat, &BUILT_IN_PLATFORMS, &config.installed)
            .map_err(|message| node.at(&["plugin"]).error(message))?;
        settle_bots(name, platform, node)?;
    }
    settle_channels(chat, root, &base)?;
    chat.rules = rules(chat, root.at(&["permissions"]), &base)?;
    for (name, provider) in &chat.providers {
        provider.secrets(&base).map_err(|message| root.at(&["providers", name]).error(message))?;
    }
    if chat.defaults.prompt_timeout_minutes <= 0.0 {
        return Err(root.at(&["defaults", "promptTimeoutMinutes"]).must_be("more than 0"));
    }
    let for_issues = config.rules.iter_mut().map(|(name, rule)| (RuleKind::Issue, name, &mut rule.common));
    let for_pulls =
        config.pull_request_rules.iter_mut().map(|(name, rule)| (RuleKind::PullRequest, name, &mut rule.common));
    for (kind, name, rule) in for_issues.chain(for_pulls) {
        if let Some(notify) = &mut rule.notify {
            settle_notify(notify, chat).map_err(|message| root.at(&[kind.section(), name, "notify"]).error(message))?;
        }
    }
    Ok(())
}

fn settle_bots(name: &str, platform: &mut Platform, node: Node) -> Result<()> {
    match platform.settings.remove("botToken") {
        Some(token) if platform.bots.is_empty() => {
            platform.bots.insert(
                ONLY_BOT.into(),
                Bot { settings: [("token".into(), token)].into_iter().collect(), ..Bot::default() },
            );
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
        if platform.access.is_none() && bot.access.is_none() {
            node.warn(format!("nobody may talk to the bot `{bot_name}`, since neither it nor `{name}` has `access`"));
        }
    }
    Ok(())
}

fn check_access(access: Option<&Access>, parent: Node) {
    if access.is_some_and(|access| access.mode == AccessMode::Open && !access.users.is_empty()) {
        parent.at(&["access"]).warn("the mode `open` lets everyone in, whatever `users` lists");
    }
}

fn settle_channels(chat: &mut ChatConfig, root: Node, base: &Path) -> Result<()> {
    let mut seen = Vec::new();
    for (channel, node) in chat.channels.iter_mut().zip(root.at(&["channels"]).items().unwrap_or_default()) {
        let folder = channel.working_directory.take().filter(|folder| !folder.as_os_str().is_empty());
        channel.working_directory = folder.map(|folder| resolve_path(base, &folder));
        let Some((name, platform)) = chat.platforms.iter().find(|(name, _)| same_name(name, &channel.platform)) else {
            node.warn(format!(
                "the channel `{}` is not served, since `platforms` has no `{}`",
                channel.id, channel.platform
            ));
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

fn bot_of(platform: &Platform, typed: &str) -> std::result::Result<String, String> {
    let names: Vec<&str> = platform.bots.keys().map(String::as_str).collect();
    if typed.is_empty() || names == [ONLY_BOT] { Ok(names[0]) } else { choose("bot", typed, &names) }.map(String::from)
}

fn rules(chat: &ChatConfig, node: Node, base: &Path) -> Result<Rules> {
    let typed = &chat.permissions;
    let wrong = |key, position: usize, message: String| {
        node.at(&[key]).items().and_then(|items| items.get(position).copied()).unwrap_or(node).error(message)
    };
    let parse = |key, list: &[String]| -> Result<Vec<_>> {
        list.iter().enumerate().map(|(position, rule)| rule.parse().map_err(|why| wrong(key, position, why))).collect()
    };
    for (position, url) in typed.allow_urls.iter().enumerate() {
        check_allowed_url(url).map_err(|why| wrong("allowUrls", position, why))?;
    }
    for program in typed.deny.iter().filter(|rule| USUAL_PROGRAMS.contains(&rule.as_str())) {
        node.at(&["deny"])
            .warn(format!("`{program}` denies an MCP server of that name; for the command, write `shell({program})`"));
    }
    if let Some(position) = typed.allow_paths.iter().position(String::is_empty) {
        return Err(wrong("allowPaths", position, "a path in `allowPaths` is empty; remove it".into()));
    }
    Ok(Rules {
        allow: parse("allow", &typed.allow)?,
        deny: parse("deny", &typed.deny)?,
        allow_paths: typed.allow_paths.iter().map(|path| resolve_path(base, Path::new(path))).collect(),
        allow_urls: typed.allow_urls.clone(),
    })
}

fn settle_notify(notify: &mut Notify, chat: &ChatConfig) -> std::result::Result<(), String> {
    let mut served = chat
        .channels
        .iter()
        .filter(|channel| notify.platform.is_empty() || same_name(&channel.platform, &notify.platform));
    let is_named = |name: &Option<String>| name.as_ref().is_some_and(|name| same_name(name, &notify.channel));
    if let Some(channel) = served.find(|channel| channel.id == notify.channel || is_named(&channel.name)) {
        (notify.channel, notify.platform) = (channel.id.clone(), channel.platform.clone());
        if notify.bot.is_empty() {
            notify.bot = channel.bot.clone();
        }
    }
    let platforms: Vec<&str> = chat.platforms.keys().map(String::as_str).collect();
    notify.platform = match (&platforms[..], notify.platform.as_str()) {
        ([], _) => return Err("`notify` needs a chat platform; add one with `copilotd init --chat`".into()),
        ([only], "") => only,
        (_, "") => return Err(format!("`notify` needs a `platform`, one of {}", platforms.join(", "))),
        (_, typed) => choose("platform", typed, &platforms)?,
    }
    .into();
    notify.bot = bot_of(&chat.platforms[&notify.platform], &notify.bot)?;
    Ok(())
}
