//! Downloads the files that a plugin has located. Their bytes never pass through the plugin.

use async_trait::async_trait;
use copilotd_core::ports::{Attachments, Download, SourceError, SourceResult};
use copilotd_core::text::plain_file_name;

use super::{WasmSource, call};
use crate::bindings::exported::attachments::{self, Location};
use crate::bindings::imported::http::Response;
use crate::bindings::imported::types::Error;
use crate::host::CallPurpose;

/// An agent takes a file for an image by its name, and GitHub's uploads have none.
const IMAGE_TYPES: [&str; 4] = ["png", "jpeg", "gif", "webp"];

impl WasmSource {
    async fn locate(&self, repo: &str, links: &[String]) -> SourceResult<Vec<Option<Location>>> {
        call!(self, attachments::call_locate(repo, links))
    }
}

#[async_trait]
impl Attachments for WasmSource {
    async fn select(&self, repo: &str, links: &[String]) -> SourceResult<Vec<String>> {
        let located = links.iter().zip(self.locate(repo, links).await?);
        Ok(located.filter(|(_, location)| location.is_some()).map(|(link, _)| link.clone()).collect())
    }

    async fn download(&self, repo: &str, link: &str, max_bytes: usize) -> SourceResult<Download> {
        let location = self.locate(repo, &[link.into()]).await?.pop().flatten();
        let Location { url, credential } = location.ok_or(SourceError::Rejected("it is no attachment".into()))?;
        let response = self.loaded()?.grants.http.fetch_attachment(&url, credential.as_deref(), max_bytes).await?;
        let header = |name| response.headers.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_str());
        let kind = header("content-type").unwrap_or_default();
        match response {
            Response { status: 200, .. } if kind.starts_with("text/html") => Err(SourceError::NotVisible(
                "the server sent a web page in its place, perhaps to ask for a login".into(),
            )),
            Response { status: 200, .. } => {
                Ok(Download { name: file_name(&url, header("content-disposition"), kind), content: response.body })
            }
            Response { status, .. } => Err(SourceError::NotVisible(format!("the server answered {status}"))),
        }
    }
}

fn file_name(url: &str, disposition: Option<&str>, kind: &str) -> String {
    let given = disposition.and_then(|text| text.split_once("filename=")?.1.split(';').next());
    let name = plain_file_name(given.or(url.rsplit('/').next()).unwrap_or_default().trim_matches('"'));
    match IMAGE_TYPES.iter().find(|ending| kind.strip_prefix("image/").is_some_and(|kind| kind.starts_with(**ending))) {
        Some(ending) if !name.contains('.') => format!("{name}.{ending}"),
        _ => name,
    }
}
