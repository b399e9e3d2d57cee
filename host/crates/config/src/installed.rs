//! The plugins that the operator has installed, with what each was granted. A grant holds for one digest alone.

use std::fs::{self, File};
use std::{fmt, io};

use serde::{Deserialize, Serialize};

use crate::document::{Result, folded};
use crate::{ConfigError, Files, Home, replace_file};

const VERSION: u32 = 1;
pub const BUILT_IN_SOURCES: [&str; 3] = ["gitea", "github", "local"];
pub const BUILT_IN_PLATFORMS: [&str; 2] = ["mattermost", "slack"];
pub const TRUST_LEVELS: [&str; 6] =
    ["collaborators", "all", "issueAuthor", "assignees", "issueAuthorAndCollaborators", "matchDispatchRule"];
pub const BRANCH_STRATEGIES: [&str; 3] = ["sourceBranch", "childBranch", "readOnly"];
/// The other built-in plugins, and short names of strategies.
const RESERVED: [&str; 4] = ["trust", "branch", "source", "child"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum PluginKind {
    Source,
    Trust,
    Branch,
    Chat,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Installed {
    pub name: String,
    pub kind: PluginKind,
    pub sha256: String,
    pub capabilities: Vec<Capability>,
    /// The file or URL that it came from.
    pub from: String,
    pub installed_at: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Capability {
    Server { setting: Option<String>, default: Option<String>, credential: Option<CredentialSlot> },
    Folder { setting: String },
    Downloads,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CredentialSlot {
    pub setting: String,
    pub header: String,
    pub prefix: String,
    pub fallback: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Index {
    version: u32,
    plugins: Vec<Installed>,
}

pub fn check_plugin_name(name: &str) -> std::result::Result<(), String> {
    let is_plain = name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    if !is_plain || name.len() > 40 || !name.starts_with(|c: char| c.is_ascii_lowercase()) {
        return Err(format!(
            "`{name}` cannot be a plugin's name; use up to 40 small letters, digits and -, and begin with a letter"
        ));
    }
    let mut taken = BUILT_IN_SOURCES
        .iter()
        .chain(&BUILT_IN_PLATFORMS)
        .chain(&TRUST_LEVELS)
        .chain(&BRANCH_STRATEGIES)
        .chain(&RESERVED);
    match taken.any(|taken| folded(taken) == folded(name)) {
        true => Err(format!("`{name}` is the name of something built in; choose another")),
        false => Ok(()),
    }
}

impl Files {
    pub fn installed(&self, home: &Home) -> Result<Vec<Installed>> {
        let Some(text) = &self.plugins else { return Ok(Vec::new()) };
        let unreadable = |why: String| ConfigError(format!("{} cannot be read: {why}", home.plugin_index().display()));
        let index: Index = serde_json::from_str(text)
            .map_err(|error| unreadable(format!("{error}; restore it, or delete it and install the plugins again")))?;
        if index.version > VERSION { Err(unreadable("it needs a newer copilotd".into())) } else { Ok(index.plugins) }
    }
}

/// Puts `new` with its bytes in the place of the plugin `name`, or with `None` removes that. A change that would break
/// a good config is refused.
pub fn replace_plugin(home: &Home, name: &str, new: Option<(Installed, &[u8])>) -> Result<()> {
    let unwritable = |error: io::Error| ConfigError(format!("{} cannot be written: {error}", home.plugins().display()));
    let lock = home.create().and_then(|()| File::create(home.config_lock())).map_err(unwritable)?;
    lock.lock().map_err(unwritable)?;
    let before = Files::read(home)?;
    let (replaced, mut plugins): (Vec<_>, Vec<_>) =
        before.installed(home)?.into_iter().partition(|known| known.name == name);
    plugins.extend(new.iter().map(|(plugin, _)| plugin.clone()));
    plugins.sort_by(|a, b| a.name.cmp(&b.name));
    let text = format!("{:#}\n", serde_json::json!(Index { version: VERSION, plugins }));
    let after = Files { plugins: Some(text.clone()), ..before.clone() };
    // While the config is broken, nobody can tell what uses a plugin. But it may be broken for the lack of this one.
    if before.parse(home).is_ok() || new.is_none() {
        after.parse(home)?;
    }
    fs::create_dir_all(home.plugins()).map_err(unwritable)?;
    if let Some((plugin, bytes)) = &new {
        replace_file(&home.component(&plugin.sha256), bytes).map_err(unwritable)?;
    }
    replace_file(&home.plugin_index(), &text).map_err(unwritable)?;
    for old in replaced.iter().filter(|old| new.as_ref().is_none_or(|(plugin, _)| plugin.sha256 != old.sha256)) {
        let _ = fs::remove_file(home.component(&old.sha256));
    }
    Ok(())
}

impl fmt::Display for PluginKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// As the operator is asked to grant it.
impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (setting, default, credential) = match self {
            Capability::Folder { setting } => {
                return write!(f, "read and append to the files in the folder that you set as `{setting}`");
            }
            Capability::Downloads => return f.write_str("download, with no secret, what that server redirects it to"),
            Capability::Server { setting, default, credential } => (setting, default, credential),
        };
        let servers =
            setting.iter().map(|setting| format!("the server that you set as `{setting}`")).chain(default.clone());
        write!(f, "send any request to {}", servers.collect::<Vec<_>>().join(", or else to "))?;
        let Some(CredentialSlot { setting, fallback, .. }) = credential else { return Ok(()) };
        let otherwise = if fallback.is_some() { ", or else with your GitHub CLI's token" } else { "" };
        write!(f, ", with the secret that you set as `{setting}`{otherwise}")
    }
}
