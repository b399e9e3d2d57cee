//! `config`: shows the config, or changes one setting.

use copilotd_config::{Config, ConfigFiles, Home, flatten};
use copilotd_service::daemon::wiring::Wiring;
use copilotd_service::daemon::{is_running, wait_for_reload};
use copilotd_service::{Context, Failure, Result};
use serde_json::Value;

use crate::caller::Caller;
use crate::output::{self, Format, say, warn};

#[derive(clap::Args)]
pub struct Args {
    /// Change a setting, such as max_instances=5 or rules.Default.yolo=true. An empty value restores the default, or
    /// with sources.NAME or agents.NAME removes that
    #[arg(long, value_name = "KEY=VALUE", conflicts_with_all = ["json", "schema"])]
    pub set: Option<String>,
    /// Print the JSON Schema of the config file, for an editor
    #[arg(long)]
    schema: bool,
    #[command(flatten)]
    format: Format,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    if let Some(assignment) = args.set {
        Caller::detect(home).require_operator("change the config")?;
        let no_value = || Failure::usage(format!("`{assignment}` has no value")).hint("write it as --set key=value");
        let (key, value) = assignment.split_once('=').ok_or_else(no_value)?;
        let before = ConfigFiles::read(home)?;
        let name = copilotd_config::set(home, key, value)?;
        say(match ConfigFiles::read(home)? == before {
            true => format!("{name} is set that way already, so nothing was changed."),
            false => format!("Saved {name} in {}.", home.config().display()),
        });
        let config = load_and_warn(home)?;
        if is_running(home) {
            await_reload(home).await;
        } else if name.starts_with("sources.") || name.starts_with("plugins.") {
            // Only a warning, since a new source is set up one key at a time.
            if let Err(refusal) = Wiring::new(home)?.setup(&config).await {
                warn_of_refusal(refusal.message);
            }
        }
        if name == "prompt" && before.filled_prompt().is_some() {
            warn(format!("{} is used in its place; empty or delete that file", home.prompt().display()));
        }
        return Ok(());
    }
    if args.schema {
        return output::json(&copilotd_config::published_schema());
    }
    let config = load_and_warn(home)?;
    if args.format.json {
        return output::json(&config);
    }
    let absent = if home.config().exists() { "" } else { " (not created yet, so these are the defaults)" };
    say(format!("{}{absent}\n", home.config().display()));
    let settings = flatten(serde_json::to_value(&config).context("the config cannot be shown")?);
    let rows = settings.into_iter().filter_map(|(key, value)| match value {
        Value::Array(items) if items.is_empty() => None,
        Value::String(text) => Some((key, text)),
        other => Some((key, other.to_string())),
    });
    output::fields(0, rows);
    Ok(())
}

pub fn load_and_warn(home: &Home) -> Result<Config> {
    let loaded = copilotd_config::load(home)?;
    loaded.warnings.iter().for_each(warn);
    Ok(loaded.config)
}

/// Lets the next command find an edit in force already, and warns if the daemon has refused it.
pub async fn await_reload(home: &Home) {
    wait_for_reload(home).await.into_iter().for_each(warn_of_refusal);
}

fn warn_of_refusal(why: String) {
    warn(format!("the daemon will not take the config yet: {why}"));
}
