//! Takes whatever is at a worktree's path to a repository in which git works. It mends what it can, and otherwise sets
//! the `.git` aside and makes a new one. The worktree's files stay where they are.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use anyhow::{Context, Result};
use copilotd_sandbox::UntrustedDir;

use crate::clones::damaged;
use crate::create::PathContent;
use crate::git::{GitOutput, git, local_ref, remote_ref, require_commit};
use crate::lending::{AGENT_CONFIG, SAFE_FILE};
use crate::record::{KeepAliveRef, WorktreeMark};
use crate::repo::SessionRepo;
use crate::rescue::Rescuer;
use crate::scan::{DOT_GIT, target_of};
use crate::settings::SESSION_FILE;
use crate::temp_folder_beside;

/// The record's file with the time at which the worktree's folder was made. It tells that folder from another of the
/// same name, even after `.git` is gone.
const BIRTH_FILE: &str = "birth";
/// Git holds a ref's lock for milliseconds, so one of this age was left by a git that was killed.
const STALE_LOCK_AGE: Duration = Duration::from_secs(10);
/// Git refuses to change a packed ref while this file is there.
const PACKED_REFS_DRAFT: &str = "packed-refs.new";
const INDEX: &str = ".git/index";
/// Enough for two million files.
const MAX_INDEX_BYTES: u64 = 256 << 20;

const REPAIRED: &str = "Your worktree's `.git` was damaged, and has been repaired. Your files are as you left them. Look \
                        at `git status` and `git log`.";

/// What [`SessionRepo::mend`] has left at the worktree's path.
pub enum Mended {
    Sound(PathContent),
    /// A worktree whose `.git` has been repaired in place.
    Repaired,
    Damaged,
}

impl SessionRepo<'_> {
    /// `fallback` names the commit for a worktree whose own is not known. Also returns what the agent must be told.
    pub async fn converge(&self, rescuer: &Rescuer<'_>, fallback: &str) -> Result<(PathContent, Option<String>)> {
        let was_in_use = self.record.read(BIRTH_FILE).is_some() && !self.record.has(WorktreeMark::UNFINISHED);
        match self.mend().await? {
            Mended::Sound(PathContent::Nothing) if was_in_use => {
                let tip = self.last_tip().await?.map(|tip| format!(" at {tip:.10}")).unwrap_or_default();
                let note = format!(
                    "Your worktree was deleted, and has been made anew{tip}. Uncommitted changes are gone, and so are \
                     commits of a run during which it was deleted. Look at `git log`."
                );
                return Ok((PathContent::Nothing, Some(note)));
            }
            Mended::Sound(content) => return Ok((content, None)),
            Mended::Repaired => return Ok((PathContent::Worktree, Some(REPAIRED.into()))),
            // The worktree borrows from the clone, whose damage a new `.git` would not mend.
            Mended::Damaged => self.check_clone().await?,
        }
        let tip = match self.last_tip().await? {
            Some(tip) => tip,
            None => require_commit(&self.workspace.clone, fallback).await?,
        };
        self.replace_git_folder(rescuer, &tip).await?;
        let note = format!(
            "Your worktree's `.git` was damaged, and has been made anew at {tip:.10}. Your files are as you left them, so \
             any later commits of yours now show as changes. Look at `git status`."
        );
        Ok((PathContent::Worktree, Some(note)))
    }

    /// Reclaims the worktree, and says what is at its path. `None` is a worktree that needs repair. No run may be alive.
    pub async fn examine(&self) -> Result<Option<PathContent>> {
        if self.is_present() {
            self.with_files_blocking(|files| tidy(files, Path::new(DOT_GIT))).await?;
        }
        match self.inspect_path().await {
            Ok(PathContent::Worktree) => Ok(self.is_sound().await?.then_some(PathContent::Worktree)),
            Ok(other) => Ok(Some(other)),
            Err(_) if self.is_present() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// Examines the worktree, and repairs what needs no guess.
    pub async fn mend(&self) -> Result<Mended> {
        if let Some(content) = self.examine().await? {
            return Ok(Mended::Sound(content));
        }
        self.restore_access().await?;
        self.record.remove(SAFE_FILE)?;
        self.reclaim().await?;
        let files = self.files()?;
        self.copy_refs(&files, &[]).await?;
        if !has_whole_index(&files) || !self.succeeds(&["ls-files", "--unmerged"]).await? {
            let _ = files.rename(INDEX, ".git/index.damaged");
            self.succeeds(&["read-tree", "HEAD"]).await?;
        }
        Ok(if self.is_sound().await? { Mended::Repaired } else { Mended::Damaged })
    }

    /// Fails if the clone cannot read the files of the base branch, or those of the session's last commit.
    pub async fn check_clone(&self) -> Result<()> {
        let clone = &self.workspace.clone;
        let base = self.workspace.base().map(if self.workspace.push_to().is_some() { remote_ref } else { local_ref });
        let names = git(clone, ["for-each-ref", "--format=%(objectname)", &KeepAliveRef::HEAD.of(self.workspace)]);
        let reading = async {
            let tips = names.args(base).text().await?;
            let listing = ["rev-list", "--quiet", "--objects", "--verify-objects", "--no-walk", "--stdin"];
            let partial = self.settings.is_on("remote.origin.promisor").then_some("--missing=allow-promisor");
            git(clone, listing).args(partial).input(tips + "\n").run().await
        };
        match reading.await {
            Err(error) if error.downcast_ref().is_some_and(GitOutput::is_gits_own) => {
                Err(error).context(damaged(clone))
            }
            _ => Ok(()),
        }
    }

    /// Opens every folder and file to its owner, as a rescue needs.
    pub async fn restore_access(&self) -> Result<()> {
        self.with_files_blocking(|files| tidy(files, Path::new("."))).await
    }

    /// Knows the worktree again after its record, or its `.git`, has gone.
    pub fn adopt(&self) -> Result<()> {
        let path = &self.workspace.path;
        if self.is_present() {
            return self.note_birth();
        }
        // Opening a folder may change its mode, so a stranger's is only read.
        let read = |name: &str| fs::read_to_string(path.join(name)).unwrap_or_default();
        let is_file = |name: &str| path.join(name).symlink_metadata().is_ok_and(|found| found.is_file());
        let names_record =
            |name: &&str| is_file(name) && [SESSION_FILE, "reclaimed"].iter().any(|it| read(name).contains(it));
        let has_our_settings = is_file(".git/objects/info/alternates")
            && [".git/config", &format!(".git/{AGENT_CONFIG}")].iter().any(names_record);
        let is_same_folder = self.birth().is_some_and(|birth| self.record.read(BIRTH_FILE) == Some(birth));
        let has_lost_link = is_file(DOT_GIT) && {
            let target = target_of(&self.files()?, Path::new(DOT_GIT)).unwrap_or_default();
            target.parent().is_some_and(|folder| folder.ends_with("worktrees")) && !path.join(target).exists()
        };
        if !(has_our_settings || is_same_folder || has_lost_link) {
            return Ok(());
        }
        self.record.set(WorktreeMark::LENT, true)?;
        self.record.remove(SAFE_FILE)?;
        self.write_shared_settings(None)?;
        self.files()?.make_folder(Path::new(DOT_GIT)).map_err(self.file_error())
    }

    pub fn note_birth(&self) -> Result<()> {
        let new = self.birth().filter(|birth| self.record.read(BIRTH_FILE).as_ref() != Some(birth));
        new.map_or(Ok(()), |birth| self.record.write(BIRTH_FILE, &birth))
    }

    /// Removes the locks that a killed git has left in the clone, on the refs that the daemon writes.
    pub fn clear_stale_locks(&self) {
        let common = &self.record.common;
        let own = self.workspace.branch().map(local_ref).into_iter().chain(["packed-refs".into(), "shallow".into()]);
        let mut pending: Vec<PathBuf> = own.map(|name| common.join(name + ".lock")).collect();
        pending.extend([PACKED_REFS_DRAFT, "refs/copilotd", "refs/remotes", "refs/tags"].map(|name| common.join(name)));
        while let Some(path) = pending.pop() {
            pending.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
            let age = path.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
            let is_lock = path.extension().is_some_and(|it| it == "lock") || path == common.join(PACKED_REFS_DRAFT);
            if is_lock && age > Some(STALE_LOCK_AGE) {
                let _ = fs::remove_file(path);
            }
        }
    }

    fn birth(&self) -> Option<String> {
        let folder = self.workspace.path.symlink_metadata().ok().filter(|found| found.is_dir())?;
        Some(folder.created().ok()?.duration_since(std::time::UNIX_EPOCH).ok()?.as_nanos().to_string())
    }

    /// Whether git can read the index, the files, and each object that the server lacks.
    async fn is_sound(&self) -> Result<bool> {
        let own_objects =
            ["rev-list", "--quiet", "--objects", "--verify-objects", "--all", "--not", "--remotes", "--tags"];
        // With no remote, the base is a local branch, and the whole history would count as the session's own.
        let base = self.workspace.local_review().map(|(_, base)| local_ref(base));
        let own_objects: Vec<&str> = own_objects.into_iter().chain(base.as_deref()).collect();
        // With a conversion of line ends, git reads a staged file from its object, and not from the worktree.
        let status =
            ["--no-optional-locks", "-c", "core.autocrlf=input", "-c", "core.safecrlf=false", "status", "--verbose"];
        let (status, objects) = tokio::try_join!(self.succeeds(&status), self.succeeds(&own_objects))?;
        Ok(status && objects && self.with_files_blocking(|files| Ok(has_whole_index(files))).await?)
    }

    /// An error means that git did not get to answer, which says nothing about the repository.
    async fn succeeds(&self, args: &[&str]) -> Result<bool> {
        match self.git(args).output().await? {
            GitOutput { code: Some(0), stderr, .. } => {
                Ok(!stderr.contains("Permission denied") && !stderr.contains("error: "))
            }
            output if output.is_gits_own() => Ok(false),
            output => Err(output.into()),
        }
    }

    async fn replace_git_folder(&self, rescuer: &Rescuer<'_>, tip: &str) -> Result<()> {
        let path = &self.workspace.path;
        self.fetch_files(tip).await?;
        let scratch = temp_folder_beside(path, ".creating-").map_err(self.file_error())?;
        let draft = scratch.path().join("worktree");
        self.draft_git_folder(&draft, tip).await?;
        // A submodule's repository is in the old `.git`, so its files go with that.
        let submodules =
            self.scan().await?.pointers.into_iter().filter_map(|pointer| Some(pointer.parent()?.to_owned()));
        let parts: Vec<PathBuf> = submodules.chain([DOT_GIT.into()]).collect();
        rescuer.kept.take(&self.files()?, &parts).map_err(self.file_error())?;
        fs::rename(draft.join(DOT_GIT), path.join(DOT_GIT)).map_err(self.file_error())?;
        let files = self.files()?;
        parts.iter().try_for_each(|part| files.make_folder(part)).map_err(self.file_error())?;
        self.record.remove(SAFE_FILE)?;
        self.git(["read-tree", tip]).run().await?;
        self.reclaim().await
    }
}

/// Whether the index ends in its checksum, or in the zeros of `index.skipHash`. Git does not check that when it reads it.
fn has_whole_index(files: &UntrustedDir) -> bool {
    let mut index = Vec::new();
    let reading = files.open_file(INDEX).and_then(|file| file.take(MAX_INDEX_BYTES).read_to_end(&mut index));
    let ends_in = |length: usize, checksum: fn(&[u8]) -> Vec<u8>| {
        let parts = index.len().checked_sub(length).map(|end| index.split_at(end));
        parts.is_some_and(|(content, end)| end.iter().all(|byte| *byte == 0) || end == checksum(content))
    };
    reading.is_ok()
        && (ends_in(20, |it| <sha1::Sha1 as sha1::Digest>::digest(it).to_vec())
            || ends_in(32, |it| <sha2::Sha256 as sha2::Digest>::digest(it).to_vec()))
}

/// Gives the owner access to all below `top`. In `.git` it also removes locks, and objects that a crash has left empty.
fn tidy(files: &UntrustedDir, top: &Path) -> io::Result<()> {
    let mut pending = vec![top.to_owned()];
    while let Some(folder) = pending.pop() {
        // What belongs to another user cannot be opened, and git will say so if it matters.
        let _ = files.restore_owner_access(&folder);
        for entry in files.dir().read_dir(&folder).into_iter().flatten() {
            let path = folder.join(entry?.file_name());
            let Ok(found) = files.dir().symlink_metadata(&path) else { continue };
            let is_object = path.starts_with(".git/objects");
            let is_lock = path.starts_with(DOT_GIT) && path.extension().is_some_and(|ending| ending == "lock");
            if found.is_dir() {
                pending.push(path);
            } else if is_lock || (is_object && found.len() == 0 && path.extension().is_none()) {
                files.remove(&path)?;
            } else if found.is_file() {
                let _ = files.restore_file_access(&path, &found, !is_object);
            }
        }
    }
    Ok(())
}
