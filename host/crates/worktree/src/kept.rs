//! A session's folder for what no rescue ref can hold: files that would swell the clone, and a damaged repository.

use std::path::{Path, PathBuf};
use std::{fs, io};

use copilotd_core::{Rescue, RescueKind, SessionId, Workspace};
use copilotd_sandbox::UntrustedDir;

use crate::lending::AGENT_CONFIG;
use crate::scan::DOT_GIT;

/// The name that a `.git` gets here, so that git does not find it from the folders around it.
const GIT_FOLDER: &str = "damaged.git";

/// It lies beside the worktree, so that files move into it without being copied.
pub struct KeptFolder {
    path: PathBuf,
    clone: PathBuf,
}

impl KeptFolder {
    pub fn of(workspace: &Workspace, session: &SessionId) -> Self {
        let name = format!("{}-{:.8}.kept", workspace.folder_name(), session.0);
        Self { path: workspace.path.with_file_name(name), clone: workspace.clone.clone() }
    }

    /// Moves parts of a worktree into a new numbered folder. A part within an earlier one has gone with that.
    pub fn take(&self, worktree: &UntrustedDir, parts: &[PathBuf]) -> io::Result<()> {
        if parts.is_empty() {
            return Ok(());
        }
        let target = self.next()?;
        let kept = fs::create_dir(&target).and_then(|()| UntrustedDir::open(&target))?;
        for part in parts.iter().filter(|part| worktree.exists(part)) {
            kept.dir().create_dir_all(part.parent().unwrap_or(Path::new("")))?;
            worktree.dir().rename(part, kept.dir(), part)?;
        }
        disarm(&kept)
    }

    pub fn take_whole(&self, worktree: &Path) -> io::Result<()> {
        let target = self.next()?;
        fs::rename(worktree, &target).and_then(|()| disarm(&UntrustedDir::open(&target)?))
    }

    /// `None` if nothing is kept.
    pub fn as_rescue(&self) -> Option<Rescue> {
        let (mut pending, mut bytes) = (vec![self.path.clone()], 0);
        while let Some(folder) = pending.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                match entry.metadata() {
                    Ok(found) if found.is_dir() => pending.push(entry.path()),
                    found => bytes += found.map_or(0, |found| found.len()),
                }
            }
        }
        self.path.exists().then(|| Rescue {
            clone: self.clone.clone(),
            reference: self.path.display().to_string(),
            kind: RescueKind::Folder,
            bytes,
            saved_at: Default::default(),
        })
    }

    fn next(&self) -> io::Result<PathBuf> {
        fs::create_dir_all(&self.path)?;
        let mut numbered = (1..u32::MAX).map(|number| self.path.join(number.to_string()));
        numbered.find(|path| !path.exists()).ok_or(io::ErrorKind::AlreadyExists.into())
    }
}

/// The agent's settings and hooks could run commands in a person's git.
fn disarm(kept: &UntrustedDir) -> io::Result<()> {
    if !kept.is_folder(DOT_GIT) {
        return Ok(());
    }
    kept.restore_owner_access(Path::new(DOT_GIT))?;
    for (name, inert) in [("config", format!("{AGENT_CONFIG}.last")), ("hooks", "hooks.agent".into())] {
        let _ = kept.rename(Path::new(DOT_GIT).join(name), Path::new(DOT_GIT).join(inert));
    }
    kept.rename(DOT_GIT, GIT_FOLDER)
}
