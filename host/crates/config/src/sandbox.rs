//! The `sandbox` section, of the whole config or of a rule.

use std::env;
use std::path::{Path, PathBuf};

use copilotd_core::{HostPattern, SandboxPolicy};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::document::{ConfigNode, Result};
use crate::{Config, resolve_path};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(extend("x-strict" = true))]
pub struct SandboxConfig {
    /// With false, agents and hooks run with your rights on this machine. Default: true.
    pub enabled: Option<bool>,
    /// Further files and folders that can be read inside the sandbox.
    pub readable: Vec<PathBuf>,
    /// Further files and folders that can be changed inside the sandbox.
    pub writable: Vec<PathBuf>,
    /// The names of environment variables to pass into the sandbox.
    pub env: Vec<String>,
    /// Further hosts that can be reached, such as `*.example.com` or `127.0.0.1:5432`.
    pub hosts: Vec<String>,
    /// Further routes on the model's hosts to which the model's key is added, such as `POST /v2/chat`.
    pub model_routes: Vec<String>,
}

impl SandboxConfig {
    /// These settings on top of the global `sandbox`. Each list has the global entries first.
    pub(crate) fn merged_with(&self, config: &Config) -> SandboxPolicy {
        let global = &config.sandbox;
        SandboxPolicy {
            is_enabled: self.enabled.or(global.enabled).unwrap_or(true),
            readable: [&global.readable[..], &self.readable].concat(),
            writable: [&global.writable[..], &self.writable].concat(),
            env: [&global.env[..], &self.env].concat(),
            hosts: [&global.hosts[..], &self.hosts].concat().iter().filter_map(|host| host.parse().ok()).collect(),
            model_routes: [&global.model_routes[..], &self.model_routes].concat(),
            allows_public_hosts: false,
            secret_files: config.hidden_files.clone(),
            secret_variables: config.hidden_variables(),
        }
    }

    /// Checks the section and makes its paths absolute. `owner` is the root or a rule. `secrets` are the variables that
    /// hold the daemon's own secrets, and `repos` is `repoHome`.
    pub(crate) fn normalize(&mut self, owner: ConfigNode, base: &Path, secrets: &[String], repos: &Path) -> Result<()> {
        let error = |key, message: String| owner.at(&["sandbox", key]).error(message);
        for (key, paths) in [("readable", &mut self.readable), ("writable", &mut self.writable)] {
            for path in paths {
                let text = path.to_string_lossy();
                if text.contains(['*', '$']) || !(path.has_root() || path.starts_with("~")) {
                    let advice = r#"write one whole path, with no pattern or variable, as in "~/datasets""#;
                    return Err(error(key, format!("`{text}` cannot be made {key}; {advice}")));
                }
                *path = resolve_path(base, path).components().collect();
                let warning = match key {
                    "readable" if !path.exists() => "does not exist, so agents cannot read it",
                    "writable" if repos.starts_with(&path) => "has your clones, so an agent could run commands as you",
                    _ if env::home_dir().is_some_and(|home| home.starts_with(&path)) => {
                        "opens your whole home folder, with the keys in it; list only what agents need"
                    }
                    _ => continue,
                };
                owner.at(&["sandbox", key]).warn(format!("`{}` in `sandbox.{key}` {warning}", path.display()));
            }
        }
        for name in &self.env {
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                let name = name.split('=').next().unwrap_or_default();
                let advice = r#"list only names, as in "RUST_LOG", and set the values where the daemon starts"#;
                return Err(error("env", format!("the entry for `{name}` is not a variable's name; {advice}")));
            }
            if secrets.contains(name) {
                let advice = "no agent gets it. Give the agent a key of its own, under another name";
                return Err(error("env", format!("`{name}` holds one of the daemon's secrets, so {advice}")));
            }
        }
        for host in &self.hosts {
            host.parse::<HostPattern>().map_err(|problem| error("hosts", problem))?;
        }
        let is_method = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_uppercase());
        for route in &self.model_routes {
            if !route.split_once(" /").is_some_and(|(method, path)| is_method(method) && !path.contains(' ')) {
                return Err(error("modelRoutes", format!(r#"`{route}` is not a route; write it as "POST /v2/chat""#)));
            }
        }
        Ok(())
    }
}
