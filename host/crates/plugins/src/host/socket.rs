//! A chat platform's WebSocket. The plugin gives the address, and the host holds the connection.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::{SinkExt, StreamExt};
use reqwest::{StatusCode, Upgraded};
use tokio::time::timeout;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::client::generate_key;
use tokio_tungstenite::tungstenite::protocol::{Message, Role, WebSocketConfig};
use url::{Origin, Url};

use super::http::{PluginHttpClient, root_cause};

/// After this much silence the server is pinged, and after as much again the connection counts as dead.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_FRAME_BYTES: usize = 4 << 20;

pub struct WebSocket {
    stream: WebSocketStream<Upgraded>,
    /// What a quiet server is sent.
    pub heartbeat: Message,
}

impl WebSocket {
    /// Connects through the HTTP client, so that the same certificates and proxies apply.
    pub async fn open(http: &PluginHttpClient, address: &str, credential: Option<&str>) -> Result<WebSocket> {
        let url = granted(address, &http.origins)?;
        let credential = credential.map(|name| http.credential(name, &url.origin())).transpose()?;
        let server = url.origin().ascii_serialization();
        let handshake = [("connection", "Upgrade"), ("upgrade", "websocket"), ("sec-websocket-version", "13")];
        let request = http.client().await?.get(url).header("sec-websocket-key", generate_key());
        let mut request = handshake.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        if let Some(credential) = credential {
            let (name, value) = credential.header().await?;
            request = request.header(name, value);
        }
        let no_answer = |error| anyhow!("no answer from {server}: {}", root_cause(error));
        let response = request.send().await.map_err(no_answer)?;
        let status = response.status();
        let is_upgrade = status == StatusCode::SWITCHING_PROTOCOLS;
        ensure!(is_upgrade, "{server} answered {status} in place of opening a WebSocket");
        let limits = WebSocketConfig::default().max_message_size(Some(MAX_FRAME_BYTES)).read_buffer_size(16 << 10);
        let stream = response.upgrade().await.map_err(no_answer)?;
        let stream = WebSocketStream::from_raw_socket(stream, Role::Client, Some(limits)).await;
        Ok(WebSocket { stream, heartbeat: Message::Ping(Vec::new().into()) })
    }

    /// The next text frame. `None` is any other sign of life.
    pub async fn receive(&mut self) -> Result<Option<String>> {
        let frame = match timeout(IDLE_TIMEOUT, self.stream.next()).await {
            Ok(frame) => frame,
            Err(_) => {
                self.send(self.heartbeat.clone()).await?;
                timeout(IDLE_TIMEOUT, self.stream.next()).await.ok().context("the server has gone silent")?
            }
        };
        match frame.transpose().map_err(|error| anyhow!("the connection broke: {error}"))? {
            None | Some(Message::Close(_)) => bail!("the server closed the connection"),
            Some(Message::Text(text)) => Ok(Some(text.as_str().into())),
            Some(_) => Ok(None),
        }
    }

    pub async fn send(&mut self, message: Message) -> Result<()> {
        let sent =
            timeout(IDLE_TIMEOUT, self.stream.send(message)).await.ok().context("the server takes nothing in")?;
        sent.map_err(|error| anyhow!("the connection broke: {error}"))
    }
}

/// `address` with an HTTP scheme, if it is granted. It may hold a ticket, so errors name only its origin.
fn granted(address: &str, servers: &[Origin]) -> Result<Url> {
    let url = address.strip_prefix("ws").and_then(|rest| Url::parse(&format!("http{rest}")).ok());
    let url = url.filter(|url| url.username().is_empty() && url.password().is_none());
    let url = url.context("the plugin's address for the socket is no ws or wss address")?;
    let is_beneath = |server: &Origin| match (server, url.origin()) {
        (Origin::Tuple(scheme, host, port), Origin::Tuple(own_scheme, own_host, own_port)) => {
            let is_subdomain = own_host.to_string().ends_with(&format!(".{host}"));
            [scheme, &own_scheme] == ["https"; 2] && *port == own_port && is_subdomain
        }
        _ => false,
    };
    let is_granted = servers.iter().any(|server| *server == url.origin() || is_beneath(server));
    ensure!(is_granted, "the plugin may not open a socket to {}", url.origin().ascii_serialization());
    Ok(url)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_socket_stays_on_a_granted_server_or_encrypted_beneath_it() {
        let servers = ["https://chat.test", "http://plain.test:81"].map(|server| Url::parse(server).unwrap().origin());
        for address in ["wss://chat.test/a", "wss://edge.chat.test/?ticket=1", "ws://plain.test:81"] {
            assert!(granted(address, &servers).is_ok(), "{address}");
        }
        for address in [
            "ws://chat.test",
            "wss://otherchat.test",
            "wss://chat.test:81",
            "ws://a.plain.test:81",
            "https://chat.test",
            "wss://a@chat.test",
        ] {
            assert!(granted(address, &servers).is_err(), "{address}");
        }
    }
}
