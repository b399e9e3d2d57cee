//! What stands between an agent's work and a merge: plans, `verify`, the reviewer, and the team's conventions.

pub mod context;
mod merging;
mod plans;
mod reviewer;
mod story;
mod verify;

use serde_json::Value;

use crate::support::{REPO, Run, World};

const BRANCH: &str = "copilotd/issue-1";
const PULL: u64 = 2;
/// It passes on the base, and fails once `fix.txt` has the word "wrong".
const TESTS: &str = "if grep -s wrong fix.txt; then echo 'fix.txt must be right'; exit 1; fi\n";

/// With these settings in the default rule, and `test.sh` in the repository.
fn world_with(settings: Value) -> World {
    let mut world = World::new();
    world.forge.commit_file(REPO, "main", "test.sh", TESTS);
    world.configure(|config| {
        config["rules"]["Default"].as_object_mut().unwrap().extend(settings.as_object().unwrap().clone())
    });
    world
}

/// Ends the run, and returns the commit.
fn hand_in(mut run: Run, content: &str) -> String {
    run.commit("fix.txt", content);
    run.create_pull(&["--title", "Mend it", "--body", "Like so."]);
    run.git(&["rev-parse", "HEAD"])
}
