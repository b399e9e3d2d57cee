//! Packs a clone that nobody else may ever tidy. Each session adds packs and refs, and each of those slows every git
//! command. Unlike `git gc`, this keeps the objects that no ref reaches, since a worktree may borrow them.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::git::{CLONE_TIMEOUT, git};
use crate::repo::SessionRepo;
use crate::{lock_of, lock_repository, old_leftovers};

/// By their names in the output of `git count-objects`.
const LIMITS: [(&str, u64); 2] = [("packs", 50), ("count", 1000)];
/// Waited for, so that a daemon which is about to exit still packs. The rest happens in the background.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
/// The pause after a failure, as a multiple of the time that the try took. A mishap then costs no day of packing.
const PAUSE_FACTOR: u32 = 24;

impl SessionRepo<'_> {
    pub async fn pack_clone_if_due(&self) {
        let (clone, common) = (self.workspace.clone.clone(), self.record.common.clone());
        let is_partial = self.settings.is_partial_clone();
        // A lock of its own, so that no launch waits for the packing.
        let Ok(turn) = lock_of(&common.join("objects")).await.try_lock_owned() else { return };
        let packing = tokio::spawn(async move {
            let start = Instant::now();
            if let Err(failure) = pack_if_due(&clone, &common, is_partial).await {
                tracing::warn!("{} could not be packed: {failure:#}", clone.display());
                tokio::spawn(async move {
                    tokio::time::sleep(start.elapsed() * PAUSE_FACTOR).await;
                    drop(turn);
                });
            }
        });
        let _ = tokio::time::timeout(LONGEST_WAIT, packing).await;
    }
}

async fn pack_if_due(clone: &Path, common: &Path, is_partial: bool) -> Result<()> {
    // Not those named `.tmp-`: git counts them as packs, so one may have become an object's only copy.
    for unfinished in old_leftovers(&common.join("objects/pack"), "tmp_") {
        let _ = fs::remove_file(unfinished);
    }
    let counts = git(clone, ["count-objects", "--verbose"]).text().await?;
    let count = |name: &str| counts.lines().find_map(|it| it.strip_prefix(name)?.strip_prefix(": ")?.parse().ok());
    if LIMITS.iter().all(|(name, limit)| count(name) <= Some(*limit)) {
        return Ok(());
    }
    // A repack that runs out of room leaves its draft, and a full disk holds up every session.
    let needed_kilobytes = 2 * ["size", "size-pack"].into_iter().filter_map(count).sum::<u64>();
    let has_room = fs4::available_space(common)? / 1024 >= needed_kilobytes;
    ensure!(has_room, "its disk has less than {} MB free; make room there", needed_kilobytes.div_ceil(1024));
    let lock = lock_repository(clone).await;
    git(clone, ["pack-refs", "--all"]).run().await?;
    drop(lock);
    // The geometric way leaves the large packs alone, but git refuses it in a partial clone.
    let way: &[&str] = if is_partial { &["-a", "--keep-unreachable"] } else { &["--geometric=2"] };
    let repacking = git(clone, ["repack", "--quiet", "-d", "-n", "--local", "--no-write-bitmap-index"]);
    repacking.args(way).timeout(CLONE_TIMEOUT).run().await.context("run `git gc` there")
}
