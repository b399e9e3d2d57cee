use copilotd_config::Home;
use copilotd_daemon::Options;
use tracing::Level;

use super::run::parse_level;
use crate::daemon::chat::with_bridge_config;
use crate::daemon::checks::Scope;
use crate::daemon::serve::{Conduct, serve};
use crate::failure::Result;
use crate::logs;
use crate::output::say;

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
    logs::trace(log_level, true);
    let home = with_bridge_config(home)?;
    say(format!("Config: {}", home.config().display()));
    serve(&home, Scope::Chat, Options::default(), Conduct::default()).await
}
