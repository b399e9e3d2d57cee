//! Everything that a conversation is opened with. When it changes, the conversation is opened again.

use anyhow::{Result, bail};
use copilotd_config::chat::ChatPreferences;
use copilotd_core::text::same_name;
use serde_json::{Value, json};

use super::context::AgentContext;
use super::models;
use super::tool::Toolset;
use crate::workspace;

/// The files of instructions in a working directory. Copilot reads the last three itself.
const INSTRUCTIONS: [&str; 4] = ["AGENTS.local.md", "AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"];

#[derive(PartialEq)]
pub struct ConversationOptions {
    pub params: Value,
    pub persona: Option<String>,
}

impl ConversationOptions {
    pub fn of(context: &AgentContext, toolset: Toolset, preferences: &ChatPreferences, briefing: &str) -> Result<Self> {
        let (settings, workspace, folder) = (context.chat.settings(), context.workspace(), &context.folder);
        if !folder.is_dir() {
            bail!("the working directory {} does not exist; make it, or correct the config", folder.display());
        }
        let personas = context.personas();
        for name in INSTRUCTIONS.iter().filter(|_| *folder != workspace) {
            workspace::check_stays_within(folder, &folder.join(name))?;
        }
        let local = workspace::read_text(&folder.join("AGENTS.local.md"))?.unwrap_or_default();
        let (model, provider) =
            models::resolve(&settings, preferences.model.as_deref().filter(|model| !model.is_empty()));
        let disabled_skills = context.room().map(|room| room.record().disabled_skills).unwrap_or_default();
        let mut params = json!({
            "clientName": "copilotd", "workingDirectory": folder, "streaming": true,
            "model": model, "provider": provider, "reasoningEffort": preferences.reasoning_effort,
            "systemMessage": { "mode": "append", "content": format!("{briefing}\n\n{local}").trim() },
            "tools": Vec::from_iter(toolset(context).into_iter().map(|tool| tool.definition)),
            "customAgents": Vec::from_iter(personas.values().flatten()),
            "mcpServers": context.mcp_servers()?, "envValueMode": "direct",
            "skillDirectories": workspace::skill_folders(&[&workspace, folder]), "disabledSkills": disabled_skills,
            "infiniteSessions": settings.config.chat.infinite_sessions.map(|enabled| json!({ "enabled": enabled })),
            "requestPermission": true, "requestUserInput": context.room().is_some(), "requestExitPlanMode": true, "hooks": true,
            // Otherwise Copilot would run the hooks and MCP servers of any working directory.
            "enableFileHooks": false, "enableConfigDiscovery": false,
        });
        remove_nulls(&mut params);
        let Some(name) = preferences.agent.as_deref().filter(|name| !name.is_empty()) else {
            return Ok(ConversationOptions { params, persona: None });
        };
        match personas.into_iter().find(|(known, _)| same_name(known, name)) {
            Some((_, persona)) => Ok(ConversationOptions { params, persona: Some(persona?.name) }),
            None => bail!("there is no persona `{name}`; add agents/{name}.agent.md to {}", workspace.display()),
        }
    }
}

fn remove_nulls(value: &mut Value) {
    if let Value::Object(entries) = value {
        entries.retain(|_, value| !value.is_null());
        entries.values_mut().for_each(remove_nulls);
    }
}
