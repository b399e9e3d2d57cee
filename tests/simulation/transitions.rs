//! Every way from one state of a session to another that one stored step can take. The seeds must take no other.

use std::collections::BTreeMap;

use copilotd_core::SessionState;

/// Each has a cause, the states that it can leave and those that it can enter. The seeds must reach every pair.
const TRANSITIONS: [(&str, &str, &str); 12] = [
    ("it gets a slot", "Pending", "Preparing Performing"),
    ("its run is named", "Preparing", "Starting"),
    ("its run starts", "Starting", "Running"),
    ("a failure", "Preparing Starting Running Performing", "Retrying"),
    ("a signal", "Starting Running", "Feedback Review Plan Finishing"),
    ("another signal", "Feedback Review Finishing", "Feedback Review Plan Finishing"),
    ("another signal", "Plan", "Feedback Review"),
    ("it need not run after all", "Pending Preparing Retrying", "Feedback Review Plan"),
    ("its task is done", "Performing", "Feedback Review"),
    ("its pull request is reopened", "Ended", "Review"),
    ("it is queued", "Preparing Starting Running Performing Retrying Feedback Review Plan Finishing Ended", "Pending"),
    ("it ends", "Pending Preparing Starting Running Performing Retrying Feedback Review Plan Finishing", "Ended"),
];

/// Too few seeds reach these for the usual ones to be sure of them.
pub const RARE: [&str; 5] =
    ["Preparing -> Plan", "Preparing -> Review", "Retrying -> Plan", "Plan -> Review", "Review -> Finishing"];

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

fn label(cause: &str, from: &str, to: &str) -> String {
    format!("{from} -> {to}, since {cause}")
}

fn all() -> Vec<String> {
    let mut all = Vec::new();
    for (cause, froms, tos) in TRANSITIONS {
        for from in froms.split(' ') {
            all.extend(tos.split(' ').filter(|to| *to != from).map(|to| label(cause, from, to)));
        }
    }
    for (state, kinds) in KINDS {
        all.extend(kinds.split(' ').map(|kind| format!("{state}: {kind}")));
    }
    all
}

impl Coverage {
    /// `moves` are one seed's rows from the [`RECORDER`]. An error names a transition that must not happen.
    pub fn of(moves: &[(String, String)]) -> Result<Coverage, String> {
        let mut reached = Vec::new();
        for states in moves {
            let [(from, _), (to, kind)] = [&states.0, &states.1].map(|it| name(&serde_json::from_str(it).unwrap()));
            reached.extend(kind.map(|kind| format!("{to}: {kind}")));
            match TRANSITIONS.iter().find(|(_, froms, tos)| froms.contains(from) && tos.contains(to)) {
                _ if from == to => {}
                Some((cause, ..)) => reached.push(label(cause, from, to)),
                None => return Err(format!("{from} -> {to}")),
            }
        }
        Ok(Coverage(reached.into_iter().map(|label| (label, 1)).collect()))
    }

    pub fn add(&mut self, other: Coverage) {
        other.0.into_iter().for_each(|(transition, seeds)| *self.0.entry(transition).or_default() += seeds);
    }

    /// Each transition with its count of seeds, the rarest first.
    pub fn counts(&self) -> Vec<(usize, String)> {
        let mut counts: Vec<_> = all().into_iter().map(|it| (self.0.get(&it).copied().unwrap_or(0), it)).collect();
        counts.sort();
        counts
    }
}
