//! Whom a conversation works for, and so how its permissions are decided.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use copilotd_core::text::{fenced, one_line};
use copilotd_permissions::{PermissionDecision, PermissionRequest, PermissionVerdict, Requester};
use parking_lot::Mutex;
use serde_json::{Map, Value};

use crate::bot::Bot;
use crate::room::Room;
use crate::state::Chat;
use crate::util::code;
use crate::workspace::{self, Persona};

/// The bot that a conversation speaks as, its working directory, and whom it answers.
#[derive(Clone)]
pub struct AgentContext {
    pub chat: Arc<Chat>,
    pub bot: Arc<Bot>,
    pub folder: PathBuf,
    pub audience: Audience,
}

#[derive(Clone)]
pub enum Audience {
    Room(Arc<Room>),
    /// Another bot, which called `ask_agent`. There is nobody to prompt.
    Bot(Arc<Delegation>),
}

/// One `ask_agent` call, as the asked bot's conversation sees it.
pub struct Delegation {
    pub requester: Requester,
    /// The working directories of the asked bot's channels, which the bot may use too.
    pub projects: Vec<PathBuf>,
    /// The names of the bots earlier in the chain of calls.
    pub callers: Vec<String>,
    pub chain_id: String,
    /// What the bot was denied, for the caller to read.
    pub denials: Mutex<Vec<String>>,
}

impl AgentContext {
    pub fn for_room(room: &Arc<Room>) -> AgentContext {
        let (folder, audience) = (room.working_directory(), Audience::Room(room.clone()));
        AgentContext { chat: room.chat.clone(), bot: room.bot.clone(), folder, audience }
    }

    pub fn room(&self) -> Option<&Arc<Room>> {
        if let Audience::Room(room) = &self.audience { Some(room) } else { None }
    }

    pub fn requester(&self) -> Requester {
        match &self.audience {
            Audience::Room(room) => Requester::Direct(room.policy(&self.folder)),
            Audience::Bot(delegation) => delegation.requester.clone(),
        }
    }

    /// Blocks the thread, since following links and parsing a hostile shell line can be slow.
    pub fn decide(&self, request: &PermissionRequest) -> PermissionDecision {
        tokio::task::block_in_place(|| self.requester().decide(request))
    }

    /// The working directory, if its hooks and MCP servers may run.
    pub fn trusted_folder(&self) -> Option<&Path> {
        self.chat.settings().config.chat.defaults.allow_workspace_hooks.then_some(&self.folder)
    }

    /// The bot's own folder, which is not the working directory in a project's channel.
    pub fn workspace(&self) -> PathBuf {
        self.chat.workspace(&self.bot)
    }

    pub fn personas(&self) -> BTreeMap<String, Result<Persona>> {
        workspace::personas(&self.workspace(), &self.folder)
    }

    pub fn mcp_servers(&self) -> Result<Map<String, Value>> {
        let own = self.workspace();
        workspace::mcp_servers(&[own.as_path()].into_iter().chain(self.trusted_folder()).collect::<Vec<_>>())
    }

    pub async fn permit(&self, request: &PermissionRequest) -> Result<()> {
        let decision = self.decide(request);
        match (decision.verdict, &self.audience) {
            (PermissionVerdict::Allow, _) => Ok(()),
            (PermissionVerdict::Ask, Audience::Room(room)) => {
                room.ask_permission(request, &decision.reason, &self.folder).await
            }
            _ => bail!(self.report_denial(&request.to_string(), decision.reason)),
        }
    }

    /// Tells the audience of a denial, and returns its reason.
    pub(super) fn report_denial(&self, what: &str, reason: String) -> String {
        match &self.audience {
            Audience::Room(room) => room.say(format!("Denied: {}\n{}", code(what), fenced(&one_line(&reason, 1000)))),
            Audience::Bot(delegation) => delegation.denials.lock().push(format!("{what}: {reason}")),
        }
        reason
    }
}
