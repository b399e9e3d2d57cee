//! A server with one answer for every request.

use std::sync::{Arc, Mutex};

use crate::lock;
use crate::server::{Reply, Server};

/// It stops when dropped.
pub struct Page {
    server: Server,
    seen: Arc<Mutex<Vec<String>>>,
}

impl Page {
    /// Answers with these bytes.
    pub fn serving(body: Vec<u8>) -> Page {
        Page::start(move |_| Reply::new(200, "application/octet-stream", body.clone()))
    }

    /// Sends every request on to `target`.
    pub fn redirecting(target: String) -> Page {
        Page::start(move |_| Reply::text(307, "").with("location", &target))
    }

    /// Answers with the request's `Authorization` header.
    pub fn echoing() -> Page {
        Page::start(|authorization| Reply::text(200, authorization))
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    /// The `Authorization` header of each request so far, or an empty text for none.
    pub fn seen(&self) -> Vec<String> {
        lock(&self.seen).clone()
    }

    fn start(answer: impl Fn(&str) -> Reply + Send + Sync + 'static) -> Page {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let server = Server::start(|_| {
            move |request| {
                let authorization = request.header("authorization").unwrap_or_default();
                lock(&log).push(authorization.to_owned());
                Some(answer(authorization))
            }
        });
        Page { server, seen }
    }
}
