//! Downloads a component or a release. Whoever calls this checks its digest.

use std::time::Duration;

use url::{Host, Position, Url};

use crate::host::{read_body, root_cause};

const SILENCE: Duration = Duration::from_secs(60);
const TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// `progress` is told the bytes so far, and of how many.
pub async fn download(address: &str, largest: usize, progress: impl Fn(u64, Option<u64>)) -> Result<Vec<u8>, String> {
    let url = Url::parse(address).map_err(|error| error.to_string())?;
    let is_loopback = url.scheme() == "http" && matches!(url.host(), Some(Host::Ipv4(ip)) if ip.is_loopback());
    if url.scheme() != "https" && !is_loopback {
        return Err("only an https address will do".into());
    }
    let client = reqwest::Client::builder().user_agent("copilotd").https_only(!is_loopback).no_gzip();
    let client = client.connect_timeout(SILENCE).read_timeout(SILENCE).timeout(TIMEOUT).build().map_err(root_cause)?;
    let response = client.get(url).send().await.map_err(root_cause)?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()));
    }
    let length = response.content_length();
    let body = read_body(response, largest, |done| progress(done, length)).await?;
    body.ok_or_else(|| format!("it is larger than {} MiB", largest >> 20))
}

/// An address as it may be shown or stored: without its login and its query.
pub fn without_secrets(address: &str) -> String {
    let Ok(url) = Url::parse(address) else { return "an address that is not valid".into() };
    format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath])
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_part_of_a_password_is_shown() {
        assert_eq!(super::without_secrets("https://me:p@ss@example.com:8/a@b?key=1"), "https://example.com:8/a@b");
    }
}
