//! A source's requests and their answers, recorded for `plugin test` to play back. Credentials are added after this
//! point, so none is on it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::http::{Request, Response};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Tape {
    version: u32,
    /// The plugin's clock stands still, so that it makes the same requests each time.
    pub(crate) now: u64,
    exchanges: Mutex<Vec<Exchange>>,
    #[serde(skip)]
    is_recording: bool,
}

#[derive(Serialize, Deserialize)]
struct Exchange {
    request: String,
    sent: String,
    status: u16,
    headers: Vec<(String, String)>,
    body: String,
}

impl Tape {
    pub fn blank() -> Tape {
        Tape {
            version: VERSION,
            now: super::epoch_millis(SystemTime::now()),
            exchanges: Mutex::default(),
            is_recording: true,
        }
    }

    pub fn read(text: &str) -> Result<Tape, String> {
        let tape: Tape = serde_json::from_str(text).map_err(|error| error.to_string())?;
        if tape.version > VERSION { Err("it needs a newer copilotd".into()) } else { Ok(tape) }
    }

    /// `None` while recording. Each answer is given once, in the order they were recorded.
    pub(crate) fn play(&self, request: &Request) -> Option<Result<Response, String>> {
        let (line, sent) = identify(request);
        let mut exchanges = Some(self.exchanges()).filter(|_| !self.is_recording)?;
        let position = exchanges.iter().position(|known| known.request == line && known.sent == sent);
        let found = position
            .map(|position| exchanges.remove(position))
            .ok_or_else(|| format!("the recording has no {line}; record it again"));
        Some(found.map(|Exchange { status, headers, body, .. }| Response { status, headers, body: body.into() }))
    }

    pub(crate) fn record(&self, request: &Request, response: &Response) {
        let ((request, sent), body) = (identify(request), String::from_utf8_lossy(&response.body).into());
        self.exchanges().push(Exchange {
            request,
            sent,
            status: response.status,
            headers: response.headers.clone(),
            body,
        });
    }

    fn exchanges(&self) -> MutexGuard<'_, Vec<Exchange>> {
        self.exchanges.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn identify(request: &Request) -> (String, String) {
    (format!("{} {}", request.method, request.url), String::from_utf8_lossy(&request.body).into())
}
