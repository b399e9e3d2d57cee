//! `plugin test`: checks a plugin against the contract of its kind.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use copilotd_config::{Home, PluginKind, replace_file, setting_name};
use copilotd_plugins::contract::ContractOutcome::{Failed, Passed, Skipped};
use copilotd_plugins::contract::{self, ContractCheck};
use copilotd_plugins::{HttpRecording, Plugin, PluginSetupError, built_in_names};
use copilotd_service::{Context, Failure, Result};
use serde_json::{Map, Value};

use super::open;
use crate::commands::current_folder;
use crate::output::{self, BAD, Cell, FAINT, Format, GOOD, say};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A component's file, or a plugin's name
    plugin: String,
    /// Its settings, as a JSON object. A secret can be {"env": NAME}. Default for an installed policy: the config's
    #[arg(long, value_name = "JSON", value_parser = parse_settings)]
    settings: Option<Map<String, Value>>,
    /// Take the settings of this source in the config
    #[arg(long, value_name = "NAME", conflicts_with = "settings")]
    source: Option<String>,
    /// For a source: a repository with an open issue, and if it can have one an open pull request
    #[arg(long)]
    repo: Option<String>,
    /// Post a real comment on this subject of --repo, or in this chat channel, and react to it
    #[arg(long, value_name = "ID")]
    write_on: Option<String>,
    /// For a source, save each request and its answer in this file, without the secret
    #[arg(long, value_name = "FILE", requires = "repo")]
    record: Option<PathBuf>,
    /// For a source, answer each request from this file. That needs no server and no secret
    #[arg(long, value_name = "FILE", requires = "repo", conflicts_with = "record")]
    replay: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    output::init_tracing(tracing::Level::INFO, true);
    let (plugin, record) = open(home, &args.plugin).await?;
    let (name, kind) = (&plugin.manifest.name, plugin.manifest.kind);
    if kind != PluginKind::Source && (args.repo.is_some() || args.source.is_some()) {
        return Err(Failure::usage(format!("--repo and --source are for a source, and `{name}` is a {kind} plugin"))
            .hint("leave them out"));
    }
    if args.write_on.is_some() && args.repo.is_none() && kind != PluginKind::Chat {
        return Err(Failure::usage("--write-on is for a source with --repo, or for a chat plugin")
            .hint("add --repo, or leave it out"));
    }
    let is_file = record.is_none() && built_in_names().all(|built_in| built_in != args.plugin);
    let installable = if is_file { copilotd_config::check_plugin_name(name) } else { Ok(()) };
    let mut checks = vec![ContractCheck::of("description", installable.map(|()| format!("`{name}`, a {kind} plugin")))];
    let configured = || copilotd_config::load(home).ok()?.config.plugins.remove(&record.as_ref()?.name);
    checks.extend(match kind {
        PluginKind::Source if is_file => source(home, plugin.clone().without_fallbacks(), &args).await?,
        PluginKind::Source => source(home, plugin.clone(), &args).await?,
        PluginKind::Chat => chat(plugin.clone().without_fallbacks(), &args).await?,
        _ => match plugin.clone().with_settings(args.settings.clone().or_else(configured).unwrap_or_default()).await {
            Ok((plugin, settings)) if kind == PluginKind::Trust => contract::trust(&plugin, &settings).await,
            Ok((plugin, settings)) => contract::branch(&plugin, &settings).await,
            Err(fault) => refused_settings(fault),
        },
    });
    report(&checks, args.format)
}

async fn source(home: &Home, plugin: Plugin, args: &Args) -> Result<Vec<ContractCheck>> {
    let (settings, base) = match (&args.source, &args.settings) {
        (Some(name), _) => {
            // The source's secret is not for a plugin that the operator has not trusted with it.
            let configured = copilotd_config::load(home)?.config.sources.remove(&name.to_lowercase());
            let configured = configured.filter(|source| source.plugin == args.plugin);
            let missing = format!("the config has no source `{name}` with the plugin `{}`", args.plugin);
            let configured = configured.ok_or(missing).or_hint("install the plugin and name it, or use --settings")?;
            (configured.settings, home.path().into())
        }
        (None, None) if args.repo.is_none() => {
            return Ok(vec![ContractCheck::skipped("the contract", "it needs --settings and --repo")]);
        }
        (None, settings) => (settings.clone().unwrap_or_default(), current_folder()?),
    };
    let tape = match &args.replay {
        Some(file) => Some(
            HttpRecording::read(&fs::read_to_string(file).context(file.display())?)
                .context(format!("{} is no recording", file.display()))?,
        ),
        None => args.record.as_ref().map(|_| HttpRecording::start()),
    };
    let tape = tape.map(Arc::new);

    let source = match plugin.into_source(settings, &base, tape.clone()).await {
        Ok(source) => source,
        Err(fault) => return Ok(refused_settings(fault)),
    };
    let Some(repo) = &args.repo else { return Ok(vec![ContractCheck::skipped("the contract", "it needs --repo")]) };
    let checks = contract::source(&source, repo, args.write_on.as_deref()).await;
    let has_failed = checks.iter().any(|check| matches!(check.outcome, Failed(_)));
    if let Some((file, tape)) = args.record.as_ref().filter(|file| !(has_failed && file.exists())).zip(tape) {
        let written =
            std::path::absolute(file).and_then(|file| replace_file(&file, format!("{:#}\n", serde_json::json!(*tape))));
        written.context(file.display())?;
    }
    Ok(checks)
}

async fn chat(plugin: Plugin, args: &Args) -> Result<Vec<ContractCheck>> {
    let Some(settings) = args.settings.clone() else {
        return Ok(vec![ContractCheck::skipped("the contract", "it needs --settings")]);
    };
    Ok(match plugin.into_chat(settings, &current_folder()?).await {
        Ok(chat) => contract::chat(&chat, args.write_on.as_deref()).await,
        Err(fault) => refused_settings(fault),
    })
}

fn refused_settings(why: PluginSetupError) -> Vec<ContractCheck> {
    vec![ContractCheck::of("settings", Err(format!("{why}; pass them with --settings")))]
}

fn report(checks: &[ContractCheck], format: Format) -> Result {
    let failed: Vec<_> = checks.iter().filter(|check| matches!(check.outcome, Failed(_))).collect();
    let skipped = checks.iter().filter(|check| matches!(check.outcome, Skipped(_))).count();
    let row = |check: &ContractCheck| match &check.outcome {
        Passed(seen) => [Cell::styled("✓", GOOD), check.name.into(), seen.into()],
        Failed(why) => [Cell::styled("✗", BAD), check.name.into(), why.into()],
        Skipped(why) => [Cell::styled("-", FAINT), check.name.into(), format!("not run: {why}").into()],
    };
    format.print(&checks, |checks| {
        output::table(0, checks.iter().map(row));
        say(format!("\n{} passed, {} failed, {skipped} not run.", checks.len() - failed.len() - skipped, failed.len()));
    })?;
    match failed.first().map(|check| check.name) {
        None => Ok(()),
        Some("settings" | "account" | "repository") => Err(Failure::new("the plugin could not be put to work")
            .hint("check its settings, the repository's name and any recording")),
        Some(_) => Err(Failure::new("the plugin does not keep the contract")),
    }
}

fn parse_settings(typed: &str) -> std::result::Result<Map<String, Value>, String> {
    let settings: Map<String, Value> = serde_json::from_str(typed)
        .map_err(|_| r#"it must be a JSON object, such as {"url": "https://example.com"}"#)?;
    Ok(settings.into_iter().map(|(name, value)| (setting_name(&name), value)).collect())
}
