//! The error that users see: what went wrong, and the next step.

use std::fmt::{self, Display};

use copilotd_config::ConfigError;
use copilotd_core::text::printable;

pub type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    pub message: String,
    hint: Option<String>,
    pub exit_code: u8,
    /// True if the database's server cannot be used just now.
    pub is_outage: bool,
}

impl Failure {
    /// A message that already names the next step needs no hint.
    pub fn new(message: impl Display) -> Failure {
        Failure { message: format!("{message:#}"), hint: None, exit_code: 1, is_outage: false }
    }

    /// For arguments that make no sense.
    pub fn usage(message: impl Display) -> Failure {
        Failure::new(message).with_exit_code(2)
    }

    pub fn no_such_rule(name: &str) -> Failure {
        Failure::new(format!("there is no rule `{name}`")).hint("`copilotd rules list` shows them")
    }

    pub fn hint(self, hint: impl Display) -> Failure {
        Failure { hint: Some(hint.to_string()), ..self }
    }

    pub fn with_exit_code(self, exit_code: u8) -> Failure {
        Failure { exit_code, ..self }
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

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Failure {
        Failure::new(error)
    }
}

pub trait Context<T> {
    /// Puts what failed in front of why.
    fn context(self, what: impl Display) -> Result<T>;
    /// Keeps the error's words, and adds the next step.
    fn or_hint(self, hint: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|error| Failure::new(format!("{what}: {error:#}")))
    }

    fn or_hint(self, hint: impl Display) -> Result<T> {
        self.map_err(|error| Failure::new(error).hint(hint))
    }
}
