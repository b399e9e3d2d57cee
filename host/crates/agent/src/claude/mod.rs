//! Claude Code. It takes the prompt on standard input, and prints its events.

mod access;

use std::io;
use std::time::SystemTime;

use async_trait::async_trait;
use copilotd_core::{AgentPermissions, Launch, Timestamp};
use serde_json::Value;

use crate::events::{sum, text};
use crate::state_dir::AgentStateDir;
use crate::{AgentDialect, AgentHarness, AgentInvocation, EventLog, EventSummary, RunContext, TranscriptEntry};

pub const STATE_FOLDER: &str = ".claude";
const FOLDER_VARIABLE: &str = "CLAUDE_CONFIG_DIR";
const TOKEN_FIELDS: [&str; 4] =
    ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens"];
const MODEL_TOKEN_FIELDS: [&str; 4] =
    ["inputTokens", "cacheCreationInputTokens", "cacheReadInputTokens", "outputTokens"];
/// The kinds of error that are about the account.
const ACCOUNT_ERRORS: [&str; 7] = [
    "authentication_failed",
    "billing_error",
    "rate_limit",
    "oauth_org_not_allowed",
    "account_on_hold",
    "verification_required",
    "cloud_credential_error",
];

pub struct Claude;

#[async_trait]
impl AgentHarness for Claude {
    async fn invoke(&self, launch: &Launch, context: &RunContext) -> io::Result<AgentInvocation> {
        let (AgentPermissions { all_tools, all_urls, yolo }, is_confined) =
            (launch.permissions, context.home.is_some());
        let flags = [
            (true, "--print --output-format=stream-json --verbose"),
            // The agent's questions belong on the subject, where someone will see them.
            (true, "--disallowedTools=AskUserQuestion"),
            (yolo, "--permission-mode=bypassPermissions"),
            (!yolo && all_tools, "--permission-mode=acceptEdits --allowedTools=Bash"),
            (!yolo && !all_tools, "--permission-mode=dontAsk --allowedTools=Bash(copilotd:*)"),
            // The sandbox decides which paths the agent gets.
            (!yolo && all_tools && is_confined, "--allowedTools=Read,Edit,Write"),
            (all_urls, "--allowedTools=WebFetch,WebSearch"),
            (launch.is_from_fork(), "--setting-sources=user --strict-mcp-config"),
        ];
        let flags = flags.into_iter().filter(|(is_wanted, _)| *is_wanted).flat_map(|(_, flags)| flags.split(' '));
        let state = AgentStateDir::new(context, STATE_FOLDER, FOLDER_VARIABLE);
        // `--resume` fails for a new conversation, and `--session-id` for one that exists.
        let exists = state.import_conversation("projects", &format!("{}.jsonl", launch.conversation))?;
        let conversation = format!("--{}={}", if exists { "resume" } else { "session-id" }, launch.conversation);
        let model = launch.model.as_ref().map(|model| format!("--model={model}"));
        let hooks = context.input_folder.join("hooks.json");
        crate::hooks::write_claude_settings(&hooks)?;
        Ok(AgentInvocation {
            args: flags
                .map(String::from)
                .chain([conversation, format!("--settings={}", hooks.display())])
                .chain(model)
                .collect(),
            events: Some(EventLog::printed(context, AgentDialect::Claude)),
            begins_conversation: !exists,
            access: access::configure(&state).await?,
            ..AgentInvocation::default()
        })
    }

    fn update_summary(&self, summary: &mut EventSummary, event: &Value) {
        let (message, tokens) = (&event["message"], |of: &Value| sum(&of["usage"], &TOKEN_FIELDS));
        match event["type"].as_str().unwrap_or_default() {
            "assistant" => {
                // A spend limit of an API key has no kind of its own.
                let names_limit =
                    || parts(event).any(|it| it["text"].as_str().is_some_and(|it| it.contains("usage limits")));
                summary.is_unavailable =
                    event["error"].as_str().is_some_and(|kind| ACCOUNT_ERRORS.contains(&kind) || names_limit());
                // Counted here for a run that is stopped before its result. A message comes once for each of its parts.
                if std::mem::replace(&mut summary.last_counted_message, text(&message["id"])) != text(&message["id"]) {
                    summary.tokens = Some(summary.tokens.unwrap_or(0).saturating_add(tokens(message)));
                }
            }
            // This gives only the time: a run that goes on with paid overage is `rejected` too.
            "rate_limit_event" => {
                let limit = &event["rate_limit_info"];
                let seconds = limit["resetsAt"].as_i64().filter(|_| limit["status"] == "rejected");
                summary.resets_at = seconds.map(|seconds| Timestamp(seconds.saturating_mul(1000)));
            }
            "result" => {
                // `usage` leaves sub-agents out, and `modelUsage` counts the earlier runs too.
                let models =
                    event["model_usage_since_last_result"].as_object().into_iter().flat_map(|all| all.values());
                let of_models = models.map(|model| sum(model, &MODEL_TOKEN_FIELDS)).fold(0, u64::saturating_add);
                summary.tokens_of_turns = summary.tokens_of_turns.saturating_add(of_models.max(tokens(event)));
                summary.tokens = summary.tokens.max(Some(summary.tokens_of_turns));
                let why = text(&event["result"]).or(text(&event["errors"][0])).or(text(&event["subtype"]));
                summary.error =
                    why.filter(|_| event["is_error"] == true).map(|why| format!("Claude Code error: {why}"));
            }
            _ => {}
        }
        for part in parts(event) {
            match part["type"].as_str().unwrap_or_default() {
                "text" if event["type"] == "assistant" => summary.note_message(&part["text"]),
                "tool_use" => summary.open_tool_calls += 1,
                "tool_result" => summary.open_tool_calls = summary.open_tool_calls.saturating_sub(1),
                _ => {}
            }
        }
    }

    fn entries(&self, event: &Value) -> Vec<TranscriptEntry> {
        let entry = |part: &Value| {
            let result = || text(&part["content"]).or(text(&part["content"][0]["text"]));
            Some(match part["type"].as_str()? {
                "text" if event["error"].is_string() => TranscriptEntry::Error { text: text(&part["text"])? },
                "text" if event["type"] == "assistant" => TranscriptEntry::Message { text: text(&part["text"])? },
                "tool_use" => TranscriptEntry::tool_call(text(&part["name"])?, &part["input"]),
                "tool_result" if part["is_error"] == true => TranscriptEntry::Error { text: result()? },
                "tool_result" => TranscriptEntry::ToolResult { text: result()? },
                _ => return None,
            })
        };
        parts(event).filter_map(entry).collect()
    }

    fn record_renewal(&self, login: &mut Value, answer: &Value) {
        if let Some(seconds) = answer["expires_in"].as_i64() {
            login["claudeAiOauth"]["expiresAt"] = (Timestamp::from(SystemTime::now()).0 + seconds * 1000).into();
        }
    }
}

fn parts(event: &Value) -> impl Iterator<Item = &Value> {
    event["message"]["content"].as_array().into_iter().flatten()
}
