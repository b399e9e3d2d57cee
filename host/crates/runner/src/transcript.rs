//! What an agent said and did, whichever kind it is.

use copilotd_agent::{AgentDialect, FileTail, TranscriptEntry};

use crate::folder::RunFolder;

pub struct Transcript {
    pub(crate) folder: RunFolder,
    pub(crate) tail: FileTail,
    /// `None` for plain output.
    pub(crate) dialect: Option<AgentDialect>,
    /// The run's prompt, until it has been read.
    pub(crate) prompt: Option<String>,
    pub(crate) has_passed_first_message: bool,
}

impl Transcript {
    /// The entries since the last call, and whether the transcript is complete.
    pub fn read_new(&mut self) -> (Vec<TranscriptEntry>, bool) {
        self.tail.is_finished = self.folder.exit().is_some();
        let read = |line: String| match self.dialect {
            Some(dialect) => dialect.harness().entries(line),
            None => vec![TranscriptEntry::Output { text: line }],
        };
        // An agent's first message may be the prompt again, or only say where that is.
        let is_new = |entry: &TranscriptEntry| {
            !matches!(entry, TranscriptEntry::Prompt { .. })
                || std::mem::replace(&mut self.has_passed_first_message, true)
        };
        let prompt = self.prompt.take().map(|text| TranscriptEntry::Prompt { text });
        (prompt.into_iter().chain(self.tail.new_lines().flat_map(read).filter(is_new)).collect(), self.tail.is_finished)
    }
}
