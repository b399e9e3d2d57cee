use std::fs;
use std::path::Path;

use copilotd_core::text::same_name;
use yaml_rust2::YamlLoader;

/// The id of the newest conversation with this name. Names repeat, so one that was held in `worktree` comes first.
pub fn find_named(name: &str, worktree: Option<&Path>) -> Option<String> {
    let named = fs::read_dir(super::conversations_folder()).ok()?.flatten().filter_map(|entry| {
        let file = entry.path().join("workspace.yaml");
        let about = YamlLoader::load_from_str(&fs::read_to_string(&file).ok()?).ok()?.into_iter().next()?;
        let rank = (about["cwd"].as_str().map(Path::new) == worktree, fs::metadata(&file).ok()?.modified().ok()?);
        same_name(about["name"].as_str()?, name).then_some((rank, entry.file_name().into_string().ok()?))
    });
    named.max().map(|(_, id)| id)
}
