//! The demo's scratch folder: a repository, a task and a home folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use copilotd_config::Home;
use copilotd_service::daemon::wiring::{CACHE_VARIABLE, this_program};
use copilotd_service::{Context, Failure, Result};
use serde_json::json;

use super::agent;

/// The user's own settings could sign commits or run hooks.
const PLAIN_GIT: [(&str, &str); 2] = [("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")];

pub struct DemoFolder {
    pub home: Home,
    pub clone: PathBuf,
    pub task: PathBuf,
    pub log: PathBuf,
}

impl DemoFolder {
    pub fn build(root: &Path, agent_name: &str, is_confined: bool) -> Result<DemoFolder> {
        let folder = DemoFolder {
            home: Home::at(root.join("home")),
            clone: root.join("repos/app"),
            task: root.join("tasks/app/greet-by-name.md"),
            log: root.join("daemon.log"),
        };
        let config = json!({
            "repoHome": root.join("repos"),
            "launchMode": "headless",
            "enableControlSession": false,
            "feedbackDelaySeconds": 0,
            "verify": agent::VERIFY,
            "sandbox": { "enabled": is_confined },
            "sources": { "tasks": { "plugin": "local", "folder": root.join("tasks") } },
            "agents": { "scripted": { "command": [this_program()?, agent::SUBCOMMAND] } },
            "rules": { "Demo": { "source": "tasks", "agent": agent_name, "repos": ["app"], "labels": ["copilotd"] } },
        });
        for (path, content) in [
            (folder.home.config(), format!("{config:#}\n")),
            (folder.task.clone(), format!("---\nlabels: [copilotd]\n---\n# Greet by name\n\n{}\n", agent::TASK)),
            (folder.clone.join("README.md"), "# app\n\n`sh greet.sh` prints a greeting.\n".into()),
            (folder.clone.join("test.sh"), agent::TEST.into()),
            (folder.clone.join("greet.sh"), "echo \"Hello!\"\n".into()),
        ] {
            fs::create_dir_all(path.parent().unwrap_or(root))
                .and_then(|()| fs::write(&path, content))
                .context(path.display())?;
        }
        for args in [
            &["init", "--initial-branch=main"][..],
            &["config", "user.name", "copilotd demo"],
            &["config", "user.email", "demo@localhost"],
            &["add", "."],
            &["commit", "--message", "Add a greeting"],
        ] {
            git(&folder.clone, args)?;
        }
        Ok(folder)
    }

    pub fn daemon(&self) -> Result<tokio::process::Child> {
        let log = File::create(&self.log).context(self.log.display())?;
        let cache = std::env::var_os(CACHE_VARIABLE).unwrap_or_else(|| self.home.path().join("cache").into());
        let mut command = tokio::process::Command::new(this_program()?);
        command.args(["run", "--interval", "0.2", "--disable-self-updates"]).envs(PLAIN_GIT);
        command.env(Home::VARIABLE, self.home.path()).env(CACHE_VARIABLE, cache);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
        command.spawn().context("the daemon could not be started")
    }
}

pub fn git(folder: &Path, args: &[&str]) -> Result<String> {
    let mut command = Command::new("git");
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"] {
        command.env_remove(variable);
    }
    run(command.arg("-C").arg(folder).args(args).envs(PLAIN_GIT))
}

pub fn run(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().context(format!("`{program}` could not be run"))?;
    if !output.status.success() {
        return Err(Failure::new(format!("`{program}` failed: {}", String::from_utf8_lossy(&output.stderr).trim())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
}
