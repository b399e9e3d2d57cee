//! A subscription's login, which the operator's own file holds and the proxy renews.
//!
//! A renewal spends the old token. So the agent gets a placeholder for both tokens, and the file stays the one place
//! for them.

use std::path::PathBuf;
use std::{fs, io};

use copilotd_config::replace_file;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::AgentDialect;
use crate::access::placeholder;

/// The only fields of a renewal that an agent chooses. With `scope` it could narrow the operator's login.
const REQUEST_FIELDS: [&str; 2] = ["client_id", "refresh_reason"];

#[derive(Clone, Serialize, Deserialize)]
pub struct StoredLogin {
    dialect: AgentDialect,
    file: PathBuf,
    /// JSON pointers into the file.
    access_token: String,
    refresh_token: String,
    pub(crate) placeholder: String,
}

impl StoredLogin {
    /// Returns the login, and the file's content with placeholders for the tokens. `None` without an access token.
    pub(crate) fn find(dialect: AgentDialect, file: PathBuf, tokens: [&str; 2], prefix: &str) -> Option<(Self, Value)> {
        let [access_token, refresh_token] = tokens.map(String::from);
        let login = Self { dialect, file, access_token, refresh_token, placeholder: placeholder(prefix) };
        let mut content = login.access_token().and_then(|_| login.read()).ok()?;
        for pointer in tokens {
            content.pointer_mut(pointer).into_iter().for_each(|token| *token = login.placeholder.clone().into());
        }
        Some((login, content))
    }

    pub(crate) fn access_token(&self) -> io::Result<String> {
        self.token(&self.access_token)
    }

    /// Makes an agent's request for a renewal into the real one.
    pub fn complete_request(&self, fields: &mut Map<String, Value>) -> io::Result<()> {
        if fields.get("refresh_token").is_none_or(|given| *given != *self.placeholder) {
            return Err(io::Error::other("that is not this run's login"));
        }
        fields.retain(|name, _| REQUEST_FIELDS.contains(&name.as_str()));
        fields.insert("grant_type".into(), "refresh_token".into());
        fields.insert("refresh_token".into(), self.token(&self.refresh_token)?.into());
        Ok(())
    }

    /// Stores the new tokens, and leaves placeholders in the response.
    pub fn store_response(&self, fields: &mut Map<String, Value>) -> io::Result<()> {
        let mut content = self.read()?;
        self.dialect.harness().record_renewal(&mut content, &Value::Object(fields.clone()));
        for (name, pointer) in [("access_token", &self.access_token), ("refresh_token", &self.refresh_token)] {
            let Some(token) = fields.get_mut(name) else { continue };
            let new = std::mem::replace(token, self.placeholder.clone().into());
            content.pointer_mut(pointer).into_iter().for_each(|stored| *stored = new.clone());
        }
        fields.get_mut("id_token").into_iter().for_each(remove_signature);
        replace_file(&self.file, format!("{content:#}"))
    }

    fn token(&self, pointer: &str) -> io::Result<String> {
        let token = self.read()?.pointer(pointer).and_then(Value::as_str).map(String::from);
        token.ok_or_else(|| io::Error::other("the operator has logged out"))
    }

    fn read(&self) -> io::Result<Value> {
        Ok(serde_json::from_slice(&fs::read(&self.file)?)?)
    }
}

/// An agent reads the claims of an ID token. With its signature, the token could be exchanged for an API key.
pub(crate) fn remove_signature(token: &mut Value) {
    let claims = token.as_str().and_then(|token| token.rsplit_once('.')).unwrap_or_default().0;
    *token = format!("{claims}.placeholder").into();
}
