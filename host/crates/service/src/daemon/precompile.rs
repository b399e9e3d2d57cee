//! Fills the compile cache from another process. The compiler's memory would stay with the daemon for as long as it
//! runs.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use copilotd_config::{Config, ConfigFiles, Home, InstalledPlugin};
use copilotd_core::text::checksum;
use tokio::process::Command;

use super::wiring::{Wiring, cache_folder, catalogue, this_program};
use crate::Result;

pub const SUBCOMMAND: &str = "precompile";

/// Compiles the plugins that the config uses. Whatever goes wrong here is reported when the daemon loads them.
pub async fn plugins_of(config: &Config, wiring: &Wiring) {
    let is_missing = |name: &&str| {
        receipt(name, &config.installed).is_some_and(|(file, text)| fs::read_to_string(file).ok() != Some(text))
    };
    let missing: Vec<&str> = config.used_plugins(|name| wiring.may_have_sessions(name)).filter(is_missing).collect();
    if let Some(program) = this_program().ok().filter(|_| !missing.is_empty()) {
        let _ =
            Command::new(program).arg(SUBCOMMAND).args(missing).stdin(Stdio::null()).kill_on_drop(true).output().await;
    }
}

pub async fn execute(home: &Home, names: Vec<String>) -> Result {
    let (mut catalogue, installed) = (catalogue(home)?, ConfigFiles::read(home)?.installed(home)?);
    for name in names {
        if let Some((file, text)) = catalogue.named(&name, &installed).await.ok().and(receipt(&name, &installed)) {
            let _ = fs::write(file, text);
        }
    }
    Ok(())
}

/// A file and its text, which say that this program has compiled that plugin. With it, a warm start needs no second
/// process.
fn receipt(name: &str, installed: &[InstalledPlugin]) -> Option<(PathBuf, String)> {
    let (program, digest) =
        (this_program().ok()?.metadata().ok()?, installed.iter().find(|plugin| plugin.name == name));
    let text = format!("{:?}", (program.len(), program.modified().ok()?, digest.map(|plugin| &plugin.sha256)));
    Some((cache_folder()?.join(format!("compiled-{}", checksum(name))), text))
}
