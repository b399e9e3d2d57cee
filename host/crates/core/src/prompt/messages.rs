//! A conversation as people read it. It is stored as prompts quote it, so this undoes the quoting.

use super::feedback::quote;
use crate::{Conversation, HistoryEntry};

#[derive(Debug, PartialEq, Eq)]
pub struct ConversationMessage {
    pub is_agents: bool,
    /// Who did what, as in "maintainer commented on the task".
    pub lead: String,
    pub text: String,
    /// True if no run has been told this yet.
    pub is_unread: bool,
}

impl Conversation {
    /// Oldest first.
    pub fn messages(&self) -> Vec<ConversationMessage> {
        let past = self.history.iter().map(|entry| unquote(entry.text(), matches!(entry, HistoryEntry::Other(_))));
        let present = self.inbox.iter().filter(|feedback| feedback.message.is_persons_words());
        let present =
            present.map(|it| ConversationMessage { is_unread: !it.is_in_prompt, ..unquote(&quote(it), false) });
        past.chain(present).collect()
    }
}

fn unquote(quoted: &str, may_be_agents: bool) -> ConversationMessage {
    let mut lines = quoted.lines();
    let lead = lines.next().unwrap_or_default().trim_end_matches([':', '.']);
    let fence = lines.next().map(|opening| opening.trim_end_matches("text"));
    let text = lines.take_while(|line| Some(*line) != fence).collect::<Vec<_>>().join("\n");
    let (is_agents, lead) = match lead.strip_prefix("You ").filter(|_| may_be_agents) {
        Some(rest) => (true, format!("The agent {}", rest.replace("your ", "its "))),
        None => (false, lead.replace("The operator wrote to you", "You wrote").replace("your work", "the work")),
    };
    ConversationMessage { is_agents, lead, text, is_unread: false }
}
