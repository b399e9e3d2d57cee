//! Turns a sandbox's lists into real paths, none of which passes through a folder that the agent can write.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::ProcessSandbox;

/// The kernel's own limit on symbolic links in one path.
const MAX_LINKS: usize = 40;
/// Settings of programs in the system's folders, which may hold a registry's token.
const HIDDEN_SYSTEM_SETTINGS: [&str; 3] = ["/usr/local/etc", "/usr/etc", "/opt/homebrew/etc/npmrc"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mount {
    Readable,
    Writable,
    Hidden,
    /// A symbolic link on the way to something that is mounted.
    Link(PathBuf),
}

/// A sandbox's mounts by path, so that each folder comes before its content.
#[derive(Default)]
pub struct Mounts(pub BTreeMap<PathBuf, Mount>);

impl Mounts {
    pub fn of(sandbox: &ProcessSandbox, system: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut mounts = Self::default();
        let hidden = sandbox.hidden.iter().cloned().chain(HIDDEN_SYSTEM_SETTINGS.map(PathBuf::from));
        mounts.0.extend(hidden.filter_map(|path| Some((dunce::canonicalize(path).ok()?, Mount::Hidden))));
        let mut writable = sandbox.writable.clone();
        writable.sort();
        writable.iter().for_each(|path| mounts.add(path, Mount::Writable));
        for path in system.into_iter().chain(sandbox.readable.clone()).chain([sandbox.program.clone()]) {
            mounts.add(&path, Mount::Readable);
        }
        mounts.without_repeats()
    }

    /// The mount of the nearest folder above `path`.
    pub fn enclosing(&self, path: &Path) -> Option<&Mount> {
        path.ancestors().skip(1).find_map(|folder| self.0.get(folder))
    }

    fn add(&mut self, path: &Path, mount: Mount) {
        let mut links = Vec::new();
        if let Some(real) = self.resolve(path, &mut links).filter(|real| real.exists()) {
            self.0.extend(links);
            // Naming a hidden folder itself opens it, but naming a secret's file does not.
            if self.0.get(&real).is_none_or(|known| *known == Mount::Hidden && real.is_dir()) {
                self.0.insert(real, mount);
            }
        }
    }

    /// The real path, or `None` below a writable folder, which is mounted already and whose links could lead anywhere.
    fn resolve(&self, path: &Path, links: &mut Vec<(PathBuf, Mount)>) -> Option<PathBuf> {
        let mut real = PathBuf::new();
        for part in Some(path).filter(|path| path.has_root())?.components() {
            if part == Component::ParentDir {
                real.pop();
                continue;
            }
            real.push(part);
            if self.enclosing(&real) == Some(&Mount::Writable) && !self.leads_to_hidden(&real) {
                return None;
            }
            if let Ok(target) = fs::read_link(&real) {
                links.push((real.clone(), Mount::Link(target.clone())));
                real = Some(real.parent()?.join(target)).filter(|_| links.len() <= MAX_LINKS)?;
                real = self.resolve(&real, links)?;
            }
        }
        Some(real)
    }

    fn leads_to_hidden(&self, folder: &Path) -> bool {
        self.0.iter().any(|(path, mount)| *mount == Mount::Hidden && path.starts_with(folder))
    }

    fn without_repeats(self) -> Self {
        let mut kept = Self::default();
        for (path, mount) in self.0 {
            let is_visible = matches!(kept.enclosing(&path), Some(Mount::Readable | Mount::Writable));
            let is_needed = match mount {
                Mount::Readable | Mount::Link(_) => !is_visible,
                Mount::Hidden => is_visible,
                Mount::Writable => true,
            };
            if is_needed {
                kept.0.insert(path, mount);
            }
        }
        kept
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// In a folder with `secret/key`, `tools/real`, `work/` and a link to the first in the last.
    fn planned(readable: &[&str], writable: &[&str], hidden: &[&str]) -> Vec<String> {
        let scratch = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(scratch.path()).unwrap();
        for folder in ["secret/open", "tools/real", "work"] {
            fs::create_dir_all(root.join(folder)).unwrap();
        }
        fs::write(root.join("secret/key"), "").unwrap();
        symlink(root.join("secret"), root.join("work/planted")).unwrap();
        symlink("tools/real", root.join("alias")).unwrap();
        symlink("loop", root.join("loop")).unwrap();
        let [readable, writable, hidden] =
            [readable, writable, hidden].map(|names| names.iter().map(|name| root.join(name)).collect());
        let mounts = Mounts::of(&ProcessSandbox { readable, writable, hidden, ..ProcessSandbox::default() }, []);
        mounts
            .0
            .iter()
            .map(|(path, mount)| format!("{} {mount:?}", path.strip_prefix(&root).unwrap().display()))
            .collect()
    }

    #[test]
    fn a_link_is_followed_and_made_again_unless_the_agent_could_have_planted_it() {
        assert_eq!(
            planned(&["alias", "loop", "missing"], &[], &[]),
            [r#"alias Link("tools/real")"#, "tools/real Readable"]
        );
        assert_eq!(planned(&["work/planted/key"], &["work/planted", "work"], &[]), ["work Writable"]);
    }

    #[test]
    fn what_is_hidden_stays_so_in_an_open_folder_and_when_a_secret_is_named() {
        assert_eq!(
            planned(&["", "tools"], &["secret/open"], &["secret"]),
            [" Readable", "secret Hidden", "secret/open Writable"]
        );
        assert_eq!(
            planned(&[], &["", "secret/open"], &["secret"]),
            [" Writable", "secret Hidden", "secret/open Writable"]
        );
        assert_eq!(planned(&["secret/key"], &[], &["secret/key"]), [""; 0]);
    }

    #[test]
    fn a_folder_that_is_named_opens_though_it_is_hidden_and_stays_writable_though_it_is_also_readable() {
        assert_eq!(planned(&["secret"], &[], &["secret"]), ["secret Readable"]);
        assert_eq!(planned(&["work"], &["work"], &[]), ["work Writable"]);
        assert_eq!(planned(&["work/../tools"], &[], &[]), ["tools Readable"]);
    }
}
