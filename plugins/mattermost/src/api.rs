//! Requests, and the refusals that are particular to Mattermost.

use copilotd_sdk::Error;
use copilotd_sdk::chat::{Request, Response, Rest, Result};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub struct Api<'a>(pub Rest<'a>);

impl Api<'_> {
    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call("GET", path, None)?.json()
    }

    pub fn post<T: DeserializeOwned>(&self, path: &str, body: Value) -> Result<T> {
        self.call("POST", path, Some(body))?.json()
    }

    pub fn call(&self, method: &str, path: &str, body: Option<Value>) -> Result<Response> {
        self.successful(self.send(method, path, body)?)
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
        // Mattermost gives seconds from now, where other servers give a time.
        let reset = response.header("x-ratelimit-reset").and_then(|seconds| seconds.parse::<u16>().ok());
        self.0.successful(response).map_err(|error| match error {
            Error::RateLimited(None) => {
                Error::RateLimited(reset.map(|wait| self.0.host.now() + u64::from(wait) * 1000))
            }
            other => other,
        })
    }
}

/// The id of Mattermost's error, or empty text if the response is no such error. Unlike the message, the id is not
/// translated.
pub fn error_id(response: &Response) -> String {
    let body: Value = if response.status < 400 { Value::Null } else { response.json().unwrap_or_default() };
    body["id"].as_str().unwrap_or_default().into()
}
