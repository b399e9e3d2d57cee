//! Local sockets at any path. An address may have only about 100 bytes, so a socket is reached from its own folder.

use std::path::Path;
use std::{env, io};

use crate::{LocalListener, LocalSocket};

/// Changes the process's current folder for a moment.
pub fn connect_socket(path: &Path) -> io::Result<LocalSocket> {
    from_its_folder(path, |name| LocalSocket::connect(name))
}

/// Changes the process's current folder for a moment.
pub fn bind_socket(path: &Path) -> io::Result<LocalListener> {
    from_its_folder(path, |name| LocalListener::bind(name))
}

fn from_its_folder<T>(path: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let (folder, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let before = env::current_dir();
    env::set_current_dir(folder)?;
    let opened = open(Path::new(name));
    let _ = before.and_then(env::set_current_dir);
    opened
}
