//! Copilot's trusted folders, in which it runs the repository's hooks and MCP servers. In any other folder, Copilot on
//! a terminal waits at a dialog.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use copilotd_config::replace_file;
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};

const KEY: &str = "trustedFolders";

pub struct TrustedFolders(Vec<PathBuf>);

pub fn file() -> PathBuf {
    super::home().join("config.json")
}

impl TrustedFolders {
    pub fn read() -> Result<Self> {
        Ok(Self::of(&parse(&file())?.1))
    }

    /// A trusted folder covers what is below it.
    pub fn cover(&self, folder: &Path) -> bool {
        self.0.iter().any(|trusted| folder.starts_with(trusted))
    }

    fn of(root: &CstRootNode) -> Self {
        let entries = root.object_value().and_then(|object| object.array_value(KEY)).map(|list| list.elements());
        let paths = entries.into_iter().flatten().filter_map(|entry| entry.as_string_lit()?.decoded_value().ok());
        Self(paths.map(PathBuf::from).filter(|path| path.is_absolute()).collect())
    }
}

/// Trusts `folders`. The rest of the file, which may hold Copilot's login, stays as it is, comments included.
pub fn add(folders: &[PathBuf]) -> Result<()> {
    add_to(&file(), folders)
}

fn add_to(file: &Path, folders: &[PathBuf]) -> Result<()> {
    let (bom, root) = parse(file)?;
    let list = root.object_value_or_create().and_then(|object| object.array_value_or_create(KEY));
    let list =
        list.with_context(|| format!("{} has no list `{KEY}` that can be added to; repair it", file.display()))?;
    for folder in folders {
        if !TrustedFolders::of(&root).cover(folder) {
            list.append(CstInputValue::String(folder.display().to_string()));
        }
    }
    let unwritable = || format!("{} cannot be written", file.display());
    fs::create_dir_all(file.parent().unwrap_or(file)).with_context(unwritable)?;
    replace_file(file, format!("{bom}{root}")).with_context(unwritable)
}

fn parse(file: &Path) -> Result<(String, CstRootNode)> {
    let unreadable = || format!("{} cannot be read", file.display());
    let text = match fs::read_to_string(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => "{}\n".into(),
        text => text.with_context(unreadable)?,
    };
    let body = text.trim_start_matches('\u{feff}');
    let root = CstRootNode::parse(body, &ParseOptions::default()).with_context(unreadable)?;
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
