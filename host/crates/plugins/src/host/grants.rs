//! What one source may reach: what its plugin asks for, bound to what the operator's settings name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use copilotd_config::{Secret, resolve_path};
use serde_json::{Map, Value};
use url::Url;

use super::credential::Credential;
use super::http::Http;
use crate::bindings::imported::description::{self, Capability};

pub(crate) struct Grants {
    pub http: Http,
    /// By the setting that names each.
    pub folders: HashMap<String, PathBuf>,
}

#[derive(Default)]
pub(crate) struct Requested {
    credentials: Vec<(description::Credential, Option<Secret>)>,
    folders: HashMap<String, PathBuf>,
}

impl Requested {
    /// Takes credentials and folders out of `settings`, so that the plugin never sees them.
    pub fn take_from(settings: &mut Map<String, Value>, asked: Vec<Capability>, base: &Path) -> Result<Self, String> {
        let mut requested = Requested::default();
        for capability in asked {
            match capability {
                Capability::Http => {}
                Capability::Credential(slot) => {
                    let value = settings.remove(&slot.setting).filter(|value| !value.is_null());
                    let secret = value.map(|value| Secret::from_setting(&slot.setting, value, base)).transpose()?;
                    requested.credentials.push((slot, secret));
                }
                Capability::Folder(setting) => match settings.remove(&setting) {
                    Some(Value::String(path)) if !path.trim().is_empty() => {
                        requested.folders.insert(setting, resolve_path(base, Path::new(path.trim())));
                    }
                    _ => return Err(format!("`{setting}` must be set to the path of a folder")),
                },
                Capability::Other(name) => {
                    return Err(format!("the plugin asks for `{name}`, which needs a newer copilotd"));
                }
            }
        }
        Ok(requested)
    }

    /// Credentials are bound to the first origin only.
    pub fn grant(self, origins: &[String]) -> Result<Grants, String> {
        let parse =
            |origin: &String| Url::parse(origin).map_err(|error| format!("{origin} is not an address: {error}"));
        let origins = origins.iter().map(parse).collect::<Result<Vec<Url>, _>>()?;
        let bind = |(slot, secret): (description::Credential, _)| {
            Some((slot.setting.clone(), Credential::new(slot, secret, origins.first()?)))
        };
        let credentials = self.credentials.into_iter().filter_map(bind).collect();
        Ok(Grants { http: Http::new(origins.iter().map(Url::origin).collect(), credentials), folders: self.folders })
    }
}
