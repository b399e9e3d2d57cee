//! Lends a worktree to an agent, and reclaims it for everyone else.
//!
//! Git runs commands that a repository's settings name, even for `git status`. So while no agent has the worktree, each
//! repository in it has settings that the daemon wrote, and the agent's lie beside them until its next run.

use std::io;
use std::path::{Path, PathBuf};

use anyhow::Result;
use copilotd_core::WorktreeAccess;
use copilotd_sandbox::{DirEntry, UntrustedDir};

use crate::git::{git, local_ref, remote_ref};
use crate::record::{KeepAliveRef, WorktreeMark};
use crate::repo::{SessionRepo, checked_id};
use crate::scan::{DOT_GIT, RepositoryScan, scan, within};
use crate::settings::{FILE_SYSTEM, GitConfigText, OWN_KEY, SHARED_FILE, is_personal, pairs};
use crate::{fork, lfs};

pub const AGENT_CONFIG: &str = "config.agent";
/// The record's list of the worktree's git folders. It exists from a reclaim until the next loan.
pub const SAFE_FILE: &str = "safe";
/// The settings that a nested repository keeps, each as a section and a name. None of them runs a program.
const HARMLESS_SETTINGS: [(&str, &str); 9] = [
    ("core.", "repositoryformatversion"),
    ("core.", "bare"),
    ("extensions.", "objectformat"),
    ("extensions.", "refstorage"),
    ("remote.", "url"),
    ("remote.", "fetch"),
    ("branch.", "remote"),
    ("branch.", "merge"),
    ("submodule.", "url"),
];

impl SessionRepo<'_> {
    /// Sets the agent's git settings aside in every repository of the worktree. No process may be left in the worktree.
    pub async fn reclaim(&self) -> Result<()> {
        let files = self.files()?;
        if let Some(git_folders) = self.safe_folders() {
            self.keep_added_settings(&files).await?;
            files.write(".git/config", self.safe_settings()).map_err(self.file_error())?;
            // A crash of the daemon kills its git.
            let locks = git_folders.iter().flat_map(|folder| ["index.lock", "HEAD.lock"].map(|name| folder.join(name)));
            if !locks.into_iter().any(|lock| files.exists(lock)) {
                return self.repair_git_folder(&files).await;
            }
        }
        let mut found = self.scan().await?;
        for folder in std::mem::take(&mut found.bare_folders) {
            if !self.is_harmless(&files, &folder).await {
                files.restore_owner_access(&folder).map_err(self.file_error())?;
                found.git_folders.push(folder);
            }
        }
        found.cut_stray_pointers(&files, &self.workspace.path).map_err(self.file_error())?;
        for folder in &found.git_folders {
            let theirs = files.read(folder.join("config")).unwrap_or_default();
            let is_ours = OWN_KEY.split('.').all(|part| theirs.contains(part));
            let ours = match folder == Path::new(DOT_GIT) {
                true => self.safe_settings(),
                false => self.harmless_settings(&files, folder, theirs.clone()).await,
            };
            if !is_ours && !theirs.is_empty() {
                files.write(folder.join(AGENT_CONFIG), theirs).map_err(self.file_error())?;
            }
            files.write(folder.join("config"), ours).map_err(self.file_error())?;
            remove_pending_commands(&files, folder).map_err(self.file_error())?;
        }
        self.repair_git_folder(&files).await?;
        self.note_safe(&found.git_folders)
    }

    /// Records that the worktree is safe, so that nothing scans its perhaps millions of files until the next loan.
    pub fn note_safe(&self, git_folders: &[PathBuf]) -> Result<()> {
        self.record.write(SAFE_FILE, &git_folders.iter().map(|it| format!("{}\0", it.display())).collect::<String>())
    }

    fn safe_folders(&self) -> Option<Vec<PathBuf>> {
        Some(self.record.read(SAFE_FILE)?.split_terminator('\0').map(PathBuf::from).collect())
    }

    /// Passes on to the agent what a person, or a hook outside the sandbox, has set since the worktree was made safe.
    async fn keep_added_settings(&self, files: &UntrustedDir) -> Result<()> {
        let (now, ours) = (files.read(".git/config").unwrap_or_default(), self.safe_settings());
        if now == ours {
            return Ok(());
        }
        let (now, ours) = (list(now).await.unwrap_or_default(), list(ours).await.unwrap_or_default());
        let (file, own_hooks) = (Path::new(DOT_GIT).join(AGENT_CONFIG), lfs::hooks(&self.record));
        let mut text = GitConfigText(files.read(&file).unwrap_or_else(|_| self.agent_settings()) + "\n");
        // An address can hold a token.
        let is_private = |key: &str| is_personal(key) || key.starts_with("remote.");
        let added = pairs(&now).filter(|pair| pairs(&ours).all(|known| known != *pair));
        let added = added.filter(|&(key, value)| !is_private(key) && own_hooks != Path::new(value));
        added.for_each(|(key, value)| text.set(key, value));
        files.write(file, text.0).map_err(self.file_error())
    }

    /// Whether a bare repository has no hooks, and only settings that the project has committed as a test fixture.
    /// Setting those aside would look like an edit.
    async fn is_harmless(&self, files: &UntrustedDir, folder: &Path) -> bool {
        let is_sample =
            |hook: io::Result<DirEntry>| hook.is_ok_and(|it| it.file_name().to_string_lossy().ends_with(".sample"));
        let (hooks, config) = (folder.join("hooks"), folder.join("config"));
        let has_hooks = files.exists(&hooks) && !files.dir().read_dir(hooks).is_ok_and(|mut all| all.all(is_sample));
        if has_hooks || files.exists(folder.join("commondir")) {
            return false;
        }
        let Ok(settings) = files.read(&config) else { return !files.exists(config) };
        let base = self.protected_base().map(remote_ref);
        for revision in base.into_iter().chain(["HEAD".into()]) {
            let committed =
                git(&self.workspace.clone, ["cat-file", "blob", &format!("{revision}:{}", config.display())]);
            if committed.text().await.is_ok_and(|text| text == settings.trim_end_matches('\n')) {
                return true;
            }
        }
        false
    }

    /// Puts the agent's own git settings back, and returns what its sandbox needs of the clone.
    pub async fn lend(&self) -> Result<WorktreeAccess> {
        match self.safe_folders() {
            Some(_) => self.keep_added_settings(&self.files()?).await?,
            None => self.reclaim().await?,
        }
        let (files, git_folders) = (self.files()?, self.safe_folders().unwrap_or_default());
        self.record.set(WorktreeMark::LENT, true)?;
        self.record.remove(SAFE_FILE)?;
        for folder in git_folders {
            let kept = files.read(folder.join(AGENT_CONFIG)).ok();
            // An agent that has made its settings unreadable to git could not even repair them with `git config`.
            let is_usable = |listing: String| folder != Path::new(DOT_GIT) || self.includes_session_settings(&listing);
            let kept = if list(kept.clone().unwrap_or_default()).await.is_some_and(is_usable) { kept } else { None };
            if let Some(settings) = kept.or_else(|| (folder == Path::new(DOT_GIT)).then(|| self.agent_settings())) {
                let restoring = files.write(folder.join("config"), settings);
                restoring.and_then(|()| files.remove(folder.join(AGENT_CONFIG))).map_err(self.file_error())?;
            }
        }
        let (git_config, is_untouched) =
            (self.record.folder.join(SHARED_FILE), self.record.has(WorktreeMark::UNTOUCHED));
        Ok(WorktreeAccess { readable: self.borrowed(), git_config, is_fresh_base: is_untouched })
    }

    pub async fn scan(&self) -> Result<RepositoryScan> {
        self.with_files_blocking(scan).await
    }

    /// Repairs what the agent may have broken in `.git`, or git would look elsewhere for a repository.
    async fn repair_git_folder(&self, files: &UntrustedDir) -> Result<()> {
        let head = files.read(".git/HEAD").unwrap_or_default();
        // Git ends the line, so a name without that was cut short.
        if !(head.starts_with("ref: refs/") && head.ends_with('\n')) && checked_id(head.trim_end()).is_err() {
            let last_seen = KeepAliveRef::HEAD.history(self.workspace).await?.into_iter().next().unwrap_or_default();
            let head = self.workspace.branch().map_or(last_seen, |branch| format!("ref: {}", local_ref(branch)));
            files.write(".git/HEAD", head + "\n").map_err(self.file_error())?;
        }
        self.borrow_objects(files).map_err(self.file_error())?;
        self.repair_branch(files).await
    }

    /// Writes the files by which `.git` borrows the clone's objects.
    pub fn borrow_objects(&self, files: &UntrustedDir) -> io::Result<()> {
        files.make_folder(Path::new(".git/refs"))?;
        files.write(".git/objects/info/alternates", format!("{}\n", self.record.common.join("objects").display()))?;
        match std::fs::read(self.record.common.join("shallow")) {
            Ok(boundary) => files.write(".git/shallow", boundary)?,
            Err(_) => files.remove(".git/shallow")?,
        }
        if self.workspace.is_from_fork { files.write(".git/info/sparse-checkout", fork::patterns()) } else { Ok(()) }
    }

    async fn harmless_settings(&self, files: &UntrustedDir, folder: &Path, theirs: String) -> String {
        let mut text = GitConfigText::default();
        for (key, value) in pairs(&list(theirs).await.unwrap_or_default()) {
            let is_listed =
                |(section, name): &(&str, &str)| key.starts_with(section) && key.rsplit('.').next() == Some(name);
            let is_inside = || within(files, &self.workspace.path, &folder.join(value)).is_some();
            let is_harmless =
                HARMLESS_SETTINGS.iter().any(is_listed) || FILE_SYSTEM.split(' ').any(|known| known == key);
            if is_harmless || (key == "core.worktree" && is_inside()) {
                text.set(key, value);
            }
        }
        for (key, value) in [(OWN_KEY, "true"), ("core.hookspath", "/dev/null"), ("core.fsmonitor", "false")] {
            text.set(key, value);
        }
        text.0
    }
}

/// An unfinished rebase or cherry-pick can name programs too, which `--continue` would run.
fn remove_pending_commands(files: &UntrustedDir, folder: &Path) -> io::Result<()> {
    let todo = folder.join("rebase-merge/git-rebase-todo");
    let is_command = |line: &str| matches!(line.split_whitespace().next(), Some("exec" | "x"));
    match files.read(&todo) {
        Ok(steps) if steps.lines().any(is_command) => {
            let steps = steps.lines().filter(|line| !is_command(line));
            files.write(&todo, steps.map(|line| format!("{line}\n")).collect::<String>())?;
        }
        Err(_) if files.exists(&todo) => files.remove(&todo)?,
        _ => {}
    }
    for name in ["rebase-merge/strategy", "sequencer/opts"].map(|name| folder.join(name)) {
        // A strategy is a program of git's own, unless it is a path.
        if files.exists(&name) && !files.read(&name).is_ok_and(|text| !text.contains('/')) {
            files.remove(name)?;
        }
    }
    Ok(())
}

/// Lists the settings in a config's text, if git can parse it. Git follows no include and opens no repository.
pub async fn list(settings: String) -> Option<String> {
    if settings.is_empty() {
        return Some(settings);
    }
    git(Path::new("/"), ["config", "--file", "-", "--no-includes", "--list", "-z"]).input(settings).text().await.ok()
}
