//! The REST API's errors and redirects.

use hyper::StatusCode;
use serde_json::json;

use crate::server::{Reply, Request};

const DOCUMENTATION: &str = "https://docs.github.com/rest";

pub(super) fn error(status: u16, message: &str) -> Reply {
    Reply::json(
        status,
        &json!({ "message": message, "documentation_url": DOCUMENTATION, "status": status.to_string() }),
    )
}

/// An error with GitHub's usual message for the status.
pub(super) fn status(status: u16) -> Reply {
    let reason = StatusCode::from_u16(status).ok().and_then(|status| status.canonical_reason());
    match status {
        401 => error(status, "Bad credentials"),
        403 => error(status, "Resource not accessible by personal access token"),
        _ => error(status, reason.unwrap_or("Error")),
    }
}

pub(super) fn invalid(field: &str, message: &str) -> Reply {
    let errors = [json!({ "code": "unprocessable", "field": field, "message": message })];
    let body = json!({
        "message": "Validation Failed",
        "errors": errors,
        "documentation_url": DOCUMENTATION,
        "status": "422",
    });
    Reply::json(422, &body)
}

/// Writes get a 307, because clients turn them into reads after a 301.
pub(super) fn moved(request: &Request, url: &str) -> Reply {
    let status = if request.head.method == "GET" { 301 } else { 307 };
    Reply::json(status, &json!({ "message": "Moved Permanently", "url": url, "documentation_url": DOCUMENTATION }))
        .with("location", url)
}
