//! Requests to the model's hosts. Only a request on one of the model's routes gets the real key.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use copilotd_agent::{ApiKey, RouteGuard};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{
    ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue, TRANSFER_ENCODING,
};
use hyper::service::service_fn;
use hyper::{HeaderMap, Request};
use hyper_util::rt::TokioIo;
use serde_json::{Map, Value};

use super::dial::{BoxedStream, ProxyTarget};
use super::forward::{self, ProxyBody, ProxyResponse, UpstreamClient, full_body};
use super::refusal::{ProxyError, ProxyRefusal};
use super::rules::{AddressScope, is_route};
use super::{ConnectionPermit, Proxy, append_line};

/// The limit for a body that the proxy inspects.
const MAX_BODY_BYTES: usize = 1 << 20;
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(30);
/// Some servers would take the method or the path from these headers.
const OVERRIDE_HEADERS: [&str; 6] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
    "x-forwarded-host",
];

impl Proxy {
    /// Acts as the server of `self.endpoints[endpoint]` on this connection.
    pub(super) async fn intercept(
        self: Arc<Self>,
        mut client: BoxedStream,
        target: ProxyTarget,
        endpoint: usize,
        permit: ConnectionPermit,
    ) {
        if let Some(authority) = self.authority.as_ref().filter(|_| self.endpoints[endpoint].has_tls) {
            let Ok(acceptor) = authority.acceptor_for(&target.host) else { return };
            let Ok(secured) = acceptor.accept(client).await else { return };
            client = Box::new(secured);
        }
        let (upstream, target) = (UpstreamClient::new(permit), Arc::new(target));
        let service = service_fn(|request| {
            let (proxy, upstream, target) = (self.clone(), upstream.clone(), target.clone());
            // Each request is a task, so that a client that hangs up cannot cut a renewal short.
            tokio::spawn(async move {
                let response = proxy.handle_model_request(request, &target, endpoint, &upstream).await;
                response.unwrap_or_else(|error| proxy.deny(error))
            })
        });
        let _ = forward::server().serve_connection(TokioIo::new(client), service).with_upgrades().await;
    }

    pub(super) async fn handle_model_request(
        &self,
        request: Request<Incoming>,
        target: &ProxyTarget,
        endpoint: usize,
        upstream: &UpstreamClient,
    ) -> Result<ProxyResponse, ProxyError> {
        let (endpoint, mut request) = (&self.endpoints[endpoint], request.map(BodyExt::boxed));
        let (method, path) = (request.method().to_string(), request.uri().path().to_owned());
        let route = endpoint.routes.iter().find(|route| is_route(route, &method, &path, &self.owned_ids.lock()));
        let refused = || ProxyError::Refused(ProxyRefusal::of_route(target, &method, &path));
        let send = async |request, scope| upstream.send(&self.dialer, target, (endpoint.has_tls, scope), request).await;
        let wants_key = request.headers().iter().any(|(name, value)| key_in(name, value, &endpoint.keys).is_some());
        let guard = match (route.map(|route| &route.guard), self.address_scope(target)) {
            // The host is open to the run anyway.
            (None | Some(RouteGuard::QuietlyRefused), Ok(scope)) if !wants_key => return send(request, scope).await,
            (Some(RouteGuard::QuietlyRefused), _) => return Err(ProxyError::QuietlyRefused),
            (None, _) => return Err(refused()),
            (Some(guard), _) => guard,
        };
        swap_in_keys(request.headers_mut(), &endpoint.keys)?;
        if matches!(guard, RouteGuard::Open) {
            return send(request, AddressScope::Anywhere).await;
        }
        let (mut head, body) = request.into_parts();
        head.headers.remove(ACCEPT_ENCODING);
        let fields = read_json_object(body).await;
        let exchange = async {
            let body = match guard {
                RouteGuard::Creates { id_fields, other_fields } => {
                    let (fields, owned) = (fields.ok_or(ProxyError::Malformed)?, self.owned_ids.lock().clone());
                    let is_own =
                        |field: &String| fields.get(field).and_then(Value::as_str).is_some_and(|id| owned.contains(id));
                    let is_known = |field| id_fields.contains(field) || other_fields.contains(field);
                    let is_allowed = id_fields.iter().all(is_own) && fields.keys().all(is_known);
                    json_body(&mut head.headers, Some(fields).filter(|_| is_allowed).ok_or_else(refused)?)
                }
                RouteGuard::Renews(login) => {
                    let mut fields = fields.ok_or(ProxyError::Malformed)?;
                    login.complete_request(&mut fields)?;
                    json_body(&mut head.headers, fields)
                }
                RouteGuard::Open | RouteGuard::QuietlyRefused | RouteGuard::Shows(_) => {
                    head.headers.remove(CONTENT_LENGTH);
                    full_body("")
                }
            };
            let response = send(Request::from_parts(head, body), AddressScope::Anywhere).await?;
            if !response.status().is_success() {
                return Ok(response);
            }
            self.filter_response(guard, response).await
        };
        if !matches!(guard, RouteGuard::Renews(_)) {
            return exchange.await;
        }
        let folder = self.folder.clone();
        let _lock = tokio::task::spawn_blocking(move || folder.lock_renewals()).await.map_err(io::Error::from)??;
        tokio::time::timeout(RENEWAL_TIMEOUT, exchange).await.map_err(io::Error::from)?
    }

    async fn filter_response(&self, guard: &RouteGuard, response: ProxyResponse) -> Result<ProxyResponse, ProxyError> {
        let (mut head, body) = response.into_parts();
        let mut fields = read_json_object(body).await.ok_or_else(|| io::Error::other("its answer is not JSON"))?;
        match guard {
            RouteGuard::Creates { .. } => self.remember_id(fields.get("id")),
            RouteGuard::Renews(login) => login.store_response(&mut fields)?,
            RouteGuard::Shows(wanted) => fields.retain(|name, _| wanted.contains(name)),
            RouteGuard::Open | RouteGuard::QuietlyRefused => {}
        }
        let body = json_body(&mut head.headers, fields);
        Ok(ProxyResponse::from_parts(head, body))
    }

    fn remember_id(&self, id: Option<&Value>) {
        if let Some(id) = id.and_then(Value::as_str).filter(|id| self.owned_ids.lock().insert(id.to_string()))
            && let Some(file) = self.network.as_ref().and_then(|network| network.owned_ids.as_ref())
        {
            let _ = append_line(file, id);
        }
    }
}

/// The key whose placeholder is in this header, and the scheme before the placeholder. Only the key's own headers
/// count, since a server may echo the others.
fn key_in<'a>(name: &HeaderName, value: &HeaderValue, keys: &'a [ApiKey]) -> Option<(&'a ApiKey, &'static str)> {
    let text = value.to_str().ok()?;
    let (scheme, given) = text.split_once(' ').unwrap_or(("", text));
    let scheme = ["", "Bearer", "token"].into_iter().find(|known| known.eq_ignore_ascii_case(scheme))?;
    let matches = |key: &&ApiKey| key.placeholder == given && key.headers.iter().any(|header| header == name.as_str());
    keys.iter().find(matches).map(|key| (key, scheme))
}

fn swap_in_keys(headers: &mut HeaderMap, keys: &[ApiKey]) -> Result<(), ProxyError> {
    OVERRIDE_HEADERS.iter().for_each(|name| drop(headers.remove(*name)));
    for (name, value) in headers.iter_mut() {
        if let Some((key, scheme)) = key_in(name, value, keys) {
            *value = format!("{scheme} {}", key.secret()?).trim().parse().map_err(|_| ProxyError::Malformed)?;
        }
    }
    Ok(())
}

async fn read_json_object(body: ProxyBody) -> Option<Map<String, Value>> {
    let bytes = Limited::new(body, MAX_BODY_BYTES).collect().await.ok()?.to_bytes();
    serde_json::from_slice(&bytes).ok()
}

/// Serialises the body anew, so that the server reads exactly what was checked.
fn json_body(headers: &mut HeaderMap, fields: Map<String, Value>) -> ProxyBody {
    [CONTENT_LENGTH, CONTENT_ENCODING, TRANSFER_ENCODING].iter().for_each(|name| drop(headers.remove(name)));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    full_body(Value::Object(fields).to_string())
}
