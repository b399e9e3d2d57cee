//! The backstop that lists a repository. It takes a page at a time, beside the probes, so a large one holds up nothing.

use std::collections::BTreeSet;
use std::time::Duration;

use copilotd_core::ports::{SourceError, SourceResult};
use copilotd_core::{SessionId, Timestamp};
use copilotd_store::{PollPosition, Result};

use super::repository::PolledRepo;
use super::sightings::would_miss;
use super::{Answer, SourcePoller};
use crate::SubjectReader;
use crate::context::{DaemonOperation, LoopContext, RepoKey};
use crate::observe::{PageCursor, PollFindings, RepoReader};
use crate::retry::RetryTimer;

const FIRST_RETRY: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct RepoListing {
    pub is_reading: bool,
    progress: Option<ListingProgress>,
    retry: RetryTimer,
}

#[derive(Default)]
struct ListingProgress {
    next: PageCursor,
    /// The sessions that existed when the listing began, and that it has not come across yet.
    unseen: BTreeSet<SessionId>,
    undecided: Option<SourceError>,
}

impl PolledRepo {
    /// `None` while a page is being read, or a poll has yet to succeed.
    pub fn next_page_due_at(&self) -> Option<Timestamp> {
        let is_ready = self.is_healthy && !self.has_new_conditions() && !self.listing.is_reading;
        is_ready.then(|| self.listing.retry.postpone(self.listing_due_at()))
    }
}

impl SourcePoller {
    pub(super) fn start_page(&mut self, cx: &mut LoopContext, key: RepoKey) {
        let PolledRepo { name, listing, .. } = self.repo(&key);
        let begin =
            || ListingProgress { unseen: cx.sessions.index.all_in(&key).cloned().collect(), ..Default::default() };
        let (name, cursor) = (name.clone(), listing.progress.get_or_insert_with(begin).next.clone());
        listing.is_reading = true;
        let answer = |page| Answer::Page(key, page);
        self.spawn(cx, answer, async move |setup, source| {
            RepoReader::new(&setup, &source, &name).list_page(cursor).await
        });
    }

    pub(super) async fn page_listed(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        key: RepoKey,
        page: SourceResult<(PollFindings, Option<PageCursor>)>,
    ) -> Result<()> {
        let (repo, now) = (self.repo(&key), cx.now);
        let operation = DaemonOperation::Listing(key.source.clone(), repo.name.clone());
        repo.listing.is_reading = false;
        let Some(mut progress) = repo.listing.progress.take() else { return Ok(()) };
        let (mut found, next) = match page {
            Ok(page) => page,
            // The listing begins again, since the cursor may be what is wrong.
            Err(error) => {
                repo.listing.retry.source_failed(&error, FIRST_RETRY, now);
                cx.troubles.set(operation, Some(error.to_string()), now);
                return Ok(());
            }
        };
        for seen in found.sightings.keys().filter_map(|id| cx.sessions.index.by_subject(&key, id)) {
            progress.unseen.remove(seen);
        }
        progress.undecided = progress.undecided.or(found.undecided.take());
        if let Some(next) = next {
            repo.listing.progress = Some(ListingProgress { next, ..progress });
            return repo.take_findings(cx, reader, &key, found).await;
        }
        cx.troubles.set(operation, progress.undecided.as_ref().map(undecided), now);
        repo.listing.retry.note(progress.undecided.as_ref(), FIRST_RETRY, now);
        if progress.undecided.is_none() {
            repo.move_to(PollPosition { listed: Some((repo.conditions.clone(), now)), ..repo.position.clone() });
        }
        progress.unseen.retain(|id| cx.sessions.get(id).is_some_and(would_miss));
        repo.call_for_reads(cx, reader, progress.unseen);
        repo.take_findings(cx, reader, &key, found).await
    }
}

pub fn undecided(error: &SourceError) -> String {
    format!("a permission or a review decision could not be checked: {error}")
}
