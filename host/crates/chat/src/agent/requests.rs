//! Answers what Copilot asks of a seat: permissions, hooks and questions.

use std::path::PathBuf;

use copilotd_permissions::{Request, Verdict};
use serde_json::{Value, json};

use super::{Role, Seat};
use crate::hooks::{self, Ruling};

impl Seat {
    /// The result for one of Copilot's permission requests.
    pub(super) async fn judge(&self, asked: &Value) -> Value {
        let text = |field: &str| asked[field].as_str().map(String::from);
        let request = match asked["kind"].as_str() {
            Some("hook") => return outcome(self.judge_for_hook(asked).await),
            Some("shell") => text("fullCommandText").map(Request::Shell),
            Some("read") => text("path").map(|path| Request::Read(path.into())),
            Some("write") => text("fileName").map(|path| Request::Write(path.into())),
            Some("url") => text("url").map(Request::Url),
            Some("mcp") => text("serverName").zip(text("toolName")).map(|(server, tool)| Request::Mcp {
                tool: tool.strip_prefix(&format!("{server}-")).unwrap_or(&tool).into(),
                server,
            }),
            _ => None,
        };
        let other = || Request::Other { kind: text("kind").unwrap_or_default(), detail: asked.to_string() };
        outcome(self.permit(&request.unwrap_or_else(other)).await)
    }

    /// Copilot asks nothing more once this is approved, so the denies are checked here.
    async fn judge_for_hook(&self, asked: &Value) -> Result<(), String> {
        let (tool, arguments) = (asked["toolName"].as_str().unwrap_or_default(), as_object(&asked["toolArgs"]));
        let requests = self.requests_of(tool, &arguments);
        if let Some((request, denial)) = requests
            .iter()
            .map(|request| (request, self.decide(request)))
            .find(|(_, decision)| decision.verdict == Verdict::Deny)
        {
            return Err(self.blocked(&request.to_string(), denial.reason));
        }
        let what = match &requests[..] {
            [shell @ Request::Shell(_)] => shell.to_string(),
            _ => format!("{tool} {arguments:#}"),
        };
        let reason = format!("a hook asks for confirmation: {}", asked["hookMessage"].as_str().unwrap_or_default());
        match &self.role {
            Role::InRoom(room) => room.confirm(&what, &reason).await,
            Role::Asked(_) => Err(self.blocked(&what, reason)),
        }
    }

    /// What a call of one of Copilot's tools would ask for.
    fn requests_of(&self, tool: &str, arguments: &Value) -> Vec<Request> {
        let texts = |fields: &[&str]| -> Vec<String> {
            let values = fields.iter().flat_map(|field| {
                arguments[field].as_array().map_or(std::slice::from_ref(&arguments[field]), Vec::as_slice)
            });
            values.filter_map(Value::as_str).map(String::from).collect()
        };
        let paths = || {
            Some(texts(&["path", "paths"]))
                .filter(|paths| !paths.is_empty())
                .unwrap_or(vec![".".into()])
                .into_iter()
                .map(PathBuf::from)
        };
        match tool {
            "bash" | "powershell" => texts(&["command"]).into_iter().map(Request::Shell).collect(),
            "web_fetch" => texts(&["url"]).into_iter().map(Request::Url).collect(),
            "view" | "grep" | "rg" | "glob" => paths().map(Request::Read).collect(),
            "create" | "edit" | "str_replace_editor" => paths().map(Request::Write).collect(),
            "apply_patch" => {
                let patch = arguments.as_str().map_or_else(|| texts(&["input", "patch"]).concat(), String::from);
                patch
                    .lines()
                    .filter_map(|line| {
                        Some(Request::Write(line.strip_prefix("*** ")?.split_once(": ")?.1.trim().into()))
                    })
                    .collect()
            }
            _ => {
                let servers = self
                    .mcp_servers()
                    .unwrap_or_default()
                    .into_iter()
                    .map(|(name, _)| name)
                    .chain(["github-mcp-server".into()]);
                servers
                    .filter_map(|server| {
                        Some(Request::Mcp { tool: tool.strip_prefix(&format!("{server}-"))?.into(), server })
                    })
                    .collect()
            }
        }
    }

    /// The result for a request that Copilot makes of its client.
    pub(super) async fn answer(&self, method: &str, mut params: Value) -> Value {
        let text = |field: &str| params[field].as_str().unwrap_or_default().to_owned();
        match (method, self.room()) {
            ("hooks.invoke", _) => {
                let (of_type, mut input) = (text("hookType"), params["input"].take());
                input["sessionId"] = params["sessionId"].take();
                json!({ "output": self.run_hooks(&of_type, input).await })
            }
            ("userInput.request", Some(room)) => {
                let choices: Vec<String> = serde_json::from_value(params["choices"].clone()).unwrap_or_default();
                let answer = room.ask_question(&text("question"), &choices).await;
                json!({ "wasFreeform": !choices.contains(&answer), "answer": answer })
            }
            ("exitPlanMode.request", Some(room)) => match room.approve_plan(&text("summary")).await {
                Ok(()) => json!({ "approved": true, "selectedAction": "interactive" }),
                Err(why) => json!({ "approved": false, "feedback": format!("{why}. Wait for the next message.") }),
            },
            _ => json!({}),
        }
    }

    async fn run_hooks(&self, of_type: &str, mut input: Value) -> Value {
        if !hooks::TYPES.contains(&of_type) {
            return json!({});
        }
        if let Some(arguments) = input.get_mut("toolArgs") {
            *arguments = as_object(arguments);
        }
        let projects = match &self.role {
            Role::Asked(errand) if of_type == hooks::PRE_TOOL_USE && self.trusted_folder().is_some() => {
                &errand.projects[..]
            }
            _ => &[],
        };
        let found =
            hooks::find(of_type, self.trusted_folder().into_iter().chain(projects.iter().map(PathBuf::as_path)));
        if of_type != hooks::PRE_TOOL_USE {
            return hooks::notify(&self.hub, found, &input).await.into();
        }
        let tool = input["toolName"].as_str().unwrap_or_default();
        let ruling = match self.authority().denies_tool(tool) {
            true => Ruling::Deny("the calling bot has denied this tool".into()),
            false => hooks::rule(&self.hub, found, &input).await,
        };
        match ruling {
            Ruling::NoObjection => json!({}),
            Ruling::Ask(reason) => json!({ "permissionDecision": "ask", "permissionDecisionReason": reason }),
            Ruling::Deny(reason) => {
                json!({ "permissionDecision": "deny", "permissionDecisionReason": self.blocked(tool, reason) })
            }
        }
    }
}

/// Some versions of Copilot send a tool's arguments as JSON in a string.
pub(super) fn as_object(arguments: &Value) -> Value {
    arguments
        .as_str()
        .and_then(|text| serde_json::from_str(text).ok())
        .filter(Value::is_object)
        .unwrap_or_else(|| arguments.clone())
}

fn outcome(permitted: Result<(), String>) -> Value {
    match permitted {
        Ok(()) => json!({ "kind": "approve-once" }),
        Err(reason) => json!({ "kind": "reject", "feedback": format!("Denied: {reason}") }),
    }
}
