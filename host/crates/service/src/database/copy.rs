//! Copies the database to another, or to a backup file.

use std::path::Path;

use copilotd_config::Home;
use copilotd_core::ports::{RunState, Runner};
use copilotd_core::{Fact, FleetOwner, Policy, Session, step};
use copilotd_store::{DatabaseLocation, MemberPresence, SessionChange, Store};

use super::unusable;
use crate::daemon::instance::{DaemonLock, is_running};
use crate::daemon::wiring;
use crate::queries::Queries;
use crate::{Context, Failure, Reporter, Result, clock, database};

/// Copies everything into the empty database `target`, and returns the number of rows.
pub async fn copy(queries: &Queries, target: &DatabaseLocation, reporter: &dyn Reporter) -> Result<usize> {
    let home = &queries.home;
    let source = database::open(&queries.location).await?;
    require_idle(home, queries).await?;
    let _lock = DaemonLock::acquire(home).await?;
    let copy = database::open(target).await?;
    if copy.is_shared() && !source.is_shared() {
        let name = home.member_name()?;
        let mut own: Vec<_> = queries.sessions.iter().map(|session| (session.clone(), Vec::new())).collect();
        own.iter_mut().for_each(|(session, _)| session.owner.machine = Some(name.clone()));
        save(&source, &own).await?;
    }
    let tables = source.copy_to(&copy).await.map_err(unusable(target))?;
    if source.is_shared() && !copy.is_shared() {
        let gathered: Vec<_> = queries.sessions.iter().map(|session| without_fleet(queries, session)).collect();
        save(&copy, &gathered).await?;
        let moved = queries.sessions.iter().filter(|it| queries.other_machine(it).is_some() && it.ending().is_none());
        if let count @ 1.. = moved.count() {
            reporter.warn(&format!("the sessions of other machines ({count}) go on here, from what they have pushed"));
        }
    }
    copy.close().await;
    Ok(tables.iter().map(|(_, rows)| rows).sum())
}

/// What a daemon or an agent did after the copy would be lost.
async fn require_idle(home: &Home, queries: &Queries) -> Result {
    let (runner, mut is_at_work) = (wiring::runner(home)?, is_running(home));
    for run in queries.local_runs() {
        is_at_work = is_at_work || runner.check(run).await? == RunState::Alive;
    }
    if is_at_work {
        return Err(Failure::new("the daemon or one of its agents is running").hint("end them with `copilotd stop`"));
    }
    let name = home.stored_member_name().unwrap_or_default();
    if queries.query(async |store| Ok(store.requests().await?.len() + store.strays(&name).await?.len())).await? > 0 {
        return Err(Failure::new("a request is still queued, or a worktree here is still to be rescued")
            .hint("start the daemon, let it deal with that, and stop it again"));
    }
    let members = queries.members().await?;
    let running = queries.sessions.iter().filter(|it| it.live_run().is_some());
    let has_runs = |name: &str| running.clone().any(|it| queries.other_machine(it) == Some(name));
    let busy = members.iter().find(|it| {
        it.presence() == MemberPresence::Up || (it.presence() == MemberPresence::Away && has_runs(&it.name))
    });
    busy.map_or(Ok(()), |member| {
        Err(Failure::new(format!("the machine {} may still be at work", member.name))
            .hint("run `copilotd stop` there, or wait until `copilotd fleet list` shows it as gone"))
    })
}

/// The session as it is to be stored without a fleet, with the reasons for its timeline.
fn without_fleet(queries: &Queries, stored: &Session) -> (Session, Vec<String>) {
    let (mut session, mut reasons) = (stored.clone(), Vec::new());
    if queries.other_machine(stored).is_some() {
        let new_conversation = uuid::Uuid::new_v4().to_string();
        let moved = Fact::Moved { why: "shares no database with it".into(), new_conversation };
        // At a time when nothing is due, since only the daemon knows the config's limits.
        reasons = step(&mut session, moved, &Policy::default(), Default::default()).reasons;
    }
    (Session { owner: FleetOwner::default(), updated_at: stored.updated_at, ..session }, reasons)
}

async fn save(store: &Store, sessions: &[(Session, Vec<String>)]) -> Result {
    let changes: Vec<_> =
        sessions.iter().map(|(session, reasons)| SessionChange::of(session, reasons, clock::now())).collect();
    store.commit(&changes).await.map(drop).map_err(unusable(store.location()))
}

pub async fn back_up(queries: &Queries, file: &Path) -> Result {
    if queries.is_shared() {
        return Err(Failure::new("this database is PostgreSQL").hint("back it up with `pg_dump`"));
    }
    if file.symlink_metadata().is_ok() {
        return Err(Failure::new(format!("{} already exists", file.display())).hint("name a new file"));
    }
    // Private like the original, and under its name only once it is whole.
    let draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file)).context(file.display())?;
    queries.query(async |store| store.back_up(draft.path()).await).await?;
    draft.as_file().sync_all().context(file.display())?;
    draft.persist_noclobber(file).context(file.display())?;

    Ok(())
}
