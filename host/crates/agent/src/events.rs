//! What an agent's events say, whichever agent wrote them. Each is one line of JSON.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::claude::Claude;
use crate::codex::Codex;
use crate::copilot::Copilot;
use crate::{Harness, RemoteTask, Site, Tail};

#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum Entry {
    Prompt {
        text: String,
    },
    Message {
        text: String,
    },
    ToolCall {
        tool: String,
        text: String,
    },
    ToolResult {
        text: String,
    },
    Error {
        text: String,
    },
    /// A line that a command agent printed.
    Output {
        text: String,
    },
}

/// An agent's question whether it may stop.
pub struct Stop {
    pub conversation: Option<String>,
    /// Nobody has said anything to it since its last reminder.
    pub follows_reminder: bool,
}

/// Whose events they are, as a run's folder stores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Dialect {
    #[default]
    Copilot,
    Claude,
    Codex,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Events {
    #[serde(flatten)]
    pub tail: Tail,
    #[serde(default)]
    pub dialect: Dialect,
}

/// How a run stands after the events so far.
#[derive(Default)]
pub struct Summary {
    pub last_message: Option<String>,
    /// One that it has not got past.
    pub error: Option<String>,
    /// That error is about its quota or its login.
    pub is_unavailable: bool,
    pub open_tool_calls: u32,
    /// What it is waiting for permission to do.
    pub dialog: Option<String>,
    pub task: Option<RemoteTask>,
    /// Why it cannot be steered from GitHub, in its own words.
    pub remote_problem: Option<String>,
    /// Where the agent names its conversation itself.
    pub thread: Option<String>,
    pub tokens: Option<u64>,
    /// The last message whose tokens were counted.
    pub counted: Option<String>,
}

impl Summary {
    pub fn of(mut events: Events) -> Summary {
        let mut summary = Summary::default();
        summary.catch_up(&mut events);
        summary
    }

    pub fn catch_up(&mut self, events: &mut Events) {
        for event in events.tail.new_lines().filter_map(|line| serde_json::from_str(&line).ok()) {
            events.dialect.harness().take_in(self, &event);
        }
    }
}

impl Events {
    pub(crate) fn printed(site: &Site, dialect: Dialect) -> Events {
        Events { tail: Tail::new(site.log.clone(), 0), dialect }
    }
}

impl Dialect {
    pub fn harness(self) -> &'static dyn Harness {
        match self {
            Dialect::Copilot => &Copilot,
            Dialect::Claude => &Claude,
            Dialect::Codex => &Codex,
        }
    }
}

/// For an agent that prints its events, and its complaints between them.
pub fn printed_entries(line: String, of_event: fn(&Value) -> Vec<Entry>) -> Vec<Entry> {
    match serde_json::from_str::<Value>(&line).ok().filter(Value::is_object) {
        Some(event) => of_event(&event),
        None => vec![Entry::Output { text: line }],
    }
}

pub fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.trim().is_empty()).map(String::from)
}

/// The field that says most about a tool's arguments, or about a request for permission.
pub fn gist(details: &Value) -> String {
    let telling =
        ["command", "fullCommandText", "pattern", "path", "file_path", "fileName", "url", "query", "intention"];
    telling.into_iter().find_map(|field| text(&details[field])).unwrap_or_else(|| details.to_string())
}

pub fn sum(fields: &Value, names: &[&str]) -> u64 {
    names.iter().filter_map(|name| fields[name].as_u64()).fold(0, u64::saturating_add)
}
