//! What people write during a run reaches that run, before its work is handed in.

use super::Transition;
use crate::attachment::links_in;
use crate::{Attachment, Feedback, FeedbackChannel, FeedbackContent, RunId, Session, prompt};

impl FeedbackChannel {
    /// Agents cut a hook's text at 10 KB, and a command's output at about 30 KB. What does not fit waits.
    fn max_bytes(self) -> usize {
        match self {
            FeedbackChannel::Hook => 8_000,
            FeedbackChannel::HandIn => 20_000,
        }
    }
}

impl Session {
    /// What people have written that the agent, which is at work in `run`, has not been told. Oldest first.
    pub fn unread(&self, run: &RunId, channel: FeedbackChannel) -> impl Iterator<Item = &Feedback> {
        let (is_author, mut size) = (self.working_run() == Some(run) && !self.is_reviewer(run), 0);
        let written = self.conversation.inbox.iter().filter(move |it| is_author && it.is_unread());
        written.take_while(move |feedback| {
            size += prompt::quote(feedback).len();
            size <= channel.max_bytes()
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

    /// Refuses the request with what is unread, which then counts as part of the run's prompt. `links` are those that
    /// `attachments` were looked for in.
    pub(super) fn feedback_taken(
        &mut self,
        run: &RunId,
        channel: FeedbackChannel,
        links: &[String],
        attachments: Vec<Attachment>,
    ) {
        let links_of = |feedback: &Feedback| match &feedback.message {
            FeedbackContent::Comment(_, comment) => links_in(&comment.body),
            _ => Vec::new(),
        };
        // A comment that came after the download may have files that are not here yet.
        let has_files = |feedback: &&Feedback| links_of(feedback).iter().all(|link| links.contains(link));
        let unread: Vec<&Feedback> = self.session.unread(run, channel).take_while(has_files).collect();
        if unread.is_empty() {
            let again = "the feedback on this task has just changed; run the same command again";
            return self.step.refusal = (channel == FeedbackChannel::HandIn).then(|| again.into());
        }
        let own_links: Vec<String> = unread.iter().copied().flat_map(links_of).collect();
        let (count, text) = (unread.len(), prompt::for_unread(channel, &unread, &attachments, &own_links));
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
