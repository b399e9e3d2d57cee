//! Reads a file that another process is still writing.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use copilotd_sandbox::AgentDir;
use serde::{Deserialize, Serialize};

/// A longer one comes in pieces.
const LONGEST_LINE: u64 = 8 << 20;
/// In one call. An agent can make a file of any length at no cost.
const MOST_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tail {
    pub file: PathBuf,
    pub offset: u64,
    /// The folder around it that an agent can write, if any.
    #[serde(default)]
    root: Option<PathBuf>,
    /// Where another run's part begins.
    #[serde(skip)]
    pub end: Option<u64>,
    /// Nothing more will be written, so a last line without a newline is whole.
    #[serde(skip)]
    pub is_finished: bool,
}

impl Tail {
    pub fn new(file: PathBuf, offset: u64) -> Tail {
        Tail { file, offset, root: None, end: None, is_finished: false }
    }

    /// Of a file in a folder that an agent can write.
    pub fn within(root: &Path, file: &Path) -> Tail {
        Tail { root: Some(root.into()), ..Tail::new(root.join(file), 0) }
    }

    pub fn from(&self, offset: u64) -> Tail {
        Tail { offset, ..self.clone() }
    }

    /// The file's, which is 0 until it exists.
    pub fn length(&self) -> u64 {
        self.open().and_then(|file| file.metadata().ok()).map_or(0, |about| about.len())
    }

    fn open(&self) -> Option<File> {
        match &self.root {
            Some(root) => AgentDir::open(root).ok()?.open_file(self.file.strip_prefix(root).ok()?).ok(),
            None => File::open(&self.file).ok(),
        }
    }

    /// The whole lines since the last call. A file that does not exist yet has none.
    pub fn new_lines(&mut self) -> impl Iterator<Item = String> {
        let mut reader = self.open().and_then(|mut file| {
            // It was rotated.
            if file.metadata().ok()?.len() < self.offset {
                self.offset = 0;
            }
            file.seek(SeekFrom::Start(self.offset)).ok().map(|_| BufReader::new(file.take(MOST_BYTES)))
        });
        std::iter::from_fn(move || {
            let mut line = Vec::new();
            let length = reader.as_mut()?.take(LONGEST_LINE).read_until(b'\n', &mut line).ok()?;
            let is_whole = line.ends_with(b"\n") || length as u64 == LONGEST_LINE || (self.is_finished && length > 0);
            if !is_whole || self.end.is_some_and(|end| self.offset >= end) {
                return None;
            }
            self.offset += length as u64;
            Some(String::from_utf8_lossy(&line).trim_end().to_owned())
        })
    }
}
