//! A language model that does what the test tells it, for driving the real agents offline.

mod gemini;
mod messages;
mod responses;
mod wire;

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use serde_json::{Value, json};

use crate::server::{Reply, Request, Server};
use crate::{lock, variables};

const MODEL: &str = "scripted";
/// The made-up key that Gemini CLI and OpenCode are set up with.
pub const KEY: &str = "canary-0123456789";

/// The model's answer to one request. `View`, `Call` and `Begin` are only for Copilot.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Calls the shell tool. The agent sends the result in a new request, which takes the next step.
    Shell(String),
    /// Calls the `view` tool on this file.
    View(String),
    /// Answers with text, which ends the agent's turn.
    Say(String),
    /// Calls any tool, with these arguments.
    Call(&'static str, Value),
    /// Streams the start of an answer, and waits for [`ScriptedModel::finish`].
    Begin(String),
    /// Fails with this HTTP status. Each retry by the agent takes another step.
    Status(u16),
    /// Says that the plan of Claude Code or Codex is used up until this time, in seconds since the epoch.
    PlanUsedUp(u64),
    /// Starts a sub-agent, whose requests take the next steps.
    SubAgent,
}

impl Step {
    /// [`Step::Shell`] from any kind of string.
    pub fn shell(command: impl Into<String>) -> Self {
        Self::Shell(command.into())
    }

    /// [`Step::Say`] from any kind of string.
    pub fn say(text: impl Into<String>) -> Self {
        Self::Say(text.into())
    }
}

/// One message of the conversation that the agent sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    /// `system`, `user`, `assistant` or `tool`.
    pub role: String,
    /// The content, with each image as its URL, followed by the arguments of any tool calls.
    pub text: String,
}

/// A model server on loopback, for every preset agent. Each answer costs 110 tokens, and
/// Copilot 1.5 AI credits. It stops when dropped.
///
/// Each request that offers tools takes the next [`Step`], and waits for one if there is none. A request whose
/// client has gone takes nothing, so a killed agent leaves the script to its successor.
pub struct ScriptedModel {
    shared: Arc<Shared>,
    server: Server,
}

#[derive(Clone, Copy)]
enum Format {
    Chat,
    Messages,
    Responses,
    Gemini,
}

#[derive(Default)]
struct Shared {
    script: Mutex<Script>,
    changed: Condvar,
}

#[derive(Default)]
struct Script {
    steps: VecDeque<Step>,
    requests: Vec<Vec<Message>>,
    models: Vec<String>,
    keys: Vec<String>,
    tools: Vec<String>,
    unfinished: Option<tokio::sync::oneshot::Sender<Vec<u8>>>,
    stopping: bool,
}

impl ScriptedModel {
    /// Starts a model with an empty script.
    pub fn start() -> Self {
        let shared = Arc::new(Shared::default());
        let serving = shared.clone();
        Self { shared, server: Server::start(|_| move |request| serving.answer(&request)) }
    }

    /// The base URL of the API: `http://127.0.0.1:PORT/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.server.address)
    }

    /// Adds a step to the end of the script.
    pub fn push(&self, step: Step) {
        lock(&self.shared.script).steps.push_back(step);
        self.shared.changed.notify_all();
    }

    /// Sends the rest of what [`Step::Begin`] began.
    pub fn finish(&self, text: &str) {
        let unfinished = lock(&self.shared.script).unfinished.take().expect("an answer that has begun");
        let _ = unfinished.send(wire::text(text, true).body);
    }

    /// The model that each of [`ScriptedModel::requests`] asked for.
    pub fn models(&self) -> Vec<String> {
        lock(&self.shared.script).models.clone()
    }

    /// The tools that the last request of Copilot, OpenCode or Gemini CLI has offered.
    pub fn tools(&self) -> Vec<String> {
        lock(&self.shared.script).tools.clone()
    }

    /// The keys that [`ScriptedModel::requests`] came with.
    pub fn keys(&self) -> Vec<String> {
        lock(&self.shared.script).keys.clone()
    }

    /// The messages of each request that offered tools, oldest first, including any that still waits for a step.
    pub fn requests(&self) -> Vec<Vec<Message>> {
        lock(&self.shared.script).requests.clone()
    }

    /// The variables that make the Copilot CLI use this model, stay offline and keep its state in `copilot_home`.
    pub fn copilot_env(&self, copilot_home: impl AsRef<Path>) -> Vec<(String, String)> {
        variables([
            ("COPILOT_HOME", &*copilot_home.as_ref().to_string_lossy()),
            ("COPILOT_OFFLINE", "true"),
            ("COPILOT_AUTO_UPDATE", "false"),
            ("COPILOT_PROVIDER_BASE_URL", &self.url()),
            ("COPILOT_MODEL", MODEL),
        ])
    }

    /// Likewise for Claude Code.
    pub fn claude_env(&self, folder: impl AsRef<Path>) -> Vec<(String, String)> {
        variables([
            ("CLAUDE_CONFIG_DIR", &*folder.as_ref().to_string_lossy()),
            ("ANTHROPIC_BASE_URL", self.url().trim_end_matches("/v1")),
            ("ANTHROPIC_API_KEY", "scripted"),
            ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
            ("CLAUDE_CODE_MAX_RETRIES", "0"),
            ("DISABLE_AUTOUPDATER", "1"),
            ("DISABLE_TELEMETRY", "1"),
            ("DISABLE_ERROR_REPORTING", "1"),
        ])
    }

    /// Likewise for Gemini CLI, whose key it writes below `folder`.
    pub fn gemini_env(&self, folder: impl AsRef<Path>) -> Vec<(String, String)> {
        write(&folder.as_ref().join(".gemini/.env"), &format!("# Mine\r\nGEMINI_API_KEY=\"{KEY}\"\r\n"));
        variables([
            ("GEMINI_CLI_HOME", &*folder.as_ref().to_string_lossy()),
            ("GOOGLE_GEMINI_BASE_URL", self.url().trim_end_matches("/v1")),
        ])
    }

    /// Likewise for OpenCode, as the provider `own` in settings that it writes below `folder`.
    pub fn opencode_env(&self, folder: impl AsRef<Path>) -> Vec<(String, String)> {
        let options = json!({ "baseURL": self.url(), "apiKey": "{env:OWN_KEY}" });
        let models = json!({ "chosen": { "headers": { "x-gateway": KEY }, "modalities": { "input": ["text", "image"], "output": ["text"] } } });
        let own = json!({ "npm": "@ai-sdk/openai-compatible", "options": options, "models": models });
        write(
            &folder.as_ref().join("opencode/opencode.jsonc"),
            &format!("// Mine\n{}", json!({ "provider": { "own": own } })),
        );
        variables([("XDG_CONFIG_HOME", &*folder.as_ref().to_string_lossy()), ("OWN_KEY", KEY)])
    }

    /// Likewise for Codex, whose settings it writes to `folder`.
    pub fn codex_env(&self, folder: impl AsRef<Path>) -> Vec<(String, String)> {
        let settings = format!(
            "model = '{MODEL}'\nmodel_provider = 'scripted'\ncheck_for_update_on_startup = false\n\
 analytics.enabled = false\nfeedback.enabled = false\nfeatures = {{ plugins = false, apps = false }}\n\
 [model_providers.scripted]\nname = 'scripted'\nbase_url = '{}'\nwire_api = 'responses'\n\
 request_max_retries = 0\nstream_max_retries = 0\n",
            self.url()
        );
        write(&folder.as_ref().join("config.toml"), &settings);
        variables([("CODEX_HOME", &*folder.as_ref().to_string_lossy())])
    }
}

fn write(file: &Path, text: &str) {
    std::fs::create_dir_all(file.parent().unwrap())
        .and_then(|()| std::fs::write(file, text))
        .expect("write the settings");
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        lock(&self.shared.script).stopping = true;
        self.shared.changed.notify_all();
    }
}

impl Shared {
    fn answer(&self, request: &Request) -> Option<Reply> {
        let path = request.head.uri.path();
        let gemini_model =
            path.strip_prefix("/v1beta/models/").and_then(|it| it.strip_suffix(":streamGenerateContent"));
        let format = match (request.head.method.as_str(), path) {
            ("POST", "/v1/chat/completions") => Format::Chat,
            ("POST", "/v1/messages") => Format::Messages,
            ("POST", "/v1/responses") => Format::Responses,
            ("POST", _) if gemini_model.is_some() => Format::Gemini,
            _ => return Some(wire::error(404)),
        };
        let Ok(body) = serde_json::from_slice::<Value>(&request.body) else { return Some(wire::error(400)) };
        let streaming = body["stream"] == true;
        let say = |id: &str, text: &str| match format {
            Format::Chat => wire::text(text, streaming),
            Format::Messages => messages::text(id, text),
            Format::Responses => responses::text(id, text),
            Format::Gemini => gemini::text(text),
        };
        // Side requests, such as for a session's title, offer no tools and must not use up the script.
        if body["tools"].as_array().is_none_or(Vec::is_empty) {
            return Some(say("aside", "Scripted session"));
        }

        let mut script = lock(&self.script);
        script.requests.push(match format {
            Format::Chat => wire::messages(&body),
            Format::Messages => messages::messages(&body),
            Format::Responses => responses::messages(&body),
            Format::Gemini => gemini::messages(&body),
        });
        script.models.push(gemini_model.or(body["model"].as_str()).unwrap_or_default().into());
        let tools = wire::elements(&body["tools"])
            .flat_map(|it| wire::elements(&it["functionDeclarations"]).chain([&it["function"]]));
        script.tools = tools.filter_map(|tool| tool["name"].as_str().map(String::from)).collect();
        let key = ["authorization", "x-goog-api-key"].into_iter().find_map(|name| request.head.headers.get(name));
        script.keys.extend(key.and_then(|key| key.to_str().ok()).map(|key| key.replace("Bearer ", "")));
        let call_id = format!("call_{}", script.requests.len());
        let mut script = self
            .changed
            .wait_while(script, |script| script.steps.is_empty() && !script.stopping)
            .unwrap_or_else(PoisonError::into_inner);
        if !request.client_is_waiting() {
            return None;
        }
        Some(match script.steps.pop_front()? {
            Step::Shell(command) => match format {
                Format::Chat => wire::tool_call(
                    &call_id,
                    "bash",
                    json!({ "command": command, "description": "Scripted step" }),
                    streaming,
                ),
                Format::Messages => messages::tool_call(&call_id, "Bash", json!({ "command": command })),
                Format::Responses => responses::shell(&call_id, &command),
                Format::Gemini => gemini::shell(&command),
            },
            Step::View(path) => wire::tool_call(&call_id, "view", json!({ "path": path }), streaming),
            Step::Call(tool, arguments) => wire::tool_call(&call_id, tool, arguments, streaming),
            Step::Begin(text) => {
                let (unfinished, rest) = tokio::sync::oneshot::channel();
                script.unfinished = Some(unfinished);
                Reply { rest: Some(rest), ..wire::beginning(&text) }
            }
            Step::Say(text) => say(&call_id, &text),
            Step::Status(status) => wire::error(status),
            Step::PlanUsedUp(until) => {
                let error = json!({ "type": "usage_limit_reached", "plan_type": "plus", "resets_at": until });
                Reply::json(429, &json!({ "error": error }))
                    .with("anthropic-ratelimit-unified-status", "rejected")
                    .with("anthropic-ratelimit-unified-reset", until)
                    .with("anthropic-ratelimit-unified-representative-claim", "five_hour")
            }
            Step::SubAgent => {
                let mut task = json!({ "description": "Look", "prompt": "Look around." });
                match format {
                    Format::Chat => {
                        (task["name"], task["agent_type"]) = (json!("look"), json!("general-purpose"));
                        (task["mode"], task["subagent_type"]) = (json!("sync"), json!("general"));
                        wire::tool_call(&call_id, "task", task, streaming)
                    }
                    Format::Messages => {
                        (task["subagent_type"], task["run_in_background"]) = (json!("general-purpose"), json!(false));
                        messages::tool_call(&call_id, "Agent", task)
                    }
                    Format::Responses => responses::sub_agent(&call_id, "Look around."),
                    Format::Gemini => wire::error(400),
                }
            }
        })
    }
}
