//! Finds a repository's clone under `repoHome`, or makes one there.

use std::fs;
use std::path::{Component, Path, PathBuf};

use copilotd_core::ports::{Repository, Setback};
use url::Url;

use crate::Result;
use crate::git::{CLONE_TIMEOUT, commit_of, explain_remote_failure, git, local_ref};
use crate::place::{WORKTREES_SUFFIX, clone_of};

/// Where a remote URL points.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    pub host: String,
    /// Without slashes around it or `.git` after it.
    pub path: String,
}

pub struct Checkout {
    pub clone: PathBuf,
    pub origin: Option<Remote>,
}

impl Remote {
    /// A name without a dot may be an SSH alias for any host.
    pub fn may_be_on(&self, host: &str) -> bool {
        let host = host.to_lowercase();
        self.host == host || self.host.ends_with(&format!(".{host}")) || !self.host.contains('.')
    }

    fn parse(url: &str) -> Option<Remote> {
        let url = match url.contains("://") {
            true => Url::parse(url),
            false => {
                Url::parse(&format!("ssh://{}", url.split_once(':').map(|(host, path)| format!("{host}/{path}"))?))
            }
        };
        let url = url.ok()?;
        let path = url.path().trim_matches('/').trim_end_matches(".git");
        Some(Remote { host: url.host_str()?.to_lowercase(), path: path.into() })
    }
}

/// The clone that `folder` is in, or that its worktree belongs to.
pub async fn enclosing_checkout(folder: &Path) -> Option<Checkout> {
    // Git must not open a session's repository, so that is known by where it is.
    let folder =
        &folder.ancestors().filter_map(clone_of).filter(|clone| is_clone(clone)).last().unwrap_or(folder.into());
    let listing = git(folder, ["worktree", "list", "--porcelain", "-z"]).text().await.ok()?;
    let clone = PathBuf::from(listing.split('\0').next()?.strip_prefix("worktree ")?);
    Some(Checkout { origin: origin_of(&clone).await, clone })
}

async fn origin_of(clone: &Path) -> Option<Remote> {
    Remote::parse(&git(clone, ["config", "remote.origin.url"]).text().await.ok()?)
}

pub async fn find_or_make(
    home: &Path,
    preferred: Option<&Path>,
    repo: &str,
    found: &Repository,
) -> Result<PathBuf, Setback> {
    if let Some(clone) = find(home, preferred, repo, found).await? {
        return Ok(clone);
    }
    let nested = home.join(repo);
    let missing = || {
        format!(
            "{} is not a git repository; put the clone there, set `repoHome`, or give the rule a `codeHost`",
            nested.display()
        )
    };
    let url = found.clone_url.as_ref().ok_or_else(missing)?;
    if nested.exists() {
        let advice = "Move it, or set `repoHome`";
        return Err(format!("{} is in the way: it is not a clone of {repo}. {advice}", nested.display()).into());
    }
    clone(url, &nested).await?;
    Ok(real_path(&nested)?)
}

pub async fn find(home: &Path, preferred: Option<&Path>, repo: &str, found: &Repository) -> Result<Option<PathBuf>> {
    if !Path::new(repo).components().all(|part| matches!(part, Component::Normal(_))) {
        return Err(format!("`{repo}` cannot be the name of a repository"));
    }
    let nested = home.join(repo);
    let Some(url) = &found.clone_url else { return is_clone(&nested).then(|| real_path(&nested)).transpose() };
    search(home, preferred, repo, Remote::parse(url).as_ref()).await
}

/// With no `wanted`, a clone from any host will do.
pub async fn search(
    home: &Path,
    preferred: Option<&Path>,
    repo: &str,
    wanted: Option<&Remote>,
) -> Result<Option<PathBuf>> {
    let flat = home.join(repo.rsplit('/').next().unwrap_or(repo));
    let likely = preferred.map(PathBuf::from).into_iter().chain([flat, home.join(repo)]);
    for candidate in likely.chain(two_levels_of(home)).filter(|candidate| is_clone(candidate)) {
        if origin_of(&candidate).await.is_some_and(|origin| is_origin_of(&origin, repo, wanted)) {
            return real_path(&candidate).map(Some);
        }
    }
    Ok(None)
}

/// The repositories that have a clone under `home`.
pub async fn cloned_under(home: &Path) -> Vec<String> {
    let mut repos = Vec::new();
    for clone in two_levels_of(home).iter().filter(|folder| is_clone(folder)) {
        repos.extend(origin_of(clone).await.map(|origin| origin.path));
    }
    repos
}

/// A renamed repository goes by both names.
fn is_origin_of(origin: &Remote, repo: &str, wanted: Option<&Remote>) -> bool {
    let mut names = wanted.map(|wanted| wanted.path.as_str()).into_iter().chain([repo]);
    let is_same_host = wanted.is_none_or(|wanted| origin.may_be_on(&wanted.host));
    is_same_host && names.any(|name| origin.path.eq_ignore_ascii_case(name))
}

fn is_clone(folder: &Path) -> bool {
    folder.join(".git").exists()
}

fn real_path(path: &Path) -> Result<PathBuf> {
    dunce::canonicalize(path).map_err(|error| format!("{}: {error}", path.display()))
}

fn two_levels_of(home: &Path) -> Vec<PathBuf> {
    fn children(folder: &Path) -> Vec<PathBuf> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let is_candidate = |name: &str| !name.starts_with('.') && !name.ends_with(WORKTREES_SUFFIX);
        let mut paths: Vec<_> = entries
            .filter(|entry| entry.file_name().to_str().is_some_and(is_candidate))
            .map(|entry| entry.path())
            .collect();
        paths.sort();
        paths
    }
    children(home).into_iter().flat_map(|child| if is_clone(&child) { vec![child] } else { children(&child) }).collect()
}

/// Clones beside the target and renames, so that a crash leaves no half-made clone to be found later.
async fn clone(url: &str, target: &Path) -> Result<(), Setback> {
    let unwritable = |error| format!("{} cannot be created: {error}", target.display());
    let parent = target.parent().unwrap_or(target);
    fs::create_dir_all(parent).map_err(unwritable)?;
    let scratch = tempfile::Builder::new().prefix(".cloning-").tempdir_in(parent).map_err(unwritable)?;
    let cloning = git(scratch.path(), ["clone", "--quiet", "--origin", "origin", "--", url, "clone"]);
    cloning.timeout(CLONE_TIMEOUT).run().await.map_err(explain_remote_failure)?;
    Ok(fs::rename(scratch.path().join("clone"), target).map_err(unwritable)?)
}

/// For a repository with no forge to ask. The branch that is checked out comes last, as it is often a side branch.
pub async fn default_branch(clone: &Path) -> Result<String> {
    let target_of = async |name| git(clone, ["symbolic-ref", "--quiet", "--short", name]).answer().await;
    let upstream = target_of("refs/remotes/origin/HEAD").await?;
    let upstream = upstream.as_deref().and_then(|name| name.strip_prefix("origin/"));
    let current = target_of("HEAD").await?;
    for name in upstream.into_iter().chain(["main", "master", "trunk"]).chain(current.as_deref()) {
        if commit_of(clone, &local_ref(name)).await?.is_some() {
            return Ok(name.into());
        }
    }
    Err(format!("{} has no commits yet; make a first commit", clone.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_remote_names_the_same_repository() {
        let wanted = Remote::parse("https://github.com/acme/app.git");
        let matches = |url| Remote::parse(url).is_some_and(|origin| is_origin_of(&origin, "acme/app", wanted.as_ref()));
        for url in [
            "git@github.com:acme/app.git",
            "https://user@GitHub.com/Acme/App/",
            "ssh://git@ssh.github.com:443/acme/app",
            "work-alias:acme/app",
        ] {
            assert!(matches(url), "{url}");
        }
        for url in ["https://git.example.com/acme/app", "git@github.com:fork/app.git", "/srv/acme/app"] {
            assert!(!matches(url), "{url}");
        }
    }
}
