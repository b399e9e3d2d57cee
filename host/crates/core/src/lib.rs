//! What copilotd decides, as pure functions. Nothing here does I/O or reads a clock.
//!
//! [`step`] applies one [`Fact`] to one [`Session`]. [`line_up`] hands out the free slots. [`TrustCheck`] decides whose
//! text reaches an agent. [`ports`] declares what the daemon needs from the world to observe facts and act on steps.

mod admit;
mod approval;
mod backoff;
mod budget;
pub mod control;
mod fact;
mod feedback;
mod fleet;
mod hooks;
mod key;
pub mod marker;
mod outlook;
mod policy;
pub mod ports;
mod prompt;
mod reaction;
mod repair;
mod rule;
mod sandbox;
mod session;
mod status_comment;
mod step;
mod subject;
mod template;
pub mod text;
mod time;
mod trust;
mod workspace;

pub use admit::{Brakes, Obstacle, holder_of, line_up};
pub use approval::{Approval, Clearance, Event, EventKind, History, Objection};
pub use backoff::Backoff;
pub use budget::{Budget, BudgetScope, Ledger, Measure, Shortfall, Spend};
pub use fact::{Fact, HandIn, Judged, Observation, Preparation, ReviewState, RunEnd, Signal, Verdict};
pub use feedback::{Destination, Echo, Feedback, Gathering, Message, Place, Post};
pub use fleet::{Grace, Membership};
pub use hooks::{Hook, HookCall, WorkspaceHooks};
pub use key::{KeyError, SessionKey, display_key, find_session};
pub use outlook::outlook;
pub use policy::{Agent, Installation, MAX_RETRIES, Policy};
pub use reaction::{Anchor, Emoji, Reaction, ReactionChange, Shown};
pub use repair::{Attempts, ByRepair, Conflict, Defect, FailedCheck, Finding, Repair};
pub use rule::{AuthorFilter, Condition, Fit, IssueTerms, LaunchMode, Permissions, PullTerms, Rule, RunLimits, Target};
pub use sandbox::{HostPattern, SandboxPolicy};
pub use session::{
    AgentConversation, Brief, Conversation, Duty, Ending, Failures, Head, Indicators, LeavingRun, Outcome, Owner,
    Progress, RetryCause, Review, Round, RunId, Runs, Session, SessionId, SinceLaunch, Standing, State, Status, Task,
};
pub use status_comment::StatusComment;
pub use step::{Launch, Publication, Purpose, Push, Step, step};
pub use subject::{
    Activity, ActivityKind, Actor, Blocker, Ends, Inline, Pull, PullRequest, PullRequestState, ReviewDecision, Role,
    Subject,
};
pub use time::{Day, Timestamp};
pub use trust::{Commenter, Decided, TrustCheck, TrustEvidence, TrustLookup, TrustScope, Undecided};
pub use workspace::{Checkout, Loan, Rescue, Start, Work, Workspace, WorktreeState};
