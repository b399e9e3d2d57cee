//! What an agent said and did, whichever kind it is.

use copilotd_agent::{Dialect, Entry, Tail};

use crate::folder::RunFolder;

pub struct Transcript {
    pub(crate) folder: RunFolder,
    pub(crate) tail: Tail,
    /// `None` for plain output.
    pub(crate) dialect: Option<Dialect>,
    /// Until it has been read.
    pub(crate) prompt: Option<String>,
    pub(crate) has_passed_first_message: bool,
}

impl Transcript {
    /// What has been added since the last call, and whether that is the end of it.
    pub fn read_on(&mut self) -> (Vec<Entry>, bool) {
        self.tail.is_finished = self.folder.exit().is_some();
        let read = |line: String| match self.dialect {
            Some(dialect) => dialect.harness().entries(line),
            None => vec![Entry::Output { text: line }],
        };
        // An agent's first message may be the prompt again, or only say where that is.
        let is_new = |entry: &Entry| {
            !matches!(entry, Entry::Prompt { .. }) || std::mem::replace(&mut self.has_passed_first_message, true)
        };
        let prompt = self.prompt.take().map(|text| Entry::Prompt { text });
        (prompt.into_iter().chain(self.tail.new_lines().flat_map(read).filter(is_new)).collect(), self.tail.is_finished)
    }
}
