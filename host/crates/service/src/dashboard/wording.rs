//! A session's state in plain words. The page has a button for each next step, so no command or key is named.

use copilotd_core::text::one_line;
use copilotd_core::{
    BudgetScope, ExhaustedBudget, QueueObstacle, RetryCause, Session, SessionStage, SessionState, SessionStatus,
};

use super::board::Need;
use crate::clock;
use crate::queries::SessionViewer;

/// A label, and a sentence.
pub fn state(
    session: &Session,
    need: Option<Need>,
    obstacle: Option<&QueueObstacle>,
    viewer: &SessionViewer,
) -> (&'static str, String) {
    let report = session.working_run().and_then(|run| viewer.runner.report(run));
    let (label, text) = match (need, &session.state) {
        (Some(Need::Release), _) => ("Taken over", "the agent stays out until you hand it back".into()),
        (Some(Need::Approval), _) => {
            ("Needs approval", session.task.missing_approval.as_ref().map(|it| it.why.clone()).unwrap_or_default())
        }
        (Some(Need::Proposal), _) => {
            let noun = session.proposal().map_or("plan", |proposal| proposal.content.noun());
            ("Proposal", format!("the agent proposes this {noun}, and waits for your approval"))
        }
        (Some(Need::Answer), _) => ("Question", "the agent waits for an answer".into()),
        (Some(Need::Review), _) => ("Review", review(session)),
        (Some(Need::Repair), _) => {
            let problem = session.stuck_repair().map_or("a problem", |repair| repair.problem());
            ("Stuck", format!("its pull request has {problem}, and the agent has used up its tries"))
        }
        (Some(Need::Permission), _) => {
            let dialog = report.and_then(|report| report.dialog).unwrap_or_default();
            ("Needs permission", format!("join the run to answer this: {dialog}"))
        }
        (Some(Need::Reset), SessionState::Pending) => match obstacle {
            Some(QueueObstacle::Budget(_)) => {
                ("Out of budget", "it has used up its budget; starting over refills it".into())
            }
            _ => ("No rule", format!("its rule {} was deleted; restore it, or start over", session.rule)),
        },
        (Some(Need::Reset), _) => ("Out of rounds", "the agent has had all its rounds of feedback".into()),
        (_, SessionState::Ended(ending)) => {
            let label = match ending.outcome.name() {
                _ if ending.is_dismissed => "Dismissed",
                "merged" => "Merged",
                "rejected" => "Rejected",
                "failed" => "Failed",
                "unmatched" => "Withdrawn",
                _ => "Done",
            };
            (label, ending.reason.clone())
        }
        (_, SessionState::Retrying { cause, detail, at }) => {
            let label = if *cause == RetryCause::Outage { "Waiting" } else { "Retrying" };
            (label, format!("{}. The next attempt is {}", detail.trim_end_matches('.'), clock::due(*at)))
        }
        (_, SessionState::Pending) => {
            ("Queued", obstacle.map_or("it is about to start".into(), |it| in_queue(session, it)))
        }
        _ if let Some(stage) = session.stage() => {
            let label = if stage == SessionStage::Verify { "Testing" } else { "Checking" };
            (label, format!("it is {}", stage.in_words()))
        }
        _ if session.status() == SessionStatus::Running => {
            ("Working", report.and_then(|report| report.last_message).unwrap_or("the agent is at work".into()))
        }
        _ if session.status() == SessionStatus::Dispatching => ("Starting", "its worktree is being prepared".into()),
        (_, SessionState::Finishing) => ("Finishing", "it looks once more for feedback".into()),
        _ => ("Queued", "it has feedback, and starts in a moment".into()),
    };
    (label, as_sentence(&one_line(&text, 1000)))
}

/// `rule` is `None` for the budget that all rules share.
pub fn spent_budget(rule: Option<&str>, budget: ExhaustedBudget) -> String {
    let whose = rule.map(|name| format!(" for {name}")).unwrap_or_default();
    let (amount, what) = (budget.measure.amount(budget.limit), budget.measure.name());
    format!("Today's budget{whose} is spent ({what}: {amount}). New runs wait until midnight UTC.")
}

fn review(session: &Session) -> String {
    match session.offer.merge.as_ref().and_then(|merge| merge.refusal.as_ref()) {
        Some(why) => format!("its last merge was refused: {why}"),
        None if session.offer.is_draft() => "it is a draft until its checks are green".into(),
        None => "the work is ready for your review".into(),
    }
}

fn in_queue(session: &Session, obstacle: &QueueObstacle) -> String {
    match obstacle {
        QueueObstacle::Blocked => {
            let names: Vec<String> = session.task.blockers.iter().map(ToString::to_string).collect();
            format!("it is blocked by {}", names.join(", "))
        }
        QueueObstacle::Tags => "it waits for a machine with the tags that its rule asks for".into(),
        QueueObstacle::Paused => "new runs are paused".into(),
        QueueObstacle::Budget(it) if it.scope == BudgetScope::Session => "its budget is spent".into(),
        QueueObstacle::Budget(_) => "today's budget is spent".into(),
        QueueObstacle::Outage(owner, _) => format!("it waits for an outage of its {} to end", owner.name()),
        QueueObstacle::SameBranch(other) => format!("it waits for {other}, which is on the same branch"),
        QueueObstacle::RepoFull(_) => "it waits for another run in its repository to end".into(),
        QueueObstacle::ReviewsFull(_) => "it waits until other work has been reviewed".into(),
        QueueObstacle::NoSlot { ahead: 0 } => "it is next, once an agent is free".into(),
        QueueObstacle::NoSlot { ahead } => format!("it waits for a free agent, with {ahead} ahead of it"),
    }
}

fn as_sentence(text: &str) -> String {
    let (mut letters, end) = (text.chars(), text.ends_with(char::is_alphanumeric).then_some('.'));
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(end).collect()
}
