//! Finds a plugin by its name. The built-in ones go through the same sandbox and the same WIT as anyone's.

use std::collections::HashMap;
use std::path::Path;

use copilotd_config::{Home, Installed};
use futures_util::future::join_all;
use sha2::{Digest, Sha256};

use crate::Plugin;
use crate::sandbox::{Limits, Sandbox};

pub const LARGEST_COMPONENT: usize = 64 << 20;

macro_rules! embedded {
    ($($name:literal),*) => {
        [$(($name, include_bytes!(concat!("../../../../plugins/dist/", $name, ".wasm")).as_slice())),*]
    };
}

static BUILT_IN: [(&str, &[u8]); 7] = embedded!("github", "gitea", "local", "trust", "branch", "mattermost", "slack");

/// Compiles each component on first use.
pub struct Catalogue {
    sandbox: Sandbox,
    home: Home,
    /// By name, with the record that it was loaded for.
    loaded: HashMap<String, (Option<Installed>, Plugin)>,
}

pub fn built_in_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.iter().map(|(name, _)| *name)
}

pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

impl Catalogue {
    pub fn new(home: Home, cache: Option<&Path>) -> Result<Catalogue, String> {
        let sandbox = Sandbox::new(cache, Limits::default()).map_err(|error| format!("{error:#}"))?;
        Ok(Catalogue { sandbox, home, loaded: HashMap::new() })
    }

    /// One that is not installed. `label` stands for it until it has said its name.
    pub async fn open(&self, label: &str, bytes: Vec<u8>) -> Result<Plugin, String> {
        Plugin::describe(self.sandbox.load(label, bytes).await?).await
    }

    /// Loads the built-in ones among `names` side by side. [`Catalogue::named`] then finds them, or says what failed.
    pub async fn load_ahead(&mut self, names: &[&str]) {
        let wanted = BUILT_IN.iter().filter(|(name, _)| names.contains(name));
        let opened = join_all(wanted.map(async |(name, bytes)| (name, self.open(name, bytes.to_vec()).await))).await;
        for (name, plugin) in opened {
            self.loaded.extend(plugin.map(|plugin| (name.to_string(), (None, plugin))));
        }
    }

    pub async fn named(&mut self, name: &str, installed: &[Installed]) -> Result<Plugin, String> {
        let record = installed.iter().find(|record| record.name == name);
        if let Some((_, plugin)) = self.loaded.get(name).filter(|(known, _)| known.as_ref() == record) {
            return Ok(plugin.clone());
        }
        let plugin = match (BUILT_IN.iter().find(|(known, _)| *known == name), record) {
            (Some((_, bytes)), _) => self.open(name, bytes.to_vec()).await?,
            (None, Some(record)) => self.load(record).await?,
            (None, None) => return Err(format!("there is no plugin `{name}`; `copilotd plugin list` shows them")),
        };
        self.loaded.insert(name.into(), (record.cloned(), plugin.clone()));
        Ok(plugin)
    }

    async fn load(&self, record: &Installed) -> Result<Plugin, String> {
        let (name, file) = (&record.name, self.home.component(&record.sha256));
        let damaged =
            |why: String| format!("the plugin `{name}` cannot be loaded: {} {why}; install it again", file.display());
        let bytes = tokio::fs::read(&file).await.map_err(|error| damaged(format!("cannot be read ({error})")))?;
        if sha256(&bytes) != record.sha256 {
            return Err(damaged("is not the file that was installed".into()));
        }
        Ok(self.open(name, bytes).await?.with_grants(record))
    }
}
