//! What people and agents do.

use copilotd_core::{
    FaultOwner, HistoryEventKind, PullRequestState, PushRequest, RunEnd, RunId, Session, SessionId, SessionState,
    Subject, Timestamp,
};
use copilotd_store::mailbox::{Mailbox, RequestAction, SessionRequest};

use crate::forge::{ISSUES, Issue, LABEL, MAINTAINER, OUTSIDER, actor};
use crate::world::{Signal, World};
use crate::{pull_rule, stages};

/// Nothing but an agent ends the sessions of the issues before this one, so a wrong end shows there.
pub const FIRST_UNSTEADY: usize = 2;

/// The issues that the daemon opens come after these.
pub fn is_unsteady(id: &str) -> bool {
    (FIRST_UNSTEADY..ISSUES).contains(&id.parse().unwrap())
}

pub fn label(world: &mut World, id: &str, login: &str) {
    world.note(format!("{login} labels {id}"));
    world.forge.record(id, login, HistoryEventKind::Labelled(LABEL.into()));
    let issue = world.forge.issue(id);
    // A second label starts an ended session again.
    issue.may_restart |= issue.events.len() > 1;
    issue.subject.labels = vec![LABEL.into()];
    if login == MAINTAINER {
        let subject = issue.subject.clone();
        note_approval(world, &subject);
    }
}

pub fn open_issue(world: &mut World) {
    let id = world.forge.issues.len().to_string();
    let subject = Subject { id: id.clone(), open: true, author: Some(actor(MAINTAINER)), ..Subject::default() };
    world.forge.issues.push(Issue { subject, ..Issue::default() });
    label(world, &id, MAINTAINER);
}

pub fn note_approval(world: &mut World, subject: &Subject) {
    world.forge.issue(&subject.id).approved_bodies.insert(subject.body.clone());
    pull_rule::note_approval(world, subject);
}

pub fn person_acts(world: &mut World) {
    let number = world.rng.usize(..ISSUES);
    let (id, is_unsteady) = (number.to_string(), number >= FIRST_UNSTEADY);
    let is_outsiders = world.forge.issue(&id).subject.author.as_ref().is_some_and(|author| author.login == OUTSIDER);
    let mut open = world.forge.pulls.iter().map(|(pull, _)| pull).filter(|pull| pull.state == PullRequestState::Open);
    let pull = open.find(|pull| pull.branch.as_ref() == Some(&id)).map(|pull| pull.id.clone());
    match (world.rng.u8(..19), pull) {
        (kind @ 14..=16, pull) => {
            let place = pull.filter(|_| world.rng.bool()).unwrap_or(id);
            withdraw_comment(world, &place, kind > 14);
        }
        (17..=18, Some(pull)) if is_unsteady => end_pull(world, &id, &pull, false),
        (0..=1, _) => label(world, &id, MAINTAINER),
        // As an issue template would.
        (2, _) if is_outsiders => label(world, &id, OUTSIDER),
        (3, _) if is_outsiders => {
            world.forge.issue(&id).subject.body = world.word("draft");
            world.forge.record(&id, OUTSIDER, HistoryEventKind::Edited);
            world.note(format!("the outsider edits {id}"));
        }
        (kind @ 4..=5, _) if is_unsteady && pull_rule::may_open(world, &id) => {
            world.forge.touch(&id);
            let issue = world.forge.issue(&id);
            issue.may_end = true;
            if kind == 4 {
                issue.subject.labels.clear()
            } else {
                issue.subject.open ^= true
            }
            world.note(format!("{id} is {}", if kind == 4 { "unlabelled" } else { "closed or reopened" }));
        }
        (6..=7, Some(pull)) if is_unsteady => end_pull(world, &id, &pull, true),
        (kind, pull) => {
            let place = pull.filter(|_| world.rng.bool()).unwrap_or(id);
            let (login, text) =
                if kind < 9 { (OUTSIDER, world.word("hostile")) } else { (MAINTAINER, world.word("feedback")) };
            world.forge.comment(&place, login, &text);
            world.note(format!("{text} is written on {place}"));
        }
    }
}

fn end_pull(world: &mut World, issue: &str, pull: &str, merges: bool) {
    let state = if merges { PullRequestState::Merged } else { PullRequestState::Closed };
    (world.forge.pull(pull).state, world.forge.issue(issue).may_end) = (state, true);
    world.forge.touch(pull);
    world.note(format!("{pull} is {}", if merges { "merged" } else { "closed" }));
}

/// If the answer to its creation is lost too, the daemon never sees the pull request open.
pub fn person_ends_new_pull(world: &mut World, issue: &str, pull: &str) {
    if is_unsteady(issue) && world.goes_wrong(8) {
        let merges = world.rng.bool();
        end_pull(world, issue, pull, merges);
    }
}

pub fn person_reopens(world: &mut World) {
    let branch = world.rng.usize(..2 * ISSUES).to_string();
    let mut pulls = world.forge.pulls.iter_mut().map(|(pull, _)| pull);
    let latest = pulls.rfind(|pull| pull.branch.as_ref() == Some(&branch));
    let Some(pull) = latest.filter(|pull| pull.state == PullRequestState::Closed) else { return };
    pull.state = PullRequestState::Open;
    if let (Some(ends), Some(tip)) = (&mut pull.ends, world.commits.pushed.get(&branch)) {
        ends.head_commit = tip.clone();
    }
    let id = pull.id.clone();
    world.forge.touch(&id);
    world.note(format!("{id} is reopened"));
}

/// The maintainer deletes their last comment, or replaces its text.
fn withdraw_comment(world: &mut World, place: &str, is_edit: bool) {
    let (new, now) = (world.word("feedback"), world.now);
    let comments = &mut world.forge.thread(place).comments;
    let Some(position) = comments.iter().rposition(|it| it.is_by(MAINTAINER) && it.body.starts_with("feedback")) else {
        return;
    };
    let old =
        if is_edit { std::mem::replace(&mut comments[position].body, new) } else { comments.remove(position).body };
    world.forge.touch(place);
    world.note(format!("{old} is {}", if is_edit { "edited" } else { "deleted" }));
    world.withdrawn.push((old, now));
}

/// Each leads to another state, whatever the rule asks of the agent.
fn any_action(world: &mut World, id: &str) -> RequestAction {
    match world.rng.u8(..3) {
        0 => RequestAction::Plan { message: world.word("plan") },
        1 => RequestAction::CreatePullRequest { title: None, body: String::new() },
        _ => {
            world.forge.issue(id).may_end = true;
            RequestAction::Complete
        }
    }
}

fn signal(world: &mut World, position: usize, session: &Session, mailbox: &Mailbox, is_erratic: bool) -> Signal {
    let question = world.word("question");
    let choice = world.rng.u8(..8);
    let action = match if world.is_scheduled(&session.key.id) && choice > 1 { 0 } else { choice } {
        0 if session.key.id.parse::<usize>().unwrap() >= FIRST_UNSTEADY => {
            world.forge.issue(&session.key.id).may_end = true;
            RequestAction::Complete
        }
        1..=3 if session.subject.pull.is_some() => RequestAction::Review { pull_request: None },
        1..=3 => RequestAction::CreatePullRequest { title: None, body: String::new() },
        _ => RequestAction::Comment { message: question.clone() },
    };
    let action = match is_erratic {
        true => any_action(world, &session.key.id),
        false => stages::change_action(world, position, session).unwrap_or(action),
    };
    let question = matches!(action, RequestAction::Comment { .. }).then_some(question);
    let completes = action == RequestAction::Complete;
    let launch = &world.runs[position].launch;
    let (from, worktree) = (launch.run.clone(), launch.worktree.clone());
    let commit = world.commit_in(worktree);
    if world.rng.bool() {
        let own = session.checkout.workspace().and_then(|workspace| workspace.push_to()).unwrap_or_default();
        let to = [format!("refs/heads/{own}"), "refs/heads/main".into(), format!("refs/tags/{own}")]
            [world.rng.usize(..3)]
        .clone();
        ask(world, &session.id, Some(&from), RequestAction::Push(PushRequest { commit, to, replaces: None }), mailbox);
    }
    Signal { request_id: ask(world, &session.id, Some(&from), action, mailbox), question, completes, is_accepted: None }
}

/// Returns the request's id. `from` is `None` for the operator.
pub fn ask(
    world: &mut World,
    session: &SessionId,
    from: Option<&RunId>,
    action: RequestAction,
    mailbox: &Mailbox,
) -> String {
    world.note(format!(
        "{} asks {action:?}",
        from.map_or(format!("the operator of {}", session.0), |run| run.0.clone())
    ));
    let awaited_until = Timestamp(world.now.0 + 10_000);
    let request =
        SessionRequest { session: session.clone(), from: from.cloned(), action, sent_at: world.now, awaited_until };
    // The trace's length orders the files, where equal times would leave that to chance.
    mailbox.send(request, Timestamp(world.trace.len() as i64)).unwrap()
}

pub fn agents_act(world: &mut World, sessions: &[Session], mailboxes: &[&Mailbox]) {
    for position in 0..world.runs.len() {
        let (choice, run) = (world.rng.u8(..8), &world.runs[position]);
        let Some(session) = sessions.iter().find(|session| run.end.is_none() && run.launch.run.is_of(&session.id))
        else {
            continue;
        };
        let (name, worktree) = (run.launch.run.0.clone(), run.launch.worktree.clone());
        let mailbox = mailboxes[run.machine];
        let exit = || RunEnd::Exited { detail: "exit 1".into() };
        // On issue 1 the agent hardly ever gets far, so that retries run out.
        let is_doomed = world.has_faults && session.key.id == "1";
        let (has_lapsed, is_review) = (world.has_lapsed(run.machine, &run.launch), stages::is_review(&run.launch));
        let may_be_erratic = world.has_faults && is_unsteady(&session.key.id) && session.subject.pull.is_none();
        let end = match (choice, run.is_told_to_stop, run.signal.is_some()) {
            _ if has_lapsed => RunEnd::Stopped,
            (1..=3, _, false) if let Err(fault) = world.check(FaultOwner::Agent) => RunEnd::Faulted(fault),
            (0..=1, true, _) => RunEnd::Stopped,
            (0, _, true) => exit(),
            (1, _, false) if world.goes_wrong(8) => RunEnd::ConversationLost { detail: "no such session".into() },
            (1, _, false) if world.has_faults => exit(),
            // An agent may change its mind before it exits.
            (2..=3, _, true) if world.goes_wrong(3) => {
                signal(world, position, session, mailbox, may_be_erratic);
                continue;
            }
            // It may also signal before the daemon knows that it runs.
            (_, _, false) if may_be_erratic && matches!(session.state, SessionState::Starting(_)) => {
                world.runs[position].signal = Some(signal(world, position, session, mailbox, true));
                continue;
            }
            (2..=3, _, false) if is_doomed => exit(),
            (2..=4, _, false) => {
                let is_erratic = may_be_erratic && world.goes_wrong(6);
                world.runs[position].signal = Some(signal(world, position, session, mailbox, is_erratic));
                if is_erratic {
                    signal(world, position, session, mailbox, true);
                }
                continue;
            }
            (5..=6, ..) if !is_review => {
                let work = world.word("work");
                world.worktrees.entry(worktree).or_default().push(work.clone());
                world.all_work.push(work);
                continue;
            }
            _ => continue,
        };
        world.note(format!("{name} {}", if end == RunEnd::Stopped { "is stopped" } else { "dies" }));
        world.runs[position].end = Some(end);
    }
}
