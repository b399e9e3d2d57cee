//! A launch agent on macOS.

use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use copilotd_service::Result;

use super::{ARGUMENTS, LoginService, SERVICE_TIMEOUT, ServiceDefinition, run_manager};

pub struct LaunchAgent {
    pub name: String,
    pub folder: PathBuf,
    pub log: PathBuf,
}

impl LaunchAgent {
    fn domain() -> Result<String> {
        run_manager("id", &["-u"]).map(|user| format!("gui/{}", user.trim()))
    }

    fn launchctl(&self, verb: &str) -> Result<String> {
        run_manager("launchctl", &[verb, &format!("{}/{}", LaunchAgent::domain()?, self.name)])
    }

    fn is_loaded(&self) -> bool {
        self.launchctl("print").is_ok()
    }
}

impl LoginService for LaunchAgent {
    fn file(&self) -> PathBuf {
        self.folder.join(format!("{}.plist", self.name))
    }

    fn text(&self, ServiceDefinition { program, variables }: &ServiceDefinition) -> String {
        let arguments: String = [program.as_str()].into_iter().chain(ARGUMENTS).map(string).collect();
        let variables: String =
            variables.iter().map(|(name, value)| format!("<key>{name}</key>{}", string(value))).collect();
        let entries = [
            ("Label", string(&self.name)),
            ("ProgramArguments", format!("<array>{arguments}</array>")),
            ("EnvironmentVariables", format!("<dict>{variables}</dict>")),
            // launchd throttles the CPU and the disk for any other type.
            ("ProcessType", string("Interactive")),
            ("RunAtLoad", "<true/>".into()),
            ("KeepAlive", "<dict><key>SuccessfulExit</key><false/></dict>".into()),
            ("AbandonProcessGroup", "<true/>".into()),
            ("StandardErrorPath", string(&self.log.to_string_lossy())),
        ];
        let entries: String = entries.iter().map(|(key, value)| format!("  <key>{key}</key>{value}\n")).collect();
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n{entries}</dict></plist>\n")
    }

    fn start(&self) -> Result {
        self.stop()?;
        run_manager("launchctl", &["bootstrap", &LaunchAgent::domain()?, &self.file().to_string_lossy()]).map(drop)
    }

    fn stop(&self) -> Result {
        if self.is_loaded() {
            self.launchctl("bootout")?;
        }
        // `bootout` returns while the daemon is still exiting, and until it has, launchd refuses to load it again.
        let began = Instant::now();
        while self.is_loaded() && began.elapsed() < SERVICE_TIMEOUT {
            thread::sleep(Duration::from_millis(100));
        }
        Ok(())
    }

    fn is_active(&self) -> bool {
        self.launchctl("print").is_ok_and(|job| job.lines().any(|line| line.trim().starts_with("pid = ")))
    }

    fn output(&self) -> String {
        self.log.display().to_string()
    }
}

fn string(text: &str) -> String {
    format!("<string>{}</string>", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_stays_text_and_the_job_is_not_throttled() {
        let agent = LaunchAgent { name: "copilotd".into(), folder: PathBuf::new(), log: "service.log".into() };
        let text = agent
            .text(&ServiceDefinition { program: "/R&D/copilotd".into(), variables: vec![("PATH", "/<bin>".into())] });
        assert!(
            text.contains("<array><string>/R&amp;D/copilotd</string><string>run</string><string>--keep-runs</string>")
        );
        assert!(text.contains("<key>PATH</key><string>/&lt;bin&gt;</string>"));
        assert!(text.contains("<key>ProcessType</key><string>Interactive</string>"));
    }
}
