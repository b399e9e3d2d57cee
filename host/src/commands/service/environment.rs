//! What the service takes over from the shell that installs it.
//!
//! Anyone may read a service's definition, so it has only paths. The other variables are in a private file.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::{env, fs, io};

use copilotd_config::{Config, Home};
use copilotd_service::daemon::wiring::CACHE_VARIABLE;
use copilotd_service::update::{DISABLE_VARIABLE, SOURCE_VARIABLE};
use copilotd_service::{Context, Result};

/// Names the private file.
const FILE_VARIABLE: &str = "COPILOTD_SERVICE_ENVIRONMENT";
/// These decide which programs, logins and updates the daemon finds. None is a secret.
const PUBLIC: [&str; 12] = [
    CACHE_VARIABLE,
    DISABLE_VARIABLE,
    "COPILOT_HOME",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
    "GH_CONFIG_DIR",
    "GH_HOST",
    "GIT_CONFIG_GLOBAL",
    "SSL_CERT_FILE",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
];
/// In either letter case.
const OF_NETWORK: [&str; 5] = ["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "NODE_USE_ENV_PROXY"];
const PREFIXES_OF_GIT: [&str; 4] = ["GIT_CONFIG_", "GIT_SSH", "GIT_AUTHOR_", "GIT_COMMITTER_"];

/// The variables for the service's definition.
pub fn public(home: &Home) -> Vec<(&'static str, String)> {
    let kept = PUBLIC.into_iter().filter_map(|name| Some((name, env::var(name).ok()?)));
    let own = [(Home::VARIABLE, home.path().into()), (FILE_VARIABLE, home.service_environment())];
    let own = own.map(|(name, path)| (name, path.display().to_string()));
    lasting_path().map(|path| ("PATH", path)).into_iter().chain(kept).chain(update_source()).chain(own).collect()
}

/// The variables for the private file: proxies, certificates, logins, and those that the config names.
pub fn private(config: &Config) -> BTreeMap<String, String> {
    let mut named = [config.hidden_variables(), copilotd_agent::provider_variables()].concat();
    named.extend(config.policy().rules.into_iter().flat_map(|rule| rule.sandbox.env));
    named.extend(copilotd_agent::copilot::LOGIN_VARIABLES.map(String::from));
    let is_needed = |name: &str| {
        let mut prefixes = copilotd_agent::VARIABLE_PREFIXES.iter().chain(&PREFIXES_OF_GIT);
        prefixes.any(|prefix| name.starts_with(prefix)) || OF_NETWORK.contains(&name.to_uppercase().as_str())
    };
    let needed = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_needed));
    let text = |(name, value): (OsString, OsString)| name.into_string().ok().zip(value.into_string().ok());
    let all = copilotd_sandbox::inherited_environment(&named).into_iter().chain(needed).filter_map(text);
    all.filter(|(name, _)| name != "PATH" && !PUBLIC.contains(&name.as_str())).collect()
}

/// Puts the private file's variables in force, if a service has started this process. No other thread may exist yet.
pub fn load() -> Result {
    let Some(file) = env::var_os(FILE_VARIABLE).map(PathBuf::from) else { return Ok(()) };
    let read = || io::Result::Ok(serde_json::from_slice::<BTreeMap<String, String>>(&fs::read(&file)?)?);
    let variables = read().context(file.display()).or_hint("run `copilotd service install` again")?;
    // SAFETY: with one thread, nothing else reads the environment.
    #[allow(unsafe_code)]
    unsafe {
        variables.iter().for_each(|(name, value)| env::set_var(name, value));
        env::remove_var(FILE_VARIABLE);
    }
    Ok(())
}

/// fnm gives each shell a link of its own to Node, which is gone after a logout.
fn lasting_path() -> Option<String> {
    let lasting = |entry: PathBuf| {
        let link = entry.ancestors().find(|it| it.parent().is_some_and(|parent| parent.ends_with("fnm_multishells")));
        link.and_then(|link| Some(fs::read_link(link).ok()?.join(entry.strip_prefix(link).ok()?))).unwrap_or(entry)
    };
    env::join_paths(env::split_paths(&env::var_os("PATH")?).map(lasting)).ok()?.into_string().ok()
}

/// The service starts in another folder, and its definition is to hold no password.
fn update_source() -> Option<(&'static str, String)> {
    let source = env::var(SOURCE_VARIABLE).ok()?;
    if !source.contains("://") {
        return Some((SOURCE_VARIABLE, std::path::absolute(source).ok()?.display().to_string()));
    }
    Some((SOURCE_VARIABLE, copilotd_plugins::without_secrets(&source)))
}
