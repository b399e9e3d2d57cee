//! Keeps the inbox in step with what people have written, as it now stands.

use super::Transition;
use crate::text::{checksum, one_line};
use crate::{
    ActivityKind, Feedback, FeedbackContent, JudgedActivity, SelfCommentStatus, TaskText, Timestamp, TrustVerdict,
};

impl Transition<'_> {
    pub(super) fn take_activity(&mut self, judged: JudgedActivity) {
        let JudgedActivity { location, activity, verdict, is_by_own_account } = judged;
        let (tag, conversation) = (location.tag(&activity), &mut self.session.conversation);
        if matches!(verdict, TrustVerdict::Unknown(_)) || !conversation.needs_verdict(&location, &activity) {
            return;
        }
        let is_edited = !conversation.judged.insert(tag.clone());
        let position = conversation.inbox.iter().position(|it| it.message.comment_tagged(&tag).is_some());
        let queued = conversation.withdraw(&tag);
        let who = activity.author.as_ref().map_or("a deleted account", |author| &author.login);
        if let TrustVerdict::Deny(why) = verdict {
            conversation.versions.remove(&tag);
            self.log(format!("ignored a comment by {who}: {why}"));
        } else if activity.body.trim().is_empty() && activity.kind != ActivityKind::ChangesRequested {
            conversation.note_version(&location, &activity);
        } else {
            conversation.note_version(&location, &activity);
            self.log(format!("{}feedback from {who}", if is_edited { "edited " } else { "" }));
            let written_at = if is_edited { Some(self.now) } else { activity.published_at };
            let feedback = Feedback {
                self_comment: self.self_comment(written_at.filter(|_| is_by_own_account)),
                is_edit: is_edited && queued.is_none_or(|queued| queued.is_in_prompt || queued.is_edit),
                message: FeedbackContent::Comment(location, activity),
                is_in_prompt: false,
            };
            self.receive(feedback, written_at);
            // A corrected comment keeps its place in the thread.
            return position.into_iter().for_each(|at| self.session.conversation.inbox[at..].rotate_right(1));
        }
        if queued.is_some() {
            self.go_back_to_waiting();
        }
    }

    /// The comment loses its verdict too, in case the source only left it out of one list.
    pub(super) fn take_deletion(&mut self, tag: &str) {
        let conversation = &mut self.session.conversation;
        if conversation.withdraw(tag).is_some() {
            conversation.judged.remove(tag);
            conversation.versions.remove(tag);
            self.log("dropped a comment that has been deleted");
            self.go_back_to_waiting();
        }
    }

    /// Tells an agent that has been given `before` that the task now reads otherwise, unless the edit was undone first.
    pub(super) fn take_task_edit(&mut self, before: &TaskText) {
        let version = |text: &TaskText| checksum(&one_line(&format!("{} {}", text.title, text.body), usize::MAX));
        let (mut from, now) = (version(before), version(&self.session.task.shown_text()));
        if from == now || *before == TaskText::default() || self.session.conversation.agent.is_none() {
            return;
        }
        self.session.conversation.inbox.retain(|feedback| match &feedback.message {
            FeedbackContent::TaskEdited { from: known } if !feedback.is_in_prompt => {
                from.clone_from(known);
                false
            }
            _ => true,
        });
        if from == now {
            self.log("an edit of its title or body was undone");
            return self.go_back_to_waiting();
        }
        self.log("its title or body was edited");
        self.tell_agent(FeedbackContent::TaskEdited { from });
    }

    /// `written_at` is set for a comment by the daemon's own account.
    fn self_comment(&self, written_at: Option<Timestamp>) -> SelfCommentStatus {
        let is_in_run =
            |at| self.session.working_run().is_some() || self.session.runs.gone_by.is_some_and(|end| at <= end);
        match written_at.is_some_and(is_in_run) {
            true if self.session.progress.round.is_answering_itself => SelfCommentStatus::Repeated,
            true => SelfCommentStatus::First,
            false => SelfCommentStatus::No,
        }
    }
}
