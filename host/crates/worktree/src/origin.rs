//! What `git fetch` in a sandbox asks for. The clone talks to the server, and the worktree then borrows the objects.

use copilotd_core::Workspace;

use crate::git::{CLONE_TIMEOUT, git, local_ref, remote_ref};
use crate::repo::checked_id;
use crate::settings::Settings;
use crate::{Result, fetch, turn_in};

/// The server's branches and tags, one `ID NAME` on each line. Strangers' pull requests are not among them.
///
/// For a push it is only the session's own. Git would turn down a push to another by itself, with a misleading reason.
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
            None if checked_id(name).is_ok() && Settings::of(clone).await?.is_on("remote.origin.promisor") => {
                objects += &format!("{name}\n");
            }
            _ => return Err("only the branches and tags of `origin` can be fetched".into()),
        }
    }
    let _turn = turn_in(clone).await;
    if !refspecs.is_empty() {
        let fetching =
            ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--stdin", "origin"];
        git(clone, fetching).input(refspecs).timeout(CLONE_TIMEOUT).run().await?;
    }
    Ok(fetch::objects(clone, objects).await?)
}
