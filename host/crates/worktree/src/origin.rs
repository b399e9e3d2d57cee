//! Serves `git fetch` in a sandbox. The clone talks to the server, and the worktree then borrows the objects.

use anyhow::{Result, bail};
use copilotd_core::Workspace;

use crate::git::{CLONE_TIMEOUT, git, git_fetch, local_ref, remote_ref};
use crate::repo::checked_id;
use crate::settings::GitSettings;
use crate::{fetch, lock_repository};

/// The server's branches and tags, one `ID NAME` on each line. Strangers' pull requests are not among them.
///
/// For a push only the session's branch is listed, or git would itself refuse another, with a misleading reason.
pub async fn list_origin(workspace: &Workspace, is_for_push: bool) -> Result<String> {
    let listing = git(&workspace.clone, ["ls-remote", "--heads", "--tags", "origin"]).text().await?;
    let own = format!("\t{}", local_ref(workspace.push_to().unwrap_or_default()));
    let wanted = listing.lines().filter(|line| !is_for_push || line.ends_with(&own));
    Ok(wanted.map(|line| line.replace('\t', " ") + "\n").collect())
}

/// Each of `names` is a branch or a tag in full, or in a partial clone the id of an object that it lacks.
pub async fn fetch_from_origin(workspace: &Workspace, names: &[String]) -> Result<()> {
    let (clone, mut refspecs, mut objects) = (&workspace.clone, String::new(), String::new());
    for name in names {
        let is_plain = !name.contains([':', '*', '^']) && !name.contains(char::is_whitespace);
        match name.strip_prefix("refs/heads/") {
            Some(branch) if is_plain => refspecs += &format!("+{name}:{}\n", remote_ref(branch)),
            None if is_plain && name.starts_with("refs/tags/") => refspecs += &format!("{name}:{name}\n"),
            None if checked_id(name).is_ok() && GitSettings::of(clone).await?.is_on("remote.origin.promisor") => {
                objects += &format!("{name}\n");
            }
            _ => bail!("only the branches and tags of `origin` can be fetched"),
        }
    }
    let _lock = lock_repository(clone).await;
    if !refspecs.is_empty() {
        let fetching = git_fetch(clone).args(["--no-write-fetch-head", "--stdin", "origin"]);
        fetching.input(refspecs).timeout(CLONE_TIMEOUT).run().await?;
    }
    Ok(fetch::objects(clone, objects).await?)
}
