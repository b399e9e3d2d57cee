//! An agent's state folder, such as `.claude`: the operator's own, and the private one of a confined session.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use copilotd_sandbox::UntrustedDir;
use jsonc_parser::{ParseOptions, parse_to_serde_value};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::access::variable;
use crate::{AgentAccess, FileTail, RunContext};

/// Conversations lie a few folders deep, and an agent could make any number.
const MAX_ENTRIES_SEARCHED: usize = 100_000;

pub struct AgentStateDir {
    /// The operator's own state folder.
    pub operator_folder: PathBuf,
    /// The private home, and this folder's name in it. `None` with the sandbox off.
    private: Option<(PathBuf, &'static Path)>,
}

/// The folder in which an agent keeps its conversations.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ConversationFolder {
    /// The outermost folder around it that the agent can write.
    root: PathBuf,
    inside: PathBuf,
}

impl ConversationFolder {
    /// Each file whose name `is_wanted`, to be read from its start.
    pub(crate) fn files(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<FileTail> {
        let Ok(root) = UntrustedDir::open(&self.root) else { return Vec::new() };
        search(&root, &self.inside, is_wanted).map(|file| FileTail::within(&self.root, &file)).collect()
    }
}

/// The operator's state folder: the path in `variable_name`, or else `name` in the home folder.
pub fn operator_folder(name: &str, variable_name: &str) -> PathBuf {
    variable(variable_name).map_or_else(|| env::home_dir().unwrap_or_default().join(name), PathBuf::from)
}

impl AgentStateDir {
    pub fn new(context: &RunContext, name: &'static str, variable_name: &str) -> Self {
        Self::at(context, name, operator_folder(name, variable_name))
    }

    pub fn at(context: &RunContext, name: &'static str, operator_folder: PathBuf) -> Self {
        Self { operator_folder, private: context.home.clone().map(|home| (home, Path::new(name))) }
    }

    pub fn private_folder(&self) -> Option<PathBuf> {
        self.private.as_ref().map(|(home, name)| home.join(name))
    }

    pub fn settings(&self, file: impl AsRef<Path>) -> Value {
        read_settings(&self.operator_folder.join(file))
    }

    /// Writes a file in the private folder, if there is one.
    pub fn write(&self, file: &str, content: impl ToString) -> io::Result<()> {
        let Some((home, name)) = &self.private else { return Ok(()) };
        UntrustedDir::open(home)?.write(name.join(file), content.to_string())
    }

    pub fn remove(&self, file: &str) -> io::Result<()> {
        self.private.iter().try_for_each(|(home, name)| UntrustedDir::open(home)?.remove(name.join(file)))
    }

    /// Lets the agent read these of the operator's files and folders, whose names are separated by spaces.
    pub fn share(&self, names: &str, access: &mut AgentAccess) -> io::Result<()> {
        let Some((home, own)) = &self.private else { return Ok(()) };
        let home = UntrustedDir::open(home)?;
        home.make_folder(own)?;
        for name in names.split_whitespace().filter(|name| self.operator_folder.join(name).exists()) {
            home.link(&own.join(name), &self.operator_folder.join(name))?;
            access.readable.push(self.operator_folder.join(name));
        }
        Ok(())
    }

    /// Whether the run will find a file or folder in `folder` whose name ends in `ending`.
    pub fn has_conversation(&self, folder: &str, ending: &str) -> bool {
        let Some((home, name)) = &self.private else { return self.find_outside(folder, ending).is_some() };
        UntrustedDir::open(home).is_ok_and(|home| find(&home, &name.join(folder), ending).is_some())
    }

    pub fn conversations(&self, folder: &str) -> ConversationFolder {
        match &self.private {
            Some((home, name)) => ConversationFolder { root: home.clone(), inside: name.join(folder) },
            None => ConversationFolder { root: self.operator_folder.join(folder), inside: ".".into() },
        }
    }

    fn find_outside(&self, folder: &str, ending: &str) -> Option<PathBuf> {
        find(&UntrustedDir::open(&self.operator_folder.join(folder)).ok()?, Path::new("."), ending)
    }

    /// Like `has_conversation`, but first copies in a conversation that was begun outside the sandbox.
    pub fn import_conversation(&self, folder: &str, ending: &str) -> io::Result<bool> {
        if self.has_conversation(folder, ending) {
            return Ok(true);
        }
        let Some((home, name)) = &self.private else { return Ok(false) };
        let Some(found) = self.find_outside(folder, ending) else { return Ok(false) };
        let (home, inside, source) = (UntrustedDir::open(home)?, name.join(folder), self.operator_folder.join(folder));
        // A folder of the same name is copied first. The conversation comes last, since finding it means "done".
        let beside = found.extension().map(|_| found.with_extension(""));
        for part in beside.iter().chain([&found]).filter(|part| source.join(part).exists()) {
            home.copy_in_whole(&source.join(part), Path::new(".importing"), &inside.join(part))?;
        }
        Ok(true)
    }

    /// Follows a file that the agent appends to, from the file's present end.
    pub fn tail(&self, file: &Path) -> FileTail {
        let tail = match &self.private {
            Some((home, name)) => FileTail::within(home, &name.join(file)),
            None => FileTail::new(self.operator_folder.join(file)),
        };
        tail.starting_at(tail.length())
    }
}

/// Reads one of the operator's JSON files. Null if it is missing or damaged, as the agent would find it too.
pub fn read_settings(file: &Path) -> Value {
    let text = fs::read_to_string(file).unwrap_or_default();
    parse_to_serde_value(text.trim_start_matches('\u{feff}'), &ParseOptions::default()).unwrap_or_default()
}

fn find(root: &UntrustedDir, folder: &Path, ending: &str) -> Option<PathBuf> {
    search(root, folder, |name| name.ends_with(ending)).next()
}

/// The folders and files below `folder` whose name `is_wanted`. An empty file holds no conversation, and is left out.
fn search(root: &UntrustedDir, folder: &Path, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = PathBuf> {
    let (mut folders, mut entries) = (VecDeque::from([folder.to_owned()]), Vec::new());
    let all = std::iter::from_fn(move || {
        while entries.is_empty() {
            let folder = folders.pop_front()?;
            for entry in root.dir().read_dir(&folder).into_iter().flatten().flatten().take(MAX_ENTRIES_SEARCHED) {
                let path = folder.strip_prefix(".").unwrap_or(&folder).join(entry.file_name());
                folders.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then(|| path.clone()));
                entries.push(path);
            }
        }
        entries.pop()
    });
    let is_empty = |path: &Path| root.dir().symlink_metadata(path).is_ok_and(|it| it.is_file() && it.len() == 0);
    all.take(MAX_ENTRIES_SEARCHED)
        .filter(move |path| is_wanted(&path.file_name().unwrap_or_default().to_string_lossy()) && !is_empty(path))
}

/// The fields of an object that `is_kept` picks.
pub fn filter_fields(object: &Value, is_kept: impl Fn(&str) -> bool) -> Value {
    let fields = object.as_object().into_iter().flatten().filter(|(name, _)| is_kept(name));
    Value::Object(fields.map(|(name, value)| (name.clone(), value.clone())).collect())
}
