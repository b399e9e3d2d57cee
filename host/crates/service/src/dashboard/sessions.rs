//! Sessions as the dashboard shows them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use copilotd_core::text::one_line;
use copilotd_core::{
    Approval, BudgetScope, QueueObstacle, RunId, Session, SessionId, SessionState, SessionStatus, admit, display_key,
    outlook,
};
use copilotd_web::dashboard::view::{SessionGroup, SessionGroupKind, SessionPage, SessionRow};

use crate::clock::relative;
use crate::queries::{SessionDetails, SessionViewer, TroubleView};

const MAX_ROWS: usize = 50;
const MAX_ENDED_ROWS: usize = 10;
const MAX_ENTRIES: usize = 300;

/// Sorts the sessions into the dashboard's groups, and words their rows.
pub struct SessionBoard<'a> {
    sessions: &'a [Session],
    viewer: &'a SessionViewer,
    /// Each queued session's place in the queue, and what holds it back.
    queue: HashMap<&'a SessionId, (usize, Option<QueueObstacle>)>,
}

impl<'a> SessionBoard<'a> {
    pub fn new(sessions: &'a [Session], viewer: &'a SessionViewer) -> SessionBoard<'a> {
        let queue = viewer.policy.iter().flat_map(|policy| admit(sessions, policy, &viewer.admission, |_| false));
        let queue = queue.enumerate().map(|(place, (session, obstacle))| (&session.id, (place, obstacle))).collect();
        SessionBoard { sessions, viewer, queue }
    }

    pub fn groups(&self) -> Vec<SessionGroup> {
        let mut groups: BTreeMap<SessionGroupKind, Vec<&Session>> = BTreeMap::new();
        for session in self.sessions.iter().filter(|session| !session.is_pruned()) {
            groups.entry(self.group_of(session)).or_default().push(session);
        }
        let group = |(kind, mut sessions): (SessionGroupKind, Vec<&Session>)| {
            // Among those that need a person, a review is the one that is expected to take its time.
            sessions.sort_by_key(|session| {
                let is_routine =
                    session.status() == SessionStatus::WaitingForReview && session.stuck_repair().is_none();
                (is_routine, self.queue.get(&session.id).map(|(place, _)| *place), Reverse(session.updated_at))
            });
            let most = if kind == SessionGroupKind::Ended { MAX_ENDED_ROWS } else { MAX_ROWS };
            let rows = sessions.iter().take(most).map(|session| self.row(session)).collect();
            SessionGroup { kind, count: sessions.len(), rows }
        };
        groups.into_iter().map(group).collect()
    }

    pub fn page(&self, session: &Session, details: SessionDetails, run: Option<u32>) -> SessionPage {
        let SessionDetails { view, timeline, troubles, .. } = details;
        let rule = self.viewer.policy.as_ref().and_then(|policy| policy.rule(&session.rule));
        let agent = rule.map(|rule| rule.agent_for(&session.subject).name.clone());
        let machine =
            |name| format!("{name}; each run's transcript is only on the dashboard of the machine that it ran on");
        let facts = [
            ("Rule", Some(view.rule.clone())),
            ("Agent", agent),
            ("Author", session.subject.author.as_ref().map(|author| author.login.clone())),
            ("Approved by", view.approved_by.clone()),
            ("Branch", view.branch.clone()),
            ("Machine", view.machine.as_ref().map(machine)),
            ("Worktree", view.worktree.as_ref().map(|path| path.display().to_string())),
            ("Runs", Some(view.counts())),
            ("Used", view.spent.in_words()),
        ];
        let links =
            [("Subject", view.url), ("Pull request", view.pull_request_url), ("Remote session", view.remote_url)];
        let run = run.filter(|run| (1..=view.run_count).contains(run)).unwrap_or(view.run_count);
        let transcript = self.viewer.runner.transcript(&RunId::of(&session.id, run), &RunId::of(&session.id, run + 1));
        let entries = transcript.map(|mut transcript| transcript.read_new().0).unwrap_or_default();
        let left_out = entries.len().saturating_sub(MAX_ENTRIES);
        let needs_approval = session.status() == SessionStatus::WaitingForApproval;
        SessionPage {
            is_paused: self.viewer.admission.paused_since.is_some(),
            row: self.row(session),
            outlook: self.outlook(session),
            facts: filled(facts),
            links: filled(links),
            troubles: troubles.iter().map(TroubleView::summary_with_age).collect(),
            approval: needs_approval.then(|| Approval::of(&session.subject, "the operator".into())),
            has_ended: session.ending().is_some(),
            timeline: timeline.into_iter().map(|event| (relative(event.at.0), event.reason)).collect(),
            run_count: view.run_count,
            run,
            transcript: entries.into_iter().skip(left_out).collect(),
            left_out,
        }
    }

    fn group_of(&self, session: &Session) -> SessionGroupKind {
        let has_no_rule = self.viewer.policy.as_ref().is_some_and(|policy| policy.rule(&session.rule).is_none());
        let is_spent =
            matches!(self.obstacle(session), Some(QueueObstacle::Budget(it)) if it.scope == BudgetScope::Session);
        match session.status() {
            _ if session.needs_person() || is_spent || self.dialog(session).is_some() => SessionGroupKind::NeedsPerson,
            _ if session.ending().is_some() => SessionGroupKind::Ended,
            SessionStatus::Pending if has_no_rule => SessionGroupKind::NeedsPerson,
            SessionStatus::Dispatching | SessionStatus::Running | SessionStatus::Completed => SessionGroupKind::Working,
            _ => SessionGroupKind::Queued,
        }
    }

    fn row(&self, session: &Session) -> SessionRow {
        let detail = self.viewer.detail(session).filter(|_| self.obstacle(session).is_none()).map(as_sentence);
        let reason = detail.or_else(|| self.latest_words(session)).unwrap_or_else(|| self.outlook(session));
        let title =
            [&session.task.text.title, &session.subject.title].into_iter().find(|title| !title.trim().is_empty());
        SessionRow {
            id: session.id.clone(),
            key: display_key(&session.key, self.sessions),
            title: title.cloned().unwrap_or_else(|| session.key.to_string()),
            status: session.status(),
            reason: one_line(&reason, 500),
            updated: relative(session.updated_at),
        }
    }

    fn latest_words(&self, session: &Session) -> Option<String> {
        let Some(run) = session.working_run() else {
            let SessionState::WaitingForFeedback { question: Some(question) } = &session.state else { return None };
            return (session.hold.is_none() && session.needs_person()).then(|| format!("It asks: {question}"));
        };
        let report = self.viewer.runner.report(run)?;
        let dialog = report.dialog.map(|dialog| format!("It waits for permission: {dialog}"));
        let said = report.last_message.map(|message| format!("It last said: {message}"));
        dialog.or(said).or(Some(format!("Run {} is under way.", session.runs.count)))
    }

    fn outlook(&self, session: &Session) -> String {
        self.viewer.policy.as_ref().map(|policy| outlook(session, self.obstacle(session), policy)).unwrap_or_default()
    }

    fn obstacle(&self, session: &Session) -> Option<&QueueObstacle> {
        self.queue.get(&session.id)?.1.as_ref()
    }

    fn dialog(&self, session: &Session) -> Option<String> {
        self.viewer.runner.report(session.working_run()?)?.dialog
    }
}

fn filled<const N: usize>(values: [(&'static str, Option<String>); N]) -> Vec<(&'static str, String)> {
    values.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

fn as_sentence(detail: String) -> String {
    let mut letters = detail.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}
