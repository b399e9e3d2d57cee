//! `doctor`: prints the result of every check.

use copilotd_config::Home;
use copilotd_service::doctor::{Diagnostics, Severity, diagnose};
use copilotd_service::{Failure, Result};

use crate::output::{self, BAD, Cell, Format, GOOD, WAITING};

pub async fn execute(home: &Home, format: Format) -> Result {
    let diagnostics = diagnose(home).await;
    format.print(&diagnostics, print_diagnostics)?;
    match diagnostics.errors() {
        0 => Ok(()),
        errors => Err(Failure::new(format!("{errors} of the checks failed"))),
    }
}

pub fn print_diagnostics(diagnostics: &Diagnostics) {
    let mark = |level| match level {
        Severity::Ok => Cell::styled("✓", GOOD),
        Severity::Warning => Cell::styled("!", WAITING),
        Severity::Error => Cell::styled("✗", BAD),
    };
    output::table(0, diagnostics.0.iter().map(|one| [mark(one.level), (&one.about).into(), (&one.message).into()]));
}
