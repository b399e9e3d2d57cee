//! Saves how far each repository has been polled, and each source's health for `status`.

use std::collections::BTreeMap;
use std::time::Duration;

use copilotd_store::{PollPosition, Result, SourceHealth, Store};

use super::repository::PolledRepo;
use crate::context::{LoopContext, RepoKey};
use crate::{Poller, SubjectReader};

const SAVE_INTERVAL: Duration = Duration::from_secs(5);

/// What the last daemon, or another machine, has saved. The default has nothing.
#[derive(Default)]
pub struct SavedPositions {
    positions: Vec<PollPosition>,
    health: Vec<SourceHealth>,
}

impl SavedPositions {
    pub async fn load(store: &Store) -> Result<SavedPositions> {
        Ok(SavedPositions { health: store.source_health().await?, positions: store.positions().await? })
    }

    pub(super) fn apply_to(self, repos: &mut BTreeMap<RepoKey, PolledRepo>) {
        for position in self.positions {
            let key = RepoKey::new((&position.source, &position.repo));
            repos.insert(key, PolledRepo { position, is_position_saved: true, ..PolledRepo::default() });
        }
        for SourceHealth { source, polled_at, .. } in self.health {
            for (repo, at) in polled_at {
                repos.entry(RepoKey::new((&source, &repo))).or_default().polled_at = Some(at);
            }
        }
    }
}

impl Poller {
    pub(crate) async fn save_if_due(&mut self, cx: &mut LoopContext, reader: &SubjectReader) -> Result<()> {
        for source in self.sources.values_mut() {
            let sent = cx.setup.source(&source.name).map_or(0, |source| source.usage().sent);
            source.has_unsaved_health |= std::mem::replace(&mut source.requests_sent, sent) != sent;
            if std::mem::take(&mut source.has_unsaved_first_poll) {
                self.save_at = cx.now;
            }
        }
        if self.sources.values().any(|source| source.has_unsaved_health) && cx.is_due(self.save_at) {
            self.save(cx, reader).await?;
        }
        Ok(())
    }

    /// A cursor is saved only once the reads that it called for are done, so a crash repeats a change and never skips
    /// one.
    pub(crate) async fn save(&mut self, cx: &LoopContext, reader: &SubjectReader) -> Result<()> {
        let (mut positions, mut health) = (Vec::new(), Vec::new());
        for source in self.sources.values_mut() {
            for repo in source.repos.values_mut().filter(|repo| repo.is_ours) {
                repo.unread.retain(|id| reader.is_pending(cx, id));
                let is_done = repo.unread.is_empty() && repo.rechecks.is_empty() && repo.searches.is_empty();
                if !repo.is_position_saved && is_done && !repo.is_polling {
                    // While a repository is busy, a restart must not take its stamp to mean that all has been seen.
                    repo.is_position_saved = repo.busy_until <= cx.now || repo.position.stamp.is_none();
                    let stamp = repo.position.stamp.clone().filter(|_| repo.is_position_saved);
                    positions.push(PollPosition { stamp, ..repo.position.clone() });
                }
            }
            if std::mem::take(&mut source.has_unsaved_health) {
                let polled_at = source.own_repos().filter_map(|(key, repo)| Some((key.repo.clone(), repo.polled_at?)));
                let usage = cx.setup.source(&source.name).map(|source| source.usage()).unwrap_or_default();
                health.push(SourceHealth { source: source.name.clone(), polled_at: polled_at.collect(), usage });
            }
        }
        self.save_at = cx.now + SAVE_INTERVAL;
        cx.env.store.record_polling(cx.setup.policy.fleet.name.as_deref(), &positions, &health).await
    }
}
