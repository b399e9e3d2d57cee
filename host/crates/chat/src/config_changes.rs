//! Describes how the config has changed, for `!reload config` and the tool `edit_config`.

use std::collections::{BTreeMap, BTreeSet};

use copilotd_config::Config;
use copilotd_config::chat::ChatConfig;
use serde_json::{Value, json};

use crate::util::code;

/// `started` is the config that the bots were connected with.
pub fn report(started: &Config, before: &Config, now: &Config) -> String {
    let (old, new) = (applied(before), applied(now));
    let shown = |value: Option<&Value>| value.map_or("not set".into(), |value| code(&value.to_string()));
    let change = |key: &String| format!("- {}: {} → {}", code(key), shown(old.get(key)), shown(new.get(key)));
    let changed: Vec<_> = differing_keys(&old, &new).iter().map(change).collect();
    let (old, new) = (connections(&started.chat), connections(&now.chat));
    let waiting = differing_keys(&old, &new).into_iter().flat_map(|bot| match (old.get(&bot), new.get(&bot)) {
        (Some(old), Some(new)) => {
            differing_keys(old, new).iter().map(|key| format!("- {} has another {}", code(&bot), code(key))).collect()
        }
        (None, _) => vec![format!("- {} is new", code(&bot))],
        (_, None) => vec![format!("- {} is gone, and already answers nobody", code(&bot))],
    });
    let sections = [("**In force now**", changed), ("**Needs a restart**", waiting.collect())];
    let sections = sections.iter().filter(|(_, lines)| !lines.is_empty());
    let sections: Vec<_> = sections.map(|(title, lines)| format!("{title}\n{}", lines.join("\n"))).collect();
    if sections.is_empty() { "Nothing has changed.".into() } else { sections.join("\n\n") }
}

fn differing_keys<V: PartialEq>(old: &BTreeMap<String, V>, new: &BTreeMap<String, V>) -> BTreeSet<String> {
    old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).cloned().collect()
}

/// Every setting that takes effect at once, by its path. Secrets are masked.
fn applied(config: &Config) -> BTreeMap<String, Value> {
    let mut all = json!(config);
    all["channels"] = config.chat.channels.iter().map(|channel| (channel.id.clone(), json!(channel))).collect();
    all["platforms"] = json!({});
    for (platform, name, bot) in config.chat.bots() {
        all["platforms"][platform]["access"] = json!(config.chat.platforms[platform].access);
        all["platforms"][platform]["bots"][name] =
            json!({ "admin": bot.admin, "agent": bot.agent, "access": bot.access });
    }
    copilotd_config::flatten(all).into_iter().collect()
}

/// The settings that each bot connects with, which take effect only at a restart.
pub fn connections(chat: &ChatConfig) -> BTreeMap<String, BTreeMap<String, Value>> {
    let connection = |(on, name, bot)| {
        let platform: &copilotd_config::chat::PlatformConfig = &chat.platforms[on];
        let mut settings = platform.settings_of(bot);
        settings.insert("plugin".into(), platform.plugin.clone().into());
        (format!("{on}/{name}"), settings.into_iter().collect())
    };
    chat.bots().map(connection).collect()
}
