//! From `config.json` and `prompt.md` to a [`Config`]. A file that cannot be read is an error, never the defaults.

use std::net::SocketAddr;
use std::path::Path;
use std::{env, fs, io};

use copilotd_core::AgentKind;
use copilotd_core::text::same_name;

use crate::check::{checked_json, choose};
use crate::document::{ConfigNode, Result, with_root};
use crate::plugin_names::normalize_plugins;
use crate::rule::common_rules_mut;
use crate::schema::ValueSchema;
use crate::{AuthorMode, Config, ConfigError, GITHUB, Home, InstalledPlugin, RuleKind, SCHEMA_VERSION, resolve_path};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// A valid config, with warnings about what is probably a mistake in it.
#[derive(Debug)]
pub struct LoadedConfig {
    pub config: Config,
    pub warnings: Vec<String>,
}

/// The texts that the config is made from. `None` is a file that does not exist.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ConfigFiles {
    pub config: Option<String>,
    pub prompt: Option<String>,
    pub plugins: Option<String>,
}

pub fn load(home: &Home) -> crate::Result<LoadedConfig> {
    ConfigFiles::read(home)?.parse(home)
}

/// The config's file and the line of the key at `path`, for a mistake that is found later, as by a plugin.
pub fn locate(home: &Home, path: &[&str]) -> String {
    let text = read_text(&home.config()).ok().flatten().unwrap_or_default();
    let line = with_root(&text, |root| Ok(root.at(path).line())).map(|(line, _)| format!(", line {line}"));
    format!("{}{}", home.config().display(), line.unwrap_or_default())
}

impl ConfigFiles {
    pub fn read(home: &Home) -> crate::Result<ConfigFiles> {
        Ok(ConfigFiles {
            config: read_text(&home.config())?,
            prompt: read_text(&home.prompt())?,
            plugins: read_text(&home.plugin_index())?,
        })
    }

    pub fn parse(&self, home: &Home) -> crate::Result<LoadedConfig> {
        let in_file = |message: String| format!("{}, {message}", home.config().display());
        let installed = self.installed(home)?;
        let parsed = with_root(self.config.as_deref().unwrap_or("{}"), |root| read_config(root, home, installed));
        let (mut config, warnings) = parsed.map_err(|error| ConfigError(in_file(error.to_string())))?;
        config.prompt = self.filled_prompt().or(config.prompt);
        Ok(LoadedConfig { config, warnings: warnings.into_iter().map(in_file).collect() })
    }

    /// The text of `prompt.md`, unless that is missing or blank.
    pub fn filled_prompt(&self) -> Option<String> {
        let text = self.prompt.as_ref()?.trim_start_matches('\u{feff}').trim().replace("\r\n", "\n");
        Some(text).filter(|text| !text.is_empty())
    }
}

/// `None` if there is no such file. A broken link is an error.
pub fn read_text(path: &Path) -> crate::Result<Option<String>> {
    let unusable = |why: &str| Err(ConfigError(format!("{} {why}", path.display())));
    if fs::metadata(path).is_ok_and(|file| !file.is_file() || file.len() > MAX_FILE_BYTES) {
        return unusable(&format!("must be a file of at most {} MiB", MAX_FILE_BYTES >> 20));
    }
    fs::read_to_string(path).map(Some).or_else(|error| match error.kind() {
        io::ErrorKind::NotFound if !path.is_symlink() => Ok(None),
        io::ErrorKind::InvalidData => unusable("is not UTF-8; save it with that encoding"),
        _ => unusable(&format!("cannot be read: {error}")),
    })
}

pub(crate) fn read_config(root: ConfigNode, home: &Home, installed: Vec<InstalledPlugin>) -> Result<Config> {
    // The version is checked first, since a newer file is likely to have keys that would be refused.
    let version = root.at(&["schemaVersion"]);
    if let Some(newer) = version.number::<u32>().filter(|number| *number > SCHEMA_VERSION) {
        return Err(version.error(format!("schema version {newer} needs a newer copilotd")));
    }
    // Every value has been checked against the schema of these same types, so only a bug can make this fail.
    let mut config: Config = serde_json::from_value(checked_json(root, ValueSchema::root())?)
        .map_err(|_| root.error("a value passed the checks but cannot be used; please report this as a bug"))?;
    config.repo_home = match config.repo_home.as_os_str().is_empty() {
        true => home.default_repo_home(),
        false => resolve_path(home.path(), &config.repo_home),
    };
    config.installed = installed;
    normalize_sources(&mut config, root)?;
    check_webhooks(&config, root, home)?;
    check_dashboard(&config, root)?;
    config.database.check(root, &home.config_folder())?;
    config.fleet.check(root)?;
    config.workspace_hooks.check(root)?;
    normalize_agents(&mut config, root, home)?;
    normalize_rules(&mut config, root)?;
    normalize_plugins(&mut config, root)?;
    crate::chat::normalize_chat(&mut config, root, home)?;
    normalize_sandboxes(&mut config, root, home)?;
    config.notify_command.first_mut().into_iter().for_each(|program| resolve_program(program, home));
    warn_of_shadowed_rules(&config, root);
    Ok(config)
}

fn normalize_sources(config: &mut Config, root: ConfigNode) -> Result<()> {
    if !config.sources.keys().any(|name| same_name(name, GITHUB)) {
        config.sources.insert(GITHUB.into(), crate::SourceConfig { is_implicit: true, ..Default::default() });
    }
    // Names are put in lower case, since they are part of every stored session's key.
    config.sources =
        std::mem::take(&mut config.sources).into_iter().map(|(name, source)| (name.to_lowercase(), source)).collect();
    for (name, source) in &mut config.sources {
        if name.is_empty() || name.contains([':', '#', '/']) {
            let node = root.at(&["sources", name]);
            return Err(node.error("a source's name is part of session keys, so it cannot be empty or hold : # or /"));
        }
        source.plugin = if source.plugin.is_empty() { name.clone() } else { source.plugin.to_lowercase() };
        let gh_host = env::var("GH_HOST").ok().filter(|host| !host.is_empty());
        if let Some(host) = gh_host.filter(|_| name == GITHUB && source.plugin == GITHUB) {
            source.settings.entry("url").or_insert(host.into());
        }
    }
    Ok(())
}

fn check_webhooks(config: &Config, root: ConfigNode, home: &Home) -> Result<()> {
    let listen = root.at(&["webhooks", "listen"]);
    if config.webhooks.listen.as_ref().is_some_and(|typed| typed.parse::<SocketAddr>().is_err()) {
        return Err(listen.must_be(r#"an IP address and a port, such as "127.0.0.1:8787""#));
    }
    for (name, source) in config.sources.iter().filter(|(_, source)| source.webhook_secret.is_some()) {
        let node = root.at(&["sources", name, "webhookSecret"]);
        source.webhook_secret(home.path()).map_err(|message| node.error(message))?;
        if config.webhooks.listen.is_none() {
            node.warn(format!("the source `{name}` has a `webhookSecret`, which is unused without `webhooks.listen`"));
        }
    }
    if config.webhooks.listen.is_some() && config.sources.values().all(|source| source.webhook_secret.is_none()) {
        listen.warn("no source has a `webhookSecret`, so every delivery is refused");
    }
    Ok(())
}

fn check_dashboard(config: &Config, root: ConfigNode) -> Result<()> {
    let is_name = |host: &str| {
        let name = host.split_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c))
    };
    let Some(host) = config.dashboard.hosts.iter().find(|host| !is_name(host)) else { return Ok(()) };
    let advice = r#"write it without a scheme or a path, as in "desk.example.com""#;
    Err(root.at(&["dashboard", "hosts"]).error(format!("`{host}` is not a host's name; {advice}")))
}

fn normalize_agents(config: &mut Config, root: ConfigNode, home: &Home) -> Result<()> {
    for (name, agent) in &mut config.agents {
        let ((Some(program), None) | (None, Some(program))) = (agent.command.first_mut(), agent.acp.first_mut()) else {
            let advice = r#"either "command": ["program", "argument"] or "acp": ["program", "argument"]"#;
            return Err(root.at(&["agents", name]).error(format!("the agent `{name}` needs {advice}")));
        };
        resolve_program(program, home);
    }
    Ok(())
}

fn resolve_program(program: &mut String, home: &Home) {
    if program.contains('/') {
        *program = resolve_path(home.path(), Path::new(program)).display().to_string();
    }
}

fn warn_of_shadowed_rules(config: &Config, root: ConfigNode) {
    for (later, earlier, repos) in config.policy().shadowed_rules() {
        let kind = if later.is_for_pull_requests() { RuleKind::PullRequest } else { RuleKind::Issue };
        let place = if repos.len() < later.repos.len() { format!(" in {}", repos.join(", ")) } else { String::new() };
        let (later, earlier) = (&later.name, &earlier.name);
        root.at(&[kind.section(), later]).warn(format!(
            "the earlier rule `{earlier}` takes all that `{later}` matches{place}; to have `{later}` tried first, run \
             `copilotd rules move {later:?} --before {earlier:?}`"
        ));
    }
}

fn normalize_sandboxes(config: &mut Config, root: ConfigNode, home: &Home) -> Result<()> {
    config.hidden_files = config.secret_files(&home.config_folder());
    let secrets = config.hidden_variables();
    for (kind, name, rule) in common_rules_mut(&mut config.rules, &mut config.pull_request_rules) {
        rule.sandbox.normalize(root.at(&[kind.section(), name]), home.path(), &secrets, &config.repo_home)?;
    }
    config.sandbox.normalize(root, home.path(), &secrets, &config.repo_home)
}

fn normalize_rules(config: &mut Config, root: ConfigNode) -> Result<()> {
    let sources: Vec<&str> = config.sources.keys().map(String::as_str).collect();
    let presets = AgentKind::presets();
    let agents = Vec::from_iter(config.agents.keys().map(String::as_str).chain(presets.iter().map(AgentKind::program)));
    let mut names: Vec<&str> = Vec::new();
    config.pull_request.check(root)?;
    config.rules.iter().try_for_each(|(name, rule)| rule.check_schedule(root.at(&["rules", name])))?;
    config.reviewer.iter_mut().try_for_each(|it| it.choice.normalize(root.at(&["reviewer"]), &agents))?;
    for (kind, name, rule) in common_rules_mut(&mut config.rules, &mut config.pull_request_rules) {
        let node = root.at(&[kind.section(), name]);
        if names.iter().any(|earlier| same_name(earlier, name)) {
            return Err(node.error(format!("`{name}` is also the name of a rule for issues; rename one")));
        }
        names.push(name);
        for (key, value, choices) in [("source", &mut rule.source, &sources), ("agent", &mut rule.agent, &agents)] {
            *value = choose(key, value, choices).map_err(|message| node.at(&[key]).error(message))?.into();
        }
        rule.workspace_hooks.check(node)?;
        rule.pull_request.check(node)?;
        rule.reviewer.iter_mut().try_for_each(|it| it.choice.normalize(node.at(&["reviewer"]), &agents))?;
        rule.by_label.iter_mut().try_for_each(|(label, it)| it.normalize(node.at(&["byLabel", label]), &agents))?;
        let is_codex = |agent: &String| agent == AgentKind::Codex.program() && !config.agents.contains_key(agent);
        let has_codex = rule.by_label.values().filter_map(|it| it.agent.as_ref()).chain([&rule.agent]).any(is_codex);
        if has_codex && !rule.allow_all_tools && !rule.yolo {
            let why = "Codex has no way to limit which commands it runs, so it needs `allowAllTools`; allow that, or choose another agent";
            return Err(node.at(&["allowAllTools"]).error(why));
        }
        let is_app = config.sources[&rule.source].settings.get("token").is_some_and(|token| token.get("app").is_some());
        if is_app && rule.pull_request.fork.or(config.pull_request.fork) == Some(true) {
            return Err(node
                .error(format!("the rule `{name}` acts as an app, which has no forks; turn `pullRequest.fork` off")));
        }
        let checked = rule
            .repos
            .iter()
            .try_for_each(|repo| check_repo_name(&config.sources[&rule.source].plugin, &config.installed, repo));
        checked.map_err(|message| node.at(&["repos"]).error(message))?;
        let warn = |problem: &str| node.warn(format!("the rule `{name}` {problem}"));
        for label in rule.labels.iter().filter(|label| label.contains(',')) {
            warn(&format!("asks for one label, `{label}`; if that is several, list them one by one"));
        }
        if rule.author_mode == AuthorMode::Allowed && rule.authors.is_empty() {
            warn("allows no `authors`, so it matches nothing");
        }
        if rule.repos.is_empty() {
            warn("has no `repos`, so it matches nothing");
        }
        if rule.author_mode != AuthorMode::Allowed && !rule.authors.is_empty() {
            warn("lists `authors`, which count only if `authorMode` is `allowed`");
        }
    }
    Ok(())
}

/// Only the names on the built-in forges are known here. Other plugins judge a name when they get it.
pub fn check_repo_name(plugin: &str, installed: &[InstalledPlugin], repo: &str) -> anyhow::Result<()> {
    let (depths, form) = match plugin {
        GITHUB | "gitea" => (2..=2, "owner/name"),
        "gitlab" if installed.iter().all(|own| own.name != plugin) => {
            (2..=usize::MAX, "group/name, with any subgroups between")
        }
        _ => return Ok(()),
    };
    let is_name = |part: &str| !part.trim_matches('.').is_empty() && !part.contains([':', ' ', ',']);
    anyhow::ensure!(
        plugin != "gitlab" || !repo.ends_with(".git"),
        "`{repo}` is not a project's name; leave out `.git`"
    );
    let is_fine = repo.split('/').all(is_name) && depths.contains(&repo.split('/').count());
    anyhow::ensure!(is_fine, "`{repo}` is not the name of a repository; write it as {form}");
    Ok(())
}
