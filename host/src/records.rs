//! What the store holds, for commands that read it. Only an import makes them create it.

use copilotd_config::{Home, Machine};
use copilotd_core::{Brakes, Day, KeyError, Session, SessionId, find_session};
use copilotd_store::{Decision, Event, Location, SourceHealth, Spending, Store, Trouble};

use crate::clock;
use crate::daemon::instance::is_predecessor_running;
use crate::database::{self, unusable};
use crate::failure::{Failure, Result};
use crate::import::{self, Import};
use crate::output::warn;

pub struct Records {
    pub sessions: Vec<Session>,
    store: Option<Store>,
    home: Home,
    pub location: Location,
}

impl Records {
    /// Takes in the .NET tool's sessions first, if that is still to be done.
    pub async fn load(home: &Home) -> Result<Records> {
        let mut records = Records::stored(home).await?;
        let Some(mut import) = records.outstanding_import().await? else { return Ok(records) };
        if is_predecessor_running(home) {
            warn("the .NET copilotd is running. Its sessions are shown, and are imported once it has stopped");
            records.add(import);
            return Ok(records);
        }
        let store = database::open(&records.location).await?;
        let member = store.is_shared().then(|| Machine::member_name(home)).transpose()?;
        import.sessions.iter_mut().for_each(|session| session.machine = member.clone());
        let added = import.save(&store, member.as_deref()).await.map_err(|error| unusable(&records.location, error))?;
        if added > 0 {
            eprintln!("Imported the sessions of the .NET copilotd ({added}). Its state.json is no longer used.");
            for session in
                import.sessions.iter().filter(|session| session.has_lost_history && session.ending().is_none())
            {
                warn(format!("{}: {}", session.key, import::LOST));
            }
        }
        Records::stored(home).await
    }

    /// The same sessions, but an import is left for later.
    pub async fn peek(home: &Home) -> Result<Records> {
        let mut records = Records::stored(home).await?;
        if let Some(import) = records.outstanding_import().await? {
            records.add(import);
        }
        Ok(records)
    }

    /// For a command that asks for only some of them. `None` while there is an import to see to.
    pub async fn without_sessions(home: &Home) -> Result<Option<Records>> {
        let records = Records::open(home).await?;
        Ok((!records.has_import_due().await?).then_some(records))
    }

    pub async fn open(home: &Home) -> Result<Records> {
        let location = database::locate(home).await?;
        let store = Store::open_existing(&location).await.map_err(|error| unusable(&location, error))?;
        Ok(Records { sessions: Vec::new(), store, home: home.clone(), location })
    }

    async fn stored(home: &Home) -> Result<Records> {
        let mut records = Records::open(home).await?;
        records.sessions = records.query(Store::sessions).await?;
        Ok(records)
    }

    async fn has_import_due(&self) -> Result<bool> {
        Ok(self.home.predecessors_state().exists() && self.imported_text().await?.is_none())
    }

    async fn outstanding_import(&self) -> Result<Option<Import>> {
        self.has_import_due().await?.then(|| Import::read(&self.home, clock::now())).transpose()
    }

    pub async fn imported_text(&self) -> Result<Option<String>> {
        if let Some(member) = Machine::stored_member_name(&self.home)
            && let Some(text) = self.query(async |store| store.imported(&import::name_for(&member)).await).await?
        {
            return Ok(Some(text));
        }
        // In a fleet, that one came with the database of the machine that still has the same file.
        let is_own = |text: &String| {
            !self.is_shared()
                || std::fs::read_to_string(self.home.predecessors_state()).is_ok_and(|own| own.ends_with(text))
        };
        Ok(self.query(async |store| store.imported(import::NAME).await).await?.filter(is_own))
    }

    fn add(&mut self, import: Import) {
        for session in import.sessions {
            if self.sessions.iter().all(|known| known.key.canonical() != session.key.canonical()) {
                self.sessions.push(session);
            }
        }
    }

    /// With no database yet, the answer is empty.
    pub async fn query<T: Default>(&self, ask: impl AsyncFnOnce(&Store) -> copilotd_store::Result<T>) -> Result<T> {
        match &self.store {
            Some(store) => ask(store).await.map_err(|error| unusable(&self.location, error)),
            None => Ok(T::default()),
        }
    }

    pub async fn brakes(&self) -> Result<Brakes> {
        self.query(async |store| store.brakes(clock::now()).await).await
    }

    pub async fn spending_since(&self, first: Day) -> Result<Vec<Spending>> {
        self.query(async |store| store.spending_since(first).await).await
    }

    pub async fn timeline(&self, id: &SessionId) -> Result<Vec<Event>> {
        self.query(async |store| store.timeline(id).await).await
    }

    pub async fn decision(&self, request_id: &str) -> Result<Option<Decision>> {
        self.query(async |store| store.decision(request_id).await).await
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

    /// The name of its machine, unless that is this one.
    pub fn other_machine<'a>(&self, session: &'a Session) -> Option<&'a str> {
        session
            .machine
            .as_deref()
            .filter(|name| self.is_shared() && Machine::stored_member_name(&self.home).as_deref() != Some(name))
    }

    /// For a command that needs its files or processes.
    pub fn require_here(&self, session: &Session, what: &str) -> Result {
        self.other_machine(session).map_or(Ok(()), |name| {
            Err(Failure::new(format!("{} is on the machine {name}, and so is {what}", session.key))
                .hint("run this there"))
        })
    }

    pub fn find(&self, typed: &str) -> Result<&Session> {
        find_session(typed, &self.sessions).map_err(|error| match error {
            KeyError::Unknown(_) => Failure::new(error)
                .hint("a key looks like owner/repo#12, or repo#task; `copilotd session list --all` shows them"),
            KeyError::Ambiguous { .. } => Failure::new(error).hint("use one of those keys"),
        })
    }
}
