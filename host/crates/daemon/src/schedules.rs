//! Opens the issues of the rules' schedules. The machine that polls a repository does so, and stores each step before
//! it takes the next.

use std::collections::BTreeMap;
use std::time::Duration;

use copilotd_core::ports::SourceResult;
use copilotd_core::text::checksum;
use copilotd_core::{Rule, Schedule, Session, Timestamp};
use copilotd_store::{Result, ScheduleRecord, TurnStage};
use tracing::Span;

use crate::context::{DaemonOperation, JobResult, LoopContext, RepoKey};
use crate::retry::RetryTimer;
use crate::{Poller, effects};

/// The record of a schedule that has left the config is kept this long, since another machine may still have it.
const UNUSED_LIFE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

#[derive(Default)]
pub struct IssueSchedules {
    /// By name.
    all: BTreeMap<String, RepoSchedule>,
    /// False if the config or the stored records may have changed.
    is_loaded: bool,
}

/// One rule's schedule in one repository.
struct RepoSchedule {
    rule: String,
    key: RepoKey,
    repo: String,
    schedule: Schedule,
    record: Option<ScheduleRecord>,
    /// When the turn after `record` comes.
    next_at: Option<Timestamp>,
    is_working: bool,
    retry: RetryTimer,
}

pub struct ScheduleResult {
    name: String,
    /// The record that the job began with.
    from: ScheduleRecord,
    stage: SourceResult<TurnStage>,
}

impl IssueSchedules {
    pub fn reset(&mut self) {
        self.is_loaded = false;
    }

    pub async fn start_due(&mut self, cx: &mut LoopContext, poller: &Poller) -> Result<()> {
        if !self.is_loaded {
            self.load(cx).await?;
        }
        for (name, it) in self.all.iter_mut().filter(|(_, it)| !it.is_working && poller.polls(&it.key)) {
            if it.retry.retry_at.is_some_and(|at| cx.options.once || !cx.is_due(at)) {
                continue;
            }
            if let Some(new) = it.next_record(cx) {
                self.is_loaded &= it.store(cx, name, it.record.clone(), new).await?;
            } else if let Some(from) = it.record.clone().filter(|_| it.has_work(cx)) {
                it.start(cx, name.clone(), from);
            }
        }
        Ok(())
    }

    pub async fn finish(
        &mut self,
        cx: &mut LoopContext,
        ScheduleResult { name, from, stage }: ScheduleResult,
    ) -> Result<()> {
        let Some(it) = self.all.get_mut(&name) else { return Ok(()) };
        it.is_working = false;
        it.retry.note(stage.as_ref().err(), cx.pace(&it.key.source).interval() * 4, cx.now);
        let operation = DaemonOperation::Scheduling(it.rule.clone(), it.repo.clone());
        cx.troubles.set(operation, stage.as_ref().err().map(ToString::to_string), cx.now);
        let Ok(stage) = stage else { return Ok(()) };
        if it.store(cx, &name, Some(from.clone()), ScheduleRecord { stage: stage.clone(), ..from }).await? {
            return Ok(());
        }
        self.is_loaded = false;
        // A machine that was frozen past its lease may have opened an issue for a turn that another has taken.
        let taken = cx.env.store.schedules().await?.remove(&name).map(|record| record.stage);
        if let TurnStage::Opened(id) = stage
            && !matches!(&taken, Some(TurnStage::Opened(used) | TurnStage::Triggered(used)) if *used == id)
        {
            let (setup, source, repo) = (cx.setup.clone(), it.key.source.clone(), it.repo.clone());
            let closing = async move { setup.issue_creation(&source)?.close(&repo, &id).await };
            cx.jobs.spawn(Span::none(), closing, |_| JobResult::None);
        }
        Ok(())
    }

    async fn load(&mut self, cx: &mut LoopContext) -> Result<()> {
        let (mut stored, before) = (cx.env.store.schedules().await?, std::mem::take(&mut self.all));
        let scheduled = cx.setup.policy.rules.iter().filter_map(|rule| Some((rule, rule.schedule.as_ref()?)));
        for (Rule { name: rule, source, repos, .. }, issue) in scheduled {
            for repo in repos {
                let name = format!("{rule}:{source}:{repo}").to_lowercase();
                let mut it = RepoSchedule {
                    rule: rule.clone(),
                    key: RepoKey::new((source, repo)),
                    repo: repo.clone(),
                    schedule: issue.schedule.clone(),
                    record: None,
                    next_at: None,
                    is_working: before.get(&name).is_some_and(|it| it.is_working),
                    retry: RetryTimer::default(),
                };
                stored.remove(&name).into_iter().for_each(|record| it.set_record(record, cx.now));
                self.all.insert(name, it);
            }
        }
        for (name, _) in stored.iter().filter(|(_, record)| cx.now.since(record.turn_at) > UNUSED_LIFE) {
            cx.env.store.delete_schedule(name).await?;
        }
        cx.troubles.forget(|operation| matches!(operation, DaemonOperation::Scheduling(..)));
        self.is_loaded = true;
        Ok(())
    }
}

impl RepoSchedule {
    /// The step that needs no request, if one is due.
    fn next_record(&self, cx: &mut LoopContext) -> Option<ScheduleRecord> {
        let with = |stage, now| Some(ScheduleRecord { schedule: self.schedule.clone(), turn_at: now, stage });
        let Some(ScheduleRecord { schedule, stage, .. }) = &self.record else { return with(TurnStage::Idle, cx.now) };
        if self.has_work(cx) {
            return None;
        }
        if *schedule != self.schedule {
            return with(stage.clone(), cx.now);
        }
        if !self.next_at.is_some_and(|at| cx.is_due(at)) {
            return None;
        }
        match (stage, self.session(cx)) {
            (_, Some(last)) if last.had_nothing_to_do() => None,
            (_, Some(last)) if last.ending().is_none() => {
                tracing::info!("the schedule of `{}` skips a turn, since {} is still live", self.rule, last.key);
                with(stage.clone(), cx.now)
            }
            (TurnStage::Triggered(id), None) => with(TurnStage::Due { previous: Some(id.clone()) }, cx.now),
            _ => with(TurnStage::Due { previous: None }, cx.now),
        }
    }

    fn has_work(&self, cx: &LoopContext) -> bool {
        let is_begun = |record: &ScheduleRecord| matches!(record.stage, TurnStage::Due { .. } | TurnStage::Opened(_));
        // The agent's last words are posted before its issue is closed.
        let is_to_close = |it: &Session| it.had_nothing_to_do() && !cx.sessions.has_unposted_comments(&it.id);
        self.record.as_ref().is_some_and(is_begun) || self.session(cx).is_some_and(is_to_close)
    }

    /// The session of the latest turn.
    fn session<'a>(&self, cx: &'a LoopContext) -> Option<&'a Session> {
        let TurnStage::Triggered(id) = &self.record.as_ref()?.stage else { return None };
        cx.sessions.get(cx.sessions.index.by_subject(&self.key, &id.to_lowercase())?)
    }

    fn start(&mut self, cx: &mut LoopContext, name: String, from: ScheduleRecord) {
        let (setup, rule, repo, stage) = (cx.setup.clone(), self.rule.clone(), self.repo.clone(), from.stage.clone());
        let dedupe_key = format!("schedule-{}-{}.", checksum(&name), from.turn_at.0);
        let job = async move { effects::advance_turn(&setup, &rule, &repo, stage, &dedupe_key).await };
        cx.jobs.spawn(Span::none(), job, |stage| JobResult::Schedule(Box::new(ScheduleResult { name, from, stage })));
        self.is_working = true;
    }

    /// Returns false if another machine has taken a step meanwhile.
    async fn store(
        &mut self,
        cx: &mut LoopContext,
        name: &str,
        from: Option<ScheduleRecord>,
        new: ScheduleRecord,
    ) -> Result<bool> {
        let is_stored = cx.env.store.replace_schedule(name, from.as_ref(), &new).await?;
        if is_stored {
            self.set_record(new, cx.now);
        }
        cx.wake_at(cx.now);
        Ok(is_stored)
    }

    fn set_record(&mut self, record: ScheduleRecord, now: Timestamp) {
        (self.next_at, self.record) = (self.schedule.next_turn(record.turn_at, now), Some(record));
    }
}
