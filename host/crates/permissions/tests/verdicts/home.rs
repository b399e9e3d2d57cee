//! A home folder with a workspace, for the tests to stand in.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use copilotd_permissions::{PermissionPolicy, PermissionRequest, PermissionRule, PermissionRules, PermissionVerdict};
use tempfile::TempDir;

pub struct Home(TempDir);

impl Home {
    /// `ws/link` leads to `outside`, and `.copilotd` holds what is protected.
    pub fn new() -> Self {
        let home = Self(TempDir::new().unwrap());
        for folder in ["ws", "outside", "extra", ".copilotd"] {
            fs::create_dir(home.path(folder)).unwrap();
        }
        symlink(home.path("outside"), home.path("ws/link")).unwrap();
        home
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn policy(&self, allow: &[&str], deny: &[&str]) -> PermissionPolicy {
        PermissionPolicy {
            config: PermissionRules { allow: rules(allow), deny: rules(deny), ..PermissionRules::default() },
            workspace: self.path("ws"),
            user_home: self.0.path().into(),
            protected: vec![self.path(".copilotd/config.json"), self.path(".copilotd/plugins")],
            ..PermissionPolicy::default()
        }
    }

    pub fn yolo(&self) -> PermissionPolicy {
        PermissionPolicy { is_yolo: true, ..self.policy(&[], &[]) }
    }
}

pub fn rules(texts: &[&str]) -> Vec<PermissionRule> {
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

pub fn shell(line: &str) -> PermissionRequest {
    PermissionRequest::Shell(line.into())
}

#[track_caller]
pub fn assert_lines(policy: &PermissionPolicy, expected: PermissionVerdict, lines: &[&str]) {
    assert_all(policy, expected, lines.iter().map(|line| shell(line)));
}

#[track_caller]
pub fn assert_requests(policy: &PermissionPolicy, expected: PermissionVerdict, requests: &[&str]) {
    assert_all(policy, expected, requests.iter().map(|text| text.parse().unwrap()));
}

#[track_caller]
fn assert_all(
    policy: &PermissionPolicy,
    expected: PermissionVerdict,
    requests: impl Iterator<Item = PermissionRequest>,
) {
    let decided = requests.map(|request| (policy.decide(&request), request));
    let wrong: Vec<_> = decided
        .filter(|(decision, _)| decision.verdict != expected)
        .map(|(decision, request)| format!("{request:?}: {decision:?}"))
        .collect();
    assert!(wrong.is_empty(), "expected {expected:?}:\n{}", wrong.join("\n"));
}
