//! Keeps the worktree's refs and the clone's in step: each shows the other's branches.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use copilotd_core::{Rescue, Work, Workspace};
use copilotd_sandbox::AgentDir;

use crate::fetch::head_ref;
use crate::git::{commit_of, git, is_ancestor, local_ref};
use crate::record::Pin;
use crate::repo::Repo;
use crate::{Result, turn_in};

const ORIGIN: &str = "refs/remotes/origin/";
const LARGEST_LIST: u64 = 256 << 20;

/// Where the clone has the session's branch.
pub enum Shown {
    /// Under its own name.
    AsBranch,
    /// Only at its pin, since the branch is checked out in the clone.
    InUse,
    /// Only at its pin, since a person has moved the branch to this commit.
    Moved(String),
}

impl Repo<'_> {
    /// Gives the worktree the clone's remote branches and tags, in place of any whose objects the clone may have dropped.
    /// `own` is one more. No git may be at work in the worktree.
    pub async fn copy_refs(&self, files: &AgentDir, own: &[(String, String)]) -> Result<()> {
        let workspace = self.workspace;
        let rescues = format!("{}{}-*/*", Rescue::REFS, workspace.folder_name());
        let listing =
            git(&workspace.clone, ["for-each-ref", "--format=%(objectname) %(refname)", ORIGIN, "refs/tags/"]);
        let base = workspace.local_review().map(|(_, base)| local_ref(base));
        let listing =
            [head_ref(workspace), rescues].iter().chain(&base).fold(listing, |listing, name| listing.arg(name));
        let theirs = listing.text().await?;
        let write = || -> io::Result<()> {
            let packed =
                files.open_file(".git/packed-refs").and_then(|file| io::read_to_string(file.take(LARGEST_LIST)));
            let packed = packed.unwrap_or_default();
            let mut refs = parsed(&packed);
            refs.retain(|name, _| !name.starts_with(ORIGIN));
            let replaced = [ORIGIN.into(), format!("logs/{ORIGIN}"), head_ref(workspace)];
            let is_in_use =
                |name: &&String| files.read(".git/HEAD").is_ok_and(|head| head.trim_end() == format!("ref: {name}"));
            for name in replaced.iter().chain(base.iter().filter(|name| !is_in_use(name))) {
                files.remove(Path::new(".git").join(name.trim_end_matches('/')))?;
            }
            refs.extend(parsed(&theirs).into_iter().chain(own.iter().map(|(name, id)| (name.as_str(), id.as_str()))));
            let draft: String = refs.iter().map(|(name, id)| format!("{id} {name}\n")).collect();
            files.write(".git/packed-refs.new", draft)?;
            files.dir().rename(".git/packed-refs.new", files.dir(), ".git/packed-refs")
        };
        write().map_err(self.failed())
    }

    /// Copies HEAD and the session's branch into the clone. Returns the tip of the branch, or HEAD if it works on none.
    pub async fn pin(&self) -> Result<Option<String>> {
        let (workspace, top) = (self.workspace, Path::new(""));
        let mut tip = None;
        for (pin, name) in [(Pin::Head, Some("HEAD".into())), (Pin::Branch, workspace.branch().map(local_ref))] {
            let Some(name) = name else { continue };
            let before = std::mem::replace(&mut tip, self.commit_of(top, &name).await?);
            if let Some(commit) = &tip
                && commit_of(&workspace.clone, &pin.of(&workspace.folder_name())).await? != tip
            {
                if before != tip {
                    self.collect(top, commit, &workspace.clone).await?;
                }
                pin.set(workspace, commit).await?;
            }
        }
        Ok(tip)
    }
}

/// Moves the clone's branch to the session's `tip`, unless that would change a person's files or drop their commits.
pub async fn show(workspace: &Workspace, tip: &str) -> Result<Shown> {
    let (Work::Local { branch } | Work::Pushed { branch, .. }) = &workspace.work else { return Ok(Shown::AsBranch) };
    let (clone, name) = (&workspace.clone, local_ref(branch));
    let _turn = turn_in(clone).await;
    let current = commit_of(clone, &name).await?;
    match current.as_deref() {
        Some(current) if current == tip => return Ok(Shown::AsBranch),
        Some(current) if !is_earlier_tip(workspace, current).await? && !is_ancestor(clone, current, tip).await? => {
            return Ok(Shown::Moved(current.into()));
        }
        Some(_) if is_checked_out(clone, branch).await? => return Ok(Shown::InUse),
        _ => {}
    }
    git(clone, ["update-ref", &name, tip, &current.unwrap_or_default()]).run().await.map(|()| Shown::AsBranch)
}

pub async fn is_earlier_tip(workspace: &Workspace, commit: &str) -> Result<bool> {
    Ok(Pin::Branch.history(workspace).await?.iter().any(|earlier| earlier == commit))
}

/// Then someone is using it.
pub async fn is_checked_out(clone: &Path, branch: &str) -> Result<bool> {
    Ok(!git(clone, ["for-each-ref", "--format=%(worktreepath)", &local_ref(branch)]).text().await?.is_empty())
}

/// Lines as in `packed-refs`, by the ref's name.
fn parsed(lines: &str) -> BTreeMap<&str, &str> {
    let pairs = lines.lines().filter_map(|line| line.split_once(' '));
    pairs.filter(|(_, name)| name.starts_with("refs/")).map(|(id, name)| (name, id)).collect()
}
