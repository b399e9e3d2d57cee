//! A source's access to its granted folders. cap-std keeps `..` and symlinks from leading out.

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use cap_std::ambient_authority;
use cap_std::fs::{Dir, OpenOptions};

use super::{Grants, epoch_millis};
pub use crate::bindings::imported::files::Entry;
use crate::bindings::imported::files::FileError;

const MAX_FILE_BYTES: u64 = 8 << 20;

pub type Result<T> = std::result::Result<T, FileError>;

/// Runs `action` on a blocking thread, in the folder that the setting `folder` granted.
pub async fn within<T: Send + 'static>(
    grants: Arc<Grants>,
    folder: String,
    path: String,
    action: impl FnOnce(&Dir, &str) -> io::Result<T> + Send + 'static,
) -> wasmtime::Result<Result<T>> {
    let work = move || {
        let root =
            grants.folders.get(&folder).ok_or_else(|| FileError::Other(format!("`{folder}` was not granted")))?;
        // This is not `NotFound`, since an unmounted folder says nothing about the files in it.
        let dir = Dir::open_ambient_dir(root, ambient_authority()).map_err(|error| {
            FileError::Other(format!("{} cannot be opened: {error}; create it, or correct `{folder}`", root.display()))
        })?;
        action(&dir, &path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => FileError::NotFound,
            _ => FileError::Other(format!("{}: {error}", root.join(&path).display())),
        })
    };
    Ok(tokio::task::spawn_blocking(work).await?)
}

/// Lists no pipes or devices, since opening a pipe would block.
pub fn entries(dir: &Dir, path: &str) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for entry in dir.read_dir(path)? {
        let entry = entry?;
        let (Ok(name), Ok(metadata)) = (entry.file_name().into_string(), entry.metadata()) else { continue };
        let metadata =
            if metadata.is_symlink() { dir.metadata(format!("{path}/{name}")).unwrap_or(metadata) } else { metadata };
        if metadata.is_file() || metadata.is_dir() || metadata.is_symlink() {
            let modified = epoch_millis(metadata.modified()?.into_std());
            entries.push(Entry { name, is_folder: metadata.is_dir(), size: metadata.len(), modified });
        }
    }
    Ok(entries)
}

pub fn read(dir: &Dir, path: &str) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    dir.open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    Ok(bytes)
}

pub fn append(dir: &Dir, path: &str, data: &[u8]) -> io::Result<()> {
    let mut file = dir.open_with(path, OpenOptions::new().append(true))?;
    file.write_all(data)?;
    file.sync_all()
}

/// An existing file is replaced in one step, so that a crash loses nothing of it.
pub fn write(dir: &Dir, path: &str, expected: Option<&[u8]>, data: &[u8]) -> io::Result<()> {
    let create = |path: &Path| {
        let mut file = dir.open_with(path, OpenOptions::new().write(true).create_new(true))?;
        file.write_all(data).and_then(|()| file.sync_all())
    };
    let Some(expected) = expected else { return create(path.as_ref()) };
    let target = dir.canonicalize(path)?;
    let new = target.with_file_name(format!(".copilotd-{}", uuid::Uuid::new_v4()));
    let replacing = create(&new).and_then(|()| dir.set_permissions(&new, dir.metadata(&target)?.permissions()));
    let replaced = replacing.and_then(|()| match read(dir, path)? == expected {
        true => dir.rename(&new, dir, &target),
        false => Err(io::Error::other("it has changed meanwhile")),
    });
    replaced.inspect_err(|_| drop(dir.remove_file(&new)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_path_leads_out_of_the_granted_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let (granted, outside) = (scratch.path().join("granted"), scratch.path().join("outside"));
        std::fs::create_dir(&granted).unwrap();
        std::fs::write(granted.join("inside"), "in").unwrap();
        std::fs::write(&outside, "out").unwrap();
        #[cfg(unix)]
        std::os::unix::fs::symlink(&outside, granted.join("link")).unwrap();
        #[cfg(windows)]
        std::os::windows::fs::symlink_file(&outside, granted.join("link")).unwrap();
        let dir = Dir::open_ambient_dir(&granted, ambient_authority()).unwrap();

        assert_eq!(read(&dir, "inside").unwrap(), b"in");
        for path in ["../outside", "link", outside.to_str().unwrap()] {
            assert!(read(&dir, path).is_err() && append(&dir, path, b"!").is_err(), "{path}");
            assert!(write(&dir, path, None, b"!").is_err() && write(&dir, path, Some(b"out"), b"!").is_err(), "{path}");
        }
        assert!(write(&dir, "inside", None, b"!").is_err() && write(&dir, "inside", Some(b"old"), b"!").is_err());
        write(&dir, "inside", Some(b"in"), b"new").unwrap();
        assert_eq!((read(&dir, "inside").unwrap(), entries(&dir, ".").unwrap().len()), (b"new".into(), 2));
        assert!(entries(&dir, "..").is_err());
        assert_eq!(std::fs::read_to_string(outside).unwrap(), "out");
    }
}
