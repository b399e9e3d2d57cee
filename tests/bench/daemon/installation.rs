//! One user's setup: a scratch home with a config and sessions, and a GitHub of its own.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use copilotd_core::Session;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::forge::{Forge, ISSUE_LABEL, Issue, OPERATOR, PULL_LABEL, Size};
use crate::scenarios::Bench;
use crate::switchboard::Switchboard;
use crate::{agent, sessions};

pub struct Installation<'a> {
    pub bench: &'a Bench,
    pub forge: Forge,
    pub agents: Switchboard,
    /// Added to the environment of all that it starts.
    pub env: Vec<(String, String)>,
    seeded: Vec<Session>,
    root: TempDir,
}

impl<'a> Installation<'a> {
    pub fn new(bench: &'a Bench, size: Size) -> Installation<'a> {
        let forge = Forge::of(size);
        let waiting: Vec<_> = forge.in_review.iter().map(sessions::waiting_for_review).collect();
        let root = tempfile::tempdir().unwrap();
        let installation =
            Installation { bench, forge, agents: Switchboard::open(), env: Vec::new(), seeded: Vec::new(), root };
        for folder in [".copilotd", "bin"] {
            fs::create_dir(installation.path(folder)).unwrap();
        }
        // These alone are on the PATH, so that a Copilot CLI on this machine is never started.
        for program in ["git", "bwrap"] {
            std::os::unix::fs::symlink(find(program), installation.path("bin").join(program)).unwrap();
        }
        fs::write(installation.path(".gitconfig"), "[user]\nname = operator\nemail = operator@example.com\n").unwrap();
        installation.configure(json!({}));
        installation.add_sessions(&waiting);
        Installation { seeded: waiting, ..installation }
    }

    pub fn add_sessions(&self, added: &[Session]) {
        if !self.bench.is_old {
            return sessions::write(&self.database(), added);
        }
        // These make the database, in the old release's own format.
        ["pause", "resume"].into_iter().for_each(|command| drop(succeed(self.copilotd().arg(command))));
        sessions::write_as_old(&self.database(), added);
    }

    /// How many sessions have this status.
    pub fn count(&self, status: &str) -> usize {
        sessions::read(&self.database()).iter().filter(|it| format!("{:?}", it.status()) == status).count()
    }

    /// Writes a config that has the agent and `more`, with rules for GitHub unless `more` has others. All else is at its
    /// default.
    pub fn configure(&self, mut more: Value) {
        let rule = |label| json!({ "agent": "bench", "repos": self.forge.repos, "labels": [label] });
        let command = json!([env::current_exe().unwrap(), agent::ARGUMENT, self.agents.address]);
        more["repoHome"] = json!("~/src");
        more["feedbackDelaySeconds"] = json!(0);
        more["agents"] = json!({ "bench": { "command": command } });
        if more["rules"].is_null() && !self.forge.repos.is_empty() {
            more["rules"] = json!({ sessions::RULE: rule(ISSUE_LABEL) });
            more["pullRequestRules"] = json!({ "Pulls": rule(PULL_LABEL) });
        }
        if !self.bench.is_old {
            more["sandbox"]["hosts"] = json!([self.agents.address]);
            // As in a rule from `init`.
            more.pointer_mut(&format!("/rules/{}", sessions::RULE))
                .into_iter()
                .for_each(|it| it["onCommand"] = true.into());
        }
        fs::write(self.path(".copilotd/config.json"), format!("{more:#}")).unwrap();
    }

    /// A first clone happens once in a repository's life, so it is no part of a reaction.
    pub fn clone_repos_of(&self, issues: &[Issue]) {
        for repo in issues.iter().map(|issue| &issue.repo).collect::<BTreeSet<_>>() {
            self.clone_repo("http://github.localhost", repo);
        }
    }

    pub fn clone_repo(&self, site: &str, repo: &str) {
        let (url, folder) = (format!("{site}/{repo}.git"), format!("src/{repo}"));
        succeed(self.command(self.path("bin/git")).args(["clone", "--quiet", &url, &folder]));
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.root.path().join(relative)
    }

    pub fn database(&self) -> PathBuf {
        self.path(".copilotd/state.db")
    }

    pub fn copilotd(&self) -> Command {
        self.command(&self.bench.settings.binary)
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.forge.github.gh_env(OPERATOR, self.path("gh")));
        command.env("HOME", self.root.path()).env("PATH", self.path("bin")).env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("COPILOTD_CACHE", self.bench.plugin_cache.path()).current_dir(&self.root).stdin(Stdio::null());
        command.envs(self.env.clone());
        command
    }

    pub fn info(&self, issue: &Issue) -> Option<Value> {
        serde_json::from_slice(&self.copilotd().args(["session", "info", &issue.key(), "--json"]).output().ok()?.stdout)
            .ok()
    }

    /// Or the figures would be of another load than they claim.
    pub fn assert_nothing_else_happened(&self) {
        self.forge.assert_everything_was_served();
        assert_eq!(self.agents.unexpected(), [""; 0], "agents started with no cause");
        let stored: HashMap<_, _> =
            sessions::read(&self.database()).into_iter().map(|it| (it.id.0.clone(), it)).collect();
        let progress = |session: &Session| (session.state.clone(), session.runs.count, session.updated_at);
        for seeded in &self.seeded {
            let now = stored.get(&seeded.id.0);
            assert!(now.map(progress) == Some(progress(seeded)), "a waiting session went from {seeded:?} to {now:?}");
        }
    }
}

/// Gives what the command printed.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{:?}: {error}", command.get_program()));
    assert!(output.status.success(), "{:?} failed: {}", command.get_args(), String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn find(program: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).map(|folder| folder.join(program)).find(|file| file.is_file());
    found.unwrap_or_else(|| panic!("{program} is not on the PATH"))
}
