//! `task`: gives an agent something to do, in one sentence.

use std::time::Duration;

use copilotd_config::Home;
use copilotd_core::{Review, RunId, Session, SessionKey, SessionStatus, outlook};
use copilotd_service::daemon::{is_running, wiring};
use copilotd_service::queries::Queries;
use copilotd_service::tasks::{self, NewTask, OpenedTask};
use copilotd_service::{Context, Failure, Reporter, Result};
use serde_json::json;

use super::session::transcript::{ViewFlags, show_run};
use crate::caller::Caller;
use crate::output::{Cell, FAINT, Format, Terminal, paragraph, say};

const CHECK_INTERVAL: Duration = Duration::from_millis(200);

#[derive(clap::Args)]
pub struct Args {
    /// What is to be done, or - to read that from standard input. The first line is the title
    #[arg(required = true)]
    text: Vec<String>,
    /// Show the work until it needs you. Ctrl+C leaves it running
    #[arg(long, short, conflicts_with = "json")]
    follow: bool,
    /// The repository [default: that of this clone]
    #[arg(long)]
    repo: Option<String>,
    /// The rule whose labels and assignee the issue gets [default: the first that would take it]
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    Caller::detect(home).require_operator("open a task")?;
    let text = match args.text.join(" ") {
        dash if dash == "-" => std::io::read_to_string(std::io::stdin()).context("standard input")?,
        text => text,
    };
    let new =
        NewTask { text: text.trim_start_matches('\u{feff}'), repo: args.repo.as_deref(), rule: args.rule.as_deref() };
    let OpenedTask { key, url } = tasks::open(&tasks::setup(home).await?, new).await?;
    // Only the key goes to standard output, so that a script can take it.
    args.format.print(&json!({ "key": key.to_string(), "source": key.source, "url": url }), |_| say(&key))?;
    url.iter().filter(|_| !args.format.json).for_each(|url| Terminal.note(url));
    if args.follow {
        return follow(home, &key).await;
    }
    if !is_running(home) {
        Terminal.note("No daemon is running here. Start one with `copilotd start`.");
    }
    Ok(())
}

/// Prints the session's timeline and its runs, in the order in which they happen.
async fn follow(home: &Home, key: &SessionKey) -> Result {
    let (queries, runner) = (Queries::open(home).await?, wiring::runner(home)?);
    let (mut entries_shown, mut runs_shown) = (0, 0);
    loop {
        if let Some(session) = queries.query(async |store| store.session_of(key).await).await? {
            for entry in queries.timeline(&session.id).await?.iter().skip(entries_shown) {
                paragraph(0, Cell::styled(&entry.reason, FAINT));
                entries_shown += 1;
            }
            if runs_shown < session.runs.count && session.status() != SessionStatus::Dispatching {
                let is_starting = session.working_run() == Some(&RunId::of(&session.id, runs_shown + 1));
                let flags = ViewFlags { follow: true, ..ViewFlags::default() };
                runs_shown += u32::from(show_run(&runner, &session, runs_shown + 1, &flags).await? || !is_starting);
            } else if session.needs_person()
                || session.ending().is_some()
                || session.progress.since_launch.budget_announced
            {
                return conclude(home, &session);
            }
        }
        if !is_running(home) && !queries.is_shared() {
            return Err(Failure::new(format!("{key} is open, but no daemon is running"))
                .hint("start one with `copilotd start`"));
        }
        tokio::time::sleep(CHECK_INTERVAL).await;
    }
}

fn conclude(home: &Home, session: &Session) -> Result {
    let next = format!("`copilotd session info {}` shows more", session.key.for_shell());
    match (session.ending(), &session.review) {
        (Some(ending), _) if session.status() == SessionStatus::Failed => {
            return Err(Failure::new(format!("{} has failed: {}", session.key, ending.reason)).hint(next));
        }
        (Some(ending), _) => say(format!("\n{} has ended: {}.", session.key, ending.reason)),
        (None, Some(Review::PullRequest { url: Some(url), .. }))
            if session.status() == SessionStatus::WaitingForReview =>
        {
            say(format!("\n{} waits for your review: {url}", session.key));
        }
        (None, _) if session.status() == SessionStatus::WaitingForFeedback => {
            let place = session.subject.url.as_ref().map(|url| format!(" at {url}, or")).unwrap_or_default();
            let key = session.key.for_shell();
            say(format!("\n{} needs you. Answer{place} with `copilotd session say {key} TEXT`.", session.key));
        }
        (None, _) => say(format!(
            "\n{} needs you. {}\n{next}.",
            session.key,
            outlook(session, None, &copilotd_config::load(home)?.config.policy())
        )),
    }
    Ok(())
}
