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
    env::vars_os().filter(|(name, _)| name.to_str().is_some_and(|name| is_inherited(name, more))).collect()
}

fn is_inherited(name: &str, more: &[String]) -> bool {
    let is_usual = INHERITED_VARIABLES.contains(&name) || CA_VARIABLES.contains(&name);
    is_usual || name.starts_with("LC_") || more.iter().any(|it| it == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_inherited_only_if_it_is_usual_or_named() {
        let names = ["PATH", "PIP_CERT", "LC_TIME", "NAMED", "NAMED_TOKEN", "GH_TOKEN", "HOME"];
        let inherited: Vec<_> = names.into_iter().filter(|name| is_inherited(name, &["NAMED".into()])).collect();
        assert_eq!(inherited, names[..4]);
        let has = |more: &[String]| inherited_environment(more).iter().any(|(name, _)| name == "CARGO_PKG_NAME");
        assert_eq!([has(&[]), has(&["CARGO_PKG_NAME".into()])], [false, true]);
    }
}
