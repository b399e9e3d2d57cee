//! Checks all that the daemon needs. Unlike a start, it goes on after a problem, to name them all. It changes nothing.

mod chat;
mod diagnostics;
mod workflow;

use copilotd_config::{Config, Home};
use copilotd_core::Role;
use copilotd_core::ports::{CheckState, Source, SourceError};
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
    if let Some(loaded) = diagnostics.require("config", copilotd_config::load(home)) {
        diagnostics.pass("config", format!("rules: {}", loaded.config.all_rules().count()));
        loaded.warnings.iter().for_each(|warning| diagnostics.warn("config", warning));
        let chat = check_chat(home, &mut diagnostics).await;
        if diagnostics.require("chat", chat) == Some(false) || loaded.config.has_rules() {
            diagnostics.check_sandbox(&loaded.config.policy());
            let checked = check_setup(home, &loaded.config, &mut diagnostics).await;
            diagnostics.require("rules", checked);
            if let Some(program) = loaded.config.notify_command.first() {
                let missing = |_| format!("`{program}` was not found or is not executable");
                diagnostics
                    .check("notifyCommand", which::which(program).map(|it| it.display().to_string()).map_err(missing));
            }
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
        diagnostics.pass("chat", format!("`copilotd chat run` uses {}", file.display()));
        loaded.warnings.iter().for_each(|warning| diagnostics.warn("chat", warning));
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
        let loaded = catalogue.named(&plugin.name, &config.installed).await;
        let found = loaded.map(|_| format!("{}, {:.12}", plugin.kind, plugin.sha256));
        diagnostics.check(&format!("plugin {}", plugin.name), found);
    }
    let mut is_online = true;
    for (name, settings) in config.sources.iter().filter(|(name, _)| watched.iter().any(|(source, _)| source == name)) {
        if settings.needs_gh() && diagnostics.0.iter().all(|diagnostic| diagnostic.about != "gh") {
            diagnostics.check_gh().await;
        }
        let (about, source) = (format!("source {name}"), setup.source(name).map_err(Failure::new)?);
        let account = source.account().await;
        match &account {
            Ok(account) => {
                let mentions = match account.as_bot(settings.bot_account) {
                    _ if !source.is_remote() => String::new(),
                    Some(bot) => format!(", and a mention of @{bot} is a command"),
                    None => "; without `botAccount`, a mention of it is no command".into(),
                };
                diagnostics.pass(&about, format!("acts as {}{mentions}", account.login));
            }
            Err(SourceError::NotVisible(why)) => {
                let advice = "unless it is an app's, check the source's `url` and the token's scopes";
                diagnostics.warn(&about, format!("its token has no account ({why}); {advice}"));
            }
            Err(error) => {
                diagnostics.fail(&about, error);
                is_online = false;
                continue;
            }
        }
        for (_, repo) in watched.iter().filter(|(source, _)| source == name) {
            if diagnostics.check(repo, check_repository(&setup, &worktrees, name, repo).await)
                && let (Ok(account), Some(_)) = (&account, source.pull_requests())
                // An app has permissions in place of a role.
                && !account.is_bot
                && setup.policy.rules.iter().any(|rule| pushes_to(rule, name, repo))
                && source.role(repo, account).await.is_ok_and(|role| role < Role::Write)
            {
                diagnostics.warn(
                    repo,
                    format!("{} has no write access there; grant it, or set `pullRequest.fork`", account.login),
                );
            }
            diagnostics.check_workflow(&setup.policy, name, source, repo).await;
            for what in unreadable_checks(source, repo).await.unwrap_or_default() {
                diagnostics.warn(repo, format!("the token cannot read {what}; their failures start no repair"));
            }
        }
    }
    check_interfaces(&setup, diagnostics);
    check_webhooks(home, config, &mut wiring, diagnostics).await;
    for (name, agent) in agents_in_use(&setup) {
        diagnostics.check(&format!("agent {name}"), check_agent(name, agent, is_online).await);
    }
    match folder_trust::untrusted(home, config).await {
        Ok(folders) if folders.is_empty() => {}
        Ok(folders) => {
            let folders = folders.iter().map(|folder| folder.display().to_string()).collect::<Vec<_>>().join(", ");
            let effect = "so nothing there can be steered from GitHub; run `copilotd trust`";
            diagnostics.warn("trust", format!("Copilot does not trust {folders}, {effect}"));
        }
        Err(failure) => diagnostics.warn("trust", failure),
    }
    Ok(())
}

/// Names what a rule asks for and its source cannot do.
fn check_interfaces(setup: &DaemonSetup, diagnostics: &mut Diagnostics) {
    for rule in &setup.policy.rules {
        let (about, now) = (format!("rule {}", rule.name), crate::clock::now());
        match (
            rule.schedule.as_ref().and_then(|it| it.schedule.next_turn(now, now)),
            setup.issue_creation(&rule.source),
        ) {
            (Some(_), Err(why)) => diagnostics.fail(&about, format!("it has a `schedule`, but {why}")),
            (Some(next), Ok(_)) => diagnostics.pass(&about, format!("its schedule is next due at {next}")),
            (None, _) => {}
        }
        let (name, options) = (rule.code_of("").0, &rule.pull_request);
        let asked = [
            ("draft", options.opens_as_draft),
            ("labels", !options.labels.is_empty()),
            ("reviewers", options.reviewers.as_ref().is_some_and(|all| !all.is_empty())),
            ("autoMerge", options.auto_merge.is_some()),
        ];
        if setup.source(name).is_ok_and(|source| source.pull_request_actions().is_none()) {
            for (key, _) in asked.iter().filter(|(_, is_asked)| *is_asked) {
                let why = format!(
                    "`pullRequest.{key}` has no effect, since the source `{name}` lacks `pull-request-actions`"
                );
                diagnostics.warn(&format!("rule {}", rule.name), why);
            }
        }
    }
}

/// Returns where its clone is, or will be.
async fn check_repository(setup: &DaemonSetup, worktrees: &GitWorktrees, source: &str, repo: &str) -> Result<String> {
    let repository = async { setup.source(source)?.repository(repo).await }.await.map_err(Failure::new)?;
    if !setup.policy.code_homes().contains(&(source, repo)) {
        return Ok("found".into());
    }
    let expected = worktrees.likely_clone(repo).await;
    let advice = "put the clone there, set `repoHome`, or give the rule a `codeHost`";
    match (worktrees.find(repo, &repository).await.map_err(Failure::new)?, repository.clone_url) {
        (Some(clone), _) => Ok(clone.display().to_string()),
        (None, Some(_)) => Ok(format!("to be cloned into {}", expected.display())),
        (None, None) => Err(Failure::new(format!("{} is not a git repository; {advice}", expected.display()))),
    }
}

/// The kinds of check that the source's token may not read, tried on the default branch.
async fn unreadable_checks(source: &dyn Source, repo: &str) -> Option<Vec<String>> {
    let (checks, branch) = (source.checks()?, source.repository(repo).await.ok()?.default_branch?);
    let all = checks.list(repo, &branch).await.ok()?.into_iter();
    Some(all.filter(|check| check.state == CheckState::Unreadable).filter_map(|check| check.summary).collect())
}

async fn check_daemon(home: &Home, diagnostics: &mut Diagnostics) -> Result {
    let queries = Queries::peek(home).await?;
    diagnostics.pass("state", format!("sessions: {}, in {}", queries.sessions.len(), queries.location));
    match DaemonInfo::read(home) {
        Some(info) => {
            diagnostics.pass("daemon", format!("running as process {}", info.pid));
            info.version_problem().into_iter().for_each(|problem| diagnostics.warn("daemon", problem));
            info.control.detail().into_iter().for_each(|detail| diagnostics.warn("control", detail));
            for (bot, problem) in info.bots.iter().filter_map(|(bot, problem)| Some((bot, problem.as_ref()?))) {
                diagnostics.warn("daemon", format!("{bot} is not connected: {problem}"));
            }
            for trouble in queries.troubles().await? {
                diagnostics.warn("daemon", format!("{}: {}", trouble.about, trouble.message));
            }
        }
        None if is_predecessor_running(home) => diagnostics.fail("daemon", predecessor_running(home)),
        None => diagnostics.warn("daemon", start_advice(home)),
    }
    Ok(())
}

/// A running daemon holds the address itself.
async fn check_webhooks(home: &Home, config: &Config, wiring: &mut Wiring, diagnostics: &mut Diagnostics) {
    let Some(address) = &config.webhooks.listen else {
        if config.sources.values().any(|settings| settings.webhook_secret.is_some()) {
            diagnostics.warn("webhooks", "a source has a `webhookSecret`, but `webhooks.listen` is not set");
        }
        return;
    };
    if !is_running(home)
        && let Err(error) = tokio::net::TcpListener::bind(address).await
    {
        diagnostics.fail("webhooks", webhooks::unusable(address, error));
    }
    match webhooks::load_sources(home, config, wiring).await {
        Ok(sources) if sources.is_empty() => diagnostics.warn("webhooks", NO_SECRETS),
        Ok(sources) => diagnostics.pass("webhooks", format!("for {}", Vec::from_iter(sources.into_keys()).join(", "))),
        Err(failure) => diagnostics.fail("webhooks", failure),
    }
}

fn pushes_to(rule: &copilotd_core::Rule, source: &str, repo: &str) -> bool {
    !rule.pull_request.is_from_own_fork && rule.repos.iter().any(|watched| rule.code_of(watched) == (source, repo))
}
