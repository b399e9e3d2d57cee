//! The body of a webhook.

use serde::de::DeserializeOwned;

use super::Result;
use crate::Error;

/// The JSON of a delivery, which forges send either bare or in the form field `payload`.
///
/// ```
/// use copilotd_sdk::source::delivered_json;
///
/// let headers = [("content-type".into(), "application/x-www-form-urlencoded".into())];
/// assert_eq!(delivered_json(&headers, b"payload=%5B7%5D"), Ok([7]));
/// assert_eq!(delivered_json(&[], b"[7]"), Ok([7]));
/// ```
pub fn delivered_json<T: DeserializeOwned>(headers: &[(String, String)], body: &[u8]) -> Result<T> {
    let is_form = headers.iter().any(|(name, value)| name == "content-type" && value.contains("x-www-form-urlencoded"));
    let field = is_form.then(|| form_urlencoded::parse(body).find(|(name, _)| name == "payload")).flatten();
    serde_json::from_slice(field.as_ref().map_or(body, |(_, json)| json.as_bytes()))
        .map_err(|error| Error::Rejected(format!("the delivery is not the expected JSON: {error}")))
}
