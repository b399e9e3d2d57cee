//! Caches responses by ETag, on disk, so that they cost no memory and outlast a restart. Nothing is served without
//! asking the server, whatever `Cache-Control` allows. A file that cannot be read or written only costs a billed
//! request.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;

use super::epoch_millis;
use super::http::{Request, Response};
use crate::compile_cache::prune;
use crate::sha256;

const VERSION: u32 = 1;
const MAX_BYTES: u64 = 1 << 30;
const BYTES_BETWEEN_PRUNINGS: u64 = 64 << 20;
/// An ETag has been seen to outlive its content, so a response is dropped after this long at the latest.
const TRUSTED_FOR: Duration = Duration::from_secs(12 * 60 * 60);
pub const IF_NONE_MATCH: &str = "if-none-match";

/// The responses of one source, in a folder that all sources share.
pub struct ResponseCache {
    folder: PathBuf,
    source: String,
    bytes_until_pruning: AtomicU64,
}

/// The first line of a cache file. The body follows it.
#[derive(Serialize, Deserialize)]
struct CacheHeader {
    version: u32,
    #[serde(rename = "term")]
    period: u64,
    headers: Vec<(String, String)>,
    length: u64,
}

/// A response in the cache. Its file stays open, so a newer response cannot get between its ETag and its body.
pub struct CachedResponse {
    head: CacheHeader,
    body: BufReader<File>,
}

impl ResponseCache {
    pub fn new(folder: PathBuf, source: &str) -> ResponseCache {
        ResponseCache { folder, source: source.into(), bytes_until_pruning: AtomicU64::new(0) }
    }

    /// The name of the request's cache file, or `None` if its response is never cached.
    pub fn key(&self, Request { method, url, headers, credential, .. }: &Request) -> Option<String> {
        let headers: Vec<_> = headers.iter().filter(|(name, _)| !name.eq_ignore_ascii_case(IF_NONE_MATCH)).collect();
        (method == "GET").then(|| sha256(format!("{:?}", (&self.source, url, headers, credential)).as_bytes()))
    }

    /// Reading blocks, since it takes less time than handing it to another thread, or than the plugin's parsing.
    pub fn get(&self, key: &str) -> Option<CachedResponse> {
        CachedResponse::open(&self.folder.join(key))
            .filter(|cached| cached.head.period == period(key, SystemTime::now()))
    }

    pub async fn forget(&self, key: &str) {
        let _ = tokio::fs::remove_file(self.folder.join(key)).await;
    }

    pub async fn put(&self, key: &str, response: &Response) {
        if response.status != 200 || etag(&response.headers).is_none() {
            return;
        }
        let Response { headers, body, .. } = response.clone();
        let (period, length) = (period(key, SystemTime::now()), body.len() as u64);
        let head = CacheHeader { version: VERSION, period, headers, length };
        // A small file takes a whole block.
        let size = head.length + 4096;
        let spend = |left: u64| Some(left.checked_sub(size).unwrap_or(BYTES_BETWEEN_PRUNINGS));
        let left_before = self.bytes_until_pruning.fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend);
        let prunes = left_before.is_ok_and(|left| left < size);
        let (folder, file) = (self.folder.clone(), self.folder.join(key));
        let writing = move || {
            fs::create_dir_all(&folder)?;
            let mut unfinished = tempfile::NamedTempFile::new_in(&folder)?;
            unfinished.write_all(format!("{}\n", serde_json::to_string(&head)?).as_bytes())?;
            unfinished.write_all(&body)?;
            unfinished.persist(file)?;
            if prunes { prune(&folder, MAX_BYTES, TRUSTED_FOR) } else { Ok(()) }
        };
        if let Ok(Err(error)) = spawn_blocking(writing).await {
            tracing::debug!("a response could not be kept in {}: {error}", self.folder.display());
        }
    }
}

impl CachedResponse {
    fn open(path: &Path) -> Option<CachedResponse> {
        let (mut body, mut line) = (BufReader::new(File::open(path).ok()?), String::new());
        body.read_line(&mut line).ok()?;
        let head: CacheHeader = serde_json::from_str(&line).ok()?;
        let is_whole = body.get_ref().metadata().ok()?.len().checked_sub(head.length) == Some(line.len() as u64);
        (head.version == VERSION && is_whole).then_some(CachedResponse { head, body })
    }

    pub fn etag(&self) -> Option<&str> {
        etag(&self.head.headers)
    }

    /// The full response that `unchanged`, a 304, stands for. The 304's headers replace the cached headers.
    pub fn into_response(self, unchanged: Response) -> io::Result<Response> {
        let CachedResponse { head: CacheHeader { mut headers, length, .. }, body: mut file } = self;
        let newer: Vec<_> = unchanged.headers.into_iter().filter(|(name, _)| !name.starts_with("content-")).collect();
        headers.retain(|(name, _)| newer.iter().all(|(known, _)| known != name));
        headers.extend(newer);
        let mut body = Vec::with_capacity(length as usize);
        file.read_to_end(&mut body).map(|_| Response { status: 200, headers, body })
    }
}

/// The number of the period of `TRUSTED_FOR` that `now` is in. A response is trusted only in the period in which it
/// came. Each key's periods begin at a different time, so that all responses are not billed again in one burst.
fn period(key: &str, now: SystemTime) -> u64 {
    let length = TRUSTED_FOR.as_millis() as u64;
    (epoch_millis(now) + u64::from_str_radix(&key[..12], 16).unwrap_or(0) % length) / length
}

fn etag(headers: &[(String, String)]) -> Option<&str> {
    headers.iter().find(|(name, _)| name == "etag").map(|(_, value)| value.as_str())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn response(status: u16, headers: &[(&str, &str)], body: &str) -> Response {
        let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Response { status, headers, body: body.into() }
    }

    #[tokio::test]
    async fn a_304_gets_the_kept_body_with_newer_headers_unless_the_file_was_cut_short() {
        let (folder, key) = (tempfile::tempdir().unwrap(), sha256(b"key"));
        let responses = || ResponseCache::new(folder.path().into(), "github");
        responses().put(&key, &response(200, &[("etag", "a"), ("left", "9")], "one\ntwo")).await;
        let cached = responses().get(&key).unwrap();
        assert_eq!(cached.etag(), Some("a"));
        let served = cached.into_response(response(304, &[("left", "8")], "")).unwrap();
        let expected = response(200, &[("etag", "a"), ("left", "8")], "one\ntwo");
        assert_eq!((served.status, served.headers, served.body), (200, expected.headers, expected.body));

        let file = File::options().write(true).open(folder.path().join(&key)).unwrap();
        file.set_len(file.metadata().unwrap().len() - 1).unwrap();
        assert!(responses().get(&key).is_none());
    }

    #[test]
    fn every_term_ends_in_time_and_not_all_in_the_same_hour() {
        let (start, hour) = (SystemTime::UNIX_EPOCH, Duration::from_secs(3600));
        let hour_of_expiry = |number: u8| {
            let key = sha256(&[number]);
            (1..=12).find(|hours| period(&key, start + hour * *hours) != period(&key, start))
        };
        assert_eq!((0..100).map(hour_of_expiry).collect::<BTreeSet<_>>(), (1..=12).map(Some).collect());
    }
}
