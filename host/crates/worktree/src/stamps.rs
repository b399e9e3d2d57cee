//! Tells that a branch may have moved, without starting git.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tokio::sync::Mutex;

use crate::git::local_ref;
use crate::record::common_folder;

/// Where git keeps the refs that have no file of their own.
const SHARED_REF_FILES: [&str; 2] = ["packed-refs", "reftable/tables.list"];

/// Remembers each clone's git folder.
#[derive(Default)]
pub struct BranchStamps(Mutex<HashMap<PathBuf, PathBuf>>);

impl BranchStamps {
    pub async fn stamp(&self, clone: &Path, branch: &str) -> Result<String> {
        let known = self.0.lock().await.get(clone).cloned().filter(|folder| folder.is_dir());
        let folder = if let Some(known) = known { known } else { common_folder(clone).await? };
        let shared =
            SHARED_REF_FILES.map(|name| fs::metadata(folder.join(name)).ok().map(|it| (it.len(), it.modified().ok())));
        let stamp = format!("{:?} {shared:?}", fs::read_to_string(folder.join(local_ref(branch))).ok());
        self.0.lock().await.insert(clone.into(), folder);
        Ok(stamp)
    }
}
