//! The list of sessions in `status` and `session list`.

use std::collections::BTreeMap;
use std::mem::take;

use copilotd_config::Home;
use copilotd_core::{ListGroup, Session, SessionStatus};
use copilotd_store::{DamagedSession, Store};

use super::Queries;
use super::session_view::SessionView;
use crate::{Reporter, Result};

const MAX_FAILURES_SHOWN: usize = 3;

/// Which sessions a list shows.
#[derive(Clone, Copy, PartialEq)]
pub enum SessionFilter {
    /// Those that have not ended, up to this many. The others are only counted.
    Unfinished {
        limit: usize,
    },
    WithStatus(SessionStatus),
    All,
}

/// What a list shows, and what it only counts.
pub struct SessionList {
    /// Oldest first.
    pub shown: Vec<SessionView>,
    /// The latest of the failed sessions that are only counted, latest first.
    pub failures: Vec<SessionView>,
    pub more_unfinished: usize,
    pub completed: usize,
    pub failed: usize,
}

#[derive(Default)]
struct SelectedSessions {
    shown: Vec<Session>,
    failures: Vec<Session>,
    counted: BTreeMap<ListGroup, usize>,
    damaged: Vec<DamagedSession>,
}

impl Queries {
    /// Opens the database, and reads no more sessions than the list needs.
    pub async fn open_with_list(
        home: &Home,
        filter: SessionFilter,
        reporter: &dyn Reporter,
    ) -> Result<(Queries, SessionList)> {
        let mut queries = Queries::open(home).await?;
        let SelectedSessions { shown, failures, counted, damaged } = match filter {
            SessionFilter::Unfinished { limit } if !queries.has_import_due().await? => {
                queries.query(async |store| select_unfinished(store, limit).await).await?
            }
            _ => {
                queries = queries.import_and_read_sessions(reporter).await?;
                SelectedSessions { damaged: queries.damaged.clone(), ..select(take(&mut queries.sessions), filter) }
            }
        };
        damaged.iter().for_each(|it| reporter.warn(&format!("{}: {}", it.short_key, it.advice())));
        let (viewer, namesakes) = (queries.viewer().await?, queries.query(Store::sessions_with_ambiguous_keys).await?);
        let view = |session| viewer.view(session, &namesakes);
        let count = |group| counted.get(&group).copied().unwrap_or(0);
        let list = SessionList {
            shown: shown.iter().map(view).collect(),
            failures: failures.iter().rev().take(MAX_FAILURES_SHOWN).map(view).collect(),
            more_unfinished: count(ListGroup::Active) + count(ListGroup::Queued),
            completed: count(ListGroup::Completed),
            failed: count(ListGroup::Failed),
        };
        Ok((queries, list))
    }
}

fn select(sessions: Vec<Session>, filter: SessionFilter) -> SelectedSessions {
    let mut selected = SelectedSessions::default();
    for session in sessions {
        match (session.group(), filter) {
            (ListGroup::Pruned, _) => {}
            (_, SessionFilter::WithStatus(status)) if session.status() != status => {}
            (ended @ (ListGroup::Completed | ListGroup::Failed), SessionFilter::Unfinished { .. }) => {
                *selected.counted.entry(ended).or_default() += 1;
                selected.failures.extend((ended == ListGroup::Failed).then_some(session));
            }
            _ => selected.shown.push(session),
        }
    }
    selected
}

/// Beyond `limit`, the end of the queue is left out first.
async fn select_unfinished(store: &Store, limit: usize) -> copilotd_store::Result<SelectedSessions> {
    let (mut counted, mut shown, mut has_damaged) = (store.count_by_group().await?, Vec::new(), false);
    for group in [ListGroup::Active, ListGroup::Queued] {
        let count = counted.entry(group).or_default();
        let wanted = (limit - shown.len()).min(*count);
        let found = store.sessions_in(group, 0, limit - shown.len()).await?;
        (*count, has_damaged) = (count.saturating_sub(wanted.max(found.len())), has_damaged || found.len() < wanted);
        shown.extend(found);
    }
    super::sort_oldest_first(&mut shown);
    let earlier_failures = counted.get(&ListGroup::Failed).map_or(0, |count| count.saturating_sub(MAX_FAILURES_SHOWN));
    let failures = store.sessions_in(ListGroup::Failed, earlier_failures, MAX_FAILURES_SHOWN).await?;
    let damaged = if has_damaged { store.sessions_after(0).await?.1 } else { Vec::new() };
    Ok(SelectedSessions { shown, failures, counted, damaged })
}
