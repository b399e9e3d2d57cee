//! From the text of `config.json` to a [`Config`]. A file that cannot be read is an error, never the defaults.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs, io};

use jsonc_parser::{CollectOptions, parse_to_ast};
use serde_json::Map;

use crate::document::{Document, Fields, Node, Result, SYNTAX};
use crate::model::{COPILOT, GITHUB};
use crate::{
    AgentConfig, AuthorMode, Config, ConfigError, Home, PromptMode, RuleConfig, SCHEMA_VERSION, SourceConfig,
    resolve_path,
};

const TRUST_LEVELS: [&str; 6] =
    ["collaborators", "all", "issueAuthor", "assignees", "issueAuthorAndCollaborators", "matchDispatchRule"];

#[derive(Debug)]
pub struct Loaded {
    pub config: Config,
    pub warnings: Vec<String>,
}

/// No file gives the defaults.
pub fn load(home: &Home) -> Result<Loaded> {
    parse(read_text(home)?.as_deref().unwrap_or("{}"), home)
}

pub fn read_text(home: &Home) -> Result<Option<String>> {
    let path = home.config();
    match fs::read_to_string(&path) {
        Ok(text) => Ok(Some(text)),
        Err(error) if error.kind() == io::ErrorKind::NotFound && !path.is_symlink() => Ok(None),
        Err(error) => Err(ConfigError(format!("{} cannot be read: {error}", path.display()))),
    }
}

pub fn parse(text: &str, home: &Home) -> Result<Loaded> {
    let in_file = |message: String| format!("{}, {message}", home.config().display());
    let loaded = parse_document(text, home).map_err(|ConfigError(message)| ConfigError(in_file(message)))?;
    Ok(Loaded { warnings: loaded.warnings.into_iter().map(in_file).collect(), ..loaded })
}

pub(crate) fn parse_document(text: &str, home: &Home) -> Result<Loaded> {
    let text = text.trim_start_matches('\u{feff}');
    let tree = parse_to_ast(text, &CollectOptions::default(), &SYNTAX).map_err(|error| {
        ConfigError(format!("line {}, column {}: {}", error.line_display(), error.column_display(), error.kind()))
    })?;
    // An editor in mid-save must not look like a config without rules.
    let root = tree.value.ok_or_else(|| ConfigError("line 1: the file is empty; write {} or delete it".into()))?;
    let document = Document { text, warnings: Default::default() };
    let config = config(Node::root(&document, &root), home)?;
    Ok(Loaded { config, warnings: document.warnings.take() })
}

fn config(root: Node, home: &Home) -> Result<Config> {
    let mut fields = root.fields()?;
    fields.take("schemaVersion", |node| match node.count(1)? {
        SCHEMA_VERSION => Ok(()),
        newer => Err(node.error(format!("schema version {newer} needs a newer copilotd"))),
    })?;
    let mut sources: BTreeMap<_, _> = named(&mut fields, "sources", source)?.into_iter().collect();
    sources.entry(GITHUB.into()).or_insert_with(|| SourceConfig { plugin: GITHUB.into(), settings: Map::new() });
    if let Some((github, host)) = sources.get_mut(GITHUB).filter(|source| source.plugin == GITHUB).zip(gh_host()) {
        github.settings.entry("url").or_insert(host.into());
    }
    let agents: BTreeMap<_, _> = named(&mut fields, "agents", |node| agent(node, home))?.into_iter().collect();
    let source_names: Vec<&str> = sources.keys().map(String::as_str).collect();
    let agent_names: Vec<&str> = agents.keys().map(String::as_str).chain([COPILOT]).collect();
    let rules = named(&mut fields, "rules", |node| rule(node, &source_names, &agent_names))?;
    let repo_home = filled(&mut fields, "repoHome")?.map(|path| resolve_path(home.path(), Path::new(&path)));
    let mut count = |name, least, default| Ok(fields.take(name, |node| node.count(least))?.unwrap_or(default));
    let config = Config {
        schema_version: SCHEMA_VERSION,
        repo_home: repo_home.unwrap_or_else(|| home.default_repo_home()),
        max_instances: count("maxInstances", 1, 3)?,
        max_redispatches: count("maxRedispatches", 0, 10)?,
        retry_backoff_seconds: count("retryBackoffSeconds", 0, 120)?,
        session_shutdown_delay_seconds: count("sessionShutdownDelaySeconds", 0, 15)?,
        prune_after_days: count("pruneAfterDays", 0, 7)?,
        default_model: filled(&mut fields, "defaultModel")?,
        prompt: filled(&mut fields, "prompt")?,
        sources,
        agents,
        rules,
    };
    fields.warn_of_unknown();
    Ok(config)
}

fn gh_host() -> Option<String> {
    env::var("GH_HOST").ok().filter(|host| !host.is_empty())
}

/// Blank text counts as absent.
fn filled(fields: &mut Fields, name: &'static str) -> Result<Option<String>> {
    Ok(fields.take(name, Node::word)?.filter(|text| !text.is_empty()))
}

/// A section whose keys the operator chooses.
fn named<T>(fields: &mut Fields, section: &'static str, read: impl Fn(Node) -> Result<T>) -> Result<Vec<(String, T)>> {
    let nodes = fields.take(section, |node| node.entries(str::to_lowercase))?.unwrap_or_default();
    nodes.into_iter().map(|node| Ok((node.name.to_owned(), read(node)?))).collect()
}

fn source(node: Node) -> Result<SourceConfig> {
    if node.name.is_empty() || node.name.contains([':', '#', '/']) {
        return Err(node.error("a source's name is part of session keys, so it cannot be empty or hold : # or /"));
    }
    let mut fields = node.fields()?;
    let plugin = fields.take("plugin", Node::word)?.unwrap_or_else(|| node.name.into()).to_lowercase();
    let settings = fields.rest().into_iter().map(|setting| (camel_case(setting.name), setting.value.clone().into()));
    Ok(SourceConfig { plugin, settings: settings.collect() })
}

fn camel_case(key: &str) -> String {
    heck::AsLowerCamelCase(key).to_string()
}

fn agent(node: Node, home: &Home) -> Result<AgentConfig> {
    let mut fields = node.fields()?;
    let command = fields.take("command", Node::texts)?.filter(|command| !command.is_empty());
    let missing = || node.error(format!(r#"the agent `{}` needs "command": ["program", "argument"]"#, node.name));
    fields.warn_of_unknown();
    let mut command = command.ok_or_else(missing)?;
    if command[0].contains('/') {
        command[0] = resolve_path(home.path(), Path::new(&command[0])).display().to_string();
    }
    Ok(AgentConfig { command })
}

fn rule(node: Node, sources: &[&str], agents: &[&str]) -> Result<RuleConfig> {
    fn one_of<'a>(node: Node, names: &[&'a str]) -> Result<&'a str> {
        node.choice(&names.iter().map(|name| (*name, *name)).collect::<Vec<_>>())
    }
    let author_modes =
        [("any", AuthorMode::Any), ("allowed", AuthorMode::Allowed), ("writeAccess", AuthorMode::WriteAccess)];
    let prompt_modes = [("append", PromptMode::Append), ("override", PromptMode::Override)];
    let default = RuleConfig::default();
    let mut fields = node.fields()?;
    let authors = fields.take("authors", Node::words)?.unwrap_or_default();
    // Listing authors and forgetting the mode must not let everyone in.
    let implied_mode = if authors.is_empty() { default.author_mode } else { AuthorMode::Allowed };
    let user = match (fields.take("user", Node::word)?, fields.take("assignee", Node::word)?) {
        (Some(_), Some(_)) => return Err(node.error("`user` and `assignee` mean the same; remove one")),
        (user, assignee) => user.or(assignee),
    };
    let rule = RuleConfig {
        source: fields.take("source", |node| one_of(node, sources))?.map_or(default.source, String::from),
        agent: fields.take("agent", |node| one_of(node, agents))?.map_or(default.agent, String::from),
        repos: fields.take("repos", Node::words)?.unwrap_or_default(),
        user,
        labels: fields.take("labels", Node::words)?.unwrap_or_default(),
        milestone: fields.take("milestone", Node::word)?,
        issue_type: fields.take("type", Node::word)?,
        author_mode: fields.take("authorMode", |node| node.choice(&author_modes))?.unwrap_or(implied_mode),
        authors,
        trust_level: fields.take("trustLevel", |node| one_of(node, &TRUST_LEVELS))?.unwrap_or(default.trust_level),
        model: filled(&mut fields, "model")?,
        yolo: fields.take("yolo", Node::flag)?.unwrap_or(default.yolo),
        allow_all_tools: fields.take("allowAllTools", Node::flag)?.unwrap_or(default.allow_all_tools),
        allow_all_urls: fields.take("allowAllUrls", Node::flag)?.unwrap_or(default.allow_all_urls),
        custom_prompt: filled(&mut fields, "customPrompt")?,
        custom_prompt_mode: fields
            .take("customPromptMode", |node| node.choice(&prompt_modes))?
            .unwrap_or(default.custom_prompt_mode),
        extra_prompt: filled(&mut fields, "extraPrompt")?,
    };
    fields.refuse_unknown()?;
    if rule.repos.is_empty() {
        node.warn(format!("the rule `{}` has no `repos`, so it matches nothing", node.name));
    }
    if rule.author_mode != AuthorMode::Allowed && !rule.authors.is_empty() {
        node.warn(format!("the rule `{}` lists `authors`, which count only if `authorMode` is `allowed`", node.name));
    }
    Ok(rule)
}
