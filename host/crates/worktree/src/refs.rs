//! Keeps the worktree's refs and the clone's in step, so that each has the other's branches.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::Path;

use anyhow::Result;
use copilotd_core::{Rescue, Workspace};
use copilotd_sandbox::UntrustedDir;

use crate::fetch::head_ref;
use crate::git::{commit_of, git, is_ancestor, local_ref};
use crate::lock_repository;
use crate::record::KeepAliveRef;
use crate::repo::{SessionRepo, checked_id};

const ORIGIN: &str = "refs/remotes/origin/";
const MAX_PACKED_REFS_BYTES: u64 = 256 << 20;

/// Where the clone has the session's branch.
pub enum BranchTipLocation {
    /// The clone has the tip under the branch's own name.
    AsBranch,
    /// The tip is only at the pinned ref, since the branch is checked out in the clone.
    InUse,
    /// The tip is only at the pinned ref, since a person has moved the branch to this commit.
    Moved(String),
}

impl SessionRepo<'_> {
    /// Gives the worktree the clone's remote branches and tags, in place of any whose objects the clone may have
    /// dropped. `own` are further refs to set. No git may be at work in the worktree.
    pub async fn copy_refs(&self, files: &UntrustedDir, own: &[(String, String)]) -> Result<()> {
        let workspace = self.workspace;
        let rescues = format!("{}{}-*/*", Rescue::REFS, workspace.folder_name());
        let listing =
            git(&workspace.clone, ["for-each-ref", "--format=%(objectname) %(refname)", ORIGIN, "refs/tags/"]);
        let base = workspace.local_review().map(|(_, base)| local_ref(base));
        let theirs = listing.args([head_ref(workspace), rescues]).args(&base).text().await?;
        let write = || -> io::Result<()> {
            let file = files.open_file(".git/packed-refs");
            let packed = file.and_then(|file| io::read_to_string(file.take(MAX_PACKED_REFS_BYTES))).unwrap_or_default();
            // A last line without its end was cut short.
            let mut refs = parse_refs(packed.rsplit_once('\n').unwrap_or_default().0);
            refs.retain(|name, _| !name.starts_with(ORIGIN));
            let replaced = [ORIGIN.into(), format!("logs/{ORIGIN}"), head_ref(workspace)];
            let is_in_use =
                |name: &&String| files.read(".git/HEAD").is_ok_and(|head| head.trim_end() == format!("ref: {name}"));
            for name in replaced.iter().chain(base.iter().filter(|name| !is_in_use(name))) {
                files.remove(Path::new(".git").join(name.trim_end_matches('/')))?;
            }
            refs.extend(parse_refs(&theirs));
            refs.extend(own.iter().map(|(name, id)| (name.as_str(), id.as_str())));
            let draft: String = refs.iter().map(|(name, id)| format!("{id} {name}\n")).collect();
            files.write(".git/packed-refs.new", draft)?;
            files.rename(".git/packed-refs.new", ".git/packed-refs")
        };
        write().map_err(self.file_error())
    }

    /// Puts back a branch whose file is gone or cut short. Git would fall back on an older packed value, or on nothing.
    pub async fn repair_branch(&self, files: &UntrustedDir) -> Result<()> {
        let Some(name) = self.workspace.branch().map(local_ref) else { return Ok(()) };
        let loose = Path::new(".git").join(&name);
        if files.read(&loose).is_ok_and(|text| checked_id(text.trim_end()).is_ok()) {
            return Ok(());
        }
        let log = files.read(Path::new(".git/logs").join(&name)).unwrap_or_default();
        let last_entry = log.split_inclusive('\n').rfind(|line| line.ends_with('\n'));
        let last_seen = match last_entry.and_then(|line| checked_id(line.split(' ').nth(1)?).ok()) {
            None if files.read(".git/HEAD").is_ok_and(|head| head.trim_end() == format!("ref: {name}")) => {
                commit_of(&self.workspace.clone, &KeepAliveRef::BRANCH.of(self.workspace)).await?
            }
            logged => logged,
        };
        match last_seen.filter(|commit| read_ref(files, &name).as_ref() != Some(commit)) {
            Some(commit) => files.write(loose, commit + "\n").map_err(self.file_error()),
            None => Ok(()),
        }
    }

    /// Copies HEAD and the session's branch into the clone. Returns the tip of the branch, or HEAD if it works on none.
    pub async fn pin(&self) -> Result<Option<String>> {
        let (workspace, top) = (self.workspace, Path::new(""));
        let mut tip = None;
        let branch = workspace.branch().map(|branch| (KeepAliveRef::BRANCH, local_ref(branch)));
        for (pin, name) in [(KeepAliveRef::HEAD, "HEAD".into())].into_iter().chain(branch) {
            // Starting git in the sandbox is the slowest step of a launch, and most often the ref has not moved.
            let pinned = commit_of(&workspace.clone, &pin.of(workspace)).await?;
            let is_unmoved = pinned.is_some() && pinned == read_ref(&self.files()?, &name);
            let now = if is_unmoved { pinned.clone() } else { self.commit_of(top, &name).await? };
            let before = std::mem::replace(&mut tip, now);
            if let Some(commit) = tip.as_ref().filter(|_| pinned != tip) {
                if before != tip {
                    self.export_commit(top, commit, &workspace.clone).await?;
                }
                pin.set(workspace, commit).await?;
            }
        }
        Ok(tip)
    }
}

/// Moves the clone's branch to the session's `tip`, unless that would change a person's files or drop their commits.
pub async fn sync_branch(workspace: &Workspace, tip: &str) -> Result<BranchTipLocation> {
    let Some(branch) = workspace.branch() else { return Ok(BranchTipLocation::AsBranch) };
    let (clone, name) = (&workspace.clone, local_ref(branch));
    let _lock = lock_repository(clone).await;
    let current = commit_of(clone, &name).await?;
    match current.as_deref() {
        Some(current) if current == tip => return Ok(BranchTipLocation::AsBranch),
        Some(current) if !is_earlier_tip(workspace, current).await? && !is_ancestor(clone, current, tip).await? => {
            return Ok(BranchTipLocation::Moved(current.into()));
        }
        Some(_) if is_checked_out(clone, branch).await? => return Ok(BranchTipLocation::InUse),
        _ => {}
    }
    git(clone, ["update-ref", &name, tip, &current.unwrap_or_default()])
        .run()
        .await
        .map(|()| BranchTipLocation::AsBranch)
}

async fn is_earlier_tip(workspace: &Workspace, commit: &str) -> Result<bool> {
    Ok(KeepAliveRef::BRANCH.history(workspace).await?.iter().any(|earlier| earlier == commit))
}

/// Whether a person has the branch checked out in the clone.
pub async fn is_checked_out(clone: &Path, branch: &str) -> Result<bool> {
    Ok(!git(clone, ["for-each-ref", "--format=%(worktreepath)", &local_ref(branch)]).text().await?.is_empty())
}

/// What the worktree's files say that `HEAD` or a branch is at. The answer is the agent's word, so only compare it.
fn read_ref(files: &UntrustedDir, name: &str) -> Option<String> {
    let head = if name == "HEAD" { files.read(".git/HEAD").ok()? } else { format!("ref: {name}") };
    let Some(name) = head.trim_end().strip_prefix("ref: ") else { return Some(head.trim_end().into()) };
    let loose = Path::new(".git").join(name);
    if files.exists(&loose) {
        return Some(files.read(loose).ok()?.trim_end().into());
    }
    parse_refs(&files.read(".git/packed-refs").ok()?).get(name).map(|commit| commit.to_string())
}

/// Reads lines as in `packed-refs` into a map from each ref's name to its commit.
fn parse_refs(lines: &str) -> BTreeMap<&str, &str> {
    let pairs = lines.lines().filter_map(|line| line.split_once(' '));
    pairs
        .filter(|(id, name)| name.starts_with("refs/") && checked_id(id).is_ok())
        .map(|(id, name)| (name, id))
        .collect()
}
