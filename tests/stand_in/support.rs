//! A client and a ready-made repository for the tests in this binary.

use std::path::Path;
use std::process::{Command, Output};
use std::time::Duration;

use copilotd_testkit::github::{GitHub, NewIssue, NewPull, Permission};
use reqwest::blocking::{Client, ClientBuilder, RequestBuilder};
use reqwest::header::HeaderMap;
use reqwest::{Method, redirect};
use serde_json::{Value, json};

pub const REPO: &str = "acme/app";

/// A stand-in with [`REPO`], in which `operator` and `maintainer` can write.
pub fn github() -> GitHub {
    let github = GitHub::start();
    github.create_repo(REPO);
    github.set_permission(REPO, "operator", Permission::Write);
    github.set_permission(REPO, "maintainer", Permission::Write);
    github
}

pub fn open_issue(github: &GitHub) -> u64 {
    github.open_issue(REPO, NewIssue::default())
}

pub fn open_pull(github: &GitHub, branch: &str, body: &str) -> u64 {
    github.commit_file(REPO, branch, "change.txt", branch);
    github.open_pull(REPO, NewPull { head: branch, body, ..NewPull::default() })
}

/// It follows no redirect and uses none of the machine's proxies.
pub fn client() -> ClientBuilder {
    Client::builder().no_proxy().redirect(redirect::Policy::none()).timeout(Duration::from_secs(60))
}

/// Calls the API with one token.
#[derive(Clone)]
pub struct Api {
    client: Client,
    url: String,
    token: Option<String>,
}

impl Api {
    pub fn anonymous(github: &GitHub) -> Self {
        Self { client: client().user_agent("tests").build().unwrap(), url: github.url(), token: None }
    }

    pub fn of(github: &GitHub, login: &str) -> Self {
        Self { token: Some(github.token(login)), ..Self::anonymous(github) }
    }

    /// `target` is a REST path, or a whole URL from a reply.
    pub fn request(&self, method: Method, target: &str) -> RequestBuilder {
        let url = if target.starts_with('/') { format!("{}/api/v3{target}", self.url) } else { target.to_owned() };
        let request = self.client.request(method, url);
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    pub fn get(&self, target: &str) -> Answer {
        send(self.request(Method::GET, target))
    }

    pub fn get_unless(&self, target: &str, etag: &str) -> Answer {
        send(self.request(Method::GET, target).header("if-none-match", etag))
    }

    pub fn post(&self, target: &str, body: Value) -> Answer {
        send(self.request(Method::POST, target).body(body.to_string()))
    }

    pub fn patch(&self, target: &str, body: Value) -> Answer {
        send(self.request(Method::PATCH, target).body(body.to_string()))
    }

    pub fn put(&self, target: &str, body: Value) -> Answer {
        send(self.request(Method::PUT, target).body(body.to_string()))
    }

    pub fn delete(&self, target: &str) -> Answer {
        send(self.request(Method::DELETE, target))
    }

    pub fn last_edits(&self, number: u64) -> Answer {
        let query = "# A query with a comment.\nquery LastEdits($owner: String!) { repository { id } }";
        let variables = json!({ "owner": "acme", "name": "app", "number": number });
        self.graphql(query, variables)
    }

    pub fn graphql(&self, query: &str, variables: Value) -> Answer {
        self.post(&format!("{}/api/graphql", self.url), json!({ "query": query, "variables": variables }))
    }
}

pub struct Answer {
    pub status: u16,
    pub text: String,
    headers: HeaderMap,
}

pub fn send(request: RequestBuilder) -> Answer {
    let response = request.send().unwrap();
    Answer { status: response.status().as_u16(), headers: response.headers().clone(), text: response.text().unwrap() }
}

impl Answer {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    /// One numeric field of each row.
    pub fn column(&self, field: &str) -> Vec<u64> {
        self.json().as_array().unwrap().iter().map(|row| row[field].as_u64().unwrap()).collect()
    }

    pub fn next_page(&self) -> Option<&str> {
        self.header("link")?.split(", ").find_map(|link| link.strip_suffix(">; rel=\"next\"")?.strip_prefix('<'))
    }
}

/// A program that sees nothing of the machine's environment but `PATH`.
pub fn isolated(program: impl AsRef<Path>, home: &Path) -> Command {
    let mut command = Command::new(program.as_ref());
    command.env_clear().current_dir(home).env("HOME", home).env("PATH", std::env::var_os("PATH").unwrap()).envs([
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("GIT_TERMINAL_PROMPT", "0"),
        ("GIT_AUTHOR_NAME", "operator"),
        ("GIT_AUTHOR_EMAIL", "operator@example.invalid"),
        ("GIT_COMMITTER_NAME", "operator"),
        ("GIT_COMMITTER_EMAIL", "operator@example.invalid"),
    ]);
    command
}

/// Runs a command that must succeed, and gives what it printed.
#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
    assert!(status.success(), "{:?} failed:\n{stdout}\n{stderr}", command.get_args());
    stdout.trim().to_owned()
}

/// Runs a command that must fail, and gives its complaint.
#[track_caller]
pub fn complaint(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(!output.status.success(), "{:?} succeeded", command.get_args());
    String::from_utf8_lossy(&output.stderr).into_owned()
}
