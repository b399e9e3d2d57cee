//! Turns GitHub's failures into errors that the host can act on.

use copilotd_sdk::Error;
use copilotd_sdk::source::Response;
use serde::Deserialize;

/// The body of a REST error, or one entry in the `errors` of a GraphQL reply.
#[derive(Default, Deserialize)]
pub struct ApiError {
    #[serde(default)]
    pub message: String,
    /// Only GraphQL errors have a type.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// Why a request was unacceptable.
    #[serde(default)]
    errors: serde_json::Value,
}

pub fn of_status(response: &Response, now: u64) -> Error {
    let ApiError { message, errors, .. } = serde_json::from_slice(&response.body).unwrap_or_default();
    let message = errors[0]["message"].as_str().or(errors[0].as_str()).map_or(message, String::from);
    let status = response.status;
    if let (403 | 429, Some(limit)) = (status, rate_limit(response, &message, now)) {
        return limit;
    }
    let said = if message.is_empty() { status.to_string() } else { format!("{status} ({message})") };
    match status {
        401 => Error::Unauthorised(format!("GitHub refused the token with {said}; run `gh auth login` or renew it")),
        403 if message.contains("was archived") => Error::Rejected(format!("GitHub answered {said}")),
        403 | 404 | 410 => {
            Error::NotVisible(format!("GitHub answered {said}; check the name, and that the token has access"))
        }
        // The limit on creating content is reported as a failed validation.
        422 if message.contains("submitted too quickly") => Error::RateLimited(None),
        422 => Error::Rejected(format!("GitHub answered {said}")),
        _ => Error::Transient(format!("GitHub answered {said}")),
    }
}

/// GraphQL reports failures inside a 200.
pub fn of_graphql_error(api_error: ApiError, response: &Response, now: u64) -> Error {
    let limit = rate_limit(response, &api_error.message, now);
    match api_error.kind.as_deref() {
        Some("RATE_LIMITED" | "RATE_LIMIT") => limit.unwrap_or(Error::RateLimited(None)),
        Some("NOT_FOUND" | "FORBIDDEN") => Error::NotVisible(api_error.message),
        Some("UNPROCESSABLE") => Error::Rejected(api_error.message),
        _ => limit.unwrap_or(Error::Transient(api_error.message)),
    }
}

fn rate_limit(response: &Response, message: &str, now: u64) -> Option<Error> {
    let millis = |name| Some(response.header(name)?.trim().parse::<u64>().ok()?.saturating_mul(1000));
    if let Some(wait) = millis("retry-after") {
        return Some(Error::RateLimited(Some(now.saturating_add(wait))));
    }
    if response.header("x-ratelimit-remaining") == Some("0") {
        return Some(Error::RateLimited(millis("x-ratelimit-reset")));
    }
    (response.status == 429 || message.contains("secondary rate limit")).then_some(Error::RateLimited(None))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn response(status: u16, headers: &[(&str, &str)], message: &str) -> Response {
        let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        Response { status, headers, body: serde_json::json!({ "message": message }).to_string().into() }
    }

    #[test]
    fn the_limit_on_creating_content_is_waited_out_though_it_reads_as_a_refusal() {
        let error = serde_json::json!({ "code": "abuse", "field": "base", "message": "was submitted too quickly" });
        let body = serde_json::json!({ "message": "Validation Failed", "errors": [error] }).to_string().into();
        assert_eq!(of_status(&Response { body, ..response(422, &[], "") }, 0), Error::RateLimited(None));
    }

    #[test]
    fn both_kinds_of_rate_limit_are_told_from_a_missing_permission() {
        let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "900")];
        let both = [("retry-after", "30"), spent[0], spent[1]];
        let until = |status, headers: &[_], message| match of_status(&response(status, headers, message), 1000) {
            Error::RateLimited(until) => Ok(until),
            other => Err(other),
        };
        assert_eq!(until(403, &both, ""), Ok(Some(31_000)));
        assert_eq!(until(403, &spent, ""), Ok(Some(900_000)));
        assert_eq!(until(429, &[], ""), Ok(None));
        assert_eq!(until(403, &[], "You have exceeded a secondary rate limit."), Ok(None));
        assert!(matches!(until(403, &[], "Resource not accessible"), Err(Error::NotVisible(_))));
        assert!(matches!(until(404, &spent, "Not Found"), Err(Error::NotVisible(_))));
    }

    #[test]
    fn a_graphql_limit_hides_in_a_200() {
        let spent = response(200, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "900")], "");
        let api_error =
            ApiError { message: "limit exceeded".into(), kind: Some("RATE_LIMIT".into()), ..ApiError::default() };
        assert_eq!(of_graphql_error(api_error, &spent, 0), Error::RateLimited(Some(900_000)));
    }
}
