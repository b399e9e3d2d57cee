//! Advisory locks on files.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

/// A locked file. It unlocks explicitly, since a child that is being spawned at that moment shares the open file.
pub struct FileLock(pub File);

impl FileLock {
    /// Creates or empties the file, and waits for its exclusive lock.
    pub fn acquire(path: &Path) -> io::Result<Self> {
        let file = File::create(path)?;
        file.lock().map(|()| Self(file))
    }

    /// Takes the file's exclusive lock, or gives `None` while another holds a lock on it.
    pub fn try_acquire(file: File) -> io::Result<Option<Self>> {
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
