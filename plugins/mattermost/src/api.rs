//! Requests, and the refusals that are particular to Mattermost.

use copilotd_sdk::Error;
use copilotd_sdk::chat::{Host, Request, Response, Rest, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub struct Api<'a>(Rest<'a>);

impl<'a> Api<'a> {
    pub fn new(host: &'a dyn Host, base: String) -> Self {
        Api(Rest { host, base, credential: Some("token") })
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.successful(self.send("GET", path, None)?)?.json()
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: Value) -> Result<T> {
        self.successful(self.send("POST", path, Some(body))?)?.json()
    }

    pub fn post_bytes(&self, path: &str, content_type: String, body: Vec<u8>) -> Result<Response> {
        self.successful(self.0.host.send(&Request {
            method: "POST".into(),
            url: format!("{}{path}", self.0.base),
            headers: vec![("content-type".into(), content_type)],
            body,
            credential: self.0.credential.map(String::from),
        })?)
    }

    pub fn send(&self, method: &str, path: &str, body: Option<Value>) -> Result<Response> {
        self.0.send(method, path, body)
    }

    pub fn successful(&self, response: Response) -> Result<Response> {
        // An older database holds only 4,000 characters.
        if let "model.post.is_valid.message_length.app_error" | "model.post.is_valid.msg.app_error" =
            &*error_id(&response)
        {
            return Err(Error::TooLarge);
        }
        // Seconds from now, and not a time as on other servers.
        let reset = response.header("x-ratelimit-reset").and_then(|seconds| seconds.parse::<u16>().ok());
        self.0.successful(response).map_err(|error| match error {
            Error::RateLimited(None) => {
                Error::RateLimited(reset.map(|wait| self.0.host.now() + u64::from(wait) * 1000))
            }
            other => other,
        })
    }
}

/// Empty unless Mattermost itself refused. Unlike the message, it is not translated.
pub fn error_id(response: &Response) -> String {
    let body: Value = if response.status < 400 { Value::Null } else { response.json().unwrap_or_default() };
    body["id"].as_str().unwrap_or_default().into()
}
