//! Which requests get the model's real key.

use std::fs;

use copilotd_agent::{ApiKey, RouteGuard};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use super::*;

const SECRET: &str = "a-made-up-secret";

/// The model's server, its endpoint and the key's placeholder.
async fn model() -> (Server, ModelEndpoint, String) {
    let (server, key) = (Server::start().await, ApiKey::new("", SECRET.into()));
    let creates = RouteGuard::Creates { id_fields: vec!["parent".into()], other_fields: vec!["name".into()] };
    let mut endpoint =
        ModelEndpoint::below(&server.url(""), "POST /messages, GET /tasks/{own}", std::slice::from_ref(&key))
            .unwrap()
            .with(RouteGuard::Shows(vec!["id".into()]), "GET /user/*")
            .with(RouteGuard::QuietlyRefused, "POST /telemetry")
            .with(creates, "POST /tasks");
    endpoint.owned_ids.push("mine".into());
    (server, endpoint, key.placeholder)
}

#[tokio::test]
async fn the_key_replaces_its_placeholder_only_in_its_own_headers() {
    let (server, endpoint, placeholder) = model().await;
    let mut client = Setup::new(listing(&[]), vec![endpoint]).connect().await;
    for (header, scheme, value, wanted) in [
        ("authorization", "bearer ", &*placeholder, format!("Bearer {SECRET}")),
        ("x-api-key", "", &placeholder, SECRET.into()),
        ("x-api-key", "", "guessed", "guessed".into()),
        ("authorization", "Echo ", &placeholder, format!("Echo {placeholder}")),
        ("user-agent", "", &placeholder, placeholder.clone()),
    ] {
        let headers = [(header, &*format!("{scheme}{value}")), ("x-http-method-override", "DELETE")];
        assert_eq!(client.exchange(&format!("POST {}", server.url("/messages")), &headers, "text").await.0, 200);
        assert_eq!([server.last_header(header), server.last_header("x-http-method-override")], [Some(wanted), None]);
    }
    assert_eq!(server.last().into_body(), "text");
}

#[tokio::test]
async fn off_its_routes_a_request_passes_only_without_the_key_and_to_a_host_that_is_open_anyway() {
    let (server, endpoint, placeholder) = model().await;
    let lines = ["/files", "/telemetry"].map(|path| format!("POST {}", server.url(path)));
    for (hosts, key, wanted) in [(0, "own", 403), (1, &placeholder, 403), (1, "own", 200)] {
        let network = listing(&[&*server.address.to_string()][..hosts]);
        let mut client = Setup::new(network, vec![endpoint.clone()]).connect().await;
        for line in &lines {
            assert_eq!(client.exchange(line, &[("x-api-key", key)], "").await.0, wanted, "{line}");
        }
        let remedy = (wanted == 403).then_some("copilotd sandbox allow --model-route 'POST /files'");
        assert_eq!(client.remedies(), remedy.as_slice());
    }
    assert_eq!(server.seen.lock().len(), 2);
}

#[tokio::test]
async fn a_refused_route_is_safe_to_paste_into_a_shell() {
    let (server, endpoint, _) = model().await;
    let mut client = Setup::new(listing(&[]), vec![endpoint]).connect().await;
    let (_, text) = client.exchange(&format!("GET {}", server.url("/a-1';$(b)'")), &[], "").await;
    assert!(text.contains("refused GET /a-1b on 127.0.0.1"), "{text}");
    assert_eq!(client.remedies(), ["copilotd sandbox allow --model-route 'GET /a-1b'"]);
}

#[tokio::test]
async fn a_route_that_shows_some_fields_sends_no_body_and_waits_for_no_renewal() {
    let (server, endpoint, _) = model().await;
    let mut client = Setup::new(listing(&[]), vec![endpoint]).connect().await;
    let _renewing = client.folder.lock_renewals().unwrap();
    let shown =
        client.exchange(&format!("GET {}", server.url("/user/me")), &[("accept-encoding", "gzip")], "text").await;
    assert_eq!(shown, (200, r#"{"id":"made"}"#.into()));
    assert_eq!((server.last().into_body(), server.last_header("accept-encoding")), (String::new(), None));
    assert_eq!(client.exchange(&format!("GET {}", server.url("/user/broken")), &[], "").await, (418, "broken".into()));
}

#[tokio::test]
async fn a_session_creates_only_under_its_own_ids_and_owns_the_result_in_later_runs() {
    let ((server, endpoint, _), scratch) = (model().await, tempfile::tempdir().unwrap());
    let network = NetworkPolicy { owned_ids: Some(scratch.path().join("ids")), ..NetworkPolicy::default() };
    let connect = async || Setup::new(Some(network.clone()), vec![endpoint.clone()]).connect().await;
    let (mut client, read) = (connect().await, format!("GET {}", server.url("/tasks/made")));
    assert_eq!(client.status(&read).await, 403);
    let named = |length| format!(r#"{{"parent":"mine","name":"{}"}}"#, "a".repeat(length));
    for (body, wanted) in [
        (r#"{"parent":"theirs"}"#, 403),
        (r#"{"name":"a"}"#, 403),
        (r#"{"parent":"mine","prompt":"a"}"#, 403),
        ("[]", 400),
        (&named(1_000_000), 200),
        (r#"{"parent":"theirs","parent":"mine"}"#, 200),
    ] {
        assert_eq!(client.exchange(&format!("POST {}", server.url("/tasks")), &[], body).await.0, wanted, "{body:.40}");
    }
    assert_eq!(server.last().into_body(), r#"{"parent":"mine"}"#);
    assert_eq!(fs::read_to_string(scratch.path().join("ids")).unwrap(), "made\n");
    assert_eq!([client.status(&read).await, connect().await.status(&read).await], [200, 200]);
}

#[tokio::test]
async fn the_key_of_an_endpoint_with_tls_is_never_sent_as_plain_text() {
    let (server, mut endpoint, placeholder) = model().await;
    assert_eq!(Setup::new(None, vec![endpoint.clone()]).proxy.write_certificates().unwrap(), None);
    endpoint.has_tls = true;
    let setup = Setup::new(listing(&[]), vec![endpoint]);
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(setup.proxy.write_certificates().unwrap().unwrap()).unwrap()).unwrap();
    let config = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots);
    let connector = TlsConnector::from(Arc::new(config.with_no_client_auth()));

    let (mut client, key) = (setup.connect().await, [("x-api-key", &*placeholder)]);
    assert_eq!(client.exchange(&format!("POST {}", server.url("/messages")), &key, "").await.0, 403);
    let tunnel = client.tunnel(&server.address.to_string()).await;
    client.go_on_in(Box::new(connector.connect(server.address.ip().into(), tunnel).await.unwrap())).await;
    assert_eq!(client.exchange("POST /files", &key, "").await.0, 403);
    // The server has no TLS.
    assert_eq!(client.exchange("POST /messages", &key, "").await.0, 502);
    assert!(server.seen.lock().is_empty());
}
