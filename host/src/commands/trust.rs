//! `trust`: adds the watched clones to Copilot's trusted folders.

use std::path::PathBuf;

use copilotd_agent::copilot::trust;
use copilotd_config::Home;
use copilotd_service::{Result, folder_trust};

use crate::caller::Caller;
use crate::output::{ask, paragraph, say};

#[derive(clap::Args)]
pub struct Args {
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    Caller::detect(home).require_operator("have folders trusted")?;
    let folders = folder_trust::untrusted(home, &copilotd_config::load(home)?.config).await?;
    if folders.is_empty() {
        say("Copilot already trusts every folder that the config needs.");
    } else if offer(&folders, args.yes.then_some(true))? {
        add(&folders)?;
    } else {
        say("Nothing was changed.");
    }
    Ok(())
}

/// Asks, unless there is an `answer` already.
pub fn offer(folders: &[PathBuf], answer: Option<bool>) -> Result<bool> {
    paragraph(0, "Copilot can be steered from GitHub only in folders that it trusts. It does not trust these yet:");
    folders.iter().for_each(|folder| say(format!("  {}", folder.display())));
    let risk = "In a trusted folder Copilot runs the repository's own hooks and MCP servers.";
    paragraph(0, format!("{risk} Elsewhere sessions run headless."));
    answer.map_or_else(|| ask::confirm("Trust them?", false), Ok)
}

pub fn add(folders: &[PathBuf]) -> Result {
    trust::add(folders)?;
    say(format!("Added them to {}.", trust::file().display()));
    Ok(())
}
