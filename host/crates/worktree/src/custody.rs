//! Passes a worktree between the agent and everyone else.
//!
//! Git runs commands that a repository's settings name, even for `git status`. So while no agent has the worktree, each
//! repository in it has settings that the daemon wrote, and the agent's lie beside them until its next run.

use std::io;
use std::path::Path;

use copilotd_core::Loan;
use copilotd_sandbox::AgentDir;

use crate::git::{git, local_ref};
use crate::record::{Mark, Pin};
use crate::repo::{Repo, checked_id};
use crate::settings::{ConfigText, FILE_SYSTEM, OWN_KEY, SHARED_FILE, pairs};
use crate::survey::{GIT, Survey, survey, within};
use crate::{Result, fork};

const AGENTS_SETTINGS: &str = "config.agent";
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
        let (files, found) = (self.files()?, self.survey().await?);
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
            files.write(folder.join("config"), ours).map_err(self.failed())?;
        }
        self.mend(&files).await
    }

    pub async fn hand_over(&self) -> Result<Loan> {
        let files = self.files()?;
        for folder in self.survey().await?.git_folders {
            let kept = files.read(folder.join(AGENTS_SETTINGS)).ok();
            // An agent that has made its settings unreadable to git could not even mend them with `git config`.
            let kept = if list(kept.clone().unwrap_or_default()).await.is_some() { kept } else { None };
            if let Some(settings) = kept.or_else(|| (folder == Path::new(GIT)).then(|| self.settings_for_agent())) {
                files.write(folder.join("config"), settings).map_err(self.failed())?;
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

/// Git only parses the text: it follows no include, and opens no repository for it. `None` if it cannot.
pub async fn list(settings: String) -> Option<String> {
    if settings.is_empty() {
        return Some(settings);
    }
    git(Path::new("/"), ["config", "--file", "-", "--no-includes", "--list", "-z"]).input(settings).text().await.ok()
}
