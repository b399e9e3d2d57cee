//! Turns a linked worktree, as release 0.1.0 and the .NET tool made them, into a repository of its own.
//!
//! Its files stay where they are. Its folder in the clone is deleted last, so a crash at any step is made good by the next try.

use std::path::{Path, PathBuf};
use std::{fs, io};

use copilotd_sandbox::{AgentDir, remove_tree};

use crate::Result;
use crate::git::{CLONE_TIMEOUT, commit_of, git, local_ref};
use crate::record::{Mark, Pin};
use crate::repo::{Repo, checked_id};
use crate::rescue::snapshot;
use crate::survey::{GIT, target_of};

/// The reason of a lock on one that was never whole. No agent has been in it.
const UNFINISHED: &str = "copilotd is checking it out";
/// What ties its folder to the clone.
const LEFT_BEHIND: [&str; 5] = ["commondir", "gitdir", "locked", "config.worktree", "reftable"];

/// Its folder in the clone's `.git`, with its HEAD, its index and its submodules' commits.
pub struct Linked(PathBuf);

impl Linked {
    pub fn find(repo: &Repo) -> Option<Linked> {
        let real = |path: &Path| {
            Some(dunce::canonicalize(path.parent()?).unwrap_or(path.parent()?.into()).join(path.file_name()?))
        };
        let is_its = |folder: &PathBuf| {
            let link = fs::read_to_string(folder.join("gitdir")).unwrap_or_default();
            folder.join(link.trim_end()).parent().and_then(real) == real(&repo.workspace.path)
        };
        let all = fs::read_dir(repo.record.common.join("worktrees")).ok()?;
        all.flatten().map(|entry| entry.path()).find(is_its).map(Linked)
    }

    /// Whether git still knows the worktree by this link.
    pub fn is_in_force(&self, repo: &Repo) -> bool {
        let pointer = repo.files().ok().and_then(|files| target_of(&files, Path::new(GIT)));
        pointer.and_then(|target| dunce::canonicalize(repo.workspace.path.join(target)).ok()).as_ref() == Some(&self.0)
    }

    pub async fn convert(self, repo: &Repo<'_>) -> Result<()> {
        let (workspace, path) = (repo.workspace, &repo.workspace.path);
        if fs::read_to_string(self.0.join("locked")).is_ok_and(|reason| reason.trim() == UNFINISHED) {
            return git(&workspace.clone, ["worktree", "remove", "--force", "--force"]).arg(path).run().await;
        }
        let was_deleted = path.symlink_metadata().is_err();
        if was_deleted {
            self.check_out_again(repo).await?;
        }
        let draft = path.with_file_name(format!(".converting-{}", workspace.folder_name()));
        if self.is_in_force(repo) {
            self.draft(repo, &draft).await?;
            fs::remove_file(path.join(GIT)).map_err(repo.failed())?;
        }
        if draft.join(GIT).is_dir() && path.join(GIT).symlink_metadata().is_err() {
            fs::rename(draft.join(GIT), path.join(GIT)).map_err(repo.failed())?;
        }
        if !repo.is_there() {
            return Ok(());
        }
        self.relink_submodules(repo).await?;
        repo.take_back().await?;
        if was_deleted {
            let _ = repo.git(["submodule", "update", "--quiet", "--recursive", "--force"]).run().await;
        }
        repo.pin().await?;
        // What is staged or stashed is among the clone's objects, where only the old folder has kept it from `git gc`.
        copy_staged(repo).await?;
        let files = snapshot(repo, Path::new(""), &[]).await?.commit;
        repo.collect(Path::new(""), &files, &workspace.clone).await?;
        Pin::Converted.set(workspace, &files).await?;
        let unlinking = fs::remove_file(self.0.join("gitdir"));
        unlinking.and_then(|()| remove_tree(&self.0)).and_then(|()| remove_tree(&draft)).map_err(repo.failed())
    }

    /// For a folder that was deleted by hand. Its index and its submodules' commits are still in the clone.
    async fn check_out_again(&self, repo: &Repo<'_>) -> Result<()> {
        let (path, parent) = (&repo.workspace.path, repo.workspace.path.parent().unwrap_or(&repo.workspace.path));
        let scratch =
            fs::create_dir_all(parent).and_then(|()| tempfile::Builder::new().prefix(".creating-").tempdir_in(parent));
        let scratch = scratch.map_err(repo.failed())?;
        fs::write(scratch.path().join(GIT), format!("gitdir: {}\n", self.0.display())).map_err(repo.failed())?;
        git(scratch.path(), ["checkout-index", "--all", "--index"]).timeout(CLONE_TIMEOUT).run().await?;
        fs::rename(scratch.path(), path).map_err(repo.failed())
    }

    /// Makes its new `.git` in `draft`.
    async fn draft(&self, repo: &Repo<'_>, draft: &Path) -> Result<()> {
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
        repo.record.set(Mark::Converted, true)?;
        let copying = || -> io::Result<AgentDir> {
            remove_tree(draft).and_then(|()| fs::create_dir(draft))?;
            let files = AgentDir::open(draft)?;
            files.copy_in(&self.0, Path::new(GIT))?;
            LEFT_BEHIND.iter().try_for_each(|name| files.remove(Path::new(GIT).join(name)))?;
            files.remove(".git/refs/heads")?;
            files.write(".git/HEAD", head + "\n")?;
            files.write(".git/config", repo.settings_for_people())?;
            files.write(".git/logs/refs/stash", stash_log)?;
            repo.lay_out(&files).map(|()| files)
        };
        repo.copy_refs(&copying().map_err(repo.failed())?, &refs).await?;
        repo.write_shared_settings(None)
    }

    async fn relink_submodules(&self, repo: &Repo<'_>) -> Result<()> {
        let (files, root) = (repo.files()?, &repo.workspace.path);
        let up = |path: &Path| "../".repeat(path.components().count());
        for pointer in repo.survey().await?.pointers {
            let old = target_of(&files, &pointer).and_then(|target| dunce::canonicalize(root.join(target)).ok());
            let Some(name) = old.as_ref().and_then(|old| old.strip_prefix(&self.0).ok()) else { continue };
            let (git_folder, checkout) = (Path::new(GIT).join(name), pointer.parent().unwrap_or(&pointer));
            let setting = git(Path::new("/"), ["config", "--file"]).arg(root.join(&git_folder).join("config"));
            setting.arg("core.worktree").arg(format!("{}{}", up(&git_folder), checkout.display())).run().await?;
            files
                .write(&pointer, format!("gitdir: {}{}\n", up(checkout), git_folder.display()))
                .map_err(repo.failed())?;
        }
        Ok(())
    }
}

/// Into the worktree's own objects. No commit can hold an index that has conflicts.
async fn copy_staged(repo: &Repo<'_>) -> Result<()> {
    let changed = repo.git(["diff-index", "--cached", "--raw", "HEAD", "--"]).text().await?;
    let unmerged = repo.git(["ls-files", "--unmerged"]).text().await?;
    let entries = changed.lines().chain(unmerged.lines()).filter_map(|line| Some(line.split_once('\t')?.0));
    let of_files = entries.filter(|entry| !entry.split([':', ' ']).any(|mode| mode == "160000"));
    let ids = of_files.flat_map(|entry| entry.split(' ')).filter(|id| id.contains(|digit| digit != '0'));
    let ids: String = ids.filter_map(|id| Some(checked_id(id).ok()? + "\n")).collect();
    repo.git(["pack-objects", "--quiet", "--non-empty", ".git/objects/pack/pack"]).input(ids).run().await
}

/// All worktrees of a clone share one stash. Returns the newest entry from the session's branch, and a reflog of them all.
async fn stashes(repo: &Repo<'_>) -> Result<(Option<String>, String)> {
    let Some(branch) = repo.workspace.branch() else { return Ok(Default::default()) };
    let listing = git(&repo.workspace.path, ["stash", "list", "--format=%H %cn <%ce> %ct +0000%x09%gs"]).text().await?;
    let own = listing.lines().rev().filter(|line| line.contains(&format!("n {branch}: ")));
    let (mut newest, mut log) = (None::<String>, String::new());
    for (commit, rest) in own.filter_map(|line| line.split_once(' ')) {
        log += &format!("{} {commit} {rest}\n", newest.replace(commit.into()).unwrap_or("0".repeat(commit.len())));
    }
    Ok((newest, log))
}
