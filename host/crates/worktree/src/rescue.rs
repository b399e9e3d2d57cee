//! Saves everything uncommitted or unpushed as commits under one ref prefix in the clone.
//!
//! A rescue works on a copy of the index, so it succeeds in mid-rebase or with a stale lock, and changes nothing that
//! the agent sees. Ignored files are not saved.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use copilotd_core::{Rescue, RescueKind, SessionId};

use crate::git::{GitCommand, commit_of, git, local_ref};
use crate::kept::KeptFolder;
use crate::lock_repository;
use crate::repo::{SessionRepo, checked_id};
use crate::scan::within;

/// Beyond this, the largest untracked files are kept in a folder, which is deleted at once when it is not wanted.
const MAX_UNTRACKED_BYTES: u64 = 20_000_000;
const SCRATCH_INDEX: &str = "copilotd-index";
/// Files in a git folder that name a commit which only an unfinished operation holds.
const IN_PROGRESS: [&str; 5] = [
    "rebase-merge/orig-head",
    "rebase-merge/autostash",
    "rebase-apply/orig-head",
    "rebase-apply/autostash",
    "MERGE_AUTOSTASH",
];

/// Makes a new branch in the clone from a rescue. An existing branch is never moved.
pub async fn restore(rescue: &Rescue, branch: &str) -> Result<()> {
    let is_free = commit_of(&rescue.clone, &local_ref(branch)).await?.is_none();
    ensure!(is_free, "{} already has a branch {branch}", rescue.clone.display());
    git(&rescue.clone, ["branch", "--no-track", "--", branch, &rescue.reference]).run().await
}

/// Leaves out the rescues that a person has deleted. One whose clone cannot be asked stays.
pub async fn remaining_rescues(all: &[Rescue]) -> Vec<Rescue> {
    let mut remaining = Vec::new();
    for rescue in all {
        let is_gone = match rescue.kind {
            RescueKind::Folder => matches!(Path::new(&rescue.reference).try_exists(), Ok(false)),
            RescueKind::Ref => matches!(commit_of(&rescue.clone, &rescue.reference).await, Ok(None)),
        };
        remaining.extend((!is_gone).then(|| rescue.clone()));
    }
    remaining
}

/// Saves one session's work under its rescue refs.
pub struct Rescuer<'a> {
    repo: &'a SessionRepo<'a>,
    clone: &'a Path,
    prefix: String,
    pub kept: KeptFolder,
}

/// A commit of a repository's files as they are. Its parents hold HEAD, the other branches, the stash, the staged files
/// and the starting point of an unfinished rebase.
pub struct WorktreeSnapshot {
    pub commit: String,
    /// The commits that would be lost with the repository. `None` if there are uncommitted changes too.
    tips: Option<Vec<String>>,
}

impl<'a> Rescuer<'a> {
    pub fn new(repo: &'a SessionRepo<'a>, session: &SessionId) -> Self {
        let prefix = format!("{}{}-{:.8}", Rescue::REFS, repo.workspace.folder_name(), session.0);
        Self { repo, clone: &repo.workspace.clone, prefix, kept: KeptFolder::of(repo.workspace, session) }
    }

    /// All of the session's rescues, so that one made just before a crash is still reported.
    pub async fn all_saved(&self) -> Result<Vec<Rescue>> {
        let listing = git(self.clone, ["for-each-ref", "--sort=committerdate", "--format=%(refname)", &self.prefix]);
        let mut rescues = Vec::new();
        for reference in listing.text().await?.lines() {
            let own = ["rev-list", "--disk-usage", "--objects", "--ignore-missing", reference, "--not", "--remotes"];
            let bytes = git(self.clone, own).args(self.repo.workspace.base().map(local_ref)).arg("--").text().await?;
            rescues.push(Rescue {
                clone: self.clone.into(),
                reference: reference.into(),
                kind: RescueKind::Ref,
                bytes: bytes.parse()?,
                saved_at: Default::default(),
            });
        }
        rescues.extend(self.kept.as_rescue());
        Ok(rescues)
    }

    /// `tips` are further commits to keep. What `safe` reaches in the clone, or a remote has, needs no saving.
    pub async fn save_worktree(&self, tips: &[String], safe: &[String]) -> Result<()> {
        let top = Path::new("");
        self.move_bulk_aside(top).await?;
        self.save_nested_in(top).await?;
        let WorktreeSnapshot { commit, tips } = snapshot(self.repo, top, tips).await?;
        self.repo.export_commit(top, &commit, self.clone).await?;
        match tips {
            Some(tips) if !has_unpushed(git(self.clone, ["rev-list"]), &tips, safe).await? => Ok(()),
            _ => self.keep(&commit, "").await,
        }
    }

    /// Saves a commit that the clone has, unless `safe` or a remote reaches it.
    pub async fn save_commit(&self, commit: &str, safe: &[String]) -> Result<()> {
        let is_needed = has_unpushed(git(self.clone, ["rev-list"]), &[commit.into()], safe).await?;
        if is_needed { self.keep(commit, "").await } else { Ok(()) }
    }

    /// Moves the largest files that no commit has out of the repository at `folder`.
    async fn move_bulk_aside(&self, folder: &Path) -> Result<()> {
        let status = ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules"];
        let (status, files) = (self.repo.git_in(folder, status).text().await?, self.repo.files()?);
        let new = status.split_terminator('\0').filter_map(|it| it.strip_prefix("?? ").or(it.strip_prefix("A  ")));
        let sized =
            |name| Some((files.dir().symlink_metadata(folder.join(name)).ok().filter(|it| it.is_file())?.len(), name));
        let mut all: Vec<(u64, &str)> = new.filter_map(sized).collect();
        all.sort();
        let mut total = 0;
        all.retain(|(bytes, _)| {
            total += bytes;
            total > MAX_UNTRACKED_BYTES
        });
        if !all.is_empty() {
            let names: String = all.iter().map(|(_, name)| format!("{name}\0")).collect();
            self.repo.git_in(folder, ["update-index", "--force-remove", "-z", "--stdin"]).input(names).run().await?;
        }
        let bulk: Vec<PathBuf> = all.into_iter().map(|(_, name)| folder.join(name)).collect();
        self.kept.take(&files, &bulk).map_err(self.repo.file_error())
    }

    async fn keep(&self, commit: &str, suffix: &str) -> Result<()> {
        let _lock = lock_repository(self.clone).await;
        git(self.clone, ["update-ref", &format!("{}/{commit:.12}{suffix}", self.prefix), commit]).run().await
    }

    /// A submodule or nested repository has its own objects, which would be deleted with the worktree.
    async fn save_nested_in(&self, folder: &Path) -> Result<()> {
        for nested in nested_repositories(self.repo, folder).await?.iter().map(|path| folder.join(path)) {
            self.move_bulk_aside(&nested).await?;
            Box::pin(self.save_nested_in(&nested)).await?;
            let WorktreeSnapshot { commit, tips } = snapshot(self.repo, &nested, &[]).await?;
            if let Some(tips) = tips
                && !has_unpushed(self.repo.git_in(&nested, ["rev-list"]), &tips, &[]).await?
            {
                continue;
            }
            self.repo.export_commit(&nested, &commit, self.clone).await?;
            let name = nested.file_name().unwrap_or_default().to_string_lossy();
            self.keep(&commit, &format!("-in-{:.60}", name.replace(|c: char| !c.is_ascii_alphanumeric(), "-"))).await?;
        }
        Ok(())
    }
}

/// `folder` is a repository within the worktree, which must have been reclaimed.
pub async fn snapshot(repo: &SessionRepo<'_>, folder: &Path, tips: &[String]) -> Result<WorktreeSnapshot> {
    let (files, root) = (repo.files()?, &repo.workspace.path);
    let git_folder = PathBuf::from(repo.git_in(folder, ["rev-parse", "--absolute-git-dir"]).text().await?);
    let git_folder = within(&files, root, &git_folder)
        .with_context(|| format!("{} is outside the worktree", git_folder.display()))?;
    let (index, scratch) = (git_folder.join("index"), git_folder.join(SCRATCH_INDEX));
    let copying = files.remove(&scratch).and_then(|()| {
        let Ok(mut original) = files.open_file(&index) else { return Ok(()) };
        let mut copy = files.create(&scratch)?;
        io::copy(&mut original, &mut copy)?;
        // Git finds an edit made in the same instant as the index by the index's own time.
        copy.set_modified(original.metadata()?.modified()?)
    });
    copying.map_err(repo.file_error())?;
    let on_copy = |args: &[&str]| repo.git_in(folder, args).env("GIT_INDEX_FILE", root.join(&scratch));
    // `write-tree` fails while conflicts are unresolved. The files then hold both sides.
    let staged = on_copy(&["write-tree"]).text().await.ok();
    let mut adding = on_copy(&["add", "--all", "--sparse", "--", "."]);
    for path in nested_repositories(repo, folder).await? {
        if repo.commit_of(&folder.join(&path), "HEAD").await?.is_none() {
            adding = adding.arg(format!(":(exclude,literal){path}"));
        }
    }
    adding.run().await?;
    let tree = on_copy(&["write-tree"]).text().await?;

    let in_progress =
        IN_PROGRESS.iter().filter_map(|name| checked_id(files.read(git_folder.join(name)).ok()?.trim()).ok());
    let stashes = repo.git_in(folder, ["stash", "list", "--format=%H"]).text().await?;
    let others = tips.iter().cloned().chain(in_progress).chain(stashes.lines().map(String::from));
    let listing = repo.git_in(folder, ["rev-list", "--no-walk=unsorted", "--ignore-missing", "HEAD", "--branches"]);
    let listing = listing.args(others).arg("--").text().await?;
    let mut parents = listing.lines().map(checked_id).collect::<Result<Vec<_>>>()?;
    let committed = repo.git_in(folder, ["rev-parse", "--quiet", "--verify", "HEAD^{tree}"]).answer().await?;
    let staged = staged.filter(|staged| files.exists(&index) && Some(staged) != committed.as_ref() && *staged != tree);
    let tips = (staged.is_none() && committed.as_ref() == Some(&tree)).then(|| parents.clone());
    let committing = |message| repo.git_in(folder, ["commit-tree", "--no-gpg-sign", "-m", message]);
    if let Some(staged) = staged {
        parents.push(commit_tree(committing("Staged files, saved by copilotd"), &staged, &[]).await?);
    }
    let commit = commit_tree(committing("Work in progress, saved by copilotd"), &tree, &parents).await?;
    Ok(WorktreeSnapshot { commit, tips })
}

/// Checked-out submodules, and repositories that were made or cloned inside `folder`.
async fn nested_repositories(repo: &SessionRepo<'_>, folder: &Path) -> Result<Vec<String>> {
    let tracked = repo.git_in(folder, ["ls-files", "-z", "--stage"]).text().await?;
    let untracked = repo.git_in(folder, ["ls-files", "-z", "--others", "--exclude-standard"]).text().await?;
    let submodules = tracked.split('\0').filter_map(|entry| Some(entry.strip_prefix("160000 ")?.split_once('\t')?.1));
    let others = untracked.split('\0').filter_map(|path| path.strip_suffix('/'));
    let files = repo.files()?;
    // A link or a dot could lead back to `folder` itself, and round for ever.
    let is_repository = |path: &&str| {
        let path = folder.join(path);
        let is_real = files.dir().canonicalize(&path).is_ok_and(|real| real == path);
        path != folder && is_real && files.exists(path.join(".git"))
    };
    let mut paths: Vec<String> = submodules.chain(others).filter(is_repository).map(String::from).collect();
    paths.dedup();
    Ok(paths)
}

async fn has_unpushed(rev_list: GitCommand, commits: &[String], safe: &[String]) -> Result<bool> {
    let listing = rev_list.args(["--max-count=1", "--ignore-missing"]).args(commits);
    Ok(!listing.args(["--not", "--remotes"]).args(safe).text().await?.is_empty())
}

/// Commits with an identity of copilotd's own, since the user's may be what is missing.
async fn commit_tree(mut committing: GitCommand, tree: &str, parents: &[String]) -> Result<String> {
    for role in ["AUTHOR", "COMMITTER"] {
        committing = committing.env(&format!("GIT_{role}_NAME"), "copilotd");
        committing = committing.env(&format!("GIT_{role}_EMAIL"), "copilotd@localhost");
    }
    checked_id(&committing.arg(tree).args(parents.iter().flat_map(|parent| ["-p", parent])).text().await?)
}
