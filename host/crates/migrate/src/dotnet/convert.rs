//! From one of the .NET tool's sessions to ours. The first read of its subject fills in the rest.

use copilotd_agent::copilot;
use copilotd_config::GITHUB;
use copilotd_core::text::same_name;
use copilotd_core::{
    Actor, AgentConversation, Approval, BranchMode, Checkout, Conversation, Emoji, MissingApproval, PullDetails,
    Reaction, ReactionState, ReactionTarget, RetryCause, Review, Session, SessionEnding, SessionId, SessionKey,
    SessionOutcome, SessionState, SessionTask, StartPoint, Subject, TaskText, Timestamp, Workspace,
};
use copilotd_system::processes::is_alive;
use uuid::Uuid;

use super::format::{IsoDate, OldBranchStrategy, OldSession, OldStatus, OldSubjectKind, StateFile};

pub fn session(old: &OldSession, file: &StateFile, now: Timestamp) -> Session {
    let key = SessionKey { source: GITHUB.into(), repo: old.repo.clone(), id: old.issue_number.to_string() };
    let subject = subject(old);
    let workspace = workspace(old, &subject, file);
    let mut session = Session::new(SessionId(Uuid::new_v4().to_string()), key, old.rule_name.clone(), subject, now);
    let approved = old.approved_issue_title.clone().zip(old.approved_issue_body.clone());
    let approved = approved.map(|(title, body)| TaskText { title, body });
    let updated_at = old.approval_blocked_at.or(IsoDate::try_from(old.updated_at.clone()).ok());
    let real_id =
        old.copilot_session_name.as_ref().and_then(|name| copilot::find_named(name, old.worktree_path.as_deref()));
    session.state = state(old, now);
    session.task = SessionTask {
        text: approved.clone().unwrap_or_default(),
        // That tool did not follow the head of a finished session, so the agent's own last push would look new.
        head: session.task.head.take().filter(|_| session.ending().is_none() && old.pull_request_head_sha.is_some()),
        approval: approved
            .zip(old.dispatch_triggered_by.clone())
            .filter(|_| has_started(old))
            .map(|(text, by)| Approval { by, text, head: None }),
        missing_approval: awaits_approval(old).then(|| MissingApproval {
            why: "it was edited after it had been approved".into(),
            spoiled_trigger: old.dispatch_trigger_id.clone(),
            seen: None,
        }),
        ..SessionTask::default()
    };
    session.conversation = Conversation {
        // A forge's times are whole seconds, and a comment in that very second may be the answer.
        delivered_before: delivered_before(old, updated_at).map(|IsoDate(time)| Timestamp(time.0 - time.0 % 1000)),
        has_lost_history: old.copilot_session_name.is_some() && real_id.is_none() && has_started(old),
        agent: conversation(old, real_id),
        ..Conversation::default()
    };
    let comment = |id| ReactionTarget { id: session.key.id.clone(), activity: Some(format!("comment-{id}")) };
    session.progress.round.woken_by = old.reaction_target_comment_id.map(comment);
    (session.progress.round.number, session.progress.failures.retries) = (old.redispatch_count, old.retry_count);
    session.runs.count = has_started(old).into();
    session.hold = hold(old);
    session.checkout = workspace.map_or(Checkout::None, Checkout::InUse);
    session.review = old.pull_request_number.map(|number| Review::PullRequest { id: number.to_string(), url: None });
    (session.created_at, session.updated_at) = (old.created_at.0, updated_at.map_or(now, |IsoDate(at)| at.min(now)));
    session.indicators.reaction = shown(old, &session);
    session
}

fn subject(old: &OldSession) -> Subject {
    let pull = (old.subject_kind == Some(OldSubjectKind::PullRequest)).then(|| PullDetails {
        base: old.pull_request_base_branch.clone().unwrap_or_default(),
        head: old.pull_request_head_branch.clone().unwrap_or_default(),
        head_commit: old.pull_request_head_sha.clone().unwrap_or_default(),
        head_ref: format!("refs/pull/{}/head", old.issue_number),
        head_repo: old.pull_request_head_repo.clone(),
        is_from_fork: !old.pull_request_head_repo.as_ref().is_some_and(|repo| same_name(repo, &old.repo)),
        ..PullDetails::default()
    });
    Subject {
        id: old.issue_number.to_string(),
        pull,
        open: true,
        title: old.subject_title.clone().unwrap_or_default(),
        body: old.approved_issue_body.clone().unwrap_or_default(),
        author: old.issue_author.clone().map(|login| Actor { is_bot: login.starts_with("app/"), login }),
        ..Subject::default()
    }
}

/// An ending counts from now, so that its worktree is not pruned on the day of the switch.
fn state(old: &OldSession, now: Timestamp) -> SessionState {
    use SessionOutcome::{Completed, CompletedByAgent, Failed, Unmatched};
    let ended = |outcome, reason: &str, released| {
        let reason = old.failure_detail.clone().filter(|_| old.status != OldStatus::Completed).unwrap_or(reason.into());
        SessionState::Ended(SessionEnding {
            outcome,
            reason,
            at: now,
            released,
            pruned: false,
            is_announced: false,
            is_dismissed: false,
        })
    };

    match if awaits_approval(old) { OldStatus::WaitingForApproval } else { old.status } {
        OldStatus::Pending | OldStatus::Dispatching | OldStatus::Running | OldStatus::Joined => SessionState::Pending,
        OldStatus::WaitingForFeedback => SessionState::WaitingForFeedback { question: None },
        OldStatus::WaitingForReview => SessionState::WaitingForReview,
        OldStatus::WaitingForApproval => SessionState::Pending,
        OldStatus::Orphaned => {
            SessionState::Retrying { cause: RetryCause::Orphaned, detail: "its agent had died".into(), at: now }
        }
        OldStatus::Failed => ended(Failed, "it had failed", false),
        OldStatus::Completed if old.completed_by_session => ended(CompletedByAgent, "completed by the agent", false),
        OldStatus::Completed if old.pull_request_number.is_some() && old.worktree_path.is_none() => {
            ended(Completed, "its pull request had been merged or closed", false)
        }
        OldStatus::Completed => ended(Unmatched, "it had stopped matching, or its daemon had been stopped", true),
    }
}

fn awaits_approval(old: &OldSession) -> bool {
    old.approval_blocked || old.updated_at.starts_with("9999") || old.status == OldStatus::WaitingForApproval
}

fn hold(old: &OldSession) -> Option<String> {
    match old.process_id.zip(old.process_start_time) {
        Some((pid, IsoDate(started_at))) if is_alive(pid, started_at.0.unsigned_abs() / 1000) => {
            Some(format!("its agent from the .NET copilotd was still running as process {pid}; end that first"))
        }
        _ => (old.status == OldStatus::Joined).then(|| "someone had joined it".into()),
    }
}

/// Early versions did not record `hasStarted`.
fn has_started(old: &OldSession) -> bool {
    old.has_started.unwrap_or(old.worktree_path.is_some())
}

/// A queued session may have been woken by a comment, so it is given all comments.
fn delivered_before(old: &OldSession, updated_at: Option<IsoDate>) -> Option<IsoDate> {
    old.waiting_since.or(match old.status {
        OldStatus::Running | OldStatus::Joined => old.process_start_time,
        OldStatus::Completed if has_started(old) => updated_at,
        _ => None,
    })
}

fn conversation(old: &OldSession, real_id: Option<String>) -> Option<AgentConversation> {
    let id = real_id.or_else(|| Uuid::parse_str(&old.copilot_session_id).ok().map(|id| id.to_string()));
    id.map(|id| AgentConversation {
        id,
        has_begun: has_started(old),
        is_replacement: false,
        is_lost: false,
        agent: None,
    })
}

fn workspace(old: &OldSession, subject: &Subject, file: &StateFile) -> Option<Workspace> {
    use OldBranchStrategy::{ChildBranch, SourceBranch};
    let path = old.worktree_path.clone()?;
    let resolved = file.resolved_repo_paths.iter().find(|(repo, _)| same_name(repo, &old.repo));
    let clone = copilotd_worktree::clone_of(&path).or(resolved.map(|(_, clone)| clone.clone()))?;
    let branch = old.branch_name.clone().unwrap_or_else(|| format!("copilotd/issue-{}", old.issue_number));
    let own_branch = BranchMode::Pushed { branch: branch.clone(), push_to: branch.clone() };
    let strategy = old.pull_request_branch_strategy.unwrap_or(SourceBranch);
    let (start, work) = match (&subject.pull, strategy) {
        (None, _) => (StartPoint::DefaultBranch("main".into()), own_branch),
        (Some(pull), SourceBranch) if !pull.is_from_fork => {
            (StartPoint::Branch(pull.head.clone()), BranchMode::Pushed { branch, push_to: pull.head.clone() })
        }
        (Some(pull), ChildBranch) => (StartPoint::PullRequestHead(pull.head_ref.clone()), own_branch),
        (Some(pull), _) => (StartPoint::PullRequestHead(pull.head_ref.clone()), BranchMode::ReadOnly),
    };
    let is_from_fork = subject.pull.as_ref().is_some_and(|pull| pull.is_from_fork);
    Some(Workspace { clone, path, start, work, is_from_fork, own_fork: None })
}

fn shown(old: &OldSession, session: &Session) -> ReactionState {
    let Some((handle, wanted)) = old.issue_reaction_id.zip(session.wanted_reaction()) else {
        return ReactionState::Nothing;
    };
    let emoji = if old.status == OldStatus::Running { Emoji::Rocket } else { wanted.emoji };
    ReactionState::Added { reaction: Reaction { emoji, ..wanted }, handle: handle.to_string() }
}
