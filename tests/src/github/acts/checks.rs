//! What CI reports.

use crate::github::state::{Check, Stamp, new_id};
use crate::github::{CheckKind, CheckResult, GitHub};

impl GitHub {
    /// Adds an attempt of the check `name`, and gives its id. As on GitHub, no time of update moves.
    pub fn report_check(
        &self,
        repo: &str,
        commit: &str,
        kind: CheckKind,
        name: &str,
        result: CheckResult,
        output: &str,
    ) -> u64 {
        let (id, [commit, name, output]) = (new_id(), [commit, name, output].map(String::from));
        self.state().repo(repo).checks.push(Check { id, kind, commit, name, result, output, created: Stamp::now() });
        id
    }

    /// Reports the status `build` on a pull request's head.
    pub fn report_build(&self, repo: &str, pull: u64, result: CheckResult) {
        let head = self.state().item(repo, pull).pull_mut().head_sha.clone();
        self.report_check(repo, &head, CheckKind::Status, "build", result, "");
    }
}
