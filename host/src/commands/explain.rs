//! `explain`: prints why a subject did or did not start.

use copilotd_config::Home;
use copilotd_core::text::one_line;
use copilotd_service::Result;
use copilotd_service::queries::{Explanation, RuleVerdict, explain};

use crate::output::sessions::status_cell;
use crate::output::{self, BAD, Cell, Format, GOOD, WAITING, heading, paragraph, say};

#[derive(clap::Args)]
pub struct Args {
    /// owner/repo#N, repo#task or the subject's URL
    key: String,
    #[command(flatten)]
    format: Format,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    args.format.print(&explain(home, &args.key).await?, print)
}

fn print(explanation: &Explanation) {
    heading(format!("{}: {}", explanation.key, one_line(&explanation.title, 200)));
    if let Some(problem) = &explanation.problem {
        paragraph(0, Cell::styled(format!("\nIt cannot be read, so the rules were not checked: {problem}"), BAD));
    }
    for RuleVerdict { name, matches, conditions } in &explanation.rules {
        let verdict = match matches {
            Some(true) if explanation.matching_rule.as_ref() == Some(name) => "matches",
            Some(true) => "matches, but does not take it",
            Some(false) => "does not match",
            None => "cannot be decided",
        };
        paragraph(0, format!("\nThe rule `{name}` {verdict}"));
        output::table(2, conditions.iter().map(|condition| [mark(condition.holds), (&condition.text).into()]));
    }
    say("");
    if let Some(view) = &explanation.session {
        let why = view.explanation().filter(|why| !explanation.outlook.starts_with(why)).map(|why| ("Why", why.into()));
        output::fields(0, [("Status", status_cell(view.status)), ("Rule", (&view.rule).into())].into_iter().chain(why));
        say("");
    }
    paragraph(0, &explanation.outlook);
}

fn mark(holds: Option<bool>) -> Cell {
    match holds {
        Some(true) => Cell::styled("✓", GOOD),
        Some(false) => Cell::styled("✗", BAD),
        None => Cell::styled("?", WAITING),
    }
}
