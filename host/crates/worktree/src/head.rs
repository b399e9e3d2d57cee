//! Checks the commit that an agent hands in: a fresh clone of it must have all of the work.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use copilotd_core::ports::CheckedHead;
use copilotd_core::text::one_line;

use crate::changes::start_commit;
use crate::git::{commit_of, git, is_ancestor, local_ref, remote_ref};
use crate::repo::SessionRepo;
use crate::settings::pairs;

/// The record's list of the untracked files that the agent has been told of.
const UNTRACKED_FILE: &str = "untracked";
const MAX_NAMED: usize = 20;
/// What in `.git` shows that an operation is unfinished, with its command.
const UNFINISHED: [(&str, &str); 4] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
];

impl SessionRepo<'_> {
    pub async fn check_head(&self) -> Result<CheckedHead> {
        let (workspace, clone, files) = (self.workspace, &self.workspace.clone, self.files()?);
        if let Some((_, command)) = UNFINISHED.iter().find(|(name, _)| files.exists(Path::new(".git").join(name))) {
            bail!("a {command} is unfinished; run `git {command} --continue` or `git {command} --abort` first");
        }
        self.stop_overlooking_changes().await?;
        let status =
            ["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=none"];
        let status = self.git(status).text().await?;
        let (untracked, changed): (Vec<&str>, Vec<&str>) =
            status.split_terminator('\0').partition(|it| it.starts_with("??"));
        ensure!(
            changed.is_empty(),
            "the worktree has changes that are not committed, in {}; commit or undo them first",
            named(&changed)
        );
        self.return_to_branch().await?;
        let commit = self.pin().await?.context("the worktree has no commit; commit the work first")?;
        let start = start_commit(workspace).await?;
        let mut has_changes = true;
        if let Some(start) = &start {
            let fork_point = git(clone, ["merge-base", start, &commit]).answer().await?;
            // A shallow clone may only lack the commit that they share.
            ensure!(
                fork_point.is_some() || self.record.common.join("shallow").exists(),
                "your head shares no history with the branch that it is for; put your changes on top of {start:.10}"
            );
            let fork_point = fork_point.as_ref().unwrap_or(start);
            self.check_submodules(fork_point, &commit).await?;
            has_changes = git(clone, ["diff-tree", "--quiet", "-r", fork_point, &commit]).answer().await?.is_none();
        }
        self.name_untracked_once(&untracked)?;
        let is_known = if let Some(start) = &start { is_ancestor(clone, &commit, start).await? } else { false };
        let pushed = if let Some(to) = workspace.push_to() { commit_of(clone, &remote_ref(to)).await? } else { None };
        Ok(CheckedHead { commit, has_own_commits: !is_known, has_changes, pushed })
    }

    /// Clears the flags that keep a changed file out of `git status`. A sparse checkout's absent files keep theirs.
    async fn stop_overlooking_changes(&self) -> Result<()> {
        let (listing, files) = (self.git(["ls-files", "-v", "-z"]).text().await?, self.files()?);
        let entries = listing.split_terminator('\0').filter_map(|entry| entry.split_once(' '));
        let flagged = entries.filter(|(tag, path)| ["h", "S", "s"].contains(tag) && files.exists(path));
        let paths: String = flagged.map(|(_, path)| format!("{path}\0")).collect();
        for flag in ["--no-assume-unchanged", "--no-skip-worktree"].into_iter().filter(|_| !paths.is_empty()) {
            self.git(["update-index", flag, "-z", "--stdin"]).input(paths.clone()).run().await?;
        }
        Ok(())
    }

    /// Moves the session's branch to the head, if the agent has left, renamed or deleted it. No file changes.
    async fn return_to_branch(&self) -> Result<()> {
        let Some(branch) = self.workspace.branch() else { return Ok(()) };
        let name = local_ref(branch);
        if self.git(["symbolic-ref", "--quiet", "HEAD"]).answer().await?.as_ref() == Some(&name) {
            return Ok(());
        }
        let left_behind =
            self.git(["rev-list", "--ignore-missing", "--max-count=1", &name, "--not", "HEAD", "--remotes"]);
        ensure!(
            left_behind.text().await?.is_empty(),
            "your head lacks commits that are on `{branch}`; merge that branch, or drop them with `git switch -C {branch}`"
        );
        self.git(["switch", "--quiet", "--no-track", "--force-create", branch]).run().await
    }

    /// A commit names a submodule's commit and does not carry it, and no agent can push to a submodule.
    async fn check_submodules(&self, fork_point: &str, commit: &str) -> Result<()> {
        let clone = &self.workspace.clone;
        let changes = git(clone, ["diff-tree", "-r", "-z", "--no-renames", fork_point, commit]).text().await?;
        let fields: Vec<&str> = changes.split('\0').collect();
        for change in fields.chunks_exact(2) {
            let [_, "160000", _, pinned, _] = change[0].split(' ').collect::<Vec<_>>()[..] else { continue };
            let (path, shown) = (change[1], one_line(change[1], 200));
            let declared = git(clone, ["config", "--blob", &format!("{commit}:.gitmodules"), "--list", "-z"]);
            let declared = declared.text().await.unwrap_or_default();
            ensure!(
                pairs(&declared).any(|(key, value)| key.ends_with(".path") && value == path),
                "{shown} is a git repository of its own, so a clone would get it empty; run `git rm --cached` on it, \
                 delete its `.git`, and commit its files"
            );
            if self.files()?.exists(Path::new(path).join(".git")) {
                let unpublished =
                    self.git_in(Path::new(path), ["rev-list", "--max-count=1", pinned, "--not", "--remotes", "--tags"]);
                ensure!(
                    unpublished.text().await?.is_empty(),
                    "the submodule {shown} is at a commit that its server does not have; put it back, and say in a \
                     comment what must change there"
                );
            }
        }
        Ok(())
    }

    /// Scratch files are harmless, but only the agent knows which these are.
    fn name_untracked_once(&self, untracked: &[&str]) -> Result<()> {
        let told = self.record.read(UNTRACKED_FILE).unwrap_or_default();
        let told: BTreeSet<&str> = told.split('\0').collect();
        let new: Vec<&str> = untracked.iter().copied().filter(|entry| !told.contains(entry)).collect();
        if new.is_empty() {
            return Ok(());
        }
        self.record.write(UNTRACKED_FILE, &untracked.join("\0"))?;
        bail!(
            "these files are neither committed nor ignored, so a reviewer would not have them: {}. Commit those that the \
             change needs. To leave the others out, run the same command again",
            named(&new)
        )
    }
}

/// `entries` are from `git status --porcelain`.
fn named(entries: &[&str]) -> String {
    let names: Vec<String> =
        entries.iter().take(MAX_NAMED).map(|it| one_line(it.get(3..).unwrap_or(it), 200)).collect();
    let more = entries.len() - names.len();
    names.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}
