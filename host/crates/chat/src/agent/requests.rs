//! Answers Copilot's requests: permissions, hooks and questions.

use std::path::PathBuf;

use anyhow::{Result, bail};
use copilotd_permissions::{PermissionRequest, PermissionVerdict};
use serde_json::{Value, json};

use super::context::{AgentContext, Audience};
use crate::hooks::{self, HookVerdict};

impl AgentContext {
    /// The result for one of Copilot's permission requests.
    pub(super) async fn answer_permission(&self, asked: &Value) -> Value {
        let text = |field: &str| asked[field].as_str().map(String::from);
        let request = match asked["kind"].as_str() {
            Some("hook") => return outcome(self.confirm_for_hook(asked).await),
            Some("shell") => text("fullCommandText").map(PermissionRequest::Shell),
            Some("read") => text("path").map(|path| PermissionRequest::Read(path.into())),
            Some("write") => text("fileName").map(|path| PermissionRequest::Write(path.into())),
            Some("url") => text("url").map(PermissionRequest::Url),
            Some("mcp") => text("serverName").zip(text("toolName")).map(|(server, tool)| PermissionRequest::Mcp {
                tool: tool.strip_prefix(&format!("{server}-")).unwrap_or(&tool).into(),
                server,
            }),
            _ => None,
        };
        let other = || PermissionRequest::Other { kind: text("kind").unwrap_or_default(), detail: asked.to_string() };
        outcome(self.permit(&request.unwrap_or_else(other)).await)
    }

    /// Handles a hook's "ask". Copilot asks nothing more once that is approved, so the denies are checked here.
    async fn confirm_for_hook(&self, asked: &Value) -> Result<()> {
        let (tool, arguments) = (asked["toolName"].as_str().unwrap_or_default(), as_object(&asked["toolArgs"]));
        let requests = self.requests_of(tool, &arguments);
        for request in &requests {
            let decision = self.decide(request);
            if decision.verdict == PermissionVerdict::Deny {
                bail!(self.report_denial(&request.to_string(), decision.reason));
            }
        }
        let what = match &requests[..] {
            [shell @ PermissionRequest::Shell(_)] => shell.to_string(),
            _ => format!("{tool} {arguments:#}"),
        };
        let reason = format!("a hook asks for confirmation: {}", asked["hookMessage"].as_str().unwrap_or_default());
        match &self.audience {
            Audience::Room(room) => room.confirm(&what, &reason).await,
            Audience::Bot(_) => bail!(self.report_denial(&what, reason)),
        }
    }

    /// The permissions that a call of one of Copilot's tools would ask for.
    fn requests_of(&self, tool: &str, arguments: &Value) -> Vec<PermissionRequest> {
        let texts = |fields: &[&str]| -> Vec<String> {
            let values = fields.iter().flat_map(|field| {
                arguments[field].as_array().map_or(std::slice::from_ref(&arguments[field]), Vec::as_slice)
            });
            values.filter_map(Value::as_str).map(String::from).collect()
        };
        let paths = Some(texts(&["path", "paths"])).filter(|paths| !paths.is_empty()).unwrap_or(vec![".".into()]);
        let paths = paths.into_iter().map(PathBuf::from);
        match tool {
            "bash" | "powershell" => texts(&["command"]).into_iter().map(PermissionRequest::Shell).collect(),
            "web_fetch" => texts(&["url"]).into_iter().map(PermissionRequest::Url).collect(),
            "view" | "grep" | "rg" | "glob" => paths.map(PermissionRequest::Read).collect(),
            "create" | "edit" | "str_replace_editor" => paths.map(PermissionRequest::Write).collect(),
            "apply_patch" => {
                let patch = arguments.as_str().map_or_else(|| texts(&["input", "patch"]).concat(), String::from);
                let headers = patch.lines().filter_map(|line| line.strip_prefix("*** ")?.split_once(": "));
                headers.map(|(_, path)| PermissionRequest::Write(path.trim().into())).collect()
            }
            _ => {
                let servers = self.mcp_servers().unwrap_or_default().into_iter().map(|(name, _)| name);
                let request = |server: String| {
                    Some(PermissionRequest::Mcp { tool: tool.strip_prefix(&format!("{server}-"))?.into(), server })
                };
                servers.chain(["github-mcp-server".into()]).filter_map(request).collect()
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
                Err(why) => json!({ "approved": false, "feedback": format!("{why:#}. Wait for the next message.") }),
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
        let projects = match &self.audience {
            Audience::Bot(delegation) if of_type == hooks::PRE_TOOL_USE && self.trusted_folder().is_some() => {
                &delegation.projects[..]
            }
            _ => &[],
        };
        let found =
            hooks::find(of_type, self.trusted_folder().into_iter().chain(projects.iter().map(PathBuf::as_path)));
        if of_type != hooks::PRE_TOOL_USE {
            return hooks::notify(&self.chat, found, &input).await.into();
        }
        let tool = input["toolName"].as_str().unwrap_or_default();
        let verdict = match self.requester().denies_tool(tool) {
            true => HookVerdict::Deny("the calling bot has denied this tool".into()),
            false => hooks::decide(&self.chat, found, &input).await,
        };
        match verdict {
            HookVerdict::NoObjection => json!({}),
            HookVerdict::Ask(reason) => json!({ "permissionDecision": "ask", "permissionDecisionReason": reason }),
            HookVerdict::Deny(reason) => {
                json!({ "permissionDecision": "deny", "permissionDecisionReason": self.report_denial(tool, reason) })
            }
        }
    }
}

/// Some versions of Copilot send a tool's arguments as JSON in a string.
pub(super) fn as_object(arguments: &Value) -> Value {
    let parsed = arguments.as_str().and_then(|text| serde_json::from_str(text).ok());
    parsed.filter(Value::is_object).unwrap_or_else(|| arguments.clone())
}

fn outcome(permitted: Result<()>) -> Value {
    match permitted {
        Ok(()) => json!({ "kind": "approve-once" }),
        Err(reason) => json!({ "kind": "reject", "feedback": format!("Denied: {reason:#}") }),
    }
}
