//! A user's unit on Linux.

use std::path::PathBuf;

use copilotd_service::Result;

use super::{ARGUMENTS, LoginService, ServiceDefinition, run_manager};

pub struct SystemdUnit {
    pub name: String,
    pub folder: PathBuf,
}

impl SystemdUnit {
    fn systemctl(&self, verb: &str) -> Result {
        run_manager("systemctl", &["--user", verb, &format!("{}.service", self.name)]).map(drop)
    }
}

impl LoginService for SystemdUnit {
    fn file(&self) -> PathBuf {
        self.folder.join(format!("{}.service", self.name))
    }

    fn text(&self, ServiceDefinition { program, variables }: &ServiceDefinition) -> String {
        let assignments = variables.iter().map(|(name, value)| quoted(&format!("{name}={value}")));
        let variables: String = assignments.map(|assignment| format!("Environment={assignment}\n")).collect();
        format!(
            "[Unit]\nDescription=copilotd\n\n[Service]\nExecStart={} {}\n{variables}Restart=on-failure\nRestartSec=10\n\
             # Agents outlive a restart, and the next daemon adopts them.\nKillMode=process\nOOMPolicy=continue\n\n\
             [Install]\nWantedBy=default.target\n",
            quoted(program),
            ARGUMENTS.join(" ")
        )
    }

    fn start(&self) -> Result {
        run_manager("systemctl", &["--user", "daemon-reload"])?;
        self.systemctl("enable").and_then(|()| self.systemctl("restart"))
    }

    fn stop(&self) -> Result {
        self.systemctl("stop").and_then(|()| self.systemctl("disable"))
    }

    fn is_active(&self) -> bool {
        self.systemctl("is-active").is_ok()
    }

    fn output(&self) -> String {
        format!("`journalctl --user --unit {}`", self.name)
    }
}

/// systemd expands `%` even within quotes.
fn quoted(word: &str) -> String {
    format!("\"{}\"", word.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}
