//! A request as it arrived, and its parameters in whichever way they were encoded.

use futures_util::{FutureExt, stream};
use serde_json::{Map, Value, json};
use url::form_urlencoded;

use crate::server::Request;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recorded {
    pub method: String,
    /// Still escaped.
    pub path: String,
    pub query: String,
    pub content_type: String,
    pub body: Vec<u8>,
}

pub(super) struct Part {
    pub name: String,
    pub file_name: Option<String>,
    pub data: Vec<u8>,
}

impl Recorded {
    pub(super) fn of(request: &Request) -> Recorded {
        Recorded {
            method: request.head.method.to_string(),
            path: request.head.uri.path().into(),
            query: request.head.uri.query().unwrap_or_default().into(),
            content_type: request.header("content-type").unwrap_or_default().into(),
            body: request.body.to_vec(),
        }
    }

    /// Those of the query and the body, as one object. A file is an object with `name` and `content`.
    pub fn parameters(&self) -> Value {
        let form = |bytes| form_urlencoded::parse(bytes).map(|(name, value)| (name.into_owned(), json!(value)));
        let mut all: Map<String, Value> = form(self.query.as_bytes()).collect();
        if self.content_type.starts_with("application/x-www-form-urlencoded") {
            all.extend(form(&self.body));
        } else if let Some(parts) = self.parts() {
            all.extend(parts.into_iter().map(|Part { name, file_name, data }| {
                let content = String::from_utf8_lossy(&data);
                (name, file_name.map_or(json!(content), |name| json!({ "name": name, "content": content })))
            }));
        } else if let Ok(Value::Object(fields)) = serde_json::from_slice(&self.body) {
            all.extend(fields);
        }
        all.into()
    }

    /// `None` unless the body is a well-formed multipart form.
    pub(super) fn parts(&self) -> Option<Vec<Part>> {
        let body = stream::iter([Ok::<_, std::io::Error>(self.body.clone())]);
        let mut form = multer::Multipart::new(body, multer::parse_boundary(&self.content_type).ok()?);
        let mut parts = Vec::new();
        // The whole body is here, so nothing ever waits.
        while let Some(field) = form.next_field().now_or_never()?.ok()? {
            let (name, file_name) = (field.name()?.into(), field.file_name().map(String::from));
            parts.push(Part { name, file_name, data: field.bytes().now_or_never()?.ok()?.into() });
        }
        Some(parts)
    }
}
