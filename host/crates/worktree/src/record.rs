//! What the clone keeps about one worktree. No agent can write any of it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use copilotd_core::Workspace;

use crate::Result;
use crate::git::{git, path_of};

pub struct Record {
    /// The clone's `.git`.
    pub common: PathBuf,
    /// That it exists says that the worktree's path is ours.
    pub folder: PathBuf,
    name: String,
}

#[derive(Clone, Copy)]
pub enum Mark {
    /// It is being checked out.
    Unfinished,
    /// It was made from the base branch, and no agent has been in it.
    Untouched,
    /// An agent's code has been in it.
    Lent,
    /// It was a linked worktree, whose files have been through the clone's filters.
    Converted,
}

/// Refs in the clone. They also keep `git gc` there from dropping the objects that the worktree borrows.
#[derive(Clone, Copy)]
pub enum Pin {
    /// Its reflog has each commit that the worktree was seen at, or has pushed.
    Head,
    Branch,
    /// The files and the index of a linked worktree, at its conversion.
    Converted,
}

impl Record {
    pub async fn of(workspace: &Workspace) -> Result<Record> {
        let (common, name) = (path_of(&workspace.clone, "--git-common-dir").await?, workspace.folder_name());
        Ok(Record { folder: common.join("copilotd/worktrees").join(&name), common, name })
    }

    pub fn exists(&self) -> bool {
        self.folder.is_dir()
    }

    pub fn has(&self, mark: Mark) -> bool {
        self.folder.join(mark.name()).exists()
    }

    pub fn set(&self, mark: Mark, is_set: bool) -> Result<()> {
        if is_set { self.write(mark.name(), "") } else { self.remove(mark.name()) }
    }

    pub fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.folder.join(name)).ok()
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        match fs::remove_file(self.folder.join(name)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(self.unwritable()(error)),
            _ => Ok(()),
        }
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        fs::create_dir_all(&self.folder)
            .and_then(|()| fs::write(self.folder.join(name), text))
            .map_err(self.unwritable())
    }

    /// Bare copies of the submodules, for all of the clone's worktrees.
    pub fn mirrors(&self) -> PathBuf {
        self.common.join("copilotd/modules")
    }

    /// The clone's objects, and those that it borrows in turn.
    pub fn object_stores(&self) -> Vec<PathBuf> {
        let own = self.common.join("objects");
        let others = fs::read_to_string(own.join("info/alternates")).unwrap_or_default();
        others.lines().filter(|line| !line.is_empty()).map(|line| own.join(line)).chain([own.clone()]).collect()
    }

    pub async fn delete(&self, clone: &Path) -> Result<()> {
        let deletions = [Pin::Head, Pin::Branch, Pin::Converted].map(|pin| format!("delete {}\n", pin.of(&self.name)));
        git(clone, ["update-ref", "--stdin"]).input(deletions.concat()).run().await?;
        copilotd_sandbox::remove_tree(&self.folder).map_err(self.unwritable())
    }

    fn unwritable(&self) -> impl Fn(io::Error) -> String {
        |error| format!("{} cannot be written: {error}", self.folder.display())
    }
}

impl Mark {
    fn name(self) -> &'static str {
        match self {
            Mark::Unfinished => "unfinished",
            Mark::Converted => "converted",
            Mark::Lent => "lent",
            Mark::Untouched => "untouched",
        }
    }
}

impl Pin {
    pub fn of(self, folder_name: &str) -> String {
        let name = match self {
            Pin::Head => "head",
            Pin::Branch => "branch",
            Pin::Converted => "converted",
        };
        format!("refs/copilotd/worktrees/{folder_name}/{name}")
    }

    pub async fn set(self, workspace: &Workspace, commit: &str) -> Result<()> {
        let pin = self.of(&workspace.folder_name());
        git(&workspace.clone, ["update-ref", "--create-reflog", &pin, commit]).run().await
    }

    /// Newest first.
    pub async fn history(self, workspace: &Workspace) -> Result<Vec<String>> {
        let pin = self.of(&workspace.folder_name());
        let log = ["log", "--walk-reflogs", "--ignore-missing", "--max-count=200", "--format=%H", &pin, "--"];
        Ok(git(&workspace.clone, log).text().await?.lines().map(String::from).collect())
    }
}
