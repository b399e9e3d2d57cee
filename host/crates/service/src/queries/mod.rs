//! What the command line and the dashboard show. Both ask through [`Queries`], which has a file here for each topic.
//!
//! The types that derive `Serialize` are the commands' JSON, a public interface: fields may be added, but never
//! changed.

mod explain;
mod fleet;
mod report;
mod session_details;
mod session_list;
mod session_view;
pub(crate) mod sources;
mod status;
mod usage;

use copilotd_config::Home;
use copilotd_core::text::same_name;
use copilotd_core::{AdmissionState, Day, KeyError, RunId, Session, SessionId, find_session};
use copilotd_migrate::dotnet::{self, StateImport};
use copilotd_store::{DamagedSession, DatabaseLocation, SourceHealth, SpendRecord, Store, TimelineEntry, Trouble};

pub use self::explain::{Explanation, RuleVerdict, explain};
pub use self::fleet::MemberView;
pub use self::report::{OutcomeFigures, OutcomeReport, OutcomeView};
pub use self::session_details::{SessionDetails, TimelineEntry as TimelineView};
pub use self::session_list::{SessionFilter, SessionList};
pub use self::session_view::{SessionView, SessionViewer};
pub use self::sources::{QuotaView, SourceView, WatchedRepo};
pub use self::status::{BotView, ControlSessionView, StatusReport, TroubleView, status};
pub use self::usage::{DailyLimit, UsageReport, UsageRow, sum_by};
use crate::daemon::instance::is_predecessor_running;
use crate::database::{self, unusable};
use crate::{Context, Failure, Reporter, Result, clock};

/// A home folder's database, opened for reading. Only an import makes a command create the database.
pub struct Queries {
    /// All sessions after [`Queries::load`], [`Queries::peek`] or [`Queries::with_sessions`], and otherwise none.
    pub sessions: Vec<Session>,
    /// The rows that could not be read when `sessions` were.
    pub damaged: Vec<DamagedSession>,
    pub home: Home,
    pub location: DatabaseLocation,
    /// `None` if there is no database yet.
    store: Option<Store>,
}

impl Queries {
    /// For the daemon, which has its store open already.
    pub fn of_store(home: &Home, store: &Store) -> Queries {
        let (location, store) = (store.location().clone(), Some(store.clone()));
        Queries { sessions: Vec::new(), damaged: Vec::new(), store, home: home.clone(), location }
    }

    /// Finds and opens the database, which may run the command that gives its URL.
    pub async fn open(home: &Home) -> Result<Queries> {
        let location = database::locate(home).await?;
        let store = Store::open_existing(&location).await.map_err(unusable(&location))?;
        Ok(Queries { sessions: Vec::new(), damaged: Vec::new(), store, home: home.clone(), location })
    }

    /// Opens the database and reads all sessions. The .NET tool's are imported first, if that is still to be done.
    pub async fn load(home: &Home, reporter: &dyn Reporter) -> Result<Queries> {
        Queries::open(home).await?.import_and_read_sessions(reporter).await
    }

    /// Gives the same sessions as [`Queries::load`], but stores no import.
    pub async fn peek(home: &Home) -> Result<Queries> {
        let queries = Queries::open(home).await?.with_sessions().await?;
        let import = queries.read_due_import().await?;
        Ok(queries.with_unsaved(import.map(|import| import.sessions).unwrap_or_default()))
    }

    pub async fn with_sessions(self) -> Result<Queries> {
        let (sessions, damaged) = self.query(async |store| store.sessions_after(0).await).await?;
        let mut sessions: Vec<Session> = sessions.into_iter().map(|(session, _)| session).collect();
        sort_oldest_first(&mut sessions);
        Ok(Queries { sessions, damaged, ..self })
    }

    pub(crate) async fn import_and_read_sessions(self, reporter: &dyn Reporter) -> Result<Queries> {
        let Some(mut import) = self.read_due_import().await? else { return self.with_sessions().await };
        if is_predecessor_running(&self.home) {
            reporter.warn("the .NET copilotd is running. Its sessions are shown, and are imported once it has stopped");
            return Ok(self.with_sessions().await?.with_unsaved(import.sessions));
        }
        let store = match self.store {
            Some(store) => store,
            None => database::open(&self.location).await?,
        };
        let member = store.is_shared().then(|| self.home.member_name()).transpose()?;
        let added = import.save(&store, member.as_deref()).await.map_err(unusable(&self.location))?;
        if added > 0 {
            reporter.note(&format!(
                "Imported the sessions of the .NET copilotd ({added}). Its state.json is no longer used."
            ));
            import.warnings().for_each(|warning| reporter.warn(&warning));
        }
        Queries::of_store(&self.home, &store).with_sessions().await
    }

    async fn has_import_due(&self) -> Result<bool> {
        Ok(self.home.predecessors_state().exists() && self.imported_text().await?.is_none())
    }

    async fn read_due_import(&self) -> Result<Option<StateImport>> {
        let import = self.has_import_due().await?.then(|| StateImport::read(&self.home, clock::now())).transpose();
        import.or_hint("repair the file, or move it away to start without them")
    }

    async fn imported_text(&self) -> Result<Option<String>> {
        let member = self.home.stored_member_name();
        self.query(async |store| dotnet::imported_text(&self.home, store, member.as_deref()).await).await
    }

    fn with_unsaved(mut self, imported: Vec<Session>) -> Queries {
        for session in imported {
            if self.sessions.iter().all(|known| known.key.canonical() != session.key.canonical()) {
                self.sessions.push(session);
            }
        }
        self
    }

    /// With no database yet, the answer is empty.
    pub async fn query<T: Default>(&self, ask: impl AsyncFnOnce(&Store) -> copilotd_store::Result<T>) -> Result<T> {
        let Some(store) = &self.store else { return Ok(T::default()) };
        ask(store).await.map_err(unusable(&self.location))
    }

    pub async fn admission(&self) -> Result<AdmissionState> {
        self.query(async |store| store.admission_state(clock::now()).await).await
    }

    pub async fn spending_since(&self, first: Day) -> Result<Vec<SpendRecord>> {
        self.query(async |store| store.spending_since(first).await).await
    }

    pub async fn timeline(&self, id: &SessionId) -> Result<Vec<TimelineEntry>> {
        self.query(async |store| store.timeline(id).await).await
    }

    /// Reads the session again, as it is stored now.
    pub async fn reread(&self, id: &SessionId) -> Result<Option<Session>> {
        self.query(async |store| store.session(id).await).await
    }

    pub async fn troubles(&self) -> Result<Vec<Trouble>> {
        self.query(async |store| store.troubles(clock::now()).await).await
    }

    pub async fn source_health(&self) -> Result<Vec<SourceHealth>> {
        self.query(async |store| store.source_health().await).await
    }

    pub fn is_shared(&self) -> bool {
        self.store.as_ref().is_some_and(Store::is_shared)
    }

    /// The name of the session's machine, unless that is this one.
    pub fn other_machine<'a>(&self, session: &'a Session) -> Option<&'a str> {
        let owner = session.owner.machine.as_deref();
        owner.filter(|name| self.is_shared() && self.home.stored_member_name().as_deref() != Some(name))
    }

    /// For a command that needs the session's files or processes. `what` names them.
    pub fn require_here(&self, session: &Session, what: &str) -> Result {
        self.other_machine(session).map_or(Ok(()), |name| {
            Err(Failure::new(format!("{} is on the machine {name}, and so is {what}", session.key))
                .hint("run this there"))
        })
    }

    /// The runs that may be alive on this machine.
    pub fn local_runs(&self) -> impl Iterator<Item = &RunId> {
        self.sessions.iter().filter(|session| self.other_machine(session).is_none()).filter_map(Session::live_run)
    }

    pub fn find_damaged(&self, typed: &str) -> Option<&DamagedSession> {
        self.damaged.iter().find(|it| same_name(typed, &it.qualified_key) || same_name(typed, &it.short_key))
    }

    pub fn find(&self, typed: &str) -> Result<&Session> {
        find_session(typed, &self.sessions).map_err(|error| match error {
            KeyError::Unknown(_) if let Some(damaged) = self.find_damaged(typed) => {
                Failure::new(format!("{}: {}", damaged.short_key, damaged.advice()))
            }
            KeyError::Unknown(_) => Failure::new(error)
                .hint("a key looks like owner/repo#12, or repo#task; `copilotd session list --all` shows them"),
            KeyError::Ambiguous { .. } => Failure::new(error).hint("use one of those keys"),
        })
    }
}

/// Comparing the length of the keys first puts issue 9 before issue 10.
fn sort_oldest_first(sessions: &mut [Session]) {
    sessions.sort_by_cached_key(|session| (session.created_at, session.key.canonical().len(), session.key.canonical()));
}
