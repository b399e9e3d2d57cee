//! All that is known of one session, for `session info` and the dashboard's session page.

use std::path::PathBuf;

use copilotd_core::{Rescue, RescueKind, Session};
use copilotd_migrate::dotnet;
use copilotd_runner::RunReport;
use copilotd_store::{Store, Trouble};
use schemars::JsonSchema;
use serde::Serialize;

use super::Queries;
use super::session_view::{SessionView, SessionViewer};
use super::status::TroubleView;
use crate::Result;
use crate::clock::JsonTime;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionDetails {
    #[serde(flatten)]
    pub view: SessionView,
    pub last_run: Option<RunReport>,
    pub rescues: Vec<RescueView>,
    pub unposted_comments: Vec<String>,
    #[serde(serialize_with = "as_lines")]
    pub troubles: Vec<TroubleView>,
    pub timeline: Vec<TimelineEntry>,
    /// The session's record in the .NET tool's `state.json`.
    pub imported: Option<serde_json::Value>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RescueView {
    #[serde(rename = "ref")]
    pub reference: String,
    pub clone: PathBuf,
    /// True if `ref` is a folder's path.
    pub is_folder: bool,
    pub bytes: u64,
    pub saved_at: JsonTime,
}

#[derive(Serialize, JsonSchema)]
pub struct TimelineEntry {
    pub at: JsonTime,
    pub reason: String,
}

impl Queries {
    pub async fn session_details(&self, session: &Session, viewer: &SessionViewer) -> Result<SessionDetails> {
        let (stored, timeline) = self.query(async |store| store.session_with_timeline(&session.id).await).await?;
        let (session, timeline) = (stored.as_ref().unwrap_or(session), timeline.into_iter());
        let outbox = self.query(Store::outbox).await?.into_iter().filter(|comment| comment.session == session.id);
        let is_its = |trouble: &Trouble| trouble.session.as_ref() == Some(&session.id);
        let rescue = |Rescue { reference, clone, kind, bytes, saved_at }| RescueView {
            reference,
            clone,
            is_folder: kind == RescueKind::Folder,
            bytes,
            saved_at: JsonTime(saved_at),
        };
        let rescues = match self.other_machine(session) {
            Some(_) => session.rescues.clone(),
            None => copilotd_worktree::remaining_rescues(&session.rescues).await,
        };
        Ok(SessionDetails {
            view: viewer.view(session, &self.sessions),
            last_run: session.latest_run().and_then(|run| viewer.runner.report(&run)),
            imported: self.imported_text().await?.and_then(|text| dotnet::original_session(&text, &session.key)),
            rescues: rescues.into_iter().map(rescue).collect(),
            unposted_comments: outbox.map(|comment| comment.body).collect(),
            troubles: self.troubles().await?.into_iter().filter(is_its).map(TroubleView::from).collect(),
            timeline: timeline.map(|event| TimelineEntry { at: JsonTime(event.at), reason: event.reason }).collect(),
        })
    }
}

fn as_lines<S: serde::Serializer>(troubles: &[TroubleView], serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_seq(troubles.iter().map(TroubleView::summary))
}
