//! Atomic file writes.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

/// Replaces a file atomically. A symlink is followed, since people keep their settings among their dotfiles. A new file
/// is readable only by its owner.
pub fn replace_file(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    let target = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let mut file = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(path))?;
    if let Ok(before) = fs::metadata(&target) {
        file.as_file().set_permissions(before.permissions())?;
    }
    file.write_all(content.as_ref())?;
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}
