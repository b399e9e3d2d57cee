use std::path::{Path, PathBuf};

use copilotd_config::{Home, Machine, is_postgres_url};
use copilotd_core::ports::{RunState, Runner};
use copilotd_core::{Fact, Policy, Session, step};
use copilotd_store::{Change, Location, Presence, Store};

use crate::caller::Caller;
use crate::clock;
use crate::daemon::instance::{DaemonLock, is_running};
use crate::daemon::wiring;
use crate::database::{self, unusable};
use crate::failure::{Context, Failure, Result};
use crate::output::{say, warn};
use crate::records::Records;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy everything into an empty database, and verify it. The present one is kept
    Copy {
        /// postgres://user@host/name, or sqlite:PATH
        #[arg(long, value_name = "URL")]
        to: String,
    },
    /// Save the SQLite database to a new file, also while the daemon runs
    Backup {
        /// The new file
        file: PathBuf,
    },
}

pub async fn execute(home: &Home, command: Command) -> Result {
    Caller::detect(home).require_operator("copy the database")?;
    let records = Records::load(home).await?;
    if !records.query(async |_| Ok(true)).await? {
        return Err(Failure::new(format!("there is no database at {} yet", records.location))
            .hint("there is nothing to save; the daemon makes one when it first starts"));
    }
    match command {
        Command::Copy { to } => copy(home, &records, &parse_target(to.trim())?).await,
        Command::Backup { file } => back_up(&records, &std::path::absolute(&file).context(file.display())?).await,
    }
}

fn parse_target(typed: &str) -> Result<Location> {
    if is_postgres_url(typed) {
        return Location::postgres(typed.into()).context("--to");
    }
    let path = typed.strip_prefix("sqlite:").map(|path| path.strip_prefix("//").unwrap_or(path));
    let path = path.filter(|path| !path.is_empty()).ok_or_else(|| {
        Failure::usage("--to names no database").hint("write postgres://user@host/name, or sqlite:PATH")
    })?;
    let here = std::env::current_dir().context("the current folder")?;
    Ok(Location::Sqlite(copilotd_config::resolve_path(&here, Path::new(path))))
}

async fn copy(home: &Home, records: &Records, target: &Location) -> Result {
    let source = database::open(&records.location).await?;
    let in_source = |error| unusable(&records.location, error);
    require_rest(home, records).await?;
    let _lock = DaemonLock::acquire(home).await?;
    let copy = database::open(target).await?;
    if copy.is_shared() && !source.is_shared() {
        let name = Some(Machine::member_name(home)?);
        let own: Vec<_> =
            records.sessions.iter().map(|it| (Session { machine: name.clone(), ..it.clone() }, Vec::new())).collect();
        save(&source, &own).await.map_err(in_source)?;
    }
    let tables = source.copy_to(&copy).await.map_err(|error| unusable(target, error))?;
    if source.is_shared() && !copy.is_shared() {
        let gathered: Vec<_> = records.sessions.iter().map(|session| brought_here(records, session)).collect();
        save(&copy, &gathered).await.map_err(|error| unusable(target, error))?;
        match records.sessions.iter().filter(|it| records.other_machine(it).is_some() && it.ending().is_none()).count()
        {
            0 => {}
            count => warn(format!("the sessions of other machines ({count}) go on here, from what they have pushed")),
        }
    }
    copy.close().await;
    let rows: usize = tables.iter().map(|(_, rows)| rows).sum();
    say(format!("Copied all {rows} rows to {target}, and verified them."));
    say(match target {
        Location::Postgres(_) => "To use it, set `database.url` to its URL, and start the daemon.".into(),
        Location::Sqlite(path) if *path == home.database() => {
            "To use it, run `copilotd config --set database.url=`.".into()
        }
        Location::Sqlite(_) => {
            format!("To use it, move it to {}, and leave `database.url` unset.", home.database().display())
        }
    });
    Ok(())
}

/// What a daemon or an agent did after the copy would be lost.
async fn require_rest(home: &Home, records: &Records) -> Result {
    let (runner, mut is_at_work) = (wiring::runner(home)?, is_running(home));
    for run in records.sessions.iter().filter(|it| records.other_machine(it).is_none()).filter_map(Session::live_run) {
        is_at_work = is_at_work || runner.check(run).await.map_err(Failure::new)? == RunState::Alive;
    }
    if is_at_work {
        return Err(Failure::new("the daemon or one of its agents is running").hint("end them with `copilotd stop`"));
    }
    let name = Machine::stored_member_name(home).unwrap_or_default();
    if records.query(async |store| Ok(store.requests().await?.len() + store.strays(&name).await?.len())).await? > 0 {
        return Err(Failure::new("a request is still queued, or a worktree here is still to be rescued")
            .hint("start the daemon, let it deal with that, and stop it again"));
    }
    let members = records.query(async |store| store.members(clock::now()).await).await?;
    let has_runs = |name: &str| {
        records.sessions.iter().any(|it| records.other_machine(it) == Some(name) && it.live_run().is_some())
    };
    let busy = members
        .iter()
        .find(|it| it.presence() == Presence::Up || (it.presence() == Presence::Away && has_runs(&it.name)));
    busy.map_or(Ok(()), |member| {
        Err(Failure::new(format!("the machine {} may still be at work", member.name))
            .hint("run `copilotd stop` there, or wait until `copilotd fleet list` shows it as gone"))
    })
}

/// With the reasons for its timeline.
fn brought_here(records: &Records, stored: &Session) -> (Session, Vec<String>) {
    let (mut session, mut reasons) = (stored.clone(), Vec::new());
    if records.other_machine(stored).is_some() {
        let moved = Fact::Moved {
            why: "shares no database with it".into(),
            new_conversation: uuid::Uuid::new_v4().to_string(),
        };
        // At a time when nothing is due, since only the daemon knows the config's limits.
        reasons = step(&mut session, moved, &Policy::default(), Default::default()).reasons;
    }
    (Session { machine: None, is_claimed: false, updated_at: stored.updated_at, ..session }, reasons)
}

async fn save(store: &Store, sessions: &[(Session, Vec<String>)]) -> copilotd_store::Result<()> {
    let changes: Vec<_> =
        sessions.iter().map(|(session, reasons)| Change::of(session, reasons, clock::now())).collect();
    store.commit(&changes).await.map(drop)
}

async fn back_up(records: &Records, file: &Path) -> Result {
    if records.is_shared() {
        return Err(Failure::new("this database is PostgreSQL").hint("back it up with `pg_dump`"));
    }
    if file.symlink_metadata().is_ok() {
        return Err(Failure::new(format!("{} already exists", file.display())).hint("name a new file"));
    }
    // Private like the original, and under its name only once it is whole.
    let draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file)).context(file.display())?;
    records.query(async |store| store.back_up(draft.path()).await).await?;
    draft.as_file().sync_all().context(file.display())?;
    draft.persist_noclobber(file).context(file.display())?;
    say(format!("Saved {}.", file.display()));
    Ok(())
}
