//! One read of a subject, with every lookup of a trust decision answered from a table.

use copilotd_core::ports::LastEdits;
use copilotd_core::*;

use crate::scenario::{Scenario, actor, comment, rule, session, subject};

/// `distrusted` has write access, but the trust level leaves them out. `friend` is the reverse.
const WRITERS: [&str; 4] = ["maintainer", "colleague", "distrusted", "daemon"];
const TRUSTED: [&str; 3] = ["maintainer", "colleague", "friend"];

pub fn at(second: i64) -> Timestamp {
    Timestamp(second * 1000)
}

pub fn bot(login: &str) -> Option<Actor> {
    Some(Actor { login: login.into(), is_bot: true })
}

pub fn event(kind: HistoryEventKind, by: &str, second: i64) -> HistoryEvent {
    HistoryEvent { id: format!("{by}-{second}"), kind, actor: actor(by), at: at(second) }
}

pub fn labelled(by: &str, second: i64) -> HistoryEvent {
    event(HistoryEventKind::Labelled("copilotd".into()), by, second)
}

pub fn edited(by: &str, second: i64) -> HistoryEvent {
    event(HistoryEventKind::Edited, by, second)
}

pub fn written(by: &str, text: &str, second: i64) -> Activity {
    Activity { published_at: Some(at(second)), ..comment(by, text) }
}

pub fn marked(text: &str) -> String {
    marker::mark(text, "machine", "key")
}

pub fn on_issue(comments: impl IntoIterator<Item = Activity>) -> Vec<(CommentLocation, Activity)> {
    comments.into_iter().map(|comment| (CommentLocation::Issue, comment)).collect()
}

pub fn pull_request() -> CommentLocation {
    CommentLocation::PullRequest("7".into())
}

pub fn ended_at(second: i64) -> Session {
    let mut it = Scenario::waiting();
    it.now = at(second);
    it.command("/copilotd stop");
    it.session
}

/// Gives the session an earlier read of an outsider's comment on the issue.
pub fn remember_outsider(session: &mut Session, comment: &Activity, admitted_by: Option<&str>) {
    let (location, by) = (CommentLocation::Issue, admitted_by.map(String::from));
    let mut it = Scenario { session: session.clone(), ..Scenario::queued() };
    it.observe(|seen| seen.admissions = Some(vec![Admission { location, comment: comment.clone(), by }]));
    *session = it.session;
}

pub struct Read {
    pub session: Session,
    pub rule: Rule,
    pub subject: Subject,
    pub history: Option<SubjectHistory>,
    /// Of both the title and the body.
    pub last_editor: Option<Actor>,
    /// On every comment.
    pub thumbs_up: Vec<ThumbsUp>,
}

impl Read {
    pub fn of(subject: &Subject, events: &[HistoryEvent]) -> Read {
        let updated_at = events.last().map(|event| event.at).unwrap_or_default();
        Read {
            session: session("1", 0),
            rule: rule("Default"),
            subject: subject.clone(),
            history: Some(SubjectHistory { events: events.into(), updated_at, has_body_edits: true }),
            last_editor: events.last().and_then(|event| event.actor.clone()),
            thumbs_up: Vec::new(),
        }
    }

    pub fn plain() -> Read {
        Read::of(&subject(), &[])
    }

    pub fn decide<T>(&self, decision: impl Fn(&TrustCheck) -> TrustResult<T>) -> T {
        self.decide_counting(decision).0
    }

    /// The decision, and the number of lookups that it made.
    pub fn decide_counting<T>(&self, decision: impl Fn(&TrustCheck) -> TrustResult<T>) -> (T, usize) {
        let Read { session, rule, subject, .. } = self;
        let mut check = TrustCheck { session, rule, subject, evidence: TrustEvidence::default() };
        for lookups in 0..30 {
            match decision(&check) {
                Ok(decided) => return (decided, lookups),
                Err(TrustUndecided::Needs(lookup)) => self.answer(lookup, &mut check.evidence),
                Err(TrustUndecided::Editor(why)) => panic!("{why}"),
            }
        }
        panic!("the decision keeps asking");
    }

    fn answer(&self, lookup: TrustLookup, evidence: &mut TrustEvidence) {
        match lookup {
            TrustLookup::Role(who) => {
                let role = if WRITERS.contains(&&*who.actor.login) { Role::Write } else { Role::Read };
                evidence.roles.push((who, role));
            }
            TrustLookup::Verdict(who) => {
                let verdict =
                    if TRUSTED.contains(&&*who.actor.login) { TrustVerdict::Allow } else { TrustVerdict::Deny };
                evidence.verdicts.push((who, verdict(String::new())));
            }
            TrustLookup::History => evidence.history = Some(self.history.clone()),
            TrustLookup::LastEdits => {
                let (TaskText { title, body }, editor) = (TaskText::of(&self.subject), &self.last_editor);
                let edits = LastEdits { title, title_editor: editor.clone(), body, body_editor: editor.clone() };
                evidence.last_edits = Some(Some(edits));
            }
            TrustLookup::Login(source) => evidence.logins.push((source, "daemon".into())),
            TrustLookup::BotName(source) => evidence.bot_names.push((source, None)),
            TrustLookup::ThumbsUp(location, id) => evidence.thumbs_up.push(((location, id), self.thumbs_up.clone())),
        }
    }
}
