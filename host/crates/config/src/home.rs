//! The layout of the home folder.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The folder that holds one daemon's config and state.
#[derive(Clone, Debug)]
pub struct Home {
    folder: PathBuf,
    /// The config file of copilot-bridge, while it is used in place of `config.json`.
    bridge_config: Option<PathBuf>,
}

/// Gives [`Home`] a method for the path of each of these entries.
macro_rules! entries {
    ($($(#[$doc:meta])* $visibility:vis $method:ident: $name:literal,)*) => {
        impl Home {$(
            $(#[$doc])*
            $visibility fn $method(&self) -> PathBuf {
                self.folder.join($name)
            }
        )*}
    };
}

entries! {
    pub attachments: "attachments",
    pub database: "state.db",
    pub(crate) member_name_file: "member-name",
    /// The file that says until when a fleet member's runs may continue.
    pub lease: "lease.json",
    pub requests: "requests",
    /// The cache of the sources' HTTP responses.
    pub responses: "responses",
    pub runs: "runs",
    /// Each session's private home and temporary folder, and each repository's package caches.
    pub sandboxes: "sandboxes",
    pub logs: "logs",
    pub prompt: "prompt.md",
    pub plugins: "plugins",
    pub control_session: "control-session",
    pub daemon_lock: "daemon.lock",
    /// The .NET tool's lock file. Holding this lock too keeps that tool's daemon out.
    pub shared_lock: ".lock",
    /// The .NET tool's sessions.
    pub predecessors_state: "state.json",
    pub dashboard_token: "dashboard-token",
    /// The port that was picked for the dashboard.
    pub dashboard_port: "dashboard-port",
    /// The variables that `service install` has taken from its shell, and that may hold secrets.
    pub service_environment: "service-environment.json",
    pub daemon_info: "daemon.json",
    pub last_update_check: "update-check.json",
    pub default_repo_home: "repos",
}

impl Home {
    pub const VARIABLE: &str = "COPILOTD_HOME";

    pub fn from_environment() -> io::Result<Home> {
        if let Some(path) = env::var_os(Home::VARIABLE).filter(|value| !value.is_empty()) {
            return Ok(Home::at(resolve_path(&env::current_dir().unwrap_or_default(), Path::new(&path))));
        }
        let user_home = env::home_dir().ok_or_else(|| io::Error::other("no home folder; set COPILOTD_HOME"))?;
        Ok(Home::at(user_home.join(".copilotd")))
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

    /// Creates the folder, private to the user, since whoever can write here can steer the agents.
    pub fn create(&self) -> io::Result<()> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.folder)?;
        // The .NET tool left the folder readable by everyone.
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

    /// The folder that holds each bot's workspace.
    pub fn workspaces(&self) -> PathBuf {
        if self.bridge_config.is_some() { Home::bridge_folder() } else { self.folder.clone() }.join("workspaces")
    }

    /// The paths that no agent in chat may touch, since they hold secrets or steer the daemon.
    pub fn protected(&self) -> Vec<PathBuf> {
        let own = ["config.json", "state.db", "state.db-wal", "state.db-shm"].map(|name| self.folder.join(name));
        let folders = [self.plugins(), self.requests(), self.runs(), self.sandboxes(), self.responses(), self.apps()];
        let of_daemon = [
            self.dashboard_token(),
            self.daemon_info(),
            self.member_name_file(),
            self.lease(),
            self.service_environment(),
        ];
        [&own[..], &[self.config(), self.prompt()], &folders, &of_daemon].concat()
    }

    /// The keys of the GitHub Apps that `init` has made, and each app's current token.
    pub fn apps(&self) -> PathBuf {
        self.folder.join("apps")
    }

    pub fn component(&self, sha256: &str) -> PathBuf {
        self.plugins().join(format!("{sha256}.wasm"))
    }

    pub fn plugin_index(&self) -> PathBuf {
        self.plugins().join("installed.json")
    }

    /// Locks the config and the plugin index against other writers, until the result is dropped.
    pub(crate) fn lock_config(&self) -> io::Result<fs::File> {
        self.create()?;
        let file = fs::File::create(self.folder.join(".config-lock"))?;
        file.lock().map(|()| file)
    }
}

/// Expands a leading `~`, and takes a relative path from `base`.
pub fn resolve_path(base: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => base.join(path),
    }
}
