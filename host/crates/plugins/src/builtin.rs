//! The first-party components. They go through the same sandbox and the same WIT as anyone's.

use std::path::Path;

use copilotd_config::SourceConfig;
use tokio::sync::OnceCell;

use crate::sandbox::{Limits, Plugin, Sandbox};
use crate::{WasmBranchStrategy, WasmSource, WasmTrustPolicy};

macro_rules! embedded {
    ($($name:literal),*) => {
        [$(($name, include_bytes!(concat!("../../../../plugins/dist/", $name, ".wasm")).as_slice())),*]
    };
}

static COMPONENTS: [(&str, &[u8]); 4] = embedded!("github", "local", "trust", "branch");

/// Compiles each component on first use.
pub struct Builtins {
    sandbox: Sandbox,
    compiled: [OnceCell<Plugin>; 4],
}

impl Builtins {
    pub fn new(cache: Option<&Path>) -> Result<Builtins, String> {
        let sandbox = Sandbox::new(cache, Limits::default()).map_err(|error| format!("{error:#}"))?;
        Ok(Builtins { sandbox, compiled: Default::default() })
    }

    /// Relative paths in the settings start at `base`.
    pub async fn source(&self, config: &SourceConfig, base: &Path) -> Result<WasmSource, String> {
        WasmSource::new(self.plugin(&config.plugin).await?, config.settings.clone(), base).await
    }

    pub async fn trust(&self) -> Result<WasmTrustPolicy, String> {
        self.plugin("trust").await.map(WasmTrustPolicy)
    }

    pub async fn branch(&self) -> Result<WasmBranchStrategy, String> {
        self.plugin("branch").await.map(WasmBranchStrategy)
    }

    async fn plugin(&self, name: &str) -> Result<Plugin, String> {
        let found = COMPONENTS.iter().zip(&self.compiled).find(|((known, _), _)| *known == name);
        let ((_, bytes), cell) =
            found.ok_or_else(|| format!("there is no plugin `{name}`; set `plugin` to `github` or `local`"))?;
        let plugin = cell.get_or_try_init(|| self.sandbox.load(name, *bytes)).await;
        plugin.cloned().map_err(|error| format!("the plugin `{name}` could not be loaded: {error:#}"))
    }
}
