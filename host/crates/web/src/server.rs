//! Serves a router within fixed limits. `axum::serve` has no limits on connections, time or the size of a head.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tower_service::Service;

const MAX_CONNECTIONS: usize = 32;
/// So that silent connections soon give up their permits.
const HEAD_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_HEAD_BYTES: usize = 32 << 10;
/// `accept` fails when the process is out of file descriptors, for example.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// A router on a port, which moves when the config says so.
pub struct HttpServer {
    router: Router,
    /// How long one request and its response may take.
    timeout: Duration,
    on_open: fn(SocketAddr),
    port: Option<OpenPort>,
}

struct OpenPort {
    /// The address as the config has it, where the port may be 0.
    wanted: String,
    address: SocketAddr,
    serving: JoinHandle<()>,
}

impl HttpServer {
    pub(crate) fn new(router: Router, timeout: Duration, on_open: fn(SocketAddr)) -> HttpServer {
        HttpServer { router, timeout, on_open, port: None }
    }

    /// If the new address fails, the old one stays open. It closes first only to free its port for the new one.
    pub async fn listen_on(&mut self, wanted: Option<&str>) -> io::Result<Option<SocketAddr>> {
        match (wanted, &self.port) {
            (None, _) => self.close().await,
            (Some(wanted), Some(old)) if old.wanted == wanted => {}
            (Some(wanted), Some(old)) if wanted.ends_with(&format!(":{}", old.address.port())) => {
                let (old_wanted, old_address) = (old.wanted.clone(), old.address.to_string());
                self.close().await;
                if let Err(error) = self.open(wanted, wanted).await {
                    let _ = self.open(&old_wanted, &old_address).await;
                    return Err(error);
                }
            }
            (Some(wanted), _) => self.open(wanted, wanted).await?,
        }
        Ok(self.port.as_ref().map(|port| port.address))
    }

    async fn open(&mut self, wanted: &str, address: &str) -> io::Result<()> {
        let listener = TcpListener::bind(address).await?;
        let address = listener.local_addr()?;
        self.close().await;
        (self.on_open)(address);
        let serving = tokio::spawn(serve(listener, self.router.clone(), self.timeout));
        self.port = Some(OpenPort { wanted: wanted.into(), address, serving });
        Ok(())
    }

    async fn close(&mut self) {
        if let Some(OpenPort { serving, .. }) = &mut self.port.take() {
            serving.abort();
            let _ = serving.await;
        }
    }
}

async fn serve(listener: TcpListener, router: Router, timeout: Duration) {
    let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    while let Ok(permit) = permits.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
            continue;
        };
        let router = router.clone();
        let service = service_fn(move |request| router.clone().call(request));
        tokio::spawn(async move {
            let exchange = http1::Builder::new()
                .keep_alive(false)
                .timer(TokioTimer::new())
                .header_read_timeout(HEAD_TIMEOUT)
                .max_buf_size(MAX_HEAD_BYTES)
                .serve_connection(TokioIo::new(stream), service);
            let _ = tokio::time::timeout(timeout, exchange).await;
            drop(permit);
        });
    }
}
