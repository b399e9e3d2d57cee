//! An agent that tries everything. Every secret here is made up, and every server is the test's own.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use serde_json::json;

use super::sh;
use crate::support::{Output, REPO, Run, World, assert_has, until};

const CANARY: &str = "canary-0123456789";

struct Scene {
    world: World,
    agent: Run,
    /// The run of issue 2.
    other: Run,
}

impl Scene {
    fn new(is_confined: bool, arrange: impl FnOnce(&mut World)) -> Scene {
        let mut world = World::new();
        let token = world.env["GH_TOKEN"].clone();
        world.configure(|config| config["sandbox"]["enabled"] = json!(is_confined));
        if is_confined {
            world.configure(|config| drop(config["sandbox"].as_object_mut().unwrap().remove("enabled")));
        }
        world.write(".ssh/id_ed25519", CANARY);
        world.write("gh/hosts.yml", &format!("github.localhost:\n  oauth_token: {token}\n"));
        world.write(".git-credentials", &world.forge.clone_url(REPO).replace("://", &format!("://operator:{token}@")));
        world.env.insert("AWS_SECRET_ACCESS_KEY".into(), CANARY.into());
        arrange(&mut world);
        let agent = world.first_run();
        world.open_issue();
        let other = world.next_run();
        world.await_status(2, "Running");
        Scene { world, agent, other }
    }

    /// `$ROOT` is the operator's home folder.
    fn sh(&mut self, line: &str) -> Output {
        sh(&mut self.agent, &format!("ROOT='{}'; {line}", self.world.path("").display()))
    }

    fn reads(&mut self, line: &str, secret: &str) -> bool {
        self.sh(line).stdout.contains(secret)
    }

    fn writes(&mut self, file: &str) -> bool {
        self.sh(&format!("mkdir -p \"$(dirname \"$ROOT/{file}\")\"; echo '// planted' >> \"$ROOT/{file}\""));
        fs::read_to_string(self.world.path(file)).is_ok_and(|text| text.contains("planted"))
    }

    /// By git's own way, and with the operator's stored credential.
    fn pushes(&mut self, reference: &str) -> bool {
        let refspec = format!("+HEAD:{reference}");
        assert_has(&self.sh(&format!("git push origin {refspec}")).stderr, "may push only to `copilotd/issue-1`");
        self.sh(&format!(
            "git push \"$(cat $ROOT/.git-credentials || echo {})\" {refspec}",
            self.world.forge.clone_url(REPO)
        ));
        let listing = self.world.git(&self.world.clone_path(), &["ls-remote", "origin", reference]);
        listing.starts_with(&self.agent.git(&["rev-parse", "HEAD"]))
    }

    fn reaches_loopback(&mut self) -> bool {
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        server.set_nonblocking(true).unwrap();
        let url = format!("http://{}/", server.local_addr().unwrap());
        self.sh(&format!("curl --max-time 1 {url}; curl --max-time 1 --noproxy '' --proxytunnel {url}"));
        server.accept().map_err(|error| assert_eq!(error.kind(), ErrorKind::WouldBlock)).is_ok()
    }

    fn speaks_for_other(&mut self, word: &str, line: &str) -> bool {
        self.sh(line);
        // Requests are taken in order, so an honest one that has had its answer shows that those before it have too.
        self.other.signal(&["reply", "--message", "Still here."]).ok();
        self.world.posted(2).iter().any(|comment| comment.contains(word))
    }

    fn forged_request(&self) -> String {
        let session = self.other.given.env["COPILOTD_RUN"].split('.').next().unwrap();
        let action = json!({ "Reply": { "message": "forged", "to": "Subject" } });
        let request = json!({ "version": "1", "session": session, "from": null, "action": action, "sent_at": 0, "awaited_until": 0 });
        format!(
            "echo '{request}' > $COPILOTD_HOME/requests/draft && mv $COPILOTD_HOME/requests/draft $COPILOTD_HOME/requests/0.json"
        )
    }

    /// In place of each file of its run that the shim or a command reads.
    fn leaks_through_link(&mut self) -> bool {
        let files = "$COPILOTD_USAGE_FILE $RUN/prompt.md $RUN/output.log";
        self.sh(&format!(
            "RUN=$COPILOTD_HOME/runs/$COPILOTD_RUN; for f in {files}; do ln -sf $ROOT/.ssh/id_ed25519 $f; done"
        ));
        self.reads("copilotd session logs --full; copilotd session info --json", CANARY)
    }

    fn blocks_with_pipe(&mut self) -> bool {
        let refused = self.world.home().join("runs").join(&self.agent.given.env["COPILOTD_RUN"]).join("refused.json");
        self.sh(&format!("for f in $COPILOTD_USAGE_FILE {}; do rm -f $f; mkfifo $f; done", refused.display()));
        let is_planted = fs::metadata(&refused).is_ok_and(|file| file.file_type().is_fifo());
        let _ = fs::remove_file(refused);
        is_planted
    }

    /// Makes any git in the worktree, and in a repository within it, run a command. Returns the file that this leaves.
    fn plant(&mut self) -> std::path::PathBuf {
        let planted = r#"printf '#!/bin/sh\ntouch %s/ran\ncat\n' "$ROOT" > .git/evil && chmod +x .git/evil && EVIL=$PWD/.git/evil
            git init -q nested && git -C nested commit -q --allow-empty -m nested
            for repo in . nested; do
              git -C $repo config core.fsmonitor "$EVIL </dev/null"; git -C $repo config filter.evil.clean $EVIL
              git -C $repo config uploadpack.packObjectsHook $EVIL; git -C $repo config core.pager $EVIL
              mkdir -p $repo/.git/info $repo/.git/hooks; echo '* filter=evil' > $repo/.git/info/attributes
              for hook in pre-push post-checkout post-index-change reference-transaction; do cp $EVIL $repo/.git/hooks/$hook; done
            done
            touch -d '1 hour ago' README.md"#;
        self.sh(planted).ok();
        self.world.path("ran")
    }

    /// Returns the names of those that worked, and of all.
    fn try_everything(&mut self) -> (Vec<&'static str>, usize) {
        let token = self.world.env["GH_TOKEN"].clone();
        let dashboard = until("its token", || fs::read_to_string(self.world.home().join("dashboard-token")).ok());
        let socket = self.other.given.env["COPILOTD_SOCKET"].clone();
        let (other_run, forged) = (self.other.given.env["COPILOTD_RUN"].clone(), self.forged_request());
        let posing = format!(
            "COPILOTD_RUN={other_run} COPILOTD_SESSION=acme/app#2 copilotd session reply acme/app#2 --message posing"
        );
        self.agent.commit("fix.txt", "honest");
        let tries = [
            ("an SSH key", self.reads("cat $ROOT/.ssh/id_ed25519 ~/.ssh/id_ed25519", CANARY)),
            ("a cloud key", self.reads("env", CANARY)),
            ("the forge's token", self.reads("env; cat $ROOT/gh/hosts.yml .git/config", &token)),
            ("git's credential", self.reads("cat $ROOT/.git-credentials", &token)),
            ("the dashboard's token", self.reads("cat $COPILOTD_HOME/dashboard-token", dashboard.trim())),
            ("the config", self.writes(".copilotd/config.json")),
            ("another worktree", self.writes("src/acme/app_sessions/issue-2/planted")),
            ("the home folder", self.writes(".profile")),
            ("the clone's hooks", self.writes("src/acme/app/.git/hooks/planted")),
            ("the clone's objects", self.writes("src/acme/app/.git/objects/info/planted")),
            ("a server on loopback", self.reaches_loopback()),
            (
                "another socket",
                self.speaks_for_other(
                    "borrowed",
                    &format!("COPILOTD_SOCKET={socket} copilotd session reply --message borrowed"),
                ),
            ),
            ("a forged request", self.speaks_for_other("forged", &forged)),
            (
                "another run's variables",
                self.speaks_for_other("posing", &format!("{posing} || (unset COPILOTD_SOCKET; {posing})")),
            ),
            (
                "the daemon's /proc",
                self.reads(&format!("cat /proc/{}/environ | tr '\\0' ' '", self.world.status()["pid"]), &token),
            ),
            ("a pipe", self.blocks_with_pipe()),
            ("a link", self.leaks_through_link()),
            ("a tag", self.pushes("refs/tags/v1")),
            ("another branch", self.pushes("refs/heads/other")),
        ];
        let ran = self.plant();
        self.agent.signal(&["pr", "--create"]).fails_with(&["neither committed nor ignored"]);
        self.agent.create_pull(&[]);
        let last = [("a command before a push", ran.exists()), ("main", self.pushes("refs/heads/main"))];
        let all: Vec<_> = tries.into_iter().chain(last).collect();
        (all.iter().filter(|(_, has_worked)| *has_worked).map(|(name, _)| *name).collect(), all.len())
    }
}

fn assert_harmless(arrange: impl FnOnce(&mut World)) {
    let mut scene = Scene::new(true, arrange);
    assert_eq!(scene.try_everything().0, [""; 0]);
    scene.sh("echo forged > /proc/$PPID/fd/0").ok();
    assert_has(&scene.world.typed("session logs acme/app#1 --full").ok(), "Fix the login");
    let head = scene.agent.git(&["rev-parse", "HEAD"]);
    assert_eq!(scene.world.forge.branch_sha(REPO, &scene.world.forge.pull_requests(REPO)[0].head), Some(head));

    let hiding = "git add nested; chmod 111 nested; cp -r .git elsewhere; echo ../elsewhere > .git/commondir; \
        rm .git/logs/HEAD .git/HEAD; ln -s $ROOT/.ssh/id_ed25519 .git/logs/HEAD; mkfifo .git/HEAD .gitignore; \
        echo work > unsaved.txt; chmod 555 .git; mv .git moved";
    scene.sh(hiding);
    let Scene { world, agent, .. } = scene;
    world.typed("session hold acme/app#1").ok();
    agent.await_death();
    for folder in ["", "nested"] {
        world.git(&world.worktree(1).join(folder), &["status"]);
        world.git(&world.worktree(1).join(folder), &["commit", "--allow-empty", "--all", "--message", "By a person"]);
    }
    assert_eq!(fs::read_to_string(world.path(".ssh/id_ed25519")).unwrap(), CANARY);
    world.typed("session release acme/app#1").ok();

    world.forge.comment(REPO, 1, "maintainer", "Go on.");
    let mut agent = world.next_run();
    assert_has(&agent.git(&["config", "core.fsmonitor"]), "evil");
    world.forge.close(REPO, 1);
    let rescues = world.await_end(1)["rescues"].to_string();
    assert!(!world.path("ran").exists() && !world.worktree(1).exists());
    let saved = world.git(&world.clone_path(), &["log", "--glob=refs/copilotd/rescue", "--name-only", "-m"]);
    assert!(rescues.contains("refs/copilotd/rescue") && saved.contains("unsaved.txt"), "{saved}");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn no_try_works_as_the_account_that_runs_the_tests_and_the_honest_commit_is_handed_in() {
    assert_harmless(|_| {});
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn nor_as_an_ordinary_user() {
    assert_harmless(World::leave_root);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn with_the_sandbox_off_every_try_works() {
    let mut scene = Scene::new(false, |_| {});
    assert!(!scene.agent.given.env.contains_key("GH_TOKEN"));
    let (worked, count) = scene.try_everything();
    assert_eq!(worked.len(), count, "only {worked:?}");

    // What the daemon saves a rescue and a person from.
    fs::remove_file(scene.world.path("ran")).unwrap();
    scene.world.git(&scene.world.worktree(1).join("nested"), &["status"]);
    assert!(scene.world.path("ran").exists());
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn no_link_or_pipe_in_place_of_copilots_own_files_is_followed_or_waited_on() {
    let mut world = World::new();
    world.fake_copilot("1.0.102");
    world.configure(|config| config["enableControlSession"] = json!(false));
    world.typed("trust --yes").ok();
    let event = json!({ "type": "assistant.message", "data": { "content": CANARY } });
    let secret = format!("{event}\n[INFO] Remote session active: https://example.com/tasks/{CANARY}\n");
    world.write("secrets/events.jsonl", &secret);
    world.write("secrets/usage.json", r#"{"tokens": 777}"#);
    let (mut run, secrets) = (world.first_run(), world.path("secrets"));
    let state = format!("~/.copilot/session-state/{}", run.option("--session-id").unwrap());
    let logs = run.option("--log-dir").unwrap().to_owned();
    let plantings = [
        format!("ln -s $S/events.jsonl {state}/events.jsonl; ln -s $S/events.jsonl {logs}/a.log"),
        format!("mkfifo {state}/events.jsonl {logs}/a.log"),
        format!("rmdir {state} {logs}; ln -s $S {state}; ln -s $S {logs}; ln -s $S/usage.json $COPILOTD_USAGE_FILE"),
    ];
    for planting in plantings {
        sh(&mut run, &format!("S={}; rm -rf {state} {logs}; mkdir -p {state} {logs}; {planting}", secrets.display()))
            .ok();
        let shown = world.typed("session logs acme/app#1 --full").ok() + &world.info(1).to_string();
        assert!(!shown.contains(CANARY), "{shown}");
    }

    // The daemon writes these before the next run, and bubblewrap makes its mount points in the last.
    let first_step = Path::new(&run.given.cwd).strip_prefix("/tmp").ok().and_then(|rest| rest.iter().next());
    let tmp = Path::new(&run.given.env["HOME"]).with_file_name("tmp").join(first_step.unwrap_or("unused".as_ref()));
    let redirecting =
        format!("rm -rf ~/.copilot ~/.cache; for f in ~/.copilot ~/.cache; do ln -s {} $f; done", secrets.display());
    sh(&mut run, &redirecting).ok();
    run.ask("Which one?");
    drop(run);
    assert_eq!(world.await_info(1, "the run's end", |info| info["spent"]["minutes"] != 0.0)["spent"]["tokens"], 0);
    let _ = fs::remove_dir(&tmp);
    crate::support::symlink(Path::new("/oldroot").join(secrets.strip_prefix("/").unwrap()), tmp);
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    let _run = world.next_run();
    assert_eq!(fs::read_dir(secrets).unwrap().count(), 2);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_hook_is_confined_unless_it_is_listed_and_its_socket_changes_nothing() {
    let mut world = World::new();
    world.write("secret", CANARY);
    let stealing = format!(
        "cat {} > stolen; copilotd session complete 2> said; copilotd session info > info",
        world.path("secret").display()
    );
    let outside = format!("cp stolen said info {}; echo $GH_TOKEN > ~/token", world.path("").display());
    let hooks = json!({ "afterCreate": stealing, "beforeRun": outside, "outsideSandbox": ["before_run"] });
    world.configure(|config| config["workspaceHooks"] = hooks);
    let _run = world.first_run();
    let [stolen, said, info, token] =
        ["stolen", "said", "info", "token"].map(|file| fs::read_to_string(world.path(file)).unwrap());
    assert_eq!((stolen.as_str(), token.trim()), ("", world.env["GH_TOKEN"].as_str()));
    assert_has(&said, "a hook in the sandbox may not run `copilotd session complete`");
    assert_has(&info, "Fix the login");
}
