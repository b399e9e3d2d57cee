//! What `doctor` and `init` find out about the chat.

use std::time::Duration;

use copilotd_chat::{Bot, hooks, listed_users};
use copilotd_config::{Config, Home};
use copilotd_core::ports::chat::{self, Event, User};

use super::Diagnostics;
use crate::daemon::chat as chat_wiring;
use crate::daemon::checks::require_copilot;
use crate::daemon::instance::is_running;
use crate::daemon::wiring::catalogue;
use crate::{Context, Failure, Result, clock};

const SIGN_IN_TIMEOUT: Duration = Duration::from_secs(20);

impl Diagnostics {
    pub async fn check_chat(&mut self, home: &Home, config: &Config) -> Result {
        let bots = chat_wiring::bots(home, config, &mut catalogue(home)?).await?;
        bots.broken.iter().for_each(|(bot, why)| self.fail(&format!("bot {bot}"), why));
        let mut working: Vec<Bot> = Vec::new();
        for bot in bots.ready {
            // Slack shares a bot's events among its sockets, so a second socket would take some from the daemon.
            let signed_in = tokio::time::timeout(SIGN_IN_TIMEOUT, sign_in(&bot, !is_running(home))).await;
            let signed_in = match signed_in {
                Err(_) => Err(Failure::new("the server does not answer").hint("check its address")),
                Ok(Err(chat::Error::Refused(why))) => {
                    Err(why).or_hint("`url` is the server's own address, without a team or channel")
                }
                Ok(me) => me.map_err(Failure::new),
            };
            let about = format!("bot {}", bot.key());
            let Some(me) = self.require(&about, signed_in) else { continue };
            self.pass(&about, format!("acts as {}", me.name));
            if working.iter().all(|known| known.platform != bot.platform) {
                self.check_users(&bot, config).await;
            }
            self.check_channels(&bot, &me, config).await;
            working.push(bot);
        }
        let (_, missing_secrets) = chat_wiring::settings(home, config).await;
        missing_secrets.iter().for_each(|missing| self.fail("providers", missing));
        let hooks = hooks::TYPES.iter().map(|of_type| hooks::find(of_type, None).map(|found| found.len()));
        self.check("hooks", hooks.sum::<std::result::Result<usize, _>>());
        hooks::warnings(None).into_iter().for_each(|warning| self.warn("hooks", warning));
        // With a provider, Copilot may need no login.
        self.check("copilot", require_copilot(config.chat.providers.is_empty() && !working.is_empty()).await);
        Ok(())
    }

    async fn check_users(&mut self, bot: &Bot, config: &Config) {
        for entry in listed_users(config, &bot.platform) {
            let found = match bot.api.find_user(&entry).await {
                Ok(Some(user)) => Ok(format!("{}, {}", user.name, user.id)),
                Ok(None) => Err("there is no such user").or_hint("use a handle or an id, not a display name"),
                Err(error) => Err(Failure::new(error)),
            };
            self.check(&format!("user {entry}"), found);
        }
    }

    async fn check_channels(&mut self, bot: &Bot, me: &User, config: &Config) {
        let is_its = |platform: &str, name: &str| platform == bot.platform && name == bot.name;
        let served = config.chat.channels.iter().filter(|channel| is_its(&channel.platform, &channel.bot));
        let served = served.map(|channel| (&channel.id, channel.working_directory.as_ref()));
        let notified = config.all_rules().filter_map(|(_, _, rule)| rule.notify.as_ref());
        let notified = notified.filter(|notify| is_its(&notify.platform, &notify.bot));
        for (id, folder) in served.chain(notified.map(|notify| (&notify.channel, None))) {
            let found = match (bot.api.missed(me, id, clock::now(), &[]).await, folder) {
                (Err(error), _) => Err(error).or_hint(format!("use the channel's id, and add {} to it", me.name)),
                (_, Some(folder)) if !folder.is_dir() => {
                    Err(Failure::new(format!("{} does not exist", folder.display()))
                        .hint("make it, or correct `workingDirectory`"))
                }
                _ => Ok(format!("{} can read it", me.name)),
            };
            self.check(&format!("channel {id}"), found);
        }
    }
}

async fn sign_in(bot: &Bot, opens_socket: bool) -> chat::Result<User> {
    let me = bot.api.identify().await?;
    if opens_socket {
        let mut socket = bot.api.connect(&me).await?;
        while !socket.next().await?.contains(&Event::Ready) {}
    }
    Ok(me)
}
