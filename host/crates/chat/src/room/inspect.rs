//! The commands that only show something.

use copilotd_config::chat::TriggerMode;
use copilotd_permissions::{Answer, BUILT_IN_DENIES, Remembered};
use serde_json::json;

use super::command::HELP;
use super::host::Host;
use super::obey::{EFFORTS, Reply, on_or_off};
use crate::agent::{models, tool_names};
use crate::records::EVERYWHERE;
use crate::{code, hooks, sessions, workspace};

impl Host {
    pub async fn inspect(&self, command: &str) -> Reply {
        let (room, seat) = (&self.room, self.room.seat());
        match command {
            "status" => Ok(self.status()),
            "reasoning" => {
                let effort = room.preferences().reasoning_effort.unwrap_or("the model's own".into());
                Ok(format!("The reasoning effort is {effort}. Choose one of {}, or default.", EFFORTS.join(", ")))
            }
            "resume" => Ok(section(
                "Earlier conversations, for `!resume ID`",
                room.memory().earlier.iter().map(|talk| format!("`{:.8}` {}", talk.id, code(&talk.title))),
            )),
            "model" => {
                let own = models::of_providers(&room.hub.settings());
                let of_copilot = models::of_copilot(&room.hub).await;
                let note = of_copilot
                    .as_ref()
                    .err()
                    .map(|why| format!("\n\nCopilot's own cannot be listed: {}", code(why)))
                    .unwrap_or_default();
                let mark = |id: &String| {
                    format!("{}{}", code(id), if self.model().as_ref() == Some(id) { ", in use" } else { "" })
                };
                Ok(section("Models, for `!model NAME`", of_copilot.iter().flatten().chain(&own).map(mark)) + &note)
            }
            "agent" => {
                let personas = workspace::personas(&room.hub.workspace(&room.bot), &seat.folder).into_iter();
                let lines = personas.map(|(name, persona)| {
                    format!(
                        "{}: {}",
                        code(&name),
                        persona.map_or_else(|why| format!("broken, {}", code(&why)), |persona| persona.description)
                    )
                });
                Ok(section("Personas, for `!agent NAME`", lines))
            }
            "rules" => Ok(self.rules()),
            "tools" => Ok(self.tools()),
            "sessions" => sessions::list(&room.hub).await,
            _ => {
                Ok(section("Commands, with `!` or `/`", HELP.iter().map(|(usage, what)| format!("`!{usage}`: {what}"))))
            }
        }
    }

    pub async fn plan(&mut self) -> Reply {
        if self.turn.is_none() && self.room.memory().conversation.is_some() {
            self.open_as_configured().await?;
        }
        let none = || "There is no plan yet.".to_owned();
        let plan = self.open.as_ref().ok_or_else(none)?.0.call("plan.read", json!({})).await?;
        Ok(plan["content"].as_str().filter(|text| !text.trim().is_empty()).map_or_else(none, String::from))
    }

    fn status(&self) -> String {
        let (memory, preferences) = (self.room.memory(), self.room.preferences());
        let or = |value: Option<String>, otherwise: &str| {
            value.filter(|value| !value.is_empty()).map_or(otherwise.into(), |value| code(&value))
        };
        let rows = [
            (
                "Conversation",
                memory.conversation.map_or("none yet".into(), |talk| format!("`{:.8}` {}", talk.id, code(&talk.title))),
            ),
            ("Working", if self.turn.is_some() { "yes" } else { "no" }.into()),
            (
                "Model",
                or(self.model(), "Copilot's choice")
                    + if self.fallback_position().is_some() { ", as a fallback" } else { "" },
            ),
            ("Reasoning", or(preferences.reasoning_effort, "the model's own")),
            ("Persona", or(preferences.agent, "none")),
            ("Mode", format!("{:?}", memory.mode).to_lowercase()),
            ("Yolo", on_or_off(self.room.is_yolo()).into()),
            ("Verbose", on_or_off(self.room.is_verbose()).into()),
            (
                "Answers",
                if preferences.trigger_mode == Some(TriggerMode::All) { "all messages" } else { "mentions" }.into(),
            ),
            ("Working directory", code(&self.room.seat().folder.to_string_lossy())),
            (
                "Context",
                self.context.map_or("not known yet".into(), |(used, limit)| format!("{used} of {limit} tokens")),
            ),
        ];
        section("Status", rows.iter().map(|(name, value)| format!("{name}: {value}")))
    }

    fn rules(&self) -> String {
        let (hub, bot) = (&self.room.hub, &self.room.bot);
        let config = &hub.settings().config.chat.permissions;
        let listed = |verb: &'static str, entries: &[String]| {
            entries.iter().map(|entry| format!("{verb} {}", code(entry))).collect::<Vec<_>>()
        };
        let configured = [
            listed("deny", &config.deny),
            listed("allow", &config.allow),
            listed("allow the folder", &config.allow_paths),
            listed("allow the host", &config.allow_urls),
        ];
        let granted = hub
            .folders
            .get(&bot.name)
            .granted
            .into_iter()
            .map(|folder| format!("allow the folder {}, as granted", code(&folder.to_string_lossy())));
        let stored = |rule: &Remembered| {
            format!("{} {}", if rule.answer == Answer::Allow { "allow" } else { "deny" }, code(&rule.rule.to_string()))
        };
        let everywhere =
            hub.memories.get(EVERYWHERE).rules.into_iter().map(|rule| stored(&rule) + ", in every channel");
        let yolo = if self.room.is_yolo() { "\n\nYolo is on, so of these only the built-in denies hold." } else { "" };
        [
            section("Always denied", BUILT_IN_DENIES.iter().map(|what| what.to_string())),
            section("From the config", configured.concat().into_iter().chain(granted)),
            section("Remembered", everywhere.chain(self.room.memory().rules.iter().map(stored))),
        ]
        .join("\n\n")
            + yolo
    }

    fn tools(&self) -> String {
        let seat = self.room.seat();
        let servers = seat.mcp_servers().map(|servers| servers.keys().map(|name| code(name)).collect());
        let skills = workspace::skill_names(&workspace::skill_folders(&[&seat.hub.workspace(&seat.bot), &seat.folder]));
        let hooks = hooks::TYPES.iter().filter_map(|of_type| match hooks::find(of_type, seat.trusted_folder()) {
            Ok(found) if found.is_empty() => None,
            Ok(found) => {
                let mut files: Vec<String> = found.iter().map(|hook| code(&hook.file.to_string_lossy())).collect();
                files.dedup();
                Some(format!("{of_type}: {}, from {}", found.len(), files.join(", ")))
            }
            Err(why) => Some(format!("{of_type}: broken, {}", code(&why))),
        });
        let unused = hooks::workspace_file(&seat.folder).filter(|_| seat.trusted_folder().is_none());
        let unused = unused
            .map(|file| format!("not run, since `allowWorkspaceHooks` is off: {}", code(&file.to_string_lossy())));
        [
            section("Tools beside Copilot's own", tool_names(&seat).iter().map(|name| code(name))),
            section("MCP servers", servers.unwrap_or_else(|why| vec![format!("broken, {}", code(&why))])),
            section("Skills", skills.iter().map(|name| code(name))),
            section(
                "Hooks",
                hooks.chain(unused).chain(hooks::warnings(seat.trusted_folder()).iter().map(|warning| code(warning))),
            ),
        ]
        .join("\n\n")
    }
}

fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines.into_iter().map(|line| format!("\n- {line}")).collect();
    format!("**{title}**{}", if lines.is_empty() { "\nNone." } else { &lines })
}
