//! Requests for the daemon, one file each. They wait here while it is down.
//!
//! The daemon stores its verdict together with the request's effect, and only then deletes the file. So a request
//! takes effect exactly once.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use copilotd_core::{Approval, PushRequest, RunId, SessionId, Timestamp, Verdict};
use serde::{Deserialize, Serialize};

/// GitHub takes 65,536, and the daemon adds its marker.
pub const MAX_MESSAGE_CHARS: usize = 65_000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "version")]
enum RequestFile {
    #[serde(rename = "1")]
    One(SessionRequest),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionRequest {
    pub session: SessionId,
    /// `None` for the operator.
    pub from: Option<RunId>,
    pub action: RequestAction,
    pub sent_at: Timestamp,
    /// After this, nobody is waiting to hear the verdict.
    pub awaited_until: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RequestAction {
    Comment {
        message: String,
    },
    Review {
        pull_request: Option<String>,
    },
    Push(PushRequest),
    CreatePullRequest {
        title: Option<String>,
        body: String,
    },
    Reply {
        message: String,
        to: ReplyTo,
    },
    Plan {
        message: String,
    },
    Split {
        message: String,
    },
    Verdict(Verdict),
    Complete,
    /// A trusted reply from chat.
    Tell {
        id: String,
        author: String,
        text: String,
    },
    /// The operator's message to the agent.
    Say {
        message: String,
    },
    /// An agent's hook asks for the feedback that its run has not been told. That comes as the refusal.
    TakeFeedback,
    Approve(Approval),
    /// With the proposal's id.
    ApproveProposal(String),
    Reset,
    Hold,
    Release,
    Dismiss,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReplyTo {
    /// The session's pull request, or its subject while there is none.
    PullRequest,
    Subject,
    Thread(String),
}

#[derive(Clone, Debug)]
pub struct Mailbox(PathBuf);

impl RequestAction {
    /// The texts that would be posted, so that secrets can be masked in them.
    pub fn texts(&mut self) -> Vec<&mut String> {
        match self {
            RequestAction::Comment { message }
            | RequestAction::Reply { message, .. }
            | RequestAction::Say { message }
            | RequestAction::Plan { message }
            | RequestAction::Split { message }
            | RequestAction::Verdict(Verdict::Changes(message)) => vec![message],
            RequestAction::CreatePullRequest { title, body } => title.iter_mut().chain([body]).collect(),
            _ => Vec::new(),
        }
    }
}

impl Mailbox {
    pub fn at(folder: PathBuf) -> Mailbox {
        Mailbox(folder)
    }

    /// Returns the request's id.
    pub fn send(&self, request: SessionRequest, now: Timestamp) -> io::Result<String> {
        let id = new_id(now);
        self.write(&id, request).map(|()| id)
    }

    /// Notes that the sender has stopped waiting, so that a refusal reaches the agent by another way.
    pub fn abandon(&self, id: &str, now: Timestamp) -> io::Result<()> {
        self.write(id, SessionRequest { awaited_until: now, ..self.read(id)? })
    }

    fn write(&self, id: &str, request: SessionRequest) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(&serde_json::to_vec(&RequestFile::One(request))?)?;
        file.as_file().sync_all()?;
        file.persist(self.file(id))?;
        // Windows cannot open a folder, and does not need this.
        if cfg!(unix) {
            File::open(&self.0)?.sync_all()?;
        }
        Ok(())
    }

    /// The ids, oldest first.
    pub fn waiting(&self) -> io::Result<Vec<String>> {
        let entries = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut ids = Vec::new();
        for entry in entries {
            ids.extend(entry?.file_name().to_str().and_then(|name| name.strip_suffix(".json")).map(String::from));
        }
        ids.sort();
        Ok(ids)
    }

    pub fn read(&self, id: &str) -> io::Result<SessionRequest> {
        let RequestFile::One(request) = serde_json::from_slice(&fs::read(self.file(id))?)?;
        Ok(request)
    }

    pub fn remove(&self, id: &str) -> io::Result<()> {
        match fs::remove_file(self.file(id)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        }
    }

    pub fn file(&self, id: &str) -> PathBuf {
        self.0.join(format!("{id}.json"))
    }
}

pub(crate) fn new_id(now: Timestamp) -> String {
    format!("{:015}-{}", now.0, uuid::Uuid::new_v4().simple())
}
