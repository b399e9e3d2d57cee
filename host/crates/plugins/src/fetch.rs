//! Downloads a component. Whoever calls this checks its digest.

use std::time::Duration;

use url::{Host, Url};

use crate::LARGEST_COMPONENT;
use crate::host::{read_body, root_cause};

const TIMEOUT: Duration = Duration::from_secs(300);

pub async fn download(address: &str) -> Result<Vec<u8>, String> {
    let url = Url::parse(address).map_err(|error| error.to_string())?;
    let is_loopback = matches!(url.host(), Some(Host::Ipv4(ip)) if ip.is_loopback());
    if url.scheme() != "https" && !(url.scheme() == "http" && is_loopback) {
        return Err("only an https address will do".into());
    }
    let client = reqwest::Client::builder().user_agent("copilotd").timeout(TIMEOUT).build().map_err(root_cause)?;
    let response = client.get(url).send().await.map_err(root_cause)?;
    match response.status() {
        status if status.is_success() => read_body(response, LARGEST_COMPONENT)
            .await?
            .ok_or_else(|| format!("it is larger than {} MiB", LARGEST_COMPONENT >> 20)),
        status => Err(format!("the server answered {status}")),
    }
}
