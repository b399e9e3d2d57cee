//! Reads a plugin's settings, and puts serde's complaints into words for an operator who does not know Rust.

use serde::de::DeserializeOwned;
use serde_json::Value;

pub fn parse<P: DeserializeOwned>(settings: Value) -> Result<P, String> {
    serde_path_to_error::deserialize(settings)
        .map_err(|error| explain(&error.path().to_string(), &error.inner().to_string()))
}

/// `path` is `.` for the settings as a whole. A message that the plugin itself wrote is passed on as it is.
fn explain(path: &str, message: &str) -> String {
    let key = if path == "." { "a setting".into() } else { format!("`{path}`") };
    let (problem, expected) = message.rsplit_once(", expected ").unwrap_or((message, ""));
    let choices = expected.trim_start_matches("one of ").replace(" or ", ", ");
    let quoted = |prefix| problem.strip_prefix(prefix).and_then(|rest| rest.split('`').nth(1));
    if let Some(name) = quoted("missing field") {
        format!("`{name}` is missing{}; add it", if path == "." { String::new() } else { format!(" in {key}") })
    } else if let Some(name) = quoted("unknown field") {
        let known = if choices.is_empty() { "there are none".into() } else { format!("the choices are {choices}") };
        format!("`{name}` is not a known setting; besides any secrets and folders, {known}")
    } else if let Some(name) = quoted("duplicate field") {
        format!("`{name}` is given twice; remove one")
    } else if let Some(name) = quoted("unknown variant") {
        format!("{key} must be one of {choices}, but it is `{name}`")
    } else if let Some(found) = problem.strip_prefix("invalid type: ").or(problem.strip_prefix("invalid value: ")) {
        let wanted = describe_wanted(expected);
        format!("{key} must be {wanted}, but it is {}", describe_found(found, wanted))
    } else if problem.starts_with("invalid length") || problem.starts_with("data did not match any variant") {
        format!("{key} has a form that the plugin does not take; see the plugin's documentation")
    } else {
        message.into()
    }
}

const LIST: &str = "a list in [ ]";
const OBJECT: &str = "an object in { }";

fn describe_wanted(expected: &str) -> &str {
    match expected {
        "a string" | "path string" | "string or map" | "variant identifier" => "text in double quotes",
        "a boolean" => "true or false, without quotes",
        "u8" => "a whole number from 0 to 255",
        "u16" => "a whole number from 0 to 65535",
        "u32" => "a whole number from 0 to 4294967295",
        "u64" | "u128" | "usize" => "a whole number, 0 or more",
        "i8" | "i16" | "i32" | "i64" | "i128" | "isize" => "a whole number within the plugin's range",
        "f32" | "f64" => "a number",
        _ if expected.starts_with("a nonzero") => "a whole number other than 0",
        _ if ["sequence", "tuple", "array"].iter().any(|word| expected.contains(word)) => LIST,
        _ if ["map", "struct ", "enum "].iter().any(|word| expected.contains(word)) => OBJECT,
        own_words => own_words,
    }
}

fn describe_found<'a>(found: &'a str, wanted: &str) -> &'a str {
    match (found, found.strip_prefix("string ")) {
        // Text in the place of a list or an object is not quoted, since it may be a misplaced secret.
        (_, Some(_)) if wanted == LIST || wanted == OBJECT => "text",
        (_, Some(text)) => text,
        ("sequence", _) => "a list",
        ("map", _) => "an object",
        _ => found.split('`').nth(1).unwrap_or(found),
    }
}
