//! Notices when a person merges a session's branch in the clone, which no source reports.

use std::collections::{BTreeMap, BTreeSet};

use copilotd_core::{SessionId, Timestamp};
use tracing::Span;

use crate::SubjectReader;
use crate::context::{JobResult, LocalBase, LoopContext};

/// A stamp for each base branch, or `None` where the clone could not be read.
pub type BaseStamps = Vec<(LocalBase, Option<String>)>;

#[derive(Default)]
pub struct MergeWatcher {
    /// Each base's last stamp, and the sessions that have been sent to be read since it has had that stamp.
    bases: BTreeMap<LocalBase, (Option<String>, BTreeSet<SessionId>)>,
    is_running: bool,
    next_at: Timestamp,
}

impl MergeWatcher {
    pub fn reset(&mut self) {
        self.next_at = Timestamp::default();
    }

    pub fn start_if_due(&mut self, cx: &mut LoopContext) {
        let first = cx.sessions.index.by_local_base.values().flatten().next();
        let Some(interval) = first.map(|id| cx.interval_of(id)) else { return self.bases.clear() };
        if self.is_running || cx.options.once || !cx.is_due(self.next_at) {
            return;
        }
        (self.is_running, self.next_at) = (true, cx.now + interval * 2);
        let (setup, bases) = (cx.setup.clone(), cx.sessions.index.by_local_base.keys().cloned().collect::<Vec<_>>());
        let stamping = async move {
            let mut stamps = Vec::new();
            for base in bases {
                let stamp = setup.worktrees.branch_stamp(&base.clone, &base.branch).await;
                stamps.push((base, stamp.ok()));
            }
            anyhow::Ok(stamps)
        };
        cx.jobs.spawn(Span::none(), stamping, |stamps| JobResult::BaseStamps(stamps.unwrap_or_default()));
    }

    pub fn finish(&mut self, cx: &mut LoopContext, reader: &mut SubjectReader, stamps: BaseStamps) {
        self.is_running = false;
        let mut earlier = std::mem::take(&mut self.bases);
        for (base, stamp) in stamps {
            let Some(waiting) = cx.sessions.index.by_local_base.get(&base) else { continue };
            let (_, mut read) = earlier.remove(&base).filter(|(known, _)| *known == stamp).unwrap_or_default();
            if read != *waiting {
                let waiting = waiting.clone();
                waiting.difference(&read).for_each(|id| reader.want(cx, id));
                read = waiting;
            }
            self.bases.insert(base, (stamp, read));
        }
    }
}
