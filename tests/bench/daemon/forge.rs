//! What is on GitHub before anything is measured.

use std::collections::BTreeSet;
use std::time::Duration;

use copilotd_testkit::github::{CheckResult, GitHub, LoggedRequest, NewIssue, NewPull, Permission, Service};

/// The daemon's account.
pub const OPERATOR: &str = "operator";
pub const MAINTAINER: &str = "maintainer";
pub const ISSUE_LABEL: &str = "copilotd";
pub const PULL_LABEL: &str = "copilotd-review";
pub const TITLE: &str = "The export drops its last row";
/// How long ago anything last happened.
pub const QUIET_FOR: Duration = Duration::from_secs(60 * 60);

const TEMPLATE: &str = "acme/template";
const COMMENTS_IN_EACH_PLACE: usize = 2;

#[derive(Clone, Copy)]
pub struct Size {
    pub name: &'static str,
    pub repos: usize,
    pub issues_in_each: u64,
    pub sessions: usize,
}

impl Size {
    pub const SMALL: Size = Size { name: "5 repositories", repos: 5, sessions: 13, ..Size::USUAL };
    pub const USUAL: Size = Size { name: "usual size", repos: 20, issues_in_each: 250, sessions: 50 };
    pub const TENFOLD: Size = Size { name: "ten times the usual size", repos: 200, sessions: 500, ..Size::USUAL };
    pub const HUNDREDFOLD: Size =
        Size { name: "a hundred times the usual size", repos: 2000, sessions: 5000, ..Size::USUAL };
    /// For an installation whose source is another.
    pub const NONE: Size = Size { name: "no repository", repos: 0, issues_in_each: 0, sessions: 0 };
    pub const WIDE: Size = Size { name: "500 repositories", repos: 500, issues_in_each: 20, ..Size::USUAL };
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Issue {
    pub repo: String,
    pub number: u64,
}

/// A labelled issue with an open pull request, and the ids of the comments on both.
pub struct InReview {
    pub issue: Issue,
    pub pull: u64,
    pub issue_comments: Vec<u64>,
    pub pull_comments: Vec<u64>,
}

pub struct Forge {
    pub github: GitHub,
    pub repos: Vec<String>,
    pub in_review: Vec<InReview>,
    size: Size,
}

impl Issue {
    pub fn key(&self) -> String {
        format!("{}#{}", self.repo, self.number)
    }
}

impl Forge {
    pub fn of(size: Size) -> Forge {
        let github = GitHub::start();
        github.create_repo(TEMPLATE);
        for position in 0..size.sessions.div_ceil(size.repos.max(1)) {
            github.commit_file(TEMPLATE, &branch(position), "fix.txt", "Keep the last row.\n");
        }
        let repos: Vec<String> = (0..size.repos).map(|number| format!("acme/app-{number}")).collect();
        let offset = |position: usize| QUIET_FOR * (position % size.repos) as u32 / size.repos as u32;
        repos
            .iter()
            .enumerate()
            .for_each(|(position, repo)| fill(&github, repo, size.issues_in_each, offset(position)));
        let review = |count: usize| {
            let position = count / size.repos;
            let issue =
                Issue { repo: repos[count % size.repos].clone(), number: size.issues_in_each - position as u64 };
            put_in_review(&github, issue, &branch(position), offset(count))
        };
        let in_review = (0..size.sessions).map(review).collect();
        Forge { github, repos, in_review, size }
    }

    /// Different issues without a session, each in a repository chosen at random.
    pub fn pick_issues(&self, count: usize, random: &mut fastrand::Rng) -> Vec<Issue> {
        let mut taken: BTreeSet<Issue> = self.in_review.iter().map(|review| review.issue.clone()).collect();
        let any = || Issue {
            repo: self.repos[random.usize(..self.repos.len())].clone(),
            number: random.u64(1..=self.size.issues_in_each),
        };
        std::iter::repeat_with(any).filter(|issue| taken.insert(issue.clone())).take(count).collect()
    }

    pub fn label_long_ago(&self, Issue { repo, number }: &Issue, label: &str) {
        self.github.label(repo, *number, label);
        self.github.backdate(repo, *number, QUIET_FOR * *number as u32);
    }

    pub fn api_requests(&self) -> Vec<LoggedRequest> {
        let mut requests = self.github.requests();
        requests.retain(|request| matches!(request.service, Service::Rest | Service::Graphql));
        requests
    }

    /// A client that was turned away would be cheap for the wrong reason.
    pub fn assert_everything_was_served(&self) {
        let is_unserved = |request: &LoggedRequest| request.status.is_some_and(|status| status >= 403 && status != 404);
        let unserved = self.github.requests().into_iter().find(is_unserved);
        assert!(unserved.is_none(), "the stand-in turned away {unserved:?}");
    }
}

/// About 500 bytes.
pub fn body() -> String {
    "With a filter set, the exported file has one row fewer than the table on the page shows for it.\n".repeat(5)
}

fn branch(position: usize) -> String {
    format!("fix-{position}")
}

/// The issues are an hour apart, and `offset` spreads the repositories over that hour, since a client has to read again
/// all that changed at about the same time.
fn fill(github: &GitHub, repo: &str, issues: u64, offset: Duration) {
    github.create_repo_from(repo, TEMPLATE);
    for login in [OPERATOR, MAINTAINER] {
        github.set_permission(repo, login, Permission::Write);
    }
    let body = body();
    for remaining in (1..=issues as u32).rev() {
        let number = github.open_issue(repo, NewIssue { title: TITLE, body: &body, ..NewIssue::default() });
        github.backdate(repo, number, QUIET_FOR * remaining + offset);
    }
}

fn put_in_review(github: &GitHub, issue: Issue, head: &str, offset: Duration) -> InReview {
    let repo = &issue.repo;
    github.label(repo, issue.number, ISSUE_LABEL);
    let description = format!("Closes #{}\n\n{}", issue.number, body());
    let pull = github.open_pull(repo, NewPull { author: OPERATOR, head, body: &description, ..NewPull::default() });
    github.report_build(repo, pull, CheckResult::Success);
    let [issue_comments, pull_comments] = [issue.number, pull].map(|number| {
        let comment = |_| github.comment(repo, number, MAINTAINER, "Please cover the empty table as well.");
        let ids = (0..COMMENTS_IN_EACH_PLACE).map(comment).collect();
        github.backdate(repo, number, QUIET_FOR + offset);
        ids
    });
    InReview { issue, pull, issue_comments, pull_comments }
}
