//! The small tracker that the SDK's example sources speak to, with one project, `PROJ`.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::lock;
use crate::server::{Reply, Request, Server};

/// The token of `operator`.
pub const TOKEN: &str = "tracker-canary-0123456789";

/// It stops when dropped.
pub struct Tracker {
    server: Server,
    project: Arc<Mutex<Project>>,
}

#[derive(Default)]
struct Project {
    revision: u64,
    /// Each has its `comments` and its `revision` too.
    tickets: Vec<Value>,
}

impl Tracker {
    /// Its members are `operator` and `lead`.
    pub fn start() -> Tracker {
        let project = Arc::new(Mutex::new(Project::default()));
        let shared = project.clone();
        let server = Server::start(|_| {
            move |request| Some(lock(&shared).answer(&request).unwrap_or_else(|status| Reply::json(status, &json!({}))))
        });
        Tracker { server, project }
    }

    /// `http://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("http://{}", self.server.address)
    }

    /// By `reporter`, with the tag `copilotd`.
    pub fn open(&self, id: &str, summary: &str) {
        let mut project = lock(&self.project);
        project.revision += 1;
        let ticket = json!({
            "id": id, "done": false, "summary": summary, "description": "It hangs.", "reporter": "reporter", "tags": ["copilotd"],
            "link": format!("{}/browse/{id}", self.url()), "comments": [], "revision": project.revision,
        });
        project.tickets.push(ticket);
    }

    /// Comments as `author`.
    pub fn comment(&self, id: &str, author: &str, text: &str) {
        lock(&self.project).comment(id, author, text.into()).expect("the ticket exists");
    }

    /// The texts of a ticket's comments.
    pub fn comments(&self, id: &str) -> Vec<String> {
        let comments = lock(&self.project).ticket(id).expect("the ticket exists")["comments"].clone();
        comments
            .as_array()
            .into_iter()
            .flatten()
            .map(|comment| comment["text"].as_str().unwrap_or_default().into())
            .collect()
    }
}

impl Project {
    fn ticket(&mut self, id: &str) -> Result<&mut Value, u16> {
        self.tickets.iter_mut().find(|ticket| ticket["id"] == id).ok_or(404)
    }

    fn comment(&mut self, id: &str, author: &str, text: Value) -> Result<Value, u16> {
        self.revision += 1;
        let revision = self.revision;
        let ticket = self.ticket(id)?;
        ticket["revision"] = revision.into();
        ticket["comments"]
            .as_array_mut()
            .ok_or(500_u16)?
            .push(json!({ "id": revision, "author": author, "text": text }));
        Ok(json!({}))
    }

    fn answer(&mut self, request: &Request) -> Result<Reply, u16> {
        if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) {
            return Err(401);
        }
        let query = url::form_urlencoded::parse(request.head.uri.query().unwrap_or_default().as_bytes());
        let since: u64 =
            query.filter(|(name, _)| name == "since").find_map(|(_, value)| value.parse().ok()).unwrap_or(0);
        let body =
            match (request.head.method.as_str(), &request.head.uri.path().split('/').skip(2).collect::<Vec<_>>()[..]) {
                ("GET", ["me"]) => json!({ "login": "operator" }),
                ("GET", ["projects", "PROJ"]) => json!({ "members": ["operator", "lead"], "revision": self.revision }),
                ("GET", ["projects", "PROJ", "tickets"]) => {
                    let changed = self.tickets.iter().filter(|ticket| ticket["revision"].as_u64() > Some(since));
                    json!({ "tickets": changed.collect::<Vec<_>>(), "next": null })
                }
                ("GET", ["projects", "PROJ", "tickets", id]) => self.ticket(id)?.clone(),
                ("GET", ["projects", "PROJ", "tickets", id, "comments"]) => self.ticket(id)?["comments"].clone(),
                ("POST", ["projects", "PROJ", "tickets", id, "comments"]) => {
                    let sent: Value = serde_json::from_slice(&request.body).map_err(|_| 400_u16)?;
                    self.comment(id, "operator", sent["text"].clone())?
                }
                _ => return Err(404),
            };
        Ok(Reply::json(200, &body))
    }
}
