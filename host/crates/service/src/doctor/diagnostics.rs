//! What `doctor` and `init` find on this machine.

use std::fmt::Display;
use std::path::Path;
use std::process::Stdio;

use copilotd_core::Policy;
use copilotd_sandbox::MECHANISM;
use serde::Serialize;

use crate::daemon::checks::require_sandbox;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Severity {
    Ok,
    /// The daemon works, but something is less than it could be.
    Warning,
    Error,
}

/// The outcome of one check.
#[derive(Serialize)]
pub struct Diagnostic {
    pub about: String,
    pub level: Severity,
    pub message: String,
}

#[derive(Default, Serialize)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    pub fn pass(&mut self, about: &str, message: impl Display) {
        self.add(about, Severity::Ok, message);
    }

    pub fn warn(&mut self, about: &str, message: impl Display) {
        self.add(about, Severity::Warning, message);
    }

    pub fn fail(&mut self, about: &str, message: impl Display) {
        self.add(about, Severity::Error, message);
    }

    fn add(&mut self, about: &str, level: Severity, message: impl Display) {
        self.0.push(Diagnostic { about: about.into(), level, message: format!("{message:#}") });
    }

    /// Adds the outcome of a check, and returns whether the check passed.
    pub fn check(&mut self, about: &str, result: Result<impl Display, impl Display>) -> bool {
        self.require(about, result).map(|found| self.pass(about, found)).is_some()
    }

    /// Adds a diagnostic only for a failure.
    pub fn require<T>(&mut self, about: &str, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|failure| self.fail(about, failure)).ok()
    }

    pub async fn check_git(&mut self) {
        if self.check("git", copilotd_worktree::check_git().await) {
            // A clone may have an identity of its own.
            match copilotd_worktree::check_identity(Path::new("/")).await {
                Ok(identity) => self.pass("identity", identity),
                Err(problem) => self.warn("identity", problem),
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
            self.warn("sandbox", format!("`sandbox.enabled` is false, so agents{whose} have all your rights"));
        }
    }

    pub async fn check_gh(&mut self) {
        let output = tokio::process::Command::new("gh").arg("--version").stdin(Stdio::null()).output().await;
        let said = output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned());
        match said.as_deref().map(|said| said.split_whitespace().nth(2)) {
            Ok(version) => self.pass("gh", version.unwrap_or("an unknown version")),
            Err(_) => {
                self.warn("gh", "not on the PATH; the GitHub CLI is where the token comes from, unless you set one")
            }
        }
    }

    pub fn errors(&self) -> usize {
        self.0.iter().filter(|diagnostic| diagnostic.level == Severity::Error).count()
    }
}
