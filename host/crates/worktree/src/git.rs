//! Runs git with no terminal, no hooks and a time limit.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use copilotd_core::ports::Setback;
use copilotd_core::text::one_line;
use copilotd_system::{Group, end_group, spawn_group};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

use crate::Result;

/// For `git merge-tree --write-tree`.
const OLDEST_VERSION: (u32, u32) = (2, 38);
const USUAL_TIMEOUT: Duration = Duration::from_secs(5 * 60);
pub const CLONE_TIMEOUT: Duration = Duration::from_secs(60 * 60);

/// They keep git from running what a repository names, or from tidying it while others work in it.
const SETTINGS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "core.logAllRefUpdates=true",
];
/// Git in a worktree could be made to print for ever.
const LONGEST_OUTPUT: u64 = 256 << 20;

pub struct Git {
    /// The program and the words before the settings.
    launcher: io::Result<Vec<OsString>>,
    settings: Vec<String>,
    args: Vec<OsString>,
    /// In place of this process's variables.
    only_env: Option<Vec<(OsString, OsString)>>,
    env: Vec<(String, OsString)>,
    folder: Option<PathBuf>,
    input: Option<Vec<u8>>,
    /// For messages.
    name: String,
    timeout: Duration,
}

pub struct Report {
    name: String,
    pub code: Option<i32>,
    /// Without the final newline.
    pub stdout: String,
    pub stderr: String,
}

/// With the operator's rights, so never in a folder that an agent could write.
pub fn git<S: AsRef<OsStr>>(folder: &Path, args: impl IntoIterator<Item = S>) -> Git {
    Git::through(Ok(vec!["git".into()]), folder, args)
}

impl Git {
    /// `launcher` is the words that start git.
    pub fn through<S: AsRef<OsStr>>(
        launcher: io::Result<Vec<OsString>>,
        folder: &Path,
        args: impl IntoIterator<Item = S>,
    ) -> Git {
        let git = Git::helper("git", folder, args);
        Git {
            launcher: launcher.map(|words| [words, vec!["-C".into(), folder.into()]].concat()),
            settings: SETTINGS.map(String::from).into(),
            name: format!("git {}", git.args.first().map(|first| first.to_string_lossy()).unwrap_or_default()),
            folder: None,
            ..git
        }
    }

    /// A program that git itself would run, such as gpg.
    pub fn helper<S: AsRef<OsStr>>(program: &str, folder: &Path, args: impl IntoIterator<Item = S>) -> Git {
        Git {
            launcher: Ok(vec![program.into()]),
            settings: Vec::new(),
            args: args.into_iter().map(|arg| arg.as_ref().into()).collect(),
            only_env: None,
            env: Vec::new(),
            folder: Some(folder.into()),
            input: None,
            name: program.into(),
            timeout: USUAL_TIMEOUT,
        }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Git {
        self.args.push(arg.as_ref().into());
        self
    }

    /// As `key=value`.
    pub fn setting(mut self, setting: &str) -> Git {
        self.settings.push(setting.into());
        self
    }

    /// With the operator's settings alone.
    pub fn plain(self) -> Git {
        Git { settings: Vec::new(), ..self }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Git {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    pub fn only_env(self, variables: Vec<(OsString, OsString)>) -> Git {
        Git { only_env: Some(variables), ..self }
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Git {
        Git { input: Some(input.into()), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Git {
        Git { timeout, ..self }
    }

    /// What it printed, without the final newline.
    pub async fn text(self) -> Result<String> {
        let report = self.report().await?;
        if report.code == Some(0) { Ok(report.stdout) } else { Err(report.failure()) }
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
        let report = self.report().await?;
        match report.code {
            // A sandbox that cannot be set up exits with 1 too, and that must not be taken for an answer.
            Some(1) if report.stderr.starts_with("bwrap: ") => Err(report.failure()),
            Some(code @ (0 | 1)) => Ok((code == 0, report.stdout)),
            _ => Err(report.failure()),
        }
    }

    /// An error means that it could not be run, or did not finish.
    pub async fn report(mut self) -> Result<Report> {
        let (name, timeout, input) = (self.name.clone(), self.timeout, self.input.take());
        let child = self.command(input.is_some()).and_then(spawn_group);
        let mut running = Running(Some(child.map_err(|error| format!("`{name}` could not be run: {error}"))?));
        let late = |_| format!("`{name}` did not finish within {} s", timeout.as_secs());
        let output = tokio::time::timeout(timeout, running.finish(input.unwrap_or_default())).await.map_err(late)?;
        let Output { status, stdout, stderr } = output.map_err(|error| format!("`{name}` failed: {error}"))?;
        let [stdout, stderr] =
            [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).trim_end_matches('\n').into());
        Ok(Report { name, code: status.code(), stdout, stderr })
    }

    fn command(self, has_input: bool) -> io::Result<Command> {
        let launcher = self.launcher?;
        let mut command = Command::new(&launcher[0]);
        command.args(&launcher[1..]).args(self.settings.iter().flat_map(|setting| ["-c", setting])).args(self.args);
        command
            .stdin(if has_input { Stdio::piped() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        if let Some(folder) = self.folder {
            command.current_dir(folder);
        }
        if let Some(variables) = self.only_env {
            command.env_clear().envs(variables);
        }
        command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GCM_INTERACTIVE", "never"), ("SSH_ASKPASS_REQUIRE", "never")]);
        command.envs([("GIT_EDITOR", "true"), ("GIT_OPTIONAL_LOCKS", "0"), ("LC_ALL", "C")]);
        // The first three would redirect git if the daemon was started from a hook; the last lets gpg find a terminal.
        for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GPG_TTY"] {
            command.env_remove(variable);
        }
        command.envs(self.env);
        Ok(command)
    }
}

impl Report {
    pub fn failure(&self) -> String {
        format!("`{}` failed: {}", self.name, one_line(&self.stderr, 500))
    }
}

/// Stops git and its helpers if dropped early. Except on Windows, they get the chance to remove their lock files.
struct Running(Option<Group>);

impl Running {
    async fn finish(&mut self, input: Vec<u8>) -> io::Result<Output> {
        let child = self.0.as_mut().ok_or(io::ErrorKind::NotFound)?;
        let (out, err) = child.stdout().take().zip(child.stderr().take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let stdin = child.stdin().take();
        let writing = async {
            // One that does not read it all says why on its own.
            if let Some(mut stdin) = stdin {
                let _ = stdin.write_all(&input).await;
            }
            Ok(())
        };
        let (stdout, stderr, ()) = tokio::try_join!(read_all(out), read_all(err), writing)?;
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

async fn read_all(stream: impl AsyncRead + Unpin) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = stream.take(LONGEST_OUTPUT).read_to_end(&mut bytes).await?;
    if length as u64 == LONGEST_OUTPUT { Err(io::Error::other("it printed too much")) } else { Ok(bytes) }
}

/// Returns its version.
pub async fn check_git() -> Result<String> {
    let said = git(Path::new("."), ["version"]).text().await.map_err(|failure| format!("{failure}; install git"))?;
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
