//! Tokens that git uses in place of the operator's own credentials, such as a GitHub App's.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use copilotd_core::text::same_name;
use parking_lot::RwLock;
use url::Url;

use crate::clones::RemoteUrl;
use crate::git::git;

/// The last one fetches what a partial clone lacks.
const REMOTE_COMMANDS: [&str; 6] = ["clone", "fetch", "ls-remote", "push", "lfs", "ls-tree"];
const HEADER_VARIABLE: &str = "COPILOTD_GIT_HEADER";

/// Git runs in many places that know only a folder, so the logins belong to the process.
static LOGINS: RwLock<Vec<GitLogin>> = RwLock::new(Vec::new());

/// A token for the repositories of some owners on one server.
#[derive(Clone)]
pub struct GitLogin {
    pub site: Url,
    pub owners: Vec<String>,
    pub token: Arc<dyn TokenSource>,
}

#[async_trait]
pub trait TokenSource: Send + Sync {
    async fn token(&self) -> Result<String>;
}

/// What gives one git command its login. The token is in a variable, since any user can read arguments.
pub(crate) struct LoginOptions {
    pub args: Vec<String>,
    pub variable: (&'static str, String),
}

pub fn set_logins(logins: Vec<GitLogin>) {
    *LOGINS.write() = logins;
}

/// `None` if the command asks no server, or one for which there is no login.
pub(crate) async fn options_for(folder: &Path, args: &[OsString]) -> Result<Option<LoginOptions>> {
    let logins = LOGINS.read().clone();
    let Some(command) = args.first().filter(|it| !logins.is_empty() && REMOTE_COMMANDS.iter().any(|name| it == name))
    else {
        return Ok(None);
    };
    let address = match args.iter().position(|arg| arg == "--").filter(|_| command == "clone") {
        Some(at) => args.get(at + 1).map(|address| address.to_string_lossy().into_owned()),
        None => Box::pin(git(folder, ["config", "remote.origin.url"]).answer()).await?,
    };
    let Some((address, url)) = address.as_ref().and_then(|it| Some((it, RemoteUrl::parse(it)?))) else {
        return Ok(None);
    };
    let owner = url.path.split('/').next().unwrap_or_default();
    let is_its = |login: &&GitLogin| {
        url.may_be_on(login.site.host_str().unwrap_or_default()) && login.owners.iter().any(|it| same_name(it, owner))
    };
    let Some(login) = logins.iter().find(is_its) else { return Ok(None) };
    let pair = BASE64_STANDARD.encode(format!("x-access-token:{}", login.token.token().await?));
    let typed = &address[..address.rfind(&url.path).unwrap_or(0)];
    let args = git_options(&format!("{}{owner}/", login.site), &format!("{typed}{owner}/"));
    Ok(Some(LoginOptions { args, variable: (HEADER_VARIABLE, format!("Authorization: Basic {pair}")) }))
}

/// `typed` is how the clone's address begins. By SSH, git would act as the operator, and so would a credential helper.
fn git_options(prefix: &str, typed: &str) -> Vec<String> {
    let is_plain = typed == crate::settings::without_credentials(typed);
    let rewriting = is_plain.then(|| ["-c".into(), format!("url.{prefix}.insteadOf={typed}")]);
    let header = format!("--config-env=http.{prefix}.extraHeader={HEADER_VARIABLE}");
    [header, "-c".into(), format!("credential.{prefix}.helper=")]
        .into_iter()
        .chain(rewriting.into_iter().flatten())
        .collect()
}
