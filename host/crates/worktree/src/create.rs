//! Makes a session's repository, and makes sense of what a crash or a person has left at its path.

use std::path::Path;
use std::{fs, io};

use anyhow::Result;
use copilotd_core::Fault;
use copilotd_sandbox::{UntrustedDir, remove_tree};

use crate::git::{CLONE_TIMEOUT, commit_of, local_ref};
use crate::linked::LinkedWorktree;
use crate::record::{KeepAliveRef, WorktreeMark};
use crate::repo::SessionRepo;
use crate::scan::DOT_GIT;
use crate::{refs, temp_folder_beside};

/// This file counts only together with the record's mark, since an agent could write it.
const UNFINISHED_FILE: &str = ".git/copilotd-unfinished";

/// The record's file with the worktree's branch. A folder's name can come back with another branch, as after the loss
/// of the database.
const BRANCH_FILE: &str = "branch";

/// What is at a worktree's path.
pub enum PathContent {
    Worktree,
    Nothing,
    /// A file or folder that copilotd did not make, and must not touch.
    SomethingElse,
}

impl SessionRepo<'_> {
    /// Says what is at the worktree's path, and reclaims a worktree. No run may be alive.
    pub async fn inspect_path(&self) -> Result<PathContent> {
        let path = &self.workspace.path;
        if let Some(linked) = LinkedWorktree::find(self) {
            linked.convert(self).await?;
        }
        self.adopt()?;
        if self.record.has(WorktreeMark::UNFINISHED) && self.is_present() && self.files()?.exists(UNFINISHED_FILE) {
            remove_tree(path).map_err(self.file_error())?;
        }
        Ok(match path.symlink_metadata() {
            Err(_) => PathContent::Nothing,
            Ok(_) if self.is_present() => self.reclaim().await.map(|()| PathContent::Worktree)?,
            Ok(_) => PathContent::SomethingElse,
        })
    }

    /// The commit that a worktree of this session was last at, if there has been one.
    pub async fn last_tip(&self) -> Result<Option<String>> {
        let (workspace, clone) = (self.workspace, &self.workspace.clone);
        let Some(branch) = workspace.branch() else { return commit_of(clone, &KeepAliveRef::HEAD.of(workspace)).await };
        let (pinned, shown) = (KeepAliveRef::BRANCH.of(workspace), local_ref(branch));
        let (pinned, shown) = tokio::try_join!(commit_of(clone, &pinned), commit_of(clone, &shown))?;
        Ok(pinned.filter(|_| self.record.read(BRANCH_FILE).is_none_or(|of_pin| of_pin == branch)).or(shown))
    }

    /// Checks `commit` out into a new worktree, which counts as whole only after [`SessionRepo::finish_creating`].
    pub async fn create(&self, commit: &str) -> Result<(), Fault> {
        let (workspace, path) = (self.workspace, &self.workspace.path);
        self.record.set(WorktreeMark::UNFINISHED, true)?;
        [WorktreeMark::CONVERTED, WorktreeMark::LENT].into_iter().try_for_each(|mark| self.record.set(mark, false))?;
        self.fetch_files(commit).await?;
        let scratch = temp_folder_beside(path, ".creating-").map_err(self.file_error())?;
        let draft = scratch.path().join("worktree");
        self.draft_git_folder(&draft, commit).await?.write(UNFINISHED_FILE, "").map_err(self.file_error())?;
        fs::rename(draft, path).map_err(self.file_error())?;
        let pinning = async {
            KeepAliveRef::HEAD.set(workspace, commit).await?;
            if workspace.branch().is_some() {
                KeepAliveRef::BRANCH.set(workspace, commit).await?;
            }
            self.record.write(BRANCH_FILE, workspace.branch().unwrap_or_default())?;
            refs::sync_branch(workspace, commit).await
        };
        let checkout = self.git(["reset", "--quiet", "--hard", "--no-recurse-submodules"]).timeout(CLONE_TIMEOUT);
        Ok(tokio::try_join!(pinning, checkout.run()).map(drop)?)
    }

    /// Makes the folder `draft`, with a `.git` that is at `commit` and has no index yet.
    pub async fn draft_git_folder(&self, draft: &Path, commit: &str) -> Result<UntrustedDir> {
        let files = fs::create_dir(draft).and_then(|()| UntrustedDir::open(draft)).map_err(self.file_error())?;
        let own = self.workspace.branch().map(|branch| (local_ref(branch), commit.to_owned()));
        let head = own.as_ref().map_or(commit.into(), |(name, _)| format!("ref: {name}"));
        self.write_git_folder(&files, head).map_err(self.file_error())?;
        self.copy_refs(&files, own.as_slice()).await.map(|()| files)
    }

    /// Writes the files that make a new `.git` a repository at `head`.
    pub fn write_git_folder(&self, files: &UntrustedDir, head: String) -> io::Result<()> {
        files.write(".git/HEAD", head + "\n")?;
        files.write(".git/config", self.safe_settings())?;
        self.borrow_objects(files)
    }

    pub fn finish_creating(&self, is_untouched: bool) -> Result<()> {
        self.record.set(WorktreeMark::UNTOUCHED, is_untouched)?;
        self.note_safe(&[DOT_GIT.into()])?;
        self.note_birth()?;
        self.record.set(WorktreeMark::UNFINISHED, false)?;
        self.files()?.remove(UNFINISHED_FILE).map_err(self.file_error())
    }
}
