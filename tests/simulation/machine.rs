//! Git and processes, as their ports describe them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use async_trait::async_trait;
use copilotd_core::ports::{
    CheckedHead, ExpectedHead, HookOutcome, PreparedWorktree, Repository, RunState, Runner, ScratchPurpose,
    WorktreeBorrower, Worktrees,
};
use copilotd_core::{
    CommandOutcome, Day, Fault, FaultOwner, HookCall, Launch, MergeConflict, PushRequest, QueuedNotification, Rescue,
    RescueKind, RunEnd, RunId, SessionId, Spend, Timestamp, Workspace, WorktreeAccess,
};

use crate::world::{Run, Shared};
use crate::{defects, directing, hooks, promises, stages};

const SLOW_STARTS_ONE_IN: u32 = 10;
const CALLS_OF_A_SLOW_START: usize = 12;

#[async_trait]
impl Worktrees for Shared {
    async fn find_or_clone(&self, _: &str, _: &Repository) -> Result<(PathBuf, String), Fault> {
        Ok(("app".into(), "main".into()))
    }

    async fn default_branch_commit(&self, _: &str, _: &Repository) -> Result<(PathBuf, String), Fault> {
        unreachable!("the policy reads no file")
    }

    async fn read_file(&self, _: &Path, _: &str, _: &str) -> anyhow::Result<Option<String>> {
        unreachable!("the policy reads no file")
    }

    async fn choose_folder(&self, wanted: Workspace) -> Result<Workspace, Fault> {
        self.choose_workspace(wanted).await
    }

    async fn choose_workspace(&self, mut wanted: Workspace) -> Result<Workspace, Fault> {
        wanted.path = Path::new(&self.machine.to_string()).join(wanted.path);
        let is_taken = self.slowly(|world| world.worktrees.contains_key(&wanted.path)).await;
        if is_taken { Err(FaultOwner::Session.fault("a folder is in the way")) } else { Ok(wanted) }
    }

    async fn prepare(
        &self,
        workspace: &Workspace,
        _: &Repository,
        _: &SessionId,
        head: Option<ExpectedHead<'_>>,
    ) -> Result<PreparedWorktree, Fault> {
        self.slowly(|world| {
            if world.goes_wrong(10) {
                return Err(anyhow!("the fetch failed").into());
            }
            world.check(FaultOwner::Repository)?;
            promises::before_git(world, &workspace.path);
            promises::before_losing_files(world, &workspace.path);
            let is_new = !world.worktrees.contains_key(&workspace.path);
            world.worktrees.entry(workspace.path.clone()).or_default();
            if let Some(ExpectedHead::AtLeast(commit) | ExpectedHead::Exactly(commit)) = head {
                world.pull_rule.checked_out.insert(workspace.path.clone(), commit.into());
            }
            Ok(PreparedWorktree { is_new, ..PreparedWorktree::default() })
        })
        .await
    }

    async fn lend(&self, workspace: &Workspace, _: WorktreeBorrower) -> anyhow::Result<WorktreeAccess> {
        self.lock().lent.insert(workspace.path.clone());
        Ok(WorktreeAccess::default())
    }

    async fn reclaim(&self, workspace: &Workspace) -> anyhow::Result<Vec<String>> {
        self.slowly(|world| {
            if world.goes_wrong(5) {
                world.hooks.note_failed_reclaim(&workspace.path);
                return Err(anyhow!("the disk failed"));
            }
            promises::before_git(world, &workspace.path);
            world.lent.remove(&workspace.path);
            Ok(Vec::new())
        })
        .await
    }

    async fn sync_branch_to_clone(&self, _: &Workspace) -> anyhow::Result<String> {
        unreachable!("reviews are on the forge")
    }

    async fn check_head(&self, workspace: &Workspace) -> anyhow::Result<CheckedHead> {
        self.slowly(|world| {
            let pushed = workspace.push_to().and_then(|branch| world.commits.pushed.get(branch).cloned());
            let commit = world.head_of(workspace);
            Ok(CheckedHead { commit, has_own_commits: true, has_changes: true, pushed })
        })
        .await
    }

    fn folder_for_clone(&self, repo: &str) -> PathBuf {
        repo.into()
    }

    fn has_clone(&self, _: &Workspace) -> bool {
        true
    }

    async fn relocate(&self, _: &Workspace, _: &str, _: &Repository) -> Result<Option<Workspace>, Fault> {
        Ok(None)
    }

    async fn push(&self, workspace: &Workspace, push: &PushRequest) -> anyhow::Result<()> {
        self.slowly(|world| {
            promises::before_push(world, workspace, push);
            world.check(FaultOwner::Repository)?;
            if world.goes_wrong(10) {
                return Err(anyhow!("the push failed"));
            }
            stages::before_push(world, push);
            world.take_push(push);
            Ok(())
        })
        .await
    }

    async fn head_history(&self, workspace: &Workspace, since: &str) -> anyhow::Result<Option<Vec<String>>> {
        let made = self.slowly(|world| world.commits.made.get(&workspace.path).cloned()).await;
        Ok(made.map(|made| made.into_iter().rev().take_while(|commit| commit != since).collect()))
    }

    async fn branch_stamp(&self, _: &Path, _: &str) -> anyhow::Result<String> {
        unreachable!("reviews are on the forge")
    }

    async fn unmerged_head(&self, _: &Workspace, _: Option<&str>) -> anyhow::Result<Option<String>> {
        unreachable!("reviews are on the forge")
    }

    async fn remote_tip(&self, _: &Workspace, branch: &str) -> anyhow::Result<Option<String>> {
        Ok(self.request(|world| world.commits.pushed.get(branch).cloned()).await?)
    }

    async fn find_conflict(&self, _: &Workspace, base: &str, head: &str) -> anyhow::Result<Option<MergeConflict>> {
        Ok(self.request(|world| defects::conflict(world, base, head)).await?)
    }

    async fn copy_ignored(&self, _: &Workspace, _: &[String]) -> anyhow::Result<Vec<String>> {
        Ok(Vec::new())
    }

    async fn check_out_base(&self, _: &Workspace, _: &Repository) -> Result<(Workspace, String), Fault> {
        unreachable!("the hooks' hosts are known")
    }

    async fn check_out_commit(&self, of: &Workspace, commit: &str, _: ScratchPurpose) -> Result<Workspace, Fault> {
        let scratch = Workspace { path: stages::scratch_of(of), ..of.clone() };
        self.slowly(|world| {
            world.check(FaultOwner::Repository)?;
            promises::before_git(world, &scratch.path);
            world.stages().scratch.insert(scratch.path.clone(), commit.into());
            Ok(scratch)
        })
        .await
    }

    async fn remove_scratch(&self, of: &Workspace) -> anyhow::Result<()> {
        let (mut world, path) = (self.lock(), stages::scratch_of(of));
        promises::before_git(&mut world, &path);
        world.stages.iter_mut().for_each(|stages| _ = stages.scratch.remove(&path));
        Ok(())
    }

    async fn fork_point(&self, _: &Workspace, _: &str) -> anyhow::Result<Option<String>> {
        Ok(Some(self.lock().word("base")))
    }

    async fn diff(&self, _: &Workspace, commit: &str) -> anyhow::Result<String> {
        Ok(commit.into())
    }

    async fn read_team_file(&self, _: &Workspace, _: &Repository, _: &str) -> anyhow::Result<Option<String>> {
        Ok(None)
    }

    async fn write_file(&self, _: &Workspace, _: &str, _: Vec<u8>) -> anyhow::Result<()> {
        unreachable!("nothing is attached")
    }

    async fn delete_rescue(&self, _: &Rescue) -> anyhow::Result<()> {
        Err(anyhow!("they are to be kept for ever"))
    }

    async fn remove(&self, workspace: &Workspace, session: &SessionId) -> anyhow::Result<Vec<Rescue>> {
        self.slowly(|world| {
            if world.goes_wrong(5) {
                return Err(anyhow!("the rescue failed"));
            }
            promises::before_git(world, &workspace.path);
            promises::before_losing_files(world, &workspace.path);
            if world.worktrees.contains_key(&workspace.path) {
                hooks::before_removal(world, &workspace.path);
            }
            world.lent.remove(&workspace.path);
            world.stages.iter_mut().for_each(|stages| _ = stages.scratch.remove(&stages::scratch_of(workspace)));
            if let Some(work) = world.worktrees.remove(&workspace.path).filter(|work| !work.is_empty()) {
                world.note(format!("git rescues {}", workspace.path.display()));
                let (clone, reference) = (workspace.clone.clone(), world.word("rescue"));
                world.rescues.push((
                    session.clone(),
                    Rescue { clone, reference, kind: RescueKind::Ref, bytes: 0, saved_at: Timestamp::default() },
                    work,
                ));
            }
            Ok(world.rescues.iter().filter(|(of, ..)| of == session).map(|(_, rescue, _)| rescue.clone()).collect())
        })
        .await
    }
}

#[async_trait]
impl Runner for Shared {
    async fn start(&self, launch: Launch, _: Vec<String>) -> anyhow::Result<()> {
        self.slowly(|world| {
            if world.cancelled.contains(&launch.run.0) {
                return Err(anyhow!("it was given up"));
            }
            // The runner does not know whose fault it is that no process starts.
            if let Err(fault) = world.check(FaultOwner::Agent).and(world.check(FaultOwner::Machine)) {
                return Err(anyhow!(fault.detail));
            }
            if world.has_lapsed(self.machine, &launch) {
                return Ok(());
            }
            world.note(format!("{} starts in {}", launch.run.0, launch.worktree.display()));
            promises::before_run(world, self.machine, &launch);
            let may_be_excused = world.operator.asked.remove(&launch.run.session());
            world.runs.push(Run {
                machine: self.machine,
                launch,
                end: None,
                is_told_to_stop: false,
                may_be_excused,
                signal: None,
                day: Some(Day::of(world.now)),
            });
            Ok(())
        })
        .await?;
        // The answer may take several steps, in which the agent already acts.
        if self.lock().goes_wrong(SLOW_STARTS_ONE_IN) {
            for _ in 0..CALLS_OF_A_SLOW_START {
                self.slowly(|_| ()).await;
            }
        }
        Ok(())
    }

    async fn check(&self, id: &RunId) -> anyhow::Result<RunState> {
        self.slowly(|world| match world.run(id) {
            Some(run) => Ok(run.end.clone().map_or(RunState::Alive, |end| RunState::Ended(end, Spend::default()))),
            None => {
                world.cancelled.insert(id.0.clone());
                Ok(RunState::Ended(RunEnd::Stopped, Spend::default()))
            }
        })
        .await
    }

    async fn check_disks(&self, folder: Option<&Path>) -> Result<(), Fault> {
        let mut world = self.lock();
        let checked = world.check(FaultOwner::Machine);
        let latest = world.runs.iter_mut().rfind(|run| folder == Some(&run.launch.worktree));
        latest.into_iter().for_each(|run| run.may_be_excused |= checked.is_err());
        checked
    }

    async fn stop(&self, id: &RunId) -> anyhow::Result<()> {
        self.lock().run(id).into_iter().for_each(|run| run.is_told_to_stop = true);
        Ok(())
    }

    async fn extend_lease(&self, from: Timestamp, life: Duration) -> anyhow::Result<Timestamp> {
        let mut world = self.lock();
        let term = world.leases.get(&self.machine).filter(|(_, until)| world.now < *until).map_or(world.now, |it| it.0);
        world.leases.insert(self.machine, (term, from + life));
        Ok(term)
    }

    async fn notify(&self, _: &[String], queued: &QueuedNotification, _: &[String]) -> anyhow::Result<()> {
        Ok(self.write(|world| directing::notified(world, queued)).await?)
    }

    async fn run_hook(&self, call: HookCall, _: WorktreeAccess, _: Vec<String>) -> HookOutcome {
        self.slowly(|world| hooks::run(world, &call)).await
    }

    async fn run_verify(
        &self,
        calls: Vec<HookCall>,
        _: WorktreeAccess,
        _: Vec<String>,
    ) -> anyhow::Result<CommandOutcome> {
        self.slowly(|world| {
            world.check(FaultOwner::Machine)?;
            Ok(stages::verify(world, &calls[0].workspace.path))
        })
        .await
    }

    async fn stop_orphaned_hook(&self, _: &SessionId) -> anyhow::Result<()> {
        Ok(())
    }

    fn learnt_hosts(&self, _: &Workspace) -> Option<Vec<String>> {
        Some(Vec::new())
    }

    async fn learn_hosts(&self, _: HookCall, _: WorktreeAccess, _: &str, _: Vec<String>) -> anyhow::Result<()> {
        unreachable!("the hooks' hosts are known")
    }

    async fn stop_session(&self, session: &SessionId) -> anyhow::Result<()> {
        let mut world = self.lock();
        let is_damaged = world.mishaps.has_damaged(session);
        world.require(is_damaged, 8, || format!("the record of {session:?} is taken to be damaged"));
        let own = world.runs.iter_mut().filter(|run| run.launch.run.is_of(session));
        own.for_each(|run| _ = run.end.get_or_insert(RunEnd::Stopped));
        Ok(())
    }

    fn expire_caches(&self) -> anyhow::Result<()> {
        let mut world = self.lock();
        let is_idle = world.is_fleet() || world.live_runs().next().is_none();
        world.require(is_idle, 2, || "the caches are emptied under a live run".into());
        Ok(())
    }

    async fn purge_session(&self, session: &SessionId, _: u32) -> anyhow::Result<()> {
        self.lock().purged.insert(session.clone());
        Ok(())
    }
}
