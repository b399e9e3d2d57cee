//! Self-update. `docs/install.md` has the layout of a release source, which the installers read too.

pub mod background;
mod installation;
mod release;

use std::collections::HashMap;

pub use installation::{Installation, Swap};
pub use release::{SOURCE_VARIABLE, Source};
use semver::Version;

use crate::failure::{Context, Result};
use crate::output::{say, warn};

pub fn this_version() -> Version {
    Version::parse(env!("CARGO_PKG_VERSION")).expect("cargo has checked it")
}

/// For a daemon that is about to start. If a newer program is staged, the command goes on as that one.
pub async fn resume() -> Result {
    let Ok(Some(installation)) = Installation::find().inspect_err(|failure| warn(failure.with_hint())) else {
        return Ok(());
    };
    match installation.swap().await {
        Ok(Swap::Done(version)) => {
            say(format!("Updated to {version}."));
            let mut command = std::process::Command::new(installation.program());
            command.args(std::env::args_os().skip(1));
            match copilotd_system::replace_process(command).context(installation.program().display())? {}
        }
        Ok(Swap::NothingNewer) => {}
        Ok(Swap::InUse) => {
            if let Some(version) = installation.staged().await {
                warn(format!(
                    "version {version} is installed only once the other home folders' daemons have stopped too"
                ));
            }
        }
        Err(failure) => warn(format!("the update is not installed: {}", failure.with_hint())),
    }
    Ok(())
}

/// Lines of a name and a value, which a shell script can read too.
fn fields(text: &str) -> HashMap<&str, &str> {
    text.lines().filter_map(|line| line.trim().split_once(' ')).collect()
}
