//! Finds the config file of copilot-bridge.

use std::path::PathBuf;
use std::{env, fs};

use copilotd_config::Home;

pub const CONFIG_VARIABLE: &str = "COPILOT_BRIDGE_CONFIG";

/// Looks in the order of that tool's manual. A file that [`CONFIG_VARIABLE`] names is returned even if it is missing.
pub fn find_config() -> Option<PathBuf> {
    if let Some(named) = env::var_os(CONFIG_VARIABLE).filter(|named| !named.is_empty()) {
        return Some(std::path::absolute(&named).unwrap_or_else(|_| named.into()));
    }
    // Many projects have a file of that name.
    let is_bridges = |file: &PathBuf| fs::read_to_string(file).is_ok_and(|text| text.contains("\"platforms\""));
    let here = std::path::absolute("config.json").ok().filter(is_bridges);
    Some(Home::bridge_folder().join("config.json")).filter(|file| file.exists()).or(here)
}
