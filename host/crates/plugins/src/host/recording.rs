//! A source's requests and responses, recorded for `plugin test` to play back. Credentials are added to a request
//! later, so a recording holds none.

use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::http::{Request, Response};
use super::now_millis;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct HttpRecording {
    version: u32,
    /// The plugin's clock stays at this time, so that the plugin makes the same requests on every replay.
    pub(crate) now: u64,
    exchanges: Mutex<Vec<RecordedExchange>>,
    #[serde(skip)]
    pub(crate) is_recording: bool,
}

#[derive(Serialize, Deserialize)]
struct RecordedExchange {
    request: String,
    sent: String,
    status: u16,
    headers: Vec<(String, String)>,
    body: String,
}

impl HttpRecording {
    pub fn start() -> HttpRecording {
        HttpRecording { version: VERSION, now: now_millis(), exchanges: Mutex::default(), is_recording: true }
    }

    pub fn read(text: &str) -> Result<HttpRecording> {
        let recording: HttpRecording = serde_json::from_str(text)?;
        ensure!(recording.version <= VERSION, "it needs a newer copilotd");
        Ok(recording)
    }

    /// Each response is played once, in the order of recording.
    pub(crate) fn play(&self, request: &Request) -> Result<Response> {
        let (line, sent) = identify(request);
        let mut exchanges = self.exchanges.lock().unwrap_or_else(PoisonError::into_inner);
        let position = exchanges.iter().position(|known| known.request == line && known.sent == sent);
        let found =
            exchanges.remove(position.with_context(|| format!("the recording has no {line}; record it again"))?);
        Ok(Response { status: found.status, headers: found.headers, body: found.body.into() })
    }

    pub(crate) fn record(&self, request: &Request, response: &Response) {
        let ((request, sent), body) = (identify(request), String::from_utf8_lossy(&response.body).into());
        let (status, headers) = (response.status, response.headers.clone());
        let mut exchanges = self.exchanges.lock().unwrap_or_else(PoisonError::into_inner);
        exchanges.push(RecordedExchange { request, sent, status, headers, body });
    }
}

fn identify(request: &Request) -> (String, String) {
    (format!("{} {}", request.method, request.url), String::from_utf8_lossy(&request.body).into())
}
