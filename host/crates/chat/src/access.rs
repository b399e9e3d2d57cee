//! Who may talk to a bot. Only ids are compared: a handle in the config stands for the id that it first had.

use std::collections::{BTreeSet, HashMap};
use std::time::{Duration, Instant};

use copilotd_config::Config;
use copilotd_config::chat::{AccessConfig, AccessMode};
use copilotd_core::ports::chat::Error;

use crate::bot::{Bot, with_retries};
use crate::state::Chat;

/// The time before a blocked handle that named nobody is looked up again.
const HANDLE_RETRY_DELAY: Duration = Duration::from_secs(60);

/// Who may talk to one bot, by the current config.
pub struct BotAccess {
    /// The settings of the platform and of the bot. A bot that is no longer in the config has none.
    levels: Vec<AccessConfig>,
    /// The user id for each entry of the config, or `None` if it names nobody. A failed look-up leaves no entry.
    ids: HashMap<String, Option<String>>,
}

/// Every handle and id that the config lists for a platform, without `@`.
pub fn listed_users(config: &Config, platform: &str) -> BTreeSet<String> {
    let section = config.chat.platforms.get(platform).into_iter();
    let levels = section.flat_map(|section| section.bots.values().map(|bot| &bot.access).chain([&section.access]));
    let lists = levels.flatten().filter(|access| access.mode != AccessMode::Open).flat_map(|access| &access.users);
    let notify = config.all_rules().filter_map(|(_, _, rule)| rule.notify.as_ref());
    let notified = notify.filter(|notify| notify.platform == platform).flat_map(|notify| &notify.users);
    lists.chain(notified).map(|entry| bare(entry).to_owned()).filter(|entry| !entry.is_empty()).collect()
}

fn bare(entry: &str) -> &str {
    entry.trim().trim_start_matches('@')
}

impl BotAccess {
    pub async fn of(chat: &Chat, bot: &Bot) -> BotAccess {
        let (config, mut known) = (&chat.settings().config, chat.handles.get(&bot.platform).0);
        let platform = config.chat.platforms.get(&bot.platform);
        let both = platform.and_then(|platform| Some([&platform.access, &platform.bots.get(&bot.name)?.access]));
        let levels = both.into_iter().flatten().flatten().cloned().collect();
        let mut access = BotAccess { levels, ids: HashMap::new() };
        let listed = listed_users(config, &bot.platform);
        known.retain(|entry, _| listed.iter().any(|listed| listed.to_lowercase() == *entry));
        for entry in listed {
            let missed_at = bot.unknown_handles.lock().get(&entry).copied();
            let is_blocked = access.blocked_entries().any(|listed| bare(listed) == entry);
            // Anyone could take a free handle, and with it a place on an allowlist.
            let is_unknown = missed_at.is_some_and(|at| at.elapsed() < HANDLE_RETRY_DELAY || !is_blocked);
            let found = match known.get(&entry.to_lowercase()) {
                Some(id) => Ok(Some(id.clone())),
                None if is_unknown => Ok(None),
                None => look_up(bot, &entry).await,
            };
            if let Ok(found) = found {
                known.extend(found.clone().map(|id| (entry.to_lowercase(), id)));
                access.ids.insert(entry, found);
            }
        }
        chat.handles.update(&bot.platform, |handles| handles.0 = known).await;
        access
    }

    /// Whether the entry names this user. `None` if the entry could not be looked up.
    fn names(&self, entry: &str, user_id: &str) -> Option<bool> {
        match bare(entry) {
            "" => Some(false),
            id if id == user_id => Some(true),
            entry => self.ids.get(entry).map(|id| id.as_deref() == Some(user_id)),
        }
    }

    fn blocked_entries(&self) -> impl Iterator<Item = &String> {
        self.levels.iter().filter(|access| access.mode == AccessMode::Blocklist).flat_map(|access| &access.users)
    }

    pub fn lists(&self, entries: &[String], user_id: &str) -> bool {
        entries.iter().any(|entry| self.names(entry, user_id) == Some(true))
    }

    /// While an entry of a blocklist cannot be looked up, it may name anyone, so everyone is blocked.
    pub fn blocks(&self, user_id: &str) -> bool {
        self.blocked_entries().any(|entry| self.names(entry, user_id) != Some(false))
    }

    pub fn admits(&self, user_id: &str) -> bool {
        let has_allowlist = self.levels.iter().any(|access| access.mode == AccessMode::Allowlist);
        let lets_in = |access: &AccessConfig| match access.mode {
            AccessMode::Open => true,
            AccessMode::Allowlist => self.lists(&access.users, user_id),
            AccessMode::Blocklist => !has_allowlist,
        };
        self.levels.iter().any(lets_in) && !self.blocks(user_id)
    }
}

async fn look_up(bot: &Bot, entry: &str) -> Result<Option<String>, Error> {
    let found = with_retries(|| bot.api.find_user(entry)).await;
    let user = found.inspect_err(|error| tracing::warn!("the user `{entry}` cannot be looked up: {error}"))?;
    if user.is_none() && bot.unknown_handles.lock().insert(entry.into(), Instant::now()).is_none() {
        tracing::warn!("the config lists `{entry}`, and there is no such user; once there is, write `!reload config`");
    }
    Ok(user.map(|user| user.id))
}

#[cfg(test)]
mod tests {
    use copilotd_config::{ConfigFiles, Home};
    use serde_json::{Value, json};

    use super::*;

    /// Users as the cases name them: `x` has the id `id-x`, and an id stands for itself.
    fn id_of(entry: &str) -> String {
        match entry {
            "mal.handle" => "U0MAL0001".into(),
            "chris.handle" => "U0CHRIS01".into(),
            id if id.starts_with("id-") || id.starts_with('U') || id.len() == 26 => id.into(),
            handle => format!("id-{}", handle.to_lowercase()),
        }
    }

    fn verdict(case: &Value) -> &'static str {
        let mut platform =
            json!({ "access": case["platform_access"], "bots": { "bot": { "access": case["bot_access"] } } });
        if case["shorthand"] == true {
            platform = json!({ "access": case["platform_access"], "botToken": "token" });
        }
        let files = ConfigFiles {
            config: Some(json!({ "platforms": { "slack": platform } }).to_string()),
            ..ConfigFiles::default()
        };
        let Ok(config) = files.parse(&Home::at("/home".into())).map(|loaded| loaded.config) else {
            return "config-error";
        };
        let ids =
            listed_users(&config, "slack").into_iter().map(|entry| (entry.clone(), Some(id_of(&entry)))).collect();
        let platform = &config.chat.platforms["slack"];
        let levels = [&platform.access, &platform.bots[0].access].into_iter().flatten().cloned().collect();
        let access = BotAccess { levels, ids };
        if access.admits(case["user"]["id"].as_str().unwrap()) { "allow" } else { "deny" }
    }

    #[test]
    fn every_model_labelled_case_has_its_verdict() {
        let cases: Value = serde_json::from_str(include_str!("../../../../tests/fixtures/chat/access.json")).unwrap();
        assert_eq!(cases["cases"].as_array().unwrap().len(), 38);
        for case in cases["cases"].as_array().unwrap() {
            assert_eq!(verdict(case), case["expected"], "{case}");
        }
    }

    #[test]
    fn a_handle_that_cannot_be_looked_up_allows_nobody_and_blocks_everybody() {
        for mode in [AccessMode::Allowlist, AccessMode::Blocklist] {
            let levels = vec![AccessConfig { mode, users: vec!["maintainer".into()] }];
            assert!(!BotAccess { levels, ids: HashMap::new() }.admits("U1"));
        }
    }
}
