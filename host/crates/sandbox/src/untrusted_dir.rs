//! The only way in which code outside the sandbox touches files that an agent could write.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;

use cap_std::fs::{Dir, OpenOptions};

/// A folder whose content is not trusted. No path leads out of it, whatever links it has, and no pipe is waited on.
pub struct UntrustedDir(Dir);

impl UntrustedDir {
    /// No agent may be able to replace `root` itself.
    pub fn open(root: &Path) -> io::Result<Self> {
        // An agent can take away the owner's permissions on the folder.
        #[cfg(unix)]
        {
            use std::os::unix::fs::PermissionsExt;
            let mode = root.metadata()?.permissions().mode();
            if mode != mode | 0o700 {
                let _ = fs::set_permissions(root, PermissionsExt::from_mode(mode | 0o700));
            }
        }
        Dir::open_ambient_dir(root, cap_std::ambient_authority()).map(Self)
    }

    /// The folder's handle, for listing and reading metadata. Neither opens a file.
    pub fn dir(&self) -> &Dir {
        &self.0
    }

    pub fn open_file(&self, path: impl AsRef<Path>) -> io::Result<File> {
        let mut options = OpenOptions::new();
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::custom_flags(&mut options, rustix::fs::OFlags::NONBLOCK.bits().cast_signed());
        let file = self.0.open_with(path, options.read(true))?.into_std();
        if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a plain file")) }
    }

    /// Reads a text file. A file of a mebibyte or more is an error.
    pub fn read(&self, path: impl AsRef<Path>) -> io::Result<String> {
        let mut start = self.open_file(path)?.take(1 << 20);
        let text = io::read_to_string(&mut start)?;
        if start.limit() == 0 { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(text) }
    }

    /// Writes a file in place of whatever is at `path`.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> io::Result<()> {
        self.create(path.as_ref())?.write_all(content.as_ref())
    }

    /// Creates an empty file in place of whatever is at `path`.
    pub fn create(&self, path: &Path) -> io::Result<File> {
        self.clear(path)?;
        self.0.open_with(path, OpenOptions::new().write(true).create_new(true)).map(cap_std::fs::File::into_std)
    }

    /// Makes a link to a path outside, in place of whatever is at `path`.
    pub fn link(&self, path: &Path, target: &Path) -> io::Result<()> {
        self.clear(path)?;
        #[cfg(unix)]
        return self.0.symlink_contents(target, path);
        #[cfg(not(unix))]
        Err(io::Error::other(format!("{} cannot be linked on this system", target.display())))
    }

    /// Copies the operator's file or folder in, in place of whatever is at `to`.
    pub fn copy_in(&self, from: &Path, to: &Path) -> io::Result<()> {
        let kind = from.symlink_metadata()?.file_type();
        if kind.is_dir() {
            self.make_folder(to)?;
            fs::read_dir(from)?.try_for_each(|entry| {
                let name = entry?.file_name();
                self.copy_in(&from.join(&name), &to.join(name))
            })
        } else if kind.is_file() {
            let (mut original, mut copy) = (File::open(from)?, self.create(to)?);
            let metadata = original.metadata()?;
            copy.set_permissions(metadata.permissions())?;
            io::copy(&mut original, &mut copy)?;
            copy.set_modified(metadata.modified()?)
        } else {
            Ok(())
        }
    }

    /// Like `copy_in`, by way of `draft`, so that a crash leaves no half-made copy at `to`.
    pub fn copy_in_whole(&self, from: &Path, draft: &Path, to: &Path) -> io::Result<()> {
        self.remove(draft).and_then(|()| self.copy_in(from, draft))?;
        self.clear(to).and_then(|()| self.rename(draft, to))
    }

    /// Makes each step of `path` a real folder, in place of any file or link.
    pub fn make_folder(&self, path: &Path) -> io::Result<()> {
        if path.as_os_str().is_empty() {
            return Ok(());
        }
        self.make_folder(path.parent().unwrap_or(Path::new("")))?;
        if !self.is_folder(path) {
            self.remove(path).and_then(|()| self.0.create_dir(path))?;
        }
        Ok(())
    }

    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) -> io::Result<()> {
        self.0.rename(from, &self.0, to)
    }

    /// Undoes a `chmod` that would keep us from listing or changing a folder.
    pub fn restore_owner_access(&self, folder: &Path) -> io::Result<()> {
        #[cfg_attr(not(unix), allow(unused_mut))]
        let mut permissions = self.0.metadata(folder)?.permissions();
        #[cfg(unix)]
        {
            use cap_std::fs::PermissionsExt;
            permissions.set_mode(permissions.mode() | 0o700);
        }
        self.0.set_permissions(folder, permissions)
    }

    /// Lets the owner read the file whose metadata is `found`, and perhaps write it.
    pub fn restore_file_access(&self, file: &Path, found: &cap_std::fs::Metadata, is_writable: bool) -> io::Result<()> {
        let mut permissions = found.permissions();
        #[cfg(unix)]
        {
            use cap_std::fs::PermissionsExt;
            permissions.set_mode(permissions.mode() | if is_writable { 0o600 } else { 0o400 });
        }
        #[cfg(windows)]
        permissions.set_readonly(permissions.readonly() && !is_writable);
        if permissions == found.permissions() { Ok(()) } else { self.0.set_permissions(file, permissions) }
    }

    /// False for a link to a folder.
    pub fn is_folder(&self, path: impl AsRef<Path>) -> bool {
        self.0.symlink_metadata(path).is_ok_and(|found| found.is_dir())
    }

    pub fn exists(&self, path: impl AsRef<Path>) -> bool {
        self.0.symlink_metadata(path).is_ok()
    }

    /// Removes the file, link or folder at `path`, if there is one.
    pub fn remove(&self, path: impl AsRef<Path>) -> io::Result<()> {
        match self.0.symlink_metadata(&path) {
            Ok(found) if found.is_dir() => self.0.remove_dir_all(path),
            Ok(_) => self.0.remove_file(path),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn clear(&self, path: &Path) -> io::Result<()> {
        self.make_folder(path.parent().unwrap_or(Path::new(""))).and_then(|()| self.remove(path))
    }
}

/// Removes a folder that no process uses, if it exists. Builds leave read-only folders, which are made writable first.
pub fn remove_tree(folder: &Path) -> io::Result<()> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        #[cfg(unix)]
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            let mut pending = vec![folder.to_owned()];
            while let Some(next) = pending.pop() {
                fs::set_permissions(&next, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
                let folders =
                    fs::read_dir(next)?.flatten().filter(|entry| entry.file_type().is_ok_and(|it| it.is_dir()));
                pending.extend(folders.map(|entry| entry.path()));
            }
            fs::remove_dir_all(folder)
        }
        outcome => outcome,
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

    use super::*;

    #[test]
    fn no_link_leads_out_and_no_pipe_is_waited_on() {
        let (outside, inside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let secret = outside.path().join("secret");
        fs::write(&secret, "canary").unwrap();
        symlink(&secret, inside.path().join("file")).unwrap();
        symlink(outside.path(), inside.path().join("folder")).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, inside.path().join("pipe"), rustix::fs::Mode::RWXU).unwrap();
        let folder = UntrustedDir::open(inside.path()).unwrap();
        for path in ["file", "folder/secret", "pipe"] {
            assert!(folder.read(path).is_err(), "{path}");
            folder.write(path, "ours").unwrap();
            assert_eq!(folder.read(path).unwrap(), "ours");
        }
        assert_eq!(fs::read_to_string(secret).unwrap(), "canary");
    }

    fn mode_after(path: &Path, mode: u32, restore: impl Fn()) -> u32 {
        fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
        restore();
        path.metadata().unwrap().permissions().mode() & 0o777
    }

    #[test]
    fn the_owner_gets_back_the_access_that_it_needs_and_nobody_gets_more() {
        let scratch = tempfile::tempdir().unwrap();
        let (root, name) = (scratch.path(), Path::new("file"));
        let folder = UntrustedDir::open(root).unwrap();
        folder.write(name, "").and_then(|()| folder.make_folder("folder".as_ref())).unwrap();
        let restore_file = |is_writable| {
            folder.restore_file_access(name, &folder.dir().metadata(name).unwrap(), is_writable).unwrap();
        };
        assert_eq!(mode_after(&root.join(name), 0o440, || restore_file(true)), 0o640);
        assert_eq!(mode_after(&root.join(name), 0o040, || restore_file(false)), 0o440);
        let restore_folder = || folder.restore_owner_access("folder".as_ref()).unwrap();
        assert_eq!(mode_after(&root.join("folder"), 0o150, restore_folder), 0o750);
        for mode in [0o000, 0o150, 0o750] {
            assert_eq!(mode_after(root, mode, || drop(UntrustedDir::open(root))), mode | 0o700);
        }
        let changed = || root.metadata().map(|found| (found.ctime(), found.ctime_nsec())).unwrap();
        let before = changed();
        UntrustedDir::open(root).unwrap();
        assert_eq!(changed(), before, "a folder that lacked nothing was changed");
    }

    #[test]
    fn a_copy_or_a_link_takes_the_place_of_a_whole_folder_and_keeps_its_neighbours() {
        let (outside, inside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::write(outside.path().join("new"), "ours").unwrap();
        let folder = UntrustedDir::open(inside.path()).unwrap();
        ["in/copy/old", "in/link/old", "in/kept", "draft/old"].iter().for_each(|path| folder.write(path, "").unwrap());
        folder.copy_in_whole(outside.path(), "draft".as_ref(), "in/copy".as_ref()).unwrap();
        folder.link("in/link".as_ref(), outside.path()).unwrap();
        assert_eq!(folder.read("in/copy/new").unwrap(), "ours");
        assert_eq!(fs::read_link(inside.path().join("in/link")).unwrap(), outside.path());
        assert_eq!(["in/kept", "in/copy/old", "draft"].map(|path| folder.exists(path)), [true, false, false]);
        assert!(folder.remove("in/link/new").is_err());
    }

    #[test]
    fn a_tree_is_removed_though_it_is_read_only_and_a_file_is_no_tree() {
        let scratch = tempfile::tempdir().unwrap();
        let (tree, file) = (scratch.path().join("tree"), scratch.path().join("tree/closed/file"));
        UntrustedDir::open(scratch.path()).unwrap().write("tree/closed/file", "").unwrap();
        assert_eq!(mode_after(&file, 0o400, || assert!(remove_tree(&file).is_err())), 0o400);
        fs::set_permissions(tree.join("closed"), PermissionsExt::from_mode(0o500)).unwrap();
        remove_tree(&tree).and_then(|()| remove_tree(&tree)).unwrap();
        assert!(!tree.exists());
    }
}
