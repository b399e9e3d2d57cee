//! Which hosts a run reaches, and by which way.

use std::fs;

use tokio::sync::Semaphore;

use super::*;
use crate::proxy::{MAX_LEARNT_HOSTS, MAX_REFUSALS_KEPT};
use crate::spec::HostLearning;

#[tokio::test]
async fn a_request_reaches_the_host_that_was_checked_whatever_its_headers_say() {
    let (first, second) = (Server::start().await, Server::start().await);
    let named = format!("site.localhost:{}", second.address.port());
    let mut client = Setup::new(listing(&[&first.address.to_string(), &named]), vec![]).connect().await;
    let headers = [("host", "other.invalid"), ("proxy-authorization", "Basic own")];
    assert_eq!(client.exchange(&format!("PUT {}", first.url("/a?b")), &headers, "text").await, (200, ANSWER.into()));
    assert_eq!((first.last().uri().to_string(), first.last().into_body()), ("/a?b".into(), "text".into()));
    assert_eq!(
        ["host", "proxy-authorization"].map(|name| first.last_header(name)),
        [Some(first.address.to_string()), None]
    );

    assert_eq!(client.status(&format!("GET http://{named}/")).await, 200);
    assert_eq!([&first, &second].map(|server| server.seen.lock().len()), [1, 1]);
}

#[tokio::test]
async fn a_tunnel_and_an_upgrade_carry_bytes_both_ways() {
    let site = Server::start().await;
    let connect = async || Setup::new(listing(&[&site.address.to_string()]), vec![]).connect().await;
    let mut client = connect().await;
    let tunnel = client.tunnel(&site.address.to_string()).await;
    client.go_on_in(tunnel).await;
    assert_eq!(client.status("GET /broken").await, 418);
    let response = connect().await.send(&format!("GET {}", site.url("/")), &[("upgrade", "echo")], "").await;
    assert!(echoes(upgraded(response).await).await);
}

#[tokio::test]
async fn only_a_listed_host_may_be_on_this_machine_unless_the_sandbox_is_off() {
    let site = Server::start().await;
    let learnt = NetworkPolicy { learnt: patterns(&[&site.address.to_string()]), ..NetworkPolicy::default() };
    let open = NetworkPolicy { allows_public_hosts: true, ..NetworkPolicy::default() };
    for (network, wanted) in [(listing(&[]), 403), (Some(learnt), 403), (Some(open), 403), (None, 200)] {
        let mut client = Setup::new(network, vec![]).connect().await;
        assert_eq!(client.status(&format!("GET {}", site.url("/"))).await, wanted);
        assert_eq!(client.send(&format!("CONNECT {}", site.address), &[], "").await.status(), wanted);
    }
    assert_eq!(site.seen.lock().len(), 1);
}

#[tokio::test]
async fn each_refusal_is_kept_once_with_a_command_that_allows_it_up_to_a_limit() {
    let mut client = Setup::new(listing(&[]), vec![]).connect().await;
    let (_, text) = client.exchange("GET http://a.invalid/", &[], "").await;
    assert!(text.contains("refused a.invalid; `copilotd sandbox allow a.invalid` allows it"), "{text}");
    for line in ["GET http://a.invalid/", "CONNECT a.invalid:22", "GET http://[::1]/"] {
        assert_eq!(client.status(line).await, 403);
    }
    assert_eq!(client.status("GET /no-host").await, 400);
    let allowed = ["a.invalid", "a.invalid:22", "'[::1]:80'"];
    assert_eq!(client.remedies(), allowed.map(|host| format!("copilotd sandbox allow {host}")));
    for number in 0..MAX_REFUSALS_KEPT {
        client.status(&format!("GET http://host-{number}.invalid/")).await;
    }
    assert_eq!(client.remedies().len(), MAX_REFUSALS_KEPT);
}

#[tokio::test]
async fn the_operators_proxy_gets_its_password_and_all_but_loopback() {
    let (operators, site) = (Server::start().await, Server::start().await);
    let mut client = Setup::new(None, vec![]).behind(format!("http://me:word@{}", operators.address)).connect().await;
    for host in ["127.0.0.1", "localhost"] {
        assert_eq!(client.status(&format!("GET http://{host}:{}/", site.address.port())).await, 200);
    }
    assert_eq!([&operators, &site].map(|server| server.seen.lock().len()), [0, 2]);

    assert_eq!(client.status("GET http://a.invalid/page").await, 200);
    assert_eq!(operators.last().uri(), "http://a.invalid/page");
    assert_eq!(operators.last_header("proxy-authorization").unwrap(), "Basic bWU6d29yZA==");
    let (status, text) = client.exchange("CONNECT broken.invalid:443", &[], "").await;
    assert!(status == 502 && text.contains("the upstream proxy answered 418"), "{text}");
    assert!(echoes(client.tunnel("a.invalid:443").await).await);
    assert_eq!(operators.last_header("proxy-authorization").unwrap(), "Basic bWU6d29yZA==");
}

#[tokio::test]
async fn a_private_name_is_refused_though_the_operators_proxy_would_reach_it() {
    let operators = Server::start().await;
    let open = NetworkPolicy { allows_public_hosts: true, ..NetworkPolicy::default() };
    let mut client = Setup::new(Some(open), vec![]).behind(operators.url("")).connect().await;
    assert_eq!(
        [client.status("GET http://a.localhost/").await, client.status("GET http://a.invalid/").await],
        [403, 200]
    );
}

#[tokio::test]
async fn the_operators_proxy_gets_no_plain_text_unless_its_address_says_http() {
    let operators = Server::start().await;
    for (scheme, is_unknown) in [("https", false), ("socks5", true)] {
        let mut client = Setup::new(None, vec![]).behind(format!("{scheme}://{}", operators.address)).connect().await;
        let (status, text) = client.exchange("GET http://a.invalid/", &[], "").await;
        assert_eq!((status, text.contains("must be an http or https one")), (502, is_unknown), "{text}");
    }
    assert!(operators.seen.lock().is_empty());
}

#[tokio::test]
async fn hosts_are_learnt_once_each_up_to_a_limit_and_only_they_stay_open_afterwards() {
    let (operators, scratch) = (Server::start().await, tempfile::tempdir().unwrap());
    let (into, until) = (scratch.path().join("new/hosts"), scratch.path().join("ended"));
    let learning = Some(HostLearning { into: into.clone(), until: until.clone() });
    let network = NetworkPolicy { learning, ..NetworkPolicy::default() };
    let mut client = Setup::new(Some(network), vec![]).behind(operators.url("")).connect().await;
    for (host, status) in [("a.invalid", 200), ("a.invalid", 200), ("a.localhost", 403), ("b.invalid:81", 200)] {
        assert_eq!(client.status(&format!("GET http://{host}/")).await, status, "{host}");
    }
    assert_eq!(fs::read_to_string(&into).unwrap(), "a.invalid\nb.invalid:81\n");
    for number in 0..MAX_LEARNT_HOSTS {
        client.status(&format!("GET http://host-{number}.invalid/")).await;
    }
    assert_eq!(fs::read_to_string(&into).unwrap().lines().count(), MAX_LEARNT_HOSTS);
    fs::write(until, "").unwrap();
    assert_eq!(
        [client.status("GET http://a.invalid/").await, client.status("GET http://c.invalid/").await],
        [200, 403]
    );
}

#[tokio::test]
async fn a_forwarded_address_leads_to_its_own_server_and_the_models_is_still_checked() {
    let (site, model) = (Server::start().await, Server::start().await);
    let endpoint = ModelEndpoint::below(&model.url(""), "POST /messages", &[]).unwrap();
    let setup = || Setup::new(listing(&["a.invalid", &site.address.to_string()]), vec![endpoint.clone()]);
    let mut addresses = [site.address, model.address];
    assert_eq!(addresses.map(|address| setup().proxy.is_model_at(&address)), [false, true]);
    for (address, status) in addresses.into_iter().zip([200, 403]) {
        // Only in a sandbox can a listener have its server's address.
        let inside = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let stream = TcpStream::connect(inside.local_addr().unwrap()).await.unwrap();
        let permit = Arc::new(Arc::new(Semaphore::new(1)).acquire_owned().await.unwrap());
        let Setup { proxy, scratch } = setup();
        let mut client =
            Client { sender: client(Box::new(stream)).await.unwrap(), folder: proxy.folder.clone(), _scratch: scratch };
        tokio::spawn(Arc::new(proxy).forward_loopback(inside.accept().await.unwrap().0, address, permit));
        assert_eq!(client.status("GET /files").await, status);
    }
    addresses.sort();
    assert_eq!(setup().proxy.forwarded(), addresses);
}
