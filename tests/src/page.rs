//! A server with one simple answer.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::lock;
use crate::server::{Reply, Request, Server};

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

    /// Answers with the files under `folder`.
    pub fn serving_folder(folder: PathBuf) -> Page {
        Page::start(move |request| match std::fs::read(folder.join(&request.head.uri.path()[1..])) {
            Ok(body) => Reply::new(200, "application/octet-stream", body),
            Err(_) => Reply::text(404, "not found"),
        })
    }

    /// Sends every request on to `target`.
    pub fn redirecting(target: String) -> Page {
        Page::start(move |_| Reply::text(307, "").with("location", &target))
    }

    /// Answers with the request's `Authorization` header.
    pub fn echoing() -> Page {
        Page::start(|request| Reply::text(200, authorization(request)))
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    /// The `Authorization` header of each request so far, or an empty text for none.
    pub fn seen(&self) -> Vec<String> {
        lock(&self.seen).clone()
    }

    fn start(answer: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Page {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let server = Server::start(|_| {
            move |request| {
                lock(&log).push(authorization(&request).to_owned());
                Some(answer(&request))
            }
        });
        Page { server, seen }
    }
}

fn authorization(request: &Request) -> &str {
    request.header("authorization").unwrap_or_default()
}
