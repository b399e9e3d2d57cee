//! Sessions that change machines: taking them over from a machine that is gone, and cleaning up after those that left.

use std::time::Duration;

use copilotd_core::text::checksum;
use copilotd_core::{Fact, Session, SessionId};
use copilotd_store::mailbox::{RequestAction, SessionRequest};
use copilotd_store::{MemberPresence, Result, StrayReport};

use super::FleetMember;
use crate::context::{DaemonOperation, JobResult, LoopContext, log, span_of};
use crate::retry::RetryTimer;
use crate::{SubjectReader, effects};

const FIRST_CLEANUP_RETRY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct StrayCleanup {
    is_running: bool,
    retry: RetryTimer,
}

impl FleetMember {
    /// A session cannot come here while anything from its earlier time on this machine is under way, or on the disk.
    pub fn may_take(&self, cx: &LoopContext, id: &SessionId) -> bool {
        !self.strays.contains_key(id) && !cx.sessions.conflicts.contains(id) && !cx.jobs.has_any(id)
    }

    pub(super) async fn take_over_sessions(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        requests: &[(String, SessionRequest)],
    ) -> Result<()> {
        let mut moves = Vec::new();
        for session in cx.sessions.all().filter(|session| !session.is_here(&cx.setup.policy)) {
            let why = self.reason_to_move(cx, session, requests);
            let is_ours = |_: &&str| self.is_first_in_line_for(&session.id) && self.may_take(cx, &session.id);
            moves.extend(why.filter(is_ours).map(|why| (session.id.clone(), why)));
        }
        for (id, why) in moves {
            if cx.take_ownership(&id, Fact::Moved { why: why.into(), new_conversation: (cx.env.new_id)() }).await? {
                reader.adopt(cx, &id);
            }
        }
        Ok(())
    }

    /// Why the session's machine is to lose it, if so.
    fn reason_to_move(
        &mut self,
        cx: &LoopContext,
        session: &Session,
        requests: &[(String, SessionRequest)],
    ) -> Option<&'static str> {
        let (policy, name) = (&cx.setup.policy, session.owner.machine.as_deref().unwrap_or_default());
        let can_move = session.can_change_machines() && (session.is_covered(policy) || session.ending().is_some());
        let gone_at = match self.member(name) {
            Some(owner) if owner.presence() != MemberPresence::Gone => {
                let is_idle = !session.holds_slot() && session.pending_work().is_none() && session.hold.is_none();
                return (owner.is_draining && is_idle && can_move).then_some("is draining");
            }
            // After an outage of the database, everyone looks gone to whoever is back first.
            Some(_) => self.lease_term_seen_at + policy.fleet.grace.wind_down(),
            None => *self.unknown_since.entry(name.into()).or_insert(cx.now) + policy.fleet.grace.0,
        };
        let is_asked = |action| requests.iter().any(|(_, it)| it.session == session.id && it.action == action);
        let is_free = match session.hold {
            // A person has the worktree, and may still be at work there.
            Some(_) => is_asked(RequestAction::Release),
            None => can_move || is_asked(RequestAction::Reset) || is_asked(RequestAction::Complete),
        };
        (cx.now >= gone_at && is_free).then_some("is gone")
    }

    /// Picks one of the machines with the same rules, so that they need not all try for each session.
    fn is_first_in_line_for(&self, id: &SessionId) -> bool {
        let able = self.members.values().filter(|member| member.takes_work() && self.has_same_rules(member));
        able.max_by_key(|member| checksum(&format!("{} {}", member.name, id.0))).is_some_and(|it| it.name == self.name)
    }

    pub(super) async fn start_stray_cleanups(&mut self, cx: &mut LoopContext, is_stopping: bool) -> Result<()> {
        let strays = cx.env.store.strays(&self.name).await?;
        let problem = strays.iter().find(|(_, stray)| stray.is_err()).map(|(id, _)| {
            format!("the row {} of the table `strays` is damaged; save its worktree's work, and delete the row", id.0)
        });
        cx.troubles.set(DaemonOperation::Other("reading the sessions that moved away"), problem, cx.now);
        for stray in strays.into_iter().filter_map(|(_, stray)| stray.ok()) {
            let cleanup = self.strays.entry(stray.id.clone()).or_default();
            // A stray that still looks like this machine's own has left since the sessions were read.
            let must_wait = is_stopping || cx.jobs.has_any(&stray.id) || cx.owns(&stray.id);
            if must_wait || cleanup.is_running || cleanup.retry.postpone(cx.now) > cx.now {
                continue;
            }
            cleanup.is_running = true;
            let (span, setup, runner, copy) = (span_of(&stray), cx.setup.clone(), cx.env.runner.clone(), stray.clone());
            let job = async move { effects::clean_up_stray(&setup, &*runner, &copy).await };
            cx.jobs.spawn(span, job, |result| JobResult::Stray(Box::new(stray), result));
        }
        Ok(())
    }

    pub(crate) async fn stray_cleaned(
        &mut self,
        cx: &mut LoopContext,
        stray: Session,
        result: anyhow::Result<StrayReport>,
    ) -> Result<()> {
        let operation = DaemonOperation::Session("clearing up after", stray.id.clone(), stray.key.to_string());
        cx.troubles.set(operation, result.as_ref().err().map(|error| format!("{error:#}")), cx.now);
        let Ok(report) = result else {
            let cleanup = self.strays.entry(stray.id).or_default();
            cleanup.is_running = false;
            cleanup.retry.failed(FIRST_CLEANUP_RETRY, cx.now);
            return Ok(());
        };
        cx.env.store.settle_stray(&stray, &report, cx.now).await?;
        log(&stray, &[report.rescues, report.remarks].concat());
        self.strays.remove(&stray.id);
        cx.agenda.add_queue();
        Ok(())
    }
}
