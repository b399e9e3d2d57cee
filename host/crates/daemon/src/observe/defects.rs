//! Looks for failed checks and merge conflicts on the pull request that a session pushes to.

use copilotd_core::ports::{CheckRun, CheckState, Checks};
use copilotd_core::text::log_end;
use copilotd_core::{
    Defect, DefectStatus, FailedCheck, MergeInfo, PerDefectKind, PullRequest, PullRequestState, Rule, Session,
    Workspace,
};

use crate::DaemonSetup;

/// Failed checks beyond this number are only named.
const MAX_LOGS: usize = 10;
const MAX_NAMED: usize = 100;

struct DefectSearch<'a> {
    setup: &'a DaemonSetup,
    session: &'a Session,
    workspace: &'a Workspace,
    branch: &'a str,
    ends: &'a MergeInfo,
}

/// `reported` is the session's own pull request, if it has one. A failure here must not hide the rest of a read.
pub async fn find_defects(
    setup: &DaemonSetup,
    session: &Session,
    rule: &Rule,
    reported: Option<PullRequest>,
) -> PerDefectKind<DefectStatus> {
    let is_wanted = session.is_open_to_defects() && rule.max_repairs != PerDefectKind::default();
    let workspace = session.checkout.workspace().filter(|_| is_wanted);
    let Some((workspace, branch)) = workspace.zip(session.checkout.push_to()) else { return PerDefectKind::default() };
    let unreadable = |error: anyhow::Error| DefectStatus::Unreadable(format!("{error:#}"));
    let itself = async { setup.pull_requests(&session.key.source)?.get(&session.key.repo, &session.key.id).await };
    let pull = match (reported, &session.subject.pull) {
        (Some(reported), _) => reported,
        (None, Some(own)) if own.head == branch && !own.is_from_fork => match itself.await {
            Ok(own) => own,
            Err(error) => return PerDefectKind { checks: unreadable(error.into()), conflict: DefectStatus::NotAsked },
        },
        (None, _) => return PerDefectKind::default(),
    };
    let is_its_own = pull.state == PullRequestState::Open && workspace.is_head_of(&pull);
    let Some(ends) = pull.ends.as_ref().filter(|_| is_its_own) else { return PerDefectKind::default() };
    let search = DefectSearch { setup, session, workspace, branch, ends };
    let (checks, conflict) =
        tokio::join!(search.checks(rule.max_repairs.checks), search.conflict(rule.max_repairs.conflict));
    PerDefectKind { checks: checks.unwrap_or_else(unreadable), conflict: conflict.unwrap_or_else(unreadable) }
}

impl DefectSearch<'_> {
    /// The workspace with this machine's clone, also for a session that has moved here and has no worktree yet.
    async fn local_workspace(&self) -> anyhow::Result<Workspace> {
        if self.session.checkout.on_disk().is_some() {
            return Ok(self.workspace.clone());
        }
        let repository = self.setup.code_repository(self.session).await?;
        let (clone, _) = self.setup.worktrees.find_or_clone(self.session.code().1, &repository).await?;
        Ok(Workspace { clone, ..self.workspace.clone() })
    }

    async fn checks(&self, max_runs: u32) -> anyhow::Result<DefectStatus> {
        let ((source, repo), head) = (self.session.code(), &self.ends.head_commit);
        let source = self.setup.source(source).ok().and_then(|source| source.checks());
        let Some(source) = source.filter(|_| max_runs > 0) else { return Ok(DefectStatus::NotAsked) };
        let mut all = source.list(repo, head).await?;
        let has_pending = all.iter().any(|check| check.state == CheckState::Pending);
        all.retain(|check| check.state == CheckState::Failed);
        if has_pending && all.is_empty() {
            return Ok(DefectStatus::Awaited);
        }
        if has_pending && !self.session.has_waited_for_checks(head, self.setup.clock.now()) {
            return Ok(DefectStatus::AwaitedAfterFailure(head.clone()));
        }
        all.sort_by(|a, b| (&a.name, &a.id).cmp(&(&b.name, &b.id)));
        all.truncate(MAX_NAMED);
        if all.is_empty() {
            return Ok(DefectStatus::Absent);
        }
        let named = |check: &CheckRun| FailedCheck {
            id: check.id.clone(),
            name: check.name.clone(),
            output: String::new(),
            url: check.url.clone(),
        };
        let mut checks: Vec<FailedCheck> = all.iter().map(named).collect();
        let bare = Defect::FailedChecks { head: head.clone(), checks: checks.clone() };
        let attempts = &self.session.progress.repairs.checks;
        if self.session.knows_defect(&bare) || (attempts.is_stuck && attempts.runs >= max_runs) {
            return Ok(DefectStatus::Present(bare));
        }
        // Just after a push, a forge may still show the commit before it.
        if self.setup.worktrees.remote_tip(&self.local_workspace().await?, self.branch).await?.as_ref() != Some(head) {
            return Ok(DefectStatus::Awaited);
        }
        for (failed, check) in checks.iter_mut().zip(&all).take(MAX_LOGS) {
            failed.output = self.output(source, check).await;
        }
        Ok(DefectStatus::Present(Defect::FailedChecks { head: head.clone(), checks }))
    }

    /// A log that cannot be read is left out: the agent can do without it, and an expired log would never come.
    async fn output(&self, source: &dyn Checks, check: &CheckRun) -> String {
        let log = source.log(self.session.code().1, &self.ends.head_commit, &check.id).await;
        let log = log.unwrap_or_else(|error| Some(format!("[Its log could not be read: {error}]")));
        let parts = check.summary.iter().chain(&log).map(|text| log_end(text, &self.setup.secrets()));
        parts.collect::<Vec<_>>().join("\n\n")
    }

    async fn conflict(&self, max_runs: u32) -> anyhow::Result<DefectStatus> {
        Ok(match self.ends.is_mergeable {
            _ if max_runs == 0 => DefectStatus::NotAsked,
            None => DefectStatus::Awaited,
            Some(true) => DefectStatus::Absent,
            Some(false) => {
                let workspace = self.local_workspace().await?;
                let conflict = self.setup.worktrees.find_conflict(&workspace, &self.ends.base, self.branch).await?;
                conflict.map_or(DefectStatus::Absent, |conflict| DefectStatus::Present(Defect::Conflict(conflict)))
            }
        })
    }
}
