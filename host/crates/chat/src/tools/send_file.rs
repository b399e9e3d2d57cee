//! The tool `send_file`, which uploads a file that the agent may read.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use copilotd_permissions::PermissionRequest;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::agent::ToolCall;
use crate::attachments;
use crate::bot::with_retries;

#[derive(Deserialize, JsonSchema)]
pub struct SendFileArgs {
    /// From the working directory, or absolute
    path: PathBuf,
}

pub async fn send_file(ToolCall { context, .. }: ToolCall, SendFileArgs { path }: SendFileArgs) -> Result<String> {
    let unreadable = || format!("{} cannot be read", path.display());
    let file = dunce::canonicalize(context.folder.join(&path)).with_context(unreadable)?;
    context.permit(&PermissionRequest::Read(file.clone())).await?;
    let metadata = file.metadata().with_context(unreadable)?;
    ensure!(metadata.is_file(), "{} is not a file", path.display());
    ensure!(metadata.len() <= attachments::MAX_BYTES, attachments::too_large());
    let data = tokio::fs::read(&file).await.with_context(unreadable)?;
    let text = String::from_utf8_lossy(&data);
    ensure!(context.chat.without_secrets(&text) == text, "it holds one of the daemon's tokens, so it is not sent");
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let room = context.room().context("there is no chat to send it to")?;
    let place = room.place();
    room.flush().await;
    with_retries(|| room.bot.api.upload(&place, &name, &data)).await?;
    Ok(format!("Sent {name}."))
}
