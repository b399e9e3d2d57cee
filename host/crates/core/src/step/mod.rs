//! The session state machine. [`step`] sends each [`Fact`] to its handler, in the file for that topic.

mod approve;
mod commands;
mod comments;
mod fail;
mod fleet;
mod gate;
mod launch;
mod observe;
mod offer;
mod plan;
mod publish;
mod repair;
mod run;
mod signal;
mod steer;
mod wake;

use std::path::PathBuf;

pub use self::publish::{HandIn, HandInRequest, PublishRequest, PushRequest};
use crate::text::fenced;
use crate::{
    AgentKind, AgentPermissions, Checkout, Conversation, ExitingRun, Fact, Feedback, FeedbackContent, HostTask,
    LaunchMode, NewComment, Notification, NotificationKind, Offer, OutcomeChange, Policy, PullAction, Rescue,
    RescueKind, RunId, RunLimits, SandboxPolicy, Session, SessionEnding, SessionOutcome, SessionProgress, SessionState,
    Spend, Timestamp, Workspace, WorkspaceHook, WorktreeAccess, WorktreeState,
};

/// What one fact led to. The daemon stores it with the session in one transaction, and only then acts on it.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Step {
    /// Why the session changed, for the log and the timeline.
    pub reasons: Vec<String>,
    pub comments: Vec<NewComment>,
    /// Posts for the session's thread in chat.
    pub notices: Vec<String>,
    /// For `notifyCommand`.
    pub notifications: Vec<Notification>,
    pub launch: Option<Launch>,
    /// A push or pull request to make. Its request is kept until the outcome has been stored.
    pub publication: Option<PublishRequest>,
    /// What to do to the session's pull request, in order. The next read asks again for whatever is left undone.
    pub pull_actions: Vec<PullAction>,
    pub outcome: Option<OutcomeChange>,
    /// What to add to the day's spending.
    pub spent: Spend,
    /// True if a run that was charged came to nothing, and is taken off the day's spending again.
    pub refunds_run: bool,
    /// The session as it was on the machine that it has left. That machine still has to clean up.
    pub left_behind: Option<Box<Session>>,
    /// True if the read that was applied is out of date for what the session now is.
    pub wants_read: bool,
    /// Why a request had no effect.
    pub refusal: Option<String>,
}

/// All that the runner needs to start one run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Launch {
    pub run: RunId,
    pub purpose: LaunchTarget,
    pub conversation: String,
    /// The name to give a conversation that does not exist yet.
    pub name: Option<String>,
    pub worktree: PathBuf,
    pub prompt: String,
    /// The attached images that are new to the conversation, relative to the worktree.
    pub images: Vec<String>,
    pub agent: AgentKind,
    pub mode: LaunchMode,
    pub model: Option<String>,
    pub permissions: AgentPermissions,
    pub limits: RunLimits,
    pub sandbox: SandboxPolicy,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LaunchTarget {
    Session {
        key: String,
        /// The repository that has the code.
        repo: String,
        workspace: Box<Workspace>,
        access: WorktreeAccess,
        /// True for the reviewer, which may change nothing and shares no folder with the author.
        is_review: bool,
    },
    Control,
}

impl Launch {
    pub fn workspace(&self) -> Option<&Workspace> {
        if let LaunchTarget::Session { workspace, .. } = &self.purpose { Some(workspace) } else { None }
    }

    /// Whether the worktree's files come from a fork.
    pub fn is_from_fork(&self) -> bool {
        self.workspace().is_some_and(|workspace| workspace.is_from_fork)
    }
}

/// Applies one fact to a session, and returns what is to be stored and done as a result.
pub fn step(session: &mut Session, fact: Fact, policy: &Policy, now: Timestamp) -> Step {
    let is_verifying = |session: &Session| session.state == SessionState::Performing(HostTask::Verify);
    let awaits_verify = is_verifying(session) && !matches!(fact, Fact::Verified(_));
    let mut transition = Transition { session, policy, now, step: Step::default() };
    match fact {
        Fact::TimePassed => {}
        Fact::Interrupted => transition.interrupted(),
        Fact::Observed(observation) => transition.observed(*observation),
        Fact::SubjectGone { reason } => transition.stopped_matching(reason),
        Fact::Claimed => transition.claimed(),
        Fact::Unclaimed => transition.session.owner.is_claimed = false,
        Fact::Moved { why, new_conversation } => transition.moved(why, new_conversation),
        Fact::Admitted => transition.admitted(),
        Fact::Planned(workspace) => transition.planned(workspace),
        Fact::PlanRefused(reason) => transition.plan_refused(reason),
        Fact::WorktreeChanged { is_new, news } => transition.worktree_changed(is_new, news),
        Fact::Prepared(preparation) => transition.prepared(*preparation),
        Fact::Relocated(workspace) => transition.relocated(workspace),
        Fact::LaunchFailed(fault) => transition.launch_failed(fault),
        Fact::RunStarted(run) => transition.run_started(run),
        Fact::RunEnded(run, end, spend) => transition.run_ended(&run, end, spend),
        Fact::OverBudget(exhausted) => transition.over_budget(exhausted),
        Fact::HookRan { hook, failure } => transition.hook_ran(hook, failure),
        Fact::StatusPosted(comment) => transition.session.indicators.status_comment = comment,
        Fact::IssueMoved { stage, remark } => {
            transition.session.progress.moved_for = Some(stage);
            transition.step.reasons.extend(remark);
        }
        Fact::Signalled { from, signal, sent_at } => transition.signalled(from.as_ref(), signal, sent_at),
        Fact::PublicationAsked { from, publication } => transition.publication_asked(from.as_ref(), publication),
        Fact::Pushed(push) => transition.pushed(push),
        Fact::HandedIn { from, hand_in, sent_at } => transition.handed_in(from.as_ref(), hand_in, sent_at),
        Fact::Submitted { from, candidate, sent_at } => transition.submitted(from.as_ref(), candidate, sent_at),
        Fact::Verified(result) => transition.verified(result),
        Fact::Published(hand_in) => transition.published(hand_in),
        Fact::SplitOpened(parts) => transition.split_opened(parts),
        Fact::TaskFailed(task, fault) => transition.task_failed(task, fault),
        Fact::PullActionsDone(done) => transition.pull_actions_done(done),
        Fact::ProposalApproved(id) => transition.proposal_approved_by_operator(&id),
        Fact::Reclaimed { remarks } => transition.reclaimed(remarks),
        Fact::QueuedRequestRefused { from, reason, was_its_last } => {
            transition.refused_unheard(&from, reason, was_its_last)
        }
        Fact::ChatReply { id, author, text } => transition.told(&id, author, text),
        Fact::Said(text) => transition.said(text),
        Fact::FeedbackTaken { run, channel, links, attachments } => {
            transition.feedback_taken(&run, channel, &links, attachments)
        }
        Fact::Reset => transition.reset("the operator"),
        Fact::Approved(approval) => transition.approved_by_operator(approval),
        Fact::RescuesExpired(rescues) => transition.rescues_expired(&rescues),
        Fact::Held => transition.held(),
        Fact::Released => transition.released(),
        Fact::Dismissed => transition.dismissed(),
        Fact::Reacted(shown) => transition.session.indicators.reaction = shown,
        Fact::Acknowledged(added) => transition.session.commands.unacknowledged.retain(|it| *it != added),
        Fact::CleanedUp(rescues) => transition.cleaned_up(rescues),
    }
    transition.advance();
    // A `verify` that is cut short leaves its scratch checkout, which reclaiming removes.
    if awaits_verify && !is_verifying(transition.session) && transition.session.checkout.on_disk().is_some() {
        transition.session.worktree.is_lent = true;
    }
    if !transition.step.reasons.is_empty() {
        transition.session.updated_at = now;
    }
    transition.step
}

impl Session {
    pub fn expired_rescues(&self, policy: &Policy, now: Timestamp) -> Vec<Rescue> {
        self.rescue_expiries(policy).filter(|(_, expiry)| *expiry <= now).map(|(rescue, _)| rescue.clone()).collect()
    }

    /// When each rescue expires. None does before the session has ended, since it may still be needed.
    pub fn rescue_expiries(&self, policy: &Policy) -> impl Iterator<Item = (&Rescue, Timestamp)> {
        let life = policy.keep_rescues_for.filter(|_| self.ending().is_some() && self.hold.is_none());
        self.rescues.iter().filter_map(move |rescue| Some((rescue, rescue.saved_at + life?)))
    }

    /// When [`Fact::TimePassed`] will next change this session.
    pub fn next_deadline(&self, policy: &Policy) -> Option<Timestamp> {
        let is_settled = || self.runs.exiting.is_none() && !self.has_blocking_work();
        match &self.state {
            _ if self.hold.is_some() => None,
            SessionState::Retrying { at, .. } => {
                let pause = self.progress.failures.outage.as_ref().and_then(|outage| outage.pauses_others_until);
                Some(pause.map_or(*at, |until| until.min(*at)))
            }
            state if state.is_waiting() => self.conversation.debounce.map(|debounce| debounce.until),
            SessionState::Ended(ending) if !ending.pruned && is_settled() => Some(ending.at + policy.prune_after),
            _ => None,
        }
    }
}

/// One fact being applied to one session.
struct Transition<'a> {
    session: &'a mut Session,
    policy: &'a Policy,
    now: Timestamp,
    step: Step,
}

impl Transition<'_> {
    /// The transitions that need no fact of their own.
    fn advance(&mut self) {
        let state = &self.session.state;
        if state.is_waiting() || matches!(state, SessionState::Finishing | SessionState::Ended(_)) {
            self.drop_candidate();
            self.session.conversation.planning.proposal.take_if(|proposal| proposal.approved_by.is_some());
        }
        let due = self.session.next_deadline(self.policy).is_some_and(|deadline| deadline <= self.now);
        match self.session.state {
            _ if self.session.state.is_waiting() => self.wake_on_feedback(),
            SessionState::Retrying { at, .. } if due => {
                self.session.progress.failures.outage.iter_mut().for_each(|outage| outage.pauses_others_until = None);
                if at <= self.now {
                    self.enter(SessionState::Pending, "queued for a retry");
                }
            }
            SessionState::Ended(_) if due => self.prune(),
            _ => {}
        }
    }

    fn prune(&mut self) {
        self.discard_worktree();
        if self.session.ending().is_some_and(|ending| ending.outcome == SessionOutcome::ReviewClosed) {
            self.discard_branch();
        }
        if self.session.checkout.on_disk().is_some() {
            return self.log("due for pruning, so its worktree is removed");
        }
        (self.session.conversation, self.session.review_text) = (Conversation::default(), None);
        if let SessionState::Ended(ending) = &mut self.session.state {
            ending.pruned = true;
            ending.released |= self.session.commands.is_only_match;
        }
        self.log("pruned");
    }

    fn cleaned_up(&mut self, rescues: Vec<Rescue>) {
        let Checkout::Discarded { workspace, reuse_branch } = self.session.checkout.clone() else { return };
        self.note_rescues(&rescues);
        self.session.checkout = if reuse_branch { Checkout::Removed(workspace) } else { Checkout::None };
        self.session.worktree = WorktreeState::default();
        self.log("worktree removed");
    }

    fn relocated(&mut self, found: Workspace) {
        let (Checkout::InUse(known) | Checkout::Discarded { workspace: known, .. } | Checkout::Removed(known)) =
            &mut self.session.checkout
        else {
            return;
        };
        let old_clone = std::mem::replace(&mut known.clone, found.clone.clone());
        known.path.clone_from(&found.path);
        let in_old_clone = self.session.rescues.iter_mut().filter(|rescue| rescue.clone == old_clone);
        in_old_clone.for_each(|rescue| rescue.clone.clone_from(&found.clone));
        self.log(format!("its clone is now {}, and its worktree {}", found.clone.display(), found.path.display()));
    }

    fn reclaimed(&mut self, remarks: Vec<String>) {
        // A launch that began meanwhile lends the worktree again.
        self.session.worktree.is_lent =
            self.session.state == SessionState::Preparing || self.session.live_run().is_some();
        self.step.reasons.extend(remarks);
    }

    fn note_rescues(&mut self, rescues: &[Rescue]) {
        for rescue in rescues {
            // A folder can grow, so its entry is replaced.
            let known = self.session.rescues.iter().position(|known| known.reference == rescue.reference);
            if known.is_some_and(|position| {
                rescue.kind == RescueKind::Ref || self.session.rescues[position].bytes == rescue.bytes
            }) {
                continue;
            }
            known.into_iter().for_each(|position| drop(self.session.rescues.remove(position)));
            self.log(match rescue.kind {
                RescueKind::Ref => format!("saved unpushed work as {}", rescue.description()),
                RescueKind::Folder => format!("kept files in {}; delete it to drop them", rescue.description()),
            });
            self.session.rescues.push(Rescue { saved_at: self.now, ..rescue.clone() });
        }
    }

    fn rescues_expired(&mut self, expired: &[Rescue]) {
        self.session.rescues.retain(|rescue| !expired.contains(rescue));
        expired
            .iter()
            .for_each(|rescue| self.log(format!("deleted {}, which was past `keepRescuesDays`", rescue.reference)));
    }

    fn log(&mut self, reason: impl Into<String>) {
        self.step.reasons.push(reason.into());
    }

    fn refuse(&mut self, reason: String) {
        self.step.refusal = Some(reason);
    }

    fn enter(&mut self, state: SessionState, reason: impl Into<String>) {
        self.session.state = state;
        self.log(reason);
    }

    /// Says that the session has stopped listening, on the subject and on its pull request. The details stay out, since
    /// these may be public.
    fn announce(&mut self, what: &str) {
        let body = format!("{what} Whoever runs copilotd can see why. To start me afresh, comment `/copilotd retry`.");
        for location in self.session.comment_locations(self.session.pull_request_id()) {
            self.step.comments.push(NewComment { to: location.into(), body: body.clone() });
        }
    }

    fn comment(&mut self, body: String) {
        self.step.comments.push(NewComment { to: self.session.comment_location().into(), body });
    }

    fn notify(&mut self, notice: String) {
        if self.policy.rule(&self.session.rule).is_some_and(|rule| rule.notifies) {
            self.step.notices.push(notice);
        }
    }

    fn alert(&mut self, kind: NotificationKind, message: String) {
        if !self.policy.notify_command.is_empty() {
            self.step.notifications.push(Notification::about(self.session, kind, &message));
        }
    }

    /// Tells both the chat and `notifyCommand`.
    fn call_for(&mut self, kind: NotificationKind, notice: String) {
        self.alert(kind, notice.clone());
        self.notify(notice);
    }

    fn tell_agent(&mut self, message: FeedbackContent) {
        self.receive(Feedback::new(message), None);
    }

    fn complete(&mut self, outcome: SessionOutcome, reason: String) {
        self.dismiss_run();
        self.discard_worktree();
        self.end(outcome, reason);
    }

    fn end(&mut self, outcome: SessionOutcome, reason: String) {
        use SessionOutcome::{Failed, Merged, Refused, ReviewClosed};
        match outcome {
            Failed | Refused => {
                self.alert(NotificationKind::Failed, format!("It has failed: {reason}"));
                self.notify(format!("It has failed:\n{}", fenced(&reason)));
            }
            Merged => self.call_for(NotificationKind::Merged, format!("It has ended: {reason}.")),
            _ if self.session.runs.count > 0 => self.notify(format!("It has ended: {reason}.")),
            _ => {}
        }
        // A request is used up, unless a person may yet want the session back.
        let released = self.session.commands.is_only_match && !matches!(outcome, Failed | Refused | ReviewClosed);
        let (at, is_announced) = (self.now, outcome == Failed);
        let ending = SessionEnding {
            outcome,
            reason: reason.clone(),
            at,
            released,
            pruned: false,
            is_announced,
            is_dismissed: false,
        };
        self.enter(SessionState::Ended(ending), reason);
    }

    /// Marks the run to be stopped, and refuses its further signals. The caller must then leave the running state.
    fn dismiss_run(&mut self) {
        if let Some(run) = self.session.working_run() {
            self.session.runs.exiting =
                Some(ExitingRun { run: run.clone(), stop_at: self.now, may_signal: false, is_written_off: false });
        } else if let Some(exiting) = &mut self.session.runs.exiting {
            exiting.may_signal = false;
        }
    }

    fn discard_worktree(&mut self) {
        if let Checkout::InUse(workspace) = &self.session.checkout {
            self.session.checkout = Checkout::Discarded { workspace: workspace.clone(), reuse_branch: true };
            self.owe_hook(WorkspaceHook::BeforeRemove);
        }
    }

    /// The next run, if there is one, starts on a new branch.
    fn discard_branch(&mut self) {
        self.session.offer = Offer::default();
        self.discard_worktree();
        self.session.checkout = match self.session.checkout.on_disk() {
            Some(workspace) => Checkout::Discarded { workspace: workspace.clone(), reuse_branch: false },
            None => Checkout::None,
        };
    }

    fn start_over(&mut self, reason: &str) {
        if matches!(self.session.checkout, Checkout::None | Checkout::Discarded { reuse_branch: false, .. }) {
            self.session.review = None;
            self.session.conversation.planning.approved = None;
        }
        self.session.progress = SessionProgress::default();
        self.session.offer.latest.iter_mut().for_each(|latest| latest.round = 0);
        self.session.conversation.inbox.retain(|feedback| feedback.message.defect().is_none());
        self.enter(SessionState::Pending, reason);
    }
}
