//! The variables that every confined process inherits.

use std::env;
use std::ffi::OsString;

const INHERITED_VARIABLES: [&str; 12] = [
    "COLORTERM",
    "JAVA_HOME",
    "LANG",
    "LANGUAGE",
    "LOGNAME",
    "NO_COLOR",
    "PATH",
    "SHELL",
    "SSL_CERT_DIR",
    "TERM",
    "TZ",
    "USER",
];

/// Variables that name a file of certificates which some programs trust.
pub const CA_VARIABLES: [&str; 9] = [
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "CODEX_CA_CERTIFICATE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
    "NIX_SSL_CERT_FILE",
];

/// This process's variables for the locale, the terminal, `PATH` and certificates, and those named in `more`.
pub fn inherited_environment(more: &[String]) -> Vec<(OsString, OsString)> {
    let is_usual = |name: &str| INHERITED_VARIABLES.contains(&name) || CA_VARIABLES.contains(&name);
    let is_kept = |name: &str| is_usual(name) || name.starts_with("LC_") || more.iter().any(|it| it == name);
    env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_kept)).collect()
}
