//! Finds every repository in a worktree, and removes from each what would lead a person's git out of it or hold it up.

use std::io;
use std::path::{Component, Path, PathBuf};

use copilotd_sandbox::{DirEntry, UntrustedDir};

pub const DOT_GIT: &str = ".git";
/// The entries by which git knows a repository.
const REPOSITORY_ENTRIES: [&str; 4] = ["head", "objects", "refs", "commondir"];

/// The repositories that were found in a worktree. All paths are relative to the worktree.
#[derive(Default)]
pub struct RepositoryScan {
    /// The worktree's own git folder comes first.
    pub git_folders: Vec<PathBuf>,
    /// Repositories under another name than `.git`, which git uses once a person has entered them.
    pub bare_folders: Vec<PathBuf>,
    /// Files named `.git`, as submodules have.
    pub pointers: Vec<PathBuf>,
}

/// No process may be left in the worktree.
pub fn scan(files: &UntrustedDir) -> io::Result<RepositoryScan> {
    let (mut found, mut pending) =
        (RepositoryScan { git_folders: vec![DOT_GIT.into()], ..RepositoryScan::default() }, vec![PathBuf::from(".")]);
    while let Some(folder) = pending.pop() {
        let is_git_internal = is_in_git_folder(&folder);
        let Some(entries) = list(files, &folder, is_git_internal)? else { continue };
        let mut names = Vec::new();
        for entry in entries {
            let entry = entry?;
            let (kind, name) = (entry.file_type()?, entry.file_name().to_string_lossy().to_lowercase());
            let path = folder.strip_prefix(".").unwrap_or(&folder).join(entry.file_name());
            names.extend(REPOSITORY_ENTRIES.into_iter().find(|sign| *sign == name));
            let is_harmful = match kind {
                _ if kind.is_dir() => {
                    pending.push(path);
                    continue;
                }
                _ if kind.is_file() => is_git_internal && name.ends_with(".lock"),
                _ if kind.is_symlink() => name == DOT_GIT || (is_git_internal && !folder.ends_with("hooks")),
                _ => is_git_internal || name.starts_with(DOT_GIT),
            };
            if is_harmful {
                files.remove(&path)?;
            } else if name == DOT_GIT {
                found.pointers.push(path);
            }
        }
        let has = |name| names.contains(&name);
        if folder != Path::new(DOT_GIT) && has("head") && (has("objects") || has("commondir")) {
            let path = folder.strip_prefix(".").unwrap_or(&folder).to_owned();
            match is_git_internal {
                true => found.git_folders.push(path),
                // At the top, git takes `.git` first.
                false if folder == Path::new(".") || !(has("refs") || has("commondir")) => {}
                false => found.bare_folders.push(path),
            }
        }
    }
    Ok(found)
}

/// `None` for a folder that has gone, or is another user's. No confined agent can make a folder for another user.
fn list(
    files: &UntrustedDir,
    folder: &Path,
    must_be_writable: bool,
) -> io::Result<Option<impl Iterator<Item = io::Result<DirEntry>>>> {
    // A folder that an agent has closed to us may still be entered, or opened again by a person.
    if must_be_writable {
        let _ = files.restore_owner_access(folder);
    }
    let listing = files.dir().read_dir(folder).or_else(|_| {
        let from_top = folder.ancestors().collect::<Vec<_>>().into_iter().rev();
        from_top.for_each(|step| drop(files.restore_owner_access(step)));
        files.dir().read_dir(folder)
    });
    match listing {
        Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound) => Ok(None),
        listing => listing.map(Some),
    }
}

impl RepositoryScan {
    /// Removes each pointer that leads anywhere but to a git folder that was found.
    pub fn cut_stray_pointers(&self, files: &UntrustedDir, root: &Path) -> io::Result<()> {
        let is_found = |path: Option<PathBuf>| path.is_some_and(|path| self.git_folders.contains(&path));
        for pointer in &self.pointers {
            if !is_found(target_of(files, pointer).and_then(|target| within(files, root, &target))) {
                files.restore_owner_access(&Path::new(".").join(pointer).with_file_name(""))?;
                files.remove(pointer)?;
            }
        }
        for folder in &self.git_folders {
            let common = files.read(folder.join("commondir")).ok().filter(|_| folder != Path::new(DOT_GIT));
            let common = common.map(|path| folder.join(path.trim_end_matches(['\r', '\n'])));
            if !is_found(common.and_then(|path| within(files, root, &path))) {
                files.remove(folder.join("commondir"))?;
            }
        }
        Ok(())
    }
}

/// The path in a `.git` file, from the worktree's root unless it is absolute.
pub fn target_of(files: &UntrustedDir, pointer: &Path) -> Option<PathBuf> {
    Some(pointer.parent()?.join(files.read(pointer).ok()?.strip_prefix("gitdir: ")?.trim_end_matches(['\r', '\n'])))
}

/// The real path from the worktree's root, unless `path` leads out of the worktree.
pub fn within(files: &UntrustedDir, root: &Path, path: &Path) -> Option<PathBuf> {
    let real_root = dunce::canonicalize(root).ok()?;
    files.dir().canonicalize(path.strip_prefix(root).or(path.strip_prefix(real_root)).unwrap_or(path)).ok()
}

fn is_in_git_folder(path: &Path) -> bool {
    path.components().any(|part| matches!(part, Component::Normal(name) if name.eq_ignore_ascii_case(DOT_GIT)))
}
