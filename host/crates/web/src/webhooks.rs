//! Takes signed deliveries, and passes on where they say to look. No plugin sees a delivery that is not signed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request, State};
use axum::http::header::{ALLOW, CONTENT_TYPE};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use copilotd_core::ports::{WebhookHint, WebhookSignature, Webhooks};
use copilotd_core::text::printable;
use hmac::{Hmac, Mac};
use http_body_util::BodyExt;
use parking_lot::Mutex;
use sha2::Sha256;

use crate::{HttpError, HttpServer};

const MAX_BODY_BYTES: usize = 1 << 20;
const FORM: &[u8] = b"application/x-www-form-urlencoded";
/// Strangers can reach the port, and must not fill the log.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(10);
const MIN_WARNING_INTERVAL: Duration = Duration::from_secs(60);

/// A source whose deliveries are taken.
pub struct WebhookSource {
    pub secret: String,
    pub signature: WebhookSignature,
    pub decoder: Arc<dyn Webhooks>,
}

/// Checks each delivery, has its source decode it, and hands the hints to the daemon.
pub struct WebhookReceiver {
    sources: Mutex<BTreeMap<String, Arc<WebhookSource>>>,
    /// Called with the name of the source, and each hint in an accepted delivery.
    on_hint: Box<dyn Fn(String, WebhookHint) + Send + Sync>,
    warned_at: Mutex<Option<Instant>>,
    accepted_sources: Mutex<BTreeSet<String>>,
}

impl WebhookReceiver {
    pub fn new(on_hint: impl Fn(String, WebhookHint) + Send + Sync + 'static) -> WebhookReceiver {
        let (sources, warned_at, accepted_sources) = Default::default();
        WebhookReceiver { sources, on_hint: Box::new(on_hint), warned_at, accepted_sources }
    }

    pub fn set_sources(&self, sources: BTreeMap<String, Arc<WebhookSource>>) {
        *self.sources.lock() = sources;
    }

    pub fn server(self: Arc<WebhookReceiver>) -> HttpServer {
        let router = Router::new().route("/webhooks/{*source}", any(receive)).fallback(async || unknown_source());
        let announce = |address| tracing::info!("taking webhooks at http://{address}/webhooks/SOURCE");
        HttpServer::new(router.with_state(self), DELIVERY_TIMEOUT, announce)
    }

    fn warn(&self, source: &str, why: &str) {
        let mut warned_at = self.warned_at.lock();
        if warned_at.is_none_or(|time| time.elapsed() >= MIN_WARNING_INTERVAL) {
            *warned_at = Some(Instant::now());
            tracing::warn!("{}", printable(&format!("a webhook of {source} was refused: {why}")));
        }
    }
}

async fn receive(
    State(receiver): State<Arc<WebhookReceiver>>,
    name: Result<Path<String>, PathRejection>,
    request: Request,
) -> Response {
    let name = name.map(|Path(name)| name.trim_end_matches('/').to_lowercase()).unwrap_or_default();
    let Some(source) = receiver.sources.lock().get(&name).cloned() else {
        return unknown_source();
    };
    if request.method() != Method::POST {
        return respond(StatusCode::METHOD_NOT_ALLOWED, "use POST");
    }
    match source.hints_in(request).await {
        Ok(hints) => {
            if receiver.accepted_sources.lock().insert(name.clone()) {
                tracing::info!("the first webhook of {name} was accepted");
            }
            tracing::debug!("a webhook of {name}, with {} hints", hints.len());
            hints.into_iter().for_each(|hint| (receiver.on_hint)(name.clone(), hint));
            respond(StatusCode::ACCEPTED, "accepted")
        }
        Err(HttpError(status, why)) => {
            receiver.warn(&name, &why);
            respond(status, &why)
        }
    }
}

fn unknown_source() -> Response {
    respond(StatusCode::NOT_FOUND, "deliver to /webhooks/SOURCE, for a source that has a `webhookSecret`")
}

fn respond(status: StatusCode, text: &str) -> Response {
    (status, [(ALLOW, "POST")], format!("{text}\n")).into_response()
}

impl WebhookSource {
    /// The cheapest checks come first.
    async fn hints_in(&self, request: Request) -> Result<Vec<WebhookHint>, HttpError> {
        let ((mut head, body), WebhookSignature { header, prefix, form_field }) =
            (request.into_parts(), &self.signature);
        let unauthorised = |why: String| HttpError(StatusCode::UNAUTHORIZED, why);
        if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
            return Err(too_large());
        }
        let claimed = head.headers.get(header).and_then(|value| value.as_bytes().strip_prefix(prefix.as_bytes()));
        let Some(Ok(claimed)) = claimed.map(hex::decode) else {
            return Err(unauthorised(format!("it has no signature in {header}; give the webhook its secret")));
        };
        let mut body = read(body).await?;
        let is_form = head.headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(FORM));
        if let Some(field) = form_field.as_ref().filter(|_| is_form) {
            // The other fields are not signed, so they go no further.
            let signed = form_urlencoded::parse(&body).find(|(name, _)| name == field);
            body = signed.map(|(_, value)| value.into_owned().into_bytes()).unwrap_or_default();
            head.headers.remove(CONTENT_TYPE);
        }
        if !is_signed(&self.secret, &body, &claimed) {
            return Err(unauthorised("its signature is wrong; its secret must be the source's `webhookSecret`".into()));
        }
        // A proxy may have added credentials, and a plugin sees no secret.
        let shown =
            head.headers.iter().filter(|(name, _)| !name.as_str().ends_with("authorization") && *name != "cookie");
        let headers: Vec<_> =
            shown.filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into()))).collect();
        let hints = self.decoder.decode(&headers, &body).await;
        hints.map_err(|error| HttpError(StatusCode::BAD_REQUEST, error.to_string()))
    }
}

/// Reads into one buffer, since keeping each of a million tiny chunks would cost many times the limit.
async fn read(mut body: Body) -> Result<Vec<u8>, HttpError> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| HttpError(StatusCode::BAD_REQUEST, "its body was cut short".into()))?;
        bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        if bytes.len() > MAX_BODY_BYTES {
            return Err(too_large());
        }
    }
    Ok(bytes)
}

fn too_large() -> HttpError {
    HttpError(StatusCode::PAYLOAD_TOO_LARGE, format!("it is larger than {} MiB", MAX_BODY_BYTES >> 20))
}

/// Compares in constant time.
fn is_signed(secret: &str, body: &[u8], claimed: &[u8]) -> bool {
    Hmac::<Sha256>::new_from_slice(secret.as_bytes())
        .is_ok_and(|mac| mac.chain_update(body).verify_slice(claimed).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_signature_that_github_publishes_is_accepted_and_no_part_of_it() {
        let signature = hex::decode("757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17").unwrap();
        let accepts =
            |body: &str, length| is_signed("It's a Secret to Everybody", body.as_bytes(), &signature[..length]);
        assert!(accepts("Hello, World!", 32));
        assert!(!accepts("Hello, World?", 32) && !accepts("Hello, World!", 31) && !accepts("Hello, World!", 0));
    }
}
