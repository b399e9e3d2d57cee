//! Sends an agent back to work if it stops without signalling, where it has a hook that asks.

use std::{fs, io};

use copilotd_agent::{Entry, Events, Stop};

use crate::folder::{Mark, RunFolder};

/// In a row. A message from a person starts the count again.
pub(crate) const MOST_REMINDERS: u32 = 3;
/// Holds the length of the event log when the reminders ran out.
const IDLE: &str = "idle";
const REMINDER: &str = "You have not told copilotd how this run ended. If work remains, go on with it. Otherwise run \
    one of `copilotd session comment`, `copilotd session pr` and `copilotd session complete`, as your instructions say.";

/// `None` lets it stop.
pub(crate) fn answer(folder: &RunFolder, stop: &Stop) -> io::Result<Option<&'static str>> {
    let Some(spec) = folder.spec().filter(|_| !folder.has(Mark::Signalled)) else { return Ok(None) };
    // A subagent stops under a conversation of its own.
    if stop.conversation.as_ref().is_some_and(|id| *id != spec.conversation) {
        return Ok(None);
    }
    let counter = folder.0.join("reminders");
    let so_far = fs::read_to_string(&counter).ok().and_then(|count| count.parse().ok());
    let so_far: u32 = so_far.filter(|_| stop.follows_reminder).unwrap_or(0);
    if so_far >= MOST_REMINDERS {
        let length = spec.events.map_or(0, |events| events.tail.length());
        return fs::write(folder.0.join(IDLE), length.to_string()).map(|()| None);
    }
    fs::write(counter, (so_far + 1).to_string()).map(|()| Some(REMINDER))
}

/// It will get no more reminders, and nobody has given it anything new to do.
pub(crate) fn has_given_up(folder: &RunFolder, events: &Events) -> bool {
    let Some(since) = fs::read_to_string(folder.0.join(IDLE)).ok().and_then(|length| length.parse().ok()) else {
        return false;
    };
    let is_prompt = |line| matches!(events.dialect.harness().entries(line)[..], [Entry::Prompt { .. }]);
    let is_told = events.tail.from(since).new_lines().any(is_prompt);
    if is_told {
        let _ = fs::remove_file(folder.0.join(IDLE));
    }
    !is_told && !folder.has(Mark::Signalled)
}
