//! What an agent reports, whichever kind it is. Each event is one line of JSON.

use copilotd_core::{BudgetMetric, Spend, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::acp::AcpAgent;
use crate::claude::Claude;
use crate::codex::Codex;
use crate::copilot::Copilot;
use crate::state_dir::ConversationFolder;
use crate::{AgentHarness, FileTail, RemoteTask, RunContext};

/// One item of a run's transcript. `Output` is a line that the agent printed and that is no event.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub enum TranscriptEntry {
    Prompt { text: String },
    Message { text: String },
    ToolCall { tool: String, text: String },
    ToolResult { text: String },
    Error { text: String },
    Output { text: String },
}

/// The kind of agent in whose format an event log or a login file is. Run folders store this.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum AgentDialect {
    #[default]
    Copilot,
    Claude,
    Codex,
    Acp,
}

/// A file of an agent's events, and how far it has been read.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EventLog {
    #[serde(flatten)]
    pub tail: FileTail,
    #[serde(default)]
    pub dialect: AgentDialect,
    /// Where the agent keeps its conversations, if they have usage that the events lack.
    #[serde(default)]
    pub conversations: Option<ConversationFolder>,
}

/// The state of a run, going by its events so far.
#[derive(Default)]
pub struct EventSummary {
    pub last_message: Option<String>,
    /// The latest error, unless the agent has got past it.
    pub error: Option<String>,
    /// True if `error` is about the agent's quota or login.
    pub is_unavailable: bool,
    /// When a spent quota is refilled, if the agent has said so.
    pub resets_at: Option<Timestamp>,
    /// True if the agent could not go on with the conversation that it was to resume.
    pub is_conversation_lost: bool,
    pub open_tool_calls: u32,
    /// What the agent is waiting for permission to do.
    pub dialog: Option<String>,
    pub task: Option<RemoteTask>,
    /// Why the agent cannot be steered from GitHub, in its own words.
    pub remote_problem: Option<String>,
    /// The conversation's id, for an agent that chooses the id itself.
    pub thread: Option<String>,
    pub tokens: Option<u64>,
    /// The tokens of the turns that have ended, those of sub-agents included.
    pub tokens_of_turns: u64,
    /// The last message whose tokens were counted.
    pub last_counted_message: Option<String>,
}

/// What an agent reports that it has used.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct UsageTotals {
    pub tokens: u64,
    pub premium_thousandths: u64,
    #[serde(default)]
    pub credit_millionths: u64,
}

impl UsageTotals {
    /// Reads a usage file in Copilot's format, or in the format for command agents.
    pub fn in_file(usage: &Value) -> Self {
        let models = usage["modelMetrics"].as_object().into_iter().flat_map(|models| models.values());
        let tokens = models.map(|model| sum(&model["usage"], &["inputTokens", "outputTokens"]));
        let requests = usage["totalPremiumRequestCost"].as_f64().or(usage["premiumRequests"].as_f64());
        let credits = ai_credits(usage).or(usage["aiCredits"].as_f64());
        Self::new(tokens.fold(sum(usage, &["tokens"]), u64::saturating_add), requests, credits)
    }

    /// Reads Copilot's report of one call to its model. Only a call that a person began is a premium request.
    pub fn of_call(call: &Value) -> Self {
        let requests = call["cost"].as_f64().filter(|_| call["initiator"].as_str().is_none_or(|by| by == "user"));
        Self::new(sum(call, &["inputTokens", "outputTokens"]), requests, ai_credits(&call["copilotUsage"]))
    }

    fn new(tokens: u64, requests: Option<f64>, credits: Option<f64>) -> Self {
        Self {
            tokens,
            premium_thousandths: BudgetMetric::PremiumRequests.units(requests.unwrap_or(0.0)),
            credit_millionths: BudgetMetric::AiCredits.units(credits.unwrap_or(0.0)),
        }
    }

    /// What has been added to the totals `before`. Less than before means that the agent has begun to count again.
    pub fn since(self, before: Self) -> Spend {
        let since = |now: u64, before| now.checked_sub(before).unwrap_or(now);
        Spend {
            tokens: since(self.tokens, before.tokens),
            premium_thousandths: since(self.premium_thousandths, before.premium_thousandths),
            credit_millionths: since(self.credit_millionths, before.credit_millionths),
            ..Spend::default()
        }
    }
}

impl TranscriptEntry {
    pub(crate) fn tool_call(tool: String, arguments: &Value) -> Self {
        Self::ToolCall { tool, text: describe_arguments(arguments) }
    }
}

impl EventSummary {
    pub(crate) fn note_message(&mut self, message: &Value) {
        self.last_message = text(message).or(self.last_message.take());
    }

    pub fn catch_up(&mut self, events: &mut EventLog) {
        for event in events.tail.new_lines().filter_map(|line| serde_json::from_str(&line).ok()) {
            events.dialect.harness().update_summary(self, &event);
        }
    }

    /// Adds what can be read only once the run has ended.
    pub fn conclude(&mut self, events: &EventLog) {
        if let Some((folder, thread)) = events.conversations.as_ref().zip(self.thread.as_ref()) {
            self.tokens = self.tokens.max(events.dialect.harness().stored_tokens(folder, thread));
        }
    }
}

impl EventLog {
    pub(crate) fn printed(context: &RunContext, dialect: AgentDialect) -> Self {
        Self { tail: FileTail::new(context.log.clone()), dialect, conversations: None }
    }
}

impl AgentDialect {
    pub fn harness(self) -> &'static dyn AgentHarness {
        match self {
            Self::Copilot => &Copilot,
            Self::Claude => &Claude,
            Self::Codex => &Codex,
            Self::Acp => &AcpAgent,
        }
    }

    /// What a line of the event log adds to the transcript. All but Copilot print plain messages between their events.
    pub fn entries(self, line: String) -> Vec<TranscriptEntry> {
        match serde_json::from_str::<Value>(&line).ok().filter(Value::is_object) {
            Some(event) => self.harness().entries(&event),
            None if self == Self::Copilot => Vec::new(),
            None => vec![TranscriptEntry::Output { text: line }],
        }
    }
}

fn ai_credits(usage: &Value) -> Option<f64> {
    usage["totalNanoAiu"].as_f64().map(|billionths| billionths / 1e9)
}

pub fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.trim().is_empty()).map(String::from)
}

/// The field that says most about a tool's arguments, or about a request for permission.
pub fn describe_arguments(details: &Value) -> String {
    let telling = [
        "command",
        "fullCommandText",
        "pattern",
        "path",
        "file_path",
        "filePath",
        "fileName",
        "url",
        "query",
        "intention",
    ];
    telling.into_iter().find_map(|field| text(&details[field])).unwrap_or_else(|| details.to_string())
}

pub fn sum(fields: &Value, names: &[&str]) -> u64 {
    names.iter().filter_map(|name| fields[name].as_u64()).fold(0, u64::saturating_add)
}
