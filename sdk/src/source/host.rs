//! What a source or a chat platform can ask of the host.

use super::Result;
use crate::WasmHost;
pub use crate::bindings::imports::copilotd::plugin::files::{Entry, FileError};
pub use crate::bindings::imports::copilotd::plugin::http::{Request, Response};
use crate::bindings::imports::copilotd::plugin::{clock, files, http, quota};

/// What is left of one of the server's allowances.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quota {
    pub pool: String,
    pub remaining: u32,
    pub limit: u32,
    /// When the pool is refilled, in milliseconds since the epoch.
    pub resets: u64,
}

/// The clock, HTTP and files. In the methods for files, `folder` is the name of the setting that granted the folder.
/// Paths are relative to that folder, and cannot leave it.
pub trait Host {
    /// The time in milliseconds since the epoch. Use this in place of `SystemTime::now`, which traps in a plugin.
    fn now(&self) -> u64;
    /// Sends a request. Every status is returned as a response, and redirects are not followed. The host handles ETags.
    fn send(&self, request: &Request) -> Result<Response>;
    /// Sends a GET and keeps only the last `bytes` of the body, which suits a log of any size. One redirect is
    /// followed, without the credential. A redirect that leaves the granted servers needs
    /// [`Capability::Downloads`](crate::Capability::Downloads).
    fn download_end(&self, request: &Request, bytes: u32) -> Result<Response> {
        let mut response = self.send(request)?;
        response.body.drain(..response.body.len().saturating_sub(bytes as usize));
        Ok(response)
    }

    /// Reports the quota from the latest response. The host shows it, and keeps a reserve.
    fn report_quota(&self, _quota: Quota) {}
    fn entries(&self, folder: &str, path: &str) -> std::result::Result<Vec<Entry>, FileError>;
    fn read(&self, folder: &str, path: &str) -> std::result::Result<Vec<u8>, FileError>;
    /// Adds to the end of a file that exists.
    fn append(&self, folder: &str, path: &str, data: &[u8]) -> std::result::Result<(), FileError>;
    /// Replaces a file, but only while it holds `expected`. With `None`, makes a file that does not exist yet.
    fn write(
        &self,
        _folder: &str,
        path: &str,
        _expected: Option<&[u8]>,
        _data: &[u8],
    ) -> std::result::Result<(), FileError> {
        Err(FileError::Other(format!("this host cannot write {path}")))
    }
}

impl Response {
    /// The value of a header. Give `name` in lower case.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_str())
    }
}

impl Host for WasmHost {
    fn now(&self) -> u64 {
        clock::now()
    }

    fn send(&self, request: &Request) -> Result<Response> {
        http::send(request)
    }

    fn download_end(&self, request: &Request, bytes: u32) -> Result<Response> {
        http::download_end(request, bytes)
    }

    fn report_quota(&self, Quota { pool, remaining, limit, resets }: Quota) {
        quota::report(&pool, remaining, limit, resets);
    }

    fn entries(&self, folder: &str, path: &str) -> std::result::Result<Vec<Entry>, FileError> {
        files::entries(folder, path)
    }

    fn read(&self, folder: &str, path: &str) -> std::result::Result<Vec<u8>, FileError> {
        files::read(folder, path)
    }

    fn append(&self, folder: &str, path: &str, data: &[u8]) -> std::result::Result<(), FileError> {
        files::append(folder, path, data)
    }

    fn write(
        &self,
        folder: &str,
        path: &str,
        expected: Option<&[u8]>,
        data: &[u8],
    ) -> std::result::Result<(), FileError> {
        files::write(folder, path, expected, data)
    }
}
