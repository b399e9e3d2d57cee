//! What the proxy lets through, as plain functions.

use std::collections::BTreeSet;

use copilotd_agent::ModelRoute;
use copilotd_core::HostPattern;

use super::dial::ProxyTarget;
use crate::spec::NetworkPolicy;

/// The addresses that an allowed name may lead to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressScope {
    Anywhere,
    Public,
}

pub fn address_scope(network: &NetworkPolicy, target: &ProxyTarget) -> Option<AddressScope> {
    let is_among = |patterns: &[HostPattern]| patterns.iter().any(|pattern| pattern.matches(&target.host, target.port));
    if is_among(&network.listed) {
        return Some(AddressScope::Anywhere);
    }
    (network.allows_public_hosts || is_among(&network.learnt)).then_some(AddressScope::Public)
}

/// Whether a request is on `route`. `path` has no query. A path that a server might read as another matches nothing.
pub fn is_route(route: &ModelRoute, method: &str, path: &str, owned_ids: &BTreeSet<String>) -> bool {
    let is_plain = |step: &str| {
        !step.trim_matches('.').is_empty() && step.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:".contains(c))
    };
    let (mut wanted, mut steps) = (route.path.split('/').skip(1), path.split('/').skip(1));
    if route.method != method || !path.starts_with('/') || !steps.clone().all(is_plain) {
        return false;
    }
    loop {
        match (wanted.next(), steps.next()) {
            (None, None) | (Some("**"), _) => return true,
            (Some("{own}"), Some(step)) if owned_ids.contains(step) => {}
            (Some(wanted), Some(step)) if wanted == "*" || wanted.eq_ignore_ascii_case(step) => {}
            _ => return false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listed_host_may_be_private_and_a_pattern_ends_at_a_dot() {
        let patterns = |all: &[&str]| all.iter().map(|pattern| pattern.parse().unwrap()).collect();
        let listed = patterns(&["*.example.com", "db.internal:5432"]);
        let mut network =
            NetworkPolicy { listed, learnt: patterns(&["packages.example.org"]), ..NetworkPolicy::default() };
        let of = |network: &NetworkPolicy, host: &str, port| {
            address_scope(network, &ProxyTarget { host: host.into(), port })
        };
        assert_eq!(of(&network, "a.b.example.com", 443), Some(AddressScope::Anywhere));
        assert_eq!(of(&network, "db.internal", 5432), Some(AddressScope::Anywhere));
        assert_eq!(of(&network, "packages.example.org", 80), Some(AddressScope::Public));
        for (host, port) in [("example.com", 443), ("badexample.com", 443), ("a.example.com", 22), ("db.internal", 443)]
        {
            assert_eq!(of(&network, host, port), None, "{host}:{port}");
        }
        network.allows_public_hosts = true;
        assert_eq!(of(&network, "localhost", 22), Some(AddressScope::Public));
    }

    #[test]
    fn a_route_cannot_be_left_by_a_trick_of_spelling_or_for_another_session() {
        let owned = BTreeSet::from(["mine".to_owned()]);
        let is = |route: &str, method, path| is_route(&ModelRoute::parse(route).unwrap(), method, path, &owned);
        assert!(is("POST /v1/messages", "POST", "/v1/messages") && is("GET /v1/models/**", "GET", "/v1/models/a-1.5"));
        assert!(is("GET /sessions/{own}/commands", "GET", "/sessions/mine/commands"));
        assert!(!is("GET /sessions/{own}/commands", "GET", "/sessions/theirs/commands"));
        assert!(
            !is("POST /v1/messages", "DELETE", "/v1/messages")
                && !is("POST /v1/messages", "POST", "/v1/messages/batches")
        );
        for path in [
            "/v1/models/../files",
            "/v1/models/%2e%2e/files",
            "/v1/models/..;/files",
            "/v1/models//x",
            "/v1/models/a\\b",
        ] {
            assert!(!is("GET /v1/models/**", "GET", path), "{path}");
        }
    }
}
