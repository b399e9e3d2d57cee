//! What people write during a run reaches that run, before its work is handed in.

use super::Transition;
use crate::attachment::links_in;
use crate::{Attachment, Feedback, FeedbackContent, RunId, Session, prompt};

/// Agents cut a command's output at about 30 KB. What does not fit waits for the next run.
const MAX_UNREAD_BYTES: usize = 20_000;

impl Session {
    /// What people have written that the agent, which is at work in `run`, has not been told. Oldest first.
    pub fn unread(&self, run: &RunId) -> impl Iterator<Item = &Feedback> {
        let (is_author, mut size) = (self.working_run() == Some(run) && !self.is_reviewer(run), 0);
        let written = self.conversation.inbox.iter().filter(move |it| is_author && it.is_unread());
        written.take_while(move |feedback| {
            size += prompt::quote(feedback).len();
            size <= MAX_UNREAD_BYTES
        })
    }
}

impl Transition<'_> {
    pub(super) fn said(&mut self, text: String) {
        if self.session.ending().is_some() {
            return self.refuse("the session has already ended".into());
        }
        self.log("feedback from the operator");
        self.tell_agent(FeedbackContent::Said(text));
    }

    /// Refuses a hand-in with what is unread, which then counts as part of the run's prompt. `links` are those that
    /// `attachments` were looked for in.
    pub(super) fn hand_in_deferred(&mut self, run: &RunId, links: &[String], attachments: Vec<Attachment>) {
        let links_of = |feedback: &Feedback| match &feedback.message {
            FeedbackContent::Comment(_, comment) => links_in(&comment.body),
            _ => Vec::new(),
        };
        // A comment that came after the download may have files that are not here yet.
        let has_files = |feedback: &&Feedback| links_of(feedback).iter().all(|link| links.contains(link));
        let unread: Vec<&Feedback> = self.session.unread(run).take_while(has_files).collect();
        if unread.is_empty() {
            return self.refuse("the feedback on this task has just changed; run the same command again".into());
        }
        let own_links: Vec<String> = unread.iter().copied().flat_map(links_of).collect();
        let (count, text) = (unread.len(), prompt::for_unread(&unread, &attachments, &own_links));
        let (inbox, round) = (&self.session.conversation.inbox, &self.session.progress.round);
        self.session.progress.round.woken_by = self
            .session
            .comment_to_react_to(inbox.iter().filter(|it| it.is_unread()).take(count))
            .or(round.woken_by.clone());
        let told = self.session.conversation.inbox.iter_mut().filter(|it| it.is_unread()).take(count);
        told.for_each(|feedback| feedback.is_in_prompt = true);
        self.session.worktree.attachments = attachments;
        self.log("told the agent what was written during its run");
        self.refuse(text);
    }
}
