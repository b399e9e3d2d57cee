//! Who labelled a subject and who edited it, which only GraphQL tells.

use copilotd_sdk::Error;
use copilotd_sdk::source::{EditHistory, Event, EventKind, History, Host, LastEdits, Result, Timeline};
use serde::Deserialize;
use serde_json::Value;

use crate::GitHub;
use crate::wire::{User, actor, epoch_millis};

#[derive(Deserialize)]
struct Issue {
    title: String,
    body: String,
    editor: Option<User>,
    #[serde(rename = "timelineItems")]
    renames: Renames,
}

#[derive(Deserialize)]
struct Renames {
    nodes: Vec<Rename>,
}

#[derive(Deserialize)]
struct Rename {
    actor: Option<User>,
}

impl EditHistory for GitHub {
    fn last_edits(&self, host: &dyn Host, repo: &str, id: &str) -> Result<LastEdits> {
        let query = include_str!("queries/last_edits.graphql");
        let Issue { title, body, editor, mut renames } = self.api(host).query(query, repo, id, "issueOrPullRequest")?;
        let title_editor = actor(renames.nodes.pop().and_then(|rename| rename.actor));
        Ok(LastEdits { title, title_editor, body, body_editor: actor(editor) })
    }
}

impl Timeline for GitHub {
    /// Labels and edits are in one query, so they are read at one instant.
    fn history(&self, host: &dyn Host, repo: &str, id: &str) -> Result<History> {
        let query = include_str!("queries/timeline.graphql");
        let item: Value = self.api(host).query(query, repo, id, "issueOrPullRequest")?;
        let nodes = |list: &str| item[list]["nodes"].as_array().cloned().unwrap_or_default();
        let edits = nodes("userContentEdits");
        let has_body_edits = item["userContentEdits"]["totalCount"] == edits.len();
        let mut events = edits.iter().chain(&nodes("timelineItems")).map(event).collect::<Result<Vec<_>>>()?;
        events.sort_by_key(|event| event.time);
        Ok(History { events, updated: time(&item["updatedAt"])?, has_body_edits })
    }
}

fn event(node: &Value) -> Result<Event> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let kind = match node["__typename"].as_str() {
        Some("LabeledEvent") => EventKind::Labelled(text(&node["label"]["name"])),
        Some("AssignedEvent") => EventKind::Assigned(text(&node["assignee"]["login"])),
        Some("MilestonedEvent") => EventKind::Milestoned(text(&node["milestoneTitle"])),
        Some("RenamedTitleEvent") => EventKind::Retitled,
        Some("ReopenedEvent") => EventKind::Other("reopened".into()),
        _ => EventKind::BodyEdited,
    };
    let actor = actor(serde_json::from_value(node["actor"].clone()).ok());
    Ok(Event { id: text(&node["id"]), kind, actor, time: time(&node["createdAt"])? })
}

/// An edit without a time must not pass for an old one.
fn time(value: &Value) -> Result<u64> {
    value.as_str().and_then(epoch_millis).ok_or_else(|| Error::Transient(format!("GitHub sent the odd time {value}")))
}
