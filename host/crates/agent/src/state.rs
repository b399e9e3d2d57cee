//! An agent's own folder in a home folder: the operator's, and the one that a confined session has in its place.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

use copilotd_sandbox::AgentDir;
use jsonc_parser::{ParseOptions, parse_to_serde_value};
use serde_json::Value;

use crate::access::variable;
use crate::{Access, Site, Tail};

/// Conversations lie a few folders deep, and an agent could make any number.
const MOST_ENTRIES_SEARCHED: usize = 100_000;

pub struct State {
    pub operators: PathBuf,
    /// The private home, and this folder's name in it. `None` with the sandbox off.
    private: Option<(PathBuf, &'static Path)>,
}

/// `variable` may name another place than `name` in the home folder.
pub fn operators_folder(name: &str, variable_name: &str) -> PathBuf {
    variable(variable_name).map_or_else(|| env::home_dir().unwrap_or_default().join(name), PathBuf::from)
}

impl State {
    pub fn new(site: &Site, name: &'static str, operators: PathBuf) -> State {
        State { operators, private: site.home.clone().map(|home| (home, Path::new(name))) }
    }

    /// One of the operator's files of JSON. Null if it is missing or damaged, as the agent would find it too.
    pub fn settings(&self, file: impl AsRef<Path>) -> Value {
        let text = fs::read_to_string(self.operators.join(file)).unwrap_or_default();
        parse_to_serde_value(text.trim_start_matches('\u{feff}'), &ParseOptions::default()).unwrap_or_default()
    }

    /// In the private folder.
    pub fn write(&self, file: &str, content: impl ToString) -> io::Result<()> {
        self.private
            .iter()
            .try_for_each(|(home, name)| AgentDir::open(home)?.write(name.join(file), content.to_string()))
    }

    pub fn remove(&self, file: &str) -> io::Result<()> {
        self.private.iter().try_for_each(|(home, name)| AgentDir::open(home)?.remove(name.join(file)))
    }

    /// Lets the agent read these of the operator's files and folders, whose names are separated by spaces.
    pub fn share(&self, names: &str, access: &mut Access) -> io::Result<()> {
        let Some((home, own)) = &self.private else { return Ok(()) };
        let home = AgentDir::open(home)?;
        home.make_folder(own)?;
        for name in names.split_whitespace().filter(|name| self.operators.join(name).exists()) {
            home.link(&own.join(name), &self.operators.join(name))?;
            access.readable.push(self.operators.join(name));
        }
        Ok(())
    }

    /// Whether the run will find a file or folder in `folder` whose name ends in `ending`.
    pub fn has_conversation(&self, folder: &str, ending: &str) -> bool {
        match &self.private {
            Some((home, name)) => {
                AgentDir::open(home).is_ok_and(|home| search(&home, &name.join(folder), ending).is_some())
            }
            None => self.find_operators(folder, ending).is_some(),
        }
    }

    fn find_operators(&self, folder: &str, ending: &str) -> Option<PathBuf> {
        search(&AgentDir::open(&self.operators.join(folder)).ok()?, Path::new("."), ending)
    }

    /// Likewise, but one that was begun outside the sandbox is copied in, with any folder of the same name beside it.
    pub fn take_up_conversation(&self, folder: &str, ending: &str) -> io::Result<bool> {
        if self.has_conversation(folder, ending) {
            return Ok(true);
        }
        let Some(((home, name), found)) = self.private.as_ref().zip(self.find_operators(folder, ending)) else {
            return Ok(false);
        };
        let (home, inside) = (AgentDir::open(home)?, name.join(folder));
        let (source, draft) = (self.operators.join(folder), Path::new(".importing"));
        // The conversation itself comes last and whole, since finding it says that the copy is done.
        let beside = found.extension().map(|_| found.with_extension(""));
        for part in beside.iter().chain([&found]).filter(|part| source.join(part).exists()) {
            home.remove(draft).and_then(|()| home.copy_in(&source.join(part), draft))?;
            let target = inside.join(part);
            home.make_folder(target.parent().unwrap_or(&inside)).and_then(|()| home.remove(&target))?;
            home.dir().rename(draft, home.dir(), target)?;
        }
        Ok(true)
    }

    /// A file that the agent appends to, from its present end.
    pub fn tail(&self, file: &Path) -> Tail {
        let tail = match &self.private {
            Some((home, name)) => Tail::within(home, &name.join(file)),
            None => Tail::new(self.operators.join(file), 0),
        };
        tail.from(tail.length())
    }
}

fn search(root: &AgentDir, folder: &Path, ending: &str) -> Option<PathBuf> {
    let (mut left, mut budget) = (std::collections::VecDeque::from([folder.to_owned()]), 0..MOST_ENTRIES_SEARCHED);
    while let Some(folder) = left.pop_front() {
        for entry in root.dir().read_dir(&folder).into_iter().flatten().flatten() {
            budget.next()?;
            let path = folder.strip_prefix(".").unwrap_or(&folder).join(entry.file_name());
            if entry.file_name().to_string_lossy().ends_with(ending) {
                return Some(path);
            }
            left.extend(entry.file_type().is_ok_and(|kind| kind.is_dir()).then_some(path));
        }
    }
    None
}

/// Those fields of an object that `is_kept` picks.
pub fn only(object: &Value, is_kept: impl Fn(&str) -> bool) -> Value {
    let fields = object.as_object().into_iter().flatten().filter(|(name, _)| is_kept(name));
    Value::Object(fields.map(|(name, value)| (name.clone(), value.clone())).collect())
}
