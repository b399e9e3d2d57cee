//! Files, whose bytes go through a server of their own.

use copilotd_sdk::Error;
use copilotd_sdk::chat::{Place, Result};
use serde_json::{Value, json};

use crate::api::Api;

pub fn upload(api: &Api, place: &Place, name: &str, data: &[u8]) -> Result<()> {
    if data.is_empty() {
        return Err(Error::Rejected("Slack does not take an empty file".into()));
    }
    let slot = api.call("files.getUploadURLExternal", &[("filename", name), ("length", &data.len().to_string())])?;
    api.successful(api.send("POST", slot.field("upload_url")?, Some(("application/octet-stream", data.into())))?)?;
    let files = json!([{ "id": slot.field::<String>("file_id")?, "title": name }]).to_string();
    let mut arguments = vec![("files", &*files), ("channel_id", &place.channel)];
    arguments.extend(place.thread.as_deref().map(|thread| ("thread_ts", thread)));
    api.call("files.completeUploadExternal", &arguments)?.succeeded(&[])
}

pub fn download(api: &Api, servers: [&str; 2], id: &str) -> Result<Vec<u8>> {
    let file: Value = api.call("files.info", &[("file", id)])?.field("file")?;
    let url = file["url_private_download"].as_str().or(file["url_private"].as_str()).unwrap_or_default();
    let is_slacks = |url: &str| servers.iter().any(|known| server(url).eq_ignore_ascii_case(server(known.trim())));
    // Whoever shares an external file chooses its address, which could be a method of the API.
    if !is_slacks(url) {
        return Err(Error::Rejected("the file is not kept by Slack; upload it instead of linking it".into()));
    }
    let mut response = api.send("GET", url.into(), None)?;
    if let Some(moved) = response.header("location").filter(|to| response.status == 302 && is_slacks(to)) {
        response = api.send("GET", moved.into(), None)?;
    }
    // Any other redirect leads to the page for signing in.
    if response.status == 302 {
        return Err(Error::NotVisible("Slack withheld the file; check that the app has the scope files:read".into()));
    }
    Ok(api.successful(response)?.body)
}

fn server(url: &str) -> &str {
    url.split_once("://").map_or(url, |(_, rest)| rest).split('/').next().unwrap_or_default()
}
