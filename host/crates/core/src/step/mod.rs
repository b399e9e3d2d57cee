//! The session state machine.

mod approve;
mod fleet;
mod hooks;
mod observe;
mod publish;
mod repair;
mod run;
mod signal;
mod wake;

use std::path::PathBuf;

pub use self::publish::{Publication, Push};
use crate::text::fenced;
use crate::{
    Agent, Checkout, Echo, Ending, Fact, Feedback, Hook, LaunchMode, LeavingRun, Loan, Message, Outcome, Permissions,
    Policy, Post, Rescue, RunId, RunLimits, SandboxPolicy, Session, Spend, State, Timestamp, Workspace,
};

/// What one fact led to. The daemon stores it with the session in one transaction, and only then acts on it.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Step {
    /// For the log and the session's timeline.
    pub reasons: Vec<String>,
    pub comments: Vec<Post>,
    /// For its thread in chat.
    pub notices: Vec<String>,
    pub launch: Option<Launch>,
    /// The request that asked for it stays stored until its outcome is.
    pub publication: Option<Publication>,
    /// To be added to the day's spending.
    pub spent: Spend,
    /// The session as it was on the machine that it has left, which still has to clear up.
    pub left_behind: Option<Box<Session>>,
    /// Why a request had no effect.
    pub refusal: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub run: RunId,
    pub purpose: Purpose,
    pub conversation: String,
    /// For a conversation that does not exist yet.
    pub name: Option<String>,
    pub worktree: PathBuf,
    pub prompt: String,
    pub agent: Agent,
    pub mode: LaunchMode,
    pub model: Option<String>,
    pub permissions: Permissions,
    pub limits: RunLimits,
    pub sandbox: SandboxPolicy,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Purpose {
    Session {
        key: String,
        /// The repository that has the code.
        repo: String,
        workspace: Box<Workspace>,
        loan: Loan,
    },
    Control,
}

impl Launch {
    pub fn workspace(&self) -> Option<&Workspace> {
        match &self.purpose {
            Purpose::Session { workspace, .. } => Some(workspace),
            Purpose::Control => None,
        }
    }

    /// Its files come from a fork.
    pub fn is_foreign(&self) -> bool {
        self.workspace().is_some_and(|workspace| workspace.is_foreign)
    }
}

pub fn step(session: &mut Session, fact: Fact, policy: &Policy, now: Timestamp) -> Step {
    let mut machine = Machine { session, policy, now, step: Step::default() };
    match fact {
        Fact::TimePassed => {}
        Fact::Interrupted => machine.interrupted(),
        Fact::Observed(observation) => machine.observed(*observation),
        Fact::SubjectGone { reason } => machine.stopped_matching(reason),
        Fact::Claimed => machine.claimed(),
        Fact::Unclaimed => machine.session.is_claimed = false,
        Fact::Moved { why, new_conversation } => machine.moved(why, new_conversation),
        Fact::Admitted => machine.admitted(),
        Fact::Planned(workspace) => machine.planned(workspace),
        Fact::PlanRefused { reason } => machine.plan_refused(reason),
        Fact::WorktreeChanged { is_new, news } => machine.worktree_changed(is_new, news),
        Fact::Prepared(preparation) => machine.prepared(preparation),
        Fact::LaunchFailed { detail } => machine.launch_failed(detail),
        Fact::RemoteFailed { detail } => machine.remote_failed(detail),
        Fact::RunStarted(run) => machine.run_started(run),
        Fact::RunEnded(run, end, spend) => machine.run_ended(&run, end, spend),
        Fact::OverBudget(shortfall) => machine.over_budget(shortfall),
        Fact::HookRan { hook, failure } => machine.hook_ran(hook, failure),
        Fact::StatusPosted(comment) => machine.session.status_comment = comment,
        Fact::Signalled { from, signal, sent_at } => machine.signalled(from.as_ref(), signal, sent_at),
        Fact::PublicationAsked { from, publication } => machine.publication_asked(from.as_ref(), publication),
        Fact::Pushed(push) => machine.pushed(push),
        Fact::Reclaimed { remarks } => machine.reclaimed(remarks),
        Fact::RefusedUnheard { from, reason, was_its_last } => machine.refused_unheard(&from, reason, was_its_last),
        Fact::Told { id, author, text } => machine.told(&id, author, text),
        Fact::Reset => machine.reset(),
        Fact::Approved(approval) => machine.approved_by_operator(approval),
        Fact::RescuesExpired(rescues) => machine.rescues_expired(&rescues),
        Fact::Held => machine.held(),
        Fact::Released => machine.released(),
        Fact::Reacted(shown) => machine.session.shown = shown,
        Fact::CleanedUp(rescues) => machine.cleaned_up(rescues),
    }
    machine.advance();
    if !machine.step.reasons.is_empty() {
        machine.session.updated_at = now;
    }
    machine.step
}

impl Session {
    pub fn expired_rescues(&self, policy: &Policy, now: Timestamp) -> Vec<Rescue> {
        self.rescue_expiries(policy).filter(|(_, expiry)| *expiry <= now).map(|(rescue, _)| rescue.clone()).collect()
    }

    /// A session that is not over may still need them.
    pub fn rescue_expiries(&self, policy: &Policy) -> impl Iterator<Item = (&Rescue, Timestamp)> {
        let life = policy.keep_rescues_for.filter(|_| self.ending().is_some() && self.hold.is_none());
        self.rescues.iter().filter_map(move |rescue| Some((rescue, rescue.saved_at + life?)))
    }

    /// When [`Fact::TimePassed`] will next change this session.
    pub fn next_deadline(&self, policy: &Policy) -> Option<Timestamp> {
        match &self.state {
            _ if self.hold.is_some() => None,
            State::Retrying { at, .. } => Some(*at),
            State::WaitingForFeedback | State::WaitingForReview => self.gathering.map(|gathering| gathering.until),
            State::Ended(ending) if !ending.pruned && self.leaving.is_none() && !self.has_blocking_duty() => {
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

    fn cleaned_up(&mut self, rescues: Vec<Rescue>) {
        let Checkout::Discarded { workspace, reuse_branch } = self.session.checkout.clone() else { return };
        self.note_rescues(&rescues);
        self.session.checkout = if reuse_branch { Checkout::Removed(workspace) } else { Checkout::None };
        (self.session.is_set_up, self.session.owed_hooks) = (false, Vec::new());
        self.session.is_lent = false;
        self.session.worktree_news.clear();
        self.because("worktree removed");
    }

    fn reclaimed(&mut self, remarks: Vec<String>) {
        // A launch that began meanwhile lends it again.
        self.session.is_lent = self.session.holds_slot();
        self.step.reasons.extend(remarks);
    }

    fn note_rescues(&mut self, rescues: &[Rescue]) {
        for rescue in rescues {
            if self.session.rescues.iter().all(|known| known.reference != rescue.reference) {
                self.because(format!("saved unpushed work as {}", rescue.reference));
                self.session.rescues.push(Rescue { saved_at: self.now, ..rescue.clone() });
            }
        }
    }

    fn rescues_expired(&mut self, expired: &[Rescue]) {
        self.session.rescues.retain(|rescue| !expired.contains(rescue));
        expired
            .iter()
            .for_each(|rescue| self.because(format!("deleted {}, which was past `keepRescuesDays`", rescue.reference)));
    }

    fn because(&mut self, reason: impl Into<String>) {
        self.step.reasons.push(reason.into());
    }

    fn refuse(&mut self, reason: String) {
        self.step.refusal = Some(reason);
    }

    fn enter(&mut self, state: State, reason: impl Into<String>) {
        self.session.state = state;
        self.because(reason);
    }

    /// Says on the subject that a bound was reached. Details stay off it, since it may be public.
    fn announce(&mut self, what: &str) {
        let key = self.session.key.for_shell();
        self.comment(format!(
            "{what} Whoever runs copilotd can see why with `copilotd session info {key}`, \
             and start again with `copilotd session reset {key}`."
        ));
    }

    fn comment(&mut self, body: String) {
        self.step.comments.push(Post { to: self.session.place().into(), body });
    }

    fn notify(&mut self, notice: String) {
        if self.policy.rule(&self.session.rule).is_some_and(|rule| rule.notifies) {
            self.step.notices.push(notice);
        }
    }

    fn tell_agent(&mut self, message: Message) {
        self.receive(Feedback { message, carried: false, echo: Echo::No }, None);
    }

    fn complete(&mut self, outcome: Outcome, reason: String) {
        self.dismiss_run();
        self.discard_worktree();
        self.end(outcome, reason);
    }

    fn end(&mut self, outcome: Outcome, reason: String) {
        match outcome {
            Outcome::Failed | Outcome::Refused => self.notify(format!("It has failed:\n{}", fenced(&reason))),
            _ if self.session.run_count > 0 => self.notify(format!("It has ended: {reason}.")),
            _ => {}
        }
        let ending = Ending { outcome, reason: reason.clone(), at: self.now, released: false, pruned: false };
        self.enter(State::Ended(ending), reason);
    }

    /// Has the run stopped, and takes no more signals from it. The caller must then leave the running state.
    fn dismiss_run(&mut self) {
        if let Some(run) = self.session.working_run() {
            self.session.leaving =
                Some(LeavingRun { run: run.clone(), stop_at: self.now, may_signal: false, is_written_off: false });
        } else if let Some(leaving) = &mut self.session.leaving {
            leaving.may_signal = false;
        }
    }

    fn discard_worktree(&mut self) {
        if let Checkout::InUse(workspace) = &self.session.checkout {
            self.session.checkout = Checkout::Discarded { workspace: workspace.clone(), reuse_branch: true };
            self.owe_hook(Hook::BeforeRemove);
        }
    }

    /// The next run, if there is one, starts on a new branch.
    fn discard_branch(&mut self) {
        self.discard_worktree();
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
        self.session.delivered_before = None;
        (self.session.history, self.session.has_moved) = Default::default();
    }

    fn start_over(&mut self, reason: &str) {
        if matches!(self.session.checkout, Checkout::None | Checkout::Discarded { reuse_branch: false, .. }) {
            self.session.review = None;
        }
        self.session.woken_by = None;
        self.session.woken_from = None;
        self.session.repairs = Default::default();
        self.session.inbox.retain(|feedback| feedback.message.defect().is_none());
        self.session.retry_count = 0;
        self.session.redispatch_count = 0;
        self.session.is_answering_itself = false;
        self.session.redispatch_limit_announced = false;
        self.enter(State::Pending, reason);
    }
}
