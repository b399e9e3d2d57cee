//! Reads a file that another process is still writing.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use copilotd_sandbox::UntrustedDir;
use serde::{Deserialize, Serialize};

/// A longer line comes in pieces.
const MAX_LINE_BYTES: u64 = 8 << 20;
/// The limit for one call, since an agent can make a sparse file of any length at no cost.
const MAX_READ_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FileTail {
    pub file: PathBuf,
    pub offset: u64,
    /// The folder around the file that an agent can write, if any.
    #[serde(default)]
    root: Option<PathBuf>,
    /// The offset at which the next run's part begins.
    #[serde(skip)]
    pub end: Option<u64>,
    /// Nothing more will be written, so a last line without a newline is whole.
    #[serde(skip)]
    pub is_finished: bool,
}

impl FileTail {
    pub fn new(file: PathBuf) -> Self {
        Self { file, offset: 0, root: None, end: None, is_finished: false }
    }

    /// Follows a file in a folder that an agent can write.
    pub fn within(root: &Path, file: &Path) -> Self {
        Self { root: Some(root.into()), ..Self::new(root.join(file)) }
    }

    pub fn starting_at(&self, offset: u64) -> Self {
        Self { offset, ..self.clone() }
    }

    /// The file's length, which is 0 until the file exists.
    pub fn length(&self) -> u64 {
        self.open().and_then(|file| file.metadata().ok()).map_or(0, |metadata| metadata.len())
    }

    fn open(&self) -> Option<File> {
        match &self.root {
            Some(root) => UntrustedDir::open(root).ok()?.open_file(self.file.strip_prefix(root).ok()?).ok(),
            None => File::open(&self.file).ok(),
        }
    }

    /// The whole lines since the last call. A file that does not exist yet has none.
    pub fn new_lines(&mut self) -> impl Iterator<Item = String> {
        let mut reader = self.open().and_then(|mut file| {
            // A shorter file has been rotated.
            if file.metadata().ok()?.len() < self.offset {
                self.offset = 0;
            }
            file.seek(SeekFrom::Start(self.offset)).ok().map(|_| BufReader::new(file.take(MAX_READ_BYTES)))
        });
        std::iter::from_fn(move || {
            let mut line = Vec::new();
            let length = reader.as_mut()?.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).ok()?;
            let is_whole = line.ends_with(b"\n") || length as u64 == MAX_LINE_BYTES || (self.is_finished && length > 0);
            if !is_whole || self.end.is_some_and(|end| self.offset >= end) {
                return None;
            }
            self.offset += length as u64;
            Some(String::from_utf8_lossy(&line).trim_end().to_owned())
        })
    }
}
