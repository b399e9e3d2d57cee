//! Which server has which branch. With a fork of its own, a session's branch is there and all else is on `origin`. The
//! clone and the agent know that branch as `origin/NAME` all the same.

use anyhow::Result;
use copilotd_core::{Fault, Fork, Workspace};

use crate::clones::RemoteUrl;
use crate::fetch::fetch_refspecs;
use crate::git::{git, git_fetch, local_ref};

const ORIGIN: &str = "origin";

/// The remote or the address that the session's branch is pushed to.
pub async fn for_push(workspace: &Workspace) -> Result<String> {
    let Some(fork) = &workspace.own_fork else { return Ok(ORIGIN.into()) };
    Ok(address_of(fork, &git(&workspace.clone, ["config", "remote.origin.url"]).text().await?))
}

/// The operator may have access only by SSH, or through an alias, so the fork is reached as `origin` is.
fn address_of(fork: &Fork, origin: &str) -> String {
    let by_ssh = RemoteUrl::parse(origin).filter(|_| !origin.starts_with("http"));
    let server = by_ssh.and_then(|url| Some(&origin[..origin.rfind(&url.path)?]));
    server.map_or(fork.clone_url.clone(), |server| format!("{server}{}.git", fork.repo))
}

/// The session's branch in full, if it is in a fork.
pub fn in_fork(workspace: &Workspace) -> Option<String> {
    workspace.own_fork.as_ref().and(workspace.push_to()).map(local_ref)
}

/// Runs `git ls-remote` with `options`, for the refs in `names` or else for all.
pub async fn list(workspace: &Workspace, options: &[&str], names: &[&str]) -> Result<String> {
    let listing = git(&workspace.clone, ["ls-remote"]).args(options).arg(ORIGIN).args(names).text();
    let Some(own) = in_fork(workspace) else { return listing.await };
    let of_fork = async { git(&workspace.clone, ["ls-remote", &for_push(workspace).await?, &own]).text().await };
    let ((of_origin, of_fork), ending) = (tokio::try_join!(listing, of_fork)?, format!("\t{own}"));
    Ok(Vec::from_iter(of_origin.lines().filter(|line| !line.ends_with(&ending)).chain(of_fork.lines())).join("\n"))
}

/// Fetches each ref on the server into its ref in the clone.
pub async fn fetch(workspace: &Workspace, refs: impl IntoIterator<Item = (String, String)>) -> Result<(), Fault> {
    let (own, mut of_origin) = (in_fork(workspace), Vec::new());
    for (theirs, ours) in refs {
        let refspec = format!("+{theirs}:{ours}");
        match own == Some(theirs) {
            true => git_fetch(&workspace.clone).args([for_push(workspace).await?, refspec]).run_remote().await?,
            false => of_origin.push(refspec),
        }
    }
    if of_origin.is_empty() { Ok(()) } else { fetch_refspecs(&workspace.clone, of_origin).await }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fork_is_reached_as_origin_is_but_never_with_its_password() {
        let fork = Fork { repo: "bot/app-1".into(), clone_url: "https://forge.test/x/bot/app-1.git".into() };
        for (origin, wanted) in [
            ("git@work:acme/app.git", "git@work:bot/app-1.git"),
            ("ssh://git@forge.test:2222/acme/app", "ssh://git@forge.test:2222/bot/app-1.git"),
            ("https://me:canary@forge.test/x/acme/app.git", &fork.clone_url),
        ] {
            assert_eq!(address_of(&fork, origin), wanted);
        }
    }
}
