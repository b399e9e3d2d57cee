//! A loopback HTTP server whose handler is a plain blocking function.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use http_body_util::{BodyExt, Channel, Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::sync::oneshot;

/// How long a stopping server waits for handlers that are still running.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

/// Gives `None` to close the connection without an answer.
type Handler = Arc<dyn Fn(Request) -> Option<Reply> + Send + Sync>;

pub(crate) struct Request {
    pub head: Parts,
    pub body: Bytes,
    connection: Arc<TcpStream>,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    /// False once the client has hung up, which a handler that blocked should check before it acts.
    pub fn client_is_waiting(&self) -> bool {
        // Asks the socket, because hyper may not have noticed yet.
        match self.connection.peek(&mut [0]) {
            Ok(unread) => unread > 0,
            Err(error) => error.kind() == io::ErrorKind::WouldBlock,
        }
    }
}

pub(crate) struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    /// The rest of a body that comes in two parts.
    pub rest: Option<oneshot::Receiver<Vec<u8>>>,
}

impl Reply {
    pub fn new(status: u16, content_type: &str, body: impl Into<Vec<u8>>) -> Self {
        Self { status, headers: vec![("content-type", content_type.to_owned())], body: body.into(), rest: None }
    }

    pub fn text(status: u16, body: &str) -> Self {
        Self::new(status, "text/plain; charset=utf-8", body)
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::new(status, "application/json; charset=utf-8", body.to_string())
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.retain(|(existing, _)| *existing != name);
        self.headers.push((name, value.to_string()));
        self
    }
}

/// Serves until it is dropped.
pub(crate) struct Server {
    pub address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Server {
    /// Picks a free port, and tells `make_handler` the address before the first request.
    pub fn start<H>(make_handler: impl FnOnce(SocketAddr) -> H) -> Self
    where
        H: Fn(Request) -> Option<Reply> + Send + Sync + 'static,
    {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("bind a loopback port");
        listener.set_nonblocking(true).expect("make the listener non-blocking");
        let address = listener.local_addr().expect("read the listener's address");
        let handler: Handler = Arc::new(make_handler(address));
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("start a runtime");
            runtime.spawn(accept(listener, handler));
            let _ = runtime.block_on(stopped);
            runtime.shutdown_timeout(SHUTDOWN_GRACE);
        });
        Self { address, running: Some((stop, thread)) }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

async fn accept(listener: TcpListener, handler: Handler) {
    let listener = tokio::net::TcpListener::from_std(listener).expect("register the listener");
    loop {
        if let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(serve(stream, handler.clone()));
        }
    }
}

async fn serve(stream: tokio::net::TcpStream, handler: Handler) -> io::Result<()> {
    let connection = Arc::new(stream.into_std()?);
    let stream = TokioIo::new(tokio::net::TcpStream::from_std(connection.try_clone()?)?);
    let service = service_fn(move |request| answer(request, connection.clone(), handler.clone()));
    http1::Builder::new().serve_connection(stream, service).with_upgrades().await.map_err(io::Error::other)
}

async fn answer(
    request: hyper::Request<Incoming>,
    connection: Arc<TcpStream>,
    handler: Handler,
) -> io::Result<hyper::Response<Either<Full<Bytes>, Channel<Bytes>>>> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map_err(io::Error::other)?.to_bytes();
    let request = Request { head, body, connection };
    let reply = tokio::task::spawn_blocking(move || handler(request))
        .await
        .unwrap_or_else(|panic| Some(Reply::text(500, &format!("the stand-in failed: {panic}"))))
        .ok_or(io::ErrorKind::ConnectionAborted)?;

    let mut response = hyper::Response::builder().status(reply.status);
    for (name, value) in reply.headers {
        response = response.header(name, value);
    }
    let Some(rest) = reply.rest else {
        return response.body(Either::Left(reply.body.into())).map_err(io::Error::other);
    };
    let (mut sender, parts) = Channel::new(2);
    tokio::spawn(async move {
        sender.send_data(reply.body.into()).await.ok()?;
        sender.send_data(rest.await.ok()?.into()).await.ok()
    });
    response.body(Either::Right(parts)).map_err(io::Error::other)
}
