//! The stream of server-sent events.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::http::HeaderMap;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;

use super::DashboardBackend;
use super::guard::header;

const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// By its absence a client knows that the daemon hangs.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);
/// A client then connects again, so that a replaced token ends its stream.
const STREAM_LIFE: Duration = Duration::from_secs(5 * 60);

/// A session has changed. Changes that come close together make one event.
#[derive(Serialize, JsonSchema)]
pub struct SessionEvent {
    pub id: String,
    pub key: String,
    pub status: String,
}

pub fn stream(backend: Arc<dyn DashboardBackend>, headers: &HeaderMap) -> Response {
    let (after, began) = (header(headers, "last-event-id").and_then(|id| id.parse().ok()), Instant::now());
    let next = move |(after, heartbeat_at): (Option<i64>, Instant)| {
        let backend = backend.clone();
        async move {
            while began.elapsed() < STREAM_LIFE {
                let (revision, changed) = backend.changes(after).await.ok()?;
                if !changed.is_empty() || heartbeat_at <= Instant::now() {
                    let events = changed.iter().map(|event| format!("event: session\ndata: {}\n\n", json!(event)));
                    let text =
                        format!("{}id: {revision}\nevent: heartbeat\ndata: {{}}\n\n", events.collect::<String>());
                    return Some((Ok::<_, Infallible>(text), (Some(revision), Instant::now() + HEARTBEAT_INTERVAL)));
                }
                tokio::time::sleep(CHECK_INTERVAL).await;
            }
            None
        }
    };
    let body = Body::from_stream(futures_util::stream::unfold((after, began), next));
    ([(CONTENT_TYPE, "text/event-stream")], body).into_response()
}
