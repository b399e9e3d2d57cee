//! What the proxy lets through, as plain functions.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr};

use copilotd_agent::ModelRoute;
use copilotd_core::HostPattern;
use ipnet::IpNet;

use super::dial::ProxyTarget;
use crate::spec::NetworkPolicy;

/// Reserved, private, loopback, link-local and multicast ranges, and ranges that tunnel to IPv4. Clouds serve their
/// credentials from link-local addresses, and Azure also from the one public address here.
const NOT_PUBLIC: &str = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16/32 169.254.0.0/16 172.16.0.0/12 \
    192.0.0.0/24 192.0.2.0/24 192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
    ::/3 2001::/23 2001:db8::/32 2002::/16 3fff::/20 4000::/2 8000::/1";
/// A gateway turns the last four bytes of an address with this prefix into an IPv4 address.
const NAT64: [u16; 6] = [0x64, 0xff9b, 0, 0, 0, 0];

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

pub fn is_public(address: IpAddr) -> bool {
    let address = match address.to_canonical() {
        IpAddr::V6(v6) if v6.segments().starts_with(&NAT64) => Ipv4Addr::from(v6.to_bits() as u32).into(),
        other => other,
    };
    NOT_PUBLIC.split_whitespace().all(|range| range.parse::<IpNet>().is_ok_and(|range| !range.contains(&address)))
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
    fn no_spelling_of_a_local_address_is_public() {
        let local = "0.0.0.0 127.0.0.1 127.255.0.9 10.1.2.3 172.31.255.255 192.168.0.1 100.100.100.200 169.254.169.254 \
            168.63.129.16 224.0.0.1 255.255.255.255 :: ::1 ::ffff:127.0.0.1 ::ffff:169.254.169.254 ::10.0.0.1 fe80::1 \
            fd00:ec2::254 ff02::1 64:ff9b::a00:1 2002:7f00:1:: 2001::1";
        let public =
            "1.1.1.1 172.15.0.1 172.32.0.1 100.128.0.1 223.255.255.1 ::ffff:8.8.8.8 2606:4700::1 64:ff9b::808:808";
        for (addresses, expected) in [(local, false), (public, true)] {
            for address in addresses.split_whitespace() {
                assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
            }
        }
    }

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
