//! What the clone records about one worktree. No agent can write any of it.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Result, anyhow};
use copilotd_core::Workspace;

use crate::git::git;

pub struct WorktreeRecord {
    /// The clone's `.git`.
    pub common: PathBuf,
    /// The record's own folder. Its existence says that the worktree's path is copilotd's.
    pub folder: PathBuf,
}

/// A fact about a worktree, stored as an empty file of this name in its record.
#[derive(Clone, Copy)]
pub struct WorktreeMark(&'static str);

impl WorktreeMark {
    /// The worktree is being checked out.
    pub const UNFINISHED: Self = Self("unfinished");
    /// The worktree was made from the base branch, and no agent has been in it.
    pub const UNTOUCHED: Self = Self("untouched");
    /// An agent's code has been in the worktree.
    pub const LENT: Self = Self("lent");
    /// The worktree was a linked one, so its files have been through the clone's filters.
    pub const CONVERTED: Self = Self("converted");
}

/// A ref in the clone to a worktree's commit. It keeps `git gc` from dropping objects that the worktree borrows.
#[derive(Clone, Copy)]
pub struct KeepAliveRef(&'static str);

/// The clone's `.git`, wherever that is.
pub async fn common_folder(clone: &Path) -> Result<PathBuf> {
    git(clone, ["rev-parse", "--path-format=absolute", "--git-common-dir"]).text().await.map(PathBuf::from)
}

impl WorktreeRecord {
    pub async fn of(workspace: &Workspace) -> Result<Self> {
        let common = common_folder(&workspace.clone).await?;
        Ok(Self { folder: common.join("copilotd/worktrees").join(workspace.folder_name()), common })
    }

    pub fn exists(&self) -> bool {
        self.folder.is_dir()
    }

    pub fn has(&self, mark: WorktreeMark) -> bool {
        self.folder.join(mark.0).exists()
    }

    pub fn set(&self, mark: WorktreeMark, is_set: bool) -> Result<()> {
        if is_set { self.write(mark.0, "") } else { self.remove(mark.0) }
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
        fs::create_dir_all(&self.folder).map_err(self.unwritable())?;
        fs::write(self.folder.join(name), text).map_err(self.unwritable())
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

    pub async fn delete(&self, workspace: &Workspace) -> Result<()> {
        let deletions = [KeepAliveRef::HEAD, KeepAliveRef::BRANCH, KeepAliveRef::CONVERTED]
            .map(|pin| format!("delete {}\n", pin.of(workspace)));
        git(&workspace.clone, ["update-ref", "--stdin"]).input(deletions.concat()).run().await?;
        copilotd_sandbox::remove_tree(&self.folder).map_err(self.unwritable())
    }

    fn unwritable(&self) -> impl Fn(io::Error) -> anyhow::Error {
        |error| anyhow!("{} cannot be written: {error}", self.folder.display())
    }
}

impl KeepAliveRef {
    /// The reflog of this ref has each commit that the worktree was seen at, or has pushed.
    pub const HEAD: Self = Self("head");
    pub const BRANCH: Self = Self("branch");
    /// The files and the index of a linked worktree, at its conversion.
    pub const CONVERTED: Self = Self("converted");

    pub fn of(self, workspace: &Workspace) -> String {
        format!("refs/copilotd/worktrees/{}/{}", workspace.folder_name(), self.0)
    }

    pub async fn set(self, workspace: &Workspace, commit: &str) -> Result<()> {
        git(&workspace.clone, ["update-ref", "--create-reflog", &self.of(workspace), commit]).run().await
    }

    /// The commits that the ref has been at, newest first.
    pub async fn history(self, workspace: &Workspace) -> Result<Vec<String>> {
        let pin = self.of(workspace);
        let log = ["log", "--walk-reflogs", "--ignore-missing", "--max-count=200", "--format=%H", &pin, "--"];
        Ok(git(&workspace.clone, log).text().await?.lines().map(String::from).collect())
    }
}
