//! A command's error: what went wrong, and the next step.

use std::fmt::Display;
use std::process::ExitCode;

use copilotd_config::ConfigError;
use copilotd_core::text::printable;

pub type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub struct Failure {
    pub message: String,
    hint: Option<String>,
    exit_code: u8,
    /// The database's server cannot be used just now.
    pub is_outage: bool,
}

impl Failure {
    /// For a message that already names the next step, add no hint.
    pub fn new(message: impl Display) -> Failure {
        Failure { message: message.to_string(), hint: None, exit_code: 1, is_outage: false }
    }

    pub fn usage(message: impl Display) -> Failure {
        Failure { exit_code: 2, ..Failure::new(message) }
    }

    pub fn hint(self, hint: impl Display) -> Failure {
        Failure { hint: Some(hint.to_string()), ..self }
    }

    pub fn outage_if(self, is_outage: bool) -> Failure {
        Failure { is_outage, ..self }
    }

    /// On one line, for a list of findings.
    pub fn with_hint(&self) -> String {
        self.hint.as_ref().map_or(self.message.clone(), |hint| format!("{}; {hint}", self.message))
    }

    /// Passes on the exit code of a program that has had its own say.
    pub fn passed_on(exit_code: u8) -> Failure {
        Failure { exit_code, ..Failure::new("") }
    }

    /// With the exit code that shells have for a command that could not be run.
    pub fn not_run(message: impl Display) -> Failure {
        Failure { exit_code: 127, ..Failure::new(message) }
    }

    /// As it is shown on standard error.
    pub fn printed(&self) -> String {
        let error = (!self.message.is_empty()).then(|| format!("error: {}\n", printable(&self.message)));
        error.into_iter().chain(self.hint.iter().map(|hint| format!("hint: {}\n", printable(hint)))).collect()
    }

    pub fn report(self) -> ExitCode {
        eprint!("{}", self.printed());
        ExitCode::from(self.exit_code)
    }
}

impl From<ConfigError> for Failure {
    fn from(error: ConfigError) -> Failure {
        Failure::new(error).hint("correct that and try again; nothing was changed")
    }
}

impl From<Failure> for String {
    fn from(failure: Failure) -> String {
        failure.with_hint()
    }
}

pub trait Context<T> {
    /// Puts what failed in front of why.
    fn context(self, what: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn context(self, what: impl Display) -> Result<T> {
        self.map_err(|error| Failure::new(format!("{what}: {error}")))
    }
}
