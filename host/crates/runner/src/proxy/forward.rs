//! Passes an HTTP request on, and streams its response back.

use std::io;
use std::sync::Arc;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http1::SendRequest;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper::{Request, Response, StatusCode};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::TokioIo;
use tokio::sync::Mutex;

use super::ConnectionPermit;
use super::dial::{BoxedStream, Dialer, ProxyTarget};
use super::refusal::ProxyError;
use super::rules::AddressScope;

/// Hyper's smallest buffer is 8 KiB, and its default would let each connection take 400 KiB.
const MAX_BUFFER_BYTES: usize = 64 << 10;

pub type ProxyBody = BoxBody<Bytes, hyper::Error>;
pub type ProxyResponse = Response<ProxyBody>;

/// Sends one client's requests on, and keeps the connection of its last request for the next.
pub struct UpstreamClient {
    connection: Mutex<Option<UpstreamConnection>>,
    pub permit: ConnectionPermit,
}

struct UpstreamConnection {
    target: ProxyTarget,
    sender: SendRequest<ProxyBody>,
    /// The operator's proxy, if the connection leads there.
    proxy: Option<Intercept>,
}

impl UpstreamClient {
    pub fn new(permit: ConnectionPermit) -> Arc<Self> {
        Arc::new(Self { connection: Mutex::default(), permit })
    }

    pub async fn send(
        &self,
        dialer: &Dialer,
        target: &ProxyTarget,
        (has_tls, scope): (bool, AddressScope),
        mut request: Request<ProxyBody>,
    ) -> Result<ProxyResponse, ProxyError> {
        let mut kept = self.connection.lock().await;
        let reusable = kept.take().filter(|connection| connection.target == *target && connection.sender.is_ready());
        let connection = kept.insert(match reusable {
            Some(connection) => connection,
            None => {
                let (stream, proxy) = match has_tls {
                    true => (dialer.start_tls(dialer.tunnel(target, scope).await?, &target.host).await?, None),
                    false => dialer.open(target, "http", scope).await?,
                };
                UpstreamConnection { target: target.clone(), sender: client(stream).await?, proxy }
            }
        });
        // The client's own `Host` could lead a shared server, and the key with it, to another site.
        let host = target.authority(if has_tls { 443 } else { 80 });
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        let uri = if connection.proxy.is_some() { format!("http://{host}{path}") } else { path.into() };
        *request.uri_mut() = uri.parse().map_err(|_| ProxyError::Malformed)?;
        let headers = request.headers_mut();
        headers.insert(HOST, host.parse().map_err(|_| ProxyError::Malformed)?);
        for name in ["proxy-connection", PROXY_AUTHORIZATION.as_str()] {
            headers.remove(name);
        }
        let credentials = connection.proxy.as_ref().and_then(Intercept::basic_auth).cloned();
        headers.extend(credentials.map(|credentials| (PROXY_AUTHORIZATION, credentials)));

        let client_side = hyper::upgrade::on(&mut request);
        let mut response = connection.sender.send_request(request).await.map_err(io::Error::other)?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let (server_side, permit) = (hyper::upgrade::on(&mut response), self.permit.clone());
            tokio::spawn(async move {
                let _permit = permit;
                let Ok((client, server)) = tokio::try_join!(client_side, server_side) else { return };
                let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(server)).await;
            });
        }
        Ok(response.map(BodyExt::boxed))
    }
}

pub async fn client(stream: BoxedStream) -> io::Result<SendRequest<ProxyBody>> {
    let mut builder = hyper::client::conn::http1::Builder::new();
    let handshake = builder.max_buf_size(MAX_BUFFER_BYTES).handshake(TokioIo::new(stream));
    let (sender, connection) = handshake.await.map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}

pub fn server() -> hyper::server::conn::http1::Builder {
    let mut builder = hyper::server::conn::http1::Builder::new();
    builder.max_buf_size(MAX_BUFFER_BYTES);
    builder
}

pub fn full_body(bytes: impl Into<Bytes>) -> ProxyBody {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed()
}
