//! Files from chat. They are kept outside the working directory, under names of our choosing.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use copilotd_core::ports::chat::{Attachment, Error};
use copilotd_core::text::plain_file_name;

use crate::bot::{Bot, with_retries};
use crate::util::new_id;

pub const MAX_BYTES: u64 = 20 << 20;
pub const MAX_PER_MESSAGE: usize = 10;
const MAX_AGE: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(90);

pub fn too_large() -> String {
    format!("a file may have at most {} MiB", MAX_BYTES >> 20)
}

pub async fn fetch(bot: &Bot, attachment: &Attachment, into: &Path) -> Result<PathBuf> {
    ensure!(attachment.size.is_none_or(|size| size <= MAX_BYTES), too_large());
    let download = tokio::time::timeout(DOWNLOAD_TIMEOUT, with_retries(|| bot.api.download(&attachment.id)));
    let data = match download.await.ok().context("the server did not send it")? {
        Ok(data) if data.len() as u64 <= MAX_BYTES => data,
        Ok(_) | Err(Error::TooLarge) => bail!(too_large()),
        Err(error) => bail!(error),
    };
    let file = into.join(format!("{:.8}-{}", new_id(), plain_file_name(&attachment.name)));
    tokio::fs::create_dir_all(into).await.and(tokio::fs::write(&file, data).await).context("it cannot be saved")?;
    Ok(file)
}

/// Deletes old attachments. `root` has a folder for each channel.
pub fn expire(root: &Path) {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    for file in entries(root).flat_map(|channel| entries(&channel.path())) {
        let modified = file.metadata().and_then(|file| file.modified());
        if modified.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > MAX_AGE)) {
            let _ = fs::remove_file(file.path());
        }
    }
}
