//! What must be right before a daemon starts. Nothing in the home folder is created or changed here.
//!
//! Only a definite mistake stops the start. An outage does not: the daemon starts, and `status` names the trouble.

use std::collections::BTreeSet;
use std::time::Duration;

use copilotd_config::Home;
use copilotd_core::Agent;
use copilotd_core::ports::{SourceError, SourceResult};
use copilotd_daemon::Setup;
use copilotd_runner::{CopilotProblem, check_copilot};
use copilotd_store::Store;
use tokio::time::Instant;

use super::wiring::Wiring;
use crate::failure::{Failure, Result};
use crate::records::Records;

const PATIENCE: Duration = Duration::from_secs(10);

pub struct Checked {
    pub wiring: Wiring,
    pub setup: Setup,
    pub records: Records,
    pub config_text: Option<String>,
    pub warnings: Vec<String>,
}

pub async fn check_everything(home: &Home) -> Result<Checked> {
    let config_text = copilotd_config::read_text(home)?;
    let loaded = copilotd_config::parse(config_text.as_deref().unwrap_or("{}"), home)?;
    let records = Records::load(home).await?;
    copilotd_worktree::check_git().await.map_err(Failure::new)?;
    let mut wiring = Wiring::new(home, &loaded.config).await?;
    let setup = wiring.setup(loaded.config).await?;
    let is_online = check_sources(&setup, &records).await?;
    check_agents(&setup, is_online).await?;
    Ok(Checked { wiring, setup, records, config_text, warnings: loaded.warnings })
}

/// Returns whether every source answered.
async fn check_sources(setup: &Setup, records: &Records) -> Result<bool> {
    let polled = records.query(Store::polls).await?;
    let deadline = Instant::now() + PATIENCE;
    let (mut is_online, mut signed_in) = (true, BTreeSet::new());
    for (name, repo) in setup.policy.watched() {
        let checking = async {
            let source = setup.source(name)?;
            if signed_in.insert(name) {
                match source.account().await {
                    // Some tokens, such as an app's, work without having an account.
                    Ok(_) | Err(SourceError::NotVisible(_)) => {}
                    Err(error) => return Err(error),
                }
            }
            // One that has been read before is more likely hidden by an outage than misspelled.
            if !polled.iter().any(|poll| poll.is_of(name, repo)) {
                source.repository(repo).await?;
            }
            SourceResult::Ok(())
        };
        match tokio::time::timeout_at(deadline, checking).await {
            Ok(Ok(())) => {}
            Ok(Err(SourceError::Unauthorised(why) | SourceError::BadSettings(why))) => return Err(Failure::new(why)),
            Ok(Err(SourceError::NotVisible(why))) => {
                return Err(Failure::new(format!("the repository {repo} was not found: {why}")));
            }
            Ok(Err(_)) | Err(_) => is_online = false,
        }
    }
    Ok(is_online)
}

async fn check_agents(setup: &Setup, is_online: bool) -> Result {
    let in_use = |(name, _): &(&String, &Agent)| setup.policy.rules.iter().any(|rule| rule.agent == **name);
    for (name, agent) in setup.policy.agents.iter().filter(in_use) {
        match agent {
            Agent::Copilot => require_copilot(is_online).await?,
            Agent::Command { program, .. } => {
                which::which(program).map_err(|_| {
                    Failure::new(format!(
                        "the agent `{name}` runs `{program}`, which was not found or is not executable"
                    ))
                    .hint("install it, or correct the agent's `command`")
                })?;
            }
        }
    }
    Ok(())
}

pub async fn require_copilot(is_online: bool) -> Result {
    match check_copilot().await {
        Err(CopilotProblem::Missing) => Err(Failure::new("the GitHub Copilot CLI, `copilot`, is not on the PATH")
            .hint("install it with `npm install -g @github/copilot`, then run `copilot login`")),
        Err(CopilotProblem::LoggedOut) if is_online => Err(Failure::new("the GitHub Copilot CLI is not logged in")
            .hint("run `copilot login`. It does not accept a classic token (ghp_) in GH_TOKEN or GITHUB_TOKEN")),
        Ok(()) | Err(CopilotProblem::LoggedOut) => Ok(()),
    }
}
