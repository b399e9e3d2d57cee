//! Whatever is on the disk becomes a checkout in which git works, and no work is lost on the way.
#![cfg(target_os = "linux")]

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use copilotd_testkit::github::NewRepo;
use fastrand::Rng;
use serde_json::json;

use crate::support::{Output, REPO, Run, World, assert_has};

const URL: &str = "http://github.localhost/acme/app.git";

/// Issue 1 waits for an answer, with unsaved work in its worktree.
fn waiting_with_work() -> World {
    let mut world = World::new();
    let mut run = world.first_run();
    run.leave_unsaved_work();
    run.ask("Which one?");
    drop(run);
    world.await_run_end(1);
    world
}

fn wake(world: &World) -> Run {
    world.forge.comment(REPO, 1, "maintainer", "Go on.");
    world.next_run()
}

/// The names in the tree of the session's branch on the server, after the run has handed in everything.
fn hand_in_all(world: &World, run: &mut Run) -> String {
    run.write("README.md", "The rest");
    run.git(&["add", "--all"]);
    run.git(&["commit", "--message", "The rest"]);
    run.create_pull(&[]);
    let listing = ["-c", "safe.directory=*", "ls-tree", "-r", "--name-only", "copilotd/issue-1"];
    Output::of(std::process::Command::new("git").arg("--git-dir").arg(world.forge.bare_path(REPO)).args(listing)).ok()
}

fn shell(world: &World, script: &str) {
    Output::of(world.command("sh").args(["-ec", script])).ok();
}

fn all_below(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<PathBuf> = fs::read_dir(folder).into_iter().flatten().map(|it| it.unwrap().path()).collect();
    entries.sort();
    entries.into_iter().flat_map(|path| [all_below(&path), vec![path]].concat()).collect()
}

/// Does one random harm, and says which.
fn damage(world: &World, worktree: &Path, rng: &mut Rng) -> String {
    let git_folder = worktree.join(".git");
    let vital = ["index", "HEAD", "config", "packed-refs", "refs/heads/copilotd/issue-1", "objects", "refs", ""];
    let others = all_below(&git_folder);
    let any = rng.choice(&others).filter(|_| rng.bool()).cloned();
    let target = any.unwrap_or_else(|| git_folder.join(rng.choice(vital).unwrap()).components().collect());
    let (path, chmod) = (target.display(), |mode| fs::set_permissions(&target, PermissionsExt::from_mode(mode)));
    let (harm, _) = match rng.u8(..8) {
        0 | 1 => ("removes", if target.is_dir() { fs::remove_dir_all(&target) } else { fs::remove_file(&target) }),
        2 | 3 => {
            let length = rng.u64(..target.metadata().map_or(1, |found| found.len().max(1)));
            let opened = chmod(0o755).and_then(|()| fs::File::options().write(true).open(&target));
            ("cuts short", opened.and_then(|file| file.set_len(length)))
        }
        4 if target != git_folder => ("locks", fs::write(format!("{path}.lock"), "")),
        4 | 5 => ("closes", chmod(rng.choice([0, 0o400, 0o500]).unwrap())),
        6 if target != git_folder => ("moves", fs::rename(&target, world.path(&format!("moved-{}", rng.u64(..))))),
        _ => ("closes the worktree and spares", fs::set_permissions(worktree, PermissionsExt::from_mode(0o500))),
    };
    format!("{harm} {path}")
}

#[test]
fn after_random_damage_the_next_run_has_a_working_git_and_all_its_work() {
    const ROUNDS: u64 = 30;
    let first = std::env::var("SEED").map_or(0, |seed| seed.parse().unwrap());
    let mut world = World::new();
    world.configure(|config| config["maxRedispatches"] = json!(ROUNDS));
    world.leave_root();
    let (mut run, mut owner) = (world.first_run(), String::from("acme"));
    for round in 0..ROUNDS {
        let mut rng = Rng::with_seed(first + round);
        run.commit(&format!("committed-{round}"), &round.to_string());
        run.write(&format!("untracked-{round}"), &round.to_string());
        run.write("README.md", &round.to_string());
        run.ask("Which one?");
        let worktree = run.given.cwd.clone();
        // Half of the time the daemon has not yet copied the commit.
        let mut run_or_none = rng.bool().then_some(run);
        if run_or_none.is_none() {
            world.await_run_end(1);
        }
        let mut harms: Vec<String> = (0..rng.u8(1..4)).map(|_| damage(&world, &worktree, &mut rng)).collect();
        if run_or_none.take().is_none() && rng.u8(..3) == 0 {
            let old = std::mem::replace(&mut owner, format!("acme-{round}"));
            fs::rename(world.path("src").join(old), world.path("src").join(&owner)).unwrap();
            harms.push("moves the clone".into());
        }
        eprintln!("round {round}: {harms:?}");
        run = wake(&world);
        assert_has(&run.git(&["status", "--short", "--branch"]), "## copilotd/issue-1");
        [&["fsck", "--connectivity-only"][..], &["fetch"], &["log", "--patch"]]
            .iter()
            .for_each(|args| _ = run.git(args));
        let kept = (0..=round).flat_map(|of| ["committed", "untracked"].map(|kind| (format!("{kind}-{of}"), of)));
        for (name, content) in kept.chain([("README.md".into(), round)]) {
            assert_eq!(fs::read_to_string(run.given.cwd.join(&name)).unwrap(), content.to_string(), "{name}");
        }
    }
    assert_eq!(hand_in_all(&world, &mut run).lines().count() as u64, 2 * ROUNDS + 1);
    assert!(!world.info(1)["timeline"].to_string().contains("could not start"), "{:#}", world.info(1));
}

#[test]
fn a_stale_lock_an_empty_index_or_a_lost_ref_is_mended_in_place() {
    let world = waiting_with_work();
    for harm in
        ["touch index.lock refs/heads/copilotd/issue-1.lock", ": >index", "rm index", "rm refs/heads/copilotd/issue-1"]
    {
        shell(&world, &format!("cd src/acme/app_sessions/issue-1/.git; {harm}"));
        let mut run = wake(&world);
        run.assert_unsaved_work_is_in_place();
        run.git(&["commit", "--allow-empty", "--message", harm]);
        run.ask("And now?");
        drop(run);
        world.await_run_end(1);
    }
    assert_eq!(world.info(1)["rescues"], json!([]));
}

#[test]
fn work_outlasts_a_clone_that_is_replaced_deleted_or_moved() {
    for change in [
        "rm -rf src/acme/app; git clone -q $URL src/acme/app",
        "rm -rf src/acme/app",
        "mv src/acme/app src/app",
        "mv src/acme src/work",
    ] {
        let world = waiting_with_work();
        shell(&world, &change.replace("$URL", &world.forge.clone_url(REPO)));
        let mut run = wake(&world);
        run.assert_unsaved_work_is_in_place();
        assert_eq!(hand_in_all(&world, &mut run), "README.md\ncommitted.txt\nuntracked.txt", "{change}");
    }
}

#[test]
fn nothing_is_pushed_through_a_clone_that_has_become_another_repositorys() {
    let world = waiting_with_work();
    world.forge.create_repo("acme/other");
    shell(
        &world,
        &format!("mv src/acme/app src/app; git clone -q {} src/acme/app", world.forge.clone_url("acme/other")),
    );
    assert_has(&hand_in_all(&world, &mut wake(&world)), "committed.txt");
    assert_eq!(world.forge.branch_sha("acme/other", "copilotd/issue-1"), None);
}

#[test]
fn a_session_that_ends_with_a_broken_repository_keeps_its_folder_whole() {
    let world = waiting_with_work();
    shell(
        &world,
        "cd src/acme/app_sessions/issue-1; git add untracked.txt; for it in .git/objects/??/*; do chmod u+w $it; echo >$it; done",
    );
    world.forge.close(REPO, 1);
    let rescues = world.await_end(1)["rescues"].clone();
    let folder = rescues.as_array().unwrap().iter().find(|rescue| rescue["isFolder"] == true).unwrap();
    assert_eq!(
        fs::read_to_string(Path::new(folder["ref"].as_str().unwrap()).join("1/untracked.txt")).unwrap(),
        "untracked"
    );
}

#[test]
fn read_only_folders_are_rescued_and_removed_and_the_session_starts_again() {
    let mut world = World::new();
    world.leave_root();
    let mut run = world.first_run();
    run.run("sh", &["-ec", "mkdir -p cache/mod closed; echo x >cache/mod/file; echo x >closed/file; chmod -R a-w cache; chmod 0 closed/file"], "").ok();
    world.forge.unlabel(REPO, 1, "copilotd");
    let rescue = world.await_end(1)["rescues"][0]["ref"].as_str().unwrap().to_owned();
    assert_eq!(
        world.git(&world.clone_path(), &["ls-tree", "-r", "--name-only", &rescue]),
        "README.md\ncache/mod/file\nclosed/file"
    );
    assert_eq!(fs::read_dir(world.path("src/acme/app_sessions")).unwrap().count(), 0);
    world.forge.label(REPO, 1, "copilotd");
    world.next_run();
}

#[test]
fn large_untracked_files_are_kept_beside_the_clone_with_their_size_until_they_expire() {
    let mut world = World::new();
    let mut run = world.first_run();
    run.write("notes.txt", "notes");
    run.run("sh", &["-ec", "git init -q data; for it in data/dump staged loose; do head -c 30000000 /dev/urandom >$it; done; git add staged"], "").ok();
    world.forge.close(REPO, 1);
    let rescues = world.await_end(1)["rescues"].clone();
    let mut refs = rescues.as_array().unwrap().iter().map(|rescue| rescue["ref"].as_str().unwrap());
    let top = refs.find(|name| !name.contains("-in-")).unwrap();
    assert_eq!(world.git(&world.clone_path(), &["show", &format!("{top}:notes.txt")]), "notes");
    assert!(all_below(&world.clone_path()).iter().map(|path| path.metadata().unwrap().len()).sum::<u64>() < 1_000_000);
    let folder = PathBuf::from(rescues.as_array().unwrap().last().unwrap()["ref"].as_str().unwrap());
    assert_eq!(
        ["1/staged", "1/loose", "2/data/dump"].map(|it| folder.join(it).metadata().unwrap().len()),
        [30_000_000; 3]
    );
    assert_has(&world.typed("session info acme/app#1").ok(), "a folder of 90 MB. Delete it");

    world.stop(&[]);
    world.age_rescues(31);
    world.start();
    world.await_info(1, "the expiry", |info| info["rescues"] == json!([]));
    assert!(!folder.exists());
}

#[test]
fn a_large_commit_or_edit_is_rescued_with_its_size_and_the_way_to_drop_it() {
    let mut world = World::new();
    let mut run = world.first_run();
    let script =
        "for it in dump README.md; do head -c 3100000 /dev/urandom >$it; done; git add dump; git commit -qm Dump";
    run.run("sh", &["-ec", script], "").ok();
    world.forge.close(REPO, 1);
    assert_has(&world.await_end(1)["timeline"].to_string(), "(6 MB)");
    assert_has(&world.typed("session info acme/app#1").ok(), "6 MB. To drop it, run `git update-ref -d refs/copilotd/");
}

#[test]
fn the_agent_is_told_when_its_worktree_or_its_repository_was_made_anew() {
    for (part, told) in [("", "Uncommitted changes are gone"), ("/.git", "`.git` was damaged")] {
        let world = waiting_with_work();
        shell(&world, &format!("rm -rf src/acme/app_sessions/issue-1{part}"));
        let mut run = wake(&world);
        assert_has(run.prompt(), told);
        assert_eq!(run.git(&["show", "HEAD:committed.txt"]), "committed");
    }
}

#[test]
fn a_clone_with_damaged_objects_is_named_and_moving_it_away_mends_it() {
    let world = waiting_with_work();
    shell(&world, "find src/acme/app/.git/objects -type f ! -name '*.idx' -exec sh -c 'chmod u+w $0; echo >$0' {} \\;");
    world.forge.comment(REPO, 1, "maintainer", "Go on.");
    world.await_trouble("is damaged; repair it. If it is from a server, moving it away");
    shell(&world, "mv src/acme/app damaged");
    let mut run = world.next_run();
    run.assert_unsaved_work_is_in_place();
    assert_eq!([&world.info(1)["retryCount"], &world.info(1)["rescues"]], [&json!(0), &json!([])]);
}

#[test]
fn a_submodule_that_cannot_be_had_is_left_out_and_the_agent_is_told() {
    let mut world = World::new();
    let seed = world.add_submodules(&["open", "later"]);
    world.forge.create_repo_with("other/private", NewRepo { private: true, ..NewRepo::default() });
    world.git(&seed, &["submodule", "set-url", "later", &world.forge.clone_url("other/private")]);
    world.git(&seed, &["commit", "--all", "--message", "Move it"]);
    world.git(&seed, &["push"]);
    let mut run = world.first_run();
    assert_has(run.prompt(), "The submodule `later` could not be fetched");
    assert!(run.given.cwd.join("open/README.md").exists());
    assert_eq!(hand_in_all(&world, &mut run), ".gitmodules\nREADME.md\nlater\nopen");
}

/// An `ssh` that serves the stand-in's repository, and whose config sends `forge.example-work` to the stand-in's host.
fn install_ssh(world: &mut World) {
    let script = format!(
        "[ \"$1\" = -G ] && {{ echo hostname github.localhost; exit; }}\nfor last; do :; done\nexec ${{last%% *}} {}\n",
        world.forge.bare_path(REPO).display()
    );
    world.write("ssh.sh", &script);
    world.env.insert("GIT_SSH_COMMAND".into(), format!("sh {}", world.path("ssh.sh").display()));
}

#[test]
fn a_clone_whose_remote_is_an_ssh_alias_with_dots_is_used() {
    let mut world = World::new();
    install_ssh(&mut world);
    shell(&world, "git clone -q git@forge.example-work:acme/app.git src/acme/app");
    let mut run = world.first_run();
    assert_eq!(hand_in_all(&world, &mut run), "README.md");
}

#[test]
fn an_operator_with_only_ssh_access_gets_a_clone_that_can_push() {
    for private in [false, true] {
        let mut world = World::with_repo(NewRepo { private, ..NewRepo::default() });
        install_ssh(&mut world);
        world.env.retain(|name, _| !name.starts_with("GIT_CONFIG_") || name == "GIT_CONFIG_NOSYSTEM");
        let mut run = world.first_run();
        assert_eq!(hand_in_all(&world, &mut run), "README.md");
        assert_has(&world.git(&world.clone_path(), &["remote", "get-url", "origin"]), "git@");
    }
}

#[test]
fn a_sparse_clone_gives_a_whole_checkout() {
    let mut world = World::new();
    shell(
        &world,
        &format!(
            "git clone -q {URL} seed; cd seed; mkdir deep; echo x >deep/file; git add .; git commit -qm Deep; git push -q"
        ),
    );
    shell(&world, &format!("git clone -q --sparse {URL} src/acme/app"));
    let mut run = world.first_run();
    assert!(run.given.cwd.join("deep/file").exists());
    assert_eq!(hand_in_all(&world, &mut run), "README.md\ndeep/file");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn with_git_crypt_the_agent_has_no_key_and_publishes_nothing_unencrypted() {
    let mut world = World::new();
    let setup = "git clone -q $URL src/acme/app; cd src/acme/app; git-crypt init; \
                 echo '*.key filter=git-crypt diff=git-crypt' >.gitattributes; echo canary >site.key; \
                 git add .; git commit -qm Encrypt; git push -q";
    shell(&world, &setup.replace("$URL", URL));
    let mut run = world.first_run();
    assert_has(run.prompt(), "the git filter git-crypt");
    assert!(fs::read(run.given.cwd.join("site.key")).unwrap().starts_with(b"\0GITCRYPT"));
    assert!(!all_below(&run.given.cwd).iter().any(|path| path.ends_with("git-crypt/keys")));
    run.commit("new.key", "plain");
    run.signal(&["pr", "--create"]).fails_with(&["new.key needs the filter git-crypt"]);
    run.git(&["reset", "--hard", "HEAD~"]);
    run.commit("fix.txt", "fixed");
    run.create_pull(&[]);
    assert_eq!(
        world.git(&world.forge.bare_path(REPO), &["diff", "--name-only", "main", "copilotd/issue-1"]),
        "fix.txt"
    );
}
