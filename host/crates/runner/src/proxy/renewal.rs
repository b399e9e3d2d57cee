//! Renewals of a login take turns among all runs: each spends the token, so its response is stored before the next.

use std::io;
use std::time::Duration;

use copilotd_system::FileLock;

use super::forward::ProxyResponse;
use super::refusal::ProxyError;
use crate::folder::RunFolder;

const RENEWAL_TIMEOUT: Duration = Duration::from_secs(30);

/// Waits until no renewal is under way. None begins while the lock is held.
pub fn await_renewal(folder: &RunFolder) -> io::Result<FileLock> {
    FileLock::acquire(&folder.0.with_file_name("renewal.lock"))
}

pub async fn run_locked(
    folder: RunFolder,
    renewal: impl Future<Output = Result<ProxyResponse, ProxyError>>,
) -> Result<ProxyResponse, ProxyError> {
    let _lock = tokio::task::spawn_blocking(move || await_renewal(&folder)).await.map_err(io::Error::from)??;
    tokio::time::timeout(RENEWAL_TIMEOUT, renewal).await.map_err(io::Error::from)?
}
