//! Fills the compile cache from another process. The compiler's memory would stay with the daemon for as long as it runs.

use std::process::Stdio;

use copilotd_config::{Config, Files, Home};
use tokio::process::Command;

use super::wiring::{catalogue, this_program};
use crate::failure::Result;

pub const SUBCOMMAND: &str = "precompile";

/// Whatever goes wrong here is reported when the daemon loads them.
pub async fn plugins_of(config: &Config) {
    let of_bots = config.chat.platforms.values().map(|platform| platform.plugin.as_str());
    let names = of_bots.chain(config.sources.values().map(|source| source.plugin.as_str())).chain(["trust", "branch"]);
    if let Ok(program) = this_program() {
        let _ =
            Command::new(program).arg(SUBCOMMAND).args(names).stdin(Stdio::null()).kill_on_drop(true).output().await;
    }
}

pub async fn execute(home: &Home, names: Vec<String>) -> Result {
    let (mut catalogue, installed) = (catalogue(home)?, Files::read(home)?.installed(home)?);
    for name in names {
        let _ = catalogue.named(&name, &installed).await;
    }
    Ok(())
}
