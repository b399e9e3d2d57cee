//! What is going wrong right now. Each trouble is logged when it begins or changes, and stored for `status`.

use std::collections::BTreeMap;
use std::fmt;

use copilotd_core::{SessionId, Timestamp};
use copilotd_store::{Result, Store, Trouble};

use super::LoopContext;

/// Something that the daemon does again and again, and that can keep failing.
pub enum DaemonOperation {
    /// This and the next two have the source and the repository.
    Polling(String, String),
    Listing(String, String),
    Searching(String, String),
    /// With the rule and the repository.
    Scheduling(String, String),
    Sweeping(String),
    /// A verb such as "reading", and the id and key of the session that it is done to.
    Session(&'static str, SessionId, String),
    Other(&'static str),
}

/// A new list counts as changed, so that storing it clears the last daemon's troubles.
#[derive(Default)]
pub struct Troubles {
    current: BTreeMap<String, (DaemonOperation, Trouble)>,
    is_stored: bool,
}

impl DaemonOperation {
    /// The source, for an operation of the poller.
    pub fn polled_source(&self) -> Option<&str> {
        use DaemonOperation::{Listing, Polling, Searching, Sweeping};
        let (Polling(source, _) | Listing(source, _) | Searching(source, _) | Sweeping(source)) = self else {
            return None;
        };
        Some(source)
    }
}

impl fmt::Display for DaemonOperation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            DaemonOperation::Polling(source, repo) => write!(f, "polling {source}:{repo}"),
            DaemonOperation::Listing(source, repo) => write!(f, "listing {source}:{repo}"),
            DaemonOperation::Searching(source, repo) => write!(f, "looking for commands in {source}:{repo}"),
            DaemonOperation::Scheduling(rule, repo) => write!(f, "the schedule of `{rule}` in {repo}"),
            DaemonOperation::Sweeping(source) => write!(f, "sweeping {source}"),
            DaemonOperation::Session(verb, _, key) => write!(f, "{verb} {key}"),
            DaemonOperation::Other(text) => f.write_str(text),
        }
    }
}

impl Troubles {
    /// Records the outcome of the latest attempt. `None` means that it worked.
    pub fn set(&mut self, operation: DaemonOperation, problem: Option<String>, now: Timestamp) {
        let about = operation.to_string();
        let known = self.current.get(&about).map(|(_, trouble)| trouble);
        if known.map(|known| &known.message) == problem.as_ref() {
            return;
        }
        self.is_stored = false;
        let Some(message) = problem else {
            tracing::info!("{about}: working again");
            return drop(self.current.remove(&about));
        };
        tracing::warn!("{about}: {message}");
        let (session, polled_source) = match &operation {
            DaemonOperation::Session(_, id, _) => (Some(id.clone()), None),
            DaemonOperation::Polling(source, _) => (None, Some(source.clone())),
            _ => (None, None),
        };
        let since = known.map_or(now, |known| known.since);
        let trouble = Trouble { about: about.clone(), session, polled_source, since, message };
        self.current.insert(about, (operation, trouble));
    }

    pub fn note_reload(&mut self, error: Option<anyhow::Error>, now: Timestamp) {
        if error.is_none() {
            tracing::info!("the config was reloaded");
        }
        let problem = error.map(|error| format!("{error:#} (the last good config stays in force)"));
        self.set(DaemonOperation::Other("reading the config"), problem, now);
    }

    pub fn forget(&mut self, is_unwanted: impl Fn(&DaemonOperation) -> bool) {
        self.is_stored &= self.current.extract_if(.., |_, (operation, _)| is_unwanted(operation)).count() == 0;
    }

    pub fn iter(&self) -> impl Iterator<Item = &(DaemonOperation, Trouble)> {
        self.current.values()
    }

    pub fn all(&self) -> Vec<Trouble> {
        self.current.values().map(|(_, trouble)| trouble.clone()).collect()
    }

    pub async fn store(&mut self, store: &Store, machine: Option<&str>) -> Result<()> {
        if !self.is_stored {
            store.replace_troubles(machine, &self.all()).await?;
            self.is_stored = true;
        }
        Ok(())
    }
}

impl LoopContext {
    /// Records the outcome of doing `verb` to a session.
    pub(crate) fn set_trouble(&mut self, verb: &'static str, id: &SessionId, problem: Option<impl fmt::Display>) {
        let operation = DaemonOperation::Session(verb, id.clone(), self.sessions[id].key.to_string());
        self.troubles.set(operation, problem.map(|problem| format!("{problem:#}")), self.now);
    }
}
