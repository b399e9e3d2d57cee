//! Reads a file that another process is still writing.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A longer one comes in pieces.
const LONGEST_LINE: u64 = 8 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tail {
    pub file: PathBuf,
    pub offset: u64,
    /// Where another run's part begins.
    #[serde(skip)]
    pub end: Option<u64>,
    /// Nothing more will be written, so a last line without a newline is whole.
    #[serde(skip)]
    pub is_finished: bool,
}

impl Tail {
    pub fn new(file: PathBuf, offset: u64) -> Tail {
        Tail { file, offset, end: None, is_finished: false }
    }

    /// The whole lines since the last call. A file that does not exist yet has none.
    pub fn new_lines(&mut self) -> impl Iterator<Item = String> {
        let mut reader = File::open(&self.file).ok().and_then(|mut file| {
            // It was rotated.
            if file.metadata().ok()?.len() < self.offset {
                self.offset = 0;
            }
            file.seek(SeekFrom::Start(self.offset)).ok().map(|_| BufReader::new(file))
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
