//! Everything that can happen to a session. A failed read is not among them: not knowing changes nothing.

use std::time::Duration;

use crate::{
    Activity, Approval, Blocker, Brief, ByRepair, Clearance, Finding, Fit, Hook, Loan, Place, Post, Publication, Push,
    Rescue, Review, RunId, Shortfall, Shown, Spend, StatusComment, Subject, Timestamp, Workspace,
};

#[derive(Clone, Debug)]
pub enum Fact {
    TimePassed,
    /// A daemon started or is stopping, so no job is preparing this session.
    Interrupted,
    /// A direct read of the subject succeeded.
    Observed(Box<Observation>),
    /// A direct read said that the subject was deleted or moved away.
    SubjectGone {
        reason: String,
    },
    /// This member of a fleet has a slot for it.
    Claimed,
    Unclaimed,
    /// To this machine. `why` is said of the one that had it.
    Moved {
        why: String,
        new_conversation: String,
    },
    Admitted,
    Planned(Workspace),
    /// The branch strategy will not have this subject.
    PlanRefused {
        reason: String,
    },
    /// A preparation made its folder anew, or moved it to other people's commits.
    WorktreeChanged {
        is_new: bool,
        news: Vec<String>,
    },
    Prepared(Preparation),
    /// Planning or preparing failed, or the agent could not be started.
    LaunchFailed {
        detail: String,
    },
    /// Git could not fetch or push.
    RemoteFailed {
        detail: String,
    },
    RunStarted(RunId),
    /// Every process of the run is gone.
    RunEnded(RunId, RunEnd, Spend),
    /// It would start now, but for this.
    OverBudget(Shortfall),
    HookRan {
        hook: Hook,
        failure: Option<String>,
    },
    StatusPosted(StatusComment),
    /// `from` is `None` for the operator.
    Signalled {
        from: Option<RunId>,
        signal: Signal,
        sent_at: Timestamp,
    },
    /// `from` is `None` for the operator.
    PublicationAsked {
        from: Option<RunId>,
        publication: Publication,
    },
    Pushed(Push),
    /// Its branch is in the clone, and its repository has only the daemon's settings.
    Reclaimed {
        remarks: Vec<String>,
    },
    /// A run's request was refused after its command had stopped waiting.
    RefusedUnheard {
        from: RunId,
        reason: String,
        /// The agent was told to stop.
        was_its_last: bool,
    },
    /// A trusted reply in its thread in chat.
    Told {
        id: String,
        author: String,
        text: String,
    },
    Reset,
    Approved(Approval),
    RescuesExpired(Vec<Rescue>),
    Held,
    Released,
    CleanedUp(Vec<Rescue>),
    Reacted(Shown),
}

#[derive(Clone, Debug)]
pub struct Preparation {
    /// Used if the session has no conversation yet.
    pub new_conversation: String,
    /// What git found that the agent should know.
    pub notes: Vec<String>,
    /// For the timeline.
    pub remarks: Vec<String>,
    /// Of its budgets.
    pub time_left: Option<Duration>,
    pub rescues: Vec<Rescue>,
    pub hand_in: HandIn,
    pub loan: Loan,
    /// The operator's login.
    pub user: String,
}

#[derive(Clone, Debug)]
pub struct Observation {
    pub subject: Subject,
    pub fit: Fit,
    /// The title and body with every edit that someone trusted made, and no other.
    pub brief: Brief,
    pub clearance: Clearance,
    pub review: ReviewState,
    /// What others wrote that had no verdict yet, oldest first.
    pub activity: Vec<Judged>,
    /// What a pull request's worktree has been at since its head was last seen. `None` without such a worktree.
    pub own_commits: Option<Vec<String>>,
    pub findings: ByRepair<Finding>,
    /// The open ones, where they count.
    pub blockers: Vec<Blocker>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ReviewState {
    NotOpened,
    /// Also for a pull request that was found on the session's branch without the agent having reported it.
    Open(Review),
    Merged,
    Closed,
    Missing,
}

#[derive(Clone, Debug)]
pub struct Judged {
    pub place: Place,
    pub activity: Activity,
    pub verdict: Verdict,
    /// The agent acts as that account too.
    pub is_by_own_account: bool,
}

/// A trust policy's answer, with its reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow(String),
    Deny(String),
    Unknown(String),
}

/// How the agent is to offer its work for review.
#[derive(Clone, Debug)]
pub enum HandIn {
    PullRequest,
    LocalBranch,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RunEnd {
    /// It ended by itself or was killed.
    Exited { detail: String },
    /// Its quota is spent or its login has failed, which holds for every run of that agent.
    AgentUnavailable { detail: String },
    /// copilotd stopped it, or never got as far as starting it. That is no fault of the agent.
    Stopped,
}

#[derive(Clone, Debug)]
pub enum Signal {
    Comment(String),
    /// The only one that does not end the run.
    Reply(Post),
    Review(Review),
    Complete,
}

impl Observation {
    /// Why the subject must be read again although nothing on it changed, if so.
    pub fn open_question(&self) -> Option<String> {
        if matches!(self.fit, Fit::NeedsAuthorRole | Fit::NeedsReviewDecision) {
            return Some("a condition of its rule could not be checked".into());
        }
        self.activity.iter().find_map(|judged| match &judged.verdict {
            Verdict::Unknown(why) => Some(format!("a comment's author could not be checked: {why}")),
            _ => None,
        })
    }
}
