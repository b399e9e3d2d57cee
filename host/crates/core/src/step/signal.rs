//! What agents and the operator ask for.

use super::Transition;
use crate::text::{fenced, one_line};
use crate::{
    AgentSignal, CommentLocation, CommentTarget, Conversation, ExitingRun, FailureCounts, FeedbackContent,
    HistoryEntry, NewComment, NotificationKind, Proposed, Review, Role, RuleMatch, RunId, SessionOutcome, SessionState,
    SessionStatus, Spend, TaskText, Timestamp, prompt,
};

/// A run's comments outside threads. The one that ends the run is always allowed.
const MAX_COMMENTS_PER_RUN: usize = 5;
const MAX_REPLIES_PER_THREAD: usize = 2;
const MAX_REPLIES_PER_RUN: usize = 50;
const MAX_HISTORY_BYTES: usize = 60_000;

impl Transition<'_> {
    pub(super) fn signalled(&mut self, from: Option<&RunId>, signal: AgentSignal, sent_at: Timestamp) {
        match (self.session.ending(), &signal) {
            (Some(_), AgentSignal::Complete) => return,
            (Some(_), _) => return self.refuse("the session has already ended".into()),
            (None, _) => {}
        }
        if from.is_some_and(|run| !self.session.accepts_requests_from(run)) {
            return self.refuse("this run has been ended, so it no longer speaks for the session".into());
        }
        let signal = match signal {
            AgentSignal::Verdict(verdict) => return self.verdict_given(from, verdict),
            _ if from.is_some_and(|run| self.session.is_reviewer(run)) => {
                return self.refuse("a reviewer may only give its verdict, with `copilotd session verdict`".into());
            }
            AgentSignal::Propose(Proposed::Split { .. }) if self.session.any_pull_request_id().is_some() => {
                return self.refuse("only an issue that has no pull request can be split".into());
            }
            // The run has handed in its work, and a last word must not take that back.
            AgentSignal::Complete if from.is_some() && self.session.stage().is_some() => return,
            AgentSignal::Complete if from.is_some() && self.would_drop_work_unseen() => {
                return self.refuse(
                    "your last hand-in was not pushed, and nobody knows; hand in again, or say why not with `copilotd \
                     session comment`"
                        .into(),
                );
            }
            AgentSignal::Comment(body) if from.is_some() && self.session.stage().is_some() => {
                AgentSignal::Reply(NewComment { to: self.session.comment_location().into(), body })
            }
            signal => signal,
        };
        if let Some(Err(refusal)) = from.map(|_| self.count_post(&signal)) {
            return self.refuse(refusal);
        }
        let words = match &signal {
            AgentSignal::Reply(post) => return self.reply(post.clone(), from.is_some()),
            AgentSignal::Comment(message) => Some(format!("You commented:\n{}", fenced(message))),
            AgentSignal::Propose(it) => {
                Some(format!("You proposed this {}:\n{}", it.noun(), fenced(&it.as_markdown())))
            }
            _ => None,
        };
        self.drop_candidate();
        self.close_run(from, words, sent_at);
        self.session.conversation.planning.proposal = None;
        match signal {
            AgentSignal::Comment(message) => self.ask(message),
            AgentSignal::Propose(proposed) => self.proposed(proposed),
            AgentSignal::Review(review) => self.await_review(review, None),
            AgentSignal::Complete if from.is_some() && self.session.has_own_review() => self.keep_waiting(),
            AgentSignal::Complete if from.is_some() => self.enter(SessionState::Finishing, "the agent says it is done"),
            AgentSignal::Complete => self.complete(SessionOutcome::Completed, "completed by the operator".into()),
            AgentSignal::Reply(_) | AgentSignal::Verdict(_) => {}
        }
    }

    /// Whether a hand-in was turned back, and no person has had a say in this run.
    fn would_drop_work_unseen(&self) -> bool {
        let mut told = prompt::carried(&self.session.conversation.inbox).map(|feedback| &feedback.message);
        self.session.progress.gate.turned_back.is_some() && !told.any(FeedbackContent::is_persons_words)
    }

    /// For a signal that ends the run. `words` are the agent's own, for the history.
    pub(super) fn close_run(&mut self, from: Option<&RunId>, words: Option<String>, sent_at: Timestamp) {
        if from.is_some() {
            self.remember_round(words);
            self.session.runs.gone_by = Some(sent_at + self.policy.shutdown_delay);
        }
        self.sign_off(from.is_some());
    }

    pub(super) fn ask(&mut self, mut message: String) {
        self.session.progress.round.woken_by = None;
        let waiting = SessionState::WaitingForFeedback { question: Some(message.clone()) };
        self.enter(waiting, format!("waits for an answer to: {}", one_line(&message, 200)));
        self.call_for(NotificationKind::NeedsPerson, format!("It asks:\n\n{message}"));
        if let Some(author) = self.session.subject.author.as_ref().filter(|_| self.session.task.author_needs_admission)
        {
            let login = one_line(&author.login, 100);
            message +=
                &format!("\n\n---\n\nAn answer by {login} reaches me once someone with write access gives it a 👍.");
        }
        if self.wakes_on_commands_only() {
            message += "\n\n---\n\nBegin an answer with `/copilotd`, so that it reaches me.";
        }
        self.comment(message);
    }

    pub(super) fn told(&mut self, id: &str, author: String, text: String) {
        if self.session.ending().is_some() {
            return self.refuse("the session has already ended".into());
        }
        if self.session.conversation.judged.insert(format!("chat/{id}")) {
            self.log(format!("feedback from {}, in chat", one_line(&author, 100)));
            self.tell_agent(FeedbackContent::Chat { author, text });
        }
    }

    pub(super) fn held(&mut self) {
        if self.session.hold.is_some() {
            return;
        }
        if self.session.ending().is_some() && self.session.checkout.on_disk().is_none() {
            return self.refuse("the session has ended, and has no worktree to take over".into());
        }
        self.drop_candidate();
        if self.session.holds_slot() && self.session.runs.exiting.is_none() {
            self.dismiss_run();
            self.session.state = SessionState::Pending;
        }
        if let Some(exiting) = &mut self.session.runs.exiting {
            (exiting.stop_at, exiting.may_signal) = (self.now, false);
        }
        // A hook that a crash cut short leaves no trace, so the worktree is reclaimed in any case.
        self.session.worktree.is_lent = true;
        self.session.hold = Some("the operator has taken it over".into());
        self.log("put on hold by the operator");
    }

    pub(super) fn released(&mut self) {
        if self.session.hold.take().is_none() {
            return self.refuse("the session is not on hold".into());
        }
        if self.session.ending().is_none() && self.session.checkout.on_disk().is_some() {
            let note = "Someone else has had your worktree since your last run. Look at `git status` and `git log`, \
                        and build on what they did.";
            self.tell_agent(FeedbackContent::Note(note.into()));
        }
        // Reclaiming the worktree is what shows the person's commits in the clone.
        self.session.worktree.is_lent = true;
        self.log("released by the operator");
    }

    pub(super) fn dismissed(&mut self) {
        match (self.session.status(), &mut self.session.state) {
            (SessionStatus::Failed, SessionState::Ended(ending)) => {
                ending.is_dismissed = true;
                self.log("dismissed by the operator");
            }
            _ => self.refuse("only a session that has failed for good can be dismissed".into()),
        }
    }

    /// Counts the comment that an agent's signal would post. An error says why it is one too many.
    fn count_post(&mut self, signal: &AgentSignal) -> Result<(), String> {
        let to = match signal {
            AgentSignal::Reply(post) => post.to.clone(),
            AgentSignal::Comment(_) | AgentSignal::Propose(_) | AgentSignal::Review(Review::Branch { .. })
                if self.session.runs.exiting.is_some() =>
            {
                self.session.comment_location().into()
            }
            _ => return Ok(()),
        };
        let is_in_thread = |to: &CommentTarget| matches!(to, CommentTarget::PullRequest { thread: Some(_), .. });
        let posts = &mut self.session.progress.since_launch.posts;
        let (in_threads, others): (Vec<_>, Vec<_>) = posts.iter().partition(|post| is_in_thread(post));
        let limit = match is_in_thread(&to) {
            false if others.len() >= MAX_COMMENTS_PER_RUN => format!("{MAX_COMMENTS_PER_RUN} comments"),
            true if in_threads.len() >= MAX_REPLIES_PER_RUN => format!("{MAX_REPLIES_PER_RUN} replies in threads"),
            true if posts.iter().filter(|post| **post == to).count() >= MAX_REPLIES_PER_THREAD => {
                format!("{MAX_REPLIES_PER_THREAD} replies in one thread")
            }
            _ => {
                posts.push(to);
                return Ok(());
            }
        };
        Err(format!(
            "a run may post {limit}, since each notifies people; put the rest in the comment that ends the run"
        ))
    }

    /// An agent that has nothing to do does not end a review, in which more feedback may come.
    pub(super) fn keep_waiting(&mut self) {
        (self.session.progress.round.woken_by, self.session.progress.gate.turned_back) = (None, None);
        self.enter(SessionState::WaitingForReview, "the agent has nothing to do, and its work still waits for review");
    }

    /// Keeps what a run was told and what it answered. What it was told goes before the replies that it has posted.
    fn remember_round(&mut self, words: Option<String>) {
        let replies = self.session.progress.since_launch.posts.len();
        let Conversation { agent, inbox, history, .. } = &mut self.session.conversation;
        agent.iter_mut().for_each(|conversation| conversation.is_replacement = false);
        let position = history.len().saturating_sub(replies);
        history.splice(position..position, prompt::round(inbox));
        self.remember(words.map(HistoryEntry::Other));
    }

    pub(super) fn remember(&mut self, entry: Option<HistoryEntry>) {
        let history = &mut self.session.conversation.history;
        history.extend(entry);
        // An entry that can never fit must not push out all the others.
        history.retain(|entry| entry.text().len() <= MAX_HISTORY_BYTES);
        while history.iter().map(|entry| entry.text().len()).sum::<usize>() > MAX_HISTORY_BYTES {
            history.remove(0);
        }
    }

    fn reply(&mut self, post: NewComment, by_agent: bool) {
        self.log(format!("replied: {}", one_line(&post.body, 200)));
        let place = match &post.to {
            CommentTarget::PullRequest { thread: Some(id), .. } => format!(" in thread {}", one_line(id, 100)),
            _ => String::new(),
        };
        self.remember(by_agent.then(|| HistoryEntry::Other(format!("You replied{place}:\n{}", fenced(&post.body)))));
        self.step.comments.push(post);
    }

    pub(super) fn refused_unheard(&mut self, from: &RunId, reason: String, was_its_last: bool) {
        if self.session.is_reviewer(from) {
            return self.log(format!("refused a queued request of the reviewer: {reason}"));
        }
        if self.session.accepts_requests_from(from) {
            self.log(format!("refused a queued request: {reason}"));
            let notice = format!("A request of yours was queued, and later refused: {reason}");
            self.tell_agent(FeedbackContent::Notice(notice));
        }
        // An agent on a terminal would wait for ever. The notice wakes it again, within `maxRedispatches`.
        if was_its_last && self.session.working_run() == Some(from) {
            self.sign_off(false);
            self.session.state = SessionState::WaitingForFeedback { question: None };
        }
    }

    pub(super) fn reset(&mut self, by: &str) {
        if self.session.hold.is_some() {
            return self.refuse("the session is on hold, and a reset removes its worktree; release it first".into());
        }
        self.dismiss_run();
        self.session.conversation = Conversation::default();
        if self.session.task.text != TaskText::default() {
            self.session.task.text = TaskText::of(&self.session.subject);
        }
        if self.session.pull_request_id() == Some(&self.session.key.id) && self.session.subject.pull.is_some() {
            self.session.review = None;
        }
        // The next read lets go of the branch too, unless a review is open on it.
        self.discard_worktree();
        // The read that precedes every launch checks the author's real role.
        let rule_match = self.policy.match_rules(&self.session.key, None, &self.session.subject, Some(Role::Write));
        if let (None, RuleMatch::Matches { rule }) = (self.policy.rule(&self.session.rule), rule_match) {
            self.session.rule = rule;
        }
        self.session.runs.spent = Spend::default();
        self.session.runs.exiting.iter_mut().for_each(|exiting| exiting.is_written_off = true);
        self.start_over(&format!("reset by {by}"));
    }

    /// Marks the run's feedback as answered, and leaves the run time to exit by itself.
    pub(super) fn sign_off(&mut self, by_agent: bool) {
        self.catch_up_with_run();
        if by_agent {
            self.session.progress.failures = FailureCounts::default();
            self.session.conversation.inbox.retain(|feedback| !feedback.is_in_prompt);
            self.session.worktree.news.clear();
        }
        if let Some(run) = self.session.working_run().cloned() {
            let stop_at = self.now + self.policy.shutdown_delay;
            self.session.runs.exiting = Some(ExitingRun { run, stop_at, may_signal: true, is_written_off: false });
        }
    }

    /// `report` is what the commit has passed, where no description says so.
    pub(super) fn await_review(&mut self, review: Review, report: Option<String>) {
        let reason = match &review {
            Review::PullRequest { id, .. } => {
                let to = CommentLocation::PullRequest(id.clone()).into();
                self.step.comments.extend(report.map(|body| NewComment { to, body }));
                format!("waits for a review of pull request {id}")
            }
            Review::Branch { name, base, head } => {
                self.comment(format!(
                    "The branch `{name}` is ready for review at {head:.10}. \
                     Merge it into `{base}` to finish, or reply here to ask for changes.{}",
                    report.map(|report| format!("\n\n{report}")).unwrap_or_default()
                ));
                format!("waits for a review of the branch {name}")
            }
        };
        let url = if let Review::PullRequest { url: Some(url), .. } = &review { url.as_str() } else { "" };
        let notice = format!("It {reason}. {url}").trim_end().into();
        (self.session.review, self.session.progress.round.woken_by) = (Some(review), None);
        self.enter(SessionState::WaitingForReview, reason);
        self.call_for(NotificationKind::NeedsPerson, notice);
    }
}
