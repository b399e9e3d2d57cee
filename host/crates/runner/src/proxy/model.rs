//! Requests to the model's hosts. Only those on its routes get the real key.

use std::io;
use std::sync::Arc;

use copilotd_agent::{Guard, Key};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue, TRANSFER_ENCODING,
};
use hyper::service::service_fn;
use hyper::{HeaderMap, Request};
use hyper_util::rt::TokioIo;
use serde_json::{Map, Value};

use super::dial::{Stream, Target};
use super::forward::{self, Answer, Body, Upstream, whole};
use super::refusal::{Denial, Refusal};
use super::rules::{Reach, is_route};
use super::{Proxy, Slot, append_line, renewal};
use crate::lock;

/// Of a body that is looked into.
const LARGEST_BODY: usize = 1 << 20;
/// Some servers would take the method or the path from these.
const OVERRIDES: [&str; 6] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
    "x-forwarded-host",
];

impl Proxy {
    /// Plays the server of `self.endpoints[endpoint]` on this connection.
    pub(super) async fn intercept(self: Arc<Self>, mut client: Stream, target: Target, endpoint: usize, slot: Slot) {
        if let Some(authority) = self.authority.as_ref().filter(|_| self.endpoints[endpoint].has_tls) {
            let Ok(secured) = async { authority.acceptor_for(&target.host)?.accept(client).await }.await else {
                return;
            };
            client = Box::new(secured);
        }
        let (upstream, target) = (Arc::new(Upstream::default()), Arc::new(target));
        let service = service_fn(|request| {
            let (proxy, upstream, target, slot) = (self.clone(), upstream.clone(), target.clone(), slot.clone());
            // A task of its own, so that a client which hangs up cannot cut a renewal short.
            tokio::spawn(async move {
                let answer = proxy.ask_model(request, &target, endpoint, &upstream, slot).await;
                answer.unwrap_or_else(|denial| proxy.deny(denial))
            })
        });
        let _ = forward::server().serve_connection(TokioIo::new(client), service).with_upgrades().await;
    }

    pub(super) async fn ask_model(
        &self,
        request: Request<Incoming>,
        target: &Target,
        endpoint: usize,
        upstream: &Upstream,
        slot: Slot,
    ) -> Result<Answer, Denial> {
        let (endpoint, mut request) = (&self.endpoints[endpoint], request.map(forward::boxed));
        let (method, path) = (request.method().to_string(), request.uri().path().to_owned());
        let route = endpoint.routes.iter().find(|route| is_route(route, &method, &path, &lock(&self.owned_ids)));
        let refused = || Denial::Refused(Refusal::of_route(target, &method, &path));
        let send =
            async |request, reach| upstream.send(&self.dialer, target, (endpoint.has_tls, reach), request, slot).await;
        let wants_key = request.headers().iter().any(|(name, value)| key_in(name, value, &endpoint.keys).is_some());
        let guard = match (route.map(|route| &route.guard), self.reach(target)) {
            // The host is open to the run anyway.
            (None | Some(Guard::Needless), Ok(reach)) if !wants_key => return send(request, reach).await,
            (Some(Guard::Needless), _) => return Err(Denial::Needless),
            (None, _) => return Err(refused()),
            (Some(guard), _) => guard,
        };
        put_keys(request.headers_mut(), &endpoint.keys)?;
        if matches!(guard, Guard::Open) {
            return send(request, Reach::Anywhere).await;
        }
        let (mut head, body) = request.into_parts();
        head.headers.remove(ACCEPT_ENCODING);
        let fields = object(body).await;
        let exchange = async {
            let body = match guard {
                Guard::Creates { id_fields, other_fields } => {
                    let (fields, owned) = (fields.ok_or(Denial::Malformed)?, lock(&self.owned_ids).clone());
                    let is_own =
                        |field: &String| fields.get(field).and_then(Value::as_str).is_some_and(|id| owned.contains(id));
                    let is_known = |field| id_fields.contains(field) || other_fields.contains(field);
                    let is_allowed = id_fields.iter().all(is_own) && fields.keys().all(is_known);
                    rewritten(&mut head.headers, Some(fields).filter(|_| is_allowed).ok_or_else(refused)?)
                }
                Guard::Renews(login) => {
                    let mut fields = fields.ok_or(Denial::Malformed)?;
                    login.complete_request(&mut fields)?;
                    rewritten(&mut head.headers, fields)
                }
                Guard::Open | Guard::Needless | Guard::Shows(_) => {
                    head.headers.remove(CONTENT_LENGTH);
                    whole("")
                }
            };
            let answer = send(Request::from_parts(head, body), Reach::Anywhere).await?;
            if !answer.status().is_success() {
                return Ok(answer);
            }
            self.filtered(guard, answer).await
        };
        if matches!(guard, Guard::Renews(_)) {
            renewal::in_turn(self.folder.clone(), exchange).await
        } else {
            exchange.await
        }
    }

    async fn filtered(&self, guard: &Guard, answer: Answer) -> Result<Answer, Denial> {
        let (mut head, body) = answer.into_parts();
        let mut fields = object(body).await.ok_or_else(|| io::Error::other("its answer is not JSON"))?;
        match guard {
            Guard::Creates { .. } => self.remember_id(fields.get("id")),
            Guard::Renews(login) => login.take_answer(&mut fields)?,
            Guard::Shows(wanted) => fields.retain(|name, _| wanted.contains(name)),
            Guard::Open | Guard::Needless => {}
        }
        let body = rewritten(&mut head.headers, fields);
        Ok(Answer::from_parts(head, body))
    }

    fn remember_id(&self, id: Option<&Value>) {
        if let Some(id) = id.and_then(Value::as_str).filter(|id| lock(&self.owned_ids).insert(id.to_string()))
            && let Some(file) = self.network.as_ref().and_then(|network| network.owned_ids.as_ref())
        {
            let _ = append_line(file, id);
        }
    }
}

/// The key whose placeholder a header has, and the scheme before that. Other headers do not count, since a server may
/// echo them.
fn key_in<'a>(name: &HeaderName, value: &HeaderValue, keys: &'a [Key]) -> Option<(&'a Key, &'static str)> {
    let text = value.to_str().ok()?;
    let (scheme, given) = text.split_once(' ').unwrap_or(("", text));
    let scheme = ["", "Bearer", "token"].into_iter().find(|known| known.eq_ignore_ascii_case(scheme))?;
    let is_its = |key: &&Key| key.placeholder == given && key.headers.iter().any(|header| header == name.as_str());
    keys.iter().find(is_its).map(|key| (key, scheme))
}

fn put_keys(headers: &mut HeaderMap, keys: &[Key]) -> Result<(), Denial> {
    OVERRIDES.iter().for_each(|name| drop(headers.remove(*name)));
    for (name, value) in headers.iter_mut() {
        if let Some((key, scheme)) = key_in(name, value, keys) {
            *value = format!("{scheme} {}", key.secret()?).trim().parse().map_err(|_| Denial::Malformed)?;
        }
    }
    Ok(())
}

async fn object(body: Body) -> Option<Map<String, Value>> {
    let bytes = Limited::new(body, LARGEST_BODY).collect().await.ok()?.to_bytes();
    serde_json::from_slice(&bytes).ok()
}

/// Written anew, so that the server reads exactly what was checked.
fn rewritten(headers: &mut HeaderMap, fields: Map<String, Value>) -> Body {
    [CONTENT_LENGTH, CONTENT_ENCODING, TRANSFER_ENCODING].iter().for_each(|name| drop(headers.remove(name)));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    whole(Value::Object(fields).to_string())
}
