//! A program that an installer has put in place, and the files beside it.
//!
//! | Suffix | Means |
//! |---|---|
//! | `.release` | The installer's receipt, with the key that signs releases. Without it nothing is updated |
//! | `.part…` | Being written |
//! | `.staged` | Checked, and waiting until no daemon runs from this program |
//! | `.old` | The program before the last update |
//! | `.lock` | Shared by the daemons, whatever their home folders. A swap holds it alone |
//!
//! There is no record of progress that could disagree with these: each program is asked for its version.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use copilotd_system::{FileLock, output_within};
use semver::Version;
use ssh_key::PublicKey;

use super::fields;
use super::release::Release;
use crate::daemon::wiring::this_program;
use crate::{Context, Failure, Result};

const RECEIPT_FORMAT: &str = "1";
const VERSION_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct InstalledProgram {
    pub program: PathBuf,
    pub key: PublicKey,
    pub(super) source: Option<String>,
}

pub enum SwapOutcome {
    Done(Version),
    NothingNewer,
    InUse,
}

impl InstalledProgram {
    /// `None` if cargo or a package manager has installed this program.
    pub fn find() -> Result<Option<InstalledProgram>> {
        let program = this_program()?;
        let program = dunce::canonicalize(&program).unwrap_or(program);
        let receipt = program.with_added_extension("release");
        if !receipt.exists() {
            return Ok(None);
        }
        let text = fs::read_to_string(&receipt).unwrap_or_default();
        let fields = fields(&text);
        let key = fields.get("key").and_then(|key| PublicKey::from_openssh(key).ok());
        let key = key.filter(|_| fields.get("format") == Some(&RECEIPT_FORMAT)).ok_or_else(|| {
            Failure::new(format!("{} cannot be read, so there are no updates", receipt.display()))
                .hint("run the installer again")
        })?;
        Ok(Some(InstalledProgram { program, key, source: fields.get("source").map(|source| source.to_string()) }))
    }

    /// Keeps the program in place for as long as the returned lock is held.
    pub fn hold(&self) -> Result<FileLock> {
        let lock = self.lock()?;
        lock.lock_shared().map(|()| FileLock(lock)).context(self.beside("lock").display())
    }

    /// The staged version, if it is newer than the installed one.
    pub async fn staged(&self) -> Option<Version> {
        let staged = version_of(&self.beside("staged")).await.ok()?;
        let installed = version_of(&self.program).await.ok()?;
        staged.cmp_precedence(&installed).is_gt().then_some(staged)
    }

    pub async fn stage(&self, release: &Release) -> Result {
        let _held = self.hold()?;
        let part = self.write_part(&release.program).map_err(|error| self.unwritable(error))?;
        let problem = match version_of(&part).await {
            Ok(found) if found == release.version => {
                return part.persist(self.beside("staged")).map_err(|failed| self.unwritable(failed.error));
            }
            Ok(found) => format!("it calls itself {found}"),
            Err(problem) => problem.to_string(),
        };
        Err(Failure::new(format!("version {} does not work here: {problem}", release.version))
            .hint("nothing was changed; tell whoever publishes it"))
    }

    /// Puts the staged program in place, and clears up after an interrupted swap.
    pub async fn swap(&self) -> Result<SwapOutcome> {
        let lock = match self.lock() {
            Err(_) if !self.beside("staged").exists() => return Ok(SwapOutcome::NothingNewer),
            lock => lock?,
        };
        let Some(_held) = FileLock::try_acquire(lock).map_err(|error| self.unwritable(error))? else {
            return Ok(SwapOutcome::InUse);
        };
        self.remove_parts();
        let (staged, old) = (self.beside("staged"), self.beside("old"));
        let Some(version) = self.staged().await else {
            let _ = fs::remove_file(staged);
            return Ok(SwapOutcome::NothingNewer);
        };
        // Windows can rename a program that a shim is still running, but not remove it.
        let _ = fs::rename(&old, self.beside(&format!("part-{}", std::process::id())));
        self.remove_parts();
        copilotd_system::replace_program(&self.program, &staged, &old).map_err(|error| self.unwritable(error))?;
        Ok(SwapOutcome::Done(version))
    }

    fn write_part(&self, content: &[u8]) -> io::Result<tempfile::TempPath> {
        let mut part = tempfile::Builder::new().prefix(&self.part_prefix()).tempfile_in(self.folder())?;
        part.write_all(content)?;
        part.as_file().set_permissions(self.program.metadata()?.permissions())?;
        part.as_file().sync_all()?;
        Ok(part.into_temp_path())
    }

    fn remove_parts(&self) {
        let files = fs::read_dir(self.folder()).into_iter().flatten().flatten();
        for part in files.filter(|file| file.file_name().to_string_lossy().starts_with(&self.part_prefix())) {
            let _ = fs::remove_file(part.path());
        }
    }

    fn part_prefix(&self) -> String {
        format!("{}.part-", self.program.file_name().unwrap_or_default().display())
    }

    fn lock(&self) -> Result<File> {
        File::create(self.beside("lock")).map_err(|error| self.unwritable(error))
    }

    fn beside(&self, suffix: &str) -> PathBuf {
        self.program.with_added_extension(suffix)
    }

    fn folder(&self) -> &Path {
        self.program.parent().unwrap_or(&self.program)
    }

    fn unwritable(&self, error: io::Error) -> Failure {
        Failure::new(format!("{} cannot be written to: {error}", self.folder().display()))
            .hint("make room there, or run `copilotd update` as its owner")
    }
}

async fn version_of(program: &Path) -> anyhow::Result<Version> {
    let mut command = tokio::process::Command::new(program);
    let asking = output_within(command.arg("--version"), VERSION_TIMEOUT);
    let output = asking.await.map_err(|_| anyhow!("it does not answer"))??;
    let said = String::from_utf8_lossy(&output.stdout);
    let version = said.trim().strip_prefix("copilotd ").and_then(|version| Version::parse(version).ok());
    let complaint = format!("it names no version. {}", String::from_utf8_lossy(&output.stderr));
    version.ok_or_else(|| anyhow!("{}", complaint.trim()))
}
