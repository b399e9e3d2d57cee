//! Copilot's trusted folders. On a terminal it waits at a dialog in any other, and in these it runs the repository's
//! hooks and MCP servers.

use std::path::{Path, PathBuf};
use std::{fs, io};

use copilotd_config::replace_file;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};

const KEY: &str = "trustedFolders";

pub struct TrustedFolders(Vec<PathBuf>);

pub fn file() -> PathBuf {
    super::home().join("config.json")
}

impl TrustedFolders {
    pub fn read() -> Result<TrustedFolders, String> {
        Ok(TrustedFolders::of(&parse(&file())?.1))
    }

    /// A trusted folder covers what is below it.
    pub fn cover(&self, folder: &Path) -> bool {
        self.0.iter().any(|trusted| folder.starts_with(trusted))
    }

    fn of(root: &CstRootNode) -> TrustedFolders {
        let entries = root.object_value().and_then(|object| object.array_value(KEY)).map(|list| list.elements());
        let paths = entries.into_iter().flatten().filter_map(|entry| entry.as_string_lit()?.decoded_value().ok());
        TrustedFolders(paths.map(PathBuf::from).filter(|path| path.is_absolute()).collect())
    }
}

/// Everything else in the file stays as it is, comments included. It may hold Copilot's login.
pub fn add(folders: &[PathBuf]) -> Result<(), String> {
    add_to(&file(), folders)
}

fn add_to(file: &Path, folders: &[PathBuf]) -> Result<(), String> {
    let (bom, root) = parse(file)?;
    let list = root.object_value_or_create().and_then(|object| object.array_value_or_create(KEY));
    let list = list.ok_or_else(|| format!("{} has no list `{KEY}` that can be added to; repair it", file.display()))?;
    for folder in folders {
        if !TrustedFolders::of(&root).cover(folder) {
            list.append(CstInputValue::String(folder.display().to_string()));
        }
    }
    let written =
        fs::create_dir_all(file.parent().unwrap_or(file)).and_then(|()| replace_file(file, format!("{bom}{root}")));
    written.map_err(|error| format!("{} cannot be written: {error}", file.display()))
}

fn parse(file: &Path) -> Result<(String, CstRootNode), String> {
    let unreadable = |why: String| format!("{} cannot be read: {why}", file.display());
    let text = match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => "{}\n".into(),
        text => text.map_err(|error| unreadable(error.to_string()))?,
    };
    let body = text.trim_start_matches('\u{feff}');
    let root = CstRootNode::parse(body, &ParseOptions::default()).map_err(|error| unreadable(error.to_string()))?;
    Ok((text[..text.len() - body.len()].into(), root))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adding_a_folder_changes_nothing_else_and_a_damaged_file_is_left_alone() {
        let scratch = tempfile::tempdir().unwrap();
        let file = scratch.path().join("config.json");
        let before = "// Managed automatically.\r\n{\r\n  \"trustedFolders\": [\"/a\"],\r\n  \"seen\": 1.50\r\n}";
        fs::write(&file, before).unwrap();
        add_to(&file, &["/a/below".into(), "/ab".into(), "/ab".into()]).unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), before.replace(r#""/a""#, r#""/a", "/ab""#));

        for damaged in ["{ \"trustedFolders\": [", "{ \"trustedFolders\": \"/a\" }", "[]"] {
            fs::write(&file, damaged).unwrap();
            assert!(add_to(&file, &["/b".into()]).is_err(), "{damaged}");
            assert_eq!(fs::read_to_string(&file).unwrap(), damaged);
        }
    }
}
