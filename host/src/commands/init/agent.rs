//! Which agent the default rules get: the one that they have, or else one that is installed.

use std::path::Path;

use copilotd_config::{COPILOT, Config, ConfigDraft};
use copilotd_core::AgentKind;
use copilotd_service::{Context, Result};
use serde_json::json;

use super::questions::Questions;
use super::rules::{NAMES, existing};

#[derive(clap::Args)]
pub struct AgentFlags {
    /// copilot, claude, codex, opencode, gemini or an agent in the config. Default: the first of them that is installed
    #[arg(long, value_name = "NAME", conflicts_with = "chat")]
    agent: Option<String>,
    /// The command line of an agent of your own, which gets its prompt on standard input
    #[arg(long, value_name = "COMMAND", conflicts_with = "chat")]
    agent_command: Option<String>,
}

pub struct AgentChoice {
    pub name: String,
    /// Set for an agent that is to be added to the config.
    command: Option<Vec<String>>,
    /// False if the default rules keep the agents that they have.
    pub is_new: bool,
}

impl AgentFlags {
    pub fn choose(self, config: &Config, questions: Questions) -> Result<AgentChoice> {
        let current =
            NAMES.into_iter().find_map(|(kind, _)| existing(config, kind)).map(|(_, rule)| rule.agent.clone());
        let (policy, is_new) = (config.policy(), self.agent.is_some() || self.agent_command.is_some());
        let presets = AgentKind::presets();
        let names = presets.iter().map(AgentKind::program).chain(config.agents.keys().map(String::as_str));
        let installed = names.filter(|name| which::which(policy.agents[*name].program()).is_ok());
        let installed: Vec<(&str, &str)> = installed.map(|name| (name, name)).collect();
        let line = match self.agent_command {
            None if self.agent.is_none() && current.is_none() && installed.is_empty() && questions.are_asked => {
                let question = "No agent that copilotd knows is installed. The command of your own agent";
                Some(questions.text(None, question, "")?).filter(|line| !line.is_empty())
            }
            flag => flag,
        };
        let command = line.as_deref().map(words_of).transpose()?;
        let of_command = command.as_ref().and_then(|words| Path::new(&words[0]).file_stem()?.to_str().map(own_name));
        let name = match (self.agent.or(of_command).or(current), &installed[..]) {
            (Some(name), _) => name.trim().into(),
            (None, []) => COPILOT.into(),
            (None, [(only, _)]) => (*only).into(),
            (None, [(first, _), ..]) => questions.one_of(None, "Agent", &installed, first)?.into(),
        };
        Ok(AgentChoice { name, command, is_new })
    }
}

impl AgentChoice {
    pub fn write(&self, draft: &ConfigDraft) -> Result {
        Ok(self.command.iter().try_for_each(|words| draft.set(&["agents", &self.name, "command"], json!(words)))?)
    }
}

/// A preset's name would have the command take that preset's place in every rule.
fn own_name(program: &str) -> String {
    let is_preset = AgentKind::presets().iter().any(|preset| preset.program() == program);
    format!("{}{}", if is_preset { "own-" } else { "" }, program.trim_start_matches(['_', '$']))
}

/// On the command line a relative path starts at the current folder, but in the config at the home folder.
fn words_of(line: &str) -> Result<Vec<String>> {
    let words = shlex::split(line).filter(|words| !words.is_empty());
    let mut words =
        words.ok_or(format!("`{line}` is no command line")).or_hint("name a program, and close each quote")?;
    if words[0].contains('/') && !words[0].starts_with('~') {
        words[0] = std::path::absolute(&words[0]).context(&words[0])?.display().to_string();
    }
    Ok(words)
}
