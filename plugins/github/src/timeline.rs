//! Who labelled a subject and who edited it, read at one instant.

use copilotd_sdk::Error;
use copilotd_sdk::source::{Event, EventKind, History, Host, Result, Timeline};
use serde_json::Value;

use crate::GitHub;
use crate::api::item_variables;
use crate::wire::{actor, epoch_millis};

impl Timeline for GitHub {
    fn history(&self, host: &dyn Host, repo: &str, id: &str) -> Result<History> {
        let data: Value = self.api(host).query(include_str!("queries/timeline.graphql"), item_variables(repo, id)?)?;
        let item = &data["repository"]["issueOrPullRequest"];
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
        _ => EventKind::BodyEdited,
    };
    let actor = actor(serde_json::from_value(node["actor"].clone()).ok());
    Ok(Event { id: text(&node["id"]), kind, actor, time: time(&node["createdAt"])? })
}

/// An edit without a time must not pass for an old one.
fn time(value: &Value) -> Result<u64> {
    value.as_str().and_then(epoch_millis).ok_or_else(|| Error::Transient(format!("GitHub sent the odd time {value}")))
}
