//! Saves everything uncommitted or unpushed as commits under one ref prefix in the clone.
//!
//! It works on a copy of the index, so it succeeds in mid-rebase or with a stale lock, and changes nothing that the
//! agent sees. Ignored files are not saved.

use std::fs;
use std::path::{Path, PathBuf};

use copilotd_core::{Rescue, SessionId, Workspace};

use crate::Result;
use crate::git::{Git, commit_of, git, path_of};

/// Makes a branch of it in the clone, and never moves one that exists.
pub async fn restore(rescue: &Rescue, branch: &str) -> Result<()> {
    if commit_of(&rescue.clone, &format!("refs/heads/{branch}")).await?.is_some() {
        return Err(format!("{} already has a branch {branch}", rescue.clone.display()));
    }
    git(&rescue.clone, ["branch", "--no-track", "--", branch, &rescue.reference]).run().await
}

pub async fn delete(rescue: &Rescue) -> Result<()> {
    if !rescue.clone.exists() {
        return Ok(());
    }
    git(&rescue.clone, ["update-ref", "-d", &rescue.reference]).run().await
}

pub struct Rescuer<'a> {
    clone: &'a Path,
    prefix: String,
}

impl Rescuer<'_> {
    pub fn new<'a>(workspace: &'a Workspace, session: &SessionId) -> Rescuer<'a> {
        let folder = workspace.path.file_name().unwrap_or_default().display();
        Rescuer { clone: &workspace.clone, prefix: format!("{}{folder}-{:.8}", Rescue::REFS, session.0) }
    }

    /// All of the session's refs, so that one made just before a crash is still reported.
    pub async fn all_saved(&self) -> Result<Vec<Rescue>> {
        let listing = git(self.clone, ["for-each-ref", "--sort=committerdate", "--format=%(refname)", &self.prefix]);
        let rescue = |reference: &str| Rescue {
            clone: self.clone.into(),
            reference: reference.into(),
            saved_at: Default::default(),
        };
        Ok(listing.text().await?.lines().map(rescue).collect())
    }

    /// `tips` are further revisions to keep. What `safe` reaches, or a remote has, needs no saving.
    pub async fn save_worktree(&self, worktree: &Path, tips: &[String], safe: &[String]) -> Result<()> {
        if let Some(commit) = self.snapshot(worktree, tips.to_vec(), safe).await? {
            self.keep(&commit, "").await?;
        }
        Ok(())
    }

    /// For a branch whose worktree is gone.
    pub async fn save_commit(&self, commit: &str, safe: &[String]) -> Result<()> {
        if has_unpushed(self.clone, &[commit.into()], safe).await? { self.keep(commit, "").await } else { Ok(()) }
    }

    async fn keep(&self, commit: &str, suffix: &str) -> Result<()> {
        git(self.clone, ["update-ref", &format!("{}/{commit:.12}{suffix}", self.prefix), commit]).run().await
    }

    /// A submodule or nested repository has its own objects, which would be deleted with the worktree.
    async fn save_nested(&self, repository: &Path) -> Result<()> {
        let branches = git(repository, ["for-each-ref", "--format=%(objectname)", "refs/heads"]).text().await?;
        let stashes = git(repository, ["stash", "list", "--format=%H"]).text().await?;
        let tips = branches.lines().chain(stashes.lines()).map(String::from).collect();
        let Some(commit) = Box::pin(self.snapshot(repository, tips, &[])).await? else { return Ok(()) };
        let carrier = "refs/copilotd/rescue";
        git(repository, ["update-ref", carrier, &commit]).run().await?;
        let fetching =
            git(self.clone, ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--update-shallow"]);
        fetching.arg(repository).arg(carrier).run().await?;
        let name = repository.file_name().unwrap_or_default().to_string_lossy();
        self.keep(&commit, &format!("-in-{}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "-"))).await
    }

    /// A commit of the files as they are, or `None` if nothing would be lost. Its parents hold HEAD, the staged
    /// files, `tips` and the starting point of an unfinished rebase.
    async fn snapshot(&self, folder: &Path, tips: Vec<String>, safe: &[String]) -> Result<Option<String>> {
        let git_dir = path_of(folder, "--git-dir").await?;
        let index = ScratchIndex::copy(folder, &git_dir)?;
        let nested = nested_repositories(folder).await?;
        for path in &nested {
            self.save_nested(&folder.join(path)).await?;
        }
        // Fails while conflicts are unresolved. The files then hold both sides.
        let staged = index.git(["write-tree"]).text().await.ok();
        let mut adding = index.git(["add", "--all", "--sparse", "--", "."]);
        for path in &nested {
            if commit_of(&folder.join(path), "HEAD").await?.is_none() {
                adding = adding.arg(format!(":(exclude,literal){path}"));
            }
        }
        adding.run().await?;
        let files = index.git(["write-tree"]).text().await?;

        let in_progress = [
            "rebase-merge/orig-head",
            "rebase-merge/autostash",
            "rebase-apply/orig-head",
            "rebase-apply/autostash",
            "MERGE_AUTOSTASH",
        ];
        let in_progress = in_progress.iter().filter_map(|name| fs::read_to_string(git_dir.join(name)).ok());
        let mut parents = Vec::new();
        for revision in ["HEAD".into()].into_iter().chain(tips).chain(in_progress) {
            parents.extend(commit_of(folder, revision.trim()).await?.filter(|commit| !parents.contains(commit)));
        }
        let committed = git(folder, ["rev-parse", "--quiet", "--verify", "HEAD^{tree}"]).answer().await?;
        let staged =
            staged.filter(|tree| git_dir.join("index").exists() && Some(tree) != committed.as_ref() && *tree != files);
        if staged.is_none() && committed.as_ref() == Some(&files) && !has_unpushed(folder, &parents, safe).await? {
            return Ok(None);
        }
        if let Some(tree) = staged {
            parents.push(commit_tree(folder, &tree, &[], "Staged files, saved by copilotd").await?);
        }
        commit_tree(folder, &files, &parents, "Work in progress, saved by copilotd").await.map(Some)
    }
}

struct ScratchIndex<'a> {
    folder: &'a Path,
    file: PathBuf,
    _keep: tempfile::TempDir,
}

impl<'a> ScratchIndex<'a> {
    fn copy(folder: &'a Path, git_dir: &Path) -> Result<ScratchIndex<'a>> {
        let copy = || {
            let scratch = tempfile::tempdir()?;
            let (index, file) = (git_dir.join("index"), scratch.path().join("index"));
            if index.exists() {
                fs::copy(&index, &file)?;
                // Git finds an edit made in the same instant as the index by the index's own time.
                fs::File::options().write(true).open(&file)?.set_modified(index.metadata()?.modified()?)?;
            }
            Ok(ScratchIndex { folder, file, _keep: scratch })
        };
        copy().map_err(|error: std::io::Error| format!("the index of {} cannot be copied: {error}", folder.display()))
    }

    fn git<const N: usize>(&self, args: [&str; N]) -> Git {
        git(self.folder, args).env("GIT_INDEX_FILE", &self.file)
    }
}

/// Checked-out submodules, and repositories that were made or cloned inside `folder`.
async fn nested_repositories(folder: &Path) -> Result<Vec<String>> {
    let tracked = git(folder, ["ls-files", "-z", "--stage"]).text().await?;
    let untracked = git(folder, ["ls-files", "-z", "--others", "--exclude-standard"]).text().await?;
    let submodules = tracked.split('\0').filter_map(|entry| Some(entry.strip_prefix("160000 ")?.split_once('\t')?.1));
    let others = untracked.split('\0').filter_map(|path| path.strip_suffix('/'));
    let mut paths: Vec<String> =
        submodules.chain(others).filter(|path| folder.join(path).join(".git").exists()).map(String::from).collect();
    paths.dedup();
    Ok(paths)
}

async fn has_unpushed(folder: &Path, commits: &[String], safe: &[String]) -> Result<bool> {
    let args = ["rev-list", "--max-count=1", "--ignore-missing"].map(String::from).into_iter().chain(commits.to_vec());
    let args = args.chain(["--not".into(), "--remotes".into()]).chain(safe.to_vec());
    Ok(!git(folder, args).text().await?.is_empty())
}

/// With an identity of our own, since the user's may be what is missing.
async fn commit_tree(folder: &Path, tree: &str, parents: &[String], message: &str) -> Result<String> {
    let mut committing = git(folder, ["commit-tree", "--no-gpg-sign", "-m", message, tree]);
    for role in ["AUTHOR", "COMMITTER"] {
        committing = committing.env(&format!("GIT_{role}_NAME"), "copilotd");
        committing = committing.env(&format!("GIT_{role}_EMAIL"), "copilotd@localhost");
    }
    parents.iter().fold(committing, |committing, parent| committing.arg("-p").arg(parent)).text().await
}
