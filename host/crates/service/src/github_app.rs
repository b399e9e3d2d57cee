//! Sets a GitHub App up through GitHub's manifest flow, and has git use the apps in the config.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use copilotd_config::{Config, GITHUB, GitHubApp, Home, Secret, SourceConfig, replace_file};
use copilotd_plugins::github_app::{AppTokens, GitHubSite};
use copilotd_worktree::{GitLogin, TokenSource};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::{Context, Failure, Reporter, Result};

const PERSONS_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const INSTALLATION_POLL_INTERVAL: Duration = Duration::from_secs(2);

struct TokensForGit(AppTokens);

#[async_trait]
impl TokenSource for TokensForGit {
    async fn token(&self) -> anyhow::Result<String> {
        Ok(self.0.current().await?.token)
    }
}

/// From now on, this process's git acts as a source's app in the repositories that the source's rules name.
pub fn log_git_in(home: &Home, config: &Config) {
    let policy = config.policy();
    let login = |(name, source): (&String, &SourceConfig)| {
        let token = source.settings.get("token").filter(|_| source.plugin == GITHUB)?.clone();
        let Ok(Secret::App(app)) = Secret::from_setting("token", token, home.path()) else { return None };
        let repos = policy.code_homes().into_iter().filter(|(of, _)| of == name);
        let (owners, site) =
            (repos.filter_map(|(_, repo)| repo.split('/').next().map(String::from)).collect(), site_of(source).ok()?);
        Some(GitLogin {
            site: site.web.clone(),
            owners,
            token: Arc::new(TokensForGit(AppTokens::new(*app, site, home))),
        })
    };
    copilotd_worktree::set_logins(config.sources.iter().filter_map(login).collect());
}

fn site_of(source: &SourceConfig) -> Result<GitHubSite> {
    GitHubSite::at(source.settings.get("url").and_then(Value::as_str).unwrap_or("github.com"))
        .context("the source's `url`")
}

/// Makes an app that belongs to `organisation`, or else to the person in the browser, and waits until it is installed.
/// `open` gets the address at which that person begins. Returns the source's new `token`.
pub async fn set_up(
    home: &Home,
    source: &SourceConfig,
    organisation: Option<&str>,
    open: impl FnOnce(&str),
    reporter: &dyn Reporter,
) -> Result<Value> {
    let (site, secret, (sender, mut codes)) =
        (site_of(source)?, uuid::Uuid::new_v4().simple().to_string(), mpsc::channel(1));
    let owner = organisation.map(|name| format!("organizations/{name}/")).unwrap_or_default();
    let form = format!("{}{owner}settings/apps/new", site.web);
    let mut server =
        copilotd_web::app_setup_server(&secret, &form, manifest(&site, &secret, organisation.is_some()), sender);
    let address = server.listen_on(Some("127.0.0.1:0")).await.context("no port could be opened")?;
    open(&format!("http://{}/{secret}", address.ok_or_else(|| Failure::new("no port could be opened"))?));

    let returned = tokio::time::timeout(PERSONS_TIMEOUT, codes.recv()).await.ok().flatten();
    let (code, browser) =
        returned.ok_or("GitHub has not come back with an app").or_hint("run the same command again")?;
    let created = site.create_app(&code).await.context("the app's key could not be fetched")?;
    let key = home.apps().join(format!("{}.pem", created.id));
    let saving = home.create().and_then(|()| copilotd_system::create_private_folder(&home.apps()));
    saving.and_then(|()| replace_file(&key, &created.pem)).context(key.display())?;
    let token = json!({ "app": { "id": created.id, "key": { "file": format!("apps/{}.pem", created.id) } } });
    let installing = format!("{}/installations/new", created.html_url);
    reporter.say(&format!("The app is made. If this ends early, set the source's `token` to {token}"));
    reporter.say(&format!("Now install it on your repositories: {installing}"));
    let _ = browser.send(installing);

    let app = GitHubApp { id: created.id, key: Secret::File(key), owner: None };
    let (tokens, began) = (AppTokens::new(app, site, home), Instant::now());
    while let Err(fault) = tokens.current().await {
        if began.elapsed() > PERSONS_TIMEOUT {
            return Err(Failure::new(fault));
        }
        tokio::time::sleep(INSTALLATION_POLL_INTERVAL).await;
    }
    Ok(token)
}

/// It may not write workflows, which would run an agent's code with the repository's secrets. A name must be unique on
/// all of GitHub.
fn manifest(site: &GitHubSite, secret: &str, has_teams: bool) -> Value {
    let mut manifest = json!({
        "name": format!("copilotd-{:.6}", copilotd_core::text::checksum(secret)),
        "url": site.web.as_str(),
        "public": false,
        "default_permissions": {
            "contents": "write", "issues": "write", "pull_requests": "write",
            "actions": "read", "checks": "read", "metadata": "read", "statuses": "read",
        },
    });
    if has_teams {
        manifest["default_permissions"]["members"] = "read".into();
    }
    manifest
}
