//! Everything that a conversation is opened with. When it changes, the conversation is opened again.

use copilotd_config::chat::Preferences;
use copilotd_core::text::same_name;
use serde_json::{Value, json};

use super::{Seat, models, tools};
use crate::workspace;

/// The last three are read by Copilot.
const INSTRUCTIONS: [&str; 4] = ["AGENTS.local.md", "AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"];

#[derive(PartialEq)]
pub struct Recipe {
    pub params: Value,
    pub persona: Option<String>,
}

impl Recipe {
    pub fn new(
        seat: &Seat,
        preferences: &Preferences,
        disabled_skills: &[String],
        briefing: &str,
    ) -> Result<Recipe, String> {
        if !seat.folder.is_dir() {
            return Err(format!(
                "the working directory {} does not exist; make it, or correct the config",
                seat.folder.display()
            ));
        }
        let (settings, workspace) = (seat.hub.settings(), seat.hub.workspace(&seat.bot));
        let own = [workspace.as_path(), &seat.folder];
        let personas = workspace::personas(&workspace, &seat.folder);
        let persona = preferences.agent.as_deref().filter(|name| !name.is_empty()).map(|name| {
            match personas.iter().find(|(known, _)| same_name(known, name)) {
                Some((_, found)) => found.as_ref().map(|persona| persona.name.clone()).map_err(String::clone),
                None => {
                    Err(format!("there is no persona `{name}`; add agents/{name}.agent.md to {}", workspace.display()))
                }
            }
        });
        let personas: Vec<_> = personas.values().flatten().collect();
        for name in INSTRUCTIONS.iter().filter(|_| seat.folder != workspace) {
            workspace::check_stays_within(&seat.folder, &seat.folder.join(name))?;
        }
        let local = workspace::read_text(&seat.folder.join("AGENTS.local.md"))?.unwrap_or_default();
        let (model, provider) =
            models::resolve(&settings, preferences.model.as_deref().filter(|model| !model.is_empty()));
        let mut params = json!({
            "clientName": "copilotd", "workingDirectory": seat.folder, "streaming": true,
            "model": model, "provider": provider, "reasoningEffort": preferences.reasoning_effort,
            "systemMessage": { "mode": "append", "content": format!("{briefing}\n\n{local}").trim() },
            "tools": tools::definitions(seat), "customAgents": personas, "mcpServers": seat.mcp_servers()?, "envValueMode": "direct",
            "skillDirectories": workspace::skill_folders(&own), "disabledSkills": disabled_skills,
            "infiniteSessions": settings.config.chat.infinite_sessions.map(|enabled| json!({ "enabled": enabled })),
            "requestPermission": true, "requestUserInput": seat.room().is_some(), "requestExitPlanMode": true, "hooks": true,
            // Or Copilot would run whatever the working directory brings with it.
            "enableFileHooks": false, "enableConfigDiscovery": false,
        });
        remove_nulls(&mut params);
        Ok(Recipe { params, persona: persona.transpose()? })
    }
}

fn remove_nulls(value: &mut Value) {
    if let Value::Object(entries) = value {
        entries.retain(|_, value| !value.is_null());
        entries.values_mut().for_each(remove_nulls);
    }
}
