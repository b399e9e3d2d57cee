//! Linked worktrees, as release 0.1.0 made them, become repositories of their own with all that was in them.

use std::fs;

use super::{outside, sh};
use crate::support::{REPO, Run, World, assert_has};

/// Leaves issue 1 waiting, with a linked worktree in which `work` has been done.
fn with_linked_worktree(work: &str) -> World {
    let mut world = World::new();
    world.add_submodules(&["lib"]);
    world.first_run().ask("Which one?");
    world.await_run_end(1);
    world.stop(&[]);
    let linking = "rm -rf ../app_sessions/issue-1 .git/copilotd .git/refs/copilotd .git/logs/refs/copilotd
        git config extensions.worktreeConfig true; git worktree add -q ../app_sessions/issue-1 copilotd/issue-1
        cd ../app_sessions/issue-1; git submodule -q update --init; git config --worktree core.logAllRefUpdates true";
    in_clone(&world, &format!("{linking}\n{work}"));
    world
}

fn in_clone(world: &World, lines: &str) -> String {
    outside(world, &format!("cd src/acme/app\n{lines}"))
}

fn resume(world: &mut World) -> Run {
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    world.start();
    world.next_run()
}

const STATE: &str = "git status --short --branch --ignored | sed 's/\\.\\.\\..*//'; git diff; git diff --cached; git log --format=%H; \
    git stash list; git -C lib log --format=%H; git -C lib status --short";

#[test]
fn all_unfinished_work_is_there_also_after_the_clone_has_collected_its_garbage() {
    let work =
        "for n in 1 2 3; do echo $n > README.md; git commit -qam $n; done; echo stashed > README.md; git stash -q
        echo inner > lib/inner; git -C lib add .; git -C lib commit -qm Inner; echo edit > lib/inner
        git rebase --onto HEAD~3 HEAD~2 || true; echo staged > staged; git add staged; echo edited > staged
        echo untracked > untracked; echo .env > .gitignore; echo ignored > .env";
    let mut world = with_linked_worktree(work);
    let before = in_clone(&world, &format!("cd ../app_sessions/issue-1; {STATE}"));
    let mut run = resume(&mut world);
    in_clone(&world, "git reflog expire --expire-unreachable=now refs/heads/copilotd/issue-1; git gc -q --prune=now");
    assert_eq!(sh(&mut run, &format!("test -d .git && {STATE}")).ok(), before);
    assert_eq!(in_clone(&world, "git worktree list | wc -l").trim(), "1");
    sh(
        &mut run,
        "echo 2 > README.md && git add README.md staged && git rebase --continue && git stash show && git push",
    )
    .ok();
    assert_eq!(world.forge.branch_sha(REPO, "copilotd/issue-1"), Some(run.git(&["rev-parse", "HEAD"])));
}

#[test]
fn one_that_was_deleted_by_hand_or_whose_session_has_ended_loses_nothing() {
    let work = "echo inner > lib/inner; git -C lib add .; git -C lib commit -qm Inner; echo staged > staged; git add .";
    let mut world = with_linked_worktree(work);
    fs::remove_dir_all(world.worktree(1)).unwrap();
    assert_eq!(sh(&mut resume(&mut world), "cat staged lib/inner").ok(), "staged\ninner");

    let mut world = with_linked_worktree(work);
    world.forge.close(REPO, 1);
    world.start();
    world.await_end(1);
    let saved = in_clone(&world, "git log --patch -m --glob=refs/copilotd/rescue; git worktree list | wc -l");
    assert!(saved.contains("+staged") && saved.contains("+inner") && saved.ends_with('1'), "{saved}");
}

#[test]
fn a_file_that_the_clones_filter_has_decrypted_cannot_be_committed_so_and_is_still_rescued() {
    let work = "for how in clean smudge; do git config filter.crypt.$how 'tr a-z n-za-m'; done; git config filter.crypt.required true
        echo 'secret filter=crypt' > .gitattributes; echo plain > secret; git add .; git commit -qm Encrypt; echo edited > secret";
    let mut world = with_linked_worktree(work);
    let mut run = resume(&mut world);
    assert_has(&run.run("git", &["add", "secret"], "").stderr, "filter 'crypt' failed");
    world.forge.close(REPO, 1);
    world.await_end(1);
    assert_has(&in_clone(&world, "git log --patch -m --glob=refs/copilotd/rescue"), "+edited");
}
