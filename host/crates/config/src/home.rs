use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// The folder that holds one daemon's config and state.
#[derive(Clone, Debug)]
pub struct Home(PathBuf);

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
        Ok(Home(path))
    }

    pub fn at(path: PathBuf) -> Home {
        Home(path)
    }

    /// Private to the user, since whoever can write here can steer the agents.
    pub fn create(&self) -> io::Result<()> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.0)?;
        // The .NET tool made it readable by everyone.
        #[cfg(unix)]
        fs::set_permissions(&self.0, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        Ok(())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.json")
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("state.db")
    }

    pub fn requests(&self) -> PathBuf {
        self.0.join("requests")
    }

    pub fn runs(&self) -> PathBuf {
        self.0.join("runs")
    }

    pub fn logs(&self) -> PathBuf {
        self.0.join("logs")
    }

    pub fn prompt(&self) -> PathBuf {
        self.0.join("prompt.md")
    }

    pub fn plugins(&self) -> PathBuf {
        self.0.join("plugins")
    }

    pub fn component(&self, sha256: &str) -> PathBuf {
        self.plugins().join(format!("{sha256}.wasm"))
    }

    pub(crate) fn plugin_index(&self) -> PathBuf {
        self.plugins().join("installed.json")
    }

    pub fn control_session(&self) -> PathBuf {
        self.0.join("control-session")
    }

    pub fn daemon_lock(&self) -> PathBuf {
        self.0.join("daemon.lock")
    }

    /// The .NET tool's. Holding it too keeps that tool's daemon out.
    pub fn shared_lock(&self) -> PathBuf {
        self.0.join(".lock")
    }

    pub fn predecessors_state(&self) -> PathBuf {
        self.0.join("state.json")
    }

    pub fn daemon_info(&self) -> PathBuf {
        self.0.join("daemon.json")
    }

    pub(crate) fn config_lock(&self) -> PathBuf {
        self.0.join(".config-lock")
    }

    pub(crate) fn default_repo_home(&self) -> PathBuf {
        self.0.join("repos")
    }
}

/// Expands a leading `~`, and takes a relative path from `base`.
pub fn resolve_path(base: &Path, path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => base.join(path),
    }
}
