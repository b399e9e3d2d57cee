//! Serves short exchanges, within bounds that hold whoever connects.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

const MOST_CONNECTIONS: usize = 32;
/// GitHub gives up after this long too.
const LONGEST_EXCHANGE: Duration = Duration::from_secs(10);
/// So that silent connections soon give up their places.
const LONGEST_WAIT_FOR_HEAD: Duration = Duration::from_secs(2);
const LARGEST_HEAD: usize = 32 << 10;
/// As when the process is out of file descriptors.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

pub async fn serve<F>(listener: TcpListener, answer: impl Fn(Request<Incoming>) -> F + Clone + Send + 'static)
where
    F: Future<Output = Response<String>> + Send + 'static,
{
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
            continue;
        };
        let answer = answer.clone();
        let service = service_fn(move |request| {
            let answering = answer(request);
            async { Ok::<_, Infallible>(answering.await) }
        });
        tokio::spawn(async move {
            let exchange = http1::Builder::new()
                .keep_alive(false)
                .timer(TokioTimer::new())
                .header_read_timeout(LONGEST_WAIT_FOR_HEAD)
                .max_buf_size(LARGEST_HEAD)
                .serve_connection(TokioIo::new(stream), service);
            let _ = tokio::time::timeout(LONGEST_EXCHANGE, exchange).await;
            drop(place);
        });
    }
}
