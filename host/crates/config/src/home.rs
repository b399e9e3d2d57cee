use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The folder that holds one daemon's config and state.
#[derive(Clone, Debug)]
pub struct Home {
    folder: PathBuf,
    /// The config of copilot-bridge, while that is used in place of our own.
    bridge_config: Option<PathBuf>,
}

impl Home {
    pub const VARIABLE: &str = "COPILOTD_HOME";

    pub fn from_environment() -> io::Result<Home> {
        let named = env::var_os(Home::VARIABLE).filter(|value| !value.is_empty());
        let path = match named {
            Some(path) => resolve_path(&env::current_dir().unwrap_or_default(), Path::new(&path)),
            None => {
                env::home_dir().ok_or_else(|| io::Error::other("no home folder; set COPILOTD_HOME"))?.join(".copilotd")
            }
        };
        Ok(Home::at(path))
    }

    pub fn at(path: PathBuf) -> Home {
        Home { folder: path, bridge_config: None }
    }

    pub fn with_bridge_config(&self, bridge_config: Option<PathBuf>) -> Home {
        Home { folder: self.folder.clone(), bridge_config }
    }

    pub fn bridge_config(&self) -> Option<&Path> {
        self.bridge_config.as_deref()
    }

    /// Where copilot-bridge keeps its state and its workspaces, wherever its config is.
    pub fn bridge_folder() -> PathBuf {
        env::home_dir().unwrap_or_default().join(".copilot-bridge")
    }

    /// Private to the user, since whoever can write here can steer the agents.
    pub fn create(&self) -> io::Result<()> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.folder)?;
        // The .NET tool made it readable by everyone.
        #[cfg(unix)]
        fs::set_permissions(&self.folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.folder
    }

    pub fn config(&self) -> PathBuf {
        self.bridge_config.clone().unwrap_or_else(|| self.folder.join("config.json"))
    }

    /// Where relative paths in the chat's sections start.
    pub fn config_folder(&self) -> PathBuf {
        self.config().parent().unwrap_or(&self.folder).into()
    }

    /// Holds a folder for each bot.
    pub fn workspaces(&self) -> PathBuf {
        if self.bridge_config.is_some() { Home::bridge_folder() } else { self.folder.clone() }.join("workspaces")
    }

    pub fn attachments(&self) -> PathBuf {
        self.folder.join("attachments")
    }

    /// What no agent in chat may touch, since it holds secrets or steers the daemon.
    pub fn protected(&self) -> Vec<PathBuf> {
        let own = ["config.json", "state.db", "state.db-wal", "state.db-shm"].map(|name| self.folder.join(name));
        own.into_iter()
            .chain([
                self.config(),
                self.prompt(),
                self.plugins(),
                self.requests(),
                self.runs(),
                self.sandboxes(),
                self.responses(),
                self.dashboard_token(),
                self.daemon_info(),
                self.member_name(),
                self.lease(),
            ])
            .collect()
    }

    pub fn database(&self) -> PathBuf {
        self.folder.join("state.db")
    }

    pub fn member_name(&self) -> PathBuf {
        self.folder.join("member-name")
    }

    /// Until when the runs of a fleet's member may go on.
    pub fn lease(&self) -> PathBuf {
        self.folder.join("lease.json")
    }

    pub fn requests(&self) -> PathBuf {
        self.folder.join("requests")
    }

    /// What sources have answered, kept by ETag.
    pub fn responses(&self) -> PathBuf {
        self.folder.join("responses")
    }

    pub fn runs(&self) -> PathBuf {
        self.folder.join("runs")
    }

    /// Each session's private home and temporary folder, and each repository's package caches.
    pub fn sandboxes(&self) -> PathBuf {
        self.folder.join("sandboxes")
    }

    pub fn logs(&self) -> PathBuf {
        self.folder.join("logs")
    }

    pub fn prompt(&self) -> PathBuf {
        self.folder.join("prompt.md")
    }

    pub fn plugins(&self) -> PathBuf {
        self.folder.join("plugins")
    }

    pub fn component(&self, sha256: &str) -> PathBuf {
        self.plugins().join(format!("{sha256}.wasm"))
    }

    pub fn plugin_index(&self) -> PathBuf {
        self.plugins().join("installed.json")
    }

    pub fn control_session(&self) -> PathBuf {
        self.folder.join("control-session")
    }

    pub fn daemon_lock(&self) -> PathBuf {
        self.folder.join("daemon.lock")
    }

    /// The .NET tool's. Holding it too keeps that tool's daemon out.
    pub fn shared_lock(&self) -> PathBuf {
        self.folder.join(".lock")
    }

    pub fn predecessors_state(&self) -> PathBuf {
        self.folder.join("state.json")
    }

    pub fn dashboard_token(&self) -> PathBuf {
        self.folder.join("dashboard-token")
    }

    pub fn daemon_info(&self) -> PathBuf {
        self.folder.join("daemon.json")
    }

    pub fn last_update_check(&self) -> PathBuf {
        self.folder.join("update-check.json")
    }

    pub(crate) fn config_lock(&self) -> PathBuf {
        self.folder.join(".config-lock")
    }

    pub(crate) fn default_repo_home(&self) -> PathBuf {
        self.folder.join("repos")
    }
}

/// Expands a leading `~`, and takes a relative path from `base`.
pub fn resolve_path(base: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => base.join(path),
    }
}
