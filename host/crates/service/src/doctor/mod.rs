//! Checks all that the daemon needs. Unlike a start, it goes on after a problem, to name them all. It changes nothing.

mod chat;
mod diagnostics;

use copilotd_config::{Config, GITHUB, Home, MachineIdentity};
use copilotd_core::Role;
use copilotd_core::ports::SourceError;
use copilotd_daemon::DaemonSetup;
use copilotd_worktree::GitWorktrees;

pub use self::diagnostics::{Diagnostics, Severity};
use crate::daemon::chat::{current_home, start_advice};
use crate::daemon::checks::{agents_in_use, check_agent};
use crate::daemon::instance::{DaemonInfo, is_predecessor_running, is_running, predecessor_running};
use crate::daemon::webhooks::{self, NO_SECRETS};
use crate::daemon::wiring::{self, Wiring};
use crate::queries::Queries;
use crate::{Failure, Result, folder_trust};

pub async fn diagnose(home: &Home) -> Diagnostics {
    let mut diagnostics = Diagnostics::default();
    diagnostics.check_git().await;
    if let Some(loaded) = diagnostics.require("config", copilotd_config::load(home).map_err(Failure::new)) {
        diagnostics.add("config", Severity::Ok, format!("rules: {}", loaded.config.all_rules().count()));
        loaded.warnings.iter().for_each(|warning| diagnostics.add("config", Severity::Warning, warning));
        let chat = check_chat(home, &mut diagnostics).await;
        if diagnostics.require("chat", chat) == Some(false) || loaded.config.has_rules() {
            diagnostics.check_sandbox(&loaded.config.policy(MachineIdentity::default()));
            let checked = check_setup(home, &loaded.config, &mut diagnostics).await;
            diagnostics.require("rules", checked);
        }
    }
    let checked = check_daemon(home, &mut diagnostics).await;
    diagnostics.require("state", checked);
    diagnostics
}

/// Returns whether the config has a chat platform.
async fn check_chat(home: &Home, diagnostics: &mut Diagnostics) -> Result<bool> {
    let home = current_home(home)?;
    let loaded = copilotd_config::load(&home)?;
    if let Some(file) = home.bridge_config() {
        diagnostics.add("chat", Severity::Ok, format!("`copilotd chat run` uses {}", file.display()));
        loaded.warnings.iter().for_each(|warning| diagnostics.add("chat", Severity::Warning, warning));
    }
    let has_chat = !loaded.config.chat.platforms.is_empty();
    if has_chat {
        diagnostics.check_chat(&home, &loaded.config).await?;
    }
    Ok(has_chat)
}

async fn check_setup(home: &Home, config: &Config, diagnostics: &mut Diagnostics) -> Result {
    let mut wiring = Wiring::for_command(home, config).await?;
    let setup = wiring.setup(config).await?;
    let worktrees = wiring::worktrees(config, wiring.implicit.as_ref(), None);
    let watched = setup.policy.polled();
    let mut catalogue = wiring::catalogue(home)?;
    for plugin in &config.installed {
        let loaded = catalogue.named(&plugin.name, &config.installed).await.map_err(Failure::new);
        diagnostics.check(
            &format!("plugin {}", plugin.name),
            loaded.map(|_| format!("{}, {:.12}", plugin.kind, plugin.sha256)),
        );
    }
    let mut is_online = true;
    for (name, settings) in config.sources.iter().filter(|(name, _)| watched.iter().any(|(source, _)| source == name)) {
        if settings.plugin == GITHUB && diagnostics.0.iter().all(|diagnostic| diagnostic.about != "gh") {
            diagnostics.check_gh().await;
        }
        let (about, source) = (format!("source {name}"), setup.source(name).map_err(Failure::new)?);
        let account = source.account().await;
        match &account {
            Ok(account) => diagnostics.add(&about, Severity::Ok, format!("acts as {}", account.login)),
            Err(SourceError::NotVisible(why)) => {
                let advice = "unless it is an app's, check the source's `url` and the token's scopes";
                diagnostics.add(&about, Severity::Warning, format!("its token has no account ({why}); {advice}"));
            }
            Err(error) => {
                diagnostics.check(&about, Err(Failure::new(error)));
                is_online = false;
                continue;
            }
        }
        for (_, repo) in watched.iter().filter(|(source, _)| source == name) {
            if diagnostics.check(repo, check_repository(&setup, &worktrees, name, repo).await)
                && let (Ok(account), Some(_)) = (&account, source.pull_requests())
                && source.role(repo, account).await.is_ok_and(|role| role < Role::Write)
            {
                diagnostics.add(
                    repo,
                    Severity::Warning,
                    format!("{} has no write access there; grant it", account.login),
                );
            }
        }
    }
    check_webhooks(home, config, &mut wiring, diagnostics).await;
    for (name, agent) in agents_in_use(&setup) {
        diagnostics.check(&format!("agent {name}"), check_agent(name, agent, is_online).await);
    }
    match folder_trust::untrusted(home, config).await {
        Ok(folders) if folders.is_empty() => {}
        Ok(folders) => {
            let message = format!(
                "Copilot does not trust {}, so nothing there can be steered from GitHub; run `copilotd trust`",
                folders.iter().map(|folder| folder.display().to_string()).collect::<Vec<_>>().join(", ")
            );
            diagnostics.add("trust", Severity::Warning, message);
        }
        Err(failure) => diagnostics.add("trust", Severity::Warning, failure),
    }
    Ok(())
}

/// Returns where its clone is, or will be.
async fn check_repository(setup: &DaemonSetup, worktrees: &GitWorktrees, source: &str, repo: &str) -> Result<String> {
    let repository = async { setup.source(source)?.repository(repo).await }
        .await
        .map_err(|error| Failure::new(error.to_string()))?;
    if !setup.policy.code_homes().contains(&(source, repo)) {
        return Ok("found".into());
    }
    let expected = worktrees.likely_clone(repo).await;
    match (worktrees.find(repo, &repository).await.map_err(Failure::new)?, repository.clone_url) {
        (Some(clone), _) => Ok(clone.display().to_string()),
        (None, Some(_)) => Ok(format!("to be cloned into {}", expected.display())),
        (None, None) => Err(Failure::new(format!(
            "{} is not a git repository; put the clone there, set `repoHome`, or give the rule a `codeHost`",
            expected.display()
        ))),
    }
}

async fn check_daemon(home: &Home, diagnostics: &mut Diagnostics) -> Result {
    let queries = Queries::peek(home).await?;
    diagnostics.add("state", Severity::Ok, format!("sessions: {}, in {}", queries.sessions.len(), queries.location));
    match DaemonInfo::read(home) {
        Some(info) => {
            diagnostics.add("daemon", Severity::Ok, format!("running as process {}", info.pid));
            info.control.detail().into_iter().for_each(|detail| diagnostics.add("control", Severity::Warning, detail));
            for (bot, problem) in &info.bots {
                problem.iter().for_each(|problem| {
                    diagnostics.add("daemon", Severity::Warning, format!("{bot} is not connected: {problem}"))
                });
            }
            for trouble in queries.troubles().await? {
                diagnostics.add("daemon", Severity::Warning, format!("{}: {}", trouble.about, trouble.message));
            }
        }
        None if is_predecessor_running(home) => diagnostics.add("daemon", Severity::Error, predecessor_running(home)),
        None => diagnostics.add("daemon", Severity::Warning, start_advice(home)),
    }
    Ok(())
}

/// A running daemon holds the address itself.
async fn check_webhooks(home: &Home, config: &Config, wiring: &mut Wiring, diagnostics: &mut Diagnostics) {
    let Some(address) = &config.webhooks.listen else {
        if config.sources.values().any(|settings| settings.webhook_secret.is_some()) {
            diagnostics.add(
                "webhooks",
                Severity::Warning,
                "a source has a `webhookSecret`, but `webhooks.listen` is not set",
            );
        }
        return;
    };
    if !is_running(home) {
        diagnostics.require(
            "webhooks",
            tokio::net::TcpListener::bind(address).await.map_err(|error| webhooks::unusable(address, error)),
        );
    }
    match diagnostics.require("webhooks", webhooks::load_sources(home, config, wiring).await) {
        Some(webhook_sources) if webhook_sources.is_empty() => {
            diagnostics.add("webhooks", Severity::Warning, NO_SECRETS)
        }
        Some(webhook_sources) => diagnostics.add(
            "webhooks",
            Severity::Ok,
            format!("for {}", Vec::from_iter(webhook_sources.into_keys()).join(", ")),
        ),
        None => {}
    }
}
