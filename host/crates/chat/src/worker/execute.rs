//! The commands that change something.

use anyhow::{Result, anyhow, bail, ensure};
use copilotd_config::chat::PermissionMode;
use copilotd_core::text::{fenced, same_name};

use super::RoomWorker;
use super::command::{ChatCommand, EFFORTS, on_or_off};
use crate::agent::{AgentContext, models};
use crate::bot::ReceivedMessage;
use crate::records::{ALL_CHANNELS, AgentMode, ChannelRecord, SavedConversation};
use crate::util::code;
use crate::{config_changes, sessions};

const MAX_EARLIER: usize = 10;
const YOLO_IS_ON: &str = "Yolo is on: from now on I ask here only about a line that I cannot read. \
                          The built-in denies and hooks still hold.";

impl RoomWorker {
    /// Returns the reply. An error is posted too, and an empty reply is not.
    pub async fn execute(&mut self, command: &ChatCommand<'_>, received: &ReceivedMessage) -> Result<String> {
        let (room, argument) = (self.room.clone(), command.argument.trim_matches('`'));
        match command.name {
            "approve" | "deny" | "always" => room.prompts.choose(command.choice()?, received).map(|()| String::new()),
            "stop" if self.turn.is_none() => Ok("I am not working on anything.".into()),
            "stop" => {
                self.close().await;
                Ok("Stopped.".into())
            }
            "new" if !argument.is_empty() => bail!(command.usage()),
            "new" => self.change_conversation(None).await,
            "resume" if !argument.is_empty() => self.resume(argument).await,
            "model" if !argument.is_empty() => self.choose_model(argument).await,
            "agent" if !argument.is_empty() => self.choose_persona(argument).await,
            "reasoning" if !argument.is_empty() => {
                let effort = EFFORTS.into_iter().find(|effort| command.is(effort)).map(String::from);
                ensure!(effort.is_some() || command.is("default"), "The efforts are {}.", EFFORTS.join(", "));
                room.update_record(|record| record.preferences.reasoning_effort = effort).await;
                Ok(format!("The reasoning effort is {} from the next message on.", argument.to_lowercase()))
            }
            "verbose" => {
                let is_on = command.switch(room.is_verbose())?;
                room.update_record(|record| record.preferences.verbose = Some(is_on)).await;
                Ok(format!("Verbose mode is {}.", on_or_off(is_on)))
            }
            "yolo" => {
                let is_on = command.switch(room.is_yolo())?;
                let mode = if is_on { PermissionMode::Autopilot } else { PermissionMode::Interactive };
                room.update_record(|record| record.preferences.permission_mode = Some(mode)).await;
                tracing::info!("{} switched yolo {}", code(&received.message.user_id), on_or_off(is_on));
                Ok(if is_on { YOLO_IS_ON } else { "Yolo is off." }.into())
            }
            "plan" if command.is("show") || command.is("view") => self.plan().await,
            "plan" | "autopilot" => {
                let (mode, name) = match command.name {
                    "plan" => (AgentMode::Plan, "Plan mode"),
                    _ => (AgentMode::Autopilot, "Autopilot"),
                };
                let current = room.record().mode;
                let is_on = command.switch(current == mode)?;
                let when_off = if current == mode { AgentMode::Interactive } else { current };
                let wanted = if is_on { mode } else { when_off };
                if let Some(conversation) = &mut self.conversation {
                    conversation.set_mode(wanted).await?;
                }
                room.update_record(|record| record.mode = wanted).await;
                Ok(format!("{name} is {}.", on_or_off(is_on)))
            }
            "rules" if !argument.is_empty() && !command.is("list") => self.forget_rules(command).await,
            "reload" if command.is("config") => self.reload_config().await,
            "reload" if !["", "mcp", "skills"].iter().any(|part| command.is(part)) => bail!(command.usage()),
            "reload" if self.turn.is_some() => {
                bail!("I am in the middle of something. Wait, or write `!stop` first.")
            }
            "reload" => {
                self.close().await;
                Ok("Instructions, skills and MCP servers are read again at the next message.".into())
            }
            "schedule" => {
                let mut words = command.argument.split_whitespace().map(|word| word.trim_matches('`'));
                let action = serde_json::from_value(words.next().unwrap_or("list").to_lowercase().into());
                let action = action.map_err(|_| {
                    anyhow!("{} For a new task, tell me in words what to do and when.", command.usage())
                })?;
                room.manage_tasks(action, words.next().unwrap_or_default(), &received.message.user_id).await
            }
            "reset" if !room.chat.is_admin(&room.bot) => bail!("Only an admin bot can reset a session."),
            "reset" if argument.is_empty() => bail!(command.usage()),
            "reset" => sessions::reset(&room.chat, argument).await,
            name => self.inspect(name).await,
        }
    }

    async fn change_conversation(&mut self, to: Option<SavedConversation>) -> Result<String> {
        self.close().await;
        (self.token_usage, self.fallback) = (None, None);
        let back_at = to.as_ref().map(|saved| format!("We are back at {}.", code(&saved.title)));
        let switch = |record: &mut ChannelRecord| {
            record.earlier.retain(|saved| Some(saved) != to.as_ref());
            record.earlier.splice(..0, std::mem::replace(&mut record.conversation, to));
            record.earlier.truncate(MAX_EARLIER);
        };
        self.room.update_record(switch).await;
        Ok(back_at.unwrap_or("This is a new conversation.".into()))
    }

    async fn resume(&mut self, start: &str) -> Result<String> {
        let mut found = self.room.record().earlier;
        found.retain(|saved| saved.id.starts_with(start));
        ensure!(found.len() == 1, "{} is not the start of exactly one id. `!resume` lists them.", code(start));
        self.change_conversation(found.pop()).await
    }

    async fn choose_model(&mut self, typed: &str) -> Result<String> {
        let settings = self.room.chat.settings();
        let providers = &settings.config.chat.providers;
        let is_own = typed.split_once(':').is_some_and(|(name, id)| providers.contains_key(name) && !id.is_empty());
        let mut note = "";
        let model = match typed {
            _ if typed.eq_ignore_ascii_case("default") => None,
            _ if is_own => Some(typed.to_owned()),
            _ => {
                let of_copilot = models::of_copilot(&self.room.chat).await;
                let all = [of_copilot.as_deref().unwrap_or_default(), &models::of_providers(&settings)].concat();
                let part = typed.to_lowercase().replace(' ', "-");
                let like: Vec<&String> = all.iter().filter(|id| id.to_lowercase().contains(&part)).collect();
                Some(match (like.iter().find(|id| same_name(id, typed)), &like[..]) {
                    (Some(one), _) | (None, [one]) => (*one).clone(),
                    (None, []) if of_copilot.is_err() && !typed.contains(char::is_whitespace) => {
                        note = " I have no list to check that name against.";
                        typed.into()
                    }
                    (None, []) => bail!("No model is like {}. `!model` lists them.", code(typed)),
                    (None, several) => {
                        bail!("Which one? {}", Vec::from_iter(several.iter().map(|id| code(id))).join(", "))
                    }
                })
            }
        };
        self.fallback = None;
        self.room.update_record(|record| record.preferences.model = model).await;
        let chosen = self.model().map_or("Copilot's choice".into(), |model| code(&model));
        Ok(format!("The model is {chosen} from the next message on.{note}"))
    }

    async fn choose_persona(&mut self, typed: &str) -> Result<String> {
        let personas = AgentContext::for_room(&self.room).personas();
        let chosen = match personas.into_iter().find(|(name, _)| same_name(name, typed)) {
            Some((_, persona)) => Some(persona?.name),
            None if same_name(typed, "none") => Some(String::new()),
            None if same_name(typed, "default") => None,
            None => bail!("There is no persona {}. `!agent` lists them.", code(typed)),
        };
        self.room.update_record(|record| record.preferences.agent = chosen).await;
        let now = self.room.preferences().agent.filter(|name| !name.is_empty());
        Ok(format!("The persona is {} from the next message on.", now.map_or("none".into(), |name| code(&name))))
    }

    async fn forget_rules(&self, command: &ChatCommand<'_>) -> Result<String> {
        let (word, rule) = command.argument.split_once(' ').unwrap_or((command.argument, ""));
        ensure!(word.eq_ignore_ascii_case("clear"), command.usage());
        let rule = rule.trim().trim_matches('`');
        let forget = |record: &mut ChannelRecord| {
            record.rules.extract_if(.., |stored| rule.is_empty() || stored.rule.to_string() == rule).count()
        };
        let mut count = self.room.update_record(forget).await;
        if !rule.is_empty() && self.room.chat.is_admin(&self.room.bot) {
            count += self.room.chat.channel_records.update(ALL_CHANNELS, forget).await;
        }
        let hint = if count == 0 { " Write a rule as `!rules` lists it under Remembered." } else { "" };
        Ok(format!("Rules forgotten: {count}.{hint}"))
    }

    async fn reload_config(&self) -> Result<String> {
        let chat = &self.room.chat;
        if let Err(error) = chat.host.reload().await {
            bail!("The config has a mistake, so the old one stays in force:\n{}", fenced(&format!("{error:#}")));
        }
        chat.bots.iter().for_each(|bot| bot.unknown_handles.lock().clear());
        let now = chat.settings();
        let before = std::mem::replace(&mut *chat.last_reported.lock(), now.clone());
        Ok(config_changes::report(&chat.started_with.config, &before.config, &now.config))
    }
}
