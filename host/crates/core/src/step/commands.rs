//! What each command in a comment does.

use super::Transition;
use crate::text::one_line;
use crate::{
    COMMAND_LIFE, CommentCommand, CommentLocation, CommentTarget, Emoji, GivenCommand, NewComment, Reaction,
    ReactionTarget, SessionOutcome, Timestamp, Trigger,
};

const MAX_UNACKNOWLEDGED: usize = 10;
/// A command without a time never grows old.
const FOR_EVER: Timestamp = Timestamp(i64::MAX);
const HELP: &str = "Anyone with write access can begin a line of a comment with one of these:\n\n\
    | Command | Effect |\n|---|---|\n\
    | `/copilotd` and a request or a question | I do it, or answer it |\n\
    | `/copilotd plan` | I propose a plan before I push anything more |\n\
    | `/copilotd approve` | You approve my plan, or an outsider's issue or pull request as it now is |\n\
    | `/copilotd stop` | I stop. What I have not pushed is saved |\n\
    | `/copilotd retry` | I start again, with a new conversation |\n\
    | `/copilotd status` | I say how far I am |";
const CLOSED: &str = "This is closed, so I do nothing here. Reopen it, and ask me again.";
const ISSUE_CLOSED: &str = "The issue for this is closed, so I do nothing here. Reopen the issue, and ask me again.";

impl Transition<'_> {
    /// `is_match` says whether the subject has a rule, going by the read that found the command.
    pub(super) fn commanded(&mut self, given: GivenCommand, is_match: bool) {
        let by = one_line(&given.by.login, 100);
        self.session.commands.remembered_until = given.at.map_or(FOR_EVER, |at| at.max(self.now) + COMMAND_LIFE);
        let is_on_subject = given.location == self.session.comment_location();
        let answer = match given.command {
            CommentCommand::Help => Some(HELP.into()),
            CommentCommand::Status if self.session.commands.starts_again => Some("I am about to begin.".into()),
            CommentCommand::Status if self.session.is_dormant() => {
                Some("I am not working on this. To have me begin, write `/copilotd` and what you want.".into())
            }
            CommentCommand::Status => Some(self.session.status_text()),
            CommentCommand::Stop => self.stop(&by),
            _ if !self.session.subject.open => Some(if is_on_subject { CLOSED } else { ISSUE_CLOSED }.into()),
            CommentCommand::Ask | CommentCommand::Plan if !is_on_subject && self.session.awaits_reopening() => {
                Some(CLOSED.into())
            }
            CommentCommand::Approve if !is_on_subject => Some("I take an approval only on the issue.".into()),
            CommentCommand::Ask | CommentCommand::Plan => self.take_request(&given, &by),
            CommentCommand::Retry => self.retry(&given, &by, is_match),
            CommentCommand::Approve => self.approve_by_command(&given, &by),
        };
        self.acknowledge(&given);
        let to = match given.location {
            CommentLocation::Issue => CommentTarget::Issue,
            CommentLocation::PullRequest(id) => CommentTarget::PullRequest { id, thread: given.thread },
        };
        let answer = answer.map(|body| NewComment { to, body }).filter(|it| !self.step.comments.contains(it));
        self.step.comments.extend(answer);
    }

    // Each of these returns its answer, if the reaction does not say enough.

    fn stop(&mut self, by: &str) -> Option<String> {
        self.session.commands.starts_again = false;
        if self.session.ending().is_none() {
            self.complete(SessionOutcome::Stopped, format!("stopped by {by}"));
        }
        None
    }

    /// The comment itself reaches the agent as feedback.
    fn take_request(&mut self, given: &GivenCommand, by: &str) -> Option<String> {
        if let Some(ending) = self.session.ending() {
            if !given.may_start {
                return Some(self.how_to_start_again(false));
            }
            // Earlier requests were done or stopped, unless the session failed.
            if ending.outcome != SessionOutcome::Failed && !self.session.commands.starts_again {
                for tag in std::mem::take(&mut self.session.commands.requests) {
                    self.session.conversation.withdraw(&tag);
                }
            }
            (self.session.commands.starts_again, self.step.wants_read) = (true, true);
        }
        self.log(format!(
            "{by} asks for {}",
            if given.command == CommentCommand::Plan { "a plan" } else { "something" }
        ));
        self.session.commands.requests.extend(given.has_more.then(|| given.location.tag_of(&given.id)));
        // Whoever asks a session that has had all its rounds is told so.
        self.session.progress.round.limit_announced = false;
        if given.may_start {
            self.note_trigger(given);
        }
        if given.command == CommentCommand::Plan {
            self.plan_asked(by);
        }
        None
    }

    fn retry(&mut self, given: &GivenCommand, by: &str, is_match: bool) -> Option<String> {
        if self.session.hold.is_some() {
            return Some("Whoever runs copilotd has taken this over, so I cannot start again for now.".into());
        }
        if !is_match {
            let rule = self.policy.command_rule(&self.session.key, &self.session.subject).filter(|_| given.may_start);
            let Some(rule) = rule.filter(|_| !self.session.is_dormant()) else {
                return Some(self.how_to_start_again(given.may_start));
            };
            (self.session.rule, self.session.commands.is_only_match) = (rule.name.clone(), true);
        }
        self.reset(by);
        self.step.wants_read = true;
        None
    }

    fn approve_by_command(&mut self, given: &GivenCommand, by: &str) -> Option<String> {
        let is_live = self.session.ending().is_none();
        if is_live && self.session.task.missing_approval.is_some() {
            self.note_trigger(given);
        } else if is_live {
            return self.proposal_approved_in_comment(by, given.is_blind);
        } else {
            return Some("Nothing here waits for an approval.".into());
        }
        None
    }

    /// The next read finds out whether the subject is still what the comment's author saw.
    fn note_trigger(&mut self, given: &GivenCommand) {
        let Some(at) = given.at.filter(|_| given.location == self.session.comment_location()) else { return };
        self.session.commands.trigger = Some(Trigger { id: format!("comment/{}", given.id), by: given.by.clone(), at });
        self.step.wants_read |= self.session.task.missing_approval.is_some();
    }

    /// `may_ask` is true if a request in a comment would start the session.
    pub(super) fn how_to_start_again(&self, may_ask: bool) -> String {
        let states = self.policy.rule(&self.session.rule).map(|rule| rule.states().join("` or `")).unwrap_or_default();
        let way = match self.session.ending() {
            _ if self.session.awaits_reopening() => "reopen the pull request, or comment `/copilotd retry`",
            _ if may_ask => "write `/copilotd` and what you want",
            Some(ending) if ending.released && !states.is_empty() => {
                &format!("move it to `{states}`, with any label or assignment that starts me")
            }
            Some(ending) if ending.released => "give it the label or the assignment that starts me",
            _ => "comment `/copilotd retry`",
        };
        let not = if self.session.is_dormant() { "not" } else { "no longer" };
        format!("I am {not} working on this, so comments here do not reach me. To start me, {way}.")
    }

    fn acknowledge(&mut self, given: &GivenCommand) {
        let session = &mut *self.session;
        // Reactions go to the subject's source, which does not have the pull request of a session with a code host.
        let is_reachable = session.code_home.is_none() || given.location == CommentLocation::Issue;
        if is_reachable && self.policy.rule(&session.rule).is_some_and(|rule| rule.reacts) {
            let emoji = if given.command == CommentCommand::Ask { Emoji::Eyes } else { Emoji::ThumbsUp };
            let id = session.address_of(&given.location).2.into();
            let waiting = &mut session.commands.unacknowledged;
            waiting.push(Reaction { emoji, anchor: ReactionTarget { id, activity: Some(given.id.clone()) } });
            waiting.drain(..waiting.len().saturating_sub(MAX_UNACKNOWLEDGED));
        }
    }
}
