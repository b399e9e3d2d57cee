//! A webhook is only a hint of where to look. It leads to a direct read of a subject, or to an early poll.

use std::time::Duration;

use copilotd_core::Timestamp;
use copilotd_core::ports::{SourceResult, WebhookHint};
use copilotd_store::Result;

use super::repository::{PollPriority, PolledRepo};
use super::sightings::blocked_by;
use super::{Answer, SourcePoller};
use crate::SubjectReader;
use crate::context::{LoopContext, RepoKey};
use crate::observe::{PollFindings, RepoReader};
use crate::pace::PollPace;

/// With more subjects waiting than this, one poll is cheaper than a read of each.
const MAX_WAITING_HINTS: usize = 3;
const BURST: Duration = Duration::from_secs(60);
/// For this long after a webhook, a feed's or a sweep's news of its repository is likely to be of the same change.
const ECHO_FOR: Duration = Duration::from_secs(60);
/// For this long after a webhook, its repository is expected to send more.
const RELIED_ON_FOR: Duration = Duration::from_secs(24 * 60 * 60);
/// How long a probe of such a repository gives way.
const GIVES_WAY_FOR: Duration = Duration::from_secs(60);

impl PolledRepo {
    /// A feed or a sweep has shown a change.
    pub(super) fn hurry(&mut self, now: Timestamp) {
        let is_echo = self.hinted_at.is_some_and(|at| now < at + ECHO_FOR);
        self.priority = self.priority.min(if is_echo { PollPriority::Echo } else { PollPriority::Urgent });
    }

    /// Until when the next probe leaves the second half of the cap to the work that webhooks start.
    pub(super) fn gives_way_until(&self, now: Timestamp) -> Option<Timestamp> {
        let is_awaited = self.priority == PollPriority::Urgent || !self.is_healthy || !self.rechecks.is_empty();
        self.hinted_at.filter(|at| now < *at + RELIED_ON_FOR && !is_awaited)?;
        Some(self.first_hint_since_poll.or(self.began_at)? + GIVES_WAY_FOR)
    }
}

impl SourcePoller {
    pub(super) fn take_hint(&mut self, cx: &mut LoopContext, reader: &mut SubjectReader, hint: WebhookHint) {
        let key = RepoKey::new((&self.name, &hint.repo));
        let Some(has_room) = self.repos.get(&key).map(|repo| repo.hinted.len() < MAX_WAITING_HINTS) else { return };
        self.repo(&key).hinted_at = Some(cx.now);
        self.repo(&key).first_hint_since_poll.get_or_insert(cx.now);
        let Some(id) = hint.id.filter(|_| has_room && self.pay_for_hint(cx)) else {
            return self.repo(&key).priority = PollPriority::Urgent;
        };
        let (index, lower) = (&cx.sessions.index, id.to_lowercase());
        let own = index.by_subject(&key, &lower).cloned();
        let reviewed = index.pulls_in(&key).filter(|(pull, _)| *pull == lower).map(|(_, id)| id.clone());
        for session in reviewed.chain(own.clone()).chain(blocked_by(cx, &key, |id| id == lower)).collect::<Vec<_>>() {
            reader.note_change(cx, &session);
        }
        match self.repo(&key) {
            repo if repo.is_healthy => repo.hinted.extend(own.is_none().then_some(id)),
            repo => repo.priority = PollPriority::Urgent,
        }
        self.read_hinted(cx, key);
    }

    /// Anyone who can comment can cause webhooks, so their reads have a share of the cap like everything else. Someone
    /// may be waiting, though, so they may use its reserve.
    fn pay_for_hint(&mut self, cx: &LoopContext) -> bool {
        let PollPace::Budgeted(budget) = cx.pace(&self.name) else { return true };
        let is_affordable = self.hint_reads.ready_at <= cx.now && budget.may_spend_on_reads();
        if is_affordable {
            self.hint_reads.charge(1, budget.hints_per_minute(), BURST, cx.now);
        }
        is_affordable
    }

    fn read_hinted(&mut self, cx: &mut LoopContext, key: RepoKey) {
        let repo = self.repo(&key);
        if !repo.is_reading_hinted && !repo.hinted.is_empty() {
            repo.is_reading_hinted = true;
            let (name, ids) = (repo.name.clone(), std::mem::take(&mut repo.hinted));
            let answer = |result| Answer::Hinted(key, result);
            self.spawn(cx, answer, async move |setup, source| {
                RepoReader::new(&setup, &source, &name).read_hinted(ids).await
            });
        }
    }

    pub(super) async fn hints_read(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        key: RepoKey,
        result: SourceResult<PollFindings>,
    ) -> Result<()> {
        let repo = self.repo(&key);
        repo.is_reading_hinted = false;
        match result {
            Ok(found) => repo.take_findings(cx, reader, &key, found).await?,
            Err(_) => repo.priority = PollPriority::Urgent,
        }
        self.read_hinted(cx, key);
        Ok(())
    }
}
