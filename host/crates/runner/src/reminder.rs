//! Sends an agent back to work if it stops without signalling. Only an agent with a stop hook asks.

use std::{fs, io};

use copilotd_agent::{EventLog, HookInput, TranscriptEntry};

use crate::RunRole;
use crate::folder::{RunFolder, SIGNALLED};

/// The most reminders in a row. A message from a person starts the count again.
pub(crate) const MAX_REMINDERS: u32 = 3;
/// The file that holds the event log's length at the moment when the reminders ran out.
const IDLE_FILE: &str = "idle";
const REMINDER: &str = "You have not told copilotd how this run ended. If work remains, go on with it. Otherwise run \
    one of `copilotd session comment`, `copilotd session pr` and `copilotd session complete`, as your instructions say.";
const REVIEWERS_REMINDER: &str = "You have given no verdict. Finish your review, and run `copilotd session verdict \
    approve` or `copilotd session verdict changes`, as your instructions say.";

/// The reminder for an agent that wants to stop. `None` lets it stop.
pub(crate) fn next(folder: &RunFolder, stop: &HookInput) -> io::Result<Option<&'static str>> {
    let Some(spec) = folder.spec().filter(|_| !folder.has(SIGNALLED)) else { return Ok(None) };
    if stop.is_from_sub_agent(&spec.conversation) {
        return Ok(None);
    }
    let counter = folder.0.join("reminders");
    let so_far = fs::read_to_string(&counter).ok().and_then(|count| count.parse().ok());
    let so_far: u32 = so_far.filter(|_| stop.follows_reminder()).unwrap_or(0);
    if so_far >= MAX_REMINDERS {
        let length = spec.events.map_or(0, |events| events.tail.length());
        return fs::write(folder.0.join(IDLE_FILE), length.to_string()).map(|()| None);
    }
    fs::write(counter, (so_far + 1).to_string())
        .map(|()| Some(if spec.role == RunRole::Reviewer { REVIEWERS_REMINDER } else { REMINDER }))
}

/// True if the agent will get no more reminders, and nobody has given it anything new to do.
pub(crate) fn has_given_up(folder: &RunFolder, events: &EventLog) -> bool {
    let file = folder.0.join(IDLE_FILE);
    let Some(since) = fs::read_to_string(&file).ok().and_then(|length| length.parse().ok()) else { return false };
    let is_prompt = |line| matches!(events.dialect.entries(line)[..], [TranscriptEntry::Prompt { .. }]);
    let is_told = events.tail.starting_at(since).new_lines().any(is_prompt);
    if is_told {
        let _ = fs::remove_file(file);
    }
    !is_told && !folder.has(SIGNALLED)
}
