//! Every way from one state of a session to another that one stored step can take. The seeds must reach each of them,
//! and no other.

use std::collections::BTreeMap;

use copilotd_core::SessionState;

/// By state, those that can come before it.
const TRANSITIONS: [(&str, &str); 11] = [
    ("Pending", "Preparing Starting Running Performing Retrying Feedback Review Plan Finishing Ended"),
    ("Preparing", "Pending"),
    ("Starting", "Preparing"),
    ("Running", "Starting"),
    ("Performing", "Pending"),
    ("Retrying", "Preparing Starting Running Performing"),
    ("Feedback", "Pending Preparing Starting Running Performing Retrying Review Plan Finishing"),
    ("Review", "Pending Preparing Starting Running Performing Retrying Feedback Plan Finishing Ended"),
    ("Plan", "Pending Preparing Starting Running Retrying Feedback Review Finishing"),
    ("Finishing", "Pending Starting Running Feedback Review Plan"),
    ("Ended", "Pending Preparing Starting Running Performing Retrying Feedback Review Plan Finishing"),
];

/// The kinds within a state, each of which must be entered too.
const KINDS: [(&str, &str); 3] = [
    ("Performing", "Verify Publish Split"),
    ("Retrying", "Outage Orphaned LaunchFailed"),
    ("Ended", "Completed Merged ReviewClosed CompletedByAgent Unmatched Stopped Failed Refused"),
];

/// Notes each change of a session's state, also one that the next write of the same turn undoes.
pub const RECORDER: &str = "CREATE TABLE moves (before TEXT, after TEXT);
    CREATE TRIGGER recorder AFTER UPDATE ON sessions WHEN old.document -> '$.state' <> new.document -> '$.state'
    BEGIN INSERT INTO moves VALUES (old.document -> '$.state', new.document -> '$.state'); END;";

/// By transition, how many seeds have reached it.
#[derive(Default)]
pub struct Coverage(BTreeMap<String, usize>);

/// The state's name, and its kind if it has kinds.
fn name(state: &SessionState) -> (&'static str, Option<String>) {
    match state {
        SessionState::Pending => ("Pending", None),
        SessionState::Preparing => ("Preparing", None),
        SessionState::Starting(_) => ("Starting", None),
        SessionState::Running(_) => ("Running", None),
        SessionState::WaitingForFeedback { .. } => ("Feedback", None),
        SessionState::WaitingForReview => ("Review", None),
        SessionState::WaitingForPlanApproval => ("Plan", None),
        SessionState::Performing(task) => ("Performing", Some(format!("{task:?}"))),
        SessionState::Retrying { cause, .. } => ("Retrying", Some(format!("{cause:?}"))),
        SessionState::Finishing => ("Finishing", None),
        SessionState::Ended(ending) => ("Ended", Some(format!("{:?}", ending.outcome))),
    }
}

fn all() -> impl Iterator<Item = String> {
    let pairs = TRANSITIONS.iter().flat_map(|(to, froms)| froms.split(' ').map(move |from| format!("{from} -> {to}")));
    pairs.chain(KINDS.iter().flat_map(|(state, kinds)| kinds.split(' ').map(move |kind| format!("{state}: {kind}"))))
}

impl Coverage {
    /// `moves` are one seed's rows from the [`RECORDER`]. An error names a transition that must not happen.
    pub fn of(moves: &[(String, String)]) -> Result<Coverage, String> {
        let mut reached = BTreeMap::new();
        for states in moves {
            let [(from, _), (to, kind)] = [&states.0, &states.1].map(|it| name(&serde_json::from_str(it).unwrap()));
            reached.extend((from != to).then(|| (format!("{from} -> {to}"), 1)));
            reached.extend(kind.map(|kind| (format!("{to}: {kind}"), 1)));
        }
        let known: Vec<String> = all().collect();
        reached.keys().find(|it| !known.contains(it)).cloned().map_or(Ok(Coverage(reached)), Err)
    }

    pub fn add(&mut self, other: Coverage) {
        other.0.into_iter().for_each(|(transition, seeds)| *self.0.entry(transition).or_default() += seeds);
    }

    /// Each transition with its count of seeds, the rarest first.
    pub fn counts(&self) -> Vec<(usize, String)> {
        let mut counts: Vec<_> = all().map(|it| (self.0.get(&it).copied().unwrap_or(0), it)).collect();
        counts.sort();
        counts
    }
}
