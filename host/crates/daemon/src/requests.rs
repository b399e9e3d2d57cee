//! Takes the requests of agents and operators, in order for each session, and stores a verdict on each.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Context;
use copilotd_core::text::redacted;
use copilotd_core::{
    AgentSignal, Fact, Fault, FaultOwner, FeedbackChannel, HandInRequest, NewComment, Proposed, PublishRequest,
    Session, SessionId, Timestamp,
};
use copilotd_store::mailbox::{RequestAction, SessionRequest};
use copilotd_store::{RequestVerdict, Result};

use crate::context::{DaemonOperation, JobKind, LoopContext, SessionResult};
use crate::retry::RetryTimer;
use crate::{DaemonSetup, Poller, SubjectReader, effects, observe};

/// A sender wakes the daemon. Looking this often bounds the harm of a lost wake-up.
const IDLE_INTERVAL: Duration = Duration::from_secs(15);
/// A verdict this close to the end of a command's wait may come too late for that command.
const VERDICT_MARGIN: Duration = Duration::from_secs(1);
/// A hand-in keeps its slot while it waits out a fault. After this long it is refused, and its agent is told.
const MAX_POSTPONEMENT: Duration = Duration::from_secs(60 * 60);

#[derive(Default)]
pub struct RequestHandler {
    look_at: Timestamp,
    /// In a fleet, the operators' requests from the database, with their ids.
    shared: Vec<(String, SessionRequest)>,
    /// Each session's hand-in that has met a fault which is not its own.
    postponed: BTreeMap<SessionId, OpenRequest>,
}

/// A request that has no verdict yet. It stays stored until it has one, so a crash repeats its effect.
#[derive(Clone)]
pub struct OpenRequest {
    id: String,
    request: SessionRequest,
    retry: RetryTimer,
    /// When the request first met a fault.
    failing_since: Option<Timestamp>,
}

impl RequestHandler {
    pub fn look_now(&mut self) {
        self.look_at = Timestamp::default();
    }

    pub fn set_shared(&mut self, cx: &LoopContext, requests: Vec<(String, SessionRequest)>) {
        if requests.iter().any(|(_, request)| is_to_decide(cx, &request.session)) {
            self.look_now();
        }
        self.shared = requests;
    }

    pub async fn take_all(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        poller: &mut Poller,
    ) -> Result<()> {
        if cx.now < self.look_at {
            return Ok(());
        }
        let (waiting, mut problem) = (cx.env.mailbox.waiting()?, None);
        // A request that cannot be taken yet is looked at in every turn.
        self.look_at = if waiting.is_empty() { cx.now + IDLE_INTERVAL } else { cx.now };
        for id in waiting {
            match cx.env.mailbox.read(&id) {
                Ok(request) => self.take(cx, reader, poller, id, request).await?,
                Err(error) => {
                    problem = Some(format!("{}: {error}; repair or delete it", cx.env.mailbox.file(&id).display()));
                }
            }
        }
        for (id, request) in std::mem::take(&mut self.shared) {
            if is_to_decide(cx, &request.session) {
                self.take(cx, reader, poller, id, request).await?;
            }
        }
        cx.troubles.set(DaemonOperation::Other("reading a request"), problem, cx.now);
        Ok(())
    }

    pub fn is_postponed(&self, id: &SessionId) -> bool {
        self.postponed.contains_key(id)
    }

    pub fn forget(&mut self, id: &SessionId) {
        self.postponed.remove(id);
    }

    async fn take(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        poller: &mut Poller,
        id: String,
        request: SessionRequest,
    ) -> Result<()> {
        let session = request.session.clone();
        let mut open = OpenRequest { id, request, retry: RetryTimer::default(), failing_since: None };
        match self.postponed.get(&session) {
            Some(postponed) if postponed.id == open.id => {
                let is_moot =
                    open.request.from.as_ref().is_some_and(|run| !cx.sessions[&session].accepts_requests_from(run));
                if open.must_wait(cx) || !(is_moot || cx.may_try(&session, Some(&postponed.retry))) {
                    return Ok(());
                }
                (open.retry, open.failing_since) = (postponed.retry, postponed.failing_since);
                self.forget(&session);
                if is_moot {
                    cx.set_trouble("handing in", &session, None::<String>);
                }
            }
            Some(_) if open.request.from.is_some() => return Ok(()),
            _ => {}
        }
        open.take(cx, reader, poller).await
    }

    /// Takes the outcome of a request's job.
    pub async fn finish(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        mut open: OpenRequest,
        result: anyhow::Result<Fact>,
    ) -> Result<()> {
        let (id, since) = (open.request.session.clone(), *open.failing_since.get_or_insert(cx.now));
        let may_wait = open.is_hand_in() && open.request.from.is_some() && cx.now.since(since) < MAX_POSTPONEMENT;
        let is_not_own =
            |error: &&anyhow::Error| error.downcast_ref::<Fault>().is_some_and(|it| it.owner != FaultOwner::Session);
        let fault = result.as_ref().err().filter(is_not_own).filter(|_| may_wait);
        cx.set_trouble("handing in", &id, fault.map(|error| redacted(&format!("{error:#}"), &cx.setup.secrets())));
        if fault.is_none() {
            return open.finish(cx, reader, result).await;
        }
        open.retry.failed(cx.interval_of(&id), cx.now);
        self.postponed.insert(id, open);
        self.look_now();
        Ok(())
    }
}

/// Any machine may answer for a session that no longer exists.
fn is_to_decide(cx: &LoopContext, id: &SessionId) -> bool {
    cx.owns(id) || cx.sessions.get(id).is_none()
}

impl OpenRequest {
    async fn take(mut self, cx: &mut LoopContext, reader: &mut SubjectReader, poller: &mut Poller) -> Result<()> {
        let id = &self.request.session.clone();
        for text in self.request.action.texts() {
            *text = redacted(text, &cx.setup.secrets());
        }
        if self.must_wait(cx) {
            return Ok(());
        }
        // The last daemon may have died between storing its verdict and deleting the file.
        if cx.env.store.verdict(&self.id).await?.is_some() {
            return Ok(cx.env.mailbox.remove(&self.id)?);
        }
        if let Some(damaged) = cx.sessions.damaged.get(id).cloned() {
            if self.request.from.is_some() || self.request.action != RequestAction::Reset {
                return self.answer(cx, Some(damaged.advice())).await;
            }
            cx.env.store.archive_damaged(id).await?;
            cx.remove_session(id);
            poller.list_again(&damaged.qualified_key);
            return self.answer(cx, None).await;
        }
        match cx.sessions.get(id) {
            None => return self.answer(cx, Some("the session no longer exists".into())).await,
            Some(_) if cx.sessions.conflicts.contains(id) => return Ok(()),
            Some(_) if cx.owns(id) => {}
            Some(_) => return self.answer(cx, Some("the session has moved to another machine".into())).await,
        }
        let asking = self.request.from.clone().zip(self.feedback_channel()).filter(|_| !self.is_too_late(cx));
        if let Some((run, channel)) =
            asking.filter(|(run, channel)| cx.sessions[id].unread(run, *channel).next().is_some())
        {
            return self.spawn(cx, async move |setup, session, _| {
                let (links, workspace) = (session.links(), session.checkout.on_disk().context("it has no worktree")?);
                let attachments = effects::fetch_attachments(&setup, &session, workspace, &links).await?;
                Ok(Fact::FeedbackTaken { run, channel, links, attachments })
            });
        }
        let fact = match self.request.action.clone() {
            RequestAction::Comment { message } => self.signalled(AgentSignal::Comment(message)),
            RequestAction::Plan { message } => return self.propose(cx, reader, Proposed::plan(&message)).await,
            RequestAction::Split { message } => {
                let source = cx.setup.source(&cx.sessions[id].key.source);
                let split = match source.is_ok_and(|source| source.issue_creation().is_some()) {
                    true => Proposed::split(&message),
                    false => Err("this source cannot open issues; propose the parts in a comment".into()),
                };
                return self.propose(cx, reader, split).await;
            }
            RequestAction::Verdict(verdict) => self.signalled(AgentSignal::Verdict(verdict)),
            RequestAction::ApproveProposal(id) => Fact::ProposalApproved(id),
            RequestAction::Complete => self.signalled(AgentSignal::Complete),
            RequestAction::Tell { id, author, text } => Fact::ChatReply { id, author, text },
            RequestAction::Say { message } => Fact::Said(message),
            RequestAction::TakeFeedback => return self.answer(cx, None).await,
            RequestAction::Reset => Fact::Reset,
            RequestAction::Approve(approval) => Fact::Approved(approval),
            RequestAction::Hold => Fact::Held,
            RequestAction::Release => Fact::Released,
            RequestAction::Dismiss => Fact::Dismissed,
            RequestAction::Review { pull_request } => {
                return self.publish(cx, PublishRequest::HandIn(HandInRequest::Existing(pull_request))).await;
            }
            RequestAction::Reply { message, to } => {
                return self.spawn(cx, async move |setup, session, this| {
                    let to = observe::reply_destination(&setup, &session, to).await?;
                    Ok(this.signalled(AgentSignal::Reply(NewComment { to, body: message })))
                });
            }
            RequestAction::Push(push) => return self.publish(cx, PublishRequest::Push(push)).await,
            RequestAction::CreatePullRequest { title, body } => {
                return self.publish(cx, PublishRequest::HandIn(HandInRequest::Create { title, body })).await;
            }
        };
        self.finish(cx, reader, Ok(fact)).await
    }

    async fn propose(
        self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        proposed: std::result::Result<Proposed, String>,
    ) -> Result<()> {
        let fact = proposed.map(|proposed| self.signalled(AgentSignal::Propose(proposed)));
        self.finish(cx, reader, fact.map_err(anyhow::Error::msg)).await
    }

    fn must_wait(&self, cx: &LoopContext) -> bool {
        use RequestAction::{Complete, CreatePullRequest, Hold, Release, Reset, Review};
        let SessionRequest { session, from, action, .. } = &self.request;
        // A worktree is not handed over or read while git is at work in it.
        let needs_worktree = matches!(action, Hold | Release | Review { .. } | CreatePullRequest { .. });
        // An agent can make its own push slow, and that must not keep the operator from stopping it.
        let goes_first = from.is_none() && matches!(action, Hold | Reset | Complete);
        (!goes_first && cx.jobs.has(session, &[JobKind::Request]))
            || (needs_worktree && cx.jobs.has(session, &[JobKind::Prepare, JobKind::CleanUp]))
    }

    /// Whether the command that sent the request may have stopped waiting.
    fn is_too_late(&self, cx: &LoopContext) -> bool {
        cx.now + VERDICT_MARGIN > self.request.awaited_until
    }

    fn is_hand_in(&self) -> bool {
        matches!(self.request.action, RequestAction::Review { .. } | RequestAction::CreatePullRequest { .. })
    }

    /// How the answer to this request can carry feedback.
    fn feedback_channel(&self) -> Option<FeedbackChannel> {
        let is_hook = self.request.action == RequestAction::TakeFeedback;
        is_hook.then_some(FeedbackChannel::Hook).or(self.is_hand_in().then_some(FeedbackChannel::HandIn))
    }

    fn signalled(&self, signal: AgentSignal) -> Fact {
        Fact::Signalled { from: self.request.from.clone(), signal, sent_at: self.request.sent_at }
    }

    /// Leaves the request open until a job has found out what it amounts to.
    fn spawn<F: Future<Output = anyhow::Result<Fact>> + Send + 'static>(
        self,
        cx: &mut LoopContext,
        job: impl FnOnce(std::sync::Arc<DaemonSetup>, Session, OpenRequest) -> F,
    ) -> Result<()> {
        let (id, this) = (self.request.session.clone(), self.clone());
        let wrap = move |result| SessionResult::Request(Box::new(this), result);
        cx.spawn(&id, JobKind::Request, wrap, |setup, session| job(setup, session, self));
        Ok(())
    }

    async fn publish(self, cx: &mut LoopContext, publication: PublishRequest) -> Result<()> {
        let asked = Fact::PublicationAsked { from: self.request.from.clone(), publication };
        let Some(step) = cx.apply(&self.request.session, asked).await? else { return Ok(()) };
        match (step.publication, step.refusal) {
            (Some(PublishRequest::Push(push)), _) => self.spawn(cx, async move |setup, session, _| {
                effects::push(&setup, &session, &push).await.map(|()| Fact::Pushed(push))
            }),
            (Some(PublishRequest::HandIn(asked)), _) => self.spawn(cx, async move |setup, session, this| {
                let SessionRequest { from, sent_at, .. } = this.request;
                let hand_in = effects::hand_in(&setup, &session, asked, from.is_some()).await?;
                Ok(Fact::HandedIn { from, hand_in, sent_at })
            }),
            (Some(PublishRequest::Submit(asked)), _) => self.spawn(cx, async move |setup, session, this| {
                let SessionRequest { from, sent_at, .. } = this.request;
                Ok(Fact::Submitted { from, candidate: effects::submit(&setup, &session, asked).await?, sent_at })
            }),
            (None, Some(reason)) => self.refuse(cx, reason).await,
            (None, None) => Ok(()),
        }
    }

    /// Applies what the request amounts to. An error is the reason for refusing it.
    async fn finish(
        self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        result: anyhow::Result<Fact>,
    ) -> Result<()> {
        let fact = match result {
            // If nobody would read the answer, the feedback must stay unread.
            _ if self.request.action == RequestAction::TakeFeedback && (result.is_err() || self.is_too_late(cx)) => {
                return self.answer(cx, None).await;
            }
            Ok(Fact::FeedbackTaken { .. }) if self.is_too_late(cx) => {
                return self.refuse(cx, "people had written to you; deal with that, and hand in again".into()).await;
            }
            Ok(fact) => fact,
            Err(reason) => return self.refuse(cx, format!("{reason:#}")).await,
        };
        self.apply(cx, fact, None).await?;
        // A poll can miss a comment from this same second, or one on a pull request that was only just reported.
        reader.note_change(cx, &self.request.session);
        Ok(())
    }

    /// An agent whose command has stopped waiting gets the reason in its next prompt.
    async fn refuse(self, cx: &mut LoopContext, reason: String) -> Result<()> {
        let reason = redacted(&reason, &cx.setup.secrets());
        let from = self.request.from.clone().filter(|_| self.is_too_late(cx));
        let Some(from) = from else { return self.answer(cx, Some(reason)).await };
        let was_its_last = self.is_hand_in()
            || matches!(self.request.action, RequestAction::Plan { .. } | RequestAction::Split { .. });
        self.apply(cx, Fact::QueuedRequestRefused { from, reason: reason.clone(), was_its_last }, Some(reason)).await
    }

    async fn apply(&self, cx: &mut LoopContext, fact: Fact, refusal: Option<String>) -> Result<()> {
        let verdict = Some(RequestVerdict { request_id: self.id.clone(), refusal });
        if cx.apply_request(&self.request.session, fact, verdict).await?.is_some() {
            cx.env.mailbox.remove(&self.id)?;
        }
        Ok(())
    }

    /// Stores a verdict that changes no session.
    async fn answer(&self, cx: &LoopContext, refusal: Option<String>) -> Result<()> {
        cx.env.store.store_verdict(&RequestVerdict { request_id: self.id.clone(), refusal }, cx.now).await?;
        Ok(cx.env.mailbox.remove(&self.id)?)
    }
}
