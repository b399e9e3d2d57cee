//! What the daemon does for a plugin: real requests, only to granted servers, with the credentials added.

use std::time::{SystemTime, UNIX_EPOCH};

use copilotd_sdk::chat::{Host, Request, Response, Result};
use copilotd_sdk::source::{Entry, FileError};
use copilotd_sdk::{Capability, Error};
use reqwest::blocking::Client;
use serde_json::Value;

pub struct NativeHost {
    client: Client,
    capabilities: Vec<Capability>,
    settings: Value,
    pub credentials: Value,
}

impl NativeHost {
    pub fn new(capabilities: Vec<Capability>, settings: Value, credentials: Value) -> NativeHost {
        let client = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build().unwrap();
        NativeHost { client, capabilities, settings, credentials }
    }

    /// Panics unless a server is granted for this address and credential.
    pub fn authorization(&self, url: &str, credential: Option<&str>) -> Option<String> {
        let mut servers = self.capabilities.iter().filter_map(|capability| match capability {
            Capability::Server(server) => Some(server),
            _ => None,
        });
        let granted = servers.find(|server| {
            let origin = self.settings[server.setting.as_ref().unwrap()].as_str().unwrap();
            url.replacen("ws:", "http:", 1).starts_with(&format!("{origin}/"))
                && credential.is_none_or(|name| server.credential.as_ref().unwrap().setting == name)
        });
        let granted = granted.unwrap_or_else(|| panic!("{url} is not granted with {credential:?}"));
        Some(granted.credential.as_ref()?.prefix.clone() + self.credentials[credential?].as_str()?)
    }
}

impl Host for NativeHost {
    fn now(&self) -> u64 {
        SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_millis() as u64
    }

    fn send(&self, request: &Request) -> Result<Response> {
        let authorization = self.authorization(&request.url, request.credential.as_deref());
        let headers = request.headers.iter().cloned().chain(authorization.map(|value| ("authorization".into(), value)));
        let builder = self.client.request(request.method.parse().unwrap(), &request.url).body(request.body.clone());
        let response = headers.fold(builder, |builder, (name, value)| builder.header(name, value)).send();
        let response = response.map_err(|error| Error::Transient(error.to_string()))?;
        let headers = response.headers().iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()));
        Ok(Response {
            status: response.status().as_u16(),
            headers: headers.collect(),
            body: response.bytes().unwrap().into(),
        })
    }

    fn entries(&self, _: &str, _: &str) -> std::result::Result<Vec<Entry>, FileError> {
        Err(FileError::NotFound)
    }

    fn read(&self, _: &str, _: &str) -> std::result::Result<Vec<u8>, FileError> {
        Err(FileError::NotFound)
    }

    fn append(&self, _: &str, _: &str, _: &[u8]) -> std::result::Result<(), FileError> {
        Err(FileError::NotFound)
    }
}
