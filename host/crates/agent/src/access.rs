//! What a confined agent needs in order to reach its model, without ever holding the key.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;
use std::{env, io};

use copilotd_core::{HostPattern, SandboxPolicy};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::StoredLogin;

const KEY_HEADERS: [&str; 3] = ["authorization", "x-api-key", "api-key"];
const KEY_COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
/// A shorter one, such as the `none` that a local model takes, could be any word in a log.
const SHORTEST_MASKED: usize = 12;

#[derive(Default)]
pub struct Access {
    /// Settings and placeholders. They are written to the disk.
    pub variables: Vec<(String, String)>,
    /// Names of the operator's variables that it gets as they are.
    pub passed_variables: Vec<String>,
    /// Names of those that hold keys, and that it does not get even if the config lists them.
    pub withheld_variables: Vec<String>,
    pub readable: Vec<PathBuf>,
    pub endpoints: Vec<Endpoint>,
}

/// A host at which the proxy looks at each request.
#[derive(Clone, Serialize, Deserialize)]
pub struct Endpoint {
    pub host: HostPattern,
    pub has_tls: bool,
    /// The first that matches counts.
    pub routes: Vec<Route>,
    pub keys: Vec<Key>,
    /// What `{own}` in a route stands for, to begin with.
    pub owned_ids: Vec<String>,
}

/// In its path `*` is any one step, `**` all the rest, and `{own}` an id of the session's.
#[derive(Clone, Serialize, Deserialize)]
pub struct Route {
    pub method: String,
    pub path: String,
    pub guard: Guard,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Guard {
    Open,
    /// It is refused, and the operator is not told, since the agent is known to do without it.
    Needless,
    /// Only these fields of the answer are passed on.
    Shows(Vec<String>),
    /// The request may have only these fields, the first with the session's ids. The answer's `id` becomes the session's.
    Creates {
        id_fields: Vec<String>,
        other_fields: Vec<String>,
    },
    /// The renewal of this login.
    Renews(StoredLogin),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Key {
    pub placeholder: String,
    /// In lower case, those in which it is swapped.
    pub headers: Vec<String>,
    secret: Secret,
}

#[derive(Clone, Serialize, Deserialize)]
enum Secret {
    Fixed(String),
    /// Read for each request, since any run or the operator may renew it.
    Of(StoredLogin),
}

impl Key {
    /// Some agents look at how a key begins, so the placeholder begins with `prefix`.
    pub fn new(prefix: &str, secret: String) -> Key {
        Key {
            placeholder: placeholder(prefix),
            headers: KEY_HEADERS.map(String::from).into(),
            secret: Secret::Fixed(secret),
        }
    }

    /// For the whole value of one of the operator's own headers.
    pub fn for_header(name: &str, secret: String) -> Key {
        Key { headers: vec![name.to_lowercase()], ..Key::new("", secret) }
    }

    pub fn of_login(login: &StoredLogin) -> Key {
        Key { placeholder: login.placeholder.clone(), secret: Secret::Of(login.clone()), ..Key::new("", String::new()) }
    }

    pub fn secret(&self) -> io::Result<String> {
        match &self.secret {
            Secret::Fixed(secret) => Ok(secret.clone()),
            Secret::Of(login) => login.access_token(),
        }
    }
}

/// It is random, so that no other user of the machine can have a proxy put the key in.
pub fn placeholder(prefix: &str) -> String {
    format!("{prefix}placeholder{}", uuid::Uuid::new_v4().simple())
}

impl Route {
    /// As in `POST /v1/messages`.
    pub fn parse(text: &str) -> Option<Route> {
        text.split_once(' ').map(|(method, path)| Route {
            method: method.into(),
            path: path.into(),
            guard: Guard::Open,
        })
    }
}

impl Endpoint {
    /// With TLS, and no route yet.
    pub fn on(host: &str, keys: &[Key]) -> Endpoint {
        let host = HostPattern { host: host.into(), port: Some(443) };
        Endpoint { host, has_tls: true, routes: Vec::new(), keys: keys.into(), owned_ids: Vec::new() }
    }

    /// `routes` are below the path of `base`, and separated by commas.
    pub fn below(base: &str, routes: &str, keys: &[Key]) -> io::Result<Endpoint> {
        let url = Url::parse(base.trim())
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https") && url.password().is_none());
        let wrong =
            || io::Error::other("the model's address must begin with http:// or https://, and have no password");
        let url = url.ok_or_else(wrong)?;
        let host = url.host_str().ok_or_else(wrong)?.trim_matches(['[', ']']);
        let mut endpoint = Endpoint::on(host, keys).with(Guard::Open, routes);
        (endpoint.host.port, endpoint.has_tls) = (url.port_or_known_default(), url.scheme() == "https");
        endpoint.routes.iter_mut().for_each(|route| route.path.insert_str(0, url.path().trim_end_matches('/')));
        Ok(endpoint)
    }

    /// `routes` are separated by commas.
    pub fn with(mut self, guard: Guard, routes: &str) -> Endpoint {
        let routes = routes.split(',').filter_map(|route| Route::parse(route.trim()));
        self.routes.extend(routes.map(|route| Route { guard: guard.clone(), ..route }));
        self
    }

    /// The operator's own routes. They come after those that are guarded, and before those that are refused.
    fn allow(&mut self, routes: &[String]) {
        self.routes.extend(routes.iter().filter_map(|route| Route::parse(route)));
        self.routes.sort_by_key(|route| matches!(route.guard, Guard::Needless));
    }

    /// To be masked in logs.
    pub fn secrets(&self) -> Vec<String> {
        self.keys.iter().filter_map(|key| key.secret().ok()).filter(|secret| secret.len() >= SHORTEST_MASKED).collect()
    }
}

impl Access {
    /// Returns `policy` with what the agent needs, and opens the operator's further routes.
    pub fn join(&mut self, policy: &SandboxPolicy) -> SandboxPolicy {
        self.endpoints.iter_mut().for_each(|endpoint| endpoint.allow(&policy.model_routes));
        let mut policy = policy.clone();
        policy.readable.append(&mut self.readable);
        policy.env.append(&mut self.passed_variables);
        policy.env.retain(|name| !self.withheld_variables.contains(name));
        policy
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.variables.push((name.into(), value.into()));
    }

    /// `names` are separated by spaces.
    pub fn pass(&mut self, names: &str) {
        self.passed_variables.extend(names.split_whitespace().map(String::from));
    }

    /// Gives the variable `name` a placeholder for `secret`, if there is one.
    pub fn replace(&mut self, name: &str, prefix: &str, secret: Option<String>) -> Option<Key> {
        self.withheld_variables.push(name.into());
        secret.map(|secret| Key::new(prefix, secret)).inspect(|key| self.set(name, &key.placeholder))
    }
}

/// The operator's, unless it is blank.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Runs the operator's shell line that prints a key.
pub async fn key_from_command(line: Option<String>) -> io::Result<Option<String>> {
    let Some(line) = line else { return Ok(None) };
    let mut command = tokio::process::Command::from(copilotd_system::shell(&line));
    command.current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(KEY_COMMAND_TIMEOUT, command.output()).await??;
    match output.status.success() {
        true => Ok(Some(String::from_utf8_lossy(&output.stdout).trim().into())),
        false => Err(io::Error::other(format!("the command for the model's key failed with {}", output.status))),
    }
}
