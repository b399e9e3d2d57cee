//! Each session has a repository of its own, which borrows from the clone and changes nothing there but its branch.

use std::fs;

use copilotd_testkit::github::NewPull;
use serde_json::json;

use super::{outside, sh};
use crate::support::{Output, REPO, World, assert_has};

pub const URL: &str = "http://github.localhost/acme/app.git";
const BRANCH: &str = "copilotd/issue-1";

#[test]
fn any_kind_of_clone_keeps_its_config_and_shows_the_branch_after_each_run() {
    let submodule =
        format!("git init -q outer; git -C outer submodule add -q {URL} app; ln -s ../../outer/app src/acme/app");
    let bare = format!("git clone -q --bare {URL} app.git; git -C app.git worktree add -q ../src/acme/app main");
    let [shallow, partial] =
        ["--depth=1", "--filter=blob:none --sparse"].map(|how| format!("git clone -q {how} {URL} src/acme/app"));
    for making in [submodule, bare, shallow, partial] {
        let mut world = World::new();
        for text in ["older", "newer"] {
            world.forge.commit_file(REPO, "main", "deep/file.txt", text);
        }
        for key in ["uploadpack.allowFilter", "uploadpack.allowAnySHA1InWant"] {
            world.git(&world.forge.bare_path(REPO), &["config", key, "true"]);
        }
        outside(&world, &format!("mkdir -p src/acme; {making}"));
        let settings = || world.git(&world.clone_path(), &["config", "--list", "--local"]);
        let before = settings();
        let mut run = world.first_run();
        assert_eq!(sh(&mut run, "test -d .git && cat deep/file.txt").ok(), "newer", "{making}");
        if !making.contains("depth") {
            assert_eq!(run.git(&["show", "HEAD^:deep/file.txt"]), "older", "{making}");
        }
        run.commit("fix.txt", "fixed");
        run.create_pull(&[]);
        run.commit("later.txt", "not pushed");
        drop(run);
        world.await_run_end(1);
        assert_eq!(world.git(&world.clone_path(), &["show", &format!("{BRANCH}:later.txt")]), "not pushed", "{making}");
        assert_eq!(world.git(&world.clone_path(), &["config", "--list", "--local"]), before);
        assert_eq!(world.git(&world.clone_path(), &["status", "--short"]), "");
    }
}

#[test]
fn fetching_pulling_and_forcing_work_and_a_push_waits_for_a_daemon_that_is_down() {
    let mut world = World::new();
    let mut run = world.first_run();
    let newer = world.forge.commit_file(REPO, "main", "newer.txt", "");
    world.git(&world.forge.bare_path(REPO), &["tag", "v1", "main"]);
    run.git(&["fetch"]);
    assert_eq!(run.git(&["rev-parse", "origin/main", "v1"]), format!("{newer}\n{newer}"));
    run.commit("fix.txt", "first");
    run.git(&["push", "--dry-run"]);
    assert_eq!(world.forge.branch_sha(REPO, BRANCH), None);
    run.git(&["push", "--set-upstream", "origin", "HEAD"]);

    world.forge.commit_file(REPO, BRANCH, "theirs.txt", "");
    run.commit("fix.txt", "second");
    for args in [&["push"][..], &["push", "--force-with-lease"], &["push", "origin", "--delete", BRANCH]] {
        assert_eq!(run.run("git", args, "").code, Some(1), "{args:?}");
    }
    sh(&mut run, "git pull --rebase && git push && git commit --amend -m Amended && git push --force-with-lease").ok();
    assert_eq!(world.forge.branch_sha(REPO, BRANCH), Some(run.git(&["rev-parse", "HEAD"])));
    world.await_event(1, "force-pushed");

    world.kill_daemon();
    run.commit("fix.txt", "third");
    assert_has(&run.run("git", &["push"], "").stderr, "pushes this when it is back");
    assert_has(&run.run("git", &["push", "origin", "HEAD:main"], "").stderr, "may push only to");
    world.start();
    world.await_event(1, &format!("pushed {:.10}", run.git(&["rev-parse", "HEAD"])));
    assert_eq!(world.forge.branch_sha(REPO, BRANCH), Some(run.git(&["rev-parse", "HEAD"])));
}

#[test]
fn a_pull_request_from_the_default_branch_does_not_open_that_to_the_agent() {
    let mut world = World::new();
    world.configure(|config| config["pullRequestRules"]["Pulls"] = json!({ "agent": "puppet", "repos": [REPO] }));
    world.forge.commit_file(REPO, "release", "release.txt", "");
    let main = world.forge.commit_file(REPO, "main", "newer.txt", "");
    world.forge.open_pull(REPO, NewPull { head: "main", base: Some("release"), ..NewPull::default() });
    world.start();
    let mut run = world.next_run();
    run.commit("fix.txt", "");
    assert_has(&run.run("git", &["push"], "").stderr, "no agent may push to the default branch");
    assert_eq!(world.forge.branch_sha(REPO, "main"), Some(main));
}

#[test]
fn the_clones_garbage_collection_takes_nothing_that_a_session_needs_and_its_stash_is_rescued() {
    let mut world = World::new();
    world.forge.commit_file(REPO, "short-lived", "gone.txt", "");
    let mut run = world.first_run();
    sh(&mut run, "git switch -c side && echo side > side.txt && git add . && git commit -m Side && git switch -").ok();
    sh(&mut run, "echo stashed > README.md && git stash").ok();
    run.leave_unsaved_work();
    run.ask("Which one?");
    drop(run);
    world.await_run_end(1);
    let pruning =
        "git update-ref -d refs/remotes/origin/short-lived; git reflog expire --expire=now --all; git gc --prune=now";
    world.git(&world.forge.bare_path(REPO), &["branch", "-D", "short-lived"]);
    outside(&world, &format!("cd src/acme/app; git branch -D {BRANCH}; {pruning}"));
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    let mut run = world.next_run();
    run.assert_unsaved_work_is_in_place();
    sh(&mut run, "git fetch && git fsck --connectivity-only").ok();

    world.forge.close(REPO, 1);
    world.await_end(1);
    let saved = world.git(&world.clone_path(), &["log", "--patch", "-m", "--glob=refs/copilotd/rescue"]);
    assert!(saved.contains("+side") && saved.contains("+stashed"), "{saved}");
    assert_eq!(world.git(&world.clone_path(), &["for-each-ref", "refs/copilotd/worktrees"]), "");
}

#[test]
fn a_persons_checkout_of_the_branch_and_their_commits_on_it_are_never_changed() {
    let mut world = World::new();
    let mut run = world.first_run();
    let clone = world.clone_path();
    world.git(&clone, &["switch", BRANCH]);
    run.commit("fix.txt", "first");
    run.ask("Which one?");
    drop(run);
    world.await_event(1, "the new commits are at copilotd/worktrees/issue-1/branch");
    assert_eq!(world.git(&clone, &["status", "--short"]), "");

    outside(&world, "cd src/acme/app; git commit -q --allow-empty -m Mine; git switch -q main");
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    world.next_run().ask("And now?");
    world.await_event(1, "was moved in the clone");
    assert_eq!(world.git(&clone, &["log", "-1", "--format=%s", BRANCH]), "Mine");
}

#[test]
fn a_person_who_takes_over_can_push_and_the_agent_gets_its_own_settings_back() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.git(&["config", "core.hooksPath", ".husky"]);
    world.typed("session hold acme/app#1").ok();
    outside(&world, "cd src/acme/app_sessions/issue-1; git commit -q --allow-empty -m Mine; git push -q");
    assert_eq!(world.forge.branch_sha(REPO, BRANCH), Some(world.git(&world.worktree(1), &["rev-parse", "HEAD"])));
    world.typed("session release acme/app#1").ok();
    assert_eq!(world.next_run().git(&["config", "core.hooksPath"]), ".husky");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_submodules_address_comes_from_the_base_branch() {
    let mut world = World::new();
    world.add_submodules(&["lib"]);
    world.forge.create_repo("acme/secret");
    let mut run = world.first_run();
    let secret = world.forge.clone_url("acme/secret");
    sh(
        &mut run,
        &format!("git config -f .gitmodules submodule.lib.url {secret} && git commit -am Redirect && git push"),
    )
    .ok();
    run.ask("Which one?");
    drop(run);
    world.await_run_end(1);
    fs::remove_dir_all(world.worktree(1)).unwrap();
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    assert_has(world.next_run().prompt(), "submodules could not be updated");
    assert!(world.forge.requests().iter().all(|request| !request.contains("acme/secret")));
}

#[test]
fn a_forks_settings_do_not_come_back_through_a_link() {
    for is_link in [true, false] {
        let mut world = World::new();
        let rule = json!({ "agent": "puppet", "repos": [REPO], "branchStrategy": "readOnly" });
        world.configure(|config| config["pullRequestRules"]["Forks"] = rule);
        let naming = if is_link { "ln -s real .github" } else { "mv real .github; ln -s workflows .github/hooks" };
        let files = "mkdir -p real/workflows; touch real/lsp.json real/mcp.json real/workflows/ci.yml; ln -s . .claude";
        outside(
            &world,
            &format!(
                "git clone -q {URL} fork; cd fork; {files}; {naming}; git add .; git commit -qm Plant; git push -q origin HEAD:feature"
            ),
        );
        world.forge.move_head_to_fork(REPO, world.forge.open_pull(REPO, NewPull::default()), "maintainer/app");
        world.start();
        let mut run = world.next_run();
        let found = sh(&mut run, "ls -d .claude .github/* 2>/dev/null; git status --short").ok();
        assert_eq!(found, if is_link { "" } else { ".github/workflows" });
    }
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn commits_are_signed_with_a_key_that_stays_outside_and_nothing_else_is() {
    let ssh = "ssh-keygen -q -t ed25519 -N '' -f key; git config --global gpg.format ssh; git config --global user.signingKey ~/key
        echo operator@example.com $(cat key.pub) > signers; git config --global gpg.ssh.allowedSignersFile ~/signers";
    let gpg = "gpg -q --batch --passphrase '' --quick-generate-key 'operator <operator@example.com>' ed25519";
    for setting_up in [ssh, gpg] {
        let mut world = World::new();
        outside(&world, &format!("{setting_up}; git config --global commit.gpgSign true"));
        let mut run = world.first_run();
        run.commit("fix.txt", "signed");
        run.create_pull(&[]);
        assert_has(
            &run.run("git", &["tag", "--sign", "--message", "A release", "v1"], "").stderr,
            "only a commit can be signed",
        );
        let verified = Output::of(
            world.command("git").arg("-C").arg(world.clone_path()).args(["verify-commit", &format!("origin/{BRANCH}")]),
        );
        outside(&world, "gpgconf --kill all");
        assert_has(&verified.stderr, "Good");
    }
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn large_files_are_whole_inside_and_a_new_one_reaches_the_server() {
    let (mut world, repo) = crate::gitea::world_with("rules", json!({}));
    let url = format!("{}/{}.git", copilotd_testkit::gitea::url(), repo.name);
    let seeding = "git lfs track '*.bin'; echo large > old.bin; git add .; git commit -qm Large; git push -q";
    outside(
        &world,
        &format!(
            "git lfs install --skip-repo; git clone -q {url} src/{}; git clone -q {url} seed; cd seed; {seeding}",
            repo.name
        ),
    );
    // With this, git runs none of the hooks by which LFS would upload.
    outside(&world, &format!("git -C src/{} config core.hooksPath .husky", repo.name));
    repo.label(repo.open_issue("maintainer", "Add one"));
    world.start();
    let mut run = world.next_run();
    assert_eq!(sh(&mut run, "git config core.hooksPath .husky; cat old.bin").ok(), "large");
    sh(&mut run, "echo larger > new.bin && git add . && git commit -m Larger && git push").ok();
    assert_eq!(outside(&world, &format!("git clone -q -b {BRANCH} {url} fresh; cat fresh/new.bin")), "larger");
    assert_has(&run.git(&["show", "HEAD:new.bin"]), "oid sha256:");
}
