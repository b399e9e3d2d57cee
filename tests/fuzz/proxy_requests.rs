//! What the proxy has checked is what a server reads, and a refusal's remedy opens nothing more.

use std::collections::BTreeSet;

use copilotd_agent::ModelRoute;
use copilotd_core::HostPattern;
use copilotd_runner::{ProxyRefusal, ProxyTarget, is_route};
use hyper::Request;
use percent_encoding::percent_decode_str;
use url::Url;

use crate::Target;

/// Each with how every path on it must begin.
const ROUTES: [(&str, &str); 3] = [
    ("POST /v1/messages", "/v1/messages"),
    ("GET /v1/models/**", "/v1/models"),
    ("GET /sessions/{own}/*", "/sessions/mine/"),
];

pub const TARGET: Target = Target {
    name: "proxy-requests",
    check,
    seeds: &[
        "CONNECT model.example:443",
        "CONNECT [::ffff:192.0.2.1]:8443",
        "POST http://user:secret@Model.Example.:8080/v1/messages?a='b'",
        "GET http://192.0.2.1/v1/models/a-1.5/%2e%2e/../b",
        "GET http://a_b.example/sessions/mine/commands#c",
    ],
};

fn check(line: &str) {
    let (method, uri) = line.split_once(' ').unwrap_or_default();
    let Ok(request) = Request::builder().method(method).uri(uri).body(()) else { return };
    let Some(target) = ProxyTarget::of(&request) else { return };
    let sent = Request::get(format!("http://{}/", target.authority(80))).body(()).unwrap();
    assert!(ProxyTarget::of(&sent).as_ref() == Some(&target), "the `Host` header names another target");

    let words = |refusal: ProxyRefusal| shlex::split(&refusal.remedy).unwrap();
    let [.., host] = <[String; 4]>::try_from(words(ProxyRefusal::of_host(&target))).unwrap();
    if let Ok(pattern) = host.parse::<HostPattern>() {
        assert!(pattern.host == target.host && pattern.matches(&target.host, target.port), "it opens {pattern}");
    }
    let path = request.uri().path();
    assert_eq!(words(ProxyRefusal::of_route(&target, method, path)).len(), 5);

    let owned = BTreeSet::from(["mine".into()]);
    for (_, start) in ROUTES.iter().filter(|it| is_route(&ModelRoute::parse(it.0).unwrap(), method, path, &owned)) {
        let decoded = percent_decode_str(path).decode_utf8_lossy();
        let as_read = Url::parse("http://model.example").unwrap().join(&decoded).unwrap();
        assert!(as_read.path() == path && path.to_lowercase().starts_with(start), "a server reads {as_read}");
    }
}
