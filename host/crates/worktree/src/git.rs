//! Runs git with no terminal, no hooks and a time limit.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use copilotd_core::text::one_line;
use copilotd_core::{Fault, FaultOwner};
use copilotd_system::{ProcessGroup, end_group, spawn_group};
use scopeguard::ScopeGuard;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;

/// The first version with `git merge-tree --write-tree`.
const MIN_VERSION: (u32, u32) = (2, 38);
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5 * 60);
pub const CLONE_TIMEOUT: Duration = Duration::from_secs(60 * 60);
pub const VERIFY_REVISION: [&str; 4] = ["rev-parse", "--quiet", "--verify", "--end-of-options"];

/// These settings keep git from running what a repository names, or from tidying a repository that others work in.
const SAFE_SETTINGS: [&str; 5] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "core.logAllRefUpdates=true",
];
/// Git in a worktree could be made to print for ever.
const MAX_OUTPUT_BYTES: u64 = 256 << 20;

/// What git prints when it has no working credentials.
const CREDENTIAL_ERRORS: [&str; 4] =
    ["terminal prompts disabled", "Authentication failed", "Permission denied", "error: 403"];

type Variables = Vec<(OsString, OsString)>;

/// A command of git's, or of a program that git itself would run, such as gpg.
pub struct GitCommand {
    /// The program with the arguments that come before the settings, or why its sandbox could not be set up.
    command: io::Result<Command>,
    settings: Vec<String>,
    args: Vec<OsString>,
    input: Option<Vec<u8>>,
    /// The command's name in messages.
    name: String,
    timeout: Duration,
    /// The folder of a git that has the operator's rights, and so may get a login.
    trusted_folder: Option<PathBuf>,
}

/// What a command that ran to its end has printed. As an error, it says that the command failed.
#[derive(Debug, thiserror::Error)]
#[error("`{name}` failed: {}", self.reason())]
pub struct GitOutput {
    name: String,
    pub code: Option<i32>,
    /// Standard output, without the final newline.
    pub stdout: String,
    pub stderr: String,
}

impl GitOutput {
    /// Whether git itself ran, and ended by its own choice. A sandbox reports a signal as 128 plus its number.
    pub fn is_gits_own(&self) -> bool {
        self.code.is_some_and(|code| code <= 129) && !self.stderr.starts_with("bwrap: ")
    }

    fn reason(&self) -> String {
        match self.code {
            _ if !self.stderr.trim().is_empty() => one_line(&self.stderr, 500),
            Some(code) if self.is_gits_own() => format!("it exited with code {code}"),
            _ => "it was killed".into(),
        }
    }
}

/// Runs git with the operator's rights, so `folder` must never be one that an agent could write.
pub fn git<S: AsRef<OsStr>>(folder: &Path, args: impl IntoIterator<Item = S>) -> GitCommand {
    let command = GitCommand::through(Ok(vec!["git".into()]), None, folder);
    GitCommand { trusted_folder: Some(folder.into()), ..command }.args(args)
}

/// A quiet `git fetch` of nothing but what its further arguments name.
pub fn git_fetch(folder: &Path) -> GitCommand {
    git(folder, ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"])
}

impl GitCommand {
    /// `launcher` is the command line that starts git. `environment` replaces this process's variables.
    pub fn through(launcher: io::Result<Vec<OsString>>, environment: Option<Variables>, folder: &Path) -> Self {
        let command = launcher.map(|words| {
            let mut command = unattended(&words[0], environment);
            command.args(&words[1..]).arg("-C").arg(folder);
            command
        });
        Self::new(command, "git".into()).settings(SAFE_SETTINGS)
    }

    /// A program that git itself would run, such as gpg.
    pub fn helper(program: &str, folder: &Path) -> Self {
        let mut command = unattended(program.as_ref(), None);
        command.current_dir(folder);
        Self::new(Ok(command), program.into())
    }

    fn new(command: io::Result<Command>, name: String) -> Self {
        Self {
            command,
            settings: Vec::new(),
            args: Vec::new(),
            input: None,
            name,
            timeout: DEFAULT_TIMEOUT,
            trusted_folder: None,
        }
    }

    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    pub fn args<S: AsRef<OsStr>>(mut self, args: impl IntoIterator<Item = S>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().into()));
        self
    }

    /// Each setting is `key=value`.
    pub fn settings<S: Into<String>>(mut self, settings: impl IntoIterator<Item = S>) -> Self {
        self.settings.extend(settings.into_iter().map(S::into));
        self
    }

    /// Drops the daemon's settings, so that git has only the operator's.
    pub fn without_settings(self) -> Self {
        Self { settings: Vec::new(), ..self }
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.iter_mut().for_each(|command| _ = command.env(name, &value));
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: Some(input.into()), ..self }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// What the command printed, without the final newline.
    pub async fn text(self) -> Result<String> {
        let output = self.output().await?;
        if output.code == Some(0) { Ok(output.stdout) } else { Err(output.into()) }
    }

    pub async fn run(self) -> Result<()> {
        self.text().await.map(drop)
    }

    /// Like `run`, for a command that talks to the server.
    pub async fn run_remote(self) -> Result<(), Fault> {
        self.run().await.map_err(explain_remote_failure)
    }

    /// Like `text`, for a command whose exit code 1 means "no", which gives `None`.
    pub async fn answer(self) -> Result<Option<String>> {
        self.verdict().await.map(|(is_yes, printed)| is_yes.then_some(printed))
    }

    /// Whether the command said "yes" or "no", and what it printed in either case.
    pub async fn verdict(self) -> Result<(bool, String)> {
        let output = self.output().await?;
        match output.code {
            // A sandbox that cannot be set up exits with 1 too, and that must not be taken for an answer.
            Some(1) if !output.is_gits_own() => Err(output.into()),
            Some(code @ (0 | 1)) => Ok((code == 0, output.stdout)),
            _ => Err(output.into()),
        }
    }

    /// An error means that the command could not be run, or did not finish.
    pub async fn output(self) -> Result<GitOutput> {
        let Self { command, settings, args, input, mut name, timeout, trusted_folder } = self;
        let login = match trusted_folder {
            Some(folder) => crate::logins::options_for(&folder, &args).await?,
            None => None,
        };
        if let Some(subcommand) = args.first().filter(|_| name == "git") {
            name = format!("git {}", subcommand.display());
        }
        let child = command.and_then(|mut command| {
            login.into_iter().for_each(|login| _ = command.args(login.args).envs([login.variable]));
            command.args(settings.iter().flat_map(|setting| ["-c", setting])).args(args);
            command.stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() });
            spawn_group(command)
        });
        let child = child.with_context(|| format!("`{name}` could not be run"))?;
        let late = |_| anyhow!("`{name}` did not finish within {} s", timeout.as_secs());
        let finishing = tokio::time::timeout(timeout, communicate(child, input.unwrap_or_default()));
        let (code, stdout, stderr) = finishing.await.map_err(late)?.with_context(|| format!("`{name}` failed"))?;
        Ok(GitOutput { name, code, stdout, stderr })
    }
}

/// A command that asks nobody anything, and whose output is captured.
fn unattended(program: &OsStr, environment: Option<Variables>) -> Command {
    let mut command = Command::new(program);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    if let Some(variables) = environment {
        command.env_clear().envs(variables);
    }
    command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GCM_INTERACTIVE", "never"), ("SSH_ASKPASS_REQUIRE", "never")]);
    command.envs([("GIT_EDITOR", "true"), ("GIT_OPTIONAL_LOCKS", "0"), ("LC_ALL", "C")]);
    // The first three would redirect git if the daemon was started from a hook; the last lets gpg find a terminal.
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GPG_TTY"] {
        command.env_remove(variable);
    }
    command
}

/// Returns the exit code, standard output and standard error. If this future is dropped early, git and its helpers are
/// stopped. Except on Windows, they can remove their lock files.
async fn communicate(child: ProcessGroup, input: Vec<u8>) -> io::Result<(Option<i32>, String, String)> {
    let mut child = scopeguard::guard(child, |mut child| drop(end_group(&mut child)));
    let (out, err) = child.stdout().take().zip(child.stderr().take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let stdin = child.stdin().take();
    let writing = async {
        // A write error is ignored: a command that does not read all its input says why by itself.
        if let Some(mut stdin) = stdin {
            let _ = stdin.write_all(&input).await;
        }
        Ok(())
    };
    let (stdout, stderr, ()) = tokio::try_join!(read_all(out), read_all(err), writing)?;
    let status = child.inner_mut().wait().await?;
    ScopeGuard::into_inner(child);
    Ok((status.code(), stdout, stderr))
}

async fn read_all(stream: impl AsyncRead + Unpin) -> io::Result<String> {
    let mut bytes = Vec::new();
    if stream.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes).await? as u64 == MAX_OUTPUT_BYTES {
        return Err(io::Error::other("it printed too much"));
    }
    Ok(String::from_utf8_lossy(&bytes).trim_end_matches('\n').into())
}

/// Checks that git is installed and recent enough, and returns its version.
pub async fn check_git() -> Result<String> {
    let printed = git(Path::new("."), ["version"]).text().await.map_err(|error| anyhow!("{error:#}; install git"))?;
    let mut numbers = printed.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
    let is_recent = numbers.next().zip(numbers.next()).is_none_or(|version| version >= MIN_VERSION);
    ensure!(is_recent, "{printed} is too old; install {}.{} or later", MIN_VERSION.0, MIN_VERSION.1);
    Ok(printed.trim_start_matches("git version ").into())
}

/// Returns whom commits in `folder` would be by.
pub async fn check_identity(folder: &Path) -> Result<String> {
    let advice = "git has no identity to commit with; set `user.name` and `user.email` with `git config --global`";
    let identity = git(folder, ["var", "GIT_AUTHOR_IDENT"]).text().await;
    let identity = identity.map_err(|error| if git_said(&error, "identity unknown") { anyhow!(advice) } else { error });
    Ok(identity?.split_inclusive('>').next().unwrap_or_default().into())
}

/// The commit that `revision` names, if any.
pub async fn commit_of(folder: &Path, revision: &str) -> Result<Option<String>> {
    git(folder, VERIFY_REVISION).arg(format!("{revision}^{{commit}}")).answer().await
}

pub async fn require_commit(folder: &Path, revision: &str) -> Result<String> {
    commit_of(folder, revision).await?.with_context(|| format!("{revision} is not a commit"))
}

pub async fn is_ancestor(folder: &Path, ancestor: &str, descendant: &str) -> Result<bool> {
    Ok(git(folder, ["merge-base", "--is-ancestor", ancestor, descendant]).answer().await?.is_some())
}

pub fn local_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

pub fn remote_ref(branch: &str) -> String {
    format!("refs/remotes/origin/{branch}")
}

/// Adds the likely next step to a failure that involved the remote.
pub fn explain_remote_failure(error: anyhow::Error) -> Fault {
    let advice = "git has no working credentials for the repository; set up a credential helper (for GitHub, \
                  `gh auth setup-git`) or an SSH key";
    FaultOwner::Repository.fault(if lacks_credentials(&error) {
        format!("{advice} ({error:#})")
    } else {
        format!("{error:#}")
    })
}

pub fn lacks_credentials(error: &anyhow::Error) -> bool {
    CREDENTIAL_ERRORS.iter().any(|words| git_said(error, words))
}

/// Whether `error` is the failure of a command that printed `words`.
pub fn git_said(error: &anyhow::Error, words: &str) -> bool {
    error.downcast_ref::<GitOutput>().is_some_and(|output| output.stderr.contains(words))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_fetch_that_never_returns_times_out() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("git://{}/app", silent.local_addr().unwrap());
        let listing = git(Path::new("."), ["ls-remote", &url]).timeout(Duration::from_millis(200));
        assert!(listing.run().await.unwrap_err().to_string().contains("`git ls-remote` did not finish"));
    }

    #[test]
    fn only_gits_own_words_count_as_missing_credentials() {
        let blames_credentials = |error| explain_remote_failure(error).to_string().contains("no working credentials");
        let stderr = "Permission denied (publickey)".into();
        let refused = GitOutput { name: "git".into(), code: Some(128), stdout: "".into(), stderr };
        assert!(blames_credentials(refused.into()));
        assert!(!blames_credentials(anyhow!("Permission denied (os error 13)").context("`git` could not be run")));
    }
}
