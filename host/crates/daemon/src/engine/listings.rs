//! The backstop that lists a repository. It takes a page at a time, beside the probes, so a large one holds up nothing.

use std::collections::BTreeSet;
use std::time::Duration;

use copilotd_core::ports::{SourceError, SourceResult};
use copilotd_core::{SessionId, Timestamp};
use copilotd_store::{Position, Result, Trouble};

use super::watch::{Watch, WatchKey};
use super::{Engine, Polling};
use crate::backoff::Backoff;
use crate::describe;
use crate::gather::{Bookmark, Polled, list_page};

const SHORTEST_BACKOFF: Duration = Duration::from_secs(30);

pub type ListedPage = SourceResult<(Polled, Option<Bookmark>)>;

#[derive(Default)]
pub struct Listing {
    pub is_reading: bool,
    walk: Option<Walk>,
    backoff: Backoff,
}

struct Walk {
    next: Bookmark,
    /// The sessions that it began with, and has not come across yet.
    unseen: BTreeSet<SessionId>,
    undecided: Option<SourceError>,
}

impl Watch {
    /// `None` while a page is being read, or a poll has yet to succeed.
    pub fn next_page_due(&self) -> Option<Timestamp> {
        let is_ready = self.is_healthy && !self.has_new_conditions() && !self.listing.is_reading;
        is_ready.then(|| self.listing_due().max(self.listing.backoff.until().unwrap_or_default()))
    }
}

impl Engine {
    pub(super) fn start_page(&mut self, key: WatchKey) {
        let Some(Watch { repo, listing, .. }) = self.watches.get_mut(&key) else { return };
        let begin =
            || Walk { next: Bookmark::default(), unseen: self.index.all_in(&key).cloned().collect(), undecided: None };
        let (repo, bookmark) = (repo.clone(), listing.walk.get_or_insert_with(begin).next.clone());
        listing.is_reading = true;
        self.spawn_polling(|setup| async move {
            let page = list_page(&setup, &key.0, &repo, bookmark).await;
            Polling::Page(key, page)
        });
    }

    pub(super) async fn page_listed(&mut self, key: WatchKey, page: ListedPage) -> Result<()> {
        let Some(watch) = self.watches.get_mut(&key) else { return Ok(()) };
        let (about, now) = (format!("{} {}:{}", Trouble::LISTING, key.0, watch.repo), self.now);
        watch.listing.is_reading = false;
        let Some(mut walk) = watch.listing.walk.take() else { return Ok(()) };
        let (mut polled, next) = match page {
            Ok(page) => page,
            // It begins again, since the bookmark may be what is wrong.
            Err(error) => {
                watch.listing.backoff.refused(&error, SHORTEST_BACKOFF, now);
                self.troubles.report(&about, None, describe(&error), now);
                return Ok(());
            }
        };
        for seen in polled.sightings.keys().filter_map(|id| self.index.about(&key, id)) {
            walk.unseen.remove(seen);
        }
        walk.undecided = walk.undecided.or(polled.undecided.take());
        if let Some(next) = next {
            watch.listing.walk = Some(Walk { next, ..walk });
            return self.take_sightings(&key, polled).await;
        }
        if let Some(error) = &walk.undecided {
            watch.listing.backoff.refused(error, SHORTEST_BACKOFF, now);
            self.troubles.report(&about, None, undecided(error), now);
        } else {
            watch.listing.backoff = Backoff::default();
            watch.move_to(Position { listed: Some((watch.conditions.clone(), now)), ..watch.position.clone() });
            self.troubles.clear(&about);
        }
        self.confirm_absence(&key, walk.unseen);
        self.take_sightings(&key, polled).await
    }
}

pub fn undecided(error: &SourceError) -> String {
    format!("a permission or a review decision could not be checked: {}", describe(error))
}
