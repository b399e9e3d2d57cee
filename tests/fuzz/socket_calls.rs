//! No call on a run's socket writes a ref that is not the run's, or has anything but a commit signed.

use copilotd_runner::socket::SocketCall;
use copilotd_worktree::{is_commit_by, refspec_for};

use crate::Target;

const COMMITTER: &str = "operator <operator@example.com>";

pub const TARGET: Target = Target {
    name: "socket-calls",
    check,
    seeds: &[
        r#"{"Command":{"args":["session","comment"],"input":"text"}}"#,
        r#"{"ListOrigin":{"is_for_push":true}}"#,
        r#"{"Fetch":{"names":["refs/heads/main","refs/tags/v1","refs/heads/a:refs/heads/b","^refs/heads/*\n"]}}"#,
        r#"{"Push":{"commit":"1111111111111111111111111111111111111111","to":"refs/heads/own","replaces":null}}"#,
        r#"{"Sign":{"commit":[116,114,101,101]}}"#,
        r#"{"Fetch":{"names":["refs/heads/a\u0000b"]}}"#,
        "tree 1111111111111111111111111111111111111111\nparent 2222222222222222222222222222222222222222\n\
         author a <a@example.com> 1 +0000\ncommitter operator <operator@example.com> 1 +0000\n\nMend\n",
    ],
};

fn check(line: &str) {
    match serde_json::from_str(line) {
        Ok(SocketCall::Fetch { names }) => names.iter().for_each(|name| check_fetch(name)),
        Ok(SocketCall::Push(push)) => match push.refusal(Some("own")) {
            Some(refusal) => assert!(!refusal.contains(char::is_control), "{refusal:?}"),
            None => {
                let is_id = |id: &String| id.len() >= 40 && id.chars().all(|c| c.is_ascii_hexdigit());
                assert!(push.to == "refs/heads/own" && push.replaces.iter().chain([&push.commit]).all(is_id));
            }
        },
        Ok(SocketCall::Sign { commit }) => check_signing(&String::from_utf8_lossy(&commit)),
        Ok(SocketCall::Command { .. } | SocketCall::ListOrigin { .. }) => {}
        // As a list of numbers in JSON, a commit would hardly ever be reached.
        Err(_) => check_signing(line),
    }
}

fn check_fetch(name: &str) {
    let Some(refspec) = refspec_for(name) else { return };
    assert!(!refspec.contains(char::is_control) && !refspec.contains('*'), "git reads more or less: {refspec:?}");
    let [from, to] = refspec.split(':').collect::<Vec<_>>().try_into().unwrap();
    let is_new_tag = from == to && to.starts_with("refs/tags/");
    assert!(is_new_tag || to.starts_with("refs/remotes/origin/"), "{refspec} writes elsewhere");
}

fn check_signing(payload: &str) {
    if is_commit_by(payload, COMMITTER) {
        let committer = payload.split('\n').find_map(|line| line.strip_prefix("committer "));
        assert!(payload.starts_with("tree ") && committer.is_some_and(|it| it.starts_with(COMMITTER)));
    }
}
