//! The GitHub Copilot CLI.
//!
//! Copilot exits with 0 when it is killed or denied its tools, and its screen never rests. So what happened is read
//! from its event log.

mod access;
mod conversations;
mod invocation;
mod query;
mod server;
mod task;
pub mod trust;

use std::io;
use std::path::PathBuf;

use async_trait::async_trait;
pub use conversations::find_named;
use copilotd_core::Launch;
pub(crate) use invocation::configure_for_acp;
pub use query::{LoginStatus, login, overriding_variables, require_supported, version};
use serde_json::Value;
pub use server::{CopilotMessage, CopilotServer};
pub use task::RemoteTask;

use crate::access::variable;
use crate::events::{describe_arguments, text};
use crate::state_dir::operator_folder;
use crate::{AgentHarness, AgentInvocation, EventSummary, RunContext, TranscriptEntry};

pub const PROGRAM: &str = "copilot";
/// Copilot's login variables, in the order in which it tries them.
pub const LOGIN_VARIABLES: [&str; 3] = ["COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"];
pub(crate) const STATE_FOLDER: &str = ".copilot";
const FOLDER_VARIABLE: &str = "COPILOT_HOME";
const CONVERSATIONS: &str = "session-state";

pub(crate) struct Copilot;

#[async_trait]
impl AgentHarness for Copilot {
    async fn invoke(&self, launch: &Launch, context: &RunContext) -> io::Result<AgentInvocation> {
        invocation::prepare(launch, context).await
    }

    fn update_summary(&self, summary: &mut EventSummary, event: &Value) {
        let data = &event["data"];
        match event["type"].as_str().unwrap_or_default() {
            "assistant.turn_start" => {
                (summary.error, summary.is_unavailable, summary.open_tool_calls) = (None, false, 0)
            }
            "tool.execution_start" => summary.open_tool_calls += 1,
            "tool.execution_complete" => summary.open_tool_calls = summary.open_tool_calls.saturating_sub(1),
            "assistant.message" => summary.note_message(&data["content"]),
            "session.error" => {
                summary.is_unavailable = is_about_account(data);
                summary.error = Some(error(data));
            }
            "permission.requested" => summary.dialog = Some(describe_arguments(&data["permissionRequest"])),
            "permission.completed" | "abort" | "session.shutdown" => summary.dialog = None,
            "session.info" if data["infoType"] == "remote" => {
                summary.task = data["url"].as_str().and_then(RemoteTask::at).or(summary.task.take());
            }
            "session.warning" => {
                let about_remote = text(&data["message"]).filter(|message| message.contains("--remote"));
                summary.remote_problem = about_remote.or(summary.remote_problem.take());
            }
            _ => {}
        }
    }

    fn entries(&self, event: &Value) -> Vec<TranscriptEntry> {
        entry(event).into_iter().collect()
    }
}

/// The operator's own Copilot folder.
pub fn home() -> PathBuf {
    operator_folder(STATE_FOLDER, FOLDER_VARIABLE)
}

/// The variable that Copilot would log in with, and its token. Copilot takes no classic token.
fn login_variable() -> Option<(&'static str, String)> {
    let usable = |name: &str| variable(name).filter(|token| !token.starts_with("ghp_"));
    LOGIN_VARIABLES.into_iter().find_map(|name| Some((name, usable(name)?)))
}

fn entry(event: &Value) -> Option<TranscriptEntry> {
    let data = &event["data"];
    Some(match event["type"].as_str()? {
        "user.message" => TranscriptEntry::Prompt { text: text(&data["content"])? },
        "assistant.message" => TranscriptEntry::Message { text: text(&data["content"])? },
        "tool.execution_start" => TranscriptEntry::tool_call(text(&data["toolName"])?, &data["arguments"]),
        "tool.execution_complete" if data["success"] == true => {
            TranscriptEntry::ToolResult { text: text(&data["result"]["content"])? }
        }
        "tool.execution_complete" => TranscriptEntry::Error { text: text(&data["error"]["message"])? },
        "session.error" => TranscriptEntry::Error { text: error(data) },
        _ => return None,
    })
}

/// `data` is that of a `session.error` event.
pub(crate) fn is_about_account(data: &Value) -> bool {
    matches!(data["errorType"].as_str(), Some("quota" | "rate_limit" | "authentication" | "authorization"))
}

fn error(data: &Value) -> String {
    let kind = text(&data["errorType"]).unwrap_or_else(|| "unknown".into());
    format!("Copilot error ({kind}): {}", text(&data["message"]).unwrap_or_default())
}
