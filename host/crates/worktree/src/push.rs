//! Pushes a session's commit from the clone, which has the operator's credentials.

use std::path::Path;

use copilotd_core::Push;
use copilotd_core::ports::Setback;
use copilotd_core::text::one_line;

use crate::git::{CLONE_TIMEOUT, commit_of, explain_remote_failure, git, is_ancestor, remote_ref};
use crate::record::Pin;
use crate::repo::Repo;
use crate::{Result, lfs, turn_in};

/// Whatever the operator's settings say, only the named ref goes out.
const PUSH: [&str; 5] = ["push", "--porcelain", "--no-follow-tags", "--no-recurse-submodules", "--no-signed"];

impl Repo<'_> {
    pub async fn push(&self, push: &Push) -> Result<()> {
        let (workspace, clone) = (self.workspace, &self.workspace.clone);
        push.refusal(workspace.push_to()).map_or(Ok(()), Err)?;
        self.collect(Path::new(""), &push.commit, clone).await?;
        // First, or the forge could report this commit as someone else's.
        Pin::Head.set(workspace, &push.commit).await?;
        lfs::transfer(self, "push", &push.commit).await?;
        let mut pushing = git(clone, PUSH).timeout(CLONE_TIMEOUT);
        if let Some(seen) = &push.replaces {
            pushing = pushing.arg(format!("--force-with-lease={}:{seen}", push.to));
        }
        let pushed = pushing.arg("origin").arg(format!("{}:{}", push.commit, push.to)).report().await?;
        match pushed.stdout.lines().find_map(|line| line.strip_prefix('!')?.rsplit('\t').next()) {
            Some(why) if why.starts_with("[rejected]") => {
                Err("the branch has commits on the server that yours lacks; run `git pull`, and push again".into())
            }
            Some(why) => Err(format!("the server refused the push: {why} {}", one_line(&pushed.stderr, 1000))),
            None if pushed.code != Some(0) => Err(explain_remote_failure(pushed.failure()).into()),
            None => {
                let (_turn, tracking) = (turn_in(clone).await, remote_ref(workspace.push_to().unwrap_or_default()));
                git(clone, ["update-ref", &tracking, &push.commit]).run().await
            }
        }
    }

    /// A pull request would otherwise be empty, or lack part of the work.
    pub async fn finished_work(&self) -> Result<String> {
        let (workspace, clone) = (self.workspace, &self.workspace.clone);
        if !self.git(["status", "--porcelain", "--untracked-files=no"]).text().await?.is_empty() {
            return Err("the worktree has changes that are not committed; commit or undo them first".into());
        }
        let missing = || format!("the worktree has no branch `{}`", workspace.branch().unwrap_or_default());
        let tip = self.pin().await?.ok_or_else(missing)?;
        match workspace.base().filter(|base| workspace.push_to() != Some(base)).map(remote_ref) {
            Some(start) if commit_of(clone, &start).await?.is_some() && is_ancestor(clone, &tip, &start).await? => {
                Err("the session's branch has no commits of its own; commit the work on it first".into())
            }
            _ => Ok(tip),
        }
    }
}

/// A public repository can be fetched without the credentials that a push needs.
pub async fn check(clone: &Path, commit: &str) -> Result<(), Setback> {
    let pushing =
        git(clone, PUSH).arg("--dry-run").arg("origin").arg(format!("{commit}:refs/heads/copilotd/push-check"));
    pushing.run().await.map_err(explain_remote_failure)
}
