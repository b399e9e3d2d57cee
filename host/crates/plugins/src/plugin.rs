//! A loaded plugin, and what it says about itself.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use copilotd_config::{Capability, CredentialSlot, InstalledPlugin, PluginKind, setting_name};
use copilotd_core::text::one_line;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::bindings::exported::plugin;
use crate::bindings::imported::description as wit;
use crate::host::{CallPurpose, Grants, HttpRecording, RequestedGrants};
use crate::interfaces;
use crate::runtime::{CompiledPlugin, call_export};

const MAX_CAPABILITIES: usize = 16;
/// Keeps what the operator is asked to grant short enough to fit on a screen.
const MAX_TEXT_CHARS: usize = 200;
const MAX_REFUSAL_CHARS: usize = 500;

/// A loaded plugin that has no settings yet.
#[derive(Clone)]
pub struct Plugin {
    pub manifest: PluginManifest,
    pub(crate) compiled: CompiledPlugin,
    /// The digest of an installed plugin's component. `None` for any other plugin.
    pub(crate) sha256: Option<String>,
}

/// What a plugin says about itself, and what its exports show.
#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PluginManifest {
    pub name: String,
    pub kind: PluginKind,
    pub interface_version: String,
    /// The optional interfaces that the plugin exports.
    pub interfaces: Vec<&'static str>,
    pub capabilities: Vec<Capability>,
    pub settings_schema: Value,
}

/// Why a plugin cannot be put to work.
#[derive(Debug, thiserror::Error)]
pub enum PluginSetupError {
    /// The settings are wrong, which is for the operator to correct.
    #[error("{0:#}")]
    Settings(anyhow::Error),
    /// The plugin itself failed. The message names the plugin.
    #[error("{0:#}")]
    Broken(anyhow::Error),
}

impl Plugin {
    /// Checks the types of the component's exports, and asks it for its manifest.
    pub(crate) async fn describe(mut compiled: CompiledPlugin) -> Result<Plugin> {
        let refusal = |why| anyhow!("the plugin `{}` {why}", compiled.name);
        let indices = plugin::GuestIndices::new(&compiled.instance)
            .map_err(|_| refusal(anyhow!("is a component, but not one for copilotd")))?;
        let describing = compiled.call(CallPurpose::Inspection, async |store, instance| {
            if let Err(mismatch) = interfaces::check_types(&compiled, store, &instance) {
                return Ok(Err(mismatch));
            }
            indices.load(&mut *store, &instance)?.call_describe(store).await.map(Ok)
        });
        let manifest = describing.await?.and_then(|described| manifest(described, &compiled)).map_err(refusal)?;
        compiled.name = manifest.name.as_str().into();
        Ok(Plugin { manifest, compiled, sha256: None })
    }

    /// Replaces the name and capabilities with those that the operator agreed to. A plugin can tell the time, and so
    /// could ask for more later.
    pub(crate) fn with_grants(mut self, record: &InstalledPlugin) -> Plugin {
        (self.manifest.name, self.manifest.capabilities) = (record.name.clone(), record.capabilities.clone());
        (self.compiled.name, self.sha256) = (record.name.as_str().into(), Some(record.sha256.clone()));
        self
    }

    /// For a plugin that the operator has not installed: it gets only the secrets that its settings name.
    pub fn without_fallbacks(mut self) -> Plugin {
        for capability in &mut self.manifest.capabilities {
            if let Capability::Server { credential: Some(slot), .. } = capability {
                slot.fallback = None;
            }
        }
        self
    }

    /// Checks the settings of a source or a chat platform.
    pub async fn accepts(&self, settings: Map<String, Value>, base: &Path) -> Result<(), PluginSetupError> {
        self.grant(settings, base, None).await.map(drop)
    }

    /// Returns the settings that the plugin is shown, and what it may reach with them.
    pub(crate) async fn grant(
        &self,
        mut settings: Map<String, Value>,
        base: &Path,
        recording: Option<Arc<HttpRecording>>,
    ) -> Result<(String, Grants), PluginSetupError> {
        let requested = RequestedGrants::take_from(&mut settings, &self.manifest.capabilities, base)
            .map_err(PluginSetupError::Settings)?;
        let settings = Value::Object(settings).to_string();
        let origins = self.check_settings(&settings).await?;
        let refused = |why| PluginSetupError::Broken(anyhow!("the plugin `{}` {why}", self.manifest.name));
        Ok((settings, requested.grant(&origins, recording).map_err(refused)?))
    }

    /// Lets the plugin check its settings. Returns the origins that it has chosen.
    pub(crate) async fn check_settings(&self, settings: &str) -> Result<Vec<String>, PluginSetupError> {
        let checked = call_export!(self.compiled, CallPurpose::Inspection, plugin::call_check_settings(settings)).await;
        let refused = |why: String| PluginSetupError::Settings(anyhow!(one_line(&why, MAX_REFUSAL_CHARS)));
        checked.map_err(PluginSetupError::Broken)?.map_err(refused)
    }
}

/// An error completes "the plugin …".
fn manifest(described: wit::Manifest, compiled: &CompiledPlugin) -> Result<PluginManifest> {
    let (kind, max_capabilities) = match described.kind {
        wit::PluginKind::Source => (PluginKind::Source, MAX_CAPABILITIES),
        wit::PluginKind::Chat => (PluginKind::Chat, MAX_CAPABILITIES),
        wit::PluginKind::Trust => (PluginKind::Trust, 0),
        wit::PluginKind::Branch => (PluginKind::Branch, 0),
        wit::PluginKind::Other(kind) => bail!("is of the kind `{kind}`, which needs a newer copilotd"),
    };
    ensure!(compiled.exports(&kind.to_string()), "calls itself a {kind} plugin, but does not export that interface");
    let is_within_limit = described.capabilities.len() <= max_capabilities;
    ensure!(is_within_limit, "asks for more capabilities than a {kind} plugin can have");
    Ok(PluginManifest {
        kind,
        interface_version: compiled.built_for.as_ref().map(ToString::to_string).unwrap_or_default(),
        interfaces: interfaces::OPTIONAL.iter().copied().filter(|name| compiled.exports(name)).collect(),
        capabilities: described.capabilities.into_iter().map(capability).collect::<Result<_>>()?,
        settings_schema: serde_json::from_str(&described.settings_schema)
            .map_err(|error| anyhow!("has a settings schema that is not JSON: {error}"))?,
        name: one_line(&described.name, MAX_TEXT_CHARS),
    })
}

fn capability(asked: wit::Capability) -> Result<Capability> {
    let (capability, settings) =
        match asked {
            wit::Capability::Server(wit::Server { setting, default, credential }) => {
                ensure!(setting.is_some() || default.is_some(), "asks for a server without an address");
                let credential = credential.map(|wit::Credential { setting, header, prefix, fallback }| {
                    CredentialSlot { setting, header, prefix, fallback }
                });
                let settings = setting.iter().chain(credential.iter().map(|slot| &slot.setting)).cloned().collect();
                (Capability::Server { setting, default, credential }, settings)
            }
            wit::Capability::Folder(setting) => (Capability::Folder { setting: setting.clone() }, vec![setting]),
            wit::Capability::Downloads => (Capability::Downloads, Vec::new()),
            wit::Capability::Other(name) => bail!("asks for `{name}`, which needs a newer copilotd"),
        };
    if let Some(odd) = settings.iter().find(|name| **name != setting_name(name)) {
        bail!("asks for the setting `{}`, but settings are named in camelCase", one_line(odd, 80));
    }
    let shown = capability.to_string();
    let is_plain = shown.len() <= 2 * MAX_TEXT_CHARS && shown.chars().all(|c| c == ' ' || c.is_ascii_graphic());
    ensure!(is_plain, "asks for a capability that cannot be shown on a few plain lines");
    Ok(capability)
}
