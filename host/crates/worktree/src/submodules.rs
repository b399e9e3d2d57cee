//! Submodules. The sandbox clones them from mirrors: bare copies that are fetched with the operator's credentials.
//!
//! `.gitmodules` is the agent's to edit, so the addresses come only from a branch that it cannot push to.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use copilotd_core::Fault;
use copilotd_core::text::{checksum, one_line};

use crate::git::{CLONE_TIMEOUT, commit_of, git};
use crate::lending::list;
use crate::lock_repository;
use crate::repo::SessionRepo;
use crate::settings::{GitConfigText, MIRRORS_FILE, pairs, without_credentials};

const MAX_MIRRORS: usize = 500;

#[derive(Default)]
pub struct Submodules {
    /// The paths of the top-level submodules that have a mirror.
    pub paths: Vec<String>,
    /// For the agent, a line on each submodule that cannot be had.
    pub missing: Vec<String>,
}

impl SessionRepo<'_> {
    /// Makes or updates the mirrors that the commit `trusted` needs.
    pub async fn mirror_submodules(&self, trusted: &str) -> Result<Submodules> {
        let clone = &self.workspace.clone;
        let origin = self.settings.get("remote.origin.url").map_or(clone.display().to_string(), String::from);
        let (mut pending, mut paths, mut count) = (vec![(clone.clone(), trusted.to_owned(), origin)], Vec::new(), 0);
        let (mut settings, mut missing) = (GitConfigText::default(), Vec::new());
        while let Some((parent, commit, parents_address)) = pending.pop().filter(|_| count < MAX_MIRRORS) {
            let reading = git(&parent, ["config", "--blob", &format!("{commit}:.gitmodules"), "--list", "-z"]);
            let listing = reading.text().await.unwrap_or_default();
            for (name, path) in pairs(&listing).filter_map(|(key, path)| Some((key.strip_suffix(".path")?, path))) {
                let value = |key| pairs(&listing).filter(|(found, _)| *found == format!("{name}.{key}")).last();
                let pinned =
                    git(&parent, ["rev-parse", "--quiet", "--verify", &format!("{commit}:{path}")]).answer().await?;
                let is_skipped = value("update").is_some_and(|(_, how)| how == "none");
                let Some(((_, written), pinned)) = value("url").zip(pinned).filter(|_| !is_skipped) else { continue };
                let address = resolve_address(written, &parents_address);
                let (known_as, mirror) = (without_credentials(&address), self.mirror_of(&address));
                let operator_address = self.settings.get(&format!("{name}.url")).filter(|_| parent == *clone);
                if let Err(failure) = update(&mirror, operator_address.unwrap_or(&address), &pinned).await
                    && !commit_of(&mirror, &pinned).await.is_ok_and(|found| found.is_some())
                {
                    // A server's error passes, and a run is better with the submodule.
                    if failure.detail.contains("returned error: 5") {
                        return Err(failure.into());
                    }
                    tracing::warn!("the submodule {} is left out: {failure}", one_line(path, 200));
                    let path = one_line(path, 200);
                    missing.push(format!("The submodule `{path}` could not be fetched, so it is empty. Do without it, and leave it as it is."));
                    // A recursive update of its parent then passes over it.
                    settings.set(&format!("{name}.update"), "none");
                    continue;
                }
                settings.set(&format!("url.{}.insteadof", mirror.display()), known_as);
                paths.extend((parent == *clone).then(|| path.to_owned()));
                pending.push((mirror, pinned, address));
                count += 1;
            }
        }
        if !settings.0.is_empty() {
            settings.set("protocol.file.allow", "always");
            self.record.write(MIRRORS_FILE, &settings.0)?;
        }
        Ok(Submodules { paths, missing })
    }

    /// Copies submodules' commits to their mirrors, to outlast the worktree's folder. A rescue does not depend on this.
    pub async fn keep_submodule_commits(&self) -> Result<()> {
        let files = self.files()?;
        if !files.exists(".git/modules") {
            return Ok(());
        }
        for folder in self.scan().await?.git_folders.iter().filter(|folder| folder.starts_with(".git/modules")) {
            let settings = list(files.read(folder.join("config")).unwrap_or_default()).await.unwrap_or_default();
            let mirror =
                pairs(&settings).find(|(key, _)| *key == "remote.origin.url").map(|(_, it)| self.mirror_of(it));
            if let Some(mirror) = mirror.filter(|mirror| mirror.is_dir())
                && let Some(commit) = self.commit_of(folder, "HEAD").await?
                && commit_of(&mirror, &commit).await?.is_none()
            {
                self.export_commit(folder, &commit, &mirror).await?;
            }
        }
        Ok(())
    }

    /// The paths of the submodules with commits or edits that the worktree does not name.
    pub async fn changed_submodules(&self) -> Result<Vec<String>> {
        if !self.files()?.exists(".gitmodules") {
            return Ok(Vec::new());
        }
        let listing = self.git(["diff", "--raw", "-z", "--no-renames", "--ignore-submodules=untracked"]).text().await?;
        let fields: Vec<&str> = listing.split('\0').collect();
        Ok(fields.chunks_exact(2).filter(|pair| pair[0].starts_with(":160000")).map(|pair| pair[1].into()).collect())
    }

    /// Updates submodules from their mirrors, or the agent's next `git commit -a` would revert them after HEAD moves.
    pub async fn update_submodules(&self, paths: impl IntoIterator<Item = &String>) -> Result<()> {
        let files = self.files()?;
        let present: Vec<String> =
            paths.into_iter().filter(|path| files.is_folder(path)).map(|path| format!(":(literal){path}")).collect();
        if present.is_empty() {
            return Ok(());
        }
        let updating = ["submodule", "update", "--quiet", "--recursive", "--init", "--checkout", "--"];
        self.git(updating).args(present).timeout(CLONE_TIMEOUT).run().await
    }

    /// Checks out the submodules that could not be had before.
    pub async fn add_absent_submodules(&self, paths: &[String]) -> Result<()> {
        let files = self.files()?;
        self.update_submodules(
            paths.iter().filter(|path| !files.exists(Path::new(path).join(".git"))).collect::<Vec<_>>(),
        )
        .await
    }

    fn mirror_of(&self, address: &str) -> PathBuf {
        self.record.mirrors().join(checksum(&without_credentials(address)))
    }
}

/// No `git gc` runs in a mirror, so a commit stays there without a ref.
async fn update(mirror: &Path, address: &str, pinned: &str) -> Result<(), Fault> {
    let _lock = lock_repository(mirror).await;
    if !mirror.join("HEAD").exists() {
        fs::create_dir_all(mirror).with_context(|| mirror.display().to_string())?;
        git(mirror, ["init", "--quiet", "--bare", "--template="]).run().await?;
    }
    // Restricts the protocols as `git submodule` does, since the operator did not type the address.
    let fetching = || {
        let fetching = git(mirror, ["fetch", "--quiet", "--no-write-fetch-head", "--", address]);
        fetching.env("GIT_PROTOCOL_FROM_USER", "0").timeout(CLONE_TIMEOUT)
    };
    fetching().args(["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]).run_remote().await?;
    if commit_of(mirror, pinned).await?.is_none() {
        fetching().arg(pinned).run_remote().await?;
    }
    // Cloning the mirror needs a HEAD, which `git submodule` then leaves.
    Ok(git(mirror, ["update-ref", "--no-deref", "HEAD", pinned]).run().await?)
}

/// An address that begins with `./` or `../` is relative to its parent's.
fn resolve_address(mut written: &str, parent: &str) -> String {
    if !written.starts_with("./") && !written.starts_with("../") {
        return written.into();
    }
    let (mut base, mut separator) = (parent.trim_end_matches('/'), "/");
    loop {
        written = written.trim_start_matches("./");
        let Some((rest, cut)) = written.strip_prefix("../").zip(base.rfind(['/', ':'])) else { break };
        (written, separator, base) = (rest, &base[cut..=cut], &base[..cut]);
    }
    format!("{base}{separator}{}", written.trim_end_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_address_is_read_as_git_reads_it() {
        assert_eq!(
            resolve_address("../lib.git", "https://example.com/acme/app.git"),
            "https://example.com/acme/lib.git"
        );
        assert_eq!(resolve_address("../../other/lib", "git@example.com:acme/app.git"), "git@example.com:other/lib");
        assert_eq!(resolve_address("./lib", "/srv/app/"), "/srv/app/lib");
        assert_eq!(resolve_address("https://example.org/lib", "/srv/app"), "https://example.org/lib");
    }
}
