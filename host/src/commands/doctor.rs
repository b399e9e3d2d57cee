//! Unlike a start, this goes on after a problem, to name them all. It changes nothing.

use copilotd_config::{Config, GITHUB, Home, Machine};
use copilotd_core::Role;
use copilotd_core::ports::SourceError;
use copilotd_daemon::{Setup, describe};
use copilotd_worktree::GitWorktrees;

use super::trust;
use crate::daemon::chat::{current_home, start_advice};
use crate::daemon::checks::{agents_in_use, check_agent};
use crate::daemon::instance::{DaemonInfo, is_predecessor_running, predecessor_running};
use crate::daemon::webhooks;
use crate::daemon::wiring::{self, Wiring};
use crate::failure::{Failure, Result};
use crate::findings::{Findings, Level};
use crate::output;
use crate::records::Records;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let mut findings = Findings::default();
    findings.check_git().await;
    if let Some(loaded) = findings.require("config", copilotd_config::load(home).map_err(Failure::new)) {
        findings.add("config", Level::Ok, format!("rules: {}", loaded.config.all_rules().count()));
        loaded.warnings.iter().for_each(|warning| findings.add("config", Level::Warning, warning));
        let chat = check_chat(home, &mut findings).await;
        if findings.require("chat", chat) == Some(false) || loaded.config.has_rules() {
            findings.check_sandbox(&loaded.config.policy(Machine::default()));
            let checked = check_setup(home, &loaded.config, &mut findings).await;
            findings.require("rules", checked);
        }
    }
    let checked = check_daemon(home, &mut findings).await;
    findings.require("state", checked);
    if args.json {
        output::json(&findings)?;
    } else {
        findings.print();
    }
    match findings.errors() {
        0 => Ok(()),
        errors => Err(Failure::new(format!("{errors} of the checks failed"))),
    }
}

/// Returns whether there is any.
async fn check_chat(home: &Home, findings: &mut Findings) -> Result<bool> {
    let home = current_home(home)?;
    let loaded = copilotd_config::load(&home)?;
    if let Some(file) = home.bridge_config() {
        findings.add("chat", Level::Ok, format!("`copilotd chat run` uses {}", file.display()));
        loaded.warnings.iter().for_each(|warning| findings.add("chat", Level::Warning, warning));
    }
    let has_chat = !loaded.config.chat.platforms.is_empty();
    if has_chat {
        findings.check_chat(&home, &loaded.config).await?;
    }
    Ok(has_chat)
}

async fn check_setup(home: &Home, config: &Config, findings: &mut Findings) -> Result {
    let mut wiring = Wiring::new(home, Machine::default())?;
    wiring.stand_in_for_rules(config).await?;
    let setup = wiring.setup(config).await?;
    let worktrees = wiring::worktrees(config, wiring.implicit.as_ref(), None);
    let watched = setup.policy.polled();
    let mut catalogue = wiring::catalogue(home)?;
    for plugin in &config.installed {
        let loaded = catalogue.named(&plugin.name, &config.installed).await.map_err(Failure::new);
        findings.check(
            &format!("plugin {}", plugin.name),
            loaded.map(|_| format!("{}, {:.12}", plugin.kind, plugin.sha256)),
        );
    }
    let mut is_online = true;
    for (name, settings) in config.sources.iter().filter(|(name, _)| watched.iter().any(|(source, _)| source == name)) {
        if settings.plugin == GITHUB && findings.0.iter().all(|finding| finding.about != "gh") {
            findings.check_gh().await;
        }
        let (about, source) = (format!("source {name}"), setup.source(name).map_err(Failure::new)?);
        let account = source.account().await;
        match &account {
            Ok(account) => findings.add(&about, Level::Ok, format!("acts as {}", account.login)),
            Err(SourceError::NotVisible(why)) => {
                let advice = "unless it is an app's, check the source's `url` and the token's scopes";
                findings.add(&about, Level::Warning, format!("its token has no account ({why}); {advice}"));
            }
            Err(error) => {
                findings.check(&about, Err(Failure::new(describe(error))));
                is_online = false;
                continue;
            }
        }
        for (_, repo) in watched.iter().filter(|(source, _)| source == name) {
            if findings.check(repo, clone(&setup, &worktrees, name, repo).await.map_err(Failure::new))
                && let (Ok(account), Some(_)) = (&account, source.pull_requests())
                && source.role(repo, account).await.is_ok_and(|role| role < Role::Write)
            {
                findings.add(repo, Level::Warning, format!("{} has no write access there; grant it", account.login));
            }
        }
    }
    webhooks::check(home, config, &mut wiring, findings).await;
    for (name, agent) in agents_in_use(&setup) {
        findings.check(&format!("agent {name}"), check_agent(name, agent, is_online).await);
    }
    match trust::untrusted(home, config).await {
        Ok(folders) if folders.is_empty() => {}
        Ok(folders) => {
            let message = format!(
                "Copilot does not trust {}, so nothing there can be steered from GitHub; run `copilotd trust`",
                folders.iter().map(|folder| folder.display().to_string()).collect::<Vec<_>>().join(", ")
            );
            findings.add("trust", Level::Warning, message);
        }
        Err(failure) => findings.add("trust", Level::Warning, failure.with_hint()),
    }
    Ok(())
}

async fn clone(
    setup: &Setup,
    worktrees: &GitWorktrees,
    source: &str,
    repo: &str,
) -> std::result::Result<String, String> {
    let repository = async { setup.source(source)?.repository(repo).await }.await.map_err(|error| describe(&error))?;
    if !setup.policy.code_homes().contains(&(source, repo)) {
        return Ok("found".into());
    }
    let expected = worktrees.likely_clone(repo).await;
    match (worktrees.find(repo, &repository).await?, repository.clone_url) {
        (Some(clone), _) => Ok(clone.display().to_string()),
        (None, Some(_)) => Ok(format!("to be cloned into {}", expected.display())),
        (None, None) => Err(format!(
            "{} is not a git repository; put the clone there, set `repoHome`, or give the rule a `codeHost`",
            expected.display()
        )),
    }
}

async fn check_daemon(home: &Home, findings: &mut Findings) -> Result {
    let records = Records::peek(home).await?;
    findings.add("state", Level::Ok, format!("sessions: {}, in {}", records.sessions.len(), records.location));
    match DaemonInfo::read(home) {
        Some(info) => {
            findings.add("daemon", Level::Ok, format!("running as process {}", info.pid));
            info.control.detail().into_iter().for_each(|detail| findings.add("control", Level::Warning, detail));
            for (bot, problem) in &info.bots {
                problem.iter().for_each(|problem| {
                    findings.add("daemon", Level::Warning, format!("{bot} is not connected: {problem}"))
                });
            }
            for trouble in records.troubles().await? {
                findings.add("daemon", Level::Warning, format!("{}: {}", trouble.about, trouble.message));
            }
        }
        None if is_predecessor_running(home) => {
            findings.add("daemon", Level::Error, predecessor_running(home).with_hint())
        }
        None => findings.add("daemon", Level::Warning, start_advice(home)),
    }
    Ok(())
}
