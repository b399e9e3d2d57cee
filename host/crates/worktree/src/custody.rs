//! Passes a worktree between the agent and everyone else.
//!
//! Git runs commands that a repository's settings name, even for `git status`. So while no agent has the worktree, each
//! repository in it has settings that the daemon wrote, and the agent's lie beside them until its next run.

use std::io;
use std::path::{Path, PathBuf};

use copilotd_core::Loan;
use copilotd_sandbox::{AgentDir, DirEntry};

use crate::git::{git, local_ref, remote_ref};
use crate::record::{Mark, Pin};
use crate::repo::{Repo, checked_id};
use crate::settings::{ConfigText, FILE_SYSTEM, OWN_KEY, SHARED_FILE, is_personal, pairs};
use crate::survey::{GIT, Survey, survey, within};
use crate::{Result, fork, lfs};

const AGENTS_SETTINGS: &str = "config.agent";
/// In the record, while no agent's code has been in the worktree since it was made safe. It lists the git folders.
const SAFE_FILE: &str = "safe";
/// What a nested repository keeps, as a section and a name. None of it runs a program.
const HARMLESS: [(&str, &str); 9] = [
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

impl Repo<'_> {
    /// No process may be left in the worktree.
    pub async fn take_back(&self) -> Result<()> {
        let files = self.files()?;
        if let Some(git_folders) = self.safe_folders() {
            self.keep_added_settings(&files).await?;
            files.write(".git/config", self.settings_for_people()).map_err(self.failed())?;
            // A crash of the daemon kills its git.
            let locks = git_folders.iter().flat_map(|folder| ["index.lock", "HEAD.lock"].map(|name| folder.join(name)));
            if !locks.into_iter().any(|lock| files.has(lock)) {
                return self.mend(&files).await;
            }
        }
        let mut found = self.survey().await?;
        for folder in std::mem::take(&mut found.bare_folders) {
            if !self.is_harmless(&files, &folder).await {
                files.let_owner_in(&folder).map_err(self.failed())?;
                found.git_folders.push(folder);
            }
        }
        found.cut_stray_pointers(&files, &self.workspace.path).map_err(self.failed())?;
        for folder in &found.git_folders {
            let theirs = files.read(folder.join("config")).unwrap_or_default();
            let is_ours = OWN_KEY.split('.').all(|part| theirs.contains(part));
            let ours = match folder == Path::new(GIT) {
                true => self.settings_for_people(),
                false => self.harmless_part(&files, folder, theirs.clone()).await,
            };
            if !is_ours && !theirs.is_empty() {
                files.write(folder.join(AGENTS_SETTINGS), theirs).map_err(self.failed())?;
            }
            files.write(folder.join("config"), ours).and_then(|()| disarm(&files, folder)).map_err(self.failed())?;
        }
        self.mend(&files).await?;
        self.note_safe(&found.git_folders)
    }

    /// Until the next loan nothing needs to look through the worktree, which can have millions of files.
    pub fn note_safe(&self, git_folders: &[PathBuf]) -> Result<()> {
        self.record.write(SAFE_FILE, &git_folders.iter().map(|it| format!("{}\0", it.display())).collect::<String>())
    }

    fn safe_folders(&self) -> Option<Vec<PathBuf>> {
        Some(self.record.read(SAFE_FILE)?.split_terminator('\0').map(PathBuf::from).collect())
    }

    /// Passes on to the agent what a person, or a hook outside the sandbox, has set since the worktree was made safe.
    async fn keep_added_settings(&self, files: &AgentDir) -> Result<()> {
        let (now, ours) = (files.read(".git/config").unwrap_or_default(), self.settings_for_people());
        if now == ours {
            return Ok(());
        }
        let (now, ours) = (list(now).await.unwrap_or_default(), list(ours).await.unwrap_or_default());
        let (file, own_hooks) = (Path::new(GIT).join(AGENTS_SETTINGS), lfs::hooks(&self.record));
        let mut text = ConfigText(files.read(&file).unwrap_or_else(|_| self.settings_for_agent()) + "\n");
        // An address can hold a token.
        let is_private = |(key, value): &(&str, &str)| {
            is_personal(key) || key.starts_with("remote.") || own_hooks == Path::new(value)
        };
        let added = pairs(&now).filter(|pair| !is_private(pair) && pairs(&ours).all(|known| known != *pair));
        added.for_each(|(key, value)| text.set(key, value));
        files.write(file, text.0).map_err(self.failed())
    }

    /// Whether it has no hooks, and only such settings as the project has committed for a fixture of its tests.
    /// Setting those aside would look like an edit.
    async fn is_harmless(&self, files: &AgentDir, folder: &Path) -> bool {
        let is_sample =
            |hook: io::Result<DirEntry>| hook.is_ok_and(|it| it.file_name().to_string_lossy().ends_with(".sample"));
        let (hooks, config) = (folder.join("hooks"), folder.join("config"));
        let has_hooks = files.has(&hooks) && !files.dir().read_dir(hooks).is_ok_and(|mut all| all.all(is_sample));
        if has_hooks || files.has(folder.join("commondir")) {
            return false;
        }
        let Ok(settings) = files.read(&config) else { return !files.has(config) };
        let base = self.workspace.base().filter(|base| self.workspace.push_to() != Some(base)).map(remote_ref);
        for revision in base.into_iter().chain(["HEAD".into()]) {
            let committed =
                git(&self.workspace.clone, ["cat-file", "blob", &format!("{revision}:{}", config.display())]);
            if committed.text().await.is_ok_and(|text| text == settings.trim_end_matches('\n')) {
                return true;
            }
        }
        false
    }

    pub async fn hand_over(&self) -> Result<Loan> {
        match self.safe_folders() {
            Some(_) => self.keep_added_settings(&self.files()?).await?,
            None => self.take_back().await?,
        }
        let (files, git_folders) = (self.files()?, self.safe_folders().unwrap_or_default());
        self.record.set(Mark::Lent, true)?;
        self.record.remove(SAFE_FILE)?;
        for folder in git_folders {
            let kept = files.read(folder.join(AGENTS_SETTINGS)).ok();
            // An agent that has made its settings unreadable to git could not even mend them with `git config`.
            let kept = if list(kept.clone().unwrap_or_default()).await.is_some() { kept } else { None };
            if let Some(settings) = kept.or_else(|| (folder == Path::new(GIT)).then(|| self.settings_for_agent())) {
                let restoring = files.write(folder.join("config"), settings);
                restoring.and_then(|()| files.remove(folder.join(AGENTS_SETTINGS))).map_err(self.failed())?;
            }
        }
        let (git_config, is_untouched) = (self.record.folder.join(SHARED_FILE), self.record.has(Mark::Untouched));
        Ok(Loan { readable: self.borrowed(), git_config, is_untouched })
    }

    pub async fn survey(&self) -> Result<Survey> {
        let files = self.files()?;
        let walking = tokio::task::spawn_blocking(move || survey(&files));
        walking.await.unwrap_or_else(|panic| Err(panic.into())).map_err(self.failed())
    }

    /// Git would look elsewhere for a repository if `.git` lacked any of this.
    async fn mend(&self, files: &AgentDir) -> Result<()> {
        let head = files.read(".git/HEAD").unwrap_or_default();
        if !head.starts_with("ref: refs/") && checked_id(head.trim_end()).is_err() {
            let last_seen = Pin::Head.history(self.workspace).await?.into_iter().next().unwrap_or_default();
            let head = self.workspace.branch().map_or(last_seen, |branch| format!("ref: {}", local_ref(branch)));
            files.write(".git/HEAD", head + "\n").map_err(self.failed())?;
        }
        self.lay_out(files).map_err(self.failed())
    }

    /// What makes `.git` a repository that borrows the clone's objects.
    pub fn lay_out(&self, files: &AgentDir) -> io::Result<()> {
        files.make_folder(Path::new(".git/refs"))?;
        files.write(".git/objects/info/alternates", format!("{}\n", self.record.common.join("objects").display()))?;
        match std::fs::read(self.record.common.join("shallow")) {
            Ok(boundary) => files.write(".git/shallow", boundary)?,
            Err(_) => files.remove(".git/shallow")?,
        }
        if self.workspace.is_foreign { files.write(".git/info/sparse-checkout", fork::patterns()) } else { Ok(()) }
    }

    async fn harmless_part(&self, files: &AgentDir, folder: &Path, theirs: String) -> String {
        let mut text = ConfigText::default();
        for (key, value) in pairs(&list(theirs).await.unwrap_or_default()) {
            let is_listed =
                |(section, name): &(&str, &str)| key.starts_with(section) && key.rsplit('.').next() == Some(name);
            let is_inside = || within(files, &self.workspace.path, &folder.join(value)).is_some();
            let is_harmless = HARMLESS.iter().any(is_listed) || FILE_SYSTEM.split(' ').any(|known| known == key);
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
fn disarm(files: &AgentDir, folder: &Path) -> io::Result<()> {
    let todo = folder.join("rebase-merge/git-rebase-todo");
    let is_command = |line: &str| matches!(line.split_whitespace().next(), Some("exec" | "x"));
    match files.read(&todo) {
        Ok(steps) if steps.lines().any(is_command) => {
            let steps = steps.lines().filter(|line| !is_command(line));
            files.write(&todo, steps.map(|line| format!("{line}\n")).collect::<String>())?;
        }
        Ok(_) => {}
        Err(_) if files.has(&todo) => files.remove(&todo)?,
        Err(_) => {}
    }
    for name in ["rebase-merge/strategy", "sequencer/opts"].map(|name| folder.join(name)) {
        // A strategy is a program of git's own, unless it is a path.
        if files.has(&name) && !files.read(&name).is_ok_and(|text| !text.contains('/')) {
            files.remove(name)?;
        }
    }
    Ok(())
}

/// Git only parses the text: it follows no include, and opens no repository for it. `None` if it cannot.
pub async fn list(settings: String) -> Option<String> {
    if settings.is_empty() {
        return Some(settings);
    }
    git(Path::new("/"), ["config", "--file", "-", "--no-includes", "--list", "-z"]).input(settings).text().await.ok()
}
