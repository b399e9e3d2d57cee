//! All work on one subject. The store keeps these types as JSON, so changing one needs a migration.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    Anchor, Approval, Attempts, Blocker, ByRepair, Checkout, Feedback, Gathering, Hook, Objection, Place, Rescue,
    SessionKey, Shown, Spend, StatusComment, Subject, Timestamp, Workspace,
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SessionId(pub String);

/// `<session id>.<run number>`, which also names the run's folder.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunId(pub String);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Session {
    pub id: SessionId,
    pub key: SessionKey,
    pub rule: String,
    /// As last read. Prompts take their text from `brief`.
    pub subject: Subject,
    pub brief: Brief,
    pub approval: Option<Approval>,
    /// Why no run may start until someone approves it.
    pub objection: Option<Objection>,
    pub state: State,
    /// Why a person has the worktree. Meanwhile nothing runs in it or removes it.
    pub hold: Option<String>,
    pub leaving: Option<LeavingRun>,
    pub checkout: Checkout,
    /// The source and repository that its checkout and pull request are on, unless those are the subject's own.
    pub code_home: Option<(String, String)>,
    pub conversation: Option<Conversation>,
    pub review: Option<Review>,
    /// Feedback that no run has answered with a signal yet.
    pub inbox: Vec<Feedback>,
    /// The activity that has had its trust verdict, by [`Place::tag`].
    pub judged: BTreeSet<String>,
    /// In an imported session, what was published earlier has been dealt with.
    pub delivered_before: Option<Timestamp>,
    /// Its imported conversation was not found, so the next prompt has those earlier comments too.
    pub has_lost_history: bool,
    /// Only for a pull request.
    pub head: Option<Head>,
    /// The comment that the present round answers.
    pub woken_by: Option<Anchor>,
    /// The start of what it last asked, until its next run.
    pub question: Option<String>,
    pub shown: Shown,
    pub rescues: Vec<Rescue>,
    pub run_count: u32,
    /// Posted since the latest run began.
    pub reply_count: u32,
    /// Failures since the agent last signalled.
    pub retry_count: u32,
    /// Launches in a row that git's server prevented.
    pub remote_failures: u32,
    /// Runs in a row that the agent's quota or login ended.
    pub agent_outages: u32,
    /// When the last run that signalled was gone, at the latest.
    pub ran_until: Option<Timestamp>,
    /// The present round answers only what the daemon's own account wrote during the last one.
    pub is_answering_itself: bool,
    pub redispatch_count: u32,
    pub redispatch_limit_announced: bool,
    #[serde(default)]
    pub repairs: ByRepair<Attempts>,
    pub gathering: Option<Gathering>,
    /// The state that it left for a repair whose run has not begun.
    pub woken_from: Option<State>,
    /// Since the operator last reset it.
    #[serde(default)]
    pub spent: Spend,
    /// Since its last run began.
    #[serde(default)]
    pub budget_announced: bool,
    #[serde(default)]
    pub blockers: Vec<Blocker>,
    /// Its worktree has had the hook `afterCreate`.
    #[serde(default)]
    pub is_set_up: bool,
    /// An agent's code may have been in its worktree since the daemon last took that back.
    #[serde(default)]
    pub is_lent: bool,
    /// How its worktree was moved since the agent last signalled.
    #[serde(default)]
    pub worktree_news: Vec<String>,
    #[serde(default)]
    pub owed_hooks: Vec<Hook>,
    #[serde(default)]
    pub status_comment: StatusComment,
    /// In a fleet, the member that alone may change it.
    pub machine: Option<String>,
    /// Its machine is about to give it a slot.
    #[serde(default)]
    pub is_claimed: bool,
    /// In a fleet, the latest of what its runs were told and have said, quoted for a prompt.
    #[serde(default)]
    pub history: Vec<String>,
    /// Its conversation was left on another machine, so the next prompt has `history`.
    #[serde(default)]
    pub has_moved: bool,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
}

/// The title and body as they were when the session began, or as someone trusted last edited them. It is empty in an
/// imported session whose text is still to be read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Brief {
    pub title: String,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum State {
    Pending,
    /// It has a slot, and its worktree is being made ready.
    Preparing,
    /// Stored before the shim is spawned, so that no crash can lose track of a run.
    Starting(RunId),
    Running(RunId),
    WaitingForFeedback,
    WaitingForReview,
    Retrying {
        cause: RetryCause,
        detail: String,
        at: Timestamp,
    },
    /// The agent said it is done. One more read looks for feedback that it never saw.
    Finishing,
    Ended(Ending),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RetryCause {
    /// Until the retry, no session starts a run with that agent.
    AgentPaused,
    Orphaned,
    LaunchFailed,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ending {
    pub outcome: Outcome,
    pub reason: String,
    pub at: Timestamp,
    /// The subject has been seen not to match since. Only then does a match start the session again.
    pub released: bool,
    /// Hidden from lists. The record stays while it names a rescue ref or a review, or stops the subject from starting again.
    pub pruned: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    /// By the operator, or by the end of its review.
    Completed,
    /// A pull request's session then starts again on a new head commit.
    CompletedByAgent,
    Unmatched,
    Failed,
    /// It may not be worked on as its rule asks, so trying again would not help.
    Refused,
}

/// A run whose work is over but whose processes may live. It holds its slot and blocks the next run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LeavingRun {
    pub run: RunId,
    pub stop_at: Timestamp,
    pub may_signal: bool,
    /// It is from before a reset, so the session's new budget does not pay for it.
    #[serde(default)]
    pub is_written_off: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conversation {
    pub id: String,
    pub begun: bool,
}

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

/// How far a pull request's head has been followed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub commit: String,
    /// What the worktree has been at since. The forge may report the agent's own push after the worktree is gone.
    pub own_commits: Vec<String>,
}

/// The names that users see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Status {
    WaitingForApproval,
    Pending,
    Dispatching,
    Running,
    WaitingForFeedback,
    WaitingForReview,
    Orphaned,
    Held,
    Completed,
    Failed,
}

/// What must be done outside to make the world match a session.
#[derive(Debug, PartialEq, Eq)]
pub enum Duty<'a> {
    Plan,
    Prepare(&'a Workspace),
    LastLook,
    Hook(Hook),
    /// Takes the worktree back from the agent. A preparation does that too, so it holds up no launch.
    Reclaim(&'a Workspace),
    CleanUp(&'a Workspace),
}

impl Session {
    pub fn new(id: SessionId, key: SessionKey, rule: String, subject: Subject, now: Timestamp) -> Session {
        Session {
            id,
            key,
            rule,
            brief: Brief::of(&subject),
            head: subject.pull.as_ref().map(|pull| Head { commit: pull.head_commit.clone(), own_commits: Vec::new() }),
            hold: None,
            delivered_before: None,
            has_lost_history: false,
            woken_by: None,
            question: None,
            shown: Shown::Nothing,
            reply_count: 0,
            subject,
            state: State::Pending,
            leaving: None,
            checkout: Checkout::None,
            code_home: None,
            conversation: None,
            review: None,
            inbox: Vec::new(),
            judged: BTreeSet::new(),
            rescues: Vec::new(),
            run_count: 0,
            retry_count: 0,
            remote_failures: 0,
            agent_outages: 0,
            ran_until: None,
            is_answering_itself: false,
            approval: None,
            objection: None,
            redispatch_count: 0,
            redispatch_limit_announced: false,
            repairs: ByRepair::default(),
            gathering: None,
            woken_from: None,
            spent: Spend::default(),
            budget_announced: false,
            blockers: Vec::new(),
            is_set_up: false,
            is_lent: false,
            worktree_news: Vec::new(),
            owed_hooks: Vec::new(),
            status_comment: StatusComment::default(),
            machine: None,
            is_claimed: false,
            history: Vec::new(),
            has_moved: false,
            created_at: now,
            updated_at: now,
        }
    }

    pub fn status(&self) -> Status {
        match &self.state {
            _ if self.hold.is_some() => Status::Held,
            State::Pending if self.objection.is_some() => Status::WaitingForApproval,
            State::Pending | State::Retrying { cause: RetryCause::AgentPaused, .. } => Status::Pending,
            State::Preparing | State::Starting(_) => Status::Dispatching,
            State::Running(_) => Status::Running,
            State::WaitingForFeedback => Status::WaitingForFeedback,
            State::WaitingForReview => Status::WaitingForReview,
            State::Retrying { cause: RetryCause::Orphaned, .. } => Status::Orphaned,
            State::Retrying { cause: RetryCause::LaunchFailed, .. } => Status::Failed,
            State::Ended(Ending { outcome: Outcome::Failed | Outcome::Refused, .. }) => Status::Failed,
            State::Finishing | State::Ended(_) => Status::Completed,
        }
    }

    pub fn ending(&self) -> Option<&Ending> {
        match &self.state {
            State::Ended(ending) => Some(ending),
            _ => None,
        }
    }

    pub fn is_pruned(&self) -> bool {
        self.ending().is_some_and(|ending| ending.pruned)
    }

    /// Nothing is left that the record is needed for.
    pub fn can_be_forgotten(&self) -> bool {
        let may_have_open_review = self.review.is_some() && self.checkout != Checkout::None;
        self.ending().is_some_and(|ending| ending.pruned && ending.released)
            && self.rescues.is_empty()
            && !may_have_open_review
    }

    /// The run that may still have processes.
    pub fn live_run(&self) -> Option<&RunId> {
        self.working_run().or(self.leaving.as_ref().map(|leaving| &leaving.run))
    }

    pub fn working_run(&self) -> Option<&RunId> {
        match &self.state {
            State::Starting(run) | State::Running(run) => Some(run),
            _ => None,
        }
    }

    pub fn latest_run(&self) -> Option<RunId> {
        (self.run_count > 0).then(|| RunId::of(&self.id, self.run_count))
    }

    pub fn holds_slot(&self) -> bool {
        self.state == State::Preparing || self.live_run().is_some()
    }

    pub fn has_begun(&self) -> bool {
        self.conversation.as_ref().is_some_and(|conversation| conversation.begun)
    }

    pub fn pull_request_id(&self) -> Option<&str> {
        match &self.review {
            Some(Review::PullRequest { id, .. }) => Some(id),
            _ => None,
        }
    }

    /// The source and the repository.
    pub fn code(&self) -> (&str, &str) {
        self.code_home.as_ref().map_or((&self.key.source, &self.key.repo), |(source, repo)| (source, repo))
    }

    /// The run's requests still count.
    pub fn listens_to(&self, run: &RunId) -> bool {
        self.working_run() == Some(run)
            || self.leaving.as_ref().is_some_and(|leaving| leaving.may_signal && leaving.run == *run)
    }

    /// Where the subject's own conversation is.
    pub fn place(&self) -> Place {
        if self.subject.pull.is_some() { Place::PullRequest(self.key.id.clone()) } else { Place::Issue }
    }

    /// The one that it reported, or else the one that it is about.
    pub fn any_pull_request_id(&self) -> Option<&str> {
        self.pull_request_id().or(self.subject.pull.as_ref().map(|_| self.key.id.as_str()))
    }

    /// Whether this ended session needs a closer look, given that `subject` matches a rule.
    pub fn may_start_again(&self, subject: &Subject) -> bool {
        let has_moved = |pull: &crate::Pull| self.head.as_ref().is_none_or(|head| head.commit != pull.head_commit);
        self.ending().is_some_and(|ending| {
            ending.released
                || (ending.outcome == Outcome::CompletedByAgent && subject.pull.as_ref().is_some_and(has_moved))
        })
    }

    pub fn duty(&self) -> Option<Duty<'_>> {
        let reclaim = self.checkout.on_disk().filter(|_| self.is_lent).map(Duty::Reclaim);
        match (&self.state, &self.checkout) {
            _ if self.live_run().is_some() => None,
            _ if self.hold.is_some() => reclaim,
            _ if let Some(hook) = self.owed_hooks.first() => Some(Duty::Hook(*hook)),
            (_, Checkout::Discarded { workspace, .. }) => Some(Duty::CleanUp(workspace)),
            (State::Preparing, Checkout::InUse(workspace)) => Some(Duty::Prepare(workspace)),
            (State::Preparing, _) => Some(Duty::Plan),
            (State::Finishing, _) => Some(Duty::LastLook),
            _ => reclaim,
        }
    }

    /// Whether a duty must be done before it launches or is pruned.
    pub fn has_blocking_duty(&self) -> bool {
        self.duty().is_some_and(|duty| !matches!(duty, Duty::Reclaim(_)))
    }
}

impl RunId {
    pub fn of(session: &SessionId, number: u32) -> RunId {
        RunId(format!("{}.{number}", session.0))
    }

    /// The runs of its session before it, the latest first.
    pub fn earlier(&self) -> impl Iterator<Item = RunId> {
        let (session, number) = self.0.rsplit_once('.').unwrap_or_default();
        (1..number.parse().unwrap_or(0u32)).rev().map(move |number| RunId(format!("{session}.{number}")))
    }

    pub fn session(&self) -> SessionId {
        SessionId(self.0.rsplit_once('.').unwrap_or_default().0.into())
    }

    pub fn is_of(&self, session: &SessionId) -> bool {
        self.0.rsplit_once('.').is_some_and(|(id, _)| id == session.0)
    }
}

impl Brief {
    pub fn of(subject: &Subject) -> Brief {
        Brief { title: subject.title.clone(), body: subject.body.clone() }
    }
}

impl Status {
    pub const ALL: [Status; 10] = [
        Status::WaitingForApproval,
        Status::Pending,
        Status::Dispatching,
        Status::Running,
        Status::WaitingForFeedback,
        Status::WaitingForReview,
        Status::Orphaned,
        Status::Held,
        Status::Completed,
        Status::Failed,
    ];
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
