//! The commands that only show something.

use anyhow::{Context, Result};
use copilotd_config::chat::TriggerMode;
use copilotd_permissions::{AllowOrDeny, BUILT_IN_DENIES, RememberedRule};
use serde_json::json;

use super::RoomWorker;
use super::command::{EFFORTS, HELP, on_or_off};
use crate::agent::{AgentContext, models};
use crate::records::{ALL_CHANNELS, SavedConversation};
use crate::util::code;
use crate::{hooks, sessions, tools, workspace};

impl RoomWorker {
    pub async fn inspect(&self, command: &str) -> Result<String> {
        let (room, context) = (&self.room, AgentContext::for_room(&self.room));
        match command {
            "status" => Ok(self.status()),
            "reasoning" => {
                let effort = room.preferences().reasoning_effort.unwrap_or("the model's own".into());
                Ok(format!("The reasoning effort is {effort}. Choose one of {}, or default.", EFFORTS.join(", ")))
            }
            "resume" => Ok(section("Earlier conversations, for `!resume ID`", room.record().earlier.iter().map(label))),
            "model" => {
                let own = models::of_providers(&room.chat.settings());
                let of_copilot = models::of_copilot(&room.chat).await;
                let note = match &of_copilot {
                    Ok(_) => String::new(),
                    Err(error) => format!("\n\nCopilot's own cannot be listed: {}", code(&format!("{error:#}"))),
                };
                let mark = |id: &String| code(id) + if self.model().as_ref() == Some(id) { ", in use" } else { "" };
                Ok(section("Models, for `!model NAME`", of_copilot.iter().flatten().chain(&own).map(mark)) + &note)
            }
            "agent" => {
                let lines = context.personas().into_iter().map(|(name, persona)| {
                    format!("{}: {}", code(&name), persona.map_or_else(broken, |persona| persona.description))
                });
                Ok(section("Personas, for `!agent NAME`", lines))
            }
            "rules" => Ok(self.rules()),
            "tools" => Ok(list_tools(&context)),
            "sessions" => sessions::list(&room.chat).await,
            _ => {
                Ok(section("Commands, with `!` or `/`", HELP.iter().map(|(usage, what)| format!("`!{usage}`: {what}"))))
            }
        }
    }

    pub async fn plan(&mut self) -> Result<String> {
        if self.turn.is_none() && self.room.record().conversation.is_some() {
            self.open_as_configured().await?;
        }
        let no_plan = "There is no plan yet.";
        let plan = self.conversation.as_ref().context(no_plan)?.call("plan.read", json!({})).await?;
        Ok(plan["content"].as_str().filter(|text| !text.trim().is_empty()).unwrap_or(no_plan).into())
    }

    fn status(&self) -> String {
        let (record, preferences) = (self.room.record(), self.room.preferences());
        let or = |value: Option<String>, otherwise: &str| {
            value.filter(|value| !value.is_empty()).map_or(otherwise.into(), |value| code(&value))
        };
        let fallback = if self.fallback_position().is_some() { ", as a fallback" } else { "" };
        let answers = if preferences.trigger_mode == Some(TriggerMode::All) { "all messages" } else { "mentions" };
        let tokens = self.token_usage.map(|(used, limit)| format!("{used} of {limit} tokens"));
        let rows = [
            ("Conversation", record.conversation.as_ref().map_or("none yet".into(), label)),
            ("Working", if self.turn.is_some() { "yes" } else { "no" }.into()),
            ("Model", or(self.model(), "Copilot's choice") + fallback),
            ("Reasoning", or(preferences.reasoning_effort, "the model's own")),
            ("Persona", or(preferences.agent, "none")),
            ("Mode", format!("{:?}", record.mode).to_lowercase()),
            ("Yolo", on_or_off(self.room.is_yolo()).into()),
            ("Verbose", on_or_off(self.room.is_verbose()).into()),
            ("Answers", answers.into()),
            ("Working directory", code(&self.room.working_directory().to_string_lossy())),
            ("Context", tokens.unwrap_or("not known yet".into())),
        ];
        section("Status", rows.iter().map(|(name, value)| format!("{name}: {value}")))
    }

    fn rules(&self) -> String {
        let (chat, bot) = (&self.room.chat, &self.room.bot);
        let config = &chat.settings().config.chat.permissions;
        let listed = |verb: &'static str, entries: &[String]| {
            entries.iter().map(|entry| format!("{verb} {}", code(entry))).collect::<Vec<_>>()
        };
        let configured = [
            listed("deny", &config.deny),
            listed("allow", &config.allow),
            listed("allow the folder", &config.allow_paths),
            listed("allow the host", &config.allow_urls),
        ];
        let granted = chat.folders.get(&bot.name).granted.into_iter();
        let granted = granted.map(|folder| format!("allow the folder {}, as granted", code(&folder.to_string_lossy())));
        let stored = |RememberedRule { answer, rule }: &RememberedRule| {
            format!("{} {}", if *answer == AllowOrDeny::Allow { "allow" } else { "deny" }, code(&rule.to_string()))
        };
        let everywhere =
            chat.channel_records.get(ALL_CHANNELS).rules.into_iter().map(|rule| stored(&rule) + ", in every channel");
        let yolo = if self.room.is_yolo() { "\n\nYolo is on, so of these only the built-in denies hold." } else { "" };
        let built_in = section("Always denied", BUILT_IN_DENIES.iter().map(|what| what.to_string()));
        let configured = section("From the config", configured.concat().into_iter().chain(granted));
        let remembered = section("Remembered", everywhere.chain(self.room.record().rules.iter().map(stored)));
        format!("{built_in}\n\n{configured}\n\n{remembered}{yolo}")
    }
}

fn list_tools(context: &AgentContext) -> String {
    let servers = context.mcp_servers().map(|servers| servers.keys().map(|name| code(name)).collect());
    let skills = workspace::skill_names(&workspace::skill_folders(&[&context.workspace(), &context.folder]));
    let hooks = hooks::TYPES.iter().filter_map(|of_type| match hooks::find(of_type, context.trusted_folder()) {
        Ok(found) if found.is_empty() => None,
        Ok(found) => {
            let mut files: Vec<String> = found.iter().map(|hook| code(&hook.file.to_string_lossy())).collect();
            files.dedup();
            Some(format!("{of_type}: {}, from {}", found.len(), files.join(", ")))
        }
        Err(error) => Some(format!("{of_type}: {}", broken(error))),
    });
    let unused = hooks::workspace_file(&context.folder).filter(|_| context.trusted_folder().is_none());
    let unused =
        unused.map(|file| format!("not run, since `allowWorkspaceHooks` is off: {}", code(&file.to_string_lossy())));
    let warnings = hooks::warnings(context.trusted_folder());
    [
        section("Tools beside Copilot's own", tools::for_room(context).iter().map(|tool| code(tool.name))),
        section("MCP servers", servers.unwrap_or_else(|error| vec![broken(error)])),
        section("Skills", skills.iter().map(|name| code(name))),
        section("Hooks", hooks.chain(unused).chain(warnings.iter().map(|warning| code(warning)))),
    ]
    .join("\n\n")
}

fn section(title: &str, lines: impl IntoIterator<Item = String>) -> String {
    let lines: String = lines.into_iter().map(|line| format!("\n- {line}")).collect();
    format!("**{title}**{}", if lines.is_empty() { "\nNone." } else { &lines })
}

fn label(saved: &SavedConversation) -> String {
    format!("`{:.8}` {}", saved.id, code(&saved.title))
}

fn broken(error: anyhow::Error) -> String {
    format!("broken, {}", code(&format!("{error:#}")))
}
