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

use crate::clones::{RemoteUrl, behind_alias};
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
    if logins.is_empty() || !args.first().is_some_and(|it| REMOTE_COMMANDS.iter().any(|name| it == name)) {
        return Ok(None);
    }
    // A clone and a submodule's mirror name their address.
    let named = args.iter().skip_while(|arg| *arg != "--").nth(1).map(|address| address.to_string_lossy().into_owned());
    let address = match named {
        None => Box::pin(git(folder, ["config", "remote.origin.url"]).answer()).await?,
        named => named,
    };
    let Some((address, url)) = address.as_ref().and_then(|it| Some((it, RemoteUrl::parse(it)?))) else {
        return Ok(None);
    };
    let owner = url.path.split('/').next().unwrap_or_default();
    for login in logins.iter().filter(|login| login.owners.iter().any(|it| same_name(it, owner))) {
        let is_behind_alias =
            async || Box::pin(behind_alias(folder, &url)).await.is_some_and(|it| is_by_ssh_on(&it, &login.site));
        let is_on_site = match Url::parse(address).ok().filter(|it| it.scheme().starts_with("http")) {
            Some(web) => web.origin() == login.site.origin(),
            None => is_by_ssh_on(&url, &login.site) || is_behind_alias().await,
        };
        if is_on_site {
            let pair = BASE64_STANDARD.encode(format!("x-access-token:{}", login.token.token().await?));
            let typed = &address[..address.rfind(&url.path).unwrap_or(0)];
            let args = git_options(&format!("{}{owner}/", login.site), &format!("{typed}{owner}/"));
            return Ok(Some(LoginOptions {
                args,
                variable: (HEADER_VARIABLE, format!("Authorization: Basic {pair}")),
            }));
        }
    }
    Ok(None)
}

fn is_by_ssh_on(url: &RemoteUrl, site: &Url) -> bool {
    site.host_str() == Some(url.host.trim_start_matches("ssh."))
}

/// `typed` is how the address begins. By SSH, git would act as the operator, and so would a credential helper.
fn git_options(prefix: &str, typed: &str) -> Vec<String> {
    let mut settings = vec![format!("credential.{prefix}.helper="), "protocol.ssh.allow=never".into()];
    if typed == crate::settings::without_credentials(typed) {
        settings.extend(["insteadOf", "pushInsteadOf"].map(|key| format!("url.{prefix}.{key}={typed}")));
    }
    let header = format!("--config-env=http.{prefix}.extraHeader={HEADER_VARIABLE}");
    settings.into_iter().flat_map(|setting| ["-c".into(), setting]).chain([header]).collect()
}
