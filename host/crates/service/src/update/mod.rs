//! Self-update. `CONTRIBUTING.md` has the layout of a release source, which the installers read too.

mod background;
mod installation;
mod release;

use std::collections::HashMap;

use semver::Version;

use crate::{Context, Reporter, Result};
pub use background::DISABLE_VARIABLE;
pub(crate) use background::{LastUpdateCheck, Updater};
pub use installation::{InstalledProgram, SwapOutcome};
pub use release::{ReleaseSource, SOURCE_VARIABLE};

pub fn this_version() -> Version {
    Version::parse(env!("CARGO_PKG_VERSION")).expect("cargo has checked it")
}

/// For a daemon that is about to start. If a newer program is staged, the command goes on as that one.
pub async fn install_staged(reporter: &dyn Reporter) -> Result {
    let found = InstalledProgram::find().inspect_err(|failure| reporter.warn(&failure.to_string()));
    let Ok(Some(installation)) = found else { return Ok(()) };
    match installation.swap().await {
        Ok(SwapOutcome::Done(version)) => {
            reporter.say(&format!("Updated to {version}."));
            let mut command = std::process::Command::new(&installation.program);
            command.args(std::env::args_os().skip(1));
            match copilotd_system::replace_process(command).context(installation.program.display())? {}
        }
        Ok(SwapOutcome::NothingNewer) => {}
        Ok(SwapOutcome::InUse) => {
            if let Some(version) = installation.staged().await {
                let when = "only once the other home folders' daemons have stopped too";
                reporter.warn(&format!("version {version} is installed {when}"));
            }
        }
        Err(failure) => reporter.warn(&format!("the update is not installed: {failure}")),
    }
    Ok(())
}

/// Lines of a name and a value, which a shell script can read too.
fn fields(text: &str) -> HashMap<&str, &str> {
    text.lines().filter_map(|line| line.trim().split_once(' ')).collect()
}
