//! What the operator does from a terminal, by the same requests as the dashboard and the chat.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use copilotd_core::{Approval, Session, SessionId, SessionState};
use copilotd_store::mailbox::{Mailbox, RequestAction};

use crate::people;
use crate::world::World;

#[derive(Default)]
pub struct Operator {
    /// By session, the request whose verdict the operator waits for.
    pub awaited: BTreeMap<SessionId, String>,
    /// The sessions that it has asked something of since their last run started.
    pub asked: BTreeSet<SessionId>,
    /// The worktrees that the operator has been given, and has not asked to give back.
    held: BTreeSet<PathBuf>,
}

pub fn acts(world: &mut World, sessions: &[Session], mailboxes: &[&Mailbox]) {
    if !world.scenario.has_operator {
        return;
    }
    for session in
        sessions.iter().filter(|session| !world.operator.awaited.contains_key(&session.id)).collect::<Vec<_>>()
    {
        let held = session.checkout.on_disk().filter(|_| session.hold.is_some()).map(|it| it.path.clone());
        world.operator.held.extend(held.clone());
        // The states that pass quickly are where a request can meet a job.
        let is_fleeting = !session.state.is_waiting() && !matches!(session.state, SessionState::Ended(_));
        let action = match session.hold {
            Some(_) if !world.has_faults || world.goes_wrong(6) => RequestAction::Release,
            _ if world.goes_wrong(if is_fleeting { 25 } else { 50 }) => choose(world, session),
            _ => continue,
        };
        if let Some(path) = held.filter(|_| action == RequestAction::Release) {
            world.operator.held.remove(&path);
        }
        // A request can dismiss a run before the daemon has seen its end, or before it has started.
        world.operator.asked.insert(session.id.clone());
        let latest = world.runs.iter_mut().rfind(|run| run.launch.run.is_of(&session.id));
        latest.into_iter().for_each(|run| run.may_be_excused = true);
        let machine = session.owner.machine.as_ref().map_or(0, |name| name["machine-".len()..].parse().unwrap());
        let id = people::ask(world, &session.id, None, action, mailboxes[machine]);
        world.operator.awaited.insert(session.id.clone(), id);
    }
}

fn choose(world: &mut World, session: &Session) -> RequestAction {
    let (id, choice) = (&session.key.id, world.rng.u8(..12));
    match choice {
        _ if session.task.missing_approval.is_some() && world.rng.bool() => {
            people::note_approval(world, &session.subject);
            RequestAction::Approve(Approval::of(&session.subject, "the operator".into()))
        }
        0 => RequestAction::Hold,
        1 => {
            let issue = world.forge.issue(id);
            (issue.may_restart, issue.may_end) = (true, issue.may_end || issue.subject.labels.is_empty());
            RequestAction::Reset
        }
        2 => {
            world.forge.issue(id).may_end = true;
            RequestAction::Complete
        }
        3..=5 => RequestAction::Comment { message: world.word("remark") },
        6..=9 => RequestAction::Review { pull_request: None },
        10 if session.ending().is_some() => RequestAction::Dismiss,
        _ => RequestAction::Say { message: world.word("feedback") },
    }
}

pub fn is_holding(world: &World, worktree: &Path) -> bool {
    world.operator.held.contains(worktree)
}
