//! A session's own repository. Its `.git` is the agent's to edit, so git runs there only in the sandbox.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Result, anyhow, ensure};
use copilotd_core::Workspace;
use copilotd_sandbox::{ProcessSandbox, UntrustedDir, inherited_environment, installation_of};

use crate::git::{CLONE_TIMEOUT, GitCommand, VERIFY_REVISION, commit_of, git_fetch};
use crate::lfs;
use crate::record::WorktreeRecord;
use crate::settings::{GitSettings, SHARED_FILE};

/// Flaws that old histories have, and that harm nothing.
const TOLERATED_FLAWS: [&str; 7] = [
    "zeroPaddedFilemode",
    "missingSpaceBeforeDate",
    "missingSpaceBeforeEmail",
    "badTimezone",
    "badDate",
    "badEmail",
    "missingEmail",
];

/// A session's worktree, with what is needed to run git in it.
pub struct SessionRepo<'a> {
    pub workspace: &'a Workspace,
    pub record: WorktreeRecord,
    pub settings: GitSettings,
    /// `None` with the sandbox off.
    sandbox: Option<ProcessSandbox>,
}

impl<'a> SessionRepo<'a> {
    /// `sandbox_program` is the copilotd binary, or `None` with the sandbox off. The worktree need not exist.
    pub async fn of(workspace: &'a Workspace, sandbox_program: Option<&Path>) -> Result<Self> {
        let (record, settings) = tokio::try_join!(WorktreeRecord::of(workspace), GitSettings::of(&workspace.clone))?;
        let mut repo = Self { workspace, record, settings, sandbox: None };
        let programs = ["git", "git-lfs"].into_iter().filter_map(|name| which::which(name).ok());
        repo.sandbox = sandbox_program.map(|program| ProcessSandbox {
            program: program.into(),
            readable: programs.flat_map(|program| installation_of(&program)).chain(repo.borrowed()).collect(),
            writable: vec![workspace.path.clone()],
            pinned: vec![workspace.path.join(".git")],
            is_tied_to_caller: true,
            ..ProcessSandbox::default()
        });
        Ok(repo)
    }

    /// Drops the sandbox for a linked worktree, whose agent was started with the operator's rights.
    pub fn unconfined(self) -> Self {
        Self { sandbox: None, ..self }
    }

    pub fn is_confined(&self) -> bool {
        self.sandbox.is_some()
    }

    /// Whether the worktree's path holds a repository that was made for it.
    pub fn is_present(&self) -> bool {
        self.record.exists() && self.workspace.path.join(".git").symlink_metadata().is_ok_and(|found| found.is_dir())
    }

    /// What git in the worktree reads in the clone.
    pub fn borrowed(&self) -> Vec<PathBuf> {
        let own = [self.record.folder.clone(), self.record.mirrors(), lfs::store(&self.record)];
        self.record.object_stores().into_iter().chain(own).collect()
    }

    pub fn files(&self) -> Result<UntrustedDir> {
        UntrustedDir::open(&self.workspace.path).map_err(self.file_error())
    }

    /// Does slow work on the worktree's files without blocking the runtime.
    pub async fn with_files_blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&UntrustedDir) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let files = self.files()?;
        let outcome = tokio::task::spawn_blocking(move || work(&files)).await;
        outcome.unwrap_or_else(|panic| Err(panic.into())).map_err(self.file_error())
    }

    /// For `map_err`: names the worktree in an error about its files.
    pub fn file_error(&self) -> impl Fn(io::Error) -> anyhow::Error {
        |error| anyhow!("{}: {error}", self.workspace.path.display())
    }

    /// The base branch, unless the session's agent pushes to that very branch.
    pub fn protected_base(&self) -> Option<&str> {
        self.workspace.base().filter(|base| self.workspace.push_to() != Some(base))
    }

    pub fn git<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> GitCommand {
        self.git_in(Path::new(""), args)
    }

    /// `folder` is within the worktree.
    pub fn git_in<S: AsRef<OsStr>>(&self, folder: &Path, args: impl IntoIterator<Item = S>) -> GitCommand {
        let environment = self.is_confined().then(|| self.environment());
        GitCommand::through(self.launcher(), environment, &self.workspace.path.join(folder)).args(args)
    }

    pub async fn commit_of(&self, folder: &Path, revision: &str) -> Result<Option<String>> {
        let asking = self.git_in(folder, VERIFY_REVISION).arg(format!("{revision}^{{commit}}"));
        asking.answer().await?.map(|text| checked_id(&text)).transpose()
    }

    /// Copies a commit with all that it needs into the repository `into`, and checks each object. Sets no ref.
    pub async fn export_commit(&self, folder: &Path, commit: &str, into: &Path) -> Result<()> {
        let commit = checked_id(commit)?;
        let mut words: Vec<OsString> = Vec::new();
        if self.sandbox.is_some() {
            let assignment = |(name, value): (OsString, OsString)| [name, value].join(OsStr::new("="));
            words.extend(["/usr/bin/env", "-i", "GIT_PROTOCOL=version=2"].map(OsString::from));
            words.extend(self.environment().into_iter().map(assignment));
        }
        words.extend(self.launcher().map_err(self.file_error())?);
        words.extend(["-C".into(), self.workspace.path.join(folder).into(), "upload-pack".into()]);
        let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
        let server = shlex::try_join(words.iter().map(AsRef::as_ref))?;
        let mut fetching = git_fetch(into)
            .arg("--no-write-fetch-head")
            .settings(["fetch.fsckObjects=true", "protocol.version=2", "protocol.file.allow=always"])
            .settings(TOLERATED_FLAWS.map(|flaw| format!("fetch.fsck.{flaw}=ignore")));
        // Only a nested repository can bring a whole history.
        if folder != Path::new("") {
            fetching = fetching.arg("--update-shallow").timeout(CLONE_TIMEOUT);
        }
        // The address is `.` at both ends, so the unconfined git never learns of the folder.
        fetching.arg(format!("--upload-pack={server}")).arg(".").arg(&commit).run().await?;
        ensure!(commit_of(into, &commit).await?.as_ref() == Some(&commit), "{commit} is not a commit");
        lfs::export_files(self).await
    }

    fn launcher(&self) -> io::Result<Vec<OsString>> {
        let mut include = OsString::from("include.path=");
        include.push(self.record.folder.join(SHARED_FILE));
        let words = ["git".into(), "-c".into(), include];
        self.sandbox.as_ref().map_or(Ok(words.to_vec()), |sandbox| sandbox.wrap(&self.workspace.path, words))
    }

    fn environment(&self) -> Vec<(OsString, OsString)> {
        let own =
            [("HOME", "/var/empty"), ("GIT_CONFIG_NOSYSTEM", "1")].map(|(name, value)| (name.into(), value.into()));
        let mut variables = inherited_environment(&[]);
        // Seatbelt leaves no other temporary folder.
        let temporary =
            (env::consts::OS == "macos").then(|| ("TMPDIR".into(), self.workspace.path.join(".git").into()));
        variables.extend(own.into_iter().chain(temporary));
        variables
    }
}

/// Checks that a text is an object's id, since whatever git prints in the sandbox may be the agent's words.
pub fn checked_id(text: &str) -> Result<String> {
    let is_id = [40, 64].contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    ensure!(is_id, "git in the worktree named something that is no commit");
    Ok(text.into())
}
