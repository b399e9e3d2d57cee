//! Fakes of the host, so that a plugin can be tested with plain `cargo test`. Set their fields as your test needs.

use std::cell::RefCell;
use std::collections::BTreeMap;

use serde_json::Value;

use crate::plugin::facts;
use crate::source::{Entry, FileError, Host, Quota, Request, Response};
use crate::trust::AuthorFilter;
use crate::{Actor, Error, Plugin, Role, Subject, branch, trust};

/// The plugin as the host would load it with these settings.
pub fn load<P: Plugin>(settings: Value) -> Result<P, String> {
    if let Some(odd) = settings.as_object().and_then(|all| all.keys().find(|name| name.contains(['_', '-']))) {
        return Err(format!(r#"`{odd}` would arrive in camelCase; give the type #[serde(rename_all = "camelCase")]"#));
    }
    let plugin: P = crate::settings::parse(settings)?;
    plugin.check().map(|_| plugin)
}

/// The host of a source or a chat platform. A request that is not in `answers` gets a 404.
#[derive(Default)]
pub struct FakeHost {
    /// Milliseconds since the epoch.
    pub now: u64,
    /// The responses to give, by method and URL, as in `GET https://tracker.test/me`.
    pub answers: BTreeMap<String, Response>,
    /// The requests that were sent, in order.
    pub requests: RefCell<Vec<Request>>,
    /// The quotas that were reported, in order.
    pub quotas: RefCell<Vec<Quota>>,
    /// The files, by the folder's setting and the path, as in `folder/app/task.md`.
    pub files: RefCell<BTreeMap<String, Vec<u8>>>,
}

/// The facts that a trust policy is given.
pub struct FakeTrustFacts {
    pub actor: Actor,
    pub is_on_code_host: bool,
    pub repo: String,
    pub subject: Subject,
    pub role: Result<Role, Error>,
    pub author_filter: AuthorFilter,
    /// The files on the default branch, by path.
    pub files: BTreeMap<String, Result<String, Error>>,
}

/// The facts that a branch strategy is given.
pub struct FakeBranchFacts {
    pub repo: String,
    pub subject: Subject,
    pub slug: String,
    pub default_branch: String,
    pub start_branch: Option<String>,
}

impl FakeHost {
    pub fn answering(mut self, request: &str, status: u16, body: Value) -> FakeHost {
        self.answers.insert(request.into(), Response { status, headers: Vec::new(), body: body.to_string().into() });
        self
    }

    pub fn with_file(self, path: &str, text: &str) -> FakeHost {
        self.files.borrow_mut().insert(path.into(), text.into());
        self
    }
}

impl Host for FakeHost {
    fn now(&self) -> u64 {
        self.now
    }

    fn send(&self, request: &Request) -> Result<Response, Error> {
        self.requests.borrow_mut().push(request.clone());
        let answer = self.answers.get(&format!("{} {}", request.method, request.url)).cloned();
        Ok(answer.unwrap_or(Response { status: 404, headers: Vec::new(), body: Vec::new() }))
    }

    fn report_quota(&self, quota: Quota) {
        self.quotas.borrow_mut().push(quota);
    }

    fn entries(&self, folder: &str, path: &str) -> Result<Vec<Entry>, FileError> {
        let prefix = format!("{folder}/{path}/").replace("/./", "/");
        let mut entries: Vec<Entry> = Vec::new();
        for (path, bytes) in self.files.borrow().iter() {
            let Some(rest) = path.strip_prefix(&prefix) else { continue };
            let (name, size) = (rest.split('/').next().unwrap_or(rest), bytes.len() as u64);
            entries.push(Entry { name: name.into(), is_folder: name != rest, size, modified: self.now });
        }
        entries.dedup_by(|a, b| a.name == b.name);
        if entries.is_empty() && path != "." { Err(FileError::NotFound) } else { Ok(entries) }
    }

    fn read(&self, folder: &str, path: &str) -> Result<Vec<u8>, FileError> {
        self.files.borrow().get(&format!("{folder}/{path}")).cloned().ok_or(FileError::NotFound)
    }

    fn append(&self, folder: &str, path: &str, data: &[u8]) -> Result<(), FileError> {
        let mut files = self.files.borrow_mut();
        files.get_mut(&format!("{folder}/{path}")).map(|file| file.extend(data)).ok_or(FileError::NotFound)
    }

    fn write(&self, folder: &str, path: &str, expected: Option<&[u8]>, data: &[u8]) -> Result<(), FileError> {
        if self.read(folder, path).ok().as_deref() != expected {
            return Err(FileError::Other(format!("{path} is not as expected")));
        }
        self.files.borrow_mut().insert(format!("{folder}/{path}"), data.into());
        Ok(())
    }
}

impl FakeTrustFacts {
    /// A person who can only read `acme/app`, on an issue by `reporter`.
    pub fn about(login: &str) -> FakeTrustFacts {
        FakeTrustFacts {
            actor: Actor::person(login),
            is_on_code_host: true,
            repo: "acme/app".into(),
            subject: Subject { author: Some(Actor::person("reporter")), ..Subject::issue("1", "Fix the login") },
            role: Ok(Role::Read),
            author_filter: AuthorFilter::Anyone,
            files: BTreeMap::new(),
        }
    }

    pub fn with_file(mut self, path: &str, text: &str) -> FakeTrustFacts {
        self.files.insert(path.into(), Ok(text.into()));
        self
    }
}

impl trust::Facts for FakeTrustFacts {
    facts! {
        is_on_code_host -> bool;
        actor -> Actor;
        repo -> String;
        subject -> Subject;
        role -> Result<Role, Error>;
        author_filter -> AuthorFilter;
    }

    fn read_file(&self, path: &str) -> Result<Option<String>, Error> {
        self.files.get(path).cloned().transpose()
    }
}

impl FakeBranchFacts {
    /// An issue in `acme/app`, whose default branch is `main`.
    pub fn issue(id: &str, title: &str) -> FakeBranchFacts {
        let (repo, subject, slug) = ("acme/app".into(), Subject::issue(id, title), id.to_lowercase());
        FakeBranchFacts { repo, subject, slug, default_branch: "main".into(), start_branch: None }
    }
}

impl branch::Facts for FakeBranchFacts {
    facts! {
        repo -> String;
        subject -> Subject;
        slug -> String;
        default_branch -> String;
        start_branch -> Option<String>;
    }
}
