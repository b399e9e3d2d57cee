//! `session read`: prints a subject with only what trusted people wrote.

use copilotd_config::Home;
use copilotd_core::ports::SourceError;
use copilotd_core::text::{fenced, one_line, same_name};
use copilotd_core::{MERGE_REQUEST_MARK, Session, is_url_in, split_subject_url};
use copilotd_daemon::TrustedView;
use copilotd_service::daemon::wiring::{self, Wiring};
use copilotd_service::queries::Queries;
use copilotd_service::{Context, Failure, Result};
use serde_json::json;

use crate::caller::Caller;
use crate::output::{Format, Terminal, say};

/// Each read spends requests of the operator's quota.
const MAX_READS_IN_A_RUN: u64 = 100;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// A session's key. Inside a run: nothing for its own subject, or another of its repository, as in 12
    key: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let (caller, queries) = (Caller::detect(home), Queries::load(home, &Terminal).await?);
    let (session, id) = match (&caller, args.key.as_deref()) {
        (Caller::Agent { .. }, Some(typed)) => {
            let own = caller.session(&queries, None)?;
            (own, id_beside(own, typed.trim())?)
        }
        (_, typed) => caller.session(&queries, typed).map(|session| (session, session.key.id.clone()))?,
    };
    if let Some(run) = caller.run()
        && wiring::runner(home)?.count_read(&run).context("the run's folder")? > MAX_READS_IN_A_RUN
    {
        return Err(Failure::new(format!("a run may read the tracker {MAX_READS_IN_A_RUN} times"))
            .hint("go on with what you have"));
    }
    let config = copilotd_config::load(home)?.config;
    let mut wiring = Wiring::for_command(home, &config).await?.for_sessions(std::slice::from_ref(session));
    let setup = wiring.setup(&config).await?;
    let name = format!("{}#{id}", session.key.repo);
    let reading = copilotd_daemon::trusted_view(&setup, session, &id).await.map_err(|error| match error {
        SourceError::Gone => Failure::new(format!("{name} does not exist")).hint("check the number"),
        other => Failure::new(format!("{name} cannot be read: {other}")),
    })?;
    args.format.print(&as_json(&reading), |_| print(reading))
}

/// The id that `typed` names in the session's own repository.
fn id_beside(session: &Session, typed: &str) -> Result<String> {
    let repo = &session.key.repo;
    let (is_own, id) = match (split_subject_url(typed), typed.rsplit_once('#').unwrap_or(("", typed))) {
        (Some((place, id)), _) => {
            let is_beside = |url: &String| url.to_lowercase().starts_with(&format!("{}/", place.to_lowercase()));
            (is_url_in(repo, place, &id) && session.subject.url.as_ref().is_some_and(is_beside), id)
        }
        (None, (place, id)) => (
            place.is_empty() || same_name(place.rsplit(':').next().unwrap_or(place), repo),
            id.strip_prefix('!').map_or(id.into(), |number| format!("{MERGE_REQUEST_MARK}{number}")),
        ),
    };
    // A source puts the id into a path or an address.
    let is_id = !id.is_empty() && !id.starts_with('.') && !id.contains(['/', '\\', '%', '?', '#']);
    (is_own && is_id).then_some(id).ok_or_else(|| {
        Failure::new(format!("an agent may read only the issues and pull requests of {repo}")).hint("give its id alone")
    })
}

fn as_json(reading: &TrustedView) -> serde_json::Value {
    let comments = reading.comments.iter();
    let comments =
        comments.map(|it| json!({ "author": it.author, "body": it.body, "path": it.path, "thread": it.thread }));
    json!({
        "key": reading.key,
        "kind": if reading.is_pull_request { "pullRequest" } else { "issue" },
        "open": reading.is_open,
        "url": reading.url,
        "title": reading.text.as_ref().map(|text| &text.title),
        "body": reading.text.as_ref().map(|text| &text.body),
        "comments": comments.collect::<Vec<_>>(),
        "withheldComments": reading.withheld,
    })
}

fn print(reading: TrustedView) {
    let kind = if reading.is_pull_request { "pull request" } else { "issue" };
    say(format!("{}: {} {kind}", reading.key, if reading.is_open { "an open" } else { "a closed" }));
    reading.url.iter().for_each(|url| say(one_line(url, 500)));
    say(match reading.text {
        Some(text) => format!("\n{}", fenced(&format!("{}\n\n{}", text.title, text.body))),
        None => "\nIts title and description are left out, since their author is not trusted.".into(),
    });
    for comment in reading.comments {
        let place = comment.path.map(|path| format!(" on {}", one_line(&path, 500))).unwrap_or_default();
        let thread = comment.thread.map(|id| format!(" (thread {})", one_line(&id, 100))).unwrap_or_default();
        say(format!("\n{} wrote{place}{thread}:\n{}", one_line(&comment.author, 100), fenced(&comment.body)));
    }
    if reading.withheld > 0 {
        say(format!("\nComments left out, since their authors are not trusted: {}.", reading.withheld));
    }
}
