//! `session info`.

use std::path::PathBuf;

use copilotd_config::Home;
use copilotd_core::text::one_line;
use copilotd_service::Result;
use copilotd_service::queries::{Queries, SessionDetails};

use super::ShowArgs;
use crate::caller::Caller;
use crate::output::sessions::status_cell;
use crate::output::{self, Cell, Terminal, say};

pub(super) async fn execute(home: &Home, args: ShowArgs) -> Result {
    let queries = Queries::load(home, &Terminal).await?;
    let session = Caller::detect(home).session(&queries, args.session.key.as_deref())?;
    args.format.print(&queries.session_details(session, &queries.viewer().await?).await?, print)
}

fn print(info: &SessionDetails) {
    let (view, run) = (&info.view, info.last_run.as_ref());
    let path = |path: &PathBuf| path.display().to_string();
    let fields = [
        ("Session", Some(view.key.clone())),
        ("Title", Some(one_line(&view.title, 200))),
        ("Status", Some(view.status.to_string())),
        ("Stage", view.stage.map(|stage| stage.in_words().into())),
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
    let troubles = info.troubles.iter().map(|trouble| ("Trouble", Some(trouble.summary())));
    let refused = view.refused.iter().map(|refusal| ("Sandbox", Some(refusal.to_string())));
    let unconfined = run.filter(|run| !run.is_confined).map(|_| ("Sandbox", Some("off for its last run".into())));
    let fields = fields.into_iter().chain(unconfined).chain(refused).chain(unposted).chain(troubles);
    let cell = |name, value: String| if name == "Status" { status_cell(view.status) } else { Cell::from(value) };
    output::fields(0, fields.filter_map(|(name, value)| Some((name, cell(name, value?)))));

    if !info.rescues.is_empty() {
        say("\nRescued work, which `copilotd session restore` brings back as a branch:");
        for rescue in &info.rescues {
            let (name, clone, megabytes) = (&rescue.reference, rescue.clone.display(), rescue.bytes / 1_000_000);
            say(match megabytes {
                _ if rescue.is_folder => {
                    format!("{name}, a folder of {} MB. Delete it to drop its files", megabytes.max(1))
                }
                0 => format!("{name} in {clone}"),
                _ => format!(
                    "{name} in {clone}, {megabytes} MB. To drop it, run `git update-ref -d {name}` and `git gc` there"
                ),
            });
        }
    }
    say("");
    output::fields(0, info.timeline.iter().map(|event| (event.at.0.to_string(), &event.reason)));
}
