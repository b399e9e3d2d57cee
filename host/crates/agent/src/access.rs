//! What a confined agent needs in order to reach its model, without ever holding the key.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, io};

use copilotd_core::{HostPattern, SandboxPolicy};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::StoredLogin;

const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "api-key", "x-goog-api-key"];
const KEY_COMMAND_TIMEOUT: Duration = Duration::from_secs(30);
/// A shorter secret, such as the `none` that a local model takes, could be any word in a log.
const MIN_MASKED_LENGTH: usize = 12;

/// What an agent needs beyond the operator's sandbox policy: variables, files and the endpoints of its model.
#[derive(Default)]
pub struct AgentAccess {
    /// Variables with settings and placeholders. They are written to the disk, so none may hold a secret.
    pub variables: Vec<(String, String)>,
    /// Names of the operator's variables that the agent gets unchanged.
    pub passed_variables: Vec<String>,
    /// Names of variables that hold keys, which the agent does not get even if the config lists them.
    pub withheld_variables: Vec<String>,
    pub readable: Vec<PathBuf>,
    pub endpoints: Vec<ModelEndpoint>,
}

/// A model's host, for which the proxy checks each request and puts in the real key.
#[derive(Clone, Serialize, Deserialize)]
pub struct ModelEndpoint {
    pub host: HostPattern,
    pub has_tls: bool,
    /// The first route that matches a request counts.
    pub routes: Vec<ModelRoute>,
    pub keys: Vec<ApiKey>,
    /// What `{own}` in a route stands for, to begin with.
    pub owned_ids: Vec<String>,
}

/// A route of an endpoint. In `path`, `*` is one segment, `**` all the rest, and `{own}` an id of the session's.
#[derive(Clone, Serialize, Deserialize)]
pub struct ModelRoute {
    pub method: String,
    pub path: String,
    pub guard: RouteGuard,
}

/// What the proxy does with a request on a route. A daemon sends this to a shim that may be of another version.
#[derive(Clone, Serialize, Deserialize)]
pub enum RouteGuard {
    Open,
    /// The request is refused, and the operator is not told, since the agent is known to do without it.
    #[serde(rename = "Needless")]
    QuietlyRefused,
    /// Only these fields of the response are passed on.
    Shows(Vec<String>),
    /// Only these request fields are allowed, with owned ids in `id_fields`. The session then owns the response's `id`.
    Creates {
        id_fields: Vec<String>,
        other_fields: Vec<String>,
    },
    /// The request renews this login.
    Renews(StoredLogin),
}

/// A real key, and the placeholder that the agent gets in its place.
#[derive(Clone, Serialize, Deserialize)]
pub struct ApiKey {
    pub placeholder: String,
    /// The headers in which the placeholder is swapped, in lower case.
    pub headers: Vec<String>,
    secret: KeySource,
}

#[derive(Clone, Serialize, Deserialize)]
enum KeySource {
    Fixed(String),
    /// The token is read for each request, since any run or the operator may renew the login.
    Of(StoredLogin),
}

impl ApiKey {
    /// Some agents look at how a key begins, so the placeholder begins with `prefix`.
    pub fn new(prefix: &str, secret: String) -> Self {
        let headers = KEY_HEADERS.map(String::from).into();
        Self { placeholder: placeholder(prefix), headers, secret: KeySource::Fixed(secret) }
    }

    /// A key that is the whole value of one of the operator's own headers.
    pub fn for_header(name: &str, secret: String) -> Self {
        Self { headers: vec![name.to_lowercase()], ..Self::new("", secret) }
    }

    pub fn secret(&self) -> io::Result<String> {
        match &self.secret {
            KeySource::Fixed(secret) => Ok(secret.clone()),
            KeySource::Of(login) => login.access_token(),
        }
    }
}

/// A placeholder is random, so that no other user of the machine can make a proxy put the key in.
pub fn placeholder(prefix: &str) -> String {
    format!("{prefix}placeholder{}", uuid::Uuid::new_v4().simple())
}

impl ModelRoute {
    /// Reads a route such as `POST /v1/messages`.
    pub fn parse(text: &str) -> Option<Self> {
        let (method, path) = text.split_once(' ')?;
        Some(Self { method: method.into(), path: path.into(), guard: RouteGuard::Open })
    }
}

impl ModelEndpoint {
    /// An endpoint on port 443, with no route yet.
    pub fn on(host: &str, keys: &[ApiKey]) -> Self {
        let host = HostPattern { host: host.into(), port: Some(443) };
        Self { host, has_tls: true, routes: Vec::new(), keys: keys.into(), owned_ids: Vec::new() }
    }

    /// An endpoint at the URL `base`. `routes` are below the URL's path, and separated by commas.
    pub fn below(base: &str, routes: &str, keys: &[ApiKey]) -> io::Result<Self> {
        let is_usable = |url: &Url| matches!(url.scheme(), "http" | "https") && url.password().is_none();
        let wrong =
            || io::Error::other("the model's address must begin with http:// or https://, and have no password");
        let url = Url::parse(base.trim()).ok().filter(is_usable).ok_or_else(wrong)?;
        let host = url.host_str().ok_or_else(wrong)?.trim_matches(['[', ']']);
        let mut endpoint = Self::on(host, keys).with(RouteGuard::Open, routes);
        (endpoint.host.port, endpoint.has_tls) = (url.port_or_known_default(), url.scheme() == "https");
        endpoint.routes.iter_mut().for_each(|route| route.path.insert_str(0, url.path().trim_end_matches('/')));
        Ok(endpoint)
    }

    /// Adds `routes`, which are separated by commas.
    pub fn with(mut self, guard: RouteGuard, routes: &str) -> Self {
        let routes = routes.split(',').filter_map(|route| ModelRoute::parse(route.trim()));
        self.routes.extend(routes.map(|route| ModelRoute { guard: guard.clone(), ..route }));
        self
    }

    /// The real keys, to be masked in logs.
    pub fn secrets(&self) -> Vec<String> {
        self.keys.iter().filter_map(|key| key.secret().ok()).filter(|it| it.len() >= MIN_MASKED_LENGTH).collect()
    }
}

impl AgentAccess {
    /// Returns `policy` with what the agent needs, and opens the operator's further routes.
    pub fn extend_policy(&mut self, policy: &SandboxPolicy) -> SandboxPolicy {
        for ModelEndpoint { routes, .. } in &mut self.endpoints {
            // The operator's routes come after the guarded routes, and before the refused ones.
            routes.extend(policy.model_routes.iter().filter_map(|route| ModelRoute::parse(route)));
            routes.sort_by_key(|route| matches!(route.guard, RouteGuard::QuietlyRefused));
        }
        let mut policy = policy.clone();
        policy.readable.append(&mut self.readable);
        policy.env.append(&mut self.passed_variables);
        policy.env.retain(|name| !self.withheld_variables.contains(name));
        policy
    }

    /// The proxy has one endpoint for each host, and a gateway may serve several providers.
    pub fn add_endpoint(&mut self, mut new: ModelEndpoint) {
        let Some(known) = self.endpoints.iter_mut().find(|known| known.host == new.host) else {
            return self.endpoints.push(new);
        };
        known.routes.append(&mut new.routes);
        known.keys.append(&mut new.keys);
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.variables.push((name.into(), value.into()));
    }

    /// Passes on the operator's variables `names`, which are separated by spaces.
    pub fn pass(&mut self, names: &str) {
        self.passed_variables.extend(names.split_whitespace().map(String::from));
    }

    /// Lets the agent renew `login` by `route` on `host`, and returns the login's key.
    pub fn add_login(&mut self, login: StoredLogin, host: &str, route: &str) -> ApiKey {
        self.endpoints.push(ModelEndpoint::on(host, &[]).with(RouteGuard::Renews(login.clone()), route));
        let headers = KEY_HEADERS.map(String::from).into();
        ApiKey { placeholder: login.placeholder.clone(), headers, secret: KeySource::Of(login) }
    }

    /// Gives the variable `name` a placeholder for `secret`, if there is one.
    pub fn mask(&mut self, name: &str, prefix: &str, secret: Option<String>) -> Option<ApiKey> {
        self.withheld_variables.push(name.into());
        secret.map(|secret| ApiKey::new(prefix, secret)).inspect(|key| self.set(name, &key.placeholder))
    }
}

/// The value of the operator's variable, unless it is blank.
pub fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Runs the operator's shell line that prints a key.
pub async fn key_from_command(line: Option<String>) -> io::Result<Option<String>> {
    let Some(line) = line else { return Ok(None) };
    let mut command = tokio::process::Command::from(copilotd_system::shell(&line));
    let output = copilotd_system::output_within(command.current_dir("/"), KEY_COMMAND_TIMEOUT).await??;
    match output.status.success() {
        true => Ok(Some(String::from_utf8_lossy(&output.stdout).trim().into())),
        false => Err(io::Error::other(format!("the command for the model's key failed with {}", output.status))),
    }
}
