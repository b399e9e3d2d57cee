//! Turns a linked worktree, as release 0.1.0 and the .NET tool made them, into a repository of its own.
//!
//! The files stay where they are. The folder in the clone is deleted last, so the next try recovers from any crash.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::Result;
use copilotd_sandbox::{UntrustedDir, remove_tree};

use crate::git::{CLONE_TIMEOUT, commit_of, git, local_ref};
use crate::record::{KeepAliveRef, WorktreeMark};
use crate::repo::{SessionRepo, checked_id};
use crate::rescue::snapshot;
use crate::scan::{DOT_GIT, target_of};
use crate::temp_folder_beside;

/// The reason in the lock of a worktree that was never whole. No agent has been in such a worktree.
const UNFINISHED_LOCK_REASON: &str = "copilotd is checking it out";
/// The files that tie a linked worktree's git folder to the clone.
const LINK_FILES: [&str; 5] = ["commondir", "gitdir", "locked", "config.worktree", "reftable"];

/// A linked worktree's folder in the clone's `.git`, with its HEAD, its index and its submodules' commits.
pub struct LinkedWorktree(PathBuf);

impl LinkedWorktree {
    pub fn find(repo: &SessionRepo) -> Option<Self> {
        let real = |path: &Path| {
            Some(dunce::canonicalize(path.parent()?).unwrap_or(path.parent()?.into()).join(path.file_name()?))
        };
        let is_this_worktree = |folder: &PathBuf| {
            let link = fs::read_to_string(folder.join("gitdir")).unwrap_or_default();
            folder.join(link.trim_end()).parent().and_then(real) == real(&repo.workspace.path)
        };
        let all = fs::read_dir(repo.record.common.join("worktrees")).ok()?;
        all.flatten().map(|entry| entry.path()).find(is_this_worktree).map(Self)
    }

    /// Whether git still knows the worktree by this link.
    pub fn is_in_force(&self, repo: &SessionRepo) -> bool {
        let pointer = repo.files().ok().and_then(|files| target_of(&files, Path::new(DOT_GIT)));
        pointer.and_then(|target| dunce::canonicalize(repo.workspace.path.join(target)).ok()).as_ref() == Some(&self.0)
    }

    pub async fn convert(self, repo: &SessionRepo<'_>) -> Result<()> {
        let (workspace, path) = (repo.workspace, &repo.workspace.path);
        if fs::read_to_string(self.0.join("locked")).is_ok_and(|reason| reason.trim() == UNFINISHED_LOCK_REASON) {
            return git(&workspace.clone, ["worktree", "remove", "--force", "--force"]).arg(path).run().await;
        }
        let was_deleted = path.symlink_metadata().is_err();
        if was_deleted {
            self.check_out_again(repo).await?;
        }
        let draft = path.with_file_name(format!(".converting-{}", workspace.folder_name()));
        if self.is_in_force(repo) {
            self.draft(repo, &draft).await?;
            fs::remove_file(path.join(DOT_GIT)).map_err(repo.file_error())?;
        }
        if draft.join(DOT_GIT).is_dir() && path.join(DOT_GIT).symlink_metadata().is_err() {
            fs::rename(draft.join(DOT_GIT), path.join(DOT_GIT)).map_err(repo.file_error())?;
        }
        if !repo.is_present() {
            return Ok(());
        }
        self.relink_submodules(repo).await?;
        repo.reclaim().await?;
        if was_deleted {
            let _ = repo.git(["submodule", "update", "--quiet", "--recursive", "--force"]).run().await;
        }
        repo.pin().await?;
        // What is staged or stashed is among the clone's objects, where only the old folder has kept it from `git gc`.
        copy_staged(repo).await?;
        let files = snapshot(repo, Path::new(""), &[]).await?.commit;
        repo.export_commit(Path::new(""), &files, &workspace.clone).await?;
        KeepAliveRef::CONVERTED.set(workspace, &files).await?;
        let unlinking = fs::remove_file(self.0.join("gitdir"));
        unlinking.and_then(|()| remove_tree(&self.0)).and_then(|()| remove_tree(&draft)).map_err(repo.file_error())
    }

    /// Restores a worktree that was deleted by hand. Its index and its submodules' commits are still in the clone.
    async fn check_out_again(&self, repo: &SessionRepo<'_>) -> Result<()> {
        let path = &repo.workspace.path;
        let scratch = temp_folder_beside(path, ".creating-").map_err(repo.file_error())?;
        fs::write(scratch.path().join(DOT_GIT), format!("gitdir: {}\n", self.0.display()))
            .map_err(repo.file_error())?;
        git(scratch.path(), ["checkout-index", "--all", "--index"]).timeout(CLONE_TIMEOUT).run().await?;
        fs::rename(scratch.path(), path).map_err(repo.file_error())
    }

    /// Makes the worktree's new `.git` in `draft`.
    async fn draft(&self, repo: &SessionRepo<'_>, draft: &Path) -> Result<()> {
        let (clone, path) = (&repo.workspace.clone, &repo.workspace.path);
        let current = git(path, ["symbolic-ref", "--quiet", "HEAD"]).answer().await?;
        let head = match &current {
            Some(branch) => format!("ref: {branch}"),
            None => commit_of(path, "HEAD").await?.unwrap_or_default(),
        };
        let mut refs = Vec::new();
        for name in repo.workspace.branch().map(local_ref).into_iter().chain(current) {
            refs.extend(commit_of(clone, &name).await?.map(|commit| (name, commit)));
        }
        let (newest_stash, stash_log) = stashes(repo).await?;
        refs.extend(newest_stash.map(|commit| ("refs/stash".into(), commit)));
        repo.record.set(WorktreeMark::CONVERTED, true)?;
        let copying = || -> io::Result<UntrustedDir> {
            remove_tree(draft).and_then(|()| fs::create_dir(draft))?;
            let files = UntrustedDir::open(draft)?;
            files.copy_in(&self.0, Path::new(DOT_GIT))?;
            LINK_FILES.iter().try_for_each(|name| files.remove(Path::new(DOT_GIT).join(name)))?;
            files.remove(".git/refs/heads")?;
            files.write(".git/logs/refs/stash", stash_log)?;
            repo.write_git_folder(&files, head).map(|()| files)
        };
        repo.copy_refs(&copying().map_err(repo.file_error())?, &refs).await?;
        repo.write_shared_settings(None)
    }

    async fn relink_submodules(&self, repo: &SessionRepo<'_>) -> Result<()> {
        let (files, root) = (repo.files()?, &repo.workspace.path);
        let up = |path: &Path| "../".repeat(path.components().count());
        for pointer in repo.scan().await?.pointers {
            let old = target_of(&files, &pointer).and_then(|target| dunce::canonicalize(root.join(target)).ok());
            let Some(name) = old.as_ref().and_then(|old| old.strip_prefix(&self.0).ok()) else { continue };
            let (git_folder, checkout) = (Path::new(DOT_GIT).join(name), pointer.parent().unwrap_or(&pointer));
            let setting = git(Path::new("/"), ["config", "--file"]).arg(root.join(&git_folder).join("config"));
            setting.arg("core.worktree").arg(format!("{}{}", up(&git_folder), checkout.display())).run().await?;
            let target = format!("gitdir: {}{}\n", up(checkout), git_folder.display());
            files.write(&pointer, target).map_err(repo.file_error())?;
        }
        Ok(())
    }
}

/// Copies the staged files into the worktree's own objects, since no commit can hold an index that has conflicts.
async fn copy_staged(repo: &SessionRepo<'_>) -> Result<()> {
    let changed = repo.git(["diff-index", "--cached", "--raw", "HEAD", "--"]).text().await?;
    let unmerged = repo.git(["ls-files", "--unmerged"]).text().await?;
    let entries = changed.lines().chain(unmerged.lines()).filter_map(|line| Some(line.split_once('\t')?.0));
    let of_files = entries.filter(|entry| !entry.split([':', ' ']).any(|mode| mode == "160000"));
    let ids = of_files.flat_map(|entry| entry.split(' ')).filter(|id| id.contains(|digit| digit != '0'));
    let ids: String = ids.filter_map(|id| Some(checked_id(id).ok()? + "\n")).collect();
    repo.git(["pack-objects", "--quiet", "--non-empty", ".git/objects/pack/pack"]).input(ids).run().await
}

/// All worktrees of a clone share one stash. Returns the newest entry from the session's branch, and a reflog of them
/// all.
async fn stashes(repo: &SessionRepo<'_>) -> Result<(Option<String>, String)> {
    let Some(branch) = repo.workspace.branch() else { return Ok(Default::default()) };
    let listing = git(&repo.workspace.path, ["stash", "list", "--format=%H %cn <%ce> %ct +0000%x09%gs"]).text().await?;
    let own = listing.lines().rev().filter(|line| line.contains(&format!("n {branch}: ")));
    let (mut newest, mut log) = (None::<String>, String::new());
    for (commit, rest) in own.filter_map(|line| line.split_once(' ')) {
        log += &format!("{} {commit} {rest}\n", newest.replace(commit.into()).unwrap_or("0".repeat(commit.len())));
    }
    Ok((newest, log))
}
