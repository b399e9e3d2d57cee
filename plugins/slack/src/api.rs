//! Calls to the Web API, which refuses with the status 200 and `ok: false`.

use copilotd_sdk::Error;
use copilotd_sdk::chat::{Host, Request, Response, Rest, Result, escape};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub struct Api<'a> {
    pub host: &'a dyn Host,
    pub base: String,
    pub credential: &'static str,
}

/// The answer to a call, which may be a refusal.
pub struct Answer {
    method: &'static str,
    credential: &'static str,
    body: Value,
}

impl Api<'_> {
    /// Sends the arguments as a form, which every method accepts, unlike JSON.
    pub fn call(&self, method: &'static str, arguments: &[(&str, &str)]) -> Result<Answer> {
        let form: Vec<String> = arguments.iter().map(|(name, value)| format!("{name}={}", escape(value))).collect();
        let url = format!("{}/{method}", self.base);
        let response = self.send("POST", url, Some(("application/x-www-form-urlencoded", form.join("&").into())))?;
        Ok(Answer { method, credential: self.credential, body: self.successful(response)?.json()? })
    }

    /// Reads page after page, until there are no more or `is_enough` accepts the rows so far.
    pub fn list<T: DeserializeOwned>(
        &self,
        method: &'static str,
        arguments: &[(&str, &str)],
        field: &str,
        is_enough: impl Fn(&[T]) -> bool,
    ) -> Result<Vec<T>> {
        let (mut rows, mut cursor) = (Vec::new(), String::new());
        loop {
            let mut paged = [arguments, &[("limit", "200")]].concat();
            paged.extend((!cursor.is_empty()).then_some(("cursor", &*cursor)));
            let answer = self.call(method, &paged)?;
            // A thread that is gone has no replies.
            if answer.is("thread_not_found") {
                return Ok(rows);
            }
            rows.extend(answer.field::<Vec<T>>(field)?);
            cursor = answer.body["response_metadata"]["next_cursor"].as_str().unwrap_or_default().into();
            if cursor.is_empty() || is_enough(&rows) {
                return Ok(rows);
            }
        }
    }

    /// The workspaces of an app that is installed for a whole Enterprise Grid, which must name one in some calls. For
    /// any other app there are none.
    pub fn workspaces(&self) -> Result<Vec<String>> {
        if self.call("auth.test", &[])?.field::<Option<bool>>("is_enterprise_install")? != Some(true) {
            return Ok(Vec::new());
        }
        let teams: Vec<Value> = self.list("auth.teams.list", &[], "teams", |_| false)?;
        Ok(teams.iter().filter_map(|team| team["id"].as_str()).map(String::from).collect())
    }

    /// Like [`Api::list`], for a list that each workspace has.
    pub fn list_in_workspaces<T: DeserializeOwned>(
        &self,
        method: &'static str,
        arguments: &[(&str, &str)],
        field: &str,
        is_enough: impl Fn(&[T]) -> bool,
    ) -> Result<Vec<T>> {
        let (workspaces, mut rows) = (self.workspaces()?, Vec::new());
        if workspaces.is_empty() {
            return self.list(method, arguments, field, is_enough);
        }
        for workspace in &workspaces {
            rows.extend(self.list(method, &[arguments, &[("team_id", workspace)]].concat(), field, &is_enough)?);
            if is_enough(&rows) {
                break;
            }
        }
        Ok(rows)
    }

    /// `content` is a type and a body.
    pub fn send(&self, method: &str, url: String, content: Option<(&str, Vec<u8>)>) -> Result<Response> {
        let headers = content.iter().map(|(kind, _)| ("content-type".into(), (*kind).into())).collect();
        let body = content.map(|(_, body)| body).unwrap_or_default();
        self.host.send(&Request { method: method.into(), url, headers, body, credential: Some(self.credential.into()) })
    }

    pub fn successful(&self, response: Response) -> Result<Response> {
        Rest { host: self.host, base: String::new(), credential: None }.successful(response)
    }
}

impl Answer {
    pub fn is(&self, error: &str) -> bool {
        self.body["error"] == error
    }

    pub fn field<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.succeeded(&[])?;
        T::deserialize(&self.body[name])
            .map_err(|error| Error::Transient(format!("`{name}` from {} could not be read: {error}", self.method)))
    }

    pub fn succeeded(&self, harmless: &[&str]) -> Result<()> {
        let error = self.body["error"].as_str().unwrap_or("no reason");
        if self.body["ok"] == true || harmless.contains(&error) {
            return Ok(());
        }
        let said = format!("Slack refused {} ({error})", self.method);
        Err(match error {
            "msg_too_long" | "msg_blocks_too_long" => Error::TooLarge,
            "ratelimited" | "rate_limited" => Error::RateLimited(None),
            "not_authed"
            | "invalid_auth"
            | "account_inactive"
            | "token_revoked"
            | "token_expired"
            | "not_allowed_token_type" => Error::Unauthorised(format!("{said}; check `{}`", self.credential)),
            "missing_scope" => {
                let scope = self.body["needed"].as_str().unwrap_or("that this method needs");
                Error::Rejected(format!("{said}; give the app the scope {scope}, and install it again"))
            }
            "channel_not_found" | "not_in_channel" => {
                Error::NotVisible(format!("{said}; invite the bot to the channel"))
            }
            "message_not_found" | "file_not_found" | "file_deleted" | "user_not_visible" => Error::NotVisible(said),
            "internal_error"
            | "fatal_error"
            | "service_unavailable"
            | "request_timeout"
            | "team_added_to_org"
            | "no reason" => Error::Transient(said),
            _ => Error::Rejected(said),
        })
    }
}
