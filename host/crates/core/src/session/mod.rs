//! A session is all work on one subject. Its fields are grouped by what resets them, so a reset replaces a value.

mod commands;
mod conversation;
mod gate;
mod offer;
mod plan;
mod progress;
mod state;
mod status;

use serde::{Deserialize, Serialize};

pub use self::commands::{CommandLog, GivenCommand, NewCommands};
pub(crate) use self::conversation::exact_version_of;
pub use self::conversation::{AgentConversation, Conversation, HistoryEntry, OutsiderComment};
pub(crate) use self::gate::code_span;
pub use self::gate::{
    Candidate, CommandFailure, CommandOutcome, Gate, GateStage, PassedVerify, ReviewResult, Verdict, VerifyResult,
};
pub use self::offer::{
    ChecksSummary, MergeAttempt, Offer, OfferedCommit, OutcomeChange, PullAction, PullStanding, ReviewOutcome,
};
pub use self::plan::{ApprovedPlan, OpenedPart, Planning, Proposal, Proposed, SplitPart};
pub use self::progress::{FailureCounts, FeedbackRound, SessionProgress, SinceLaunch};
pub use self::state::{HostTask, RetryCause, SessionEnding, SessionOutcome, SessionState};
pub use self::status::{ListGroup, SessionStage, SessionStatus};
use crate::ports::ExpectedHead;
use crate::{
    Approval, Blocker, Checkout, CommentLocation, MissingApproval, PullDetails, ReactionState, Rescue, RunId,
    SessionId, SessionKey, Spend, StatusComment, Subject, Timestamp, Workspace, WorkspaceHook, WorktreeState, markdown,
};

/// Only [`step`](crate::step) changes a session. The store keeps it as a record of its own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Session {
    pub id: SessionId,
    pub key: SessionKey,
    pub rule: String,
    /// The subject as last read. Prompts take their text from `task`.
    pub subject: Subject,
    pub task: SessionTask,
    pub state: SessionState,
    /// Why a person has taken the worktree over. While this is set, nothing runs in the worktree or removes it.
    pub hold: Option<String>,
    pub conversation: Conversation,
    pub commands: CommandLog,
    pub progress: SessionProgress,
    pub runs: RunHistory,
    /// The source and repository of the checkout and the pull request, where these differ from the subject's.
    pub code_home: Option<(String, String)>,
    pub checkout: Checkout,
    pub worktree: WorktreeState,
    pub review: Option<Review>,
    /// The title and description of the pull request as the agent last left them, to tell whether a person has edited
    /// them since.
    pub review_text: Option<TaskText>,
    pub offer: Offer,
    pub rescues: Vec<Rescue>,
    pub indicators: StatusIndicators,
    pub owner: FleetOwner,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// What the agent is asked to do, and whether work may begin.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SessionTask {
    pub text: TaskText,
    /// The head commit, when the subject is a pull request.
    pub head: Option<TrackedHead>,
    pub approval: Option<Approval>,
    /// While this is set, no run starts.
    pub missing_approval: Option<MissingApproval>,
    pub blockers: Vec<Blocker>,
    /// The id of the last known event that made the subject match once more.
    pub last_repeat: Option<String>,
    /// True if what the subject's author writes reaches the agent only with a maintainer's 👍.
    pub author_needs_admission: bool,
}

/// The title and body as they were when the session began, or as a trusted person last edited them. Both are empty in
/// an imported session until its subject has been read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TaskText {
    pub title: String,
    pub body: String,
}

/// The last head commit seen on a pull request, and what tells the agent's own pushes from other people's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TrackedHead {
    pub commit: String,
    /// The worktree's heads since `commit`. They are stored, as a forge may report a push after the worktree is gone.
    pub own_commits: Vec<String>,
}

/// What a session knows of its runs, apart from the working one, which is in [`SessionState`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RunHistory {
    pub count: u32,
    pub exiting: Option<ExitingRun>,
    /// The last run that signalled had no processes left by this time.
    pub gone_by: Option<Timestamp>,
    /// What the runs have used since the operator last reset the session.
    pub spent: Spend,
}

/// A run whose work is over but whose processes may live. It holds its slot and blocks the next run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExitingRun {
    pub run: RunId,
    pub stop_at: Timestamp,
    pub may_signal: bool,
    /// True for a run from before a reset, which the session's new budget does not pay for.
    pub is_written_off: bool,
}

/// Where the session's work is offered for review.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Review {
    PullRequest {
        id: String,
        url: Option<String>,
    },
    /// The session's branch in the clone. `head` lets a merge be recognised after the branch is deleted.
    Branch {
        name: String,
        base: String,
        head: String,
    },
}

/// What the tracker shows of the session's status.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StatusIndicators {
    pub reaction: ReactionState,
    pub status_comment: StatusComment,
}

/// The member of a fleet that alone may change the session.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FleetOwner {
    /// `None` outside a fleet.
    pub machine: Option<String>,
    /// True while that machine is claiming a slot for the session.
    pub is_claimed: bool,
}

/// What the daemon must do next to make the disk match a session.
#[derive(Debug, PartialEq, Eq)]
pub enum PendingWork<'a> {
    /// Choose the branch and the folder.
    Plan,
    Prepare(&'a Workspace),
    /// Read the subject once more before the session completes.
    FinalRead,
    Hook(WorkspaceHook),
    /// Take the worktree back from the agent. A preparation does that too, so this holds up no launch.
    Reclaim(&'a Workspace),
    CleanUp(&'a Workspace),
}

impl Session {
    pub fn new(id: SessionId, key: SessionKey, rule: String, subject: Subject, now: Timestamp) -> Session {
        let head =
            subject.pull.as_ref().map(|pull| TrackedHead { commit: pull.head_commit.clone(), own_commits: Vec::new() });
        let task = SessionTask { text: TaskText::of(&subject), head, ..SessionTask::default() };
        Session { id, key, rule, subject, task, created_at: now, updated_at: now, ..Session::default() }
    }

    pub fn ending(&self) -> Option<&SessionEnding> {
        if let SessionState::Ended(ending) = &self.state { Some(ending) } else { None }
    }

    pub fn is_pruned(&self) -> bool {
        self.ending().is_some_and(|ending| ending.pruned)
    }

    /// Whether the session has ended only because its pull request was closed, which a person can undo.
    pub fn awaits_reopening(&self) -> bool {
        self.ending().is_some_and(|it| it.outcome == SessionOutcome::ReviewClosed && !it.pruned && !it.released)
    }

    /// Whether a person who comments on the subject may take the session to be still listening.
    pub fn has_ended_quietly(&self) -> bool {
        self.ending().is_some_and(|ending| !ending.is_announced && !ending.released && !ending.pruned)
    }

    /// Whether the session has offered work that still waits to be merged or closed.
    pub fn has_own_review(&self) -> bool {
        self.review.is_some() && (self.subject.pull.is_none() || self.pull_request_id() != Some(&self.key.id))
    }

    /// Whether nothing needs the session's record any more.
    pub fn can_be_forgotten(&self) -> bool {
        let may_have_open_review = self.review.is_some() && self.checkout != Checkout::None;
        self.ending().is_some_and(|ending| ending.pruned && ending.released)
            && self.rescues.is_empty()
            && !self.commands.starts_again
            && !may_have_open_review
    }

    /// The run that may still have processes: the working run, or one that is exiting.
    pub fn live_run(&self) -> Option<&RunId> {
        self.working_run().or(self.runs.exiting.as_ref().map(|exiting| &exiting.run))
    }

    pub fn working_run(&self) -> Option<&RunId> {
        match &self.state {
            SessionState::Starting(run) | SessionState::Running(run) => Some(run),
            _ => None,
        }
    }

    pub fn latest_run(&self) -> Option<RunId> {
        (self.runs.count > 0).then(|| RunId::of(&self.id, self.runs.count))
    }

    pub fn holds_slot(&self) -> bool {
        matches!(self.state, SessionState::Preparing | SessionState::Performing(_)) || self.live_run().is_some()
    }

    /// What the daemon does itself when the session next has a slot, in place of starting a run.
    pub fn host_task(&self) -> Option<HostTask> {
        match self.candidate().map(|candidate| &candidate.stage) {
            Some(GateStage::Verify) => Some(HostTask::Verify),
            Some(GateStage::Review) => None,
            Some(GateStage::Publish(_)) => Some(HostTask::Publish),
            None => self.proposal()?.approved_by.as_ref().map(|_| HostTask::Split),
        }
    }

    /// Whether an agent has started on the present conversation.
    pub fn has_begun(&self) -> bool {
        self.conversation.agent.as_ref().is_some_and(|agent| agent.has_begun)
    }

    /// The pull request that the agent has reported.
    pub fn pull_request_id(&self) -> Option<&str> {
        if let Some(Review::PullRequest { id, .. }) = &self.review { Some(id) } else { None }
    }

    /// The pull request that the agent has reported, or else the subject, if that is a pull request.
    pub fn any_pull_request_id(&self) -> Option<&str> {
        self.pull_request_id().or(self.subject.pull.as_ref().map(|_| self.key.id.as_str()))
    }

    /// The subject as the place where the work is reviewed. This is only for a subject that is a pull request.
    pub fn subject_as_review(&self) -> Review {
        Review::PullRequest { id: self.key.id.clone(), url: self.subject.url.clone() }
    }

    /// The source and the repository that have the session's code.
    pub fn code(&self) -> (&str, &str) {
        self.code_home.as_ref().map_or((&self.key.source, &self.key.repo), |(source, repo)| (source, repo))
    }

    /// Where the subject's own comments are.
    pub fn comment_location(&self) -> CommentLocation {
        if self.subject.pull.is_some() {
            CommentLocation::PullRequest(self.key.id.clone())
        } else {
            CommentLocation::Issue
        }
    }

    /// Where the subject's own comments are, and then those of `pull_request`, if that is another place.
    pub fn comment_locations(&self, pull_request: Option<&str>) -> Vec<CommentLocation> {
        let (own, other) = (self.comment_location(), pull_request.map(|id| CommentLocation::PullRequest(id.into())));
        let other = other.filter(|other| *other != own);
        std::iter::once(own).chain(other).collect()
    }

    /// The source, the repository and the id of the issue or pull request at `location`.
    pub fn address_of<'a>(&'a self, location: &'a CommentLocation) -> (&'a str, &'a str, &'a str) {
        match location {
            CommentLocation::Issue => (&self.key.source, &self.key.repo, &self.key.id),
            CommentLocation::PullRequest(id) => (self.code().0, self.code().1, id),
        }
    }

    pub fn accepts_requests_from(&self, run: &RunId) -> bool {
        self.working_run() == Some(run)
            || self.runs.exiting.as_ref().is_some_and(|exiting| exiting.may_signal && exiting.run == *run)
    }

    /// Whether this ended session needs a direct read, given that `subject` matches a rule.
    pub fn may_start_again(&self, subject: &Subject) -> bool {
        let has_moved = |pull: &PullDetails| self.task.head.as_ref().is_none_or(|head| head.commit != pull.head_commit);
        self.ending().is_some_and(|ending| {
            ending.released
                || self.commands.is_only_match
                || (ending.outcome == SessionOutcome::CompletedByAgent && subject.pull.as_ref().is_some_and(has_moved))
        })
    }

    pub fn pending_work(&self) -> Option<PendingWork<'_>> {
        let reclaim = self.checkout.on_disk().filter(|_| self.worktree.is_lent).map(PendingWork::Reclaim);
        match (&self.state, &self.checkout) {
            _ if self.live_run().is_some() => None,
            _ if self.hold.is_some() => reclaim,
            _ if let Some(hook) = self.worktree.owed_hooks.first() => Some(PendingWork::Hook(*hook)),
            (_, Checkout::Discarded { workspace, .. }) => Some(PendingWork::CleanUp(workspace)),
            (SessionState::Preparing, Checkout::InUse(workspace)) => Some(PendingWork::Prepare(workspace)),
            (SessionState::Preparing, _) => Some(PendingWork::Plan),
            (SessionState::Finishing, _) => Some(PendingWork::FinalRead),
            _ => reclaim,
        }
    }

    /// Whether pending work must be done before the session launches or is pruned.
    pub fn has_blocking_work(&self) -> bool {
        self.pending_work().is_some_and(|pending_work| !matches!(pending_work, PendingWork::Reclaim(_)))
    }
}

impl SessionTask {
    /// The head that a worktree must be prepared at. An approval covers one commit and no later one.
    pub fn expected_head(&self) -> Option<ExpectedHead<'_>> {
        let approved = self.approval.as_ref().and_then(|approval| approval.head.as_deref());
        let reported = self.head.as_ref().map(|head| head.commit.as_str()).filter(|commit| !commit.is_empty());
        reported.map(if reported == approved { ExpectedHead::Exactly } else { ExpectedHead::AtLeast })
    }

    /// The text for an agent. Of an outsider's text that is only what its approver could see.
    pub fn shown_text(&self) -> TaskText {
        if self.approval.is_some() { self.text.as_seen() } else { self.text.as_rendered() }
    }

    pub(crate) fn blocker_names(&self) -> String {
        self.blockers.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
    }
}

impl TaskText {
    pub fn of(subject: &Subject) -> TaskText {
        TaskText { title: subject.title.clone(), body: subject.body.clone() }
    }

    pub fn as_rendered(&self) -> TaskText {
        TaskText { title: self.title.clone(), body: markdown::as_rendered(&self.body) }
    }

    pub fn as_seen(&self) -> TaskText {
        TaskText { title: self.title.clone(), body: markdown::as_seen(&self.body) }
    }
}
