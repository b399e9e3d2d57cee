//! `chat run`: the daemon for chat alone.

use copilotd_config::Home;
use copilotd_daemon::LoopOptions;
use copilotd_service::Result;
use copilotd_service::daemon::{DaemonScope, ProcessOptions, serve, with_bridge_config};
use tracing::Level;

use super::run::parse_level;
use crate::caller::Caller;
use crate::output::{self, Terminal, say};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the daemon in this terminal, for chat alone. It uses the config of copilot-bridge if there is one
    Run {
        /// debug, info, warning or error
        #[arg(long, value_name = "LEVEL", default_value = "info", value_parser = parse_level)]
        log_level: Level,
    },
}

pub async fn execute(home: &Home, Command::Run { log_level }: Command) -> Result {
    output::init_tracing(log_level, true);
    Caller::detect(home).require_operator("start the daemon")?;
    let home = with_bridge_config(home)?;
    say(format!("Config: {}", home.config().display()));
    serve(&home, DaemonScope::Chat, LoopOptions::default(), ProcessOptions::default(), &Terminal).await
}
