//! A home folder with a workspace, for the tests to stand in.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use copilotd_permissions::{Request, Rule, Rules, Standing, Verdict};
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

    pub fn standing(&self, allow: &[&str], deny: &[&str]) -> Standing {
        Standing {
            config: Rules { allow: rules(allow), deny: rules(deny), ..Rules::default() },
            workspace: self.path("ws"),
            user_home: self.0.path().into(),
            protected: vec![self.path(".copilotd/config.json"), self.path(".copilotd/plugins")],
            ..Standing::default()
        }
    }

    pub fn yolo(&self) -> Standing {
        Standing { is_yolo: true, ..self.standing(&[], &[]) }
    }
}

pub fn rules(texts: &[&str]) -> Vec<Rule> {
    texts.iter().map(|text| text.parse().unwrap()).collect()
}

pub fn shell(line: &str) -> Request {
    Request::Shell(line.into())
}

#[track_caller]
pub fn assert_lines(standing: &Standing, expected: Verdict, lines: &[&str]) {
    assert_all(standing, expected, lines.iter().map(|line| shell(line)));
}

#[track_caller]
pub fn assert_requests(standing: &Standing, expected: Verdict, requests: &[&str]) {
    assert_all(standing, expected, requests.iter().map(|text| text.parse().unwrap()));
}

#[track_caller]
fn assert_all(standing: &Standing, expected: Verdict, requests: impl Iterator<Item = Request>) {
    let decided = requests.map(|request| (standing.decide(&request), request));
    let wrong: Vec<_> = decided
        .filter(|(decision, _)| decision.verdict != expected)
        .map(|(decision, request)| format!("{request:?}: {decision:?}"))
        .collect();
    assert!(wrong.is_empty(), "expected {expected:?}:\n{}", wrong.join("\n"));
}
