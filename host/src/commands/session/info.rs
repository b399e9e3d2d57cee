use std::path::PathBuf;

use copilotd_config::Home;
use copilotd_core::text::one_line;
use copilotd_runner::RunReport;
use copilotd_store::Store;
use serde::Serialize;

use super::Key;
use crate::caller::Caller;

use crate::failure::Result;
use crate::output::{self, Cell, say};
use crate::records::Records;
use crate::view::{SessionView, Time, Viewer};
use crate::{clock, import};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    session: Key,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Info {
    #[serde(flatten)]
    view: SessionView,
    last_run: Option<RunReport>,
    rescues: Vec<Rescue>,
    unposted_comments: Vec<String>,
    troubles: Vec<String>,
    timeline: Vec<Event>,
    /// Its record in the .NET tool's `state.json`.
    imported: Option<serde_json::Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Rescue {
    #[serde(rename = "ref")]
    reference: String,
    clone: PathBuf,
    saved_at: Time,
}

#[derive(Serialize)]
struct Event {
    at: Time,
    reason: String,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let records = Records::load(home).await?;
    let session = Caller::detect(home).session(&records, args.session.key.as_deref())?;
    let viewer = Viewer::new(home, records.brakes().await?)?;
    let outbox = records.query(Store::outbox).await?.into_iter().filter(|comment| comment.session == session.id);
    let troubles = records.troubles().await?.into_iter();
    let troubles = troubles.filter(|trouble| trouble.session.as_ref() == Some(&session.id));
    let timeline = records.timeline(&session.id).await?;
    let rescues = session.rescues.iter().cloned();
    let info = Info {
        view: viewer.view(session, &records.sessions),
        last_run: session.latest_run().and_then(|run| viewer.runner.report(&run)),
        imported: records.imported_text().await?.and_then(|text| import::original(&text, &session.key)),
        rescues: rescues
            .map(|rescue| Rescue { reference: rescue.reference, clone: rescue.clone, saved_at: Time(rescue.saved_at) })
            .collect(),
        unposted_comments: outbox.map(|comment| comment.body).collect(),
        troubles: troubles.map(|trouble| format!("{}: {}", trouble.about, trouble.message)).collect(),
        timeline: timeline.into_iter().map(|event| Event { at: Time(event.at), reason: event.reason }).collect(),
    };
    if args.json {
        return output::json(&info);
    }
    print(&info);
    Ok(())
}

fn print(info: &Info) {
    let (view, run) = (&info.view, info.last_run.as_ref());
    let path = |path: &PathBuf| path.display().to_string();
    let fields = [
        ("Session", Some(view.key.clone())),
        ("Title", Some(one_line(&view.title, 200))),
        ("Status", Some(view.status.to_string())),
        ("Why", view.explanation()),
        ("URL", view.url.clone()),
        ("Rule", Some(view.rule.clone())),
        ("Approved by", view.approved_by.clone()),
        ("Machine", view.machine.clone()),
        ("Worktree", view.worktree.as_ref().map(path)),
        ("Branch", view.branch.clone()),
        ("Pull request", view.pull_request_url.clone().or(view.pull_request_name())),
        ("Conversation", view.conversation_id.clone()),
        ("Remote", view.remote_url.clone().or(run.and_then(|run| run.note.clone()))),
        ("Asks to", view.dialog.as_deref().map(|dialog| one_line(dialog, 300))),
        ("Runs", Some(view.counts())),
        ("Used", view.spent.in_words()),
        ("Not counted", run.and_then(|run| run.usage_problem.clone())),
        ("Feedback", (view.pending_feedback > 0).then(|| format!("{} for the next run", view.pending_feedback))),
        ("Process", run.and_then(|run| run.agent_pid).map(|pid| pid.to_string())),
        ("Prompt", run.map(|run| path(&run.prompt))),
        ("Output", run.map(|run| path(&run.log))),
        ("Events", run.and_then(|run| run.events.as_ref()).map(path)),
        ("Last said", run.and_then(|run| run.last_message.as_deref()).map(|message| one_line(message, 300))),
    ];
    let unposted = info.unposted_comments.iter().map(|comment| ("Not posted yet", Some(one_line(comment, 200))));
    let troubles = info.troubles.iter().map(|trouble| ("Trouble", Some(trouble.clone())));
    let refused = view.refused.iter().map(|refusal| ("Sandbox", Some(refusal.to_string())));
    let unconfined = run.filter(|run| !run.is_confined).map(|_| ("Sandbox", Some("off for its last run".into())));
    let fields = fields.into_iter().chain(unconfined).chain(refused).chain(unposted).chain(troubles);
    let cell = |name, value: String| if name == "Status" { view.status_cell() } else { Cell::from(value) };
    output::fields(0, fields.filter_map(|(name, value)| Some((name, cell(name, value?)))));

    if !info.rescues.is_empty() {
        say("\nRescued work, which `copilotd session restore` brings back as a branch:");
        info.rescues.iter().for_each(|rescue| say(format!("{} in {}", rescue.reference, rescue.clone.display())));
    }
    say("");
    output::fields(0, info.timeline.iter().map(|event| (clock::rfc3339(event.at.0), &event.reason)));
}
