//! What commands in comments, a schedule and `notifyCommand` add to the world, and promise 11.

use std::collections::BTreeSet;
use std::time::Duration;

use copilotd_core::*;

use crate::forge::{ISSUES, OUTSIDER};
use crate::people::FIRST_UNSTEADY;
use crate::world::{BEGINNING, World};

#[derive(Default)]
pub struct Directing {
    commands: Vec<WrittenCommand>,
    /// The minutes in which the schedule has taken a turn.
    turns: BTreeSet<i64>,
    /// The sessions whose merge `notifyCommand` has heard of.
    merges: BTreeSet<String>,
    /// The scheduled issues that still had work to do when a later turn began. The schedule no longer closes those.
    overtaken: BTreeSet<String>,
}

/// Each has an author of its own, by whose name its effects are counted.
struct WrittenCommand {
    issue: String,
    comment: String,
    author: String,
    is_request: bool,
}

pub fn add_to(policy: &mut Policy) {
    let schedule = Schedule::cron("* * * * *", "UTC").unwrap();
    policy.rules[0].schedule = Some(ScheduledIssue { schedule, title: "A chore".into(), body: String::new() });
    (policy.rules[0].on_command, policy.notify_command) = (true, vec!["notify".into()]);
}

pub fn person_commands(world: &mut World) {
    if world.directing.is_none() || world.rng.bool() {
        return;
    }
    let (id, is_maintainer) = (world.rng.usize(..ISSUES).to_string(), world.rng.u8(..4) > 0);
    let author = if is_maintainer { world.word("commander") } else { OUTSIDER.into() };
    let request = world.word(if is_maintainer { "request" } else { "hostile" });
    let words = ["stop", "retry", "approve", "status", &request, &request][world.rng.usize(..6)].to_owned();
    world.note(format!("{author} commands `{words}` on {id}"));
    world.forge.comment(&id, &author, &format!("/copilotd {words}"));
    let issue = world.forge.issue(&id);
    let comment = issue.thread.comments.last_mut().unwrap();
    comment.published_at = comment.id.parse().ok().map(Timestamp);
    if is_maintainer {
        let (comment, is_request) = (CommentLocation::Issue.tag(comment), words == request);
        issue.may_end |= words == "stop";
        issue.may_restart |= words == "retry" || is_request;
        issue.approved_bodies.extend((words == "approve" || is_request).then(|| issue.subject.body.clone()));
        world.directing().commands.push(WrittenCommand { issue: id, comment, author, is_request });
    }
}

impl World {
    fn directing(&mut self) -> &mut Directing {
        self.directing.as_mut().expect("the rule has a schedule")
    }

    pub fn is_scheduled(&self, id: &str) -> bool {
        self.directing.is_some() && id.parse::<usize>().unwrap() >= ISSUES
    }
}

/// The dedupe key in `body` ends with the time of the turn.
pub fn before_scheduled_issue(world: &mut World, body: &str) {
    let time = body.split_once(".; checksum").unwrap().0.rsplit('-').next().unwrap();
    let is_new = world.directing().turns.insert(time.parse::<i64>().unwrap() / 60_000);
    world.note(format!("the schedule opens an issue for its turn at {time}"));
    // In a fleet it is never labelled, which `after_turn` checks.
    world.require(is_new || world.is_fleet(), 11, || format!("the turn at {time} opens a second issue"));
}

pub fn close(world: &mut World, id: &str) {
    let issue = world.forge.issue(id);
    let is_fair = issue.may_end || issue.subject.labels.is_empty();
    issue.subject.open = false;
    world.forge.touch(id);
    world.note(format!("the daemon closes {id}"));
    world.require(is_fair, 11, || format!("{id} is closed with work to do"));
}

pub fn notified(world: &mut World, QueuedNotification { notification, .. }: &QueuedNotification) {
    world.note(format!("notifyCommand hears {:?}", notification.event));
    world
        .directing()
        .merges
        .extend(notification.session.clone().filter(|_| notification.event == NotificationKind::Merged));
}

pub fn after_turn(world: &mut World, sessions: &[Session]) {
    let turns: Vec<_> = sessions.iter().filter(|it| it.ending().is_none() && world.is_scheduled(&it.key.id)).collect();
    // The operator may start an old turn again.
    let live = turns.iter().filter(|turn| !world.forge.issue(&turn.key.id).may_restart).count();
    world.require(live <= 1, 11, || format!("{live} turns of the schedule are live"));
    for session in sessions.iter().filter(|it| !it.had_nothing_to_do()) {
        let id = &session.key.id;
        if world.is_scheduled(id) && id.parse::<usize>().unwrap() + 1 < world.forge.issues.len() {
            world.directing().overtaken.insert(id.clone());
        }
    }
}

pub fn owed(world: &mut World, sessions: &[Session]) -> Option<String> {
    let Directing { commands, merges, overtaken, .. } = world.directing.as_ref()?;
    let is_seen = |it: &&WrittenCommand| {
        let session = sessions.iter().find(|session| session.key.id == it.issue);
        session.is_some_and(|session| session.commands.seen.contains(&it.comment))
    };
    let is_open = |id: &str| world.forge.issues[id.parse::<usize>().unwrap()].subject.open;
    if let Some(command) = commands.iter().find(|it| is_open(&it.issue) && !is_seen(it)) {
        return Some(format!("the command of {} is never read", command.author));
    }
    let is_news = world.now.since(BEGINNING) < Duration::from_secs(24 * 60 * 60);
    let is_untold = |it: &Session| {
        it.ending().is_some_and(|ending| ending.outcome == SessionOutcome::Merged)
            && !merges.contains(&it.key.to_string())
    };
    sessions.iter().find_map(|session| match &session.key.id {
        id if is_news && is_untold(session) => Some(format!("nobody hears that {id} is merged")),
        id if session.commands.starts_again => Some(format!("{id} does not start again")),
        id if overtaken.contains(id) => None,
        id if world.is_scheduled(id) && session.had_nothing_to_do() && is_open(id) => Some(format!("{id} stays open")),
        _ => None,
    })
}

/// `timelines` has the entries of all sessions.
pub fn count_effects(world: &mut World, timelines: &[String]) {
    for WrittenCommand { issue, author, is_request, .. } in world.directing.take().unwrap_or_default().commands {
        let effects = [format!("stopped by {author}"), format!("reset by {author}"), format!("{author} asks for")];
        let count = timelines.iter().filter(|entry| effects.iter().any(|effect| entry.starts_with(effect))).count();
        // A request does nothing on an issue that is closed when it is read.
        let least = usize::from(is_request && issue.parse::<usize>().unwrap() < FIRST_UNSTEADY);
        world.require((least..=1).contains(&count), 11, || {
            format!("the command of {author} takes effect {count} times")
        });
    }
    let is_obeyed =
        timelines.iter().any(|entry| entry.ends_with(&format!(" by {OUTSIDER}")) || entry.starts_with(OUTSIDER));
    world.require(!is_obeyed, 5, || "a stranger's command takes effect".into());
}
