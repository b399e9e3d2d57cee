//! The session state machine.

mod observe;
mod run;
mod signal;

use std::mem;
use std::path::PathBuf;

use crate::{
    Agent, Checkout, Ending, Fact, Feedback, LeavingRun, Message, Outcome, Permissions, Policy, RunId, Session, State,
    Timestamp,
};

/// What one fact led to. The daemon stores it with the session in one transaction, and only then acts on it.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Step {
    /// For the log and the session's timeline.
    pub reasons: Vec<String>,
    /// To be posted on the subject.
    pub comments: Vec<String>,
    pub launch: Option<Launch>,
    /// Why a request had no effect.
    pub refusal: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub run: RunId,
    pub session_key: String,
    pub conversation: String,
    pub worktree: PathBuf,
    pub prompt: String,
    pub agent: Agent,
    pub model: Option<String>,
    pub permissions: Permissions,
}

pub fn step(session: &mut Session, fact: Fact, policy: &Policy, now: Timestamp) -> Step {
    let mut machine = Machine { session, policy, now, step: Step::default() };
    match fact {
        Fact::TimePassed => {}
        Fact::Interrupted => machine.interrupted(),
        Fact::Observed(observation) => machine.observed(*observation),
        Fact::SubjectGone { reason } => machine.stopped_matching(reason),
        Fact::Admitted => machine.admitted(),
        Fact::Planned(workspace) => machine.planned(workspace),
        Fact::Prepared { new_conversation, notes, hand_in } => machine.prepared(new_conversation, &notes, &hand_in),
        Fact::LaunchFailed { detail } => machine.launch_failed(detail),
        Fact::RemoteFailed { detail } => machine.remote_failed(detail),
        Fact::RunStarted(run) => machine.run_started(run),
        Fact::RunEnded(run, end) => machine.run_ended(&run, end),
        Fact::Signalled { from, signal } => machine.signalled(from.as_ref(), signal),
        Fact::RefusedUnheard { from, reason } => machine.refused_unheard(&from, reason),
        Fact::Reset => machine.reset(),
        Fact::CleanedUp(rescues) => machine.cleaned_up(rescues),
    }
    machine.advance();
    if !machine.step.reasons.is_empty() {
        machine.session.updated_at = now;
    }
    machine.step
}

impl Session {
    /// When [`Fact::TimePassed`] will next change this session.
    pub fn next_deadline(&self, policy: &Policy) -> Option<Timestamp> {
        match &self.state {
            State::Retrying { at, .. } => Some(*at),
            State::Ended(ending) if !ending.pruned && self.leaving.is_none() && self.duty().is_none() => {
                Some(ending.at + policy.prune_after)
            }
            _ => None,
        }
    }
}

struct Machine<'a> {
    session: &'a mut Session,
    policy: &'a Policy,
    now: Timestamp,
    step: Step,
}

impl Machine<'_> {
    /// The transitions that need no fact of their own.
    fn advance(&mut self) {
        let due = self.session.next_deadline(self.policy).is_some_and(|deadline| deadline <= self.now);
        match self.session.state {
            State::WaitingForFeedback | State::WaitingForReview => self.wake_on_feedback(),
            State::Retrying { .. } if due => self.enter(State::Pending, "queued for a retry"),
            State::Ended(_) if due => self.prune(),
            _ => {}
        }
    }

    fn wake_on_feedback(&mut self) {
        if self.session.leaving.is_some() || !self.session.inbox.iter().any(Feedback::wakes) {
            return;
        }
        let limit = self.policy.max_redispatches;
        if self.session.redispatch_count < limit {
            self.session.redispatch_count += 1;
            self.session.redispatch_limit_announced = false;
            self.enter(State::Pending, "queued to answer feedback");
        } else if !mem::replace(&mut self.session.redispatch_limit_announced, true) {
            self.because(format!("not woken: it has reached the limit of {limit} rounds of feedback"));
            self.announce(&format!("I have reached my limit of {limit} rounds of feedback, so I am pausing here."));
        }
    }

    fn prune(&mut self) {
        self.discard_worktree();
        if self.session.checkout.on_disk().is_some() {
            return self.because("due for pruning, so its worktree is removed");
        }
        self.forget_conversation();
        if let State::Ended(ending) = &mut self.session.state {
            ending.pruned = true;
        }
        self.because("pruned");
    }

    fn cleaned_up(&mut self, rescues: Vec<crate::Rescue>) {
        let Checkout::Discarded { workspace, reuse_branch } = self.session.checkout.clone() else { return };
        for rescue in rescues {
            if !self.session.rescues.contains(&rescue) {
                self.because(format!("saved unpushed work as {}", rescue.reference));
                self.session.rescues.push(rescue);
            }
        }
        self.session.checkout = if reuse_branch { Checkout::Removed(workspace) } else { Checkout::None };
        self.because("worktree removed");
    }

    fn because(&mut self, reason: impl Into<String>) {
        self.step.reasons.push(reason.into());
    }

    fn enter(&mut self, state: State, reason: impl Into<String>) {
        self.session.state = state;
        self.because(reason);
    }

    /// Says on the subject that a bound was reached. Details stay off it, since it may be public.
    fn announce(&mut self, what: &str) {
        let key = self.session.key.for_shell();
        self.step.comments.push(format!(
            "{what} Whoever runs copilotd can see why with `copilotd session info {key}`, \
             and start again with `copilotd session reset {key}`."
        ));
    }

    fn tell_agent(&mut self, notice: String) {
        self.session.inbox.push(Feedback { message: Message::Notice(notice), carried: false });
    }

    fn complete(&mut self, reason: String) {
        self.dismiss_run();
        self.discard_worktree();
        self.end(Outcome::Completed, reason);
    }

    fn end(&mut self, outcome: Outcome, reason: String) {
        let ending = Ending { outcome, reason: reason.clone(), at: self.now, released: false, pruned: false };
        self.enter(State::Ended(ending), reason);
    }

    /// Has the run stopped, and takes no more signals from it. The caller must then leave the running state.
    fn dismiss_run(&mut self) {
        if let Some(run) = self.session.working_run() {
            self.session.leaving = Some(LeavingRun { run: run.clone(), stop_at: self.now, may_signal: false });
        } else if let Some(leaving) = &mut self.session.leaving {
            leaving.may_signal = false;
        }
    }

    fn discard_worktree(&mut self) {
        if let Checkout::InUse(workspace) = &self.session.checkout {
            self.session.checkout = Checkout::Discarded { workspace: workspace.clone(), reuse_branch: true };
        }
    }

    /// The next run, if there is one, starts on a new branch.
    fn discard_branch(&mut self) {
        self.session.checkout = match self.session.checkout.on_disk() {
            Some(workspace) => Checkout::Discarded { workspace: workspace.clone(), reuse_branch: false },
            None => Checkout::None,
        };
    }

    /// A new conversation has seen nothing, so all trusted comments are gathered for it again.
    fn forget_conversation(&mut self) {
        self.session.conversation = None;
        self.session.inbox.clear();
        self.session.judged.clear();
    }

    fn start_over(&mut self, reason: &str) {
        if matches!(self.session.checkout, Checkout::None | Checkout::Discarded { reuse_branch: false, .. }) {
            self.session.review = None;
        }
        self.session.retry_count = 0;
        self.session.redispatch_count = 0;
        self.session.redispatch_limit_announced = false;
        self.enter(State::Pending, reason);
    }
}
