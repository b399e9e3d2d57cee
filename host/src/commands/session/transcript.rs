//! `session logs`: prints what the agent said and did.

use std::time::Duration;

use copilotd_agent::TranscriptEntry;
use copilotd_config::Home;
use copilotd_core::{RunId, Session};
use copilotd_runner::ShimRunner;
use copilotd_service::daemon::wiring;
use copilotd_service::queries::Queries;
use copilotd_service::{Failure, Result};

use super::SessionKeyArg;
use crate::caller::Caller;
use crate::output::{self, BAD, Cell, FAINT, STRONG, Terminal, heading, paragraph, say};

const CHECK_INTERVAL: Duration = Duration::from_millis(200);
const MAX_LINES_OF_A_RESULT: usize = 8;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    session: SessionKeyArg,
    /// Only this run, counted from 1
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    run: Option<u32>,
    #[command(flatten)]
    view: ViewFlags,
}

#[derive(Default, clap::Args)]
#[group(skip)]
pub struct ViewFlags {
    /// Keep printing, through later runs too, until the session ends
    #[arg(long, short)]
    pub follow: bool,
    /// Do not shorten prompts and the results of tools
    #[arg(long)]
    pub full: bool,
    /// Print one JSON object on each line
    #[arg(long)]
    pub json: bool,
}

#[derive(serde::Serialize)]
struct TranscriptLine<'a> {
    run: u32,
    #[serde(flatten)]
    entry: &'a TranscriptEntry,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let queries = Queries::load(home, &Terminal).await?;
    let mut session = Caller::detect(home).session(&queries, args.session.key.as_deref())?.clone();
    if args.view.follow {
        queries.require_here(&session, "its agent's output")?;
    }
    let runner = wiring::runner(home)?;
    if let Some(missing) = args.run.filter(|number| *number > session.runs.count) {
        return Err(Failure::new(format!("{} has had no run {missing}", session.key))
            .hint(format!("it has had {}; leave out --run to see them all", session.runs.count)));
    }
    let (mut number, mut has_shown_any) = (args.run.unwrap_or(1), false);
    while args.run.is_none_or(|only| only == number) {
        if number <= session.runs.count {
            let is_starting = args.view.follow && session.working_run() == Some(&RunId::of(&session.id, number));
            let is_shown = show_run(&runner, &session, number, &args.view).await?;
            has_shown_any |= is_shown;
            if is_shown || !is_starting {
                number += 1;
                continue;
            }
        } else if !args.view.follow || session.ending().is_some() {
            break;
        }
        tokio::time::sleep(CHECK_INTERVAL).await;
        let Some(latest) = queries.reread(&session.id).await? else { break };
        session = latest;
    }
    if !has_shown_any && session.runs.count > 0 {
        queries.require_here(&session, "its agent's output")?;
    }
    if !has_shown_any && !args.view.json {
        say(format!("{} has no run whose output is kept.", session.key));
    }
    Ok(())
}

/// Returns whether the run has a folder.
pub async fn show_run(runner: &ShimRunner, session: &Session, number: u32, args: &ViewFlags) -> Result<bool> {
    let run = RunId::of(&session.id, number);
    let Some(mut transcript) = runner.transcript(&run, &RunId::of(&session.id, number + 1)) else { return Ok(false) };
    if !args.json {
        heading(format!("Run {number} of {}", session.key));
    }
    loop {
        let (entries, is_finished) = transcript.read_new();
        for ref entry in entries {
            match args.json {
                true => output::json_line(&TranscriptLine { run: number, entry })?,
                false => print(entry, args.full),
            }
        }
        if is_finished && !args.json {
            let ending = runner.report(&run).and_then(|report| report.ending).unwrap_or("it was stopped".into());
            paragraph(0, Cell::styled(format!("\nRun {number} ended: {ending}\n"), FAINT));
        }
        if is_finished || !args.follow {
            return Ok(true);
        }
        tokio::time::sleep(CHECK_INTERVAL).await;
    }
}

fn print(entry: &TranscriptEntry, is_full: bool) {
    let shortened = |text: &str| {
        let lines: Vec<&str> = text.trim_end().lines().collect();
        match lines.len().checked_sub(MAX_LINES_OF_A_RESULT) {
            Some(more @ 2..) if !is_full => {
                format!("{}\n… {more} more lines, which --full shows", lines[..MAX_LINES_OF_A_RESULT].join("\n"))
            }
            _ => lines.join("\n"),
        }
    };
    let part = |label: &str, style, text: &str| {
        say("");
        paragraph(0, Cell::styled(label, style));
        paragraph(2, text);
    };
    match entry {
        TranscriptEntry::Prompt { text } => part("Prompt", STRONG, &shortened(text)),
        TranscriptEntry::Message { text } => part("Agent", STRONG, text.trim()),
        TranscriptEntry::ToolCall { tool, text } => part(&format!("Tool: {tool}"), STRONG, &shortened(text)),
        TranscriptEntry::ToolResult { text } => paragraph(4, Cell::styled(shortened(text), FAINT)),
        TranscriptEntry::Error { text } => part("Error", BAD, text),
        TranscriptEntry::Output { text } => say(anstream::adapter::strip_str(text)),
    }
}
