//! Finds a repository's clone under `repoHome`, or makes one there.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::git::{
    CLONE_TIMEOUT, GitCommand, commit_of, explain_remote_failure, git, git_said, lacks_credentials, local_ref,
};
use crate::naming::{WORKTREES_SUFFIX, clone_of, worktrees_folder};
use crate::{GitWorktrees, push, temp_folder_beside};
use anyhow::{Context, Result, anyhow, bail, ensure};
use copilotd_core::ports::Repository;
use copilotd_core::{Fault, Workspace};
use url::Url;

const SSH_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(20);

/// Where a remote URL points.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteUrl {
    pub host: String,
    /// The repository's path, without slashes around it or `.git` after it.
    pub path: String,
}

/// The clone that a folder belongs to, and where its `origin` points.
pub struct EnclosingClone {
    pub clone: PathBuf,
    pub origin: Option<RemoteUrl>,
    /// If `origin` is an HTTP address, that address without its login and its last two parts.
    pub web_server: Option<String>,
}

impl RemoteUrl {
    /// A name without a dot may be an SSH alias for any host.
    pub fn may_be_on(&self, host: &str) -> bool {
        let host = host.to_lowercase();
        self.host == host || self.host.ends_with(&format!(".{host}")) || !self.host.contains('.')
    }

    pub(crate) fn parse(url: &str) -> Option<Self> {
        let from_scp_form = || url.split_once(':').map(|(host, path)| format!("ssh://{host}/{path}"));
        let url = Url::parse(&if url.contains("://") { url.into() } else { from_scp_form()? }).ok()?;
        let path = url.path().trim_matches('/').trim_end_matches(".git");
        Some(Self { host: url.host_str()?.to_lowercase(), path: path.into() })
    }
}

/// The clone that `folder` is in, or that its worktree belongs to.
pub async fn enclosing_clone(folder: &Path) -> Option<EnclosingClone> {
    // Git must not open a session's repository, so such a repository's clone is known by its path alone.
    let folder =
        &folder.ancestors().filter_map(clone_of).filter(|clone| is_clone(clone)).last().unwrap_or(folder.into());
    let listing = git(folder, ["worktree", "list", "--porcelain", "-z"]).text().await.ok()?;
    let clone = PathBuf::from(listing.split('\0').next()?.strip_prefix("worktree ")?);
    let address = git(&clone, ["config", "remote.origin.url"]).text().await.unwrap_or_default();
    Some(EnclosingClone { origin: RemoteUrl::parse(&address), web_server: web_server(&address), clone })
}

fn web_server(address: &str) -> Option<String> {
    let url = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    let prefix = url.path().trim_end_matches('/').rsplitn(3, '/').nth(2)?;
    Some(format!("{}{prefix}", url.origin().ascii_serialization()))
}

async fn origin_of(clone: &Path) -> Option<RemoteUrl> {
    RemoteUrl::parse(&git(clone, ["config", "remote.origin.url"]).text().await.ok()?)
}

/// Where the operator's SSH config sends a name such as `github.com-work`. Asking makes no connection.
pub(crate) async fn behind_alias(clone: &Path, origin: &RemoteUrl) -> Option<RemoteUrl> {
    let configured = git(clone, ["config", "core.sshCommand"]).answer().await.ok()?;
    let command = std::env::var("GIT_SSH_COMMAND").ok().or(configured).unwrap_or("ssh".into());
    let words = shlex::split(&command)?;
    let asking = GitCommand::helper(words.first()?, clone).args(&words[1..]).args(["-G", "--", &origin.host]);
    let host =
        asking.text().await.ok()?.lines().find_map(|line| line.strip_prefix("hostname ").map(str::to_lowercase))?;
    Some(RemoteUrl { host, ..origin.clone() })
}

impl GitWorktrees {
    pub(crate) async fn find_again(
        &self,
        known: &Workspace,
        repo: &str,
        repository: &Repository,
    ) -> Result<Option<Workspace>> {
        if is_clone(&known.clone) && real_path(&known.clone)? == known.clone {
            let address = git(&known.clone, ["config", "remote.origin.url"]).answer().await;
            let address = address.map_err(|error| match git_said(&error, "fatal: ") {
                true => error.context(damaged(&known.clone)),
                false => error,
            })?;
            let wanted = repository.clone_url.as_deref().and_then(RemoteUrl::parse);
            let origin = address.as_deref().and_then(RemoteUrl::parse).filter(|_| wanted.is_some());
            if origin.is_none_or(|it| is_origin_of(&RemoteUrl { host: String::new(), ..it }, repo, wanted.as_ref())) {
                return Ok(None);
            }
        }
        let Some(clone) = self.find(repo, repository).await? else {
            let path = known.clone.display();
            ensure!(
                !is_clone(&known.clone),
                "{path} is no longer a clone of {repo}; move it away, or put its `origin` right"
            );
            return Ok(None);
        };
        let beside = worktrees_folder(&clone).join(known.folder_name());
        let path = if known.path.exists() && !beside.exists() { real_path(&known.path)? } else { beside };
        Ok(Some(Workspace { clone, path, ..known.clone() }).filter(|found| found != known))
    }

    pub(crate) async fn find_or_make(&self, repo: &str, repository: &Repository) -> Result<PathBuf, Fault> {
        if let Some(clone) = self.find(repo, repository).await? {
            return Ok(clone);
        }
        let nested = self.repo_home.join(repo);
        let (path, advice) = (nested.display(), "put the clone there, set `repoHome`, or give the rule a `codeHost`");
        let url = repository.clone_url.as_ref().with_context(|| format!("{path} is not a git repository; {advice}"))?;
        if nested.exists() {
            return Err(anyhow!("{path} is in the way: it is not a clone of {repo}. Move it, or set `repoHome`").into());
        }
        if !self.may_download {
            return Err(anyhow!("{repo} has no clone yet, and a dry run makes none").into());
        }
        clone(url, &nested).await?;
        Ok(real_path(&nested)?)
    }

    /// The repository's clone, without making one.
    pub async fn find(&self, repo: &str, repository: &Repository) -> Result<Option<PathBuf>> {
        let is_plain = Path::new(repo).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(is_plain, "`{repo}` cannot be the name of a repository");
        let nested = self.repo_home.join(repo);
        let Some(url) = &repository.clone_url else { return is_clone(&nested).then(|| real_path(&nested)).transpose() };
        self.search(repo, RemoteUrl::parse(url).as_ref()).await
    }

    /// Where the clone is or will be made, as far as that can be told without asking its source.
    pub async fn likely_clone(&self, repo: &str) -> PathBuf {
        self.search(repo, None).await.ok().flatten().unwrap_or_else(|| {
            let nested = self.repo_home.join(repo);
            let real = |known: &Path| Some(dunce::canonicalize(known).ok()?.join(nested.strip_prefix(known).ok()?));
            nested.ancestors().find_map(real).map_or(nested.clone(), |path| path.components().collect())
        })
    }

    /// Looks for a clone of `repo`, in the likely folders first. With no `wanted`, a clone from any host will do.
    async fn search(&self, repo: &str, wanted: Option<&RemoteUrl>) -> Result<Option<PathBuf>> {
        let home = &self.repo_home;
        let flat = home.join(repo.rsplit('/').next().unwrap_or(repo));
        let likely = self.preferred.clone().into_iter().chain([flat, home.join(repo)]);
        for candidate in likely.chain(two_levels_of(home)).filter(|candidate| is_clone(candidate)) {
            let Some(origin) = origin_of(&candidate).await else { continue };
            let has_name = || is_origin_of(&RemoteUrl { host: String::new(), ..origin.clone() }, repo, wanted);
            if is_origin_of(&origin, repo, wanted)
                || (has_name()
                    && behind_alias(&candidate, &origin).await.is_some_and(|it| is_origin_of(&it, repo, wanted)))
            {
                return real_path(&candidate).map(Some);
            }
        }
        Ok(None)
    }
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
fn is_origin_of(origin: &RemoteUrl, repo: &str, wanted: Option<&RemoteUrl>) -> bool {
    let mut names = wanted.map(|wanted| wanted.path.as_str()).into_iter().chain([repo]);
    let is_same_host = wanted.is_none_or(|wanted| origin.may_be_on(&wanted.host));
    is_same_host && names.any(|name| origin.path.eq_ignore_ascii_case(name))
}

pub fn is_clone(folder: &Path) -> bool {
    // Without its `HEAD`, git would pass over the folder and use any repository around it.
    folder.join(".git").is_file() || folder.join(".git/HEAD").exists()
}

pub fn damaged(clone: &Path) -> String {
    format!(
        "the clone {} is damaged; repair it. If it is from a server, moving it away has a new one made",
        clone.display()
    )
}

fn real_path(path: &Path) -> Result<PathBuf> {
    dunce::canonicalize(path).with_context(|| path.display().to_string())
}

fn two_levels_of(home: &Path) -> Vec<PathBuf> {
    fn children(folder: &Path) -> Vec<PathBuf> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        let is_candidate = |name: &str| !name.starts_with('.') && !name.ends_with(WORKTREES_SUFFIX);
        let entries = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_candidate));
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.sort();
        paths
    }
    children(home).into_iter().flat_map(|child| if is_clone(&child) { vec![child] } else { children(&child) }).collect()
}

/// Clones beside the target and renames, so that a crash leaves no half-made clone to be found later.
async fn clone(url: &str, target: &Path) -> Result<(), Fault> {
    let unwritable = || format!("{} cannot be created", target.display());
    let scratch = temp_folder_beside(target, ".cloning-").with_context(unwritable)?;
    let draft = scratch.path().join("clone");
    let clone_from = |url: &str| {
        git(scratch.path(), ["clone", "--quiet", "--origin", "origin", "--", url, "clone"]).timeout(CLONE_TIMEOUT).run()
    };
    let cloned = clone_from(url).await;
    // A source gives one address, and the operator may have access only by SSH.
    let is_refused = match &cloned {
        Ok(()) => push::dry_run(&draft, "origin", "HEAD").await.is_err_and(|error| lacks_credentials(&error)),
        Err(error) => lacks_credentials(error),
    };
    let by_ssh = RemoteUrl::parse(url).filter(|_| is_refused).map(|it| format!("git@{}:{}.git", it.host, it.path));
    match by_ssh {
        Some(by_ssh)
            if git(scratch.path(), ["ls-remote", "--", &by_ssh, "HEAD"]).timeout(SSH_TIMEOUT).run().await.is_ok() =>
        {
            match cloned {
                Ok(()) => git(&draft, ["remote", "set-url", "origin", &by_ssh]).run().await,
                Err(_) => clone_from(&by_ssh).await,
            }
        }
        _ => cloned,
    }
    .map_err(explain_remote_failure)?;
    Ok(fs::rename(draft, target).with_context(unwritable)?)
}

/// `known`, or else a guess at the clone's default branch. The checked-out branch comes last: it is often a side
/// branch.
pub async fn branch_or_default(clone: &Path, known: Option<&String>) -> Result<String> {
    if let Some(known) = known {
        return Ok(known.clone());
    }
    let target_of = async |name| git(clone, ["symbolic-ref", "--quiet", "--short", name]).answer().await;
    let upstream = target_of("refs/remotes/origin/HEAD").await?;
    let upstream = upstream.as_deref().and_then(|name| name.strip_prefix("origin/"));
    let current = target_of("HEAD").await?;
    for name in upstream.into_iter().chain(["main", "master", "trunk"]).chain(current.as_deref()) {
        if commit_of(clone, &local_ref(name)).await?.is_some() {
            return Ok(name.into());
        }
    }
    bail!("{} has no commits yet; make a first commit", clone.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_remote_names_the_same_repository() {
        let wanted = RemoteUrl::parse("https://github.com/acme/app.git");
        let matches =
            |url| RemoteUrl::parse(url).is_some_and(|origin| is_origin_of(&origin, "acme/app", wanted.as_ref()));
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
