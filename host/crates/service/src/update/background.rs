//! The daemon stages a newer release, and installs it as it exits.

use std::time::Duration;
use std::{env, fs};

use copilotd_config::{Home, replace_file};
use copilotd_core::{Backoff, Timestamp};
use copilotd_system::FileLock;
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use super::{InstalledProgram, ReleaseSource, SwapOutcome, this_version};
use crate::{Result, clock};

pub const DISABLE_VARIABLE: &str = "COPILOTD_DISABLE_SELF_UPDATES";
const INTERVAL: Duration = Duration::from_secs(60 * 60);
const BACKOFF: Backoff = Backoff::new(Duration::from_secs(2 * 60), Duration::from_secs(32 * 60));

pub struct Updater {
    installation: InstalledProgram,
    held: FileLock,
    checking: JoinSet<()>,
}

/// Stored, so that a daemon which is often restarted does not ask each time. A file that cannot be read counts as none.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LastUpdateCheck {
    at: Timestamp,
    failures: u32,
    pub problem: Option<String>,
}

impl Updater {
    /// `None` unless this program can update itself.
    pub fn start(home: &Home, may_check: bool) -> Option<Updater> {
        let installation = InstalledProgram::find().ok()??;
        let held = installation.hold().inspect_err(|why| tracing::info!("not looking for updates: {why}")).ok()?;
        let says_yes = |value: String| ["1", "true", "yes", "on"].contains(&value.trim().to_lowercase().as_str());
        let mut checking = JoinSet::new();
        if may_check && !env::var(DISABLE_VARIABLE).is_ok_and(says_yes) {
            checking.spawn(keep_checking(home.clone(), installation.clone()));
        } else {
            tracing::info!("not looking for updates");
            let _ = fs::remove_file(home.last_update_check());
        }
        Some(Updater { installation, held, checking })
    }

    pub async fn finish(mut self) {
        self.checking.shutdown().await;
        drop(self.held);
        match self.installation.swap().await {
            Ok(SwapOutcome::Done(version)) => tracing::info!("updated to {version}"),
            Ok(SwapOutcome::NothingNewer | SwapOutcome::InUse) => {}
            Err(failure) => tracing::warn!("the update is not installed: {failure}"),
        }
    }
}

impl LastUpdateCheck {
    pub fn read(home: &Home) -> LastUpdateCheck {
        fs::read(home.last_update_check()).ok().and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default()
    }

    fn wait(&self, now: Timestamp) -> Duration {
        let pause = if self.failures == 0 { INTERVAL } else { BACKOFF.delay(self.failures) };
        pause.saturating_sub(now.since(self.at))
    }
}

async fn keep_checking(home: Home, installation: InstalledProgram) {
    let mut last = LastUpdateCheck::read(&home);
    loop {
        tokio::time::sleep(last.wait(clock::now())).await;
        let problem = stage_newest(&installation).await.err().map(|failure| failure.to_string());
        problem.iter().for_each(|problem| tracing::warn!("looking for an update: {problem}"));
        let failures = if problem.is_some() { last.failures.saturating_add(1) } else { 0 };
        last = LastUpdateCheck { at: clock::now(), failures, problem };
        let _ = serde_json::to_vec(&last).map(|text| replace_file(&home.last_update_check(), text));
    }
}

async fn stage_newest(installation: &InstalledProgram) -> Result {
    let (source, running) = (ReleaseSource::of(Some(installation))?, this_version());
    let newest = source.newest(!running.pre.is_empty()).await?;
    if newest.cmp_precedence(&installation.staged().await.unwrap_or(running)).is_gt() {
        installation.stage(&source.fetch(&newest, &installation.key, |_, _| {}).await?).await?;
        tracing::info!("version {newest} is staged, and is installed when the daemon stops");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_waits_an_hour_or_after_failures_up_to_32_minutes() {
        let at = Timestamp(1_000_000_000);
        let minutes = |failures, now| LastUpdateCheck { at, failures, problem: None }.wait(now).as_secs() / 60;
        assert_eq!([0, 1, 2, 5, 99].map(|failures| minutes(failures, at)), [60, 2, 4, 32, 32]);
        assert_eq!([at + INTERVAL / 2, at + INTERVAL * 2, Timestamp(0)].map(|now| minutes(0, now)), [30, 0, 60]);
    }
}
