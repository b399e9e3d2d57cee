//! Finds and loads a plugin by its name. Built-in plugins use the same runtime and the same WIT as any other.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use copilotd_config::{Home, InstalledPlugin};
use futures_util::future::join_all;
use sha2::{Digest, Sha256};

use crate::Plugin;
use crate::runtime::{CallLimits, PluginFailures, WasmRuntime};

pub const MAX_COMPONENT_BYTES: usize = 64 << 20;

macro_rules! embedded {
    ($($name:literal),*) => {
        [$(($name, include_bytes!(concat!("../../../../plugins/dist/", $name, ".wasm")).as_slice())),*]
    };
}

static BUILT_IN: [(&str, &[u8]); 10] =
    embedded!("github", "gitea", "gitlab", "jira", "linear", "local", "trust", "branch", "mattermost", "slack");

/// The built-in and installed plugins. Each is loaded on first use.
pub struct PluginCatalogue {
    runtime: Arc<WasmRuntime>,
    pub(crate) home: Home,
    /// By name, each with the installation record that it was loaded for.
    loaded: HashMap<String, (Option<InstalledPlugin>, Plugin)>,
}

pub fn built_in_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|(name, _)| *name)
}

pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

impl PluginCatalogue {
    /// Without a usable `cache` folder, components are compiled at every start.
    pub fn new(home: Home, cache: Option<&Path>) -> Result<PluginCatalogue> {
        let runtime = WasmRuntime::new(cache, CallLimits::default()).map_err(|error| anyhow!("{error:#}"))?;
        Ok(PluginCatalogue { runtime, home, loaded: HashMap::new() })
    }

    pub fn failures(&self) -> PluginFailures {
        self.runtime.failures.clone()
    }

    /// Loads a component that need not be installed. Errors call it `label` until it has given its name.
    pub async fn open(&self, label: &str, bytes: impl Into<Cow<'static, [u8]>>) -> Result<Plugin> {
        Plugin::describe(self.runtime.load(label, bytes.into()).await?).await
    }

    /// Loads the built-in plugins among `names` in parallel. [`PluginCatalogue::named`] reports any failure later.
    pub async fn load_ahead(&mut self, names: &[&str]) {
        let wanted = BUILT_IN.iter().filter(|(name, _)| names.contains(name));
        let opened = join_all(wanted.map(async |(name, bytes)| (name, self.open(name, *bytes).await))).await;
        for (name, plugin) in opened {
            self.loaded.extend(plugin.map(|plugin| (name.to_string(), (None, plugin))));
        }
    }

    /// An installed plugin wins, so that a later release does not take its name from it.
    pub async fn named(&mut self, name: &str, installed: &[InstalledPlugin]) -> Result<Plugin> {
        let record = installed.iter().find(|record| record.name == name);
        if let Some((_, plugin)) = self.loaded.get(name).filter(|(known, _)| known.as_ref() == record) {
            return Ok(plugin.clone());
        }
        let plugin = match (BUILT_IN.iter().find(|(known, _)| *known == name), record) {
            (_, Some(record)) => self.load_installed(record).await?,
            (Some((_, bytes)), None) => self.open(name, *bytes).await?,
            (None, None) => bail!("there is no plugin `{name}`; `copilotd plugin list` shows them"),
        };
        self.loaded.insert(name.into(), (record.cloned(), plugin.clone()));
        Ok(plugin)
    }

    async fn load_installed(&self, record: &InstalledPlugin) -> Result<Plugin> {
        let (name, digest, file) = (&record.name, &record.sha256, self.home.component(&record.sha256));
        let why = match tokio::fs::read(&file).await {
            Ok(bytes) if sha256(&bytes) == *digest => return Ok(self.open(name, bytes).await?.with_grants(record)),
            Ok(_) => "is not the file that was installed".into(),
            Err(error) => format!("cannot be read ({error})"),
        };
        bail!("the plugin `{name}` cannot be loaded: {} {why}; install it again", file.display())
    }
}
