//! Copilot's `agentStop` hook, which sends an agent back to work if it stops without signalling.

use std::path::Path;
use std::{fs, io};

use serde_json::{Value, json};

use crate::Entry;
use crate::events::Dialect;
use crate::folder::{Mark, RunFolder};
use crate::tail::Tail;

/// In a row. A message from a person starts the count again.
pub(crate) const MOST_REMINDERS: u32 = 3;
/// Holds the length of the event log when the reminders ran out.
const IDLE: &str = "idle";
const REMINDER: &str = "You have not told copilotd how this run ended. If work remains, go on with it. Otherwise run \
    one of `copilotd session comment`, `copilotd session pr` and `copilotd session complete`, as your instructions say.";

/// As a plugin for this launch only, so that nothing is written to the worktree or to Copilot's settings.
pub(crate) fn write_plugin(folder: &Path) -> io::Result<()> {
    let command = "copilotd session event agent-stop";
    let hook = json!({ "type": "command", "bash": command, "powershell": command, "timeoutSec": 30 });
    fs::create_dir_all(folder)?;
    fs::write(folder.join("plugin.json"), json!({ "name": "copilotd", "version": "1.0.0" }).to_string())?;
    fs::write(folder.join("hooks.json"), json!({ "version": 1, "hooks": { "agentStop": [hook] } }).to_string())
}

pub fn allow() -> Value {
    json!({ "decision": "allow" })
}

pub(crate) fn answer(folder: &RunFolder, event: &Value) -> io::Result<Value> {
    // A subagent stops under a conversation of its own.
    let conversation = folder.spec().map(|spec| spec.conversation);
    if folder.has(Mark::Signalled) || event["sessionId"].as_str().is_some_and(|id| Some(id) != conversation.as_deref())
    {
        return Ok(allow());
    }
    let counter = folder.0.join("reminders");
    let so_far = fs::read_to_string(&counter).ok().and_then(|count| count.parse().ok());
    let so_far: u32 = so_far.filter(|_| event["stop_hook_active"] != false).unwrap_or(0);
    if so_far >= MOST_REMINDERS {
        let length =
            folder.spec().and_then(|spec| fs::metadata(spec.events?.tail.file).ok()).map_or(0, |log| log.len());
        return fs::write(folder.0.join(IDLE), length.to_string()).map(|()| allow());
    }
    fs::write(counter, (so_far + 1).to_string())?;
    Ok(json!({ "decision": "block", "reason": REMINDER }))
}

/// It will get no more reminders, and nobody has given it anything new to do.
pub(crate) fn has_given_up(folder: &RunFolder, log: &Path) -> bool {
    let Some(since) = fs::read_to_string(folder.0.join(IDLE)).ok().and_then(|length| length.parse().ok()) else {
        return false;
    };
    let is_told = Tail::new(log.into(), since)
        .new_lines()
        .any(|line| matches!(Dialect::Copilot.entries(line)[..], [Entry::Prompt { .. }]));
    if is_told {
        let _ = fs::remove_file(folder.0.join(IDLE));
    }
    !is_told && !folder.has(Mark::Signalled)
}
