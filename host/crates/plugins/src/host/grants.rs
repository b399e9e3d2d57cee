//! What one source or bot may reach: what its plugin was granted, bound to what the operator's settings name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use copilotd_config::{Capability, CredentialSlot, Secret, resolve_path};
use serde_json::{Map, Value};
use url::Url;

use super::Tape;
use super::credential::Credential;
use super::http::Http;

const GITHUB_API: &str = "api.github.com";

pub(crate) struct Grants {
    pub http: Http,
    /// By the setting that names each.
    pub folders: HashMap<String, PathBuf>,
}

#[derive(Default)]
pub(crate) struct Requested {
    servers: Vec<Server>,
    may_download: bool,
    folders: HashMap<String, PathBuf>,
}

struct Server {
    address: Url,
    /// Rather than the plugin's own default.
    is_operators: bool,
    credential: Option<(CredentialSlot, Option<Secret>)>,
}

impl Requested {
    /// Takes credentials and folders out of `settings`, so that the plugin never sees them.
    pub fn take_from(settings: &mut Map<String, Value>, granted: &[Capability], base: &Path) -> Result<Self, String> {
        let (mut requested, typed_settings) = (Requested::default(), settings.clone());
        for capability in granted {
            match capability {
                Capability::Server { setting, default, credential } => {
                    let typed = setting.as_ref().and_then(|setting| settings.get(setting)?.as_str());
                    let wrong = || {
                        format!("`{}` must be set to the address of the server", setting.as_deref().unwrap_or("url"))
                    };
                    let (is_operators, address) =
                        (typed.is_some(), typed.or(default.as_deref()).and_then(parse).ok_or_else(wrong)?);
                    let credential = credential.as_ref().map(|slot| {
                        settings.remove(&slot.setting);
                        let value = typed_settings.get(&slot.setting).cloned().filter(|value| !value.is_null());
                        value
                            .map(|value| Secret::from_setting(&slot.setting, value, base))
                            .transpose()
                            .map(|secret| (slot.clone(), secret))
                    });
                    requested.servers.push(Server { address, is_operators, credential: credential.transpose()? });
                }
                Capability::Downloads => requested.may_download = true,
                Capability::Folder { setting } => match settings.remove(setting) {
                    Some(Value::String(path)) if !path.trim().is_empty() => {
                        requested.folders.insert(setting.clone(), resolve_path(base, Path::new(path.trim())));
                    }
                    _ => return Err(format!("`{setting}` must be set to the path of a folder")),
                },
            }
        }
        Ok(requested)
    }

    /// `chosen` is the plugin's origin for each server, if it has any. An error completes "the plugin …".
    pub fn grant(self, chosen: &[String], tape: Option<Arc<Tape>>) -> Result<Grants, String> {
        if let Some(extra) = chosen.get(self.servers.len()) {
            return Err(format!("may not reach {extra}"));
        }
        let (mut origins, mut credentials) = (Vec::new(), Vec::new());
        for (position, Server { address, is_operators, credential }) in self.servers.into_iter().enumerate() {
            let url = match chosen.get(position) {
                Some(origin) => parse(origin)
                    .filter(|url| stands_for(url, &address))
                    .ok_or_else(|| format!("may not reach {origin}"))?,
                None => address,
            };
            if let Some((mut slot, secret)) = credential {
                // A token that the operator has not named goes only where the operator has.
                slot.fallback = slot.fallback.filter(|_| is_operators || url.host_str() == Some(GITHUB_API));
                credentials.push(Credential::new(slot, secret, &url));
            }
            origins.push(url.origin());
        }
        let mut http = Http::new(origins, credentials, tape);
        http.may_download = self.may_download;
        Ok(Grants { http, folders: self.folders })
    }
}

fn parse(typed: &str) -> Option<Url> {
    let typed = typed.trim();
    let url = Url::parse(&if typed.contains("://") { typed.into() } else { format!("https://{typed}") }).ok()?;
    (matches!(url.scheme(), "http" | "https") && url.username().is_empty() && url.password().is_none()).then_some(url)
}

/// The same origin or its `api.` subdomain, and without encryption only if that was asked for or stays on this machine.
fn stands_for(chosen: &Url, address: &Url) -> bool {
    let (host, wanted) = (chosen.host_str().unwrap_or_default(), address.host_str().unwrap_or_default());
    let is_host = host == wanted || host.strip_prefix("api.") == Some(wanted.trim_start_matches("www."));
    let is_safe = chosen.scheme() == "https" || address.scheme() == "http" || host.ends_with(".localhost");
    is_host && is_safe && chosen.port() == address.port()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plugin_can_choose_only_the_api_subdomain() {
        let may = |chosen, typed| stands_for(&parse(chosen).unwrap(), &parse(typed).unwrap());
        assert!(
            may("https://api.forge.test", "www.Forge.test") && may("http://forge.test:81", "http://forge.test:81/x")
        );
        for chosen in [
            "http://forge.test",
            "https://forge.test:81",
            "https://files.forge.test",
            "https://api.forge.test.other.test",
        ] {
            assert!(!may(chosen, "forge.test"), "{chosen}");
        }
    }
}
