//! The tool `ask_agent`: one bot asks another, in a conversation that lasts for that one answer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use copilotd_config::chat::{ChatPreferences, InterAgentConfig};
use copilotd_core::text::same_name;
use copilotd_permissions::{AllowOrDeny, DelegationGrant, Requester};
use copilotd_store::AgentCall;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::oneshot;

use crate::agent::{
    AgentContext, AgentEvent, Audience, ConversationOptions, CopilotConversation, Delegation, Tool, ToolCall,
};
use crate::bot::Bot;
use crate::records::channel_key;
use crate::util::{new_id, now, ok_or_log, spawn};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct AskAgentArgs {
    // `toolset` describes `target` and `timeout`, from the config.
    target: String,
    /// The question or request. The bot knows nothing of this conversation
    message: String,
    /// One of that bot's personas
    agent: Option<String>,
    timeout: Option<f64>,
    /// Let it do whatever you may do without asking
    autopilot: Option<bool>,
    /// Tools that it must not use, such as bash
    deny_tools: Option<Vec<String>>,
    /// Tools that it may use as far as you may
    grant_tools: Option<Vec<String>>,
}

/// `ask_agent`, if the config enables it. An asked bot gets no other tool from the chat.
pub fn toolset(context: &AgentContext) -> Vec<Tool> {
    let (inter_agent, caller) = (&context.chat.settings().config.chat.inter_agent, &context.bot.name);
    let bots = context.chat.bots.iter().map(|bot| bot.name.as_str());
    let targets: Vec<_> = bots.filter(|name| name != caller && may_call(inter_agent, caller, name)).collect();
    let tool = Tool::new("ask_agent", "Asks another bot, and returns its answer.", ask_and_audit)
        .describe("target", format!("The bot's name. You may ask: {}", targets.join(", ")))
        .describe("timeout", format!("Seconds, at most {}", inter_agent.max_timeout));
    Vec::from_iter(inter_agent.enabled.then_some(tool))
}

fn may_call(inter_agent: &InterAgentConfig, caller: &str, target: &str) -> bool {
    let entry = |bot: &str| inter_agent.allow.iter().find(|(name, _)| same_name(name, bot)).map(|(_, calls)| calls);
    let has = |list: &[String], bot: &str| list.iter().any(|name| name == "*" || same_name(name, bot));
    entry(caller).is_some_and(|calls| has(&calls.can_call, target))
        && entry(target).is_some_and(|calls| has(&calls.can_be_called_by, caller))
}

/// Asks in a task of its own, so that the conversation is closed and audited even if the caller is stopped.
async fn ask_and_audit(ToolCall { context, .. }: ToolCall, question: AskAgentArgs) -> Result<String> {
    let (mut result, answer) = oneshot::channel();
    spawn(async move {
        let began = Instant::now();
        let (mut chain, chain_id) = match &context.audience {
            Audience::Bot(delegation) => (delegation.callers.clone(), delegation.chain_id.clone()),
            Audience::Room(_) => (Vec::new(), new_id()),
        };
        chain.push(context.bot.name.clone());
        let outcome = ask(&context, &question, &chain, &chain_id, result.closed()).await;
        let response = outcome.as_ref().map_or_else(|error| format!("{error:#}"), String::clone);
        let [message, response] = [&question.message, &response].map(|text| context.chat.without_secrets(text));
        let call = AgentCall {
            chain_id: &chain_id,
            depth: chain.len(),
            caller: &context.bot.name,
            target: &question.target,
            persona: question.agent.as_deref(),
            message: &message,
            outcome: if outcome.is_ok() { Ok(&response) } else { Err(&response) },
            duration: began.elapsed(),
        };
        ok_or_log(context.chat.store.record_agent_call(call, now()).await);
        let _ = result.send(outcome);
    });
    answer.await.ok().context("the call was lost")?
}

fn target_of(context: &AgentContext, inter_agent: &InterAgentConfig, name: &str, chain: &[String]) -> Result<Arc<Bot>> {
    let mut served = context.chat.bots.iter().filter(|bot| context.chat.config_of(bot).is_some());
    let target = served.find(|bot| same_name(&bot.name, name.trim_start_matches('@')));
    let target = target.with_context(|| format!("no bot `{name}` is connected; a new one needs a restart"))?;
    let (from, to, max_depth) = (&context.bot.name, &target.name, inter_agent.max_depth as usize);
    ensure!(!chain.contains(to), "that would be a cycle: {} → {to}", chain.join(" → "));
    ensure!(chain.len() <= max_depth, "a chain may have {max_depth} calls, by `interAgent.maxDepth`");
    ensure!(may_call(inter_agent, from, to), "`interAgent.allow` does not let {from} ask {to}");
    Ok(target.clone())
}

async fn ask(
    context: &AgentContext,
    question: &AskAgentArgs,
    chain: &[String],
    chain_id: &str,
    abandoned: impl Future,
) -> Result<String> {
    let (chat, settings) = (&context.chat, context.chat.settings());
    let inter_agent = &settings.config.chat.inter_agent;
    let bot = target_of(context, inter_agent, &question.target, chain)?;
    chat.require_budget().await?;
    let (folder, channels) = (chat.workspace(&bot), chat.channels_of(&bot));
    let (mut projects, mut listed) = (Vec::new(), String::new());
    for channel in &channels {
        let Some(project) = &channel.working_directory else { continue };
        listed += &format!("\n- {}: {}", channel.name.as_ref().unwrap_or(&channel.id), project.display());
        projects.push(project.clone());
    }
    let mut target = chat.policy_of(&bot, &folder, false);
    target.config.allow_paths.extend(projects.clone());
    let records = channels.iter().map(|channel| chat.channel_records.get(&channel_key(&channel.platform, &channel.id)));
    target.remembered.extend(records.flat_map(|record| record.rules).filter(|rule| rule.answer == AllowOrDeny::Deny));
    let grant = DelegationGrant {
        autopilot: question.autopilot.unwrap_or(false),
        deny_tools: question.deny_tools.clone().unwrap_or_default(),
        grant_tools: question.grant_tools.clone().unwrap_or_default(),
    };
    let requester = Requester::Delegated { target, caller: Box::new(context.requester()), grant };
    let (callers, chain_id) = (chain.into(), chain_id.into());
    let delegation = Arc::new(Delegation { requester, projects, callers, chain_id, denials: Default::default() });

    let briefing = format!(
        "You are the bot {}. The bot {} asks you one thing, and your last message is its answer. No person is there to \
         answer questions or approve anything.\n\nYour folders:\n- your workspace: {}{listed}",
        bot.name,
        context.bot.name,
        folder.display()
    );
    let agent =
        question.agent.clone().filter(|name| !name.is_empty()).or(chat.config_of(&bot).and_then(|bot| bot.agent));
    let preferences =
        ChatPreferences { agent, ..ChatPreferences::default() }.or(&settings.config.chat.defaults.preferences);
    let asked = AgentContext { chat: chat.clone(), bot, folder, audience: Audience::Bot(delegation.clone()) };
    let options = ConversationOptions::of(&asked, toolset, &preferences, &briefing)?;
    let mut conversation = CopilotConversation::open(asked, toolset, options, None).await?;

    let seconds = question.timeout.filter(|seconds| *seconds > 0.0).unwrap_or(inter_agent.default_timeout.into());
    let seconds = seconds.min(inter_agent.max_timeout.into());
    let answer = tokio::select! {
        answer = answer_to(&mut conversation, &question.message) => answer,
        () = tokio::time::sleep(Duration::from_secs_f64(seconds)) => Err(anyhow!("it gave no answer within {seconds} s")),
        _ = abandoned => Err(anyhow!("the caller was stopped")),
    };
    conversation.close().await;
    let _ = conversation.call("delete", json!({})).await;
    let denials = delegation.denials.lock().join("\n- ");
    if denials.is_empty() {
        return answer;
    }
    let answer = answer.unwrap_or_else(|error| format!("{error:#}"));
    bail!("it was not permitted to do this:\n- {denials}\n\nIts answer: {answer}")
}

async fn answer_to(conversation: &mut CopilotConversation, message: &str) -> Result<String> {
    conversation.call("send", json!({ "prompt": message })).await?;
    let mut answer = Err(anyhow!("it said nothing"));
    loop {
        match conversation.events.recv().await.context("the Copilot process has ended")? {
            AgentEvent::TextComplete { text, .. } if !text.trim().is_empty() => answer = Ok(text),
            AgentEvent::Failed { message, .. } => answer = Err(anyhow!(message)),
            AgentEvent::Idle => return answer,
            _ => {}
        }
    }
}
