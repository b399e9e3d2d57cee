//! The error that users see: what went wrong, and the next step.

use std::fmt::{self, Display};

use copilotd_config::ConfigError;
use copilotd_core::text::printable;

pub type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    pub message: String,
    hint: Option<String>,
    pub kind: FailureKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FailureKind {
    /// The arguments make no sense.
    Usage,
    /// The database's server cannot be used just now.
    Outage,
    /// Another program has failed with this exit code, which is to be passed on.
    ExitCode(u8),
    Other,
}

impl Failure {
    /// A message that already names the next step needs no hint.
    pub fn new(message: impl Display) -> Failure {
        Failure { message: format!("{message:#}"), hint: None, kind: FailureKind::Other }
    }

    pub fn usage(message: impl Display) -> Failure {
        Failure::new(message).of_kind(FailureKind::Usage)
    }

    pub fn hint(self, hint: impl Display) -> Failure {
        Failure { hint: Some(hint.to_string()), ..self }
    }

    pub fn of_kind(self, kind: FailureKind) -> Failure {
        Failure { kind, ..self }
    }

    pub fn is_outage(&self) -> bool {
        self.kind == FailureKind::Outage
    }

    /// The `error:` and `hint:` lines for standard error.
    pub fn printed(&self) -> String {
        let error = (!self.message.is_empty()).then(|| format!("error: {}\n", printable(&self.message)));
        error.into_iter().chain(self.hint.iter().map(|hint| format!("hint: {}\n", printable(hint)))).collect()
    }
}

/// The message and the hint on one line.
impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "; {hint}"))
    }
}

impl std::error::Error for Failure {}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Failure {
        Failure::new(error).hint("correct that and try again; nothing was changed")
    }
}

pub trait Context<T> {
    /// Puts what failed in front of why.
    fn context(self, what: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|error| Failure::new(format!("{what}: {error:#}")))
    }
}
