//! A script in the Startup folder on Windows. A scheduled task could not be given a PATH.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use copilotd_config::Home;
use copilotd_service::daemon::is_running;
use copilotd_service::daemon::wiring::this_program;
use copilotd_service::{Context, Failure, Result};

use super::{LoginService, ServiceDefinition, run_manager};

pub struct StartupScript {
    pub name: String,
    pub folder: PathBuf,
    pub home: Home,
}

impl LoginService for StartupScript {
    fn file(&self) -> PathBuf {
        self.folder.join(format!("{}.cmd", self.name))
    }

    fn text(&self, ServiceDefinition { program, variables }: &ServiceDefinition) -> String {
        let opening = ["@echo off", "chcp 65001 >nul", "setlocal DisableDelayedExpansion"].map(String::from);
        let variables = variables.iter().map(|(name, value)| format!("set {name}={}", escaped(value)));
        let start = format!("{} start >{} 2>&1", quoted(program), quoted(&self.output()));
        opening.into_iter().chain(variables).chain([start]).map(|line| line + "\r\n").collect()
    }

    fn start(&self) -> Result {
        self.stop()?;
        // With no pipe, since the daemon would inherit it and hold it open.
        let status =
            Command::new(self.file()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status();
        match status.context(self.file().display())?.success() {
            true => Ok(()),
            false => Err(Failure::new("the daemon did not start").hint(format!("see {}", self.output()))),
        }
    }

    fn stop(&self) -> Result {
        run_manager(&this_program()?.to_string_lossy(), &["stop", "--keep-runs"]).map(drop)
    }

    fn is_active(&self) -> bool {
        self.file().exists() && is_running(&self.home)
    }

    fn output(&self) -> String {
        self.home.logs().join("service.log").display().to_string()
    }
}

/// A path has no quotes of its own, and `%` is expanded even within them.
fn quoted(path: &str) -> String {
    format!("\"{}\"", path.replace('%', "%%"))
}

fn escaped(text: &str) -> String {
    "^&|<>()\"".chars().fold(text.replace('%', "%%"), |text, special| text.replace(special, &format!("^{special}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_text() {
        let script = StartupScript { name: "copilotd".into(), folder: PathBuf::new(), home: Home::at("home".into()) };
        let variables = vec![("PATH", r#""C:\R&D (x86)";%x^"#.into())];
        let text = script.text(&ServiceDefinition { program: r"C:\100%\copilotd.exe".into(), variables });
        assert!(
            text.contains(r#"set PATH=^"C:\R^&D ^(x86^)^";%%x^^"#) && text.contains(r#""C:\100%%\copilotd.exe" start"#)
        );
    }
}
