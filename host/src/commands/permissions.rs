//! `permissions check`: tries the chat's permission rules on one request.

use std::path::PathBuf;

use copilotd_config::Home;
use copilotd_config::chat::PermissionMode;
use copilotd_permissions::PermissionRequest;
use copilotd_service::daemon::current_home;
use copilotd_service::{Context, Result};

use crate::output::{Format, say};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Say whether the config allows a request, denies it or has it asked. Nothing is run
    Check {
        /// shell(LINE), read(PATH), write(PATH), url(URL) or SERVER(TOOL)
        #[arg(value_parser = str::parse::<PermissionRequest>)]
        request: PermissionRequest,
        /// The agent's working directory
        #[arg(long, value_name = "DIR", default_value = ".")]
        workspace: PathBuf,
        /// As in a channel with yolo on
        #[arg(long)]
        yolo: bool,
        #[command(flatten)]
        format: Format,
    },
}

pub fn execute(home: &Home, Command::Check { request, workspace, yolo, format }: Command) -> Result {
    let home = current_home(home)?;
    let config = copilotd_config::load(&home)?.config;
    let is_yolo = yolo || config.chat.defaults.preferences.permission_mode == Some(PermissionMode::Autopilot);
    let workspace = std::path::absolute(&workspace).context(workspace.display())?;
    let decision = copilotd_chat::configured_policy(&home, &config, &workspace, is_yolo).decide(&request);
    let verdict = format!("{:?}", decision.verdict).to_lowercase();
    format.print(&decision, |decision| say(format!("{verdict}: {}", decision.reason)))
}
