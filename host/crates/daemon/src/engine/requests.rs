//! Takes requests from the mailbox, in order for each session, and stores a verdict on each.

use std::time::Duration;

use copilotd_core::text::redacted;
use copilotd_core::{Fact, Publication, SessionId, Signal, Step};
use copilotd_store::mailbox::{Action, Request};
use copilotd_store::{Decision, Result};

use super::{Done, Engine, Job, LONGEST_SLEEP, Tracked};
use crate::gather::{Unchecked, check_signal, publish};

/// A verdict this close to the end of a command's wait may come too late for it.
const HEARING_MARGIN: Duration = Duration::from_secs(1);

impl Engine {
    pub(super) async fn take_requests(&mut self) -> Result<()> {
        if self.now < self.mail_due {
            return Ok(());
        }
        let (waiting, mut unreadable) = (self.machine.mailbox.waiting()?, None);
        // One that cannot be taken yet is looked at in every turn.
        self.mail_due = if waiting.is_empty() { self.now + LONGEST_SLEEP } else { self.now };
        for request_id in waiting {
            match self.machine.mailbox.read(&request_id) {
                Ok(request) => self.take_request(request_id, request).await?,
                Err(error) => unreadable = Some((self.machine.mailbox.file(&request_id), error)),
            }
        }
        for (request_id, request) in
            self.fleet.as_mut().map(|fleet| std::mem::take(&mut fleet.requests)).unwrap_or_default()
        {
            if self.is_to_decide(&request.session) {
                self.take_request(request_id, request).await?;
            }
        }
        let problem = unreadable.map(|(file, error)| format!("{}: {error}; repair or delete it", file.display()));
        match problem {
            Some(problem) => self.troubles.report("reading a request", None, problem, self.now),
            None => self.troubles.clear("reading a request"),
        }
        Ok(())
    }

    async fn take_request(&mut self, request_id: String, mut request: Request) -> Result<()> {
        let id = request.session.clone();
        for text in request.action.texts() {
            *text = redacted(text, &self.setup.secrets());
        }
        // A worktree is not handed over or read while git is at work in it.
        let needs_worktree = matches!(
            request.action,
            Action::Hold | Action::Release | Action::Review { .. } | Action::CreatePullRequest { .. }
        );
        let is_in_use = |tracked: &Tracked| needs_worktree && matches!(tracked.job, Some(Job::Prepare | Job::CleanUp));
        // An agent can make its own push slow, and that must not keep the operator from stopping it.
        let goes_first =
            request.from.is_none() && matches!(request.action, Action::Hold | Action::Reset | Action::Complete);
        let must_wait = |tracked: &Tracked| (tracked.is_checking_request && !goes_first) || is_in_use(tracked);
        if self.sessions.get(&id).is_some_and(must_wait) {
            return Ok(());
        }
        // The last daemon died between storing its verdict and deleting the file.
        if self.machine.store.decision(&request_id).await?.is_some() {
            return Ok(self.machine.mailbox.remove(&request_id)?);
        }
        if !self.sessions.contains_key(&id) {
            return self.refuse(request_id, request, "the session no longer exists".into()).await;
        }
        if self.is_overtaken(&id) {
            return Ok(());
        }
        if !self.owns(&id) {
            let decision = Decision { request_id, refusal: Some("the session has moved to another machine".into()) };
            self.machine.store.decide(&decision, self.now).await?;
            return Ok(self.machine.mailbox.remove(&decision.request_id)?);
        }
        let signal = |signal| signalled(&request, signal);
        let fact = match request.action.clone() {
            Action::Comment { message } => signal(Signal::Comment(message)),
            Action::Complete => signal(Signal::Complete),
            Action::Tell { id, author, text } => Fact::Told { id, author, text },
            Action::Reset => Fact::Reset,
            Action::Approve(approval) => Fact::Approved(approval),
            Action::Hold => Fact::Held,
            Action::Release => Fact::Released,
            Action::Review { pull_request } => {
                return self.check(request_id, request, Unchecked::Review { pull_request });
            }
            Action::Push(push) => return self.publish(request_id, request, Publication::Push(push)).await,
            Action::CreatePullRequest { title, body } => {
                return self.publish(request_id, request, Publication::PullRequest { title, body }).await;
            }
            Action::Reply { message, to } => return self.check(request_id, request, Unchecked::Reply { message, to }),
        };
        self.decide(request_id, &request, fact).await
    }

    fn check(&mut self, request_id: String, request: Request, unchecked: Unchecked) -> Result<()> {
        let id = request.session.clone();
        self.tracked(&id).is_checking_request = true;
        self.spawn(&id, |setup, session| async move {
            let result = check_signal(&setup, &session, unchecked).await.map(|signal| signalled(&request, signal));
            Done::RequestCheck { request_id, request, result }
        });
        Ok(())
    }

    /// The request stays in the mailbox until the outcome is stored, so a crash repeats the effect.
    async fn publish(&mut self, request_id: String, request: Request, publication: Publication) -> Result<()> {
        let (id, mut decided) = (request.session.clone(), (None, None));
        let asked = Fact::PublicationAsked { from: request.from.clone(), publication };
        self.apply_for(&id, asked, |step| {
            decided = (step.publication.clone(), step.refusal.clone());
            None
        })
        .await?;
        match decided {
            (Some(publication), _) if !self.is_overtaken(&id) => {
                self.tracked(&id).is_checking_request = true;
                self.spawn(&id, |setup, session| async move {
                    let result = publish(&setup, &session, publication, |signal| signalled(&request, signal)).await;
                    Done::RequestCheck { request_id, request, result }
                });
                Ok(())
            }
            (_, Some(reason)) => self.refuse(request_id, request, reason).await,
            _ => Ok(()),
        }
    }

    pub(super) async fn request_checked(
        &mut self,
        request_id: String,
        request: Request,
        result: std::result::Result<Fact, String>,
    ) -> Result<()> {
        self.tracked(&request.session).is_checking_request = false;
        match result {
            Ok(fact) => self.decide(request_id, &request, fact).await,
            Err(reason) => self.refuse(request_id, request, reason).await,
        }
    }

    async fn decide(&mut self, request_id: String, request: &Request, fact: Fact) -> Result<()> {
        let verdict = |step: &Step| Some(Decision { request_id: request_id.clone(), refusal: step.refusal.clone() });
        self.apply_for(&request.session, fact, verdict).await?;
        // Something may have been written in the same second, or on a pull request that was not followed yet.
        self.tracked(&request.session).reading.saw_change();
        self.finish_request(&request_id, &request.session)
    }

    /// A write that was overtaken has stored no verdict.
    fn finish_request(&self, request_id: &str, session: &SessionId) -> Result<()> {
        if self.is_overtaken(session) { Ok(()) } else { Ok(self.machine.mailbox.remove(request_id)?) }
    }

    async fn refuse(&mut self, request_id: String, request: Request, reason: String) -> Result<()> {
        let reason = redacted(&reason, &self.setup.secrets());
        let decision = Decision { request_id: request_id.clone(), refusal: Some(reason.clone()) };
        let is_unheard = self.now + HEARING_MARGIN > request.awaited_until;
        match request.from {
            Some(from) if is_unheard && self.sessions.contains_key(&request.session) => {
                let was_its_last = matches!(request.action, Action::Review { .. } | Action::CreatePullRequest { .. });
                self.apply_for(&request.session, Fact::RefusedUnheard { from, reason, was_its_last }, |_| {
                    Some(decision)
                })
                .await?;
            }
            _ => self.machine.store.decide(&decision, self.now).await?,
        }
        self.finish_request(&request_id, &request.session)
    }
}

fn signalled(request: &Request, signal: Signal) -> Fact {
    Fact::Signalled { from: request.from.clone(), signal, sent_at: request.sent_at }
}
