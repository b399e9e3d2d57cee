//! Makes a worktree ready for a run.

use copilotd_core::ports::{Prepared, ReportedHead, Repository, Setback};
use copilotd_core::{SessionId, Start, Work};

use crate::create::Found;
use crate::fetch::{Fetched, fetch, head_ref};
use crate::follow::{Follower, Note, SUBMODULES_LEFT};
use crate::git::{check_identity, commit_of, git, local_ref, remote_ref};
use crate::place::in_the_way;
use crate::refs::{self, Shown};
use crate::repo::Repo;
use crate::rescue::Rescuer;
use crate::scout::Scouted;
use crate::sign::SIGNING_TIMEOUT;
use crate::{Result, push, turn_in};

/// In a worktree that the .NET tool made. It would go on asking that tool whether the agent may stop.
const PREDECESSORS_HOOKS: &str = ".github/hooks/copilotd.hooks.json";

impl Repo<'_> {
    pub async fn prepare(
        &self,
        repository: &Repository,
        session: &SessionId,
        head: Option<ReportedHead<'_>>,
        scouted: Option<Scouted>,
    ) -> Result<Prepared, Setback> {
        let workspace = self.workspace;
        let (Fetched { start, pushed }, start_commit) = self.ask_server(repository, head, scouted).await?;
        let identity = self.check_commit(&start_commit).await?;
        let is_new = !workspace.path.exists();
        let found = self.examine().await?;
        if let Found::SomethingElse = found {
            return Err(in_the_way(&workspace.path).into());
        }
        self.write_shared_settings(identity.as_deref())?;
        // Without a base branch of its own, the session's start is something that an agent may have pushed to.
        let has_base =
            workspace.base().is_some_and(|base| workspace.push_to() != Some(base)) && pushed.as_ref() != Some(&start);
        let trusted = if has_base { Some(start.clone()) } else { repository.default_branch.as_deref().map(remote_ref) };
        let submodules = match trusted.filter(|_| !workspace.is_foreign) {
            Some(trusted) => self.mirror_submodules(&trusted).await,
            None => Ok(Vec::new()),
        };
        let mut notes = Vec::new();
        let (tip, submodules) = match found {
            Found::Worktree => (self.refresh().await?, submodules.unwrap_or_default()),
            _ => {
                let (submodules, mut tip) = (submodules?, self.last_tip().await?);
                if let (None, Some(pushed)) = (&tip, &pushed) {
                    tip = commit_of(&workspace.clone, pushed).await?;
                }
                let tip = tip.unwrap_or(start_commit.clone());
                self.create(&tip).await?;
                let is_base = has_base && tip == start_commit;
                match self.update_submodules(&submodules).await {
                    Err(failure) if is_base => return Err(failure.into()),
                    Err(_) => notes.push(Note::LeftToDo(SUBMODULES_LEFT.into())),
                    Ok(()) => {}
                }
                self.finish_creating(is_base)?;
                (Some(tip), submodules)
            }
        };

        let rescuer = Rescuer::new(self, session);
        if let Some(tip) = tip {
            let mut follower = Follower { repo: self, rescuer: &rescuer, submodules: &submodules, tip };
            if let Some(pushed) = &pushed {
                notes.extend(follower.own_branch(pushed, pushed).await?);
            }
            if matches!(workspace.start, Start::PullRequestHead(_)) && start == head_ref(workspace) {
                notes.extend(follower.pull_request_head(&start).await?);
            }
            if let (Shown::Moved(theirs), Work::Local { branch }) =
                (refs::show(workspace, &follower.tip).await?, &workspace.work)
            {
                notes.extend(follower.own_branch(&local_ref(branch), &theirs).await?);
            }
        }
        let mut prepared = Prepared { is_new, rescues: rescuer.all_saved().await?, ..Prepared::default() };
        if !prepared.rescues.is_empty() {
            self.copy_refs(&self.files()?, &[]).await?;
        }
        for note in notes {
            match note {
                Note::Arrived(text) => prepared.news.push(text),
                Note::LeftToDo(text) => prepared.notes.push(text),
            }
        }
        Ok(prepared)
    }

    /// Fetches, and checks that a push would be let in. Also returns the commit that the session starts from.
    async fn ask_server(
        &self,
        repository: &Repository,
        head: Option<ReportedHead<'_>>,
        scouted: Option<Scouted>,
    ) -> Result<(Fetched, String), Setback> {
        let (workspace, clone) = (self.workspace, &self.workspace.clone);
        let may_push = async {
            match &scouted {
                Some(scouted) => scouted.may_push,
                None => workspace.push_to().is_some() && push::check(clone, "HEAD").await.is_ok(),
            }
        };
        let fetching = async {
            let _turn = turn_in(clone).await;
            fetch(workspace, repository, head, scouted.as_ref().map(|scouted| scouted.branches.as_str())).await
        };
        let (fetched, may_push) = tokio::join!(fetching, may_push);
        let fetched = fetched?;
        let start = commit_of(clone, &fetched.start).await?.ok_or(format!("{} is not a commit", fetched.start))?;
        if matches!(head, Some(ReportedHead::Exactly(approved)) if approved != start) {
            return Err(Setback::Remote("the pull request's head is no longer the one that was approved".into()));
        }
        if workspace.push_to().is_some() && !may_push {
            push::check(clone, &start).await?;
        }
        Ok((fetched, start))
    }

    /// For a worktree that was there already. Returns its tip.
    async fn refresh(&self) -> Result<Option<String>> {
        let files = self.files()?;
        self.copy_refs(&files, &[]).await?;
        if files.has(PREDECESSORS_HOOKS) && self.git(["ls-files", PREDECESSORS_HOOKS]).text().await?.is_empty() {
            files.remove(PREDECESSORS_HOOKS).map_err(self.failed())?;
        }
        if self.workspace.is_foreign {
            // A merge conflict brings a hidden file back.
            self.git(["sparse-checkout", "reapply"]).run().await?;
        }
        self.pin().await
    }

    /// Makes a commit that nothing refers to, the way the agent's commits will be made. Returns whom it is by.
    async fn check_commit(&self, start: &str) -> Result<Option<String>> {
        let (clone, identity) = (&self.workspace.clone, check_identity(&self.workspace.clone).await);
        if self.workspace.work == Work::ReadOnly {
            return Ok(identity.ok());
        }
        let identity = identity?;
        if self.settings.is_on("commit.gpgsign") {
            let signing = git(clone, ["commit-tree", "-S", "-m", "probe", &format!("{start}^{{tree}}")]);
            let signed = signing.timeout(SIGNING_TIMEOUT).run().await;
            signed
                .map_err(|failure| format!("git cannot sign commits unattended; unlock the signing key ({failure})"))?;
        }
        Ok(Some(identity))
    }
}
