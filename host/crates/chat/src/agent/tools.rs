//! The tools that the chat adds to Copilot's own.

use std::path::PathBuf;

use copilotd_permissions::Request;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::requests::as_object;
use super::{Seat, admin, ask_agent};
use crate::attachments;

#[derive(Deserialize)]
struct SendFile {
    path: PathBuf,
}

/// Each parameter has a name, which ends in `?` if it is optional, a JSON type or `list`, and a description.
pub(super) fn define(name: &str, description: &str, parameters: &[[&str; 3]]) -> Value {
    let property = |[name, kind, description]: &[&str; 3]| {
        let mut schema = if *kind == "list" {
            json!({ "type": "array", "items": { "type": "string" } })
        } else {
            json!({ "type": kind })
        };
        schema["description"] = json!(description);
        (name.trim_end_matches('?').to_owned(), schema)
    };
    let required: Vec<&str> = parameters.iter().map(|[name, ..]| *name).filter(|name| !name.ends_with('?')).collect();
    let schema = json!({ "type": "object", "properties": parameters.iter().map(property).collect::<Value>(), "required": required });
    // Each asks for what it needs by itself.
    json!({ "name": name, "description": description, "parameters": schema, "skipPermission": true, "defer": "never" })
}

pub fn definitions(seat: &Seat) -> Vec<Value> {
    let mut tools = Vec::from_iter(ask_agent::definition(seat));
    if seat.room().is_some() {
        tools.push(define(
            "send_file",
            "Uploads a file to the chat.",
            &[["path", "string", "From the working directory, or absolute"]],
        ));
        tools.extend(admin::definitions().into_iter().filter(|_| seat.hub.is_admin(&seat.bot)));
    }
    tools
}

pub fn names(seat: &Seat) -> Vec<String> {
    definitions(seat).iter().filter_map(|tool| tool["name"].as_str()).map(String::from).collect()
}

pub async fn call(seat: &Seat, data: &Value) -> Value {
    let (name, arguments) = (data["toolName"].as_str().unwrap_or_default(), as_object(&data["arguments"]));
    let calling = async {
        match name {
            // The config may have changed since the conversation was opened.
            _ if !names(seat).iter().any(|offered| offered == name) => {
                Err(format!("this bot does not have the tool `{name}`"))
            }
            "send_file" => send_file(seat, parse(&arguments)?).await,
            "ask_agent" => ask_agent::call(seat, parse(&arguments)?).await,
            _ => admin::call(seat, name, &arguments).await,
        }
    };
    match calling.await {
        Ok(text) => json!({ "textResultForLlm": text, "resultType": "success" }),
        Err(why) => json!({ "textResultForLlm": why, "resultType": "failure", "error": why }),
    }
}

pub(super) fn parse<T: DeserializeOwned>(arguments: &Value) -> Result<T, String> {
    T::deserialize(arguments).map_err(|error| format!("the arguments are wrong: {error}"))
}

async fn send_file(seat: &Seat, SendFile { path }: SendFile) -> Result<String, String> {
    let unreadable = |error: std::io::Error| format!("{} cannot be read: {error}", path.display());
    let file = dunce::canonicalize(seat.folder.join(&path)).map_err(unreadable)?;
    seat.permit(&Request::Read(file.clone())).await?;
    match file.metadata().map_err(unreadable)? {
        found if !found.is_file() => return Err(format!("{} is not a file", path.display())),
        found if found.len() > attachments::LARGEST => return Err(attachments::too_large()),
        _ => {}
    }
    let data = tokio::fs::read(&file).await.map_err(unreadable)?;
    let text = String::from_utf8_lossy(&data);
    if seat.hub.without_secrets(&text) != text {
        return Err("it holds one of the daemon's tokens, so it is not sent".into());
    }
    let (room, name) =
        (seat.room().ok_or("there is no chat to send it to")?, path.file_name().unwrap_or_default().to_string_lossy());
    room.upload(&name, &data).await?;
    Ok(format!("Sent {name}."))
}
