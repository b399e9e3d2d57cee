//! One repository's folder of task files.

use copilotd_sdk::Error;
use copilotd_sdk::source::{Entry, FileError, Host, Result};

use crate::task::Task;

pub const SETTING: &str = "folder";
/// Some editors save by deleting the file and writing it again.
const SAVE_MILLIS: u64 = 2000;
const MAX_FILE_BYTES: u64 = 2 << 20;
/// What one call reads of many files, well within its limits on time and memory.
const MAX_BYTES_PER_CALL: u64 = 4 << 20;

/// How much one call has read.
#[derive(Default)]
pub struct Allowance(u64);

impl Allowance {
    /// Whether the call may still read `file`, which is then counted.
    pub fn take(&mut self, file: &Entry) -> bool {
        let has_room = self.0 < MAX_BYTES_PER_CALL;
        self.0 += if file.size > MAX_FILE_BYTES { 0 } else { file.size };
        has_room
    }
}

pub struct TaskFolder<'a> {
    pub host: &'a dyn Host,
    pub repo: &'a str,
}

impl TaskFolder<'_> {
    /// The task files, oldest first.
    pub fn files(&self) -> Result<Vec<Entry>> {
        let repo = self.repo;
        let mut files = self.host.entries(SETTING, repo).map_err(|error| match error {
            FileError::NotFound => {
                Error::NotVisible(format!("the task folder has no folder `{repo}`; create it and put the tasks there"))
            }
            FileError::Other(why) => Error::NotVisible(why),
        })?;
        files.retain(is_task);
        files.sort_by(|a, b| (a.modified, &a.name).cmp(&(b.modified, &b.name)));
        Ok(files)
    }

    /// Warnings about task files that are outside any repository's folder.
    pub fn misplaced(&self) -> Vec<String> {
        let top = self.host.entries(SETTING, ".").unwrap_or_default();
        top.iter()
            .filter(|entry| is_task(entry) && !entry.name.eq_ignore_ascii_case("README.md"))
            .map(|entry| {
                format!("{} is not read; move it into a repository's folder, such as {}/", entry.name, self.repo)
            })
            .collect()
    }

    /// The task's file.
    pub fn find(&self, id: &str) -> Result<Entry> {
        let mut files = self.files()?;
        files.retain(|file| task_id(&file.name).is_some_and(|found| found.to_lowercase() == id.to_lowercase()));
        let names: Vec<&str> = files.iter().map(|file| file.name.as_str()).collect();
        match &files[..] {
            [file] => Ok(file.clone()),
            [] if self.is_at_rest() => Err(Error::Gone),
            [] => Err(Error::Transient(format!("{}/{id}.md is missing", self.repo))),
            _ => Err(Error::Transient(format!("{} differ only in letter case; rename one", names.join(" and ")))),
        }
    }

    /// True if the folder has not changed just now, so that a missing file is not merely in mid-save.
    fn is_at_rest(&self) -> bool {
        let (parent, name) = self.repo.rsplit_once('/').unwrap_or((".", self.repo));
        let siblings = self.host.entries(SETTING, parent).unwrap_or_default();
        let folder = siblings.iter().find(|entry| entry.name.eq_ignore_ascii_case(name));
        folder.is_some_and(|folder| self.host.now().abs_diff(folder.modified) > SAVE_MILLIS)
    }

    pub fn text(&self, name: &str) -> std::result::Result<String, String> {
        let path = self.path(name);
        let bytes = self.host.read(SETTING, &path).map_err(|error| describe(&path, error))?;
        String::from_utf8(bytes).map_err(|_| format!("{path} is not UTF-8; save it with that encoding"))
    }

    pub fn read(&self, Entry { name, size, .. }: &Entry) -> std::result::Result<Task, String> {
        if *size > MAX_FILE_BYTES {
            return Err(format!("{} is larger than {} MiB; shorten it", self.path(name), MAX_FILE_BYTES >> 20));
        }
        let id = task_id(name).unwrap_or(name);
        // The host refuses such an id, and with it the whole answer.
        let has_odd_letters = id.contains(|c: char| c == '\\' || c.is_control());
        if id.starts_with('-') || id.trim_matches('.').is_empty() || id.len() > 200 || has_odd_letters {
            let advice = "rename it; a task's name cannot begin with -, hold a backslash or be that long";
            return Err(format!("{}: {advice}", self.path(name)));
        }
        Task::parse(id, &self.text(name)?).map_err(|problem| format!("{}: {problem}", self.path(name)))
    }

    pub fn append(&self, name: &str, text: &str) -> Result<()> {
        let path = self.path(name);
        self.host.append(SETTING, &path, text.as_bytes()).map_err(|error| Error::Transient(describe(&path, error)))
    }

    /// `before` is the text that the file must still have, or `None` for a new file.
    pub fn write(&self, name: &str, before: Option<&str>, text: &str) -> Result<()> {
        let path = self.path(name);
        let written = self.host.write(SETTING, &path, before.map(str::as_bytes), text.as_bytes());
        written.map_err(|error| Error::Transient(describe(&path, error)))
    }

    fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.repo)
    }
}

fn describe(path: &str, error: FileError) -> String {
    match error {
        FileError::NotFound => format!("{path} is missing"),
        FileError::Other(why) => why,
    }
}

fn is_task(entry: &Entry) -> bool {
    !entry.is_folder && task_id(&entry.name).is_some()
}

/// The id of the task in this file. Hidden files are skipped, since they are editors' locks and backups.
fn task_id(file_name: &str) -> Option<&str> {
    let (id, extension) = file_name.rsplit_once('.')?;
    (extension.eq_ignore_ascii_case("md") && !file_name.starts_with('.')).then_some(id)
}
