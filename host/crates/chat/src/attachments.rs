//! Files from chat. They are kept outside the working directory, under names of our choosing.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use copilotd_core::ports::chat::{Attachment, Error};

use crate::bot::persist;
use crate::{Bot, new_id};

pub const LARGEST: u64 = 20 << 20;
pub const MOST_IN_A_MESSAGE: usize = 10;
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const PATIENCE: Duration = Duration::from_secs(90);

pub fn too_large() -> String {
    format!("a file may have at most {} MiB", LARGEST >> 20)
}

pub async fn fetch(bot: &Bot, attachment: &Attachment, into: &Path) -> Result<PathBuf, String> {
    if attachment.size.is_some_and(|size| size > LARGEST) {
        return Err(too_large());
    }
    let data = match tokio::time::timeout(PATIENCE, persist(|| bot.api.download(&attachment.id))).await {
        Ok(Ok(data)) if data.len() as u64 <= LARGEST => data,
        Ok(Ok(_) | Err(Error::TooLarge)) => return Err(too_large()),
        Ok(Err(error)) => return Err(error.to_string()),
        Err(_) => return Err("the server did not send it".into()),
    };
    let file = into.join(format!("{:.8}-{}", new_id(), plain_name(&attachment.name)));
    let saving = async { tokio::fs::create_dir_all(into).await.and(tokio::fs::write(&file, data).await) };
    saving.await.map_err(|error| format!("it cannot be saved: {error}"))?;
    Ok(file)
}

/// Its end, which has the extension, without anything that means something in a path or to a shell.
fn plain_name(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "_");
    name[name.ceil_char_boundary(name.len().saturating_sub(150))..].trim_end_matches('.').into()
}

/// `root` has a folder for each channel.
pub fn expire(root: &Path) {
    let entries = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten();
    for file in entries(root).flat_map(|channel| entries(&channel.path())) {
        if file.metadata().and_then(|file| file.modified()).is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT_FOR))
        {
            let _ = fs::remove_file(file.path());
        }
    }
}
