//! Makes a session's repository, and makes sense of what a crash or a person has left at its path.

use std::fs;

use copilotd_core::ports::Setback;
use copilotd_sandbox::{AgentDir, remove_tree};

use crate::git::{CLONE_TIMEOUT, commit_of, local_ref};
use crate::linked::Linked;
use crate::record::{Mark, Pin};
use crate::repo::Repo;
use crate::survey::GIT;
use crate::{Result, refs};

/// Counts only together with the record's mark, since an agent could write this one.
const UNFINISHED: &str = ".git/copilotd-unfinished";

/// In the record. A folder's name can come back with another branch, as after the loss of the database.
const BRANCH_FILE: &str = "branch";

pub enum Found {
    Worktree,
    Nothing,
    /// Not ours to touch.
    SomethingElse,
}

impl Repo<'_> {
    /// No run may be alive. A worktree that is found has been taken back.
    pub async fn examine(&self) -> Result<Found> {
        let path = &self.workspace.path;
        if let Some(linked) = Linked::find(self) {
            linked.convert(self).await?;
        }
        if self.record.has(Mark::Unfinished) && self.is_there() && self.files()?.has(UNFINISHED) {
            remove_tree(path).map_err(self.failed())?;
        }
        Ok(match path.symlink_metadata() {
            Err(_) => Found::Nothing,
            Ok(_) if self.is_there() => self.take_back().await.map(|()| Found::Worktree)?,
            Ok(_) => Found::SomethingElse,
        })
    }

    /// The commit that a worktree of this session was last at, if there has been one.
    pub async fn last_tip(&self) -> Result<Option<String>> {
        let (clone, name) = (&self.workspace.clone, self.workspace.folder_name());
        let Some(branch) = self.workspace.branch() else { return commit_of(clone, &Pin::Head.of(&name)).await };
        let (pinned, shown) = (Pin::Branch.of(&name), local_ref(branch));
        let (pinned, shown) = tokio::try_join!(commit_of(clone, &pinned), commit_of(clone, &shown))?;
        Ok(pinned.filter(|_| self.record.read(BRANCH_FILE).is_none_or(|of_pin| of_pin == branch)).or(shown))
    }

    /// It counts as whole only after [`Repo::finish_creating`].
    pub async fn create(&self, commit: &str) -> Result<(), Setback> {
        let (workspace, path) = (self.workspace, &self.workspace.path);
        self.record.set(Mark::Unfinished, true)?;
        [Mark::Converted, Mark::Lent].into_iter().try_for_each(|mark| self.record.set(mark, false))?;
        self.provide(commit).await?;
        let parent = path.parent().unwrap_or(path);
        let scratch =
            fs::create_dir_all(parent).and_then(|()| tempfile::Builder::new().prefix(".creating-").tempdir_in(parent));
        let scratch = scratch.map_err(self.failed())?;
        let draft = scratch.path().join("worktree");
        let files = fs::create_dir(&draft).and_then(|()| AgentDir::open(&draft)).map_err(self.failed())?;
        let own = workspace.branch().map(|branch| (local_ref(branch), commit.to_owned()));
        let head = own.as_ref().map_or(commit.into(), |(name, _)| format!("ref: {name}"));
        for (name, text) in
            [(".git/HEAD", head + "\n"), (".git/config", self.settings_for_people()), (UNFINISHED, String::new())]
        {
            files.write(name, text).map_err(self.failed())?;
        }
        self.lay_out(&files).map_err(self.failed())?;
        self.copy_refs(&files, own.as_slice()).await?;
        drop(files);
        fs::rename(draft, path).map_err(self.failed())?;
        let pinning = async {
            Pin::Head.set(workspace, commit).await?;
            if own.is_some() {
                Pin::Branch.set(workspace, commit).await?;
            }
            self.record.write(BRANCH_FILE, workspace.branch().unwrap_or_default())?;
            refs::show(workspace, commit).await
        };
        let checkout = self.git(["reset", "--quiet", "--hard", "--no-recurse-submodules"]).timeout(CLONE_TIMEOUT);
        Ok(tokio::try_join!(pinning, checkout.run()).map(drop)?)
    }

    pub fn finish_creating(&self, is_untouched: bool) -> Result<()> {
        self.record.set(Mark::Untouched, is_untouched)?;
        self.note_safe(&[GIT.into()])?;
        self.record.set(Mark::Unfinished, false)?;
        self.files()?.remove(UNFINISHED).map_err(self.failed())
    }
}
