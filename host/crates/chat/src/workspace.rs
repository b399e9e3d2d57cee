//! What a bot's folders bring to a conversation: instructions, personas, skills and MCP servers.

use std::collections::{BTreeMap, HashMap};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use copilotd_agent::copilot;
use serde::Serialize;
use serde_json::{Map, Value, json};
use yaml_rust2::{Yaml, YamlLoader};

/// Copilot keeps a plugin in a folder of its marketplace, at most this far down.
const PLUGIN_DEPTH: usize = 3;

/// A custom agent from a `.agent.md` file, in the form that Copilot takes.
#[derive(Serialize)]
pub struct Persona {
    pub name: String,
    pub description: String,
    prompt: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<Vec<String>>,
}

/// Creates a bot's workspace with an `AGENTS.md`. An existing `AGENTS.md` is left as it is.
pub fn create(folder: &Path, bot: &str, is_admin: bool) -> Result<()> {
    let admin = if is_admin { concat!("\n", include_str!("templates/admin.md")) } else { "" };
    let instructions = include_str!("templates/agent.md").replace("{name}", bot) + admin;
    let written = fs::create_dir_all(folder)
        .and_then(|()| fs::File::create_new(folder.join("AGENTS.md"))?.write_all(instructions.as_bytes()));
    match written {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => {
            bail!("{} cannot be made: {error}", folder.display())
        }
        _ => Ok(()),
    }
}

/// `None` if there is no such file, or only a broken link.
pub fn read_text(file: &Path) -> Result<Option<String>> {
    if fs::metadata(file).is_err_and(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)) {
        return Ok(None);
    }
    Ok(copilotd_config::read_text(file)?.map(|text| text.trim_start_matches('\u{feff}').replace("\r\n", "\n")))
}

pub fn read_json(file: &Path) -> Result<Option<Value>> {
    let parse = |text: String| jsonc_parser::parse_to_serde_value::<Value>(&text, &Default::default());
    read_text(file)?.map(parse).transpose().with_context(|| file.display().to_string())
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut found = Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()));
    found.sort();
    found
}

/// Every folder that may be one of Copilot's installed plugins.
pub fn plugin_folders() -> Vec<PathBuf> {
    let is_visible = |path: &PathBuf| {
        path.is_dir()
            && path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".") && name != "node_modules")
    };
    let below =
        |level: &Vec<PathBuf>| Some(level.iter().flat_map(|folder| entries(folder)).filter(is_visible).collect());
    let levels = std::iter::successors(Some(vec![copilot::home().join("installed-plugins")]), below);
    levels.skip(1).take(PLUGIN_DEPTH).flatten().collect()
}

/// Refuses a repository's file that links out of `folder`, since it could put any local file into the prompt.
pub fn check_stays_within(folder: &Path, file: &Path) -> Result<()> {
    let (Ok(real), Ok(root)) = (dunce::canonicalize(file), dunce::canonicalize(folder)) else { return Ok(()) };
    let file = file.display();
    ensure!(real.starts_with(root), "{file} is a link that leads out of its working directory; replace it with a copy");
    Ok(())
}

/// The personas by name. Of two personas with one name, the later wins.
pub fn personas(workspace: &Path, working: &Path) -> BTreeMap<String, Result<Persona>> {
    let within = |folder: &Path| [folder.join(".github/agents"), folder.join("agents")];
    let shared = plugin_folders().into_iter().chain([copilot::home()]).map(|folder| folder.join("agents"));
    let own = shared.chain(within(workspace)).map(|folder| (folder, true));
    let mut found = BTreeMap::new();
    for (folder, is_own) in own.chain(within(working).map(|folder| (folder, working == workspace))) {
        for file in entries(&folder) {
            let Some(name) = file.file_name().and_then(|name| name.to_str()?.strip_suffix(".agent.md")) else {
                continue;
            };
            let text = if is_own { Ok(()) } else { check_stays_within(working, &file) }.and_then(|()| read_text(&file));
            let parse =
                |text: Option<String>| persona(name, &text.unwrap_or_default()).context(file.display().to_string());
            found.insert(name.to_owned(), text.and_then(parse));
        }
    }
    found
}

fn persona(name: &str, text: &str) -> Result<Persona> {
    let (head, prompt) = text.strip_prefix("---\n").and_then(|rest| rest.split_once("\n---")).unwrap_or(("", text));
    // The front matter's `tools` are a restriction, so front matter that cannot be read is an error.
    let head = YamlLoader::load_from_str(head).context("its front matter is not YAML")?;
    let head = head.into_iter().next().unwrap_or(Yaml::Null);
    let tools = match &head["tools"] {
        Yaml::String(tools) => Some(tools.split(',').map(|tool| tool.trim().into()).collect()),
        tools => tools.as_vec().map(|tools| tools.iter().filter_map(Yaml::as_str).map(String::from).collect()),
    };
    let description = head["description"].as_str().unwrap_or(name).into();
    Ok(Persona { name: name.into(), description, prompt: prompt.trim().into(), tools })
}

pub fn skill_folders(own: &[&Path]) -> Vec<PathBuf> {
    let of_user = [copilot::home(), env::home_dir().unwrap_or_default().join(".agents")];
    let own = own.iter().flat_map(|folder| [folder.join(".github"), folder.join(".agents")]);
    let all = of_user.into_iter().chain(plugin_folders()).chain(own);
    all.map(|folder| folder.join("skills")).filter(|folder| folder.is_dir()).collect()
}

pub fn skill_names(folders: &[PathBuf]) -> Vec<String> {
    let skills = folders.iter().flat_map(|folder| entries(folder)).filter(|skill| skill.join("SKILL.md").is_file());
    skills.filter_map(|skill| Some(skill.file_name()?.to_str()?.into())).collect()
}

/// Of two servers with one name, the later wins. A local server gets the `.env` of the `trusted` folders.
pub fn mcp_servers(trusted: &[&Path]) -> Result<Map<String, Value>> {
    let mut variables = HashMap::new();
    for file in trusted.iter().map(|folder| folder.join(".env")) {
        for entry in dotenvy::from_read_iter(read_text(&file)?.unwrap_or_default().as_bytes()) {
            // The error would quote the line, which is a secret.
            variables.extend([entry.map_err(|_| anyhow!("{} has a line that is not NAME=value", file.display()))?]);
        }
    }
    let expand = |text: &str| {
        shellexpand::env_with_context_no_errors(text, |name| variables.get(name).cloned().or(env::var(name).ok()))
            .into_owned()
    };
    let of_plugins = plugin_folders().into_iter().map(|folder| folder.join(".mcp.json"));
    let own = [copilot::home()].into_iter().chain(trusted.iter().map(PathBuf::from));
    let mut servers = Map::new();
    for file in of_plugins.chain(own.map(|folder| folder.join("mcp-config.json"))) {
        for (name, server) in read_json(&file)?.iter().filter_map(|config| config["mcpServers"].as_object()).flatten() {
            let Value::Object(mut server) = server.clone() else {
                bail!("{}: `{name}` must be an object", file.display())
            };
            server.entry("tools").or_insert(json!(["*"]));
            if server.contains_key("command") {
                let own = server.get("env").and_then(Value::as_object).into_iter().flatten();
                let own = own.filter_map(|(name, value)| Some((name.clone(), expand(value.as_str()?))));
                let all: BTreeMap<String, String> = variables.clone().into_iter().chain(own).collect();
                server.insert("env".into(), json!(all));
                server.entry("args").or_insert(json!([]));
            }
            servers.insert(name.clone(), server.into());
        }
    }
    Ok(servers)
}
