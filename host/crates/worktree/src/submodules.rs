//! Keeps submodules at the commits that the worktree names, unless the agent has moved them.

use std::path::Path;

use crate::Result;
use crate::git::{CLONE_TIMEOUT, Git, git};

/// For a worktree whose submodules' folders hold nothing yet.
pub async fn check_out(worktree: &Path, options: &[&str]) -> Result<()> {
    if has_any(worktree) { update(worktree, options).arg("--force").run().await } else { Ok(()) }
}

/// Those with commits or edits that the worktree does not name.
pub async fn changed(worktree: &Path) -> Result<Vec<String>> {
    if !has_any(worktree) {
        return Ok(Vec::new());
    }
    let listing =
        git(worktree, ["diff", "--raw", "-z", "--no-renames", "--ignore-submodules=untracked"]).text().await?;
    let fields: Vec<&str> = listing.split('\0').collect();
    Ok(fields.chunks_exact(2).filter(|pair| pair[0].starts_with(":160000")).map(|pair| pair[1].into()).collect())
}

/// After HEAD has moved. Left behind, a submodule would be reverted by the agent's next `git commit -a`.
pub async fn follow(worktree: &Path, except: &[String]) -> Result<()> {
    if !has_any(worktree) {
        return Ok(());
    }
    let updating = update(worktree, &["--init", "--", "."]);
    except.iter().fold(updating, |updating, path| updating.arg(format!(":(exclude,literal){path}"))).run().await
}

fn has_any(worktree: &Path) -> bool {
    worktree.join(".gitmodules").exists()
}

fn update(worktree: &Path, options: &[&str]) -> Git {
    git(worktree, ["submodule", "update", "--quiet", "--recursive"].iter().chain(options)).timeout(CLONE_TIMEOUT)
}
