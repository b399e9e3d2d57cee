//! Makes a worktree's folder, and makes sense of what a crash or a person has left at its path.

use std::fs;
use std::path::{Path, PathBuf};

use copilotd_core::Workspace;
use copilotd_core::ports::Setback;

use crate::git::{CLONE_TIMEOUT, commit_of, explain_remote_failure, git, local_ref, path_of, set_in_worktree};
use crate::{Result, submodules};

/// A worktree is locked with this reason until it is whole. No agent has been in one that still has it.
const UNFINISHED: &str = "copilotd is checking it out";

const AGENT_SETTINGS: &str = "AGENTS.md AGENTS.override.md CLAUDE.md CLAUDE.local.md GEMINI.md /.mcp.json /.claude \
     /.codex /.agents /.github/mcp.json /.github/hooks \
    /.github/copilot /.github/copilot-instructions.md /.github/instructions /.github/skills /.github/agents \
    /.github/extensions";

pub enum Found {
    Worktree,
    Nothing,
    /// Not ours to touch.
    SomethingElse,
}

pub async fn examine(workspace: &Workspace) -> Result<Found> {
    let Workspace { clone, path, .. } = workspace;
    let record = record_of(workspace).await?;
    let lock = record.as_ref().and_then(|record| fs::read_to_string(record.join("locked")).ok());
    if lock.is_some_and(|reason| reason.trim() == UNFINISHED) {
        git(clone, ["worktree", "remove", "--force", "--force"]).arg(path).run().await?;
        return Ok(Found::Nothing);
    }
    match (path.symlink_metadata(), record) {
        (Err(_), None) => Ok(Found::Nothing),
        (Err(_), Some(record)) => restore(path, &record).await.map(|()| Found::Worktree),
        (Ok(_), Some(record)) if path_of(path, "--git-dir").await.as_ref() == Ok(&record) => Ok(Found::Worktree),
        (Ok(_), _) => Ok(Found::SomethingElse),
    }
}

pub async fn add(workspace: &Workspace, start: &str) -> Result<(), Setback> {
    let Workspace { clone, path, .. } = workspace;
    let adding =
        git(clone, ["worktree", "add", "--quiet", "--no-checkout", "--lock", "--reason", UNFINISHED]).arg(path);
    match workspace.branch() {
        Some(branch) => {
            if commit_of(clone, &local_ref(branch)).await?.is_none() {
                // With tracking, `push.default=upstream` would send a plain push to the default branch.
                git(clone, ["branch", "--no-track", branch, start]).run().await?;
            }
            adding.arg(branch).run().await?;
        }
        None => adding.arg("--detach").arg(start).run().await?,
    }
    if workspace.is_foreign {
        disarm(path).await?;
    }
    git(path, ["reset", "--quiet", "--hard", "--no-recurse-submodules"]).timeout(CLONE_TIMEOUT).run().await?;
    if !workspace.is_foreign {
        submodules::check_out(path, &["--init"]).await.map_err(explain_remote_failure)?;
    }
    Ok(git(clone, ["worktree", "unlock"]).arg(path).run().await?)
}

/// A worktree inherits the trust that git and the agent have in its clone. A fork's files must get none of it.
pub async fn disarm(path: &Path) -> Result<()> {
    set_in_worktree(path, "core.hooksPath", "/dev/null").await?;
    let hiding = git(path, ["sparse-checkout", "set", "--no-cone", "/*"]);
    AGENT_SETTINGS.split_whitespace().fold(hiding, |hiding, pattern| hiding.arg(format!("!{pattern}"))).run().await
}

/// The worktree's own folder in the clone's `.git`, with its HEAD, its index and its submodules' commits.
async fn record_of(workspace: &Workspace) -> Result<Option<PathBuf>> {
    let records = fs::read_dir(path_of(&workspace.clone, "--git-common-dir").await?.join("worktrees"));
    let real = |path: &Path| {
        Some(dunce::canonicalize(path.parent()?).unwrap_or(path.parent()?.into()).join(path.file_name()?))
    };
    let is_its = |record: &PathBuf| {
        let link = fs::read_to_string(record.join("gitdir")).unwrap_or_default();
        record.join(link.trim_end()).parent().and_then(real) == real(&workspace.path)
    };
    Ok(records.into_iter().flatten().flatten().map(|entry| entry.path()).find(is_its))
}

/// For a folder that was deleted by hand. Dropping its record instead would destroy commits made in submodules.
async fn restore(path: &Path, record: &Path) -> Result<()> {
    let unwritable = |error| format!("{} cannot be created: {error}", path.display());
    let parent = path.parent().unwrap_or(path);
    fs::create_dir_all(parent).map_err(unwritable)?;
    let scratch = tempfile::Builder::new().prefix(".restoring-").tempdir_in(parent).map_err(unwritable)?;
    fs::write(scratch.path().join(".git"), format!("gitdir: {}\n", record.display())).map_err(unwritable)?;
    git(scratch.path(), ["checkout-index", "--all", "--index"]).timeout(CLONE_TIMEOUT).run().await?;
    fs::rename(scratch.path(), path).map_err(unwritable)?;
    submodules::check_out(path, &[]).await
}
