//! What `doctor` and `init` find on this machine.

use std::path::Path;
use std::process::Stdio;

use copilotd_core::Policy;
use copilotd_sandbox::MECHANISM;
use serde::Serialize;

use crate::daemon::checks::require_sandbox;
use crate::failure::{Failure, Result};
use crate::output::{self, BAD, Cell, GOOD, WAITING};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Level {
    Ok,
    /// The daemon works, but something is less than it could be.
    Warning,
    Error,
}

#[derive(Serialize)]
pub struct Finding {
    pub about: String,
    pub level: Level,
    pub message: String,
}

#[derive(Default, Serialize)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    pub fn add(&mut self, about: &str, level: Level, message: impl Into<String>) {
        self.0.push(Finding { about: about.into(), level, message: message.into() });
    }

    /// Returns whether it passed.
    pub fn check(&mut self, about: &str, result: Result<String>) -> bool {
        let found = self.require(about, result);
        found.map(|found| self.add(about, Level::Ok, found)).is_some()
    }

    /// Notes only a failure.
    pub fn require<T>(&mut self, about: &str, result: Result<T>) -> Option<T> {
        result.map_err(|failure| self.add(about, Level::Error, failure.with_hint())).ok()
    }

    pub async fn check_git(&mut self) {
        if self.check("git", copilotd_worktree::check_git().await.map_err(Failure::new)) {
            // A clone may have an identity of its own.
            match copilotd_worktree::check_identity(Path::new("/")).await {
                Ok(identity) => self.add("identity", Level::Ok, identity),
                Err(problem) => self.add("identity", Level::Warning, problem),
            }
        }
    }

    pub fn check_sandbox(&mut self, policy: &Policy) {
        if policy.uses_sandbox() {
            self.check("sandbox", require_sandbox().map(|()| format!("{MECHANISM} confines agents")));
        }
        let open: Vec<&str> =
            policy.rules.iter().filter(|rule| !rule.sandbox.is_enabled).map(|rule| &*rule.name).collect();
        if !open.is_empty() || !policy.sandbox.is_enabled {
            let whose = if policy.sandbox.is_enabled { format!(" of {}", open.join(", ")) } else { String::new() };
            self.add(
                "sandbox",
                Level::Warning,
                format!("`sandbox.enabled` is false, so agents{whose} have all your rights"),
            );
        }
    }

    pub async fn check_gh(&mut self) {
        let output = tokio::process::Command::new("gh").arg("--version").stdin(Stdio::null()).output().await;
        let said = output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
        match said.as_deref().map(|said| said.split_whitespace().nth(2)) {
            Ok(version) => self.add("gh", Level::Ok, version.unwrap_or("an unknown version")),
            Err(_) => self.add(
                "gh",
                Level::Warning,
                "not on the PATH; the GitHub CLI is where the token comes from, unless you set one",
            ),
        }
    }

    pub fn errors(&self) -> usize {
        self.0.iter().filter(|finding| finding.level == Level::Error).count()
    }

    pub fn print(&self) {
        let mark = |level| match level {
            Level::Ok => Cell::styled("✓", GOOD),
            Level::Warning => Cell::styled("!", WAITING),
            Level::Error => Cell::styled("✗", BAD),
        };
        output::table(0, self.0.iter().map(|one| [mark(one.level), (&one.about).into(), (&one.message).into()]));
    }
}
