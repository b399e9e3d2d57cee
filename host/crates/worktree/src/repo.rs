//! A session's own repository. Its `.git` is the agent's to edit, so git runs there only in the sandbox.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, io};

use copilotd_core::Workspace;
use copilotd_sandbox::{AgentDir, Sandbox, inherited_environment, installation_of};

use crate::git::{CLONE_TIMEOUT, Git, commit_of, git};
use crate::record::Record;
use crate::settings::{SHARED_FILE, Settings};
use crate::{Result, lfs};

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

pub struct Repo<'a> {
    pub workspace: &'a Workspace,
    pub record: Record,
    pub settings: Settings,
    /// `None` with the sandbox off.
    sandbox: Option<Sandbox>,
}

impl<'a> Repo<'a> {
    /// `confiner` is this program, unless the sandbox is off. The worktree need not exist.
    pub async fn of(workspace: &'a Workspace, confiner: Option<&Path>) -> Result<Repo<'a>> {
        let (record, settings) = tokio::try_join!(Record::of(workspace), Settings::of(&workspace.clone))?;
        let mut repo = Repo { workspace, record, settings, sandbox: None };
        let programs = ["git", "git-lfs"].into_iter().filter_map(|name| which::which(name).ok());
        repo.sandbox = confiner.map(|program| Sandbox {
            program: program.into(),
            readable: programs.flat_map(|program| installation_of(&program)).chain(repo.borrowed()).collect(),
            writable: vec![workspace.path.clone()],
            pinned: vec![workspace.path.join(".git")],
            is_tied_to_caller: true,
            ..Sandbox::default()
        });
        Ok(repo)
    }

    /// For a linked worktree, whose agent was started with the operator's rights.
    pub fn unconfined(self) -> Repo<'a> {
        Repo { sandbox: None, ..self }
    }

    pub fn is_confined(&self) -> bool {
        self.sandbox.is_some()
    }

    /// Whether the worktree's path holds a repository that was made for it.
    pub fn is_there(&self) -> bool {
        self.record.exists() && self.workspace.path.join(".git").symlink_metadata().is_ok_and(|found| found.is_dir())
    }

    /// What git in the worktree reads in the clone.
    pub fn borrowed(&self) -> Vec<PathBuf> {
        let own = [self.record.folder.clone(), self.record.mirrors(), lfs::store(&self.record)];
        self.record.object_stores().into_iter().chain(own).collect()
    }

    pub fn files(&self) -> Result<AgentDir> {
        AgentDir::open(&self.workspace.path).map_err(self.failed())
    }

    pub fn failed(&self) -> impl Fn(io::Error) -> String {
        |error| format!("{}: {error}", self.workspace.path.display())
    }

    pub fn git<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Git {
        self.git_in(Path::new(""), args)
    }

    /// `folder` is within the worktree.
    pub fn git_in<S: AsRef<OsStr>>(&self, folder: &Path, args: impl IntoIterator<Item = S>) -> Git {
        let git = Git::through(self.launcher(), &self.workspace.path.join(folder), args);
        if self.sandbox.is_some() { git.only_env(self.environment()) } else { git }
    }

    pub async fn commit_of(&self, folder: &Path, revision: &str) -> Result<Option<String>> {
        let asking = ["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")];
        self.git_in(folder, asking).answer().await?.map(|said| checked_id(&said)).transpose()
    }

    /// Copies a commit with all that it needs into the repository `into`, and checks each object. Sets no ref.
    pub async fn collect(&self, folder: &Path, commit: &str, into: &Path) -> Result<()> {
        let commit = checked_id(commit)?;
        let mut words: Vec<OsString> = Vec::new();
        if self.sandbox.is_some() {
            let assignment = |(name, value): (OsString, OsString)| [name, value].join(OsStr::new("="));
            words.extend(["/usr/bin/env", "-i", "GIT_PROTOCOL=version=2"].map(OsString::from));
            words.extend(self.environment().into_iter().map(assignment));
        }
        words.extend(self.launcher().map_err(self.failed())?);
        words.extend(["-C".into(), self.workspace.path.join(folder).into(), "upload-pack".into()]);
        let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
        let server = shlex::try_join(words.iter().map(AsRef::as_ref)).map_err(|error| error.to_string())?;
        let mut fetching =
            git(into, ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"]);
        let strictness = TOLERATED_FLAWS.map(|flaw| format!("fetch.fsck.{flaw}=ignore"));
        for setting in ["fetch.fsckObjects=true", "protocol.version=2", "protocol.file.allow=always"] {
            fetching = fetching.setting(setting);
        }
        fetching = strictness.iter().fold(fetching, |fetching, setting| fetching.setting(setting));
        // Only a nested repository can bring a whole history.
        if folder != Path::new("") {
            fetching = fetching.arg("--update-shallow").timeout(CLONE_TIMEOUT);
        }
        // The address is `.` at both ends, so git out here never learns of the folder.
        fetching.arg(format!("--upload-pack={server}")).arg(".").arg(&commit).run().await?;
        commit_of(into, &commit).await?.filter(|found| *found == commit).ok_or(format!("{commit} is not a commit"))?;
        lfs::collect(self).await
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

/// Whatever git says in the sandbox may be the agent's words.
pub fn checked_id(said: &str) -> Result<String> {
    let is_id = [40, 64].contains(&said.len()) && said.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_id { Ok(said.into()) } else { Err("git in the worktree named something that is no commit".into()) }
}
