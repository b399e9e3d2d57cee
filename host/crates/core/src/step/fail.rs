//! What follows when a launch or a run fails: a retry that counts, or an outage that does not.

use std::time::Duration;

use super::Transition;
use crate::{Fault, FaultOwner, MAX_RETRIES, Outage, RetryCause, SessionOutcome, SessionState};

/// After this, another session may try. The fault may have been only in this session's branch, whatever it looked like.
const MAX_PAUSE_OF_OTHERS: Duration = Duration::from_secs(2 * 60);
/// How long an outage lasts before the subject is told.
const ANNOUNCE_AFTER: Duration = Duration::from_secs(60 * 60);
/// A later end is not believed. A plan's limit can last a week.
const MAX_STATED_WAIT: Duration = Duration::from_secs(8 * 24 * 60 * 60);

impl Transition<'_> {
    pub(super) fn launch_failed(&mut self, fault: Fault) {
        if !matches!(self.session.state, SessionState::Preparing | SessionState::Starting(_)) {
            return;
        }
        self.dismiss_run();
        let fault = Fault { detail: format!("could not start: {fault}"), ..fault };
        match fault.owner {
            FaultOwner::Session => self.spend_retry(RetryCause::LaunchFailed, fault.detail, MAX_RETRIES - 1),
            _ => self.wait_out(fault),
        }
    }

    pub(super) fn spend_retry(&mut self, cause: RetryCause, detail: String, allowed: u32) {
        let failures = &mut self.session.progress.failures;
        failures.outage = None;
        if failures.retries >= allowed {
            return self.give_up(detail);
        }
        failures.retries += 1;
        let wait = self.policy.backoff(failures.retries);
        self.retry_later(cause, detail, wait);
    }

    /// An outage ends no session, so this is repeated for as long as it takes.
    pub(super) fn wait_out(&mut self, Fault { owner, detail, until }: Fault) {
        let (now, earlier) = (self.now, self.session.progress.failures.outage.take());
        let (since, attempts, was_announced) =
            earlier.map_or((now, 1, false), |it| (it.since, it.attempts.saturating_add(1), it.is_announced));
        let stated = until.filter(|until| *until > now).map(|until| until.since(now).min(MAX_STATED_WAIT));
        let wait = stated.unwrap_or(self.policy.outage_backoff(attempts));
        // What a running agent says of its account never depends on the session.
        let is_of_account = owner == FaultOwner::Agent && matches!(self.session.state, SessionState::Running(_));
        let pause = if is_of_account { wait } else { wait.min(MAX_PAUSE_OF_OTHERS) };
        let is_announced = was_announced || now.since(since) + stated.unwrap_or_default() >= ANNOUNCE_AFTER;
        self.session.progress.failures.outage =
            Some(Outage { owner, since, attempts, pauses_others_until: Some(now + pause), is_announced });
        if is_announced && !was_announced {
            let owner = owner.name();
            self.notify(format!("It is paused by a fault of its {owner}:\n{}", crate::text::fenced(&detail)));
            self.comment(format!(
                "I cannot work on this for now, because of a problem with my {owner}. I will go on by myself once it \
                 is mended. Whoever runs copilotd can see the cause."
            ));
        }
        self.retry_later(RetryCause::Outage, detail, wait);
    }

    fn retry_later(&mut self, cause: RetryCause, detail: String, wait: Duration) {
        self.log(detail.clone());
        let retrying = SessionState::Retrying { cause, detail, at: self.now + wait };
        self.enter(retrying, format!("retries in {} s", wait.as_secs()));
    }

    /// The worktree stays, so that a person can pick up where the agent stopped.
    fn give_up(&mut self, detail: String) {
        self.session.progress.failures.retries = MAX_RETRIES;
        self.end(SessionOutcome::Failed, detail);
        self.log("failed: no retries are left");
        self.announce("I could not get further with this, and have stopped trying.");
    }
}
