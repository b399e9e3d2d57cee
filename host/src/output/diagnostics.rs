//! The results of the checks in `doctor` and `init`.

use copilotd_service::doctor::{Diagnostics, Severity};

use crate::output::{self, BAD, Cell, GOOD, WAITING};

pub fn print_diagnostics(diagnostics: &Diagnostics) {
    let mark = |level| match level {
        Severity::Ok => Cell::styled("✓", GOOD),
        Severity::Warning => Cell::styled("!", WAITING),
        Severity::Error => Cell::styled("✗", BAD),
    };
    output::table(0, diagnostics.0.iter().map(|one| [mark(one.level), (&one.about).into(), (&one.message).into()]));
}
