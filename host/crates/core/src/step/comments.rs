//! Keeps the inbox in step with what people have written, as it now stands.

use super::Transition;
use crate::markdown::as_seen;
use crate::session::exact_version_of;
use crate::text::{checksum, one_line};
use crate::{
    Activity, ActivityDetails, ActivityKind, Admission, Feedback, FeedbackContent, JudgedActivity, OutsiderComment,
    SelfCommentStatus, SessionOutcome, SessionState, TaskText, Timestamp, TrustVerdict,
};

impl Transition<'_> {
    pub(super) fn take_activity(&mut self, judged: JudgedActivity) {
        let JudgedActivity { location, activity, verdict, is_by_own_account, is_addressed, is_bare_command } = judged;
        let activity = Activity { details: ActivityDetails::default(), ..activity };
        let (tag, conversation) = (location.tag(&activity), &mut self.session.conversation);
        if matches!(verdict, TrustVerdict::Unknown(_)) || !conversation.needs_verdict(&location, &activity) {
            return;
        }
        let is_edited = !conversation.judged.insert(tag.clone());
        let position = conversation.inbox.iter().position(|it| it.message.comment_tagged(&tag).is_some());
        let queued = conversation.withdraw(&tag);
        let who = activity.author.as_ref().map_or("a deleted account", |author| &author.login);
        let is_empty = activity.body.trim().is_empty() || is_bare_command;
        if let TrustVerdict::Deny(why) = verdict {
            conversation.versions.remove(&tag);
            self.log(format!("ignored a comment by {who}: {why}"));
        } else if is_empty && activity.kind != ActivityKind::ChangesRequested {
            conversation.note_version(&location, &activity);
        } else {
            conversation.note_version(&location, &activity);
            self.log(format!("{}feedback from {who}", if is_edited { "edited " } else { "" }));
            let written_at = if is_edited { Some(self.now) } else { activity.published_at };
            let feedback = Feedback {
                self_comment: self.self_comment(written_at.filter(|_| is_by_own_account)),
                is_edit: is_edited && queued.is_none_or(|queued| queued.is_in_prompt || queued.is_edit),
                is_quiet: !is_addressed && self.overhears(activity.kind == ActivityKind::Comment),
                ..Feedback::new(FeedbackContent::Comment(location, activity))
            };
            self.receive(feedback, written_at);
            // A corrected comment keeps its place in the thread.
            return position.into_iter().for_each(|at| self.session.conversation.inbox[at..].rotate_right(1));
        }
        if queued.is_some() {
            self.go_back_to_waiting();
        }
    }

    /// An admitted comment is feedback with only what its admitter could see, until it is edited or the 👍 is taken back.
    pub(super) fn take_admissions(&mut self, admissions: Vec<Admission>) {
        let before = std::mem::take(&mut self.session.conversation.outsiders);
        let watched = admissions.iter().map(|it| it.location.tag(&it.comment));
        // What is on a pull request that is no longer read stays as it was.
        let mut kept = before.clone();
        kept.retain(|tag, known| known.is_admitted && !watched.clone().any(|it| it == *tag));
        self.session.conversation.outsiders = kept;
        for Admission { location, comment, by } in admissions {
            let (tag, version) = (location.tag(&comment), exact_version_of(&comment));
            let known = before.get(&tag).filter(|known| known.version == version);
            let since = known.map_or(comment.details.changed_at, |known| known.since);
            let conversation = &mut self.session.conversation;
            conversation.outsiders.insert(tag.clone(), OutsiderComment { version, since, is_admitted: by.is_some() });
            if known.is_some_and(|known| known.is_admitted == by.is_some()) {
                continue;
            }
            let (was_queued, who) = (conversation.withdraw(&tag).is_some(), comment.author.as_ref());
            let who = who.map_or("", |author| &author.login);
            if let Some(by) = by {
                self.log(format!("feedback from {who}, admitted by {by}"));
                let seen = Activity { body: as_seen(&comment.body), details: ActivityDetails::default(), ..comment };
                self.tell_agent(FeedbackContent::Comment(location, seen));
            } else if was_queued {
                self.log(format!("dropped a comment by {who} that is no longer admitted"));
                self.go_back_to_waiting();
            }
        }
    }

    /// The comment loses its verdict too, in case the source only left it out of one list.
    pub(super) fn take_deletion(&mut self, tag: &str) {
        let conversation = &mut self.session.conversation;
        if conversation.withdraw(tag).is_some() {
            conversation.judged.remove(tag);
            conversation.versions.remove(tag);
            conversation.outsiders.remove(tag);
            self.log("dropped a comment that has been deleted");
            let was_task = self.session.is_on_request() && !self.session.has_begun();
            self.session.commands.requests.remove(tag);
            if was_task && !self.session.is_on_request() {
                return self.complete(SessionOutcome::Stopped, "ended because its request was deleted".into());
            }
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
        let is_quiet = self.overhears(true);
        self.receive(Feedback { is_quiet, ..Feedback::new(FeedbackContent::TaskEdited { from }) }, None);
    }

    /// Whether words without a command are not meant for the agent. `is_plain` is false for a review.
    fn overhears(&self, is_plain: bool) -> bool {
        let has_done_its_part = self.session.is_guest() && self.session.state == SessionState::WaitingForReview;
        has_done_its_part || (is_plain && self.wakes_on_commands_only())
    }

    pub(super) fn wakes_on_commands_only(&self) -> bool {
        self.policy.rule(&self.session.rule).is_some_and(|rule| rule.wakes_on_commands_only)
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
