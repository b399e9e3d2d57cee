//! One run's conversation with an agent: opens it, prompts, and goes on for as long as copilotd has something to say.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;
use std::{env, fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use copilotd_system::{Interrupts, output_within};
use serde_json::{Value, json};

use super::connection::{Connection, Incoming, RpcError};
use super::event::ClientEvent;
use super::transcript::TranscriptWriter;
use super::usage::UsageMeter;
use super::{ClientPlan, KnownProgram, permission};
use crate::events::text;
use crate::{AgentHook, copilot, hooks};

const PROTOCOL_VERSION: u32 = 1;
/// Copilot's extension, without which a failure of its model would be ordinary text.
const COPILOT_EXTENSION: &str = "github.com/copilot";
const COPILOT_EVENT: &str = "github.com/copilot/sessionEvent";
const REFUSAL_NOTE: &str = "copilotd has refused a tool call, since the operator does not allow it. Go on without it.";

struct Client {
    plan: ClientPlan,
    agent: Connection,
    interrupts: Interrupts,
    transcript: TranscriptWriter,
    usage: UsageMeter,
    /// `None` between turns. What comes then is the replay of earlier runs.
    turn: Option<Turn>,
}

#[derive(Default)]
struct Turn {
    session: String,
    cancelled_for: Option<CancelReason>,
    has_refusal: bool,
    failure: Option<RunFailure>,
}

enum CancelReason {
    Stop,
    Message(String),
}

enum RunFailure {
    Stopped,
    Exited,
    ConversationLost(String),
    Account(String),
    Other(String),
}

impl From<RpcError> for RunFailure {
    fn from(error: RpcError) -> Self {
        if error.is_about_account() { Self::Account(error.message) } else { Self::Other(error.message) }
    }
}

/// `words` are the plan's file, and the agent's command line. Returns the exit code.
pub fn run(words: &[OsString]) -> io::Result<Option<i32>> {
    let words = Vec::from_iter(words.iter().map(|word| word.to_string_lossy().into_owned()));
    let [plan, program, args @ ..] = &words[..] else { return Err(io::ErrorKind::InvalidInput.into()) };
    let (plan, prompt): (ClientPlan, _) = (serde_json::from_slice(&fs::read(plan)?)?, io::read_to_string(io::stdin())?);
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (interrupts, usage) = (Interrupts::listen()?, UsageMeter::new(plan.usage_file.clone(), plan.program));
        let agent = Connection::start(program, args)?;
        let mut client = Client { plan, agent, interrupts, transcript: Default::default(), usage, turn: None };
        let outcome = client.converse(prompt).await;
        let code = client.agent.close().await;
        let failed = |text| ClientEvent::Failed { text: format!("{program}: {text}") }.print();
        match outcome {
            Ok(()) | Err(RunFailure::Stopped) => return Ok(Some(0)),
            Err(RunFailure::Exited) => return Ok(code),
            Err(RunFailure::ConversationLost(text)) => ClientEvent::ConversationLost { text }.print(),
            Err(RunFailure::Other(text)) => failed(text),
            Err(RunFailure::Account(text)) => {
                ClientEvent::AccountRefused.print();
                failed(text);
            }
        }
        Ok(None)
    })
}

impl Client {
    async fn converse(&mut self, prompt: String) -> Result<(), RunFailure> {
        let capabilities = self.initialize().await?;
        let (session, opened) = self.open_session(&capabilities).await?;
        ClientEvent::Thread { id: session.clone() }.print();
        self.choose_model(&session, &opened).await?;
        let images = self.plan.images.iter().filter(|_| capabilities["promptCapabilities"]["image"] == true);
        let (mut images, mut next) = (Vec::from_iter(images.filter_map(|path| image(path.as_ref()))), Some(prompt));
        while let Some(text) = next {
            let blocks = [json!({ "type": "text", "text": text })].into_iter().chain(images.drain(..)).collect();
            ClientEvent::Prompt { text }.print();
            next = self.take_turn(&session, blocks).await?;
        }
        Ok(())
    }

    /// Offers no service for files or terminals, so the agent uses its own tools. Returns the agent's capabilities.
    async fn initialize(&mut self) -> Result<Value, RunFailure> {
        let offer = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientInfo": { "name": "copilotd", "version": env!("CARGO_PKG_VERSION") },
            "clientCapabilities": { "_meta": { COPILOT_EXTENSION: { "events": ["session.error", "assistant.usage"] } } },
        });
        let answer = self.call("initialize", offer).await??;
        match &answer["protocolVersion"] {
            version if *version == PROTOCOL_VERSION => Ok(answer["agentCapabilities"].clone()),
            other => Err(RunFailure::Other(format!(
                "it speaks version {other} of the Agent Client Protocol, and copilotd version {PROTOCOL_VERSION}"
            ))),
        }
    }

    /// Returns the session's id, and the agent's answer.
    async fn open_session(&mut self, capabilities: &Value) -> Result<(String, Value), RunFailure> {
        let folder = env::current_dir().map_err(|error| RunFailure::Other(error.to_string()))?;
        let mut params = json!({ "cwd": folder.to_string_lossy(), "mcpServers": [] });
        let Some(session) = self.plan.thread.clone() else {
            let opened = self.call("session/new", params).await??;
            let session = text(&opened["sessionId"]).ok_or(RunFailure::Other("it named no session".into()))?;
            return Ok((session, opened));
        };
        // Loading replays the whole conversation, and resuming does not.
        let method = match capabilities {
            able if able["sessionCapabilities"]["resume"].is_object() => "session/resume",
            able if able["loadSession"] == true => "session/load",
            _ => return Err(RunFailure::ConversationLost("The agent cannot load a conversation.".into())),
        };
        params["sessionId"] = session.clone().into();
        match self.call(method, params).await? {
            Ok(opened) => Ok((session, opened)),
            Err(error) if error.is_about_account() => Err(error.into()),
            Err(error) => Err(RunFailure::ConversationLost(error.message)),
        }
    }

    /// `session/set_model` is the protocol's older way, for agents that list no option for the model.
    async fn choose_model(&mut self, session: &str, opened: &Value) -> Result<(), RunFailure> {
        let Some(model) = self.plan.model.clone() else { return Ok(()) };
        let mut options = opened["configOptions"].as_array().into_iter().flatten();
        let (method, params) = match options.find(|option| option["category"] == "model") {
            Some(it) => {
                ("session/set_config_option", json!({ "sessionId": session, "configId": it["id"], "value": model }))
            }
            None => ("session/set_model", json!({ "sessionId": session, "modelId": model })),
        };
        let refused = |why| RunFailure::Other(format!("it does not take the model `{model}`; correct `model` ({why})"));
        self.call(method, params).await?.map(drop).map_err(refused)
    }

    /// Returns the next prompt, if there is one.
    async fn take_turn(&mut self, session: &str, blocks: Value) -> Result<Option<String>, RunFailure> {
        self.turn = Some(Turn { session: session.into(), ..Turn::default() });
        let response = self.call("session/prompt", json!({ "sessionId": session, "prompt": blocks })).await;
        let turn = self.turn.take().unwrap_or_default();
        self.transcript.end_turn();
        let response = response?;
        self.usage.turn_ended(response.as_ref().unwrap_or(&Value::Null));
        match turn.cancelled_for {
            Some(CancelReason::Stop) => return Err(RunFailure::Stopped),
            Some(CancelReason::Message(text)) => return Ok(Some(text)),
            None => turn.failure.map_or(Ok(()), Err)?,
        }
        if response?["stopReason"] == "refusal" {
            return Err(RunFailure::Other("its model refused to go on".into()));
        }
        let next = ask_copilotd(AgentHook::AcpTurnEnd).await;
        // Most agents end their turn at a refusal, and are not told why it came.
        Ok(next.map(|text| if turn.has_refusal { format!("{REFUSAL_NOTE} {text}") } else { text }))
    }

    /// Serves the agent until it has answered.
    async fn call(&mut self, method: &str, params: Value) -> Result<Result<Value, RpcError>, RunFailure> {
        self.agent.request(method, params);
        loop {
            let incoming = tokio::select! {
                incoming = self.agent.next() => incoming.ok_or(RunFailure::Exited)?,
                () = self.interrupts.next() => {
                    if self.turn.is_none() || self.plan.program.is_some_and(|it| !it.remembers_cancelled_turns()) {
                        return Err(RunFailure::Stopped);
                    }
                    self.cancel(CancelReason::Stop);
                    continue;
                }
            };
            match incoming {
                Incoming::Response(response) => return Ok(response),
                Incoming::Request { id, method, params } if method == "session/request_permission" => {
                    let answer = self.decide(&params);
                    self.agent.respond(id, answer);
                }
                Incoming::Request { id, .. } => self.agent.decline(id),
                Incoming::Notification { method, params } => self.hear(&method, &params).await,
            }
        }
    }

    fn cancel(&mut self, reason: CancelReason) {
        if let Some(turn) = &mut self.turn {
            turn.cancelled_for = Some(reason);
            self.agent.notify("session/cancel", json!({ "sessionId": turn.session }));
        }
    }

    fn decide(&mut self, request: &Value) -> Value {
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.cancelled_for.is_none()) else {
            return permission::cancelled();
        };
        let call = self.transcript.permission_asked(&request["toolCall"]);
        // Gemini CLI's title is the command itself. Another agent's may be whatever the model has called it.
        let is_gemini = self.plan.program == Some(KnownProgram::Gemini);
        let command = call["rawInput"]["command"].as_str().or(call["title"].as_str().filter(|_| is_gemini));
        let kind = call["kind"].as_str().unwrap_or_default();
        let is_allowed = permission::is_allowed(self.plan.permissions, kind, command);
        turn.has_refusal |= !is_allowed;
        permission::outcome(&request["options"], is_allowed)
    }

    async fn hear(&mut self, method: &str, params: &Value) {
        let Some(turn) = &mut self.turn else { return };
        let (update, data) = (&params["update"], &params["data"]);
        match (method, params["type"].as_str()) {
            (COPILOT_EVENT, Some("assistant.usage")) => self.usage.copilot_called_model(data),
            (COPILOT_EVENT, Some("session.error")) => {
                let kind = if copilot::is_about_account(data) { RunFailure::Account } else { RunFailure::Other };
                turn.failure = Some(kind(text(&data["message"]).unwrap_or_default()));
            }
            ("session/update", _) if update["sessionUpdate"] == "usage_update" => self.usage.context_measured(update),
            ("session/update", _) => {
                // The protocol has no way into a turn. So the turn is ended between two tool calls, where that is safe.
                let may_cancel = self.plan.program.is_some_and(KnownProgram::remembers_cancelled_turns);
                if self.transcript.update(update)
                    && may_cancel
                    && turn.cancelled_for.is_none()
                    && let Some(text) = ask_copilotd(AgentHook::AcpToolUse).await
                {
                    self.cancel(CancelReason::Message(text));
                }
            }
            _ => {}
        }
    }
}

/// What copilotd has to say to the agent, if anything.
async fn ask_copilotd(hook: AgentHook) -> Option<String> {
    let mut command = tokio::process::Command::new(env::current_exe().ok()?);
    command.args(["session", "event", hook.name()]);
    let output = output_within(&mut command, Duration::from_secs(hooks::TIMEOUT_SECONDS.into())).await.ok()?.ok()?;
    text(&serde_json::from_slice::<Value>(&output.stdout).ok()?["prompt"])
}

/// An image that the agent has deleted is left out.
fn image(path: &Path) -> Option<Value> {
    let format = path.extension()?.to_str()?.to_lowercase().replace("jpg", "jpeg");
    let data = BASE64_STANDARD.encode(fs::read(path).ok()?);
    Some(json!({ "type": "image", "mimeType": format!("image/{format}"), "data": data }))
}
