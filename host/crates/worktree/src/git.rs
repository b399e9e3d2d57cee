//! Runs git with no terminal, no hooks and a time limit.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use copilotd_core::ports::Setback;
use copilotd_core::text::one_line;
use copilotd_system::{Group, end_group, spawn_group};
use tokio::io::AsyncReadExt;
use tokio::process::Command;

use crate::Result;

/// For `git merge-tree --write-tree`.
const OLDEST_VERSION: (u32, u32) = (2, 38);
const USUAL_TIMEOUT: Duration = Duration::from_secs(5 * 60);
pub const CLONE_TIMEOUT: Duration = Duration::from_secs(60 * 60);

pub struct Git {
    command: Command,
    subcommand: String,
    timeout: Duration,
}

pub fn git<S: AsRef<OsStr>>(folder: &Path, args: impl IntoIterator<Item = S>) -> Git {
    let mut args = args.into_iter().peekable();
    let subcommand = args.peek().map(|first| first.as_ref().display().to_string()).unwrap_or_default();
    let mut command = Command::new("git");
    command.arg("-C").arg(folder);
    for setting in [
        "core.hooksPath=/dev/null",
        "core.fsmonitor=false",
        "gc.auto=0",
        "maintenance.auto=false",
        "core.logAllRefUpdates=true",
    ] {
        command.args(["-c", setting]);
    }
    command.args(args).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GCM_INTERACTIVE", "never"), ("SSH_ASKPASS_REQUIRE", "never")]);
    command.envs([("GIT_EDITOR", "true"), ("GIT_OPTIONAL_LOCKS", "0"), ("LC_ALL", "C")]);
    // The first three would redirect git if the daemon was started from a hook; the last lets gpg find a terminal.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GPG_TTY"] {
        command.env_remove(variable);
    }
    Git { command, subcommand, timeout: USUAL_TIMEOUT }
}

impl Git {
    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Git {
        self.command.arg(arg);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Git {
        self.command.env(name, value);
        self
    }

    pub fn timeout(self, timeout: Duration) -> Git {
        Git { timeout, ..self }
    }

    /// What it printed, without the final newline.
    pub async fn text(self) -> Result<String> {
        let subcommand = self.subcommand.clone();
        let output = self.output().await?;
        if output.status.success() { Ok(stdout(&output)) } else { Err(failure(&subcommand, &output)) }
    }

    pub async fn run(self) -> Result<()> {
        self.text().await.map(drop)
    }

    /// For commands whose exit code 1 means "no".
    pub async fn answer(self) -> Result<Option<String>> {
        self.verdict().await.map(|(is_yes, printed)| is_yes.then_some(printed))
    }

    /// Likewise, with what it printed in either case.
    pub async fn verdict(self) -> Result<(bool, String)> {
        let subcommand = self.subcommand.clone();
        let output = self.output().await?;
        match output.status.code() {
            Some(0 | 1) => Ok((output.status.success(), stdout(&output))),
            _ => Err(failure(&subcommand, &output)),
        }
    }

    async fn output(self) -> Result<Output> {
        let child = spawn_group(self.command).map_err(|error| format!("git could not be run: {error}; install it"))?;
        let mut running = Running(Some(child));
        match tokio::time::timeout(self.timeout, running.finish()).await {
            Ok(output) => output.map_err(|error| format!("`git {}` failed: {error}", self.subcommand)),
            Err(_) => Err(format!("`git {}` did not finish within {} s", self.subcommand, self.timeout.as_secs())),
        }
    }
}

/// Stops git and its helpers if dropped early. Except on Windows, they get the chance to remove their lock files.
struct Running(Option<Group>);

impl Running {
    async fn finish(&mut self) -> std::io::Result<Output> {
        let child = self.0.as_mut().ok_or(std::io::ErrorKind::NotFound)?;
        let (mut out, mut err) =
            child.stdout().take().zip(child.stderr().take()).ok_or(std::io::ErrorKind::BrokenPipe)?;
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        tokio::try_join!(out.read_to_end(&mut stdout), err.read_to_end(&mut stderr))?;
        let status = child.inner_mut().wait().await?;
        self.0 = None;
        Ok(Output { status, stdout, stderr })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.as_mut().map(end_group);
    }
}

fn stdout(output: &Output) -> String {
    String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned()
}

fn failure(subcommand: &str, output: &Output) -> String {
    format!("`git {subcommand}` failed: {}", one_line(&String::from_utf8_lossy(&output.stderr), 500))
}

/// Returns its version.
pub async fn check_git() -> Result<String> {
    let said = git(Path::new("."), ["version"]).text().await?;
    let mut numbers = said.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
    match numbers.next().zip(numbers.next()) {
        Some(version) if version < OLDEST_VERSION => {
            Err(format!("{said} is too old; install {}.{} or later", OLDEST_VERSION.0, OLDEST_VERSION.1))
        }
        _ => Ok(said.trim_start_matches("git version ").into()),
    }
}

/// Returns whom commits in `folder` would be by.
pub async fn check_identity(folder: &Path) -> Result<String> {
    let advice = "git has no identity to commit with; set `user.name` and `user.email` with `git config --global`";
    let identity = git(folder, ["var", "GIT_AUTHOR_IDENT"]).text().await;
    let identity =
        identity.map_err(|failure| if failure.contains("identity unknown") { advice.into() } else { failure })?;
    Ok(identity.split_inclusive('>').next().unwrap_or_default().into())
}

/// The commit that `revision` names, if any.
pub async fn commit_of(folder: &Path, revision: &str) -> Result<Option<String>> {
    git(folder, ["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
        .answer()
        .await
}

pub async fn is_ancestor(folder: &Path, ancestor: &str, descendant: &str) -> Result<bool> {
    Ok(git(folder, ["merge-base", "--is-ancestor", ancestor, descendant]).answer().await?.is_some())
}

/// A path that `git rev-parse` knows, such as `--git-common-dir`.
pub async fn path_of(folder: &Path, option: &str) -> Result<PathBuf> {
    git(folder, ["rev-parse", "--path-format=absolute", option]).text().await.map(PathBuf::from)
}

/// For this worktree alone. The clone must have `extensions.worktreeConfig`.
pub async fn set_in_worktree(worktree: &Path, key: &str, value: &str) -> Result<()> {
    git(worktree, ["config", "--worktree", "--replace-all", key, value]).run().await
}

pub fn local_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

pub fn remote_ref(branch: &str) -> String {
    format!("refs/remotes/origin/{branch}")
}

/// Adds the likely next step to a failure that involved the remote.
pub fn explain_remote_failure(failure: String) -> Setback {
    let signs = ["terminal prompts disabled", "Authentication failed", "Permission denied", "error: 403"];
    Setback::Remote(if signs.iter().any(|sign| failure.contains(sign)) {
        format!(
            "git has no working credentials for the repository; set up a credential helper (for GitHub, `gh auth setup-git`) or an SSH key ({failure})"
        )
    } else {
        failure
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_fetch_that_never_returns_times_out() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("git://{}/app", silent.local_addr().unwrap());
        let listing = git(Path::new("."), ["ls-remote", &url]).timeout(Duration::from_millis(200));
        assert!(listing.run().await.unwrap_err().contains("`git ls-remote` did not finish"));
    }
}
