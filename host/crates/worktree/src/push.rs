//! Pushes a session's commit from the clone, which has the operator's credentials.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use copilotd_core::text::one_line;
use copilotd_core::{Fault, FaultOwner, PushRequest, Workspace};

use crate::git::{
    CLONE_TIMEOUT, GitOutput, commit_of, explain_remote_failure, git, git_said, lacks_credentials, local_ref,
    remote_ref,
};
use crate::record::KeepAliveRef;
use crate::repo::SessionRepo;
use crate::{lfs, lock_repository, remotes};

/// Whatever the operator's settings say, only the named ref goes out.
const PUSH: [&str; 5] = ["push", "--porcelain", "--no-follow-tags", "--no-recurse-submodules", "--no-signed"];
/// A ref needs two levels below `refs`.
const UNUSABLE_REF: &str = "refs/copilotd-probe";

impl SessionRepo<'_> {
    pub async fn push(&self, push: &PushRequest) -> Result<()> {
        let (workspace, clone) = (self.workspace, &self.workspace.clone);
        push.refusal(workspace.push_to()).map_or(Ok(()), |reason| Err(anyhow!(reason)))?;
        self.export_commit(Path::new(""), &push.commit, clone).await?;
        self.refuse_unfiltered(&push.commit).await?;
        // The commit is pinned before the push, or the forge could report it as someone else's.
        KeepAliveRef::HEAD.set(workspace, &push.commit).await?;
        lfs::transfer(self, "push", &push.commit).await?;
        let lease = push.replaces.as_ref().map(|seen| format!("--force-with-lease={}:{seen}", push.to));
        let pushing = git(clone, PUSH)
            .args(lease)
            .args([remotes::for_push(workspace).await?, format!("{}:{}", push.commit, push.to)]);
        let pushed = pushing.timeout(CLONE_TIMEOUT).output().await?;
        match pushed.stdout.lines().find_map(|line| line.strip_prefix('!')?.rsplit('\t').next()) {
            Some(why) if why.starts_with("[rejected]") => {
                bail!(
                    "the branch has commits on the server that yours lacks; run `git pull`, and try again. If they are \
                     your own, and you have replaced them, run `git push --force-with-lease`"
                )
            }
            Some(_) if pushed.stderr.to_lowercase().contains("permission denied") => Err(FaultOwner::Repository
                .fault(format!("git's account may not push; give it write access ({pushed})"))
                .into()),
            Some(why) => bail!("the server refused the push: {why} {}", one_line(&pushed.stderr, 1000)),
            None if pushed.code != Some(0) => Err(explain_remote_failure(pushed.into()).into()),
            None => {
                let (_lock, tracking) =
                    (lock_repository(clone).await, remote_ref(workspace.push_to().unwrap_or_default()));
                git(clone, ["update-ref", &tracking, &push.commit]).run().await
            }
        }
    }

    /// For the agent, if the clone has a filter that cannot run in the sandbox, as git-crypt's.
    pub fn filter_note(&self) -> Option<String> {
        let names = self.filter_names().join(", ");
        (!names.is_empty()).then(|| {
            format!("Files with the git filter {names} are here as they are stored, perhaps encrypted. Do not add or change any.")
        })
    }

    fn filter_names(&self) -> Vec<&str> {
        self.settings
            .required_filters()
            .filter_map(|key| key.strip_prefix("filter.")?.strip_suffix(".required"))
            .collect()
    }

    /// A file that has not been through its filter would be published as it is, which for a secret is for good.
    async fn refuse_unfiltered(&self, commit: &str) -> Result<()> {
        let (clone, names) = (&self.workspace.clone, self.filter_names());
        if names.is_empty() {
            return Ok(());
        }
        let log =
            ["log", "--format=", "--name-only", "-z", "--no-renames", "--diff-filter=d", commit, "--not", "--remotes"];
        let changed = git(clone, log).text().await?;
        let found = git(clone, ["check-attr", "-z", "--stdin", "filter"]).input(changed).text().await?;
        let fields: Vec<&str> = found.split('\0').collect();
        match fields.chunks_exact(3).find(|entry| names.contains(&entry[2])) {
            Some([path, _, filter]) => bail!(
                "{} needs the filter {filter}, which cannot run here; take it out of your commits",
                one_line(path, 200)
            ),
            _ => Ok(()),
        }
    }
}

/// Tries a push without making it, since a public repository can be fetched without the credentials that a push needs.
pub async fn check(workspace: &Workspace, commit: &str) -> Result<(), Fault> {
    let tried = dry_run(&workspace.clone, &remotes::for_push(workspace).await?, commit).await;
    tried.map_err(|error| {
        if lacks_credentials(&error) { may_not_push(workspace, error) } else { explain_remote_failure(error) }
    })
}

fn may_not_push(workspace: &Workspace, error: anyhow::Error) -> Fault {
    let fault = explain_remote_failure(error);
    let advice =
        if workspace.own_fork.is_none() { ". An account that may only read needs `pullRequest.fork`" } else { "" };
    Fault { detail: fault.detail + advice, ..fault }
}

pub async fn dry_run(clone: &Path, remote: &str, commit: &str) -> Result<()> {
    git(clone, PUSH).args(["--dry-run", remote, &format!("{commit}:refs/heads/copilotd/push-check")]).run().await
}

/// Fails if a rule of the server forbids the branch. A dry run never reaches those rules, so this is a real push, made
/// atomic with a ref that git refuses after its hooks have run. Nothing is created.
pub async fn check_branch(workspace: &Workspace, branch: &str) -> Result<(), Fault> {
    let (clone, base) = (&workspace.clone, workspace.base().unwrap_or("HEAD"));
    let Some(commit) = commit_of(clone, &remote_ref(base)).await? else { return Ok(()) };
    let remote = remotes::for_push(workspace).await?;
    let probe = async |branch: Option<&str>| {
        let names = branch.map(local_ref).into_iter().chain([UNUSABLE_REF.into()]);
        let refspecs = names.map(|name| format!("{commit}:{name}"));
        let pushing = || git(clone, PUSH).args(["--atomic", &remote]).args(refspecs.clone());
        // A launch waits for this, and logging in at once saves a round trip. That needs a password, though.
        let pushed = pushing().settings(["http.proactiveAuth=basic"]).output().await?;
        if pushed.stdout.is_empty() { pushing().output().await } else { Ok(pushed) }
    };
    let is_declined = |pushed: &GitOutput| pushed.stdout.contains("declined");
    match probe(Some(branch)).await {
        // A server that declines the other ref by itself has said nothing about the branch.
        Ok(pushed) if is_declined(&pushed) && !probe(None).await.is_ok_and(|other| is_declined(&other)) => {
            let why = one_line(&pushed.stderr, 500);
            Err(FaultOwner::Repository
                .fault(format!("the server forbids the branch `{branch}`; let git's account create it ({why})")))
        }
        Ok(pushed) => match anyhow::Error::from(pushed) {
            // Gitea lets a reader begin a push, and refuses it only in its hook.
            error if lacks_credentials(&error) || git_said(&error, "permission denied") => {
                Err(may_not_push(workspace, error))
            }
            _ => Ok(()),
        },
        Err(_) => Ok(()),
    }
}
