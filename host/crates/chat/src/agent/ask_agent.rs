//! One bot asks another, in a conversation that lasts for that one answer.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use copilotd_config::chat::{InterAgent, Preferences};
use copilotd_core::text::same_name;
use copilotd_permissions::{Answer, Authority, Grant};
use copilotd_store::AgentCall;
use futures_util::future::BoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::seat::Errand;
use super::tools::define;
use super::{Conversation, Happening, Recipe, Role, Seat};
use crate::{Bot, lock, logged, new_id, now};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    target: String,
    message: String,
    agent: Option<String>,
    timeout: Option<f64>,
    autopilot: Option<bool>,
    deny_tools: Option<Vec<String>>,
    grant_tools: Option<Vec<String>>,
}

pub fn definition(seat: &Seat) -> Option<Value> {
    let terms = &seat.hub.settings().config.chat.inter_agent;
    let targets = seat
        .hub
        .bots
        .iter()
        .map(|bot| bot.name.as_str())
        .filter(|name| *name != seat.bot.name && may_call(terms, &seat.bot.name, name));
    let parameters = [
        ["target", "string", &format!("The bot's name. You may ask: {}", targets.collect::<Vec<_>>().join(", "))],
        ["message", "string", "The question or request. The bot knows nothing of this conversation"],
        ["agent?", "string", "One of that bot's personas"],
        ["timeout?", "number", &format!("Seconds, at most {}", terms.max_timeout)],
        ["autopilot?", "boolean", "Let it do whatever you may do without asking"],
        ["denyTools?", "list", "Tools that it must not use, such as bash"],
        ["grantTools?", "list", "Tools that it may use as far as you may"],
    ];
    terms.enabled.then(|| define("ask_agent", "Asks another bot, and returns its answer.", &parameters))
}

fn may_call(terms: &InterAgent, caller: &str, target: &str) -> bool {
    let entry = |bot: &str| terms.allow.iter().find(|(name, _)| same_name(name, bot)).map(|(_, calls)| calls);
    let has = |list: &[String], bot: &str| list.iter().any(|name| name == "*" || same_name(name, bot));
    entry(caller).is_some_and(|calls| has(&calls.can_call, target))
        && entry(target).is_some_and(|calls| has(&calls.can_be_called_by, caller))
}

/// In a task of its own, so that a caller that is stopped still has it torn down and audited.
pub fn call(seat: &Seat, question: Question) -> BoxFuture<'static, Result<String, String>> {
    let (mut result, answer) = oneshot::channel();
    let seat = seat.clone();
    tokio::spawn(async move {
        let began = Instant::now();
        let (mut chain, chain_id) = match &seat.role {
            Role::Asked(errand) => (errand.callers.clone(), errand.chain_id.clone()),
            Role::InRoom(_) => (Vec::new(), new_id()),
        };
        chain.push(seat.bot.name.clone());
        let outcome = ask(&seat, &question, &chain, &chain_id, result.closed()).await;
        let [message, response] =
            [&question.message, outcome.as_ref().unwrap_or_else(|why| why)].map(|text| seat.hub.without_secrets(text));
        let call = AgentCall {
            chain_id: &chain_id,
            depth: chain.len(),
            caller: &seat.bot.name,
            target: &question.target,
            persona: question.agent.as_deref(),
            message: &message,
            outcome: if outcome.is_ok() { Ok(&response) } else { Err(&response) },
            duration: began.elapsed(),
        };
        logged(seat.hub.store.record_agent_call(call, now()).await);
        let _ = result.send(outcome);
    });
    Box::pin(async { answer.await.map_err(|_| "the call was lost")? })
}

fn target_of(seat: &Seat, terms: &InterAgent, name: &str, chain: &[String]) -> Result<Arc<Bot>, String> {
    let mut served = seat.hub.bots.iter().filter(|bot| seat.hub.config_of(bot).is_some());
    let target = served
        .find(|bot| same_name(&bot.name, name.trim_start_matches('@')))
        .ok_or_else(|| format!("no bot `{name}` is connected; a new one needs a restart"))?;
    if chain.contains(&target.name) {
        return Err(format!("that would be a cycle: {} → {}", chain.join(" → "), target.name));
    }
    if chain.len() > terms.max_depth as usize {
        return Err(format!("a chain may have {} calls, by `interAgent.maxDepth`", terms.max_depth));
    }
    if !may_call(terms, &seat.bot.name, &target.name) {
        return Err(format!("`interAgent.allow` does not let {} ask {}", seat.bot.name, target.name));
    }
    Ok(target.clone())
}

async fn ask(
    seat: &Seat,
    question: &Question,
    chain: &[String],
    chain_id: &str,
    abandoned: impl Future,
) -> Result<String, String> {
    let (hub, settings) = (&seat.hub, seat.hub.settings());
    let terms = &settings.config.chat.inter_agent;
    let bot = target_of(seat, terms, &question.target, chain)?;
    let (folder, channels) = (hub.workspace(&bot), hub.channels_of(&bot));
    let projects: Vec<_> = channels
        .iter()
        .filter_map(|channel| Some((channel.name.as_ref().unwrap_or(&channel.id), channel.working_directory.as_ref()?)))
        .collect();
    let mut target = hub.standing_of(&bot, &folder, false);
    target.config.allow_paths.extend(projects.iter().map(|(_, folder)| folder.to_path_buf()));
    let of_channels = channels
        .iter()
        .flat_map(|channel| hub.memories.get(&crate::records::channel_key(&channel.platform, &channel.id)).rules);
    target.remembered.extend(of_channels.filter(|rule| rule.answer == Answer::Deny));
    let grant = Grant {
        autopilot: question.autopilot.unwrap_or(false),
        deny_tools: question.deny_tools.clone().unwrap_or_default(),
        grant_tools: question.grant_tools.clone().unwrap_or_default(),
    };
    let authority = Authority::Delegated { target, caller: Box::new(seat.authority()), grant };
    let errand = Arc::new(Errand {
        authority,
        projects: projects.iter().map(|(_, folder)| folder.to_path_buf()).collect(),
        callers: chain.into(),
        chain_id: chain_id.into(),
        blocked: Mutex::default(),
    });

    let map: String = projects.iter().map(|(name, folder)| format!("\n- {name}: {}", folder.display())).collect();
    let briefing = format!(
        "You are the bot {}. The bot {} asks you one thing, and your last message is its answer. No person is there to \
         answer questions or approve anything.\n\nYour folders:\n- your workspace: {}{map}",
        bot.name,
        seat.bot.name,
        folder.display()
    );
    let agent =
        question.agent.clone().filter(|name| !name.is_empty()).or(hub.config_of(&bot).and_then(|bot| bot.agent));
    let preferences = Preferences { agent, ..Preferences::default() }.or(&settings.config.chat.defaults.preferences);
    let asked = Seat { hub: hub.clone(), bot, folder, role: Role::Asked(errand.clone()) };
    let recipe = Recipe::new(&asked, &preferences, &[], &briefing)?;
    let (mut conversation, _) = Conversation::open(asked, recipe, new_id(), true).await?;

    let seconds = question
        .timeout
        .filter(|seconds| *seconds > 0.0)
        .unwrap_or(terms.default_timeout.into())
        .min(terms.max_timeout.into());
    let answer = tokio::select! {
        answer = answer_to(&mut conversation, &question.message) => answer,
        () = tokio::time::sleep(Duration::from_secs_f64(seconds)) => Err(format!("it gave no answer within {seconds} s")),
        _ = abandoned => Err("the caller was stopped".into()),
    };
    conversation.close().await;
    let _ = conversation.call("delete", json!({})).await;
    match &lock(&errand.blocked)[..] {
        [] => answer,
        blocked => Err(format!(
            "it was not permitted to do this:\n- {}\n\nIts answer: {}",
            blocked.join("\n- "),
            answer.unwrap_or_else(|why| why)
        )),
    }
}

async fn answer_to(conversation: &mut Conversation, message: &str) -> Result<String, String> {
    conversation.call("send", json!({ "prompt": message })).await?;
    let mut answer = Err("it said nothing".into());
    loop {
        match conversation.next().await.ok_or("the Copilot process has ended")? {
            Happening::Said { text, .. } if !text.trim().is_empty() => answer = Ok(text),
            Happening::Failed { message, .. } => answer = Err(message),
            Happening::Idle => return answer,
            _ => {}
        }
    }
}
