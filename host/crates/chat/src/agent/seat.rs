//! On whose behalf a conversation runs, and so how its permissions are settled.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use copilotd_permissions::{Authority, Decision, Request, Verdict};
use serde_json::{Map, Value};

use crate::hub::Hub;
use crate::room::Room;
use crate::{Bot, lock, workspace};

#[derive(Clone)]
pub struct Seat {
    pub hub: Arc<Hub>,
    pub bot: Arc<Bot>,
    pub folder: PathBuf,
    pub role: Role,
}

#[derive(Clone)]
pub enum Role {
    InRoom(Arc<Room>),
    /// By another bot. There is nobody to prompt.
    Asked(Arc<Errand>),
}

pub struct Errand {
    pub authority: Authority,
    /// The working directories of its channels, which it may use too.
    pub projects: Vec<PathBuf>,
    /// The bots before this one.
    pub callers: Vec<String>,
    pub chain_id: String,
    pub blocked: Mutex<Vec<String>>,
}

impl Seat {
    pub fn room(&self) -> Option<&Arc<Room>> {
        if let Role::InRoom(room) = &self.role { Some(room) } else { None }
    }

    pub fn authority(&self) -> Authority {
        match &self.role {
            Role::InRoom(room) => Authority::Own(room.standing(&self.folder)),
            Role::Asked(errand) => errand.authority.clone(),
        }
    }

    /// It follows links and parses, which a hostile line can make slow.
    pub fn decide(&self, request: &Request) -> Decision {
        tokio::task::block_in_place(|| self.authority().decide(request))
    }

    /// The working directory, if what it brings with it may run.
    pub fn trusted_folder(&self) -> Option<&Path> {
        self.hub.settings().config.chat.defaults.allow_workspace_hooks.then_some(&self.folder)
    }

    pub fn mcp_servers(&self) -> Result<Map<String, Value>, String> {
        let own = self.hub.workspace(&self.bot);
        workspace::mcp_servers(&[own.as_path()].into_iter().chain(self.trusted_folder()).collect::<Vec<_>>())
    }

    pub async fn permit(&self, request: &Request) -> Result<(), String> {
        let decision = self.decide(request);
        match (decision.verdict, &self.role) {
            (Verdict::Allow, _) => Ok(()),
            (Verdict::Ask, Role::InRoom(room)) => room.ask_permission(request, &decision.reason, &self.folder).await,
            _ => Err(self.blocked(&request.to_string(), decision.reason)),
        }
    }

    pub(super) fn blocked(&self, what: &str, reason: String) -> String {
        match &self.role {
            Role::InRoom(room) => room.tell_denial(what, &reason),
            Role::Asked(errand) => lock(&errand.blocked).push(format!("{what}: {reason}")),
        }
        reason
    }
}
