//! The real Copilot CLI against the scripted model.

use copilotd_testkit::model::{ScriptedModel, Step};
use copilotd_testkit::real;
use tempfile::tempdir;

use crate::support::{REPO, github, isolated, succeed};

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn copilot_runs_a_scripted_shell_step_that_pushes_to_the_stand_in() {
    let (github, home) = (github(), tempdir().unwrap());
    succeed(isolated("git", home.path()).args(["clone", &github.clone_url(REPO), "app"]));
    for streaming in ["on", "off"] {
        let model = ScriptedModel::start();
        model.push(Step::shell(format!("git push origin HEAD:refs/heads/stream-{streaming} && echo $((6 * 7))")));
        model.push(Step::say("All pushed."));
        let printed = succeed(
            isolated(real::copilot(), home.path())
                .args(["--prompt", "Push a branch", "--allow-all-tools", "--stream", streaming])
                .current_dir(home.path().join("app"))
                .envs(model.copilot_env(home.path().join("copilot")))
                .envs(github.gh_env("operator", home.path().join("gh"))),
        );

        assert!(printed.contains("All pushed."), "{printed}");
        let [first, second] = &model.requests()[..] else { panic!("expected two requests") };
        assert!(first.iter().any(|message| message.role == "user" && message.text.contains("Push a branch")));
        let result = second.last().unwrap();
        assert!(result.role == "tool" && result.text.lines().any(|line| line == "42"), "{result:?}");
        assert!(github.branch_sha(REPO, &format!("stream-{streaming}")).is_some());
    }
    assert_eq!(github.refused(), [""; 0]);
}
