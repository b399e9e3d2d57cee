//! Passes an HTTP request on, and streams its answer back.

use std::io;

use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::client::conn::http1::SendRequest;
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::sync::Mutex;

use super::Slot;
use super::dial::{Dialer, Stream, Target};
use super::refusal::Denial;
use super::rules::Reach;

/// Hyper's smallest is 8 KiB, and its usual one would let each connection take 400.
const LARGEST_BUFFER: usize = 64 << 10;

pub type Body = BoxBody<Bytes, hyper::Error>;
pub type Answer = Response<Body>;

/// The connection that a client's last request went out on, kept for its next.
#[derive(Default)]
pub struct Upstream(Mutex<Option<Connection>>);

struct Connection {
    target: Target,
    sender: SendRequest<Body>,
    /// If it leads to the operator's proxy, the credentials for that.
    proxy: Option<Option<HeaderValue>>,
}

impl Upstream {
    pub async fn send(
        &self,
        dialer: &Dialer,
        target: &Target,
        (has_tls, reach): (bool, Reach),
        mut request: Request<Body>,
        slot: Slot,
    ) -> Result<Answer, Denial> {
        let mut kept = self.0.lock().await;
        let reusable = kept.take().filter(|connection| connection.target == *target && connection.sender.is_ready());
        let connection = kept.insert(match reusable {
            Some(connection) => connection,
            None => Connection::open(dialer, target, has_tls, reach).await?,
        });
        // The client's own `Host` could lead a shared server, and the key with it, to another site.
        let host = target.authority(if has_tls { 443 } else { 80 });
        let path = request.uri().path_and_query().map_or("/", |path| path.as_str());
        let uri = if connection.proxy.is_some() { format!("http://{host}{path}") } else { path.into() };
        *request.uri_mut() = uri.parse().map_err(|_| Denial::Malformed)?;
        let headers = request.headers_mut();
        headers.insert(HOST, host.parse().map_err(|_| Denial::Malformed)?);
        for name in ["proxy-connection", PROXY_AUTHORIZATION.as_str()] {
            headers.remove(name);
        }
        headers.extend(connection.proxy.clone().flatten().map(|credentials| (PROXY_AUTHORIZATION, credentials)));

        let client_side = hyper::upgrade::on(&mut request);
        let mut answer = connection.sender.send_request(request).await.map_err(io::Error::other)?;
        if answer.status() == StatusCode::SWITCHING_PROTOCOLS {
            let server_side = hyper::upgrade::on(&mut answer);
            tokio::spawn(async move {
                if let Ok((client, server)) = tokio::try_join!(client_side, server_side) {
                    drop((
                        tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(server)).await,
                        slot,
                    ));
                }
            });
        }
        Ok(answer.map(boxed))
    }
}

impl Connection {
    async fn open(dialer: &Dialer, target: &Target, has_tls: bool, reach: Reach) -> Result<Connection, Denial> {
        let (stream, proxy) = match has_tls {
            true => (dialer.secure(dialer.tunnel(target, reach).await?, &target.host).await?, None),
            false => dialer.open(target, "http", reach).await?,
        };
        let proxy = proxy.map(|proxy| proxy.basic_auth().cloned());
        Ok(Connection { target: target.clone(), sender: client(stream).await?, proxy })
    }
}

pub async fn client(stream: Stream) -> io::Result<SendRequest<Body>> {
    let mut builder = hyper::client::conn::http1::Builder::new();
    let handshake = builder.max_buf_size(LARGEST_BUFFER).handshake(TokioIo::new(stream));
    let (sender, connection) = handshake.await.map_err(io::Error::other)?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}

pub fn server() -> hyper::server::conn::http1::Builder {
    let mut builder = hyper::server::conn::http1::Builder::new();
    builder.max_buf_size(LARGEST_BUFFER);
    builder
}

pub fn boxed(body: Incoming) -> Body {
    body.boxed()
}

pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never| match never {}).boxed()
}
