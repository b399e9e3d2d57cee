//! The commands that change something.

use copilotd_config::chat::PermissionMode;
use copilotd_core::text::{fenced, same_name};

use super::Command;
use super::host::Host;
use crate::agent::models;
use crate::dispatch::Arrival;
use crate::records::{EVERYWHERE, Memory, Mode, Talk};
use crate::{changes, code, lock, sessions, workspace};

const MOST_EARLIER: usize = 10;
pub const EFFORTS: [&str; 6] = ["none", "low", "medium", "high", "xhigh", "max"];

/// Both are posted. An empty one is not.
pub type Reply = Result<String, String>;

impl Host {
    pub async fn obey(&mut self, command: &Command<'_>, arrival: &Arrival) -> Reply {
        let (room, argument) = (self.room.clone(), command.argument.trim_matches('`'));
        match command.name {
            "approve" | "deny" | "always" => {
                Ok(room.prompts.choose(command.choice()?, arrival).map(|()| String::new())?)
            }
            "stop" => Ok(if self.stop().await { "Stopped." } else { "I am not working on anything." }.into()),
            "new" if !argument.is_empty() => Err(command.usage()),
            "new" => self.change_conversation(None).await,
            "resume" if !argument.is_empty() => self.resume(argument).await,
            "model" if !argument.is_empty() => self.choose_model(argument).await,
            "agent" if !argument.is_empty() => self.choose_persona(argument).await,
            "reasoning" if !argument.is_empty() => {
                let effort = EFFORTS.into_iter().find(|effort| command.is(effort)).map(String::from);
                if effort.is_none() && !command.is("default") {
                    return Err(format!("The efforts are {}.", EFFORTS.join(", ")));
                }
                room.remember(|memory| memory.preferences.reasoning_effort = effort).await;
                Ok(format!("The reasoning effort is {} from the next message on.", argument.to_lowercase()))
            }
            "verbose" => {
                let is_on = command.switch(room.is_verbose())?;
                room.remember(|memory| memory.preferences.verbose = Some(is_on)).await;
                Ok(format!("Verbose mode is {}.", on_or_off(is_on)))
            }
            "yolo" => {
                let is_on = command.switch(room.is_yolo())?;
                let mode = if is_on { PermissionMode::Autopilot } else { PermissionMode::Interactive };
                room.remember(|memory| memory.preferences.permission_mode = Some(mode)).await;
                tracing::info!("{}: {} switched yolo {}", room.key(), code(&arrival.message.user_id), on_or_off(is_on));
                Ok(if is_on {
                    "Yolo is on: from now on I ask here only about a line that I cannot read. The built-in denies and hooks still hold."
                } else {
                    "Yolo is off."
                }
                .into())
            }
            "plan" if command.is("show") || command.is("view") => self.plan().await,
            "plan" | "autopilot" => {
                let (mode, name) =
                    if command.name == "plan" { (Mode::Plan, "Plan mode") } else { (Mode::Autopilot, "Autopilot") };
                let current = room.memory().mode;
                let is_on = command.switch(current == mode)?;
                let wanted = if is_on {
                    mode
                } else if current == mode {
                    Mode::Interactive
                } else {
                    current
                };
                self.enter(wanted).await?;
                room.remember(|memory| memory.mode = wanted).await;
                Ok(format!("{name} is {}.", on_or_off(is_on)))
            }
            "rules" if !argument.is_empty() && !command.is("list") => self.forget_rules(command).await,
            "reload" if command.is("config") => self.reload_config().await,
            "reload" if !["", "mcp", "skills"].iter().any(|part| command.is(part)) => Err(command.usage()),
            "reload" if self.turn.is_some() => {
                Err("I am in the middle of something. Wait, or write `!stop` first.".into())
            }
            "reload" => {
                self.close().await;
                Ok("Instructions, skills and MCP servers are read again at the next message.".into())
            }
            "reset" if !room.hub.is_admin(&room.bot) => Err("Only an admin bot can reset a session.".into()),
            "reset" if argument.is_empty() => Err(command.usage()),
            "reset" => sessions::reset(&room.hub, argument).await,
            name => self.inspect(name).await,
        }
    }

    async fn change_conversation(&mut self, to: Option<Talk>) -> Reply {
        self.close().await;
        (self.context, self.fallback) = (None, None);
        let reply = to
            .as_ref()
            .map_or("This is a new conversation.".into(), |talk| format!("We are back at {}.", code(&talk.title)));
        self.room
            .remember(|memory| {
                memory.earlier.retain(|talk| Some(talk) != to.as_ref());
                memory.earlier.splice(..0, std::mem::replace(&mut memory.conversation, to));
                memory.earlier.truncate(MOST_EARLIER);
            })
            .await;
        Ok(reply)
    }

    async fn resume(&mut self, start: &str) -> Reply {
        let found: Vec<Talk> =
            self.room.memory().earlier.into_iter().filter(|talk| talk.id.starts_with(start)).collect();
        match <[Talk; 1]>::try_from(found) {
            Ok([only]) => self.change_conversation(Some(only)).await,
            Err(_) => Err(format!("{} is not the start of exactly one id. `!resume` lists them.", code(start))),
        }
    }

    async fn choose_model(&mut self, typed: &str) -> Reply {
        let settings = self.room.hub.settings();
        let is_own = typed
            .split_once(':')
            .is_some_and(|(provider, id)| settings.config.chat.providers.contains_key(provider) && !id.is_empty());
        let mut note = "";
        let model = match typed {
            _ if typed.eq_ignore_ascii_case("default") => None,
            _ if is_own => Some(typed.to_owned()),
            _ => {
                let of_copilot = models::of_copilot(&self.room.hub).await;
                let all = [of_copilot.clone().unwrap_or_default(), models::of_providers(&settings)].concat();
                let like: Vec<&String> = all
                    .iter()
                    .filter(|id| id.to_lowercase().contains(&typed.to_lowercase().replace(' ', "-")))
                    .collect();
                Some(match (like.iter().find(|id| same_name(id, typed)), &like[..]) {
                    (Some(one), _) | (None, [one]) => (*one).clone(),
                    (None, []) if of_copilot.is_err() && !typed.contains(char::is_whitespace) => {
                        note = " I have no list to check that name against.";
                        typed.into()
                    }
                    (None, []) => return Err(format!("No model is like {}. `!model` lists them.", code(typed))),
                    (None, several) => {
                        return Err(format!(
                            "Which one? {}",
                            several.iter().map(|id| code(id)).collect::<Vec<_>>().join(", ")
                        ));
                    }
                })
            }
        };
        self.fallback = None;
        self.room.remember(|memory| memory.preferences.model = model).await;
        Ok(format!(
            "The model is {} from the next message on.{note}",
            self.model().map_or("Copilot's choice".into(), |model| code(&model))
        ))
    }

    async fn choose_persona(&mut self, typed: &str) -> Reply {
        let seat = self.room.seat();
        let personas = workspace::personas(&seat.hub.workspace(&seat.bot), &seat.folder);
        let chosen = match personas.into_iter().find(|(name, _)| same_name(name, typed)) {
            Some((_, persona)) => Some(persona?.name),
            None if same_name(typed, "none") => Some(String::new()),
            None if same_name(typed, "default") => None,
            None => return Err(format!("There is no persona {}. `!agent` lists them.", code(typed))),
        };
        self.room.remember(|memory| memory.preferences.agent = chosen).await;
        let now = self.room.preferences().agent.filter(|name| !name.is_empty());
        Ok(format!("The persona is {} from the next message on.", now.map_or("none".into(), |name| code(&name))))
    }

    async fn forget_rules(&self, command: &Command<'_>) -> Reply {
        let (word, rule) = command.argument.split_once(' ').unwrap_or((command.argument, ""));
        if !word.eq_ignore_ascii_case("clear") {
            return Err(command.usage());
        }
        let rule = rule.trim().trim_matches('`');
        let forget = |memory: &mut Memory| {
            memory.rules.extract_if(.., |stored| rule.is_empty() || stored.rule.to_string() == rule).count()
        };
        let mut count = self.room.remember(forget).await;
        if !rule.is_empty() && self.room.hub.is_admin(&self.room.bot) {
            count += self.room.hub.memories.update(EVERYWHERE, forget).await;
        }
        Ok(format!(
            "Rules forgotten: {count}.{}",
            if count == 0 { " Write a rule as `!rules` lists it under Remembered." } else { "" }
        ))
    }

    async fn reload_config(&self) -> Reply {
        let hub = &self.room.hub;
        hub.host
            .reload()
            .await
            .map_err(|why| format!("The config has a mistake, so the old one stays in force:\n{}", fenced(&why)))?;
        hub.bots.iter().for_each(|bot| lock(&bot.unknown_handles).clear());
        let now = hub.settings();
        let before = std::mem::replace(&mut *lock(&hub.last_reported), now.clone());
        Ok(changes::report(&hub.started_with.config, &before.config, &now.config))
    }
}

pub fn on_or_off(is_on: bool) -> &'static str {
    if is_on { "on" } else { "off" }
}
