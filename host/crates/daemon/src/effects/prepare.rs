//! Getting a worktree ready for a run.

use copilotd_core::ports::{
    BranchPlan, BranchQuestion, PreparedWorktree, Repository, Runner, SourceError, SourceResult, WorktreeBorrower,
};
use copilotd_core::{
    BranchMode, Checkout, Fact, Fault, FaultOwner, PendingWork, Preparation, Session, StartPoint, Workspace,
    WorkspaceHook,
};

use super::hooks::{AfterCreateHook, run_hook};
use super::{attachments, gate};
use crate::DaemonSetup;

const TEAM_PROMPT: &str = ".copilotd/prompt.md";
const MAX_TEAM_PROMPT_BYTES: usize = 32 << 10;

/// Takes the next step toward a launch. `new_id` is for a conversation, if the session needs one.
pub async fn prepare_launch(
    setup: &DaemonSetup,
    runner: &dyn Runner,
    session: &Session,
    new_id: String,
) -> Result<Fact, Fault> {
    runner.check_disks(session.checkout.folder()).await?;
    let repository = match setup.code_repository(session).await {
        Err(SourceError::Rejected(why)) => return Ok(Fact::PlanRefused(why)),
        found => found?,
    };
    let outcome = match session.pending_work() {
        Some(PendingWork::Prepare(workspace)) => prepare(setup, runner, session, workspace, repository, new_id).await,
        _ => plan(setup, session, &repository).await,
    };
    // A full disk fails any step, in whatever words.
    if matches!(outcome, Err(_) | Ok(Fact::HookRan { failure: Some(_), .. })) {
        let clone = setup.worktrees.folder_for_clone(session.code().1);
        runner.check_disks(session.checkout.folder().or(Some(&clone))).await?;
    }
    outcome
}

/// Plans beside the read that comes before a launch, so that the real plan finds the answers of git's server ready.
pub async fn plan_ahead(setup: &DaemonSetup, session: &Session) -> Result<(), Fault> {
    let may_make_fork = setup.policy.rule(&session.rule).is_some_and(|rule| rule.pull_request.is_from_own_fork);
    match setup.cached(session.code().0)?.known_repository(session.code().1).await {
        Some(repository) if repository.clone_url.is_some() && !may_make_fork => {
            plan(setup, session, &repository).await.map(drop)
        }
        _ => Ok(()),
    }
}

async fn plan(setup: &DaemonSetup, session: &Session, repository: &Repository) -> Result<Fact, Fault> {
    let key = &session.key;
    let Some(rule) = setup.policy.rule(&session.rule).cloned() else { return Ok(Fact::Interrupted) };
    let rule = if session.commands.is_only_match { rule.for_request(&session.subject) } else { rule };
    let (source, code_repo) = (setup.source(session.code().0)?, session.code().1);
    let has_forge = repository.clone_url.is_some() && source.pull_requests().is_some();
    let continued = branch_under_review(setup, session).await?;
    let (clone, default_branch) = setup.worktrees.find_or_clone(code_repo, repository).await?;
    if let Checkout::Elsewhere(earlier) = &session.checkout {
        let relocated = Workspace { clone, path: earlier.folder_name().into(), ..earlier.clone() };
        return setup.worktrees.choose_folder(relocated).await.map(Fact::Planned);
    }
    let slug = if session.code_home.is_some() { key.slug_with_repo() } else { key.slug() };
    let pattern = rule.pull_request.branch.as_ref().filter(|_| rule.branch_strategy().is_none());
    let named = pattern.map(|pattern| pattern.expand(&slug, &session.task.text.title));
    let wants_fork = rule.pull_request.is_from_own_fork && continued.is_none();
    let (repo, subject) = (key.repo.clone(), session.subject.clone());
    let planned = setup.branch.plan(BranchQuestion { repo, subject, slug: slug.clone(), default_branch, rule }).await;
    let (start, work) = match planned.map_err(|error| FaultOwner::Source.by_default(error))? {
        BranchPlan::Accepted { start, work } => {
            (start, named.map_or(work, |branch| BranchMode::Pushed { push_to: branch.clone(), branch }))
        }
        BranchPlan::Refused { reason } => return Ok(Fact::PlanRefused(reason)),
    };
    let (start, work) = match (work, continued) {
        (BranchMode::Pushed { branch, .. }, _) if !has_forge => (start, BranchMode::Local { branch }),
        (BranchMode::ReadOnly, _) if !has_forge => {
            return Ok(Fact::PlanRefused("a review in the clone needs a branch".into()));
        }
        (BranchMode::Pushed { .. }, Some(push_to)) => (
            StartPoint::Branch(push_to.clone()),
            BranchMode::Pushed { branch: format!("{push_to}-continued"), push_to },
        ),
        (work, _) => (start, work),
    };
    let pull = session.subject.pull.as_ref();
    let path = format!("{}-{slug}", if pull.is_some() { "pr" } else { "issue" }).into();
    let is_from_fork = pull.is_some_and(|pull| pull.is_from_fork);
    // A pull request's own branch is where it is.
    let is_new = |name: &String| pull.is_none_or(|pull| pull.head != *name);
    let own_fork = match &work {
        BranchMode::Pushed { push_to, .. } if wants_fork && is_new(push_to) => {
            Some(Box::new(setup.forks(session.code().0)?.get_or_create(code_repo).await?))
        }
        _ => None,
    };
    setup
        .worktrees
        .choose_workspace(Workspace { clone, path, start, work, is_from_fork, own_fork })
        .await
        .map(Fact::Planned)
}

/// An imported session can have a pull request and no worktree.
async fn branch_under_review(setup: &DaemonSetup, session: &Session) -> SourceResult<Option<String>> {
    let needs_branch = session.subject.pull.is_none() && !matches!(session.checkout, Checkout::Elsewhere(_));
    let Some(id) = session.pull_request_id().filter(|_| needs_branch) else { return Ok(None) };
    Ok(setup.pull_requests(session.code().0)?.get(session.code().1, id).await?.branch)
}

async fn prepare(
    setup: &DaemonSetup,
    runner: &dyn Runner,
    session: &Session,
    workspace: &Workspace,
    repository: Repository,
    new_id: String,
) -> Result<Fact, Fault> {
    let cached = setup.cached(session.code().0)?;
    cached.expire_repository(session.code().1).await;
    let user = match &setup.policy.user {
        Some(user) => user.clone(),
        None => cached.login().await?,
    };
    if !setup.worktrees.has_clone(workspace) {
        setup.worktrees.find_or_clone(session.code().1, &repository).await?;
    }
    if let Some(found) = setup.worktrees.relocate(workspace, session.code().1, &repository).await? {
        return Ok(Fact::Relocated(found));
    }
    runner.stop_orphaned_hook(&session.id).await?;
    let ready = Preparation { new_conversation: new_id, user, ..Preparation::default() };
    if let Some(candidate) = session.candidate_in_review() {
        let (checkout, access) = gate::check_out_for_reviewer(setup, workspace, &candidate.commit).await?;
        let team_instructions = team_instructions(setup, workspace, &repository, &mut Vec::new()).await;
        return Ok(Fact::Prepared(Box::new(Preparation {
            reviewer: Some(checkout),
            access,
            team_instructions,
            ..ready
        })));
    }
    let prepared = setup.worktrees.prepare(workspace, &repository, &session.id, session.task.expected_head()).await?;
    // This is stored first, since a hook, a pause or a budget may yet stop the launch. The preparation is then
    // repeated.
    let PreparedWorktree { is_new, updates: mut news, instructions: notes, rescues } = prepared;
    news.retain(|text| !session.worktree.news.contains(text));
    if !news.is_empty() || (is_new && (session.worktree.is_set_up || !session.worktree.attachments.is_empty())) {
        return Ok(Fact::WorktreeChanged { is_new, news });
    }
    let mut remarks = setup.worktrees.copy_ignored(workspace, session.copied_files(&setup.policy)).await?;
    if let Some(call) = session.hook_call(WorkspaceHook::AfterCreate, &setup.policy) {
        let hook = AfterCreateHook { setup, runner, session, repository: &repository, call };
        // The hook's outcome is stored by itself, so that it counts as done whatever follows. The preparation is
        // then repeated.
        if !session.worktree.is_set_up {
            return hook.run().await;
        }
        remarks.extend(hook.catch_up().await);
    }
    if let Err(error) = run_hook(setup, runner, session, WorkspaceHook::BeforeRun).await {
        return Ok(Fact::HookRan { hook: WorkspaceHook::BeforeRun, failure: Some(format!("{error:#}")) });
    }
    let links = session.links();
    Ok(Fact::Prepared(Box::new(Preparation {
        attachments: attachments::fetch(setup, session, workspace, &links).await?,
        team_instructions: team_instructions(setup, workspace, &repository, &mut remarks).await,
        access: setup.worktrees.lend(workspace, WorktreeBorrower::Run).await?,
        package_hosts: session
            .hook_call(WorkspaceHook::AfterCreate, &setup.policy)
            .and_then(|_| runner.learnt_hosts(workspace))
            .unwrap_or_default(),
        is_unsplittable: setup.issue_creation(&session.key.source).is_err(),
        links,
        notes,
        remarks,
        rescues,
        ..ready
    })))
}

/// A file that cannot be used is left out, with a remark.
async fn team_instructions(
    setup: &DaemonSetup,
    workspace: &Workspace,
    repository: &Repository,
    remarks: &mut Vec<String>,
) -> Option<String> {
    let why = match setup.worktrees.read_team_file(workspace, repository, TEAM_PROMPT).await {
        Ok(Some(text)) if text.len() > MAX_TEAM_PROMPT_BYTES => {
            format!("shorten it to {} KiB", MAX_TEAM_PROMPT_BYTES >> 10)
        }
        Ok(text) => return text,
        Err(error) => format!("{error:#}"),
    };
    remarks.push(format!("`{TEAM_PROMPT}` was left out of the prompt: {why}"));
    None
}
