//! Packs a clone that nobody else may ever tidy. Each session adds packs and refs, and each of those slows every git
//! command. Unlike `git gc`, this drops no object, since a worktree may borrow one that no ref of the clone reaches.

use std::fs;

use anyhow::Result;

use crate::git::git;
use crate::repo::SessionRepo;
use crate::{lock_repository, old_leftovers};

/// By their names in the output of `git count-objects`.
const LIMITS: [(&str, u64); 2] = [("packs", 50), ("count", 1000)];
/// What a killed `git fetch` or `git repack` leaves among the packs.
const LEFTOVER_PREFIXES: [&str; 2] = ["tmp_", ".tmp-"];

impl SessionRepo<'_> {
    pub async fn pack_clone_if_due(&self) -> Result<()> {
        let (clone, packs) = (&self.workspace.clone, self.record.common.join("objects/pack"));
        // A lock of its own, so that no launch waits for the packing.
        let _packing = lock_repository(&packs).await;
        for leftover in LEFTOVER_PREFIXES.iter().flat_map(|prefix| old_leftovers(&packs, prefix)) {
            let _ = fs::remove_file(leftover);
        }
        let counts = git(clone, ["count-objects", "--verbose"]).text().await?;
        let count = |name: &str| counts.lines().find_map(|it| it.strip_prefix(name)?.strip_prefix(": ")?.parse().ok());
        if LIMITS.iter().all(|(name, limit)| count(name) <= Some(*limit)) {
            return Ok(());
        }
        // The geometric way leaves the large packs alone, but git refuses it in a partial clone.
        let is_partial = self.settings.is_on("remote.origin.promisor");
        let way: &[&str] = if is_partial { &["-a", "--keep-unreachable"] } else { &["--geometric=2"] };
        git(clone, ["repack", "--quiet", "-d", "-n", "--local", "--no-write-bitmap-index"]).args(way).run().await?;
        let _lock = lock_repository(clone).await;
        git(clone, ["pack-refs", "--all"]).run().await
    }
}
