//! What a session is waiting for, in words.

use crate::{Duty, Outcome, Policy, Review, Session, State};

pub fn outlook(session: &Session, sessions: &[Session], policy: &Policy) -> String {
    let key = session.key.for_shell();
    let rule = policy.rule(&session.rule);
    let trusted = rule.map_or("someone trusted".into(), |rule| format!("someone whom `{}` trusts", rule.trust_level));
    match &session.state {
        _ if session.hold.is_some() => format!("It is on hold until `copilotd session release {key}`."),
        State::Ended(ending) if ending.released => "It starts again if it matches a rule again.".into(),
        State::Ended(ending) => {
            let wakes_on_push = ending.outcome == Outcome::CompletedByAgent && session.subject.pull.is_some();
            format!(
                "It starts again {}if it stops matching and then matches again, or on `copilotd session reset {key}`.",
                if wakes_on_push { "on a new head commit, " } else { "" }
            )
        }
        State::Running(_) => "It waits for its agent to ask, to offer its work, or to complete it.".into(),
        _ if rule.is_none() => {
            format!("It waits for its rule `{}` to be restored, or for `copilotd session reset {key}`.", session.rule)
        }
        _ if session.leaving.is_some() => "It waits for its last run's processes to end.".into(),
        _ if matches!(session.duty(), Some(Duty::CleanUp(_))) => "It waits for its old worktree to be removed.".into(),
        State::Pending if session.objection.is_some() => {
            format!("It waits for someone with write access to trigger it, or for `copilotd session approve {key}`.")
        }
        State::Pending => in_queue(session, sessions, policy),
        State::Preparing | State::Starting(_) => "It waits for its worktree and its agent to be ready.".into(),
        State::Retrying { .. } => "It waits for its next attempt.".into(),
        State::Finishing => "It waits for one last check for feedback.".into(),
        _ if session.redispatch_limit_announced => format!(
            "It has had its {} rounds of feedback. Raise `maxRedispatches`, or run `copilotd session reset {key}`.",
            policy.max_redispatches
        ),
        State::WaitingForFeedback | State::WaitingForReview => {
            let otherwise = match (&session.review, &session.subject.pull) {
                (_, Some(_)) => ", or for a new head commit".into(),
                (Some(Review::PullRequest { id, .. }), _) => {
                    format!(", or for pull request {id} to be merged or closed")
                }
                (Some(Review::Branch { name, base, .. }), _) => format!(", or for {name} to be merged into {base}"),
                (None, None) => String::new(),
            };
            format!("It waits for a comment by {trusted}{otherwise}.")
        }
    }
}

fn in_queue(session: &Session, sessions: &[Session], policy: &Policy) -> String {
    if let Some(other) = sessions.iter().find(|other| other.paused_agent(policy) == session.agent(policy)) {
        return format!("Its agent is paused until the retry of {}, whose run met a quota or login error.", other.key);
    }
    let busy: Vec<&Session> = sessions.iter().filter(|other| other.holds_slot()).collect();
    if let Some(other) = busy.iter().find(|other| other.shares_branch_with(session)) {
        return format!("It waits for the run of {}, which is on the same branch.", other.key);
    }
    if busy.len() < policy.max_instances as usize {
        return "It starts as soon as the daemon has read it.".into();
    }
    let queue = sessions.iter().filter(|other| other.can_launch(policy));
    let ahead = queue.take_while(|other| other.id != session.id).count();
    format!("It waits for a slot, with {ahead} ahead of it. `maxInstances` is {}.", policy.max_instances)
}
