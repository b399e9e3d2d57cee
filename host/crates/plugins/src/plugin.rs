//! A loaded plugin, and what it says about itself.

use std::path::Path;
use std::sync::Arc;

use copilotd_config::{Capability, CredentialSlot, Installed, PluginKind, setting_name};
use copilotd_core::text::one_line;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::bindings::exported::{
    blockers, branch, chat, chat_channels, checks, comment_edits, edit_history, plugin, pull_requests, reactions,
    source, sweep, timeline, trust, webhooks,
};
use crate::bindings::imported::description as wit;
use crate::host::{Context, Grants, Requested, Tape};
use crate::sandbox::Compiled;

const MOST_CAPABILITIES: usize = 16;
/// So that all that the operator is asked to grant fits on a screen.
const LONGEST_TEXT: usize = 200;
const LONGEST_REFUSAL: usize = 500;

#[derive(Clone)]
pub struct Plugin {
    pub manifest: Manifest,
    pub(crate) compiled: Compiled,
    /// `None` unless it is an installed one.
    pub(crate) sha256: Option<String>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub name: String,
    pub kind: PluginKind,
    pub interface_version: String,
    /// The optional ones that it has.
    pub interfaces: Vec<&'static str>,
    pub capabilities: Vec<Capability>,
    pub settings_schema: Value,
}

/// Why a plugin cannot be put to work.
pub enum Fault {
    /// For the operator to correct.
    Settings(String),
    /// The message names the plugin.
    Broken(String),
}

impl From<Fault> for String {
    fn from(fault: Fault) -> String {
        let (Fault::Settings(why) | Fault::Broken(why)) = fault;
        why
    }
}

impl Plugin {
    pub(crate) async fn describe(mut compiled: Compiled) -> Result<Plugin, String> {
        let label = compiled.name.clone();
        let refusal = |why: String| format!("the plugin `{label}` {why}");
        let exports = &compiled.instance;
        let indices = plugin::GuestIndices::new(exports)
            .map_err(|_| refusal("is a component, but not one for copilotd".into()))?;
        let describing = compiled.call(Context::Nothing, async |store, instance| {
            indices.load(&mut *store, &instance)?.call_describe(store).await
        });
        let said = describing.await?;
        let (kind, duty) = match said.kind {
            wit::PluginKind::Source => (PluginKind::Source, source::GuestIndices::new(exports).err()),
            wit::PluginKind::Trust => (PluginKind::Trust, trust::GuestIndices::new(exports).err()),
            wit::PluginKind::Branch => (PluginKind::Branch, branch::GuestIndices::new(exports).err()),
            wit::PluginKind::Chat => (PluginKind::Chat, chat::GuestIndices::new(exports).err()),
            wit::PluginKind::Other(kind) => {
                return Err(refusal(format!("is of the kind `{kind}`, which needs a newer copilotd")));
            }
        };
        if let Some(error) = duty {
            return Err(refusal(format!("calls itself a {kind} plugin, but does not export that interface: {error}")));
        }
        if said.capabilities.len()
            > if matches!(kind, PluginKind::Source | PluginKind::Chat) { MOST_CAPABILITIES } else { 0 }
        {
            return Err(refusal(format!("asks for more capabilities than a {kind} plugin can have")));
        }
        let optional = [
            ("pull-requests", pull_requests::GuestIndices::new(exports).is_ok()),
            ("edit-history", edit_history::GuestIndices::new(exports).is_ok()),
            ("reactions", reactions::GuestIndices::new(exports).is_ok()),
            ("timeline", timeline::GuestIndices::new(exports).is_ok()),
            ("checks", checks::GuestIndices::new(exports).is_ok()),
            ("blockers", blockers::GuestIndices::new(exports).is_ok()),
            ("comment-edits", comment_edits::GuestIndices::new(exports).is_ok()),
            ("sweep", sweep::GuestIndices::new(exports).is_ok()),
            ("webhooks", webhooks::GuestIndices::new(exports).is_ok()),
            ("chat-channels", chat_channels::GuestIndices::new(exports).is_ok()),
        ];
        let manifest = Manifest {
            kind,
            interface_version: compiled.built_for.as_ref().map(ToString::to_string).unwrap_or_default(),
            interfaces: optional.into_iter().filter_map(|(name, is_there)| is_there.then_some(name)).collect(),
            capabilities: said.capabilities.into_iter().map(capability).collect::<Result<_, _>>().map_err(refusal)?,
            settings_schema: serde_json::from_str(&said.settings_schema)
                .map_err(|error| refusal(format!("has a settings schema that is not JSON: {error}")))?,
            name: one_line(&said.name, LONGEST_TEXT),
        };
        compiled.name = manifest.name.as_str().into();
        Ok(Plugin { manifest, compiled, sha256: None })
    }

    /// Whatever it says now, it is what the operator agreed to. It could tell the time, and say something else later.
    pub(crate) fn with_grants(mut self, record: &Installed) -> Plugin {
        (self.manifest.name, self.manifest.capabilities) = (record.name.clone(), record.capabilities.clone());
        (self.compiled.name, self.sha256) = (record.name.as_str().into(), Some(record.sha256.clone()));
        self
    }

    /// For one that nobody has agreed to: it gets only the secrets that its settings name.
    pub fn without_fallbacks(mut self) -> Plugin {
        for capability in &mut self.manifest.capabilities {
            if let Capability::Server { credential: Some(slot), .. } = capability {
                slot.fallback = None;
            }
        }
        self
    }

    /// For a source or a chat platform.
    pub async fn accepts(&self, settings: Map<String, Value>, base: &Path) -> Result<(), Fault> {
        self.grant(settings, base, None).await.map(drop)
    }

    /// Returns the settings that it is shown, and what it may reach with them.
    pub(crate) async fn grant(
        &self,
        mut settings: Map<String, Value>,
        base: &Path,
        tape: Option<Arc<Tape>>,
    ) -> Result<(String, Grants), Fault> {
        let requested =
            Requested::take_from(&mut settings, &self.manifest.capabilities, base).map_err(Fault::Settings)?;
        let settings = Value::Object(settings).to_string();
        let origins = self.check_settings(&settings).await?;
        let refused = |why| Fault::Broken(format!("the plugin `{}` {why}", self.manifest.name));
        Ok((settings, requested.grant(&origins, tape).map_err(refused)?))
    }

    /// Returns the origins that it has chosen.
    pub(crate) async fn check_settings(&self, settings: &str) -> Result<Vec<String>, Fault> {
        let checking = self.compiled.call(Context::Nothing, async |store, instance| {
            let guest = plugin::GuestIndices::new(&self.compiled.instance)?.load(&mut *store, &instance)?;
            guest.call_check_settings(store, settings).await
        });
        checking.await.map_err(Fault::Broken)?.map_err(|why| Fault::Settings(one_line(&why, LONGEST_REFUSAL)))
    }
}

fn capability(asked: wit::Capability) -> Result<Capability, String> {
    let capability = match asked {
        wit::Capability::Server(wit::Server { setting: None, default: None, .. }) => {
            return Err("asks for a server without an address".into());
        }
        wit::Capability::Server(wit::Server { setting, default, credential }) => {
            let slot = |wit::Credential { setting, header, prefix, fallback }| CredentialSlot {
                setting,
                header,
                prefix,
                fallback,
            };
            Capability::Server { setting, default, credential: credential.map(slot) }
        }
        wit::Capability::Folder(setting) => Capability::Folder { setting },
        wit::Capability::Downloads => Capability::Downloads,
        wit::Capability::Other(name) => return Err(format!("asks for `{name}`, which needs a newer copilotd")),
    };
    let settings = match &capability {
        Capability::Server { setting, credential, .. } => {
            vec![setting.as_ref(), credential.as_ref().map(|slot| &slot.setting)]
        }
        Capability::Folder { setting } => vec![Some(setting)],
        Capability::Downloads => Vec::new(),
    };
    if let Some(odd) = settings.into_iter().flatten().find(|name| **name != setting_name(name)) {
        return Err(format!("asks for the setting `{}`, but settings are named in camelCase", one_line(odd, 80)));
    }
    let shown = capability.to_string();
    match shown.len() <= 2 * LONGEST_TEXT && shown.chars().all(|c| c == ' ' || c.is_ascii_graphic()) {
        true => Ok(capability),
        false => Err("asks for a capability that cannot be shown on a few plain lines".into()),
    }
}
