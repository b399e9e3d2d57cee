//! Renewals of a login take turns among all runs. Each spends the token, so its answer must be stored before the next.

use std::fs::File;
use std::io;
use std::time::Duration;

use copilotd_system::Held;

use super::forward::Answer;
use super::refusal::Denial;
use crate::folder::RunFolder;

const TIMEOUT: Duration = Duration::from_secs(30);

/// Returns once none is under way, and lets none begin while the result is held.
pub fn await_renewal(folder: &RunFolder) -> io::Result<Held> {
    let file = File::create(folder.0.with_file_name("renewal.lock"))?;
    file.lock().map(|()| Held(file))
}

pub async fn in_turn(
    folder: RunFolder,
    renewal: impl Future<Output = Result<Answer, Denial>>,
) -> Result<Answer, Denial> {
    let _turn = tokio::task::spawn_blocking(move || await_renewal(&folder)).await.map_err(io::Error::from)??;
    tokio::time::timeout(TIMEOUT, renewal).await.map_err(io::Error::from)?
}
