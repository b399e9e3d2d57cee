//! The real `gh` against the stand-in.

use std::process::Command;

use copilotd_testkit::github::{GitHub, ReviewState};
use copilotd_testkit::real;
use serde_json::{Value, json};
use tempfile::{TempDir, tempdir};

use crate::support::{REPO, complaint, github, isolated, open_issue, open_pull, succeed};

/// The operator's shell, in a folder of its own.
struct Shell {
    github: GitHub,
    home: TempDir,
    folder: TempDir,
}

impl Shell {
    fn new() -> Self {
        Self { github: github(), home: tempdir().unwrap(), folder: tempdir().unwrap() }
    }

    /// `line` is split at spaces.
    fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let program = words.next().map(|name| if name == "gh" { real::gh() } else { name.into() }).unwrap();
        let mut command = isolated(program, self.home.path());
        command.args(words).current_dir(&self.folder).envs(self.github.gh_env("operator", self.home.path().join("gh")));
        command
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        succeed(&mut self.command(line))
    }

    #[track_caller]
    fn assert_everything_was_served(&self) {
        assert_eq!(self.github.refused(), [""; 0]);
        let unserved: Vec<_> =
            self.github.requests().into_iter().filter(|request| request.status == Some(501)).collect();
        assert!(unserved.is_empty(), "{unserved:#?}");
    }
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn gh_is_signed_in() {
    let shell = Shell::new();
    assert!(shell.run("gh auth status --hostname github.localhost").contains("account operator"));
    assert_eq!(shell.run("gh auth token --hostname github.localhost"), shell.github.token("operator"));
    shell.assert_everything_was_served();
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn gh_takes_a_change_from_a_clone_to_a_pull_request() {
    let shell = Shell::new();
    let issue = open_issue(&shell.github);
    shell.run("gh repo clone http://github.localhost/acme/app .");
    shell.run("git switch --create topic");
    shell.run("git commit --allow-empty --message Change");
    shell.run("git push --set-upstream origin topic");
    assert_eq!(shell.run("gh pr create --title Title --body Body"), "http://github.localhost/acme/app/pull/2");
    assert!(complaint(&mut shell.command("gh pr create --title Again --body Body")).contains("already exists"));
    let [pull] = &shell.github.pull_requests(REPO)[..] else { panic!("expected one pull request") };
    assert_eq!([&pull.author, &pull.title, &pull.body, &pull.base], ["operator", "Title", "Body", "main"]);
    assert_eq!(pull.head_sha, shell.run("git rev-parse HEAD"));

    shell.run("gh pr comment 2 --body Ready");
    shell.run("gh issue comment 1 --body Started");
    assert_eq!(shell.github.comments(REPO, pull.number)[0].body, "Ready");
    assert_eq!(shell.github.comments(REPO, issue)[0].body, "Started");

    let view = |line| serde_json::from_str::<Value>(&shell.run(line)).unwrap();
    assert_eq!(view("gh pr view --json number,state"), json!({ "number": 2, "state": "OPEN" }));
    shell.github.merge(REPO, pull.number);
    assert_eq!(view("gh pr view 2 --json headRefName,state"), json!({ "headRefName": "topic", "state": "MERGED" }));
    shell.assert_everything_was_served();
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn gh_opens_a_pull_request_without_a_checkout() {
    let shell = Shell::new();
    shell.github.commit_file(REPO, "topic", "change.txt", "Change");
    shell.run("gh pr create --repo acme/app --head topic --title Title --body Body --draft");
    assert!(shell.github.pull_requests(REPO)[0].draft);
    shell.assert_everything_was_served();
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn gh_follows_both_kinds_of_page_link() {
    let shell = Shell::new();
    let numbers: Vec<_> = (0..250).map(|_| open_issue(&shell.github).to_string()).collect();
    for offset_paging in [false, true] {
        shell.github.set_offset_paging(offset_paging);
        assert_eq!(
            shell.run("gh api --paginate repos/acme/app/issues?direction=asc --jq .[].number"),
            numbers.join("\n")
        );
    }
    assert_eq!(shell.github.requests().len(), 6);
    shell.assert_everything_was_served();
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn gh_makes_the_calls_of_the_baseline() {
    let shell = Shell::new();
    let github = &shell.github;
    let [labelled, plain] = [open_issue(github), open_issue(github)];
    let [pull, other_pull] = [open_pull(github, "one", ""), open_pull(github, "two", "")];
    github.label(REPO, labelled, "agent");
    github.label(REPO, pull, "agent");
    github.comment(REPO, labelled, "maintainer", "On the issue");
    github.comment(REPO, pull, "maintainer", "On the change");
    github.review(REPO, pull, "maintainer", ReviewState::Approved, "Good", &[]);

    let read = |line: &str| serde_json::from_str::<Value>(&shell.run(line)).unwrap();
    let issues = "gh issue list --json number,title,author,assignees,labels,milestone,issueType";
    let pulls = "gh pr list --json number,title,author,assignees,labels,baseRefName,headRefName,headRepository,\
                 headRepositoryOwner,headRefOid,isDraft,reviewDecision,state";
    for (list, wanted, other) in [(issues, labelled, plain), (pulls, pull, other_pull)] {
        let rows = |filter| read(&format!("{list} --repo acme/app --state open --limit 100{filter}"));
        let numbers =
            |rows: &Value| rows.as_array().unwrap().iter().map(|row| row["number"].clone()).collect::<Value>();
        assert_eq!(numbers(&rows("")), json!([other, wanted]));
        let found = rows(" --label agent");
        assert_eq!(numbers(&found), json!([wanted]));
        assert_eq!([&found[0]["author"]["login"], &found[0]["labels"][0]["name"]], ["maintainer", "agent"]);
    }
    assert_eq!(read("gh pr view 3 --repo acme/app --json state"), json!({ "state": "OPEN" }));
    let feedback = read("gh pr view 3 --repo acme/app --json comments,reviews");
    assert_eq!([&feedback["comments"][0]["body"], &feedback["reviews"][0]["state"]], ["On the change", "APPROVED"]);
    assert_eq!(read("gh api repos/acme/app/issues/1/comments?per_page=100")[0]["body"], "On the issue");
    shell.assert_everything_was_served();
}
