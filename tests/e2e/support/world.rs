//! One test's surroundings: a scratch home, a GitHub stand-in with one repository, and the daemon.

use std::collections::BTreeMap;
use std::env::consts::EXE_EXTENSION;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::{env, thread};

use copilotd_testkit::github::{GitHub, NewIssue, NewPull, NewRepo, Permission};
use copilotd_testkit::wait::until_clear_of_midnight;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::system::{self, Signal, is_confined};
use super::{Output, Run, symlink, until};

pub const REPO: &str = "acme/app";
pub const BINARY: &str = env!("CARGO_BIN_EXE_copilotd");
const WINDOWS_NEEDS: [&str; 4] = ["SystemRoot", "PATHEXT", "TEMP", "ComSpec"];

pub struct World {
    pub forge: Arc<GitHub>,
    /// The whole environment of everything that the test starts.
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
    /// The seconds between two polls of the daemon that `start` starts.
    pub interval: &'static str,
    config: Value,
    daemon: Option<Child>,
    agents: TcpListener,
    binary: PathBuf,
    /// That everything is started as, in place of the test's own.
    #[cfg_attr(windows, expect(dead_code))]
    account: Option<u32>,
    root: PathBuf,
    _scratch: TempDir,
}

impl World {
    pub fn new() -> World {
        World::with_repo(NewRepo::default())
    }

    pub fn with_repo(repo: NewRepo) -> World {
        until_clear_of_midnight();
        let forge = GitHub::start();
        forge.create_repo_with(REPO, repo);
        for login in ["operator", "maintainer"] {
            forge.set_permission(REPO, login, Permission::Write);
        }
        World::on(Arc::new(forge), TcpListener::bind("127.0.0.1:0").unwrap())
    }

    /// Another home folder with the same config. Either world's `next_run` takes the runs of both.
    pub fn neighbour(&self) -> World {
        let mut world = World::on(self.forge.clone(), self.agents.try_clone().unwrap());
        world.configure(|config| *config = self.config.clone());
        world.interval = self.interval;
        world
    }

    fn on(forge: Arc<GitHub>, agents: TcpListener) -> World {
        let scratch = tempfile::tempdir().unwrap();
        let root = dunce::canonicalize(scratch.path()).unwrap();
        let mut variables: BTreeMap<_, _> = forge.gh_env("operator", root.join("gh")).into_iter().collect();
        // The daemon has to see to this itself.
        variables.remove("GIT_TERMINAL_PROMPT");
        let mut path = vec![root.join("bin")];
        if cfg!(windows) {
            path.extend(env::split_paths(&env::var_os("PATH").unwrap()));
            variables.extend(WINDOWS_NEEDS.map(|name| (name.into(), env::var(name).unwrap())));
            variables.insert("USERPROFILE".into(), root.display().to_string());
        } else {
            path.extend(["/usr/bin", "/bin"].map(PathBuf::from));
        }
        variables.extend(
            [
                ("HOME", root.display().to_string()),
                ("PATH", env::join_paths(path).unwrap().into_string().unwrap()),
                ("COPILOTD_CACHE", env!("CARGO_TARGET_TMPDIR").into()),
                ("GIT_CONFIG_NOSYSTEM", "1".into()),
                // No test has an SSH server, and the daemon tries one when HTTP refuses it.
                ("GIT_SSH", "false".into()),
            ]
            .map(|(name, value)| (name.to_owned(), value)),
        );
        fs::write(root.join(".gitconfig"), "[user]\nname = operator\nemail = operator@example.com\n").unwrap();

        agents.set_nonblocking(true).unwrap();
        let puppet = Path::new(BINARY).with_file_name("examples").join("puppet").with_extension(EXE_EXTENSION);
        assert!(puppet.exists(), "the puppet agent is not built; run `cargo test --workspace`");
        let config = json!({
            "repoHome": "~/src",
            "retryBackoffSeconds": 0,
            "feedbackDelaySeconds": 0,
            "sessionShutdownDelaySeconds": 600,
            "sandbox": { "enabled": is_confined(), "hosts": [agents.local_addr().unwrap()] },
            "agents": { "puppet": { "command": [puppet, agents.local_addr().unwrap(), "$(session_id)"] } },
            "rules": { "Default": { "agent": "puppet", "repos": [REPO], "labels": ["copilotd"] } },
        });
        let (env, cwd, binary) = (variables, root.clone(), BINARY.into());
        let mut world = World {
            forge,
            env,
            cwd,
            interval: "0.1",
            config,
            daemon: None,
            agents,
            binary,
            account: None,
            root,
            _scratch: scratch,
        };
        // On Windows it finds its parts beside itself.
        if cfg!(unix) {
            world.install("git", &which::which("git").unwrap());
        }
        world.configure(|_| {});
        world
    }

    /// If the tests run as root, everything is started as an ordinary user from now on.
    #[cfg(target_os = "linux")]
    pub fn leave_root(&mut self) {
        const NOBODY: u32 = 65534;
        if !rustix::process::geteuid().is_root() {
            return;
        }
        // The build folder may be closed to other users.
        let (binary, puppet) = (self.installed("copilotd"), self.installed("puppet"));
        fs::copy(BINARY, &binary).unwrap();
        fs::copy(self.config["agents"]["puppet"]["command"][0].as_str().unwrap(), &puppet).unwrap();
        self.configure(|config| config["agents"]["puppet"]["command"][0] = json!(puppet));
        self.env.remove("COPILOTD_CACHE");
        Output::of(self.command("chown").args(["-Rh", &format!("{NOBODY}:{NOBODY}"), "."])).ok();
        (self.binary, self.account) = (binary, Some(NOBODY));
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.join(relative)
    }

    pub fn home(&self) -> PathBuf {
        self.path(".copilotd")
    }

    pub fn clone_path(&self) -> PathBuf {
        self.path("src/acme/app")
    }

    pub fn worktree(&self, issue: u64) -> PathBuf {
        self.path(&format!("src/acme/app_sessions/issue-{issue}"))
    }

    /// Puts a program on the PATH.
    pub fn install(&self, name: &str, program: &Path) {
        fs::create_dir_all(self.path("bin")).unwrap();
        symlink(program, self.installed(name));
    }

    pub fn installed(&self, name: &str) -> PathBuf {
        self.path("bin").join(name).with_extension(EXE_EXTENSION)
    }

    /// Has the puppet play the Copilot CLI of this version, for the default rule.
    pub fn fake_copilot(&mut self, version: &str) {
        let command = &self.config["agents"]["puppet"]["command"];
        self.write("copilot-part.json", &json!({ "version": version, "address": command[1] }).to_string());
        let _ = fs::remove_file(self.installed("copilot"));
        self.install("copilot", command[0].as_str().unwrap().as_ref());
        self.configure(|config| {
            (config["rules"]["Default"]["agent"], config["sandbox"]["readable"]) =
                (json!("copilot"), json!(["~/copilot-part.json"]))
        });
    }

    /// The fixture for this kind of plugin. It misbehaves as its settings say.
    pub fn install_rogue(&self, kind: &str) {
        self.cli(&["plugin", "install", "--yes", &rogue(kind)]).ok();
    }

    /// Makes every rescue that many days older, while no daemon runs.
    pub fn age_rescues(&self, days: i64) {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let store = copilotd_store::Store::open(&self.home().join("state.db")).await.unwrap();
            for mut session in store.sessions().await.unwrap() {
                session.rescues.iter_mut().for_each(|rescue| rescue.saved_at.0 -= days * 86_400_000);
                let change = copilotd_store::SessionChange::of(&session, &[], session.updated_at);
                store.commit(&[change]).await.unwrap();
            }
            store.close().await;
        });
    }

    pub fn sql(&self, statement: &'static str) -> Vec<String> {
        sql(&self.home().join("state.db"), statement)
    }

    /// What the puppet needs.
    pub fn sandbox_settings(&self) -> &Value {
        &self.config["sandbox"]
    }

    /// As the config is on the disk, with the defaults filled in.
    pub fn effective_config(&self) -> Value {
        self.cli(&["config", "--json"]).json()
    }

    pub fn write(&self, relative: &str, content: &str) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(self.path("unfinished"), content).unwrap();
        fs::rename(self.path("unfinished"), path).unwrap();
    }

    pub fn configure(&mut self, change: impl FnOnce(&mut Value)) {
        change(&mut self.config);
        self.write(".copilotd/config.json", &format!("{:#}", self.config));
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.env).current_dir(&self.cwd).stdin(Stdio::null());
        #[cfg(unix)]
        if let Some(account) = self.account {
            use std::os::unix::process::CommandExt;
            command.uid(account).gid(account);
        }
        command
    }

    pub fn cli(&self, args: &[&str]) -> Output {
        Output::of(self.command(&self.binary).args(args))
    }

    /// Split at spaces.
    pub fn typed(&self, line: &str) -> Output {
        self.cli(&line.split(' ').collect::<Vec<_>>())
    }

    #[track_caller]
    pub fn git(&self, folder: &Path, args: &[&str]) -> String {
        Output::of(self.command("git").arg("-C").arg(folder).args(args)).ok()
    }

    pub fn start(&mut self) {
        self.start_with(&["run", "--interval", self.interval]);
    }

    pub fn start_with(&mut self, args: &[&str]) {
        self.start_program(&self.binary.clone(), args);
    }

    pub fn start_program(&mut self, program: &Path, args: &[&str]) {
        let log = File::options().create(true).append(true).open(self.path("daemon.log")).unwrap();
        let mut command = self.command(program);
        command.args(args).stdout(log.try_clone().unwrap()).stderr(log);
        let mut daemon = command.spawn().unwrap();
        until("the daemon to start", || {
            assert_eq!(daemon.try_wait().unwrap(), None, "the daemon exited");
            (self.status()["pid"] == daemon.id()).then_some(())
        });
        self.daemon = Some(daemon);
    }

    pub fn kill_daemon(&mut self) {
        let mut daemon = self.daemon.take().unwrap();
        daemon.kill().unwrap();
        daemon.wait().unwrap();
    }

    pub fn daemon_pid(&self) -> u32 {
        self.daemon.as_ref().unwrap().id()
    }

    pub fn signal_daemon(&self, signal: Signal) {
        system::send(self.daemon_pid(), signal);
    }

    pub fn stop(&mut self, flags: &[&str]) {
        self.cli(&[&["stop"], flags].concat()).ok();
        assert!(self.daemon.take().unwrap().wait().unwrap().success());
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("daemon.log")).unwrap_or_default()
    }

    pub fn open_issue(&self) -> u64 {
        self.forge.open_issue(REPO, NewIssue { title: "Fix the login", labels: &["copilotd"], ..NewIssue::default() })
    }

    /// Pushes a commit from `run`, and opens its pull request as `gh` would.
    pub fn open_pull(&self, run: &mut Run, body: &str) -> u64 {
        run.commit("fix.txt", "first");
        run.git(&["push"]);
        let head = run.git(&["branch", "--show-current"]);
        self.forge.open_pull(REPO, NewPull { author: "operator", head: &head, body, ..NewPull::default() })
    }

    /// Adds `acme/NAME` at the path NAME for each name. Returns the clone that it used.
    pub fn add_submodules(&self, names: &[&str]) -> PathBuf {
        let seed = self.path("seed");
        self.git(&self.root, &["clone", &self.forge.clone_url(REPO), "seed"]);
        for name in names {
            let repo = format!("acme/{name}");
            self.forge.create_repo(&repo);
            self.git(&seed, &["submodule", "add", &self.forge.clone_url(&repo), name]);
        }
        self.git(&seed, &["commit", "--message", "Add submodules"]);
        self.git(&seed, &["push"]);
        seed
    }

    /// Starts the daemon on one labelled issue, number 1, and returns its first run.
    pub fn first_run(&mut self) -> Run {
        assert_eq!(self.open_issue(), 1);
        self.start();
        self.next_run()
    }

    #[track_caller]
    pub fn next_run(&self) -> Run {
        until("an agent to start", || self.run_if_started())
    }

    pub fn run_if_started(&self) -> Option<Run> {
        self.agents.accept().ok().map(|(connection, _)| Run::greet(connection))
    }

    /// Lets the daemon poll several times, and asserts that no agent started meanwhile.
    #[track_caller]
    pub fn assert_nothing_starts(&self) {
        self.await_polls(8);
        assert!(self.agents.accept().is_err(), "an agent started");
        assert_eq!(self.cli(&["session", "list", "--json", "--filter", "dispatching"]).json(), json!([]));
    }

    /// Lets the daemon read a pull request twice more, and asserts that no agent started meanwhile.
    #[track_caller]
    pub fn assert_nothing_wakes(&self, pull: u64) {
        let path = format!("/pulls/{pull}/reviews");
        let reads = || self.forge.requests().iter().filter(|request| request.contains(&path)).count();
        for wanted in (1..=2).map(|more| reads() + more).collect::<Vec<_>>() {
            self.forge.label(REPO, pull, &format!("touch-{wanted}"));
            until("a read of the pull request", || (reads() >= wanted).then_some(()));
        }
        self.assert_nothing_starts();
    }

    pub fn await_polls(&self, count: usize) {
        let polls = || self.forge.requests().iter().filter(|request| request.contains("/issues? sort=updated")).count();
        let wanted = polls() + count;
        until("more polls", || (polls() >= wanted).then_some(()));
    }

    pub fn status(&self) -> Value {
        self.cli(&["status", "--json", "--all"]).json()
    }

    /// `id` is an issue's number, or a whole key.
    pub fn info(&self, id: impl ToString) -> Value {
        let id = id.to_string();
        let key = if id.contains('#') { id } else { format!("{REPO}#{id}") };
        serde_json::from_str(&self.cli(&["session", "info", &key, "--json"]).stdout).unwrap_or_default()
    }

    #[track_caller]
    pub fn await_info(&self, id: impl ToString, what: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
        let id = id.to_string();
        until(&format!("{id}: {what}"), || Some(self.info(&id)).filter(&is_wanted))
    }

    #[track_caller]
    pub fn await_status(&self, id: impl ToString, status: &str) -> Value {
        self.await_info(id, status, |info| info["status"] == status)
    }

    #[track_caller]
    pub fn await_event(&self, id: impl ToString, reason: &str) -> Value {
        self.await_info(id, reason, |info| info["timeline"].to_string().contains(reason))
    }

    /// Until no process of its run is left, and the daemon has the worktree back.
    #[track_caller]
    pub fn await_run_end(&self, issue: u64) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let store = runtime.block_on(copilotd_store::Store::open(&self.home().join("state.db"))).unwrap();
        until("the run to end", || {
            let sessions = runtime.block_on(store.sessions()).unwrap();
            sessions.into_iter().find(|session| session.key.id == issue.to_string() && !session.worktree.is_lent)
        });
        runtime.block_on(store.close());
    }

    /// Completed, with the worktree removed.
    #[track_caller]
    pub fn await_end(&self, id: impl ToString) -> Value {
        self.await_info(id, "its end", |info| info["status"] == "Completed" && info["worktree"].is_null())
    }

    #[track_caller]
    pub fn await_reactions(&self, wanted: &[&str]) {
        until(&format!("the reactions {wanted:?}"), || (self.forge.reactions(REPO) == wanted).then_some(()));
    }

    #[track_caller]
    pub fn await_trouble(&self, part: &str) {
        until(part, || self.status()["troubles"].to_string().contains(part).then_some(()));
    }

    #[track_caller]
    pub fn await_no_trouble(&self) {
        until("the troubles to clear", || (self.status()["troubles"] == json!([])).then_some(()));
    }

    /// The bodies of the daemon's comments on an issue, once its outbox is empty.
    pub fn posted(&self, issue: u64) -> Vec<String> {
        self.await_info(issue, "an empty outbox", |info| info["unpostedComments"] == json!([]));
        let comments = self.forge.comments(REPO, issue).into_iter();
        comments.filter(|comment| comment.author == "operator").map(|comment| comment.body).collect()
    }
}

/// Returns the first column of each row.
pub fn sql(database: &Path, statements: &'static str) -> Vec<String> {
    use sqlx::{Connection, Row};

    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let mut connection =
            sqlx::SqliteConnection::connect(&format!("sqlite://{}?mode=rwc", database.display())).await.unwrap();
        let rows = sqlx::raw_sql(statements).fetch_all(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        rows.iter().map(|row| row.get(0)).collect()
    })
}

pub fn rogue(kind: &str) -> String {
    format!("{}/../tests/rogues/dist/{kind}.wasm", env!("CARGO_MANIFEST_DIR"))
}

impl Drop for World {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- the daemon's log ---\n{}", self.log());
        }
        if self.daemon.is_some() {
            self.kill_daemon();
        }
        let _ = self.command(&self.binary).arg("stop").output();
    }
}
