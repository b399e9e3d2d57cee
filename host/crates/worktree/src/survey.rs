//! Finds every repository in a worktree, and removes from each what would lead a person's git out of it or hold it up.

use std::io;
use std::path::{Component, Path, PathBuf};

use copilotd_sandbox::{AgentDir, DirEntry};

pub const GIT: &str = ".git";
/// By these git knows a repository.
const SIGNS: [&str; 4] = ["head", "objects", "refs", "commondir"];

#[derive(Default)]
pub struct Survey {
    /// The worktree's own comes first. All paths here are within the worktree.
    pub git_folders: Vec<PathBuf>,
    /// Repositories under another name than `.git`, which git uses once a person has entered them.
    pub bare_folders: Vec<PathBuf>,
    /// Files named `.git`, as submodules have.
    pub pointers: Vec<PathBuf>,
}

/// No process may be left in the worktree.
pub fn survey(files: &AgentDir) -> io::Result<Survey> {
    let (mut found, mut left) =
        (Survey { git_folders: vec![GIT.into()], ..Survey::default() }, vec![PathBuf::from(".")]);
    while let Some(folder) = left.pop() {
        let is_gits = is_in_git_folder(&folder);
        let Some(entries) = list(files, &folder, is_gits)? else { continue };
        let mut names = Vec::new();
        for entry in entries {
            let entry = entry?;
            let (kind, name) = (entry.file_type()?, entry.file_name().to_string_lossy().to_lowercase());
            let path = folder.strip_prefix(".").unwrap_or(&folder).join(entry.file_name());
            names.extend(SIGNS.into_iter().find(|sign| *sign == name));
            let is_harmful = match kind {
                _ if kind.is_dir() => {
                    left.push(path);
                    continue;
                }
                _ if kind.is_file() => is_gits && name.ends_with(".lock"),
                _ if kind.is_symlink() => name == GIT || (is_gits && !folder.ends_with("hooks")),
                _ => is_gits || name.starts_with(GIT),
            };
            if is_harmful {
                files.remove(&path)?;
            } else if name == GIT {
                found.pointers.push(path);
            }
        }
        let has = |name| names.contains(&name);
        if folder != Path::new(GIT) && has("head") && (has("objects") || has("commondir")) {
            let path = folder.strip_prefix(".").unwrap_or(&folder).to_owned();
            match is_gits {
                true => found.git_folders.push(path),
                // At the top, git takes `.git` first.
                false if folder == Path::new(".") || !(has("refs") || has("commondir")) => {}
                false => found.bare_folders.push(path),
            }
        }
    }
    Ok(found)
}

/// `None` for a folder that has gone, or is another user's. No confined agent can make one of those.
fn list(
    files: &AgentDir,
    folder: &Path,
    must_be_writable: bool,
) -> io::Result<Option<impl Iterator<Item = io::Result<DirEntry>>>> {
    // One that an agent has closed to us may still be entered, or opened again by a person.
    if must_be_writable {
        let _ = files.let_owner_in(folder);
    }
    let listing = files.dir().read_dir(folder).or_else(|_| {
        let from_top = folder.ancestors().collect::<Vec<_>>().into_iter().rev();
        from_top.for_each(|step| drop(files.let_owner_in(step)));
        files.dir().read_dir(folder)
    });
    match listing {
        Err(error) if matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::NotFound) => Ok(None),
        listing => listing.map(Some),
    }
}

impl Survey {
    /// Removes each pointer that leads anywhere but to a git folder that was found.
    pub fn cut_stray_pointers(&self, files: &AgentDir, root: &Path) -> io::Result<()> {
        let is_found = |path: Option<PathBuf>| path.is_some_and(|path| self.git_folders.contains(&path));
        for pointer in &self.pointers {
            if !is_found(target_of(files, pointer).and_then(|target| within(files, root, &target))) {
                files
                    .let_owner_in(&Path::new(".").join(pointer).with_file_name(""))
                    .and_then(|()| files.remove(pointer))?;
            }
        }
        for folder in &self.git_folders {
            let common = files.read(folder.join("commondir")).ok().filter(|_| folder != Path::new(GIT));
            if !is_found(common.and_then(|path| within(files, root, &folder.join(path.trim_end_matches(['\r', '\n'])))))
            {
                files.remove(folder.join("commondir"))?;
            }
        }
        Ok(())
    }
}

/// As it is written, from the worktree's root unless it is absolute.
pub fn target_of(files: &AgentDir, pointer: &Path) -> Option<PathBuf> {
    Some(pointer.parent()?.join(files.read(pointer).ok()?.strip_prefix("gitdir: ")?.trim_end_matches(['\r', '\n'])))
}

/// The real path from the worktree's root, unless it leads out of that.
pub fn within(files: &AgentDir, root: &Path, path: &Path) -> Option<PathBuf> {
    let real_root = dunce::canonicalize(root).ok()?;
    files.dir().canonicalize(path.strip_prefix(root).or(path.strip_prefix(real_root)).unwrap_or(path)).ok()
}

fn is_in_git_folder(path: &Path) -> bool {
    path.components().any(|part| matches!(part, Component::Normal(name) if name.eq_ignore_ascii_case(GIT)))
}
