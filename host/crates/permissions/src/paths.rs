//! Where a path really leads.

use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;
/// Longer than any system opens.
pub(crate) const MAX_PATH_BYTES: usize = 4096;

/// Files and folders whose content is run later, without a request.
const RUN_LATER: &[&str] = &[
    "mcp-config.json",
    ".mcp.json",
    ".env",
    "hooks.json",
    ".github/hooks",
    ".github/copilot",
    ".git/hooks",
    ".git/config",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ResolvedPath {
    /// Absolute and without `..`, but with its symlinks unresolved.
    pub named: PathBuf,
    pub real: PathBuf,
}

impl ResolvedPath {
    /// `None` if the path is too long, or its symlinks form a loop.
    pub fn of(path: &Path) -> Option<Self> {
        Some(Self { named: normalize(path), real: resolve(path)? })
    }

    /// Whether the path is under `root` by either of its names. Deny rules use this.
    pub fn touches(&self, root: &Self) -> bool {
        self.real.starts_with(&root.real) || self.named.starts_with(&root.named)
    }

    pub fn is_run_later(&self, workspace: &Path) -> bool {
        let mut targets = RUN_LATER.iter().filter_map(|name| resolve(&workspace.join(name)));
        // A folder named `.env` is a Python environment.
        let holds = |real: PathBuf| self.real == real || (self.real.starts_with(&real) && !real.ends_with(".env"));
        has_run_later_name(&self.named) || has_run_later_name(&self.real) || targets.any(holds)
    }
}

/// Matches at any depth, since a workspace may hold several projects, and in any letter case, as some disks do.
fn has_run_later_name(path: &Path) -> bool {
    let path = PathBuf::from(path.to_string_lossy().to_lowercase());
    let mut inside_git = path.iter().skip_while(|name| *name != ".git");
    // A `.git` file or `commondir` can point at another config, and submodules and worktrees have their own.
    path.ends_with(".git")
        || inside_git.any(|name| ["hooks", "config", "config.worktree", "commondir"].iter().any(|known| name == *known))
        || RUN_LATER.iter().any(|name| path.ends_with(name))
        || RUN_LATER.iter().any(|name| name.contains('/') && path.ancestors().any(|folder| folder.ends_with(name)))
}

pub(crate) fn absolute(path: &Path, workspace: &Path, user_home: &Path) -> PathBuf {
    path.strip_prefix("~").map_or_else(|_| workspace.join(path), |rest| user_home.join(rest))
}

/// Drops `.` and `..` without looking at the disk.
pub(crate) fn normalize(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(normalized.pop()),
            Component::CurDir => {}
            other => normalized.push(other),
        }
    }
    normalized
}

/// Unlike `canonicalize`, this also follows a dangling link, and takes a file that does not exist yet.
pub(crate) fn resolve(path: &Path) -> Option<PathBuf> {
    if path.as_os_str().len() > MAX_PATH_BYTES {
        return None;
    }
    let mut ahead: Vec<OsString> = std::path::absolute(path).ok()?.iter().rev().map(Into::into).collect();
    let mut real = PathBuf::new();
    let mut links = 0;
    while let Some(name) = ahead.pop() {
        if name == ".." {
            real.pop();
        } else if name != "." {
            real.push(name);
            // Links in /proc would lead to the daemon's own folder and files, not the agent's.
            if real.starts_with("/proc") {
                continue;
            }
            if let Ok(target) = fs::read_link(&real) {
                links += 1;
                if links > MAX_LINKS {
                    return None;
                }
                real.pop();
                ahead.extend(target.iter().rev().map(Into::into));
            } else if cfg!(not(target_os = "linux")) && real.has_root() {
                // Outside Linux, disks take a name in any letter case, and Windows also in a short form.
                real = dunce::canonicalize(&real).unwrap_or(real);
            }
        }
    }
    Some(real)
}
