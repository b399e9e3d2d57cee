//! What failed checks and merge conflicts add to the world.

use std::collections::{BTreeMap, BTreeSet};

use async_trait::async_trait;
use copilotd_core::ports::{CheckRun, CheckState, Checks, SourceResult};
use copilotd_core::{Launch, MergeConflict, PerDefectKind, PullRequest, Rule, Session};

use crate::forge::ISSUES;
use crate::promises::words;
use crate::world::{Run, Shared, World};

/// Of each kind.
pub const MOST_REPAIRS: usize = 2;
/// A check's name, and the name of a conflicting file.
const KINDS: [&str; 2] = ["check", "clash"];

#[derive(Default)]
pub struct Defects {
    /// By commit, the check that has failed on it.
    failed: BTreeMap<String, String>,
    /// By commit, the file in which it conflicts.
    conflicts: BTreeMap<String, String>,
}

pub fn add_to(rule: &mut Rule) {
    rule.max_repairs = PerDefectKind { checks: MOST_REPAIRS as u32, conflict: MOST_REPAIRS as u32 };
}

/// No probe shows any of this.
pub fn forge_acts(world: &mut World) {
    let branch = world.rng.usize(..ISSUES).to_string();
    let pull = world.forge.open_pull(&branch).filter(|_| world.scenario.has_defects);
    let Some(PullRequest { id, ends: Some(ends), .. }) = pull else { return };
    match world.rng.u8(..6) {
        0..=2 => {
            let check = world.word("check");
            world.note(format!("{check} fails on {id}"));
            world.defects.failed.insert(ends.head_commit, check);
        }
        3 => drop(world.defects.failed.remove(&ends.head_commit)),
        choice => {
            world.note(format!("the base of {id} moves"));
            world.forge.pull(&id).ends.as_mut().unwrap().is_mergeable = Some(choice == 4 && world.rng.bool());
        }
    }
}

pub fn conflict(world: &mut World, base: &str, branch: &str) -> Option<MergeConflict> {
    let ends = world.forge.open_pull(branch)?.ends.filter(|ends| ends.is_mergeable == Some(false))?;
    let new = world.word("clash");
    let file = world.defects.conflicts.entry(ends.head_commit.clone()).or_insert(new).clone();
    Some(MergeConflict {
        base: base.into(),
        base_commit: "0".repeat(40),
        head_commit: ends.head_commit,
        files: vec![file],
    })
}

/// `earlier` are the runs of the same conversation.
pub fn breach(launch: &Launch, earlier: &[&Run], may_restart: bool) -> Option<(u8, String)> {
    KINDS.into_iter().find_map(|kind| {
        let prompts = earlier.iter().map(|run| &run.launch).chain([launch]).map(|it| it.prompt.as_str());
        let given: BTreeSet<&str> = prompts.flat_map(|prompt| words(prompt, kind)).collect();
        let is_too_many = given.len() > MOST_REPAIRS && !may_restart;
        is_too_many.then(|| (7, format!("{} is repair number {} of a {kind}", launch.run.0, given.len())))
    })
}

/// For a session that waits.
pub fn owed_to(world: &mut World, session: &Session) -> Option<String> {
    let pull = world.forge.open_pull(&session.key.id).filter(|it| Some(it.id.as_str()) == session.pull_request_id());
    let ends = pull.filter(|_| world.scenario.has_defects)?.ends?;
    let is_told =
        |word: Option<&String>| word.is_some_and(|it| world.runs.iter().any(|run| run.launch.prompt.contains(it)));
    let (repairs, check) = (&session.progress.repairs, world.defects.failed.get(&ends.head_commit));
    let conflict = world.defects.conflicts.get(&ends.head_commit);
    let owed = [
        ("failed check", check.is_some() && !is_told(check) && !repairs.checks.limit_announced),
        ("conflict", ends.is_mergeable == Some(false) && !is_told(conflict) && !repairs.conflict.limit_announced),
    ];
    // At its limit of rounds, a session with unanswered comments is paused, and has said so.
    let (defect, _) = owed.into_iter().find(|(_, is_owed)| *is_owed && !session.progress.round.limit_announced)?;
    Some(format!("the {defect} of {} reaches neither a prompt nor a person", session.key.id))
}

#[async_trait]
impl Checks for Shared {
    async fn list(&self, _: &str, commit: &str) -> SourceResult<Vec<CheckRun>> {
        self.request(|world| {
            let (name, state) = match world.defects.failed.get(commit).cloned() {
                _ if world.goes_wrong(4) => ("build".into(), CheckState::Pending),
                Some(name) => (name, CheckState::Failed),
                None => ("build".into(), CheckState::Passed),
            };
            vec![CheckRun { id: name.clone(), name, state, summary: None, url: None }]
        })
        .await
    }

    async fn log(&self, _: &str, _: &str, _: &str) -> SourceResult<Option<String>> {
        self.request(|_| Some("a test has failed".into())).await
    }
}
