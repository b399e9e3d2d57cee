//! The commits in the worktrees and on the forge.

use std::collections::BTreeMap;
use std::path::PathBuf;

use copilotd_core::{PullRequest, PushRequest, Workspace};

use crate::world::World;

#[derive(Default)]
pub struct Commits {
    /// By worktree, the heads that its agent has made. The oldest comes first.
    pub made: BTreeMap<PathBuf, Vec<String>>,
    /// By branch, the commit on the forge.
    pub pushed: BTreeMap<String, String>,
}

impl World {
    pub fn new_commit(&mut self) -> String {
        format!("{:040x}", self.rng.u128(..))
    }

    /// Makes a commit in a worktree.
    pub fn commit_in(&mut self, worktree: PathBuf) -> String {
        let commit = self.new_commit();
        self.commits.made.entry(worktree).or_default().push(commit.clone());
        commit
    }

    pub fn head_of(&mut self, workspace: &Workspace) -> String {
        let made = self.commits.made.get(&workspace.path).and_then(|made| made.last().cloned());
        made.unwrap_or_else(|| self.commit_in(workspace.path.clone()))
    }

    pub fn take_push(&mut self, PushRequest { commit, to, .. }: &PushRequest) {
        self.move_branch(to.trim_start_matches("refs/heads/"), commit);
    }

    /// Every pull request from the branch follows it. A new head may have resolved a conflict.
    pub fn move_branch(&mut self, branch: &str, commit: &str) {
        if self.commits.pushed.insert(branch.into(), commit.into()).as_deref() == Some(commit) {
            return;
        }
        if let Some(PullRequest { id, .. }) = self.forge.open_pull(branch) {
            let is_resolved = self.rng.u8(..3) > 0;
            let ends = self.forge.pull(&id).ends.as_mut().unwrap();
            (ends.head_commit, ends.is_mergeable) = (commit.into(), ends.is_mergeable.map(|it| it || is_resolved));
            self.forge.touch(&id);
        }
        crate::pull_rule::follow_branch(self, branch, commit);
    }
}
