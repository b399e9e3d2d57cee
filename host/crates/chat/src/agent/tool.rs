//! A tool that the chat offers the model. Its JSON schema comes from the type of its arguments, and the doc comments
//! on that type's fields are the descriptions that the model reads.

use anyhow::{Context, Result};
use copilotd_permissions::PermissionRequest;
use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::context::AgentContext;
use super::requests::as_object;

/// Lists a conversation's tools. It is asked again for each call, since the config may have changed.
pub type Toolset = fn(&AgentContext) -> Vec<Tool>;
type Handler = Box<dyn Fn(AgentContext, &Value) -> Result<BoxFuture<'static, Result<String>>> + Send>;

pub struct Tool {
    pub name: &'static str,
    /// The tool in the form that Copilot takes.
    pub definition: Value,
    handler: Handler,
}

pub struct ToolCall {
    pub context: AgentContext,
    /// The call itself as a request, for a tool that needs permission.
    pub request: PermissionRequest,
}

impl Tool {
    pub fn new<A, F>(name: &'static str, description: &str, run: fn(ToolCall, A) -> F) -> Tool
    where
        A: JsonSchema + DeserializeOwned + 'static,
        F: Future<Output = Result<String>> + Send + 'static,
    {
        // Each tool asks for the permissions that it needs by itself.
        let definition = json!({
            "name": name, "description": description, "parameters": parameters::<A>(),
            "skipPermission": true, "defer": "never",
        });
        let handler: Handler = Box::new(move |context, arguments| {
            let request = PermissionRequest::Other { kind: name.into(), detail: format!("{arguments:#}") };
            let arguments = A::deserialize(arguments).context("the arguments are wrong")?;
            Ok(Box::pin(run(ToolCall { context, request }, arguments)))
        });
        Tool { name, definition, handler }
    }

    /// Sets a parameter's description that depends on the config.
    pub fn describe(mut self, parameter: &str, description: String) -> Tool {
        self.definition["parameters"]["properties"][parameter]["description"] = description.into();
        self
    }
}

/// The schema of `A` in the plainest form, which every provider accepts: no references, formats or nullable types.
fn parameters<A: JsonSchema>() -> Value {
    let generator = SchemaSettings::default().with(|settings| settings.inline_subschemas = true).into_generator();
    let mut schema = generator.into_root_schema_for::<A>();
    let mut properties = schema.remove("properties").unwrap_or(json!({}));
    for (_, property) in properties.as_object_mut().into_iter().flatten() {
        property.as_object_mut().map(|keywords| keywords.remove("format"));
        if property["type"].is_array() {
            property["type"] = property["type"][0].take();
        }
    }
    json!({ "type": "object", "properties": properties, "required": schema.remove("required").unwrap_or(json!([])) })
}

/// Runs the call in one of Copilot's `external_tool.requested` events, and returns the result for Copilot.
pub async fn run_tool(context: AgentContext, toolset: Toolset, call: &Value) -> Value {
    let name = call["toolName"].as_str().unwrap_or_default();
    let tool = toolset(&context).into_iter().find(|tool| tool.name == name);
    let tool = tool.with_context(|| format!("this bot does not have the tool `{name}`"));
    let running = tool.and_then(|tool| (tool.handler)(context, &as_object(&call["arguments"])));
    match async { running?.await }.await.map_err(|error| format!("{error:#}")) {
        Ok(text) => json!({ "textResultForLlm": text, "resultType": "success" }),
        Err(why) => json!({ "textResultForLlm": why, "resultType": "failure", "error": why }),
    }
}
