//! One open conversation in the Copilot process.

use anyhow::{Result, bail};
use copilotd_agent::UsageTotals;
use copilotd_agent::copilot::{CopilotMessage, CopilotServer};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::context::AgentContext;
use super::events::AgentEvent;
use super::options::ConversationOptions;
use super::tool::{Toolset, run_tool};
use crate::records::AgentMode;
use crate::util::{new_id, now, ok_or_log};

pub struct CopilotConversation {
    pub id: String,
    pub options: ConversationOptions,
    /// The mode that Copilot is known to be in.
    pub mode: Option<AgentMode>,
    pub server: CopilotServer,
    /// Closes once the process has died.
    pub events: mpsc::UnboundedReceiver<AgentEvent>,
    /// Dropping this ends the task that answers Copilot's requests.
    _responder: JoinSet<()>,
}

/// A call that Copilot refused or did not answer, in Copilot's words.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct CopilotError(pub String);

impl CopilotConversation {
    /// Resumes the conversation `saved_id`, or else creates a conversation.
    pub async fn open(
        context: AgentContext,
        toolset: Toolset,
        options: ConversationOptions,
        saved_id: Option<String>,
    ) -> Result<CopilotConversation> {
        let (server, is_new, id) = (context.chat.copilot().await?, saved_id.is_none(), saved_id.unwrap_or_else(new_id));
        let (sender, events) = mpsc::unbounded_channel();
        let responding = respond(context.clone(), toolset, server.clone(), id.clone(), server.listen(&id), sender);
        let _responder = JoinSet::from_iter([responding.in_current_span()]);
        let conversation = CopilotConversation { id, options, mode: None, server, events, _responder };
        let open = |method| conversation.call(method, conversation.options.params.clone());
        let opened = open(if is_new { "create" } else { "resume" }).await;
        let has_lost_history = !is_new && opened.as_ref().is_err_and(|why| why.0.contains("Session not found"));
        match opened {
            Err(_) if has_lost_history => open("create").await?,
            Err(why) if !is_new => bail!(CopilotError(format!("{why}. `!new` starts another conversation"))),
            opened => opened?,
        };
        match &conversation.options.persona {
            Some(name) => conversation.call("agent.select", json!({ "name": name })).await?,
            None => conversation.call("agent.deselect", json!({})).await?,
        };
        if has_lost_history && let Some(room) = context.room() {
            room.say("Copilot no longer has our earlier conversation, so I am starting afresh.");
        }
        Ok(conversation)
    }

    /// Calls Copilot's method `session.{method}` for this conversation.
    pub async fn call(&self, method: &str, mut params: Value) -> Result<Value, CopilotError> {
        params["sessionId"] = self.id.as_str().into();
        self.server.call(&format!("session.{method}"), params).await.map_err(|error| CopilotError(format!("{error:#}")))
    }

    pub async fn set_mode(&mut self, mode: AgentMode) -> Result<()> {
        if self.mode != Some(mode) {
            self.call("mode.set", json!({ "mode": mode })).await?;
            self.mode = Some(mode);
        }
        Ok(())
    }

    /// Stops the agent and detaches. The conversation can be resumed later.
    pub async fn close(&self) {
        for method in ["abort", "detach"] {
            let _ = self.call(method, json!({})).await;
        }
    }
}

/// Answers each of Copilot's requests in a task of its own, and forwards the other events to `events`.
async fn respond(
    context: AgentContext,
    toolset: Toolset,
    server: CopilotServer,
    id: String,
    mut incoming: mpsc::UnboundedReceiver<CopilotMessage>,
    events: mpsc::UnboundedSender<AgentEvent>,
) {
    let (mut of_this_turn, mut hooks) = (JoinSet::new(), JoinSet::new());
    while let Some(item) = incoming.recv().await {
        while of_this_turn.try_join_next().or(hooks.try_join_next()).is_some() {}
        let (context, server, id) = (context.clone(), server.clone(), id.clone());
        match item {
            CopilotMessage::Request { id: request, method, params } => {
                let tasks = if method == "hooks.invoke" { &mut hooks } else { &mut of_this_turn };
                let answering = async move { server.respond(request, context.answer(&method, params).await) };
                tasks.spawn(answering.in_current_span());
            }
            CopilotMessage::Event(event) => match event["type"].as_str() {
                Some("permission.requested" | "external_tool.requested") => {
                    let answering = async move {
                        let data = &event["data"];
                        let (method, result) = if event["type"] == "permission.requested" {
                            let result = context.answer_permission(&data["permissionRequest"]).await;
                            ("permissions.handlePendingPermissionRequest", result)
                        } else {
                            ("tools.handlePendingToolCall", run_tool(context, toolset, data).await)
                        };
                        let params = json!({ "sessionId": id, "requestId": data["requestId"], "result": result });
                        let _ = server.call(&format!("session.{method}"), params).await;
                    };
                    of_this_turn.spawn(answering.in_current_span());
                }
                Some("assistant.usage") => {
                    let (spent, bot) =
                        (UsageTotals::of_call(&event["data"]).since(UsageTotals::default()), &context.bot);
                    ok_or_log(context.chat.store.charge_chat(&bot.platform, &bot.name, spent, now()).await);
                }
                Some("abort") if event["agentId"].is_null() => of_this_turn.abort_all(),
                _ => drop(AgentEvent::parse(&event).map(|event| events.send(event))),
            },
        }
    }
}
