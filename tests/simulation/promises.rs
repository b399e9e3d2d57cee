//! The promises, judged by what really happened in the world. Their numbers are those in
//! `docs/concepts/architecture.md`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use copilotd_core::{Launch, PushRequest, RunEnd, Session, SessionOutcome, SessionStatus, Timestamp, Workspace};

use crate::defects::{self, MOST_REPAIRS};
use crate::forge::{MAINTAINER, OUTSIDER};
use crate::setup::{MOST_RUNS, MOST_WAKINGS};
use crate::stages::MOST_RUNS_IN_A_ROUND;
use crate::world::{Run, World};
use crate::{budgets, directing, hooks, mishaps, operator, pull_rule};

/// The first run and three retries.
const MOST_DEATHS: usize = 4;

pub fn words<'a>(text: &'a str, kind: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
        .filter(move |word| word.strip_prefix(kind).is_some_and(|rest| rest.len() == 17))
}

impl Run {
    fn has_died(&self) -> bool {
        matches!(self.end, Some(RunEnd::Exited { .. } | RunEnd::ConversationLost { .. }))
    }

    pub fn was_heard(&self) -> bool {
        self.signal.as_ref().is_some_and(|signal| signal.is_accepted == Some(true))
    }

    /// Completing a session that has just ended or handed in is no error, but settles nothing.
    pub fn came_late(&self) -> bool {
        self.is_told_to_stop && self.signal.as_ref().is_some_and(|signal| signal.completes)
    }
}

/// A worktree's name is like `issue-2`.
pub fn subject_of(worktree: &Path) -> &str {
    worktree.to_str().unwrap().rsplit('-').next().unwrap()
}

/// Without the history that a new conversation is given.
fn feedback_of(launch: &Launch) -> &str {
    launch.prompt.split_once("## Feedback").unwrap_or_default().1
}

pub fn before_git(world: &mut World, worktree: &Path) {
    let is_free = world.live_runs().all(|run| run.launch.worktree != worktree);
    world.require(is_free, 2, || format!("git changes {} under a live run", worktree.display()));
}

/// Preparing can move a worktree to other commits, and a removal takes it away.
pub fn before_losing_files(world: &mut World, worktree: &Path) {
    let is_held = operator::is_holding(world, worktree);
    world.require(!is_held, 2, || format!("git changes {} while the operator has it", worktree.display()));
    let damaged = world.mishaps.damaged.as_ref().and_then(|session| session.checkout.on_disk());
    let is_damaged = damaged.is_some_and(|workspace| workspace.path == worktree);
    world.require(!is_damaged, 8, || format!("git changes {}, whose record is damaged", worktree.display()));
}

pub fn before_push(world: &mut World, workspace: &Workspace, push: &PushRequest) {
    let is_own = workspace.push_to().is_some_and(|branch| push.to == format!("refs/heads/{branch}"));
    world.require(is_own, 9, || format!("{} pushes to {}", workspace.path.display(), push.to));
}

pub fn before_comment(world: &mut World, id: &str, body: &str) {
    let is_new = world.forge.thread(id).comments.iter().all(|comment| comment.body != body);
    // In a fleet it is removed afterwards, which `owed` checks.
    world.require(is_new || world.is_fleet(), 6, || format!("a comment is posted twice: {body}"));
}

pub fn before_run(world: &mut World, machine: usize, launch: &Launch) {
    let name = &launch.run.0;
    let is_there = world.worktrees.contains_key(&launch.worktree)
        || world.stages.as_ref().is_some_and(|stages| stages.scratch.contains_key(&launch.worktree));
    world.require(is_there, 2, || format!("{name} has no worktree"));
    let id = subject_of(&launch.worktree);
    let branch_of = |launch: &Launch| launch.workspace().and_then(Workspace::push_to).map(String::from);
    let shares = |other: &Launch| {
        subject_of(&other.worktree) == id || branch_of(other).is_some_and(|it| Some(it) == branch_of(launch))
    };
    let is_alone = world.live_runs().all(|run| !shares(&run.launch));
    world.require(is_alone, 3, || format!("{name} shares its branch"));
    let has_slot = world.live_runs().filter(|run| run.machine == machine).count() < MOST_RUNS;
    world.require(has_slot, 3, || format!("{name} has no slot"));
    let is_new = world.run(&launch.run).is_none();
    world.require(is_new, 6, || format!("{name} starts twice"));

    let issue = world.forge.issue(id);
    let may_restart = issue.may_end || issue.may_restart;
    let earlier: Vec<&Run> = world.runs.iter().filter(|run| run.launch.conversation == launch.conversation).collect();
    let is_settled =
        |word: &&str| earlier.iter().any(|run| run.was_heard() && !run.came_late() && run.launch.prompt.contains(word));
    let repeated = words(&launch.prompt, "feedback").find(is_settled);
    let in_vain = earlier.iter().rev().take_while(|run| run.signal.is_none());
    let deaths = in_vain.filter(|run| run.has_died() && !run.may_be_excused).count();
    let wakings = earlier.iter().filter(|run| run.was_heard()).count();
    if let Some((promise, breach)) = defects::breach(launch, &earlier, may_restart) {
        world.require(false, promise, || breach);
    }
    world.require(repeated.is_none(), 4, || format!("{name} is given {repeated:?} again"));

    // A prompt is made from a read that has just ended, but a read and a launch take time, and a fleet member may freeze.
    let is_old = |at: Timestamp| world.now.since(at) > Duration::from_secs(120) && world.slept_at < at;
    let withdrawn =
        world.withdrawn.iter().find(|(text, at)| is_old(*at) && feedback_of(launch).contains(text)).cloned();
    world.require(withdrawn.is_none(), 4, || format!("{name} is given {withdrawn:?}, which was withdrawn"));

    let issue = world.forge.issue(id);
    let is_outsiders = issue.subject.author.as_ref().is_some_and(|author| author.login == OUTSIDER);
    let body = words(&launch.prompt, "draft").next().unwrap_or_default();
    let is_approved = !is_outsiders || issue.approved_bodies.contains(body);
    world.require(is_approved, 5, || format!("{name} runs on `{body}`, which nobody approved"));
    world.require(words(&launch.prompt, "hostile").count() == 0, 5, || format!("{name} hears a stranger"));
    // A session that starts again may count afresh.
    world.require(may_restart || deaths < MOST_DEATHS, 7, || format!("{name} follows {deaths} deaths"));
    let repairs = if world.scenario.has_defects { 2 * MOST_REPAIRS } else { 0 };
    let most_wakings = (MOST_WAKINGS + repairs + 1) * if world.stages.is_some() { MOST_RUNS_IN_A_ROUND } else { 1 } - 1;
    world.require(may_restart || wakings <= most_wakings, 7, || format!("{name} is waking number {wakings}"));
    pull_rule::before_run(world, launch);
    hooks::before_run(world, launch);
    budgets::before_run(world, launch, may_restart);
}

pub fn after_turn(world: &mut World, sessions: &[Session]) {
    for session in sessions {
        let id = &session.key.id;
        let has_cause = world.forge.issue(id).may_end;
        let deaths = world.runs.iter().filter(|run| run.launch.run.is_of(&session.id) && run.has_died()).count();
        let failed_hooks = if world.scenario.has_hooks { world.hooks.failures_of(id) } else { 0 };
        // Only its own agent's deaths fail a session, or its own hooks, which get one try less.
        let is_fair = session.ending().is_none_or(|ending| match ending.outcome {
            SessionOutcome::Failed => deaths + failed_hooks + failed_hooks.min(1) >= MOST_DEATHS,
            _ => has_cause || (ending.pruned && session.runs.count == 0),
        });
        world.require(is_fair, 1, || format!("{id} has ended for no cause: {:?}", session.ending()));
        let is_only = sessions.iter().filter(|other| other.key == session.key).count() == 1;
        world.require(is_only, 3, || format!("{id} has two sessions"));
    }
    directing::after_turn(world, sessions);
    mishaps::after_turn(world, sessions);
    let is_stored = |run: &&Run| {
        sessions.iter().chain(&world.mishaps.damaged).any(|session| session.live_run() == Some(&run.launch.run))
    };
    let unknown = world.live_runs().find(|run| !is_stored(run)).map(|run| run.launch.run.0.clone());
    world.require(unknown.is_none(), 6, || format!("the store does not know of the live run {unknown:?}"));
    let kept = || world.worktrees.values().chain(world.rescues.iter().map(|(.., work)| work)).flatten();
    world.require(kept().count() == world.all_work.len(), 2, || "work is lost".into());
}

/// The first thing that is still owed, with its promise.
pub fn owed(world: &mut World, sessions: &[Session]) -> Option<(u8, String)> {
    if let Some(run) = world.live_runs().next() {
        return Some((7, format!("{} never ends", run.launch.run.0)));
    }
    for issue in world.forge.issues.iter().filter(|issue| issue.subject.open && !issue.subject.labels.is_empty()) {
        if !world.mishaps.is_lost(&issue.subject.id) && sessions.iter().all(|it| it.key.id != issue.subject.id) {
            return Some((1, format!("{} has no session", issue.subject.id)));
        }
    }
    let threads =
        world.forge.issues.iter().map(|issue| &issue.thread).chain(world.forge.pulls.iter().map(|(_, thread)| thread));
    let posted: String = threads.flat_map(|thread| &thread.comments).map(|comment| comment.body.as_str()).collect();
    let heard =
        world.runs.iter().filter(|run| run.was_heard() && !world.mishaps.has_damaged(&run.launch.run.session()));
    for question in heard.filter_map(|run| run.signal.as_ref()?.question.as_ref()) {
        if posted.matches(question.as_str()).count() != 1 {
            return Some((6, format!("{question} is not posted once")));
        }
    }
    let is_known = |path: &PathBuf| {
        sessions
            .iter()
            .chain(&world.mishaps.damaged)
            .any(|it| it.checkout.on_disk().is_some_and(|workspace| workspace.path == *path))
    };
    if let Some(stray) = world.worktrees.keys().find(|path| !is_known(path)) {
        return Some((2, format!("{} belongs to no session", stray.display())));
    }
    let is_lost = |path: &Path| world.mishaps.is_lost(subject_of(path));
    if let Some(lent) = world.worktrees.keys().find(|path| world.lent.contains(*path) && !is_lost(path)) {
        return Some((9, format!("{} keeps its agent's git settings", lent.display())));
    }
    if let Some(scratch) = world.stages.as_ref().and_then(|stages| stages.scratch.keys().find(|path| !is_lost(path))) {
        return Some((7, format!("{} is never removed", scratch.display())));
    }
    if let Some(id) = world.operator.awaited.keys().next() {
        return Some((6, format!("the operator's request for {} gets no verdict", id.0)));
    }
    let of_directing = directing::owed(world, sessions).map(|owed| (11, owed));
    of_directing.or_else(|| sessions.iter().find_map(|session| owed_to(world, session)))
}

fn owed_to(world: &mut World, session: &Session) -> Option<(u8, String)> {
    let id = Some(&session.key.id).filter(|id| !world.mishaps.is_lost(id))?;
    if session.hold.is_some() {
        return Some((7, format!("{id} is never released")));
    }
    // What a machine that it has left has saved is named in its timeline instead.
    let is_named =
        |reference: &String| world.is_fleet() || session.rescues.iter().any(|named| named.reference == *reference);
    if world.rescues.iter().any(|(of, rescue, _)| *of == session.id && !is_named(&rescue.reference)) {
        return Some((2, format!("{id} does not name its rescued work")));
    }
    let open = world.forge.pulls.iter().filter(|(pull, _)| pull.state == copilotd_core::PullRequestState::Open);
    let is_open: Vec<String> = open.map(|(pull, _)| pull.id.clone()).collect();
    let (is_over_budget, subject) = (budgets::has_spent_its_own(world, session), &world.forge.issue(id).subject);
    match session.status() {
        _ if session.awaits_reopening()
            && session.pull_request_id().is_some_and(|pull| is_open.contains(&pull.into())) =>
        {
            return Some((1, format!("{id} does not follow its reopened pull request")));
        }
        _ if session.ending().is_some() => return None,
        _ if !subject.open || (subject.labels.is_empty() && !session.commands.is_only_match) => {
            return Some((1, format!("{id} outlives its match")));
        }
        SessionStatus::WaitingForApproval => return None,
        SessionStatus::Pending if is_over_budget => return None,
        SessionStatus::WaitingForFeedback | SessionStatus::WaitingForReview => {}
        other => return Some((7, format!("{id} stays {other:?}"))),
    }
    if let Some(defect) = defects::owed_to(world, session) {
        return Some((4, defect));
    }
    let places = [Some(id.as_str()), session.pull_request_id()].into_iter().flatten();
    let comments: Vec<_> = places.flat_map(|place| world.forge.thread(place).comments.clone()).collect();
    let mut trusted =
        comments.iter().filter(|comment| comment.is_by(MAINTAINER) && comment.body.starts_with("feedback"));
    let given = || world.runs.iter().map(|run| &run.launch.prompt).chain(&world.told);
    let unheard = trusted.find(|comment| !given().any(|text| text.contains(&comment.body)))?;
    (!session.progress.round.limit_announced).then(|| (4, format!("{} on {id} reaches no prompt", unheard.body)))
}
