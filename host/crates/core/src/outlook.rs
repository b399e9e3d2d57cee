//! What a session is waiting for, in words.

use crate::{PendingWork, Policy, QueueObstacle, Review, Session, SessionOutcome, SessionState};

/// `obstacle` is from [`admit`](crate::admit).
pub fn outlook(session: &Session, obstacle: Option<&QueueObstacle>, policy: &Policy) -> String {
    use SessionState::{
        Ended, Finishing, Pending, Performing, Preparing, Retrying, Running, Starting, WaitingForFeedback,
        WaitingForPlanApproval, WaitingForReview,
    };
    let key = session.key.for_shell();
    let reset = format!("`copilotd session reset {key}`");
    let (rule, work) = (policy.rule(&session.rule), session.pending_work());
    let trusted = rule.map_or("someone trusted".into(), |rule| format!("someone whom `{}` trusts", rule.trust_level));
    match &session.state {
        _ if session.hold.is_some() => format!("It is on hold until `copilotd session release {key}`."),
        Ended(ending) if ending.released => "It starts again if it matches a rule again.".into(),
        Ended(ending) => {
            let wakes_on_push = ending.outcome == SessionOutcome::CompletedByAgent && session.subject.pull.is_some();
            let on_push = if wakes_on_push { "on a new head commit, " } else { "" };
            let on_reopening = if session.awaits_reopening() { "if its pull request is reopened, " } else { "" };
            format!(
                "It starts again {on_push}{on_reopening}if it stops matching and then matches again, or on {reset}."
            )
        }
        Running(_) | Performing(_) if let Some(stage) = session.stage() => format!("It is {}.", stage.in_words()),
        Running(_) | Performing(_) => "It waits for its agent to ask, to offer its work, or to complete it.".into(),
        _ if rule.is_none() => format!("It waits for its rule `{}` to be restored, or for {reset}.", session.rule),
        _ if session.runs.exiting.is_some() => "It waits for its last run's processes to end.".into(),
        _ if let Some(PendingWork::Hook(hook)) = work => format!("It waits for its hook `{}`.", hook.name()),
        _ if matches!(work, Some(PendingWork::CleanUp(_))) => "It waits for its old worktree to be removed.".into(),
        Pending if session.task.missing_approval.is_some() => {
            format!(
                "It waits for someone with write access to trigger it or to comment `/copilotd approve`, or for `copilotd session approve {key}`."
            )
        }
        Pending => {
            obstacle.map_or("It starts as soon as the daemon has read it.".into(), |it| it.in_words(session, policy))
        }
        Preparing | Starting(_) => "It waits for its worktree and its agent to be ready.".into(),
        Retrying { .. } => "It waits for its next attempt.".into(),
        Finishing => "It waits for one last check for feedback.".into(),
        _ if session.progress.round.limit_announced => format!(
            "It has had its {} rounds of feedback. Raise `maxRedispatches`, or run {reset}.",
            policy.max_redispatches
        ),
        _ if let Some(repair) = session.stuck_repair() => format!(
            "It has had its tries at {}. Put that right, tell it how in a comment, or raise `{}`.",
            repair.problem(),
            repair.setting()
        ),
        _ if session.conversation.debounce.is_some() => "It has feedback, and waits a moment for more.".into(),
        WaitingForPlanApproval => format!(
            "It waits for someone with write access to comment `/copilotd approve`, or for `copilotd session approve {key}`."
        ),
        WaitingForFeedback { .. } | WaitingForReview => {
            let otherwise = match (&session.review, &session.subject.pull) {
                (_, Some(_)) => ", or for a new head commit".into(),
                (Some(Review::PullRequest { id, .. }), _) => {
                    format!(", or for pull request {id} to be merged or closed")
                }
                (Some(Review::Branch { name, base, .. }), _) => format!(", or for {name} to be merged into {base}"),
                (None, None) => String::new(),
            };
            match rule.is_some_and(|rule| rule.wakes_on_commands_only) {
                true => format!("It waits for a command, a mention or a review{otherwise}."),
                false => format!("It waits for a comment by {trusted}{otherwise}."),
            }
        }
    }
}

impl QueueObstacle {
    pub fn in_words(&self, session: &Session, policy: &Policy) -> String {
        match self {
            Self::Blocked => format!("It is blocked by {}.", session.task.blocker_names()),
            Self::Tags => {
                let tags = policy.rule(&session.rule).map(|rule| rule.machine_tags.join(", ")).unwrap_or_default();
                format!("It waits for a machine that has these in `fleet.tags`: {tags}.")
            }
            Self::Paused => "New runs are paused until `copilotd resume`.".into(),
            Self::Budget(exhausted) => {
                format!("The budget {}. {}.", exhausted.description(), exhausted.advice(session))
            }
            Self::Outage(owner, other) => {
                format!("Its {} is paused, since {other} has just met a fault there.", owner.name())
            }
            Self::SameBranch(other) => format!("It waits for the run of {other}, which is on the same branch."),
            Self::RepoFull(cap) => {
                format!("It waits for a run in its repository to end. `maxInstancesPerRepo` is {cap}.")
            }
            Self::ReviewsFull(cap) => {
                format!("It waits for other work to be merged or closed. `maxAwaitingReview` is {cap}.")
            }
            Self::NoSlot { ahead } => {
                format!("It waits for a slot, with {ahead} ahead of it. `maxInstances` is {}.", policy.max_instances)
            }
        }
    }
}
