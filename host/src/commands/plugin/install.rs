//! `plugin install` and `plugin remove`.

use std::path::Path;

use copilotd_config::{Capability, Config, Home, InstalledPlugin, PluginKind, check_plugin_name, replace_plugin};
use copilotd_plugins::{
    MAX_COMPONENT_BYTES, Plugin, PluginManifest, built_in_names, download, sha256, without_secrets,
};
use copilotd_service::daemon::wiring::catalogue;
use copilotd_service::{Context, Failure, Result, clock};
use serde_json::{Map, Value};

use super::show::{describe, users};
use super::{installed, read_component};
use crate::caller::Caller;
use crate::commands::config::await_reload;
use crate::output::{self, ask, paragraph, say};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A component's file, or its URL: https, or http on this machine
    component: String,
    /// The digest that it must have. A URL needs one
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,
    /// Grant what it asks for, without being asked
    #[arg(long, short)]
    yes: bool,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    Caller::detect(home).require_operator("install a plugin")?;
    let (bytes, from) = obtain(&args).await?;
    let digest = sha256(&bytes);
    if args.sha256.is_some_and(|wanted| !wanted.trim().trim_start_matches("sha256:").eq_ignore_ascii_case(&digest)) {
        return Err(Failure::new(format!("{from} has another SHA-256, {digest}"))
            .hint("nothing was installed; ask its author which is right"));
    }
    let plugin = catalogue(home)?.open(&args.component, bytes.clone()).await?;
    let PluginManifest { name, kind, capabilities, .. } = plugin.manifest.clone();
    check_plugin_name(&name)?;
    let before = installed(home)?.into_iter().find(|record| record.name == name);
    // The newcomer would be shown the secrets that the built-in plugin keeps out of its settings.
    let is_in_use = |config: Config| config.sources.values().any(|source| source.plugin == name);
    if before.is_none() && copilotd_config::load(home).is_ok_and(|loaded| is_in_use(loaded.config)) {
        return Err(Failure::new(format!("a source uses the built-in plugin `{name}`, which this one would replace"))
            .hint("give the plugin another name, or remove that source first"));
    }
    output::fields(0, describe(&plugin.manifest).into_iter().chain([("SHA-256", digest.clone())]));
    before.iter().try_for_each(|old| keep_secrets_hidden(home, old, &capabilities))?;
    check_present_settings(home, &plugin).await?;

    let question = match &before {
        None => Some("Install it?".into()),
        Some(old) if old.kind != kind || capabilities.iter().any(|asked| !old.capabilities.contains(asked)) => {
            Some("It asks for more than the installed version has. Grant that?".into())
        }
        // Any file can give itself any name.
        Some(old) if old.from != from && old.sha256 != digest => {
            Some(format!("Replace the `{name}` that came from {}?", old.from))
        }
        Some(_) => None,
    };
    if let Some(question) = question
        && !(args.yes || ask::confirm(&question, false)?)
    {
        return Err(Failure::new("nothing was installed").hint("--yes grants what it asks for"));
    }
    let installed_at = clock::now().to_string();
    let record = InstalledPlugin { name: name.clone(), kind, sha256: digest.clone(), capabilities, from, installed_at };
    replace_plugin(home, &name, Some((record, &bytes)))?;
    await_reload(home).await;
    let config = home.config().display().to_string();
    let next_step = match kind {
        PluginKind::Source => format!("Add a source with \"plugin\": \"{name}\" under `sources` in {config}."),
        PluginKind::Chat => format!("Add \"{name}\" under `platforms` in {config}, and restart the daemon."),
        PluginKind::Trust => format!("Use it with `copilotd rules update RULE --trust-level {name}`."),
        PluginKind::Branch => format!("Use it with `copilotd rules update RULE --branch-strategy {name}`."),
    };
    let outcome = match (before, kind) {
        (Some(old), _) if old.sha256 == digest => format!("This version of `{name}` was installed already."),
        (Some(_), PluginKind::Chat) => format!("Replaced `{name}`. Its bots use this version from the next start."),
        (Some(_), _) => format!("Replaced `{name}`."),
        (None, _) => format!("Installed `{name}`. {next_step}"),
    };
    paragraph(0, format!("\n{outcome}"));
    Ok(())
}

/// Returns the component's bytes and where they came from, without anything in a URL that may be secret.
async fn obtain(args: &Args) -> Result<(Vec<u8>, String)> {
    let typed = args.component.trim();
    if !typed.contains("://") {
        let path = std::path::absolute(Path::new(typed)).context(typed)?;
        return Ok((read_component(&path)?, path.display().to_string()));
    }
    if args.sha256.is_none() {
        return Err(Failure::usage("a URL needs --sha256")
            .hint("take the digest from the plugin's author, not from the download"));
    }
    let from = without_secrets(typed);
    Ok((download(typed, MAX_COMPONENT_BYTES, |_, _| {}).await.context(format!("{from} cannot be downloaded"))?, from))
}

/// A setting is kept from a plugin only while that plugin calls it a credential.
fn keep_secrets_hidden(home: &Home, old: &InstalledPlugin, asked: &[Capability]) -> Result {
    let secret = |capability: &Capability| match capability {
        Capability::Server { credential: Some(slot), .. } => Some(slot.setting.clone()),
        _ => None,
    };
    let kept: Vec<String> = asked.iter().filter_map(secret).collect();
    for setting in old.capabilities.iter().filter_map(secret).filter(|setting| !kept.contains(setting)) {
        let config = copilotd_config::load(home)?.config;
        let users = settings_for(&config, &old.name);
        if let Some((user, _)) = users.iter().find(|(_, settings)| settings.contains_key(&setting)) {
            return Err(Failure::new(format!("this version would be shown the secret `{setting}` of {user}"))
                .hint("nothing was installed; take that setting out of the config first"));
        }
    }
    Ok(())
}

/// Each source and bot that uses the plugin, with its settings.
fn settings_for(config: &Config, plugin: &str) -> Vec<(String, Map<String, Value>)> {
    let sources = config.sources.iter().filter(|(_, source)| source.plugin == plugin);
    let bots = config.chat.bots().filter(|(on, ..)| config.chat.platforms[*on].plugin == plugin);
    let bots = bots.map(|(on, name, bot)| (format!("the bot `{name}`"), config.chat.platforms[on].settings_of(bot)));
    sources.map(|(name, source)| (format!("the source `{name}`"), source.settings.clone())).chain(bots).collect()
}

/// An upgrade must not break a config that works.
async fn check_present_settings(home: &Home, plugin: &Plugin) -> Result {
    let Ok(config) = copilotd_config::load(home).map(|loaded| loaded.config) else { return Ok(()) };
    let name = &plugin.manifest.name;
    let refusal = |why| {
        Failure::new(format!("this version does not take the settings that `{name}` has now: {why}"))
            .hint("nothing was installed")
    };
    if matches!(plugin.manifest.kind, PluginKind::Source | PluginKind::Chat) {
        for (_, settings) in settings_for(&config, name) {
            plugin.accepts(settings, home.path()).await.map_err(refusal)?;
        }
    } else if !users(&config, name).is_empty() {
        let settings = config.plugins.get(name).cloned().unwrap_or_default();
        plugin.clone().with_settings(settings).await.map_err(refusal)?;
    }
    Ok(())
}

pub async fn remove(home: &Home, name: &str) -> Result {
    Caller::detect(home).require_operator("remove a plugin")?;
    if installed(home)?.iter().all(|record| record.name != name) {
        let what = if built_in_names().any(|built_in| built_in == name) { "built in" } else { "not installed" };
        return Err(Failure::new(format!("`{name}` is {what}")).hint("`copilotd plugin list` shows them all"));
    }
    let users = users(&copilotd_config::load(home)?.config, name);
    if !users.is_empty() {
        return Err(Failure::new(format!("`{name}` is used by: {}", users.join(", ")))
            .hint("change or delete a rule with `copilotd rules`, and take a source or a platform out of the config"));
    }
    replace_plugin(home, name, None)?;
    await_reload(home).await;
    say(format!("Removed `{name}`."));
    Ok(())
}
