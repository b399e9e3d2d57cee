//! What a session is waiting for, in words.

use crate::{PendingWork, Policy, QueueObstacle, Review, Session, SessionOutcome, SessionState};

/// `obstacle` is from [`admit`](crate::admit).
pub fn outlook(session: &Session, obstacle: Option<&QueueObstacle>, policy: &Policy) -> String {
    let key = session.key.for_shell();
    let rule = policy.rule(&session.rule);
    let trusted = rule.map_or("someone trusted".into(), |rule| format!("someone whom `{}` trusts", rule.trust_level));
    match &session.state {
        _ if session.hold.is_some() => format!("It is on hold until `copilotd session release {key}`."),
        SessionState::Ended(ending) if ending.released => "It starts again if it matches a rule again.".into(),
        SessionState::Ended(ending) => {
            let wakes_on_push = ending.outcome == SessionOutcome::CompletedByAgent && session.subject.pull.is_some();
            format!(
                "It starts again {}if it stops matching and then matches again, or on `copilotd session reset {key}`.",
                if wakes_on_push { "on a new head commit, " } else { "" }
            )
        }
        SessionState::Running(_) => "It waits for its agent to ask, to offer its work, or to complete it.".into(),
        _ if rule.is_none() => {
            format!("It waits for its rule `{}` to be restored, or for `copilotd session reset {key}`.", session.rule)
        }
        _ if session.runs.exiting.is_some() => "It waits for its last run's processes to end.".into(),
        _ if let Some(PendingWork::Hook(hook)) = session.pending_work() => {
            format!("It waits for its hook `{}`.", hook.name())
        }
        _ if matches!(session.pending_work(), Some(PendingWork::CleanUp(_))) => {
            "It waits for its old worktree to be removed.".into()
        }
        SessionState::Pending if session.task.missing_approval.is_some() => {
            format!("It waits for someone with write access to trigger it, or for `copilotd session approve {key}`.")
        }
        SessionState::Pending => {
            obstacle.map_or("It starts as soon as the daemon has read it.".into(), |it| it.in_words(session, policy))
        }
        SessionState::Preparing | SessionState::Starting(_) => {
            "It waits for its worktree and its agent to be ready.".into()
        }
        SessionState::Retrying { .. } => "It waits for its next attempt.".into(),
        SessionState::Finishing => "It waits for one last check for feedback.".into(),
        _ if session.progress.round.limit_announced => format!(
            "It has had its {} rounds of feedback. Raise `maxRedispatches`, or run `copilotd session reset {key}`.",
            policy.max_redispatches
        ),
        _ if let Some(repair) = session.stuck_repair() => format!(
            "It has had its tries at {}. Put that right, tell it how in a comment, or raise `{}`.",
            repair.problem(),
            repair.setting()
        ),
        _ if session.conversation.debounce.is_some() => "It has feedback, and waits a moment for more.".into(),
        SessionState::WaitingForFeedback { .. } | SessionState::WaitingForReview => {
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

impl QueueObstacle {
    pub fn in_words(&self, session: &Session, policy: &Policy) -> String {
        match self {
            QueueObstacle::Blocked => format!("It is blocked by {}.", session.task.blocker_names()),
            QueueObstacle::Tags => {
                let tags = policy.rule(&session.rule).map(|rule| rule.machine_tags.join(", ")).unwrap_or_default();
                format!("It waits for a machine that has these in `fleet.tags`: {tags}.")
            }
            QueueObstacle::Paused => "New runs are paused until `copilotd resume`.".into(),
            QueueObstacle::Budget(exhausted) => {
                format!("The budget {}. {}.", exhausted.description(), exhausted.advice(session))
            }
            QueueObstacle::AgentPaused(other) => {
                format!("Its agent is paused until the retry of {other}, whose run met a quota or login error.")
            }
            QueueObstacle::SameBranch(other) => {
                format!("It waits for the run of {other}, which is on the same branch.")
            }
            QueueObstacle::RepoFull(cap) => {
                format!("It waits for a run in its repository to end. `maxInstancesPerRepo` is {cap}.")
            }
            QueueObstacle::ReviewsFull(cap) => {
                format!("It waits for other work to be merged or closed. `maxAwaitingReview` is {cap}.")
            }
            QueueObstacle::NoSlot { ahead } => {
                format!("It waits for a slot, with {ahead} ahead of it. `maxInstances` is {}.", policy.max_instances)
            }
        }
    }
}
