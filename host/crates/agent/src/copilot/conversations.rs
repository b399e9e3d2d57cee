//! Looks up conversations in the operator's own Copilot folder.

use std::fs;
use std::path::Path;

use copilotd_core::text::same_name;
use yaml_rust2::{Yaml, YamlLoader};

/// The id of the newest conversation with this name. Names repeat, so one that was held in `worktree` comes first.
pub fn find_named(name: &str, worktree: Option<&Path>) -> Option<String> {
    let named = fs::read_dir(super::home().join(super::CONVERSATIONS)).ok()?.flatten().filter_map(|entry| {
        let file = entry.path().join("workspace.yaml");
        let metadata = read(&file)?;
        let rank = (metadata["cwd"].as_str().map(Path::new) == worktree, fs::metadata(&file).ok()?.modified().ok()?);
        same_name(metadata["name"].as_str()?, name).then_some((rank, entry.file_name().into_string().ok()?))
    });
    named.max().map(|(_, id)| id)
}

/// GitHub's id for a conversation that was begun outside the sandbox.
pub(super) fn remote_id(conversation: &str) -> Option<String> {
    let metadata = read(&super::home().join(super::CONVERSATIONS).join(conversation).join("workspace.yaml"))?;
    metadata["mc_session_id"].as_str().map(String::from)
}

fn read(file: &Path) -> Option<Yaml> {
    YamlLoader::load_from_str(&fs::read_to_string(file).ok()?).ok()?.into_iter().next()
}
