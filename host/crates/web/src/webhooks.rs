//! Takes signed deliveries, and passes on where they say to look. No plugin sees a delivery that is not signed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use copilotd_core::ports::{Hint, Signature, Webhooks};
use copilotd_core::text::printable;
use hmac::{Hmac, Mac};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::CONTENT_TYPE;
use hyper::{Method, Request, Response, StatusCode};
use percent_encoding::percent_decode_str;
use sha2::Sha256;
use tokio::net::TcpListener;

const LARGEST_BODY: usize = 1 << 20;
const FORM: &[u8] = b"application/x-www-form-urlencoded";
/// Strangers can reach the port, and must not fill the log.
const QUIET_AFTER_WARNING: Duration = Duration::from_secs(60);

/// A source whose deliveries are taken.
pub struct Sender {
    pub secret: String,
    pub signature: Signature,
    pub decoder: Arc<dyn Webhooks>,
}

pub struct Inbox {
    senders: Mutex<BTreeMap<String, Arc<Sender>>>,
    on_hint: Box<OnHint>,
    warned_at: Mutex<Option<Instant>>,
    heard_from: Mutex<BTreeSet<String>>,
}

type OnHint = dyn Fn(&str, Hint) + Send + Sync;
type Refusal = (StatusCode, String);

impl Inbox {
    /// `on_hint` gets the name of the source too.
    pub fn new(on_hint: impl Fn(&str, Hint) + Send + Sync + 'static) -> Inbox {
        Inbox {
            senders: Mutex::default(),
            on_hint: Box::new(on_hint),
            warned_at: Mutex::default(),
            heard_from: Mutex::default(),
        }
    }

    pub fn accept_from(&self, senders: BTreeMap<String, Arc<Sender>>) {
        *self.senders.lock().unwrap_or_else(PoisonError::into_inner) = senders;
    }

    pub async fn serve(self: Arc<Inbox>, listener: TcpListener) {
        crate::server::serve(listener, move |request| self.clone().answer(request)).await;
    }

    async fn answer(self: Arc<Inbox>, request: Request<Incoming>) -> Response<String> {
        let named = request.uri().path().trim_end_matches('/').strip_prefix("/webhooks/");
        let source = percent_decode_str(named.unwrap_or_default()).decode_utf8_lossy().to_lowercase();
        let sender = self.senders.lock().unwrap_or_else(PoisonError::into_inner).get(&source).cloned();
        let (status, text) = match sender {
            None => {
                (StatusCode::NOT_FOUND, "deliver to /webhooks/SOURCE, for a source that has a `webhookSecret`".into())
            }
            Some(_) if request.method() != Method::POST => (StatusCode::METHOD_NOT_ALLOWED, "use POST".into()),
            Some(sender) => match sender.hints_in(request).await {
                Ok(hints) => {
                    if self.heard_from.lock().unwrap_or_else(PoisonError::into_inner).insert(source.clone()) {
                        tracing::info!("the first webhook of {source} was accepted");
                    }
                    tracing::debug!("a webhook of {source}, with {} hints", hints.len());
                    hints.into_iter().for_each(|hint| (self.on_hint)(&source, hint));
                    (StatusCode::ACCEPTED, "accepted".into())
                }
                Err(refusal) => {
                    self.warn(&source, &refusal.1);
                    refusal
                }
            },
        };
        let response = Response::builder().status(status).header("content-type", "text/plain; charset=utf-8");
        response.header("allow", "POST").body(text + "\n").unwrap_or_default()
    }

    fn warn(&self, source: &str, why: &str) {
        let mut warned_at = self.warned_at.lock().unwrap_or_else(PoisonError::into_inner);
        if warned_at.is_none_or(|time| time.elapsed() >= QUIET_AFTER_WARNING) {
            *warned_at = Some(Instant::now());
            tracing::warn!("{}", printable(&format!("a webhook of {source} was refused: {why}")));
        }
    }
}

impl Sender {
    /// The cheapest checks come first.
    async fn hints_in(&self, request: Request<Incoming>) -> Result<Vec<Hint>, Refusal> {
        let ((mut head, body), Signature { header, prefix, form_field }) = (request.into_parts(), &self.signature);
        if body.size_hint().lower() > LARGEST_BODY as u64 {
            return Err(too_large());
        }
        let claimed = head
            .headers
            .get(header)
            .and_then(|value| hex::decode(value.as_bytes().strip_prefix(prefix.as_bytes())?).ok());
        let unsigned =
            || (StatusCode::UNAUTHORIZED, format!("it has no signature in {header}; give the webhook its secret"));
        let claimed = claimed.ok_or_else(unsigned)?;
        let mut body = read(body).await?;
        let is_form = head.headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(FORM));
        if let Some(field) = form_field.as_ref().filter(|_| is_form) {
            // The other fields are not signed, so they go no further.
            let signed = form_urlencoded::parse(&body).find(|(name, _)| name == field);
            body = signed.map(|(_, value)| value.into_owned().into_bytes()).unwrap_or_default();
            head.headers.remove(CONTENT_TYPE);
        }
        if !is_signed(&self.secret, &body, &claimed) {
            return Err((
                StatusCode::UNAUTHORIZED,
                "its signature is wrong; its secret must be the source's `webhookSecret`".into(),
            ));
        }
        // A proxy may have added these, and a plugin sees no secret.
        let shown =
            head.headers.iter().filter(|(name, _)| !name.as_str().ends_with("authorization") && *name != "cookie");
        let headers: Vec<_> =
            shown.filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into()))).collect();
        self.decoder.decode(&headers, &body).await.map_err(|error| (StatusCode::BAD_REQUEST, error.to_string()))
    }
}

/// Into one buffer, since keeping each of a million tiny chunks would cost many times the limit.
async fn read(mut body: Incoming) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::new();
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| (StatusCode::BAD_REQUEST, "its body was cut short".into()))?;
        bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        if bytes.len() > LARGEST_BODY {
            return Err(too_large());
        }
    }
    Ok(bytes)
}

fn too_large() -> Refusal {
    (StatusCode::PAYLOAD_TOO_LARGE, format!("it is larger than {} MiB", LARGEST_BODY >> 20))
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
