//! Keeps responses by ETag. Nothing is served without asking the server, whatever `Cache-Control` allows.

use std::time::{Duration, Instant};

use lru::LruCache;

use super::http::{Request, Response};

const MOST_BYTES: usize = 32 << 20;
/// An ETag has been seen to outlive its content, so each is dropped after a while.
const TRUSTED_FOR: Duration = Duration::from_secs(60 * 60);

pub struct Kept {
    responses: LruCache<String, (Response, Instant)>,
    bytes: usize,
}

impl Default for Kept {
    fn default() -> Kept {
        Kept { responses: LruCache::unbounded(), bytes: 0 }
    }
}

impl Kept {
    /// The ETag to send, and the response that a 304 stands for.
    pub fn get(&mut self, key: &str) -> Option<(String, Response)> {
        let (response, _) = self.responses.get(key).filter(|(_, since)| since.elapsed() < TRUSTED_FOR)?;
        Some((etag(response)?.to_owned(), response.clone()))
    }

    pub fn forget(&mut self, key: &str) {
        self.bytes -= self.responses.pop(key).map_or(0, |(old, _)| size(&old));
    }

    pub fn put(&mut self, key: String, response: &Response) {
        if response.status != 200 || etag(response).is_none() {
            return;
        }
        self.bytes += size(response);
        let mut dropped = self.responses.put(key, (response.clone(), Instant::now()));
        loop {
            self.bytes -= dropped.map_or(0, |(old, _)| size(&old));
            if self.bytes <= MOST_BYTES {
                return;
            }
            dropped = self.responses.pop_lru().map(|(_, entry)| entry);
        }
    }
}

/// `None` for a request whose response is never kept.
pub fn key(request: &Request) -> Option<String> {
    (request.method == "GET").then(|| format!("{} {:?} {:?}", request.url, request.headers, request.credential))
}

fn etag(response: &Response) -> Option<&str> {
    response.headers.iter().find(|(name, _)| name == "etag").map(|(_, value)| value.as_str())
}

fn size(response: &Response) -> usize {
    response.body.len() + response.headers.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>()
}
