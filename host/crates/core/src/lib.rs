//! What copilotd decides, as pure functions. Nothing here does I/O or reads a clock.
//!
//! [`step`] applies one [`Fact`] to one [`Session`]. [`admit`] hands out the free slots. [`TrustCheck`] decides whose
//! text reaches an agent. [`ports`] declares what the daemon needs from the world to observe facts and act on steps.

mod admit;
mod approval;
mod attachment;
mod budget;
mod command;
pub mod control;
mod fact;
mod fault;
mod feedback;
mod fleet;
pub mod footer;
mod hooks;
mod indicators;
mod key;
pub mod markdown;
pub mod marker;
mod notification;
mod outlook;
mod policy;
pub mod ports;
mod prompt;
mod repair;
mod rule;
mod sandbox;
mod schedule;
mod session;
mod stages;
mod step;
mod subject;
mod template;
pub mod text;
mod time;
mod trust;
mod workflow;
mod workspace;

pub use admit::{AdmissionState, QueueObstacle, QueueRank, QueueTally, admit, workspace_owner};
pub use approval::{
    Approval, ApprovalStatus, HistoryEvent, HistoryEventKind, MissingApproval, SubjectHistory, SubjectSnapshot, Trigger,
};
pub use attachment::{AttachedFile, Attachment};
pub use budget::{Budget, BudgetMetric, BudgetScope, DailySpend, ExhaustedBudget, Spend};
pub use command::{COMMAND_LIFE, CommandWindow, CommentCommand, find_command};
pub use fact::{
    Admission, AfterEnding, AgentSignal, Fact, JudgedActivity, Observation, Preparation, ReviewState, ReviewerCheckout,
    RunEnd, TrustVerdict,
};
pub use fault::{Fault, FaultOwner, Outage};
pub use feedback::{
    CommentLocation, CommentTarget, Debounce, Feedback, FeedbackChannel, FeedbackContent, NewComment, Objection,
    SelfCommentStatus,
};
pub use fleet::{FleetPolicy, GracePeriod};
pub use hooks::{HookCall, WorkspaceHook, WorkspaceHooks};
pub use indicators::{Emoji, IndicatorChange, Reaction, ReactionState, ReactionTarget, StatusComment};
pub use key::{
    KeyError, MERGE_REQUEST_MARK, RunId, SessionId, SessionKey, display_key, find_session, is_id_in, is_url_in,
    split_subject_url,
};
pub use notification::{Notification, NotificationKind, QueuedNotification};
pub use outlook::outlook;
pub use policy::{AgentKind, MAX_RETRIES, MachineIdentity, Policy, Shell};
pub use repair::{Defect, DefectKind, DefectStatus, FailedCheck, MergeConflict, PerDefectKind, RepairAttempts};
pub use rule::{
    AgentPermissions, AuthorFilter, IssueOptions, LaunchMode, PullOptions, Rule, RuleCondition, RuleMatch, RuleTarget,
    RunLimits,
};
pub use sandbox::{HostPattern, SandboxPolicy};
pub use schedule::{Schedule, ScheduleError, ScheduledIssue};
pub use session::{
    AgentConversation, ApprovedPlan, Candidate, ChecksSummary, CommandFailure, CommandLog, CommandOutcome,
    Conversation, ExitingRun, FailureCounts, FeedbackRound, FleetOwner, Gate, GateStage, GivenCommand, HistoryEntry,
    HostTask, ListGroup, MergeAttempt, NewCommands, Offer, OfferedCommit, OpenedPart, OutcomeChange, OutsiderComment,
    PassedVerify, PendingWork, Planning, Proposal, Proposed, PullAction, PullStanding, RetryCause, Review,
    ReviewOutcome, ReviewResult, RunHistory, Session, SessionEnding, SessionOutcome, SessionProgress, SessionStage,
    SessionState, SessionStatus, SessionTask, SinceLaunch, SplitPart, StatusIndicators, TaskText, TrackedHead, Verdict,
    VerifyResult,
};
pub use stages::{AgentChoice, BranchPattern, MergeMethod, PullRequestOptions, ReviewerOptions, VerifyOptions};
pub use step::{HandIn, HandInRequest, Launch, LaunchTarget, PublishRequest, PushRequest, Step, step};
pub use subject::{
    Activity, ActivityDetails, ActivityKind, Actor, Blocker, InlineLocation, MergeInfo, PullDetails, PullRequest,
    PullRequestState, ReviewDecision, Role, Subject, ThumbsUp,
};
pub use time::{Backoff, Day, Timestamp};
pub use trust::{Commenter, TrustCheck, TrustEvidence, TrustLookup, TrustResult, TrustScope, TrustUndecided};
pub use workflow::{IssueState, MoveTarget, StateCategory, WorkflowMoves, WorkflowStage, WorkflowState, find_state};
pub use workspace::{
    BranchMode, Checkout, Fork, Rescue, RescueKind, StartPoint, Workspace, WorktreeAccess, WorktreeState,
};
