//! The proxy between a client and servers on loopback. Every other name is under `.invalid`, which has no address.

mod hosts;
mod model;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use copilotd_agent::ModelEndpoint;
use copilotd_core::HostPattern;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::http1::SendRequest;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use super::Proxy;
use super::dial::{BoxedStream, Dialer};
use super::forward::{ProxyBody, ProxyResponse, client, full_body, server};
use crate::folder::RunFolder;
use crate::spec::NetworkPolicy;

const ANSWER: &str = r#"{"id":"made","secret":"canary"}"#;

/// Serves as a site, as the model and as the operator's proxy. After a tunnel or an upgrade, it echoes.
struct Server {
    address: SocketAddr,
    seen: Arc<Mutex<Vec<Request<String>>>>,
}

impl Server {
    async fn start() -> Server {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let started = Server { address: listener.local_addr().unwrap(), seen: Arc::default() };
        let seen = started.seen.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let seen = seen.clone();
                let service = service_fn(move |request| {
                    let seen = seen.clone();
                    async move {
                        let (request, response) = answer(request).await;
                        seen.lock().push(request);
                        Ok::<_, Infallible>(response)
                    }
                });
                tokio::spawn(server().serve_connection(TokioIo::new(stream), service).with_upgrades());
            }
        });
        started
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    fn last(&self) -> Request<String> {
        self.seen.lock().last().unwrap().clone()
    }

    fn last_header(&self, name: &str) -> Option<String> {
        self.last().headers().get(name).map(|value| value.to_str().unwrap().into())
    }
}

async fn answer(mut request: Request<Incoming>) -> (Request<String>, ProxyResponse) {
    let upgrade = hyper::upgrade::on(&mut request);
    tokio::spawn(async move {
        let (mut from, mut to) = tokio::io::split(TokioIo::new(upgrade.await.ok()?));
        tokio::io::copy(&mut from, &mut to).await.ok()
    });
    let (status, text) = match request.method() {
        _ if request.uri().to_string().contains("broken") => (StatusCode::IM_A_TEAPOT, "broken"),
        _ if request.headers().contains_key("upgrade") => (StatusCode::SWITCHING_PROTOCOLS, ""),
        &Method::CONNECT => (StatusCode::OK, ""),
        _ => (StatusCode::OK, ANSWER),
    };
    let (head, body) = request.into_parts();
    let response = Response::builder().status(status).body(full_body(text)).unwrap();
    (Request::from_parts(head, text_of(body).await), response)
}

async fn text_of(body: Incoming) -> String {
    String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap()
}

/// A proxy that has not started yet, and its run's folder.
struct Setup {
    proxy: Proxy,
    scratch: TempDir,
}

impl Setup {
    fn new(network: Option<NetworkPolicy>, endpoints: Vec<ModelEndpoint>) -> Setup {
        let scratch = tempfile::tempdir().unwrap();
        let folder = RunFolder(scratch.path().join("run"));
        std::fs::create_dir_all(folder.given()).unwrap();
        let proxy = Proxy::new(network, endpoints, folder).unwrap();
        Setup { proxy: Proxy { dialer: Dialer::new(Matcher::builder().build()), ..proxy }, scratch }
    }

    fn behind(mut self, operators_proxy: String) -> Setup {
        self.proxy.dialer = Dialer::new(Matcher::builder().all(operators_proxy).build());
        self
    }

    async fn connect(mut self) -> Client {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, folder) = (listener.local_addr().unwrap(), self.proxy.folder.clone());
        self.proxy.address = address;
        self.proxy.start(vec![listener]).unwrap();
        let sender = client(Box::new(TcpStream::connect(address).await.unwrap())).await.unwrap();
        Client { sender, folder, _scratch: self.scratch }
    }
}

struct Client {
    sender: SendRequest<ProxyBody>,
    folder: RunFolder,
    _scratch: TempDir,
}

impl Client {
    /// `line` is a method and a target.
    async fn send(&mut self, line: &str, headers: &[(&str, &str)], body: &str) -> Response<Incoming> {
        let (method, uri) = line.split_once(' ').unwrap();
        let request = Request::builder().method(method).uri(uri);
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        self.sender.ready().await.unwrap();
        self.sender.send_request(request.body(full_body(body.to_owned())).unwrap()).await.unwrap()
    }

    async fn exchange(&mut self, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        let response = self.send(line, headers, body).await;
        (response.status().as_u16(), text_of(response.into_body()).await)
    }

    async fn status(&mut self, line: &str) -> u16 {
        self.exchange(line, &[], "").await.0
    }

    async fn tunnel(&mut self, authority: &str) -> BoxedStream {
        upgraded(self.send(&format!("CONNECT {authority}"), &[], "").await).await
    }

    /// Sends its further requests on this stream.
    async fn go_on_in(&mut self, stream: BoxedStream) {
        self.sender = client(stream).await.unwrap();
    }

    fn remedies(&self) -> Vec<String> {
        self.folder.refusals().into_iter().map(|refusal| refusal.remedy).collect()
    }
}

async fn upgraded(response: Response<Incoming>) -> BoxedStream {
    Box::new(TokioIo::new(hyper::upgrade::on(response).await.unwrap()))
}

async fn echoes(mut stream: BoxedStream) -> bool {
    stream.write_u8(7).await.is_ok() && stream.read_u8().await.is_ok_and(|byte| byte == 7)
}

fn patterns(all: &[&str]) -> Vec<HostPattern> {
    all.iter().map(|pattern| pattern.parse().unwrap()).collect()
}

fn listing(hosts: &[&str]) -> Option<NetworkPolicy> {
    Some(NetworkPolicy { listed: patterns(hosts), ..NetworkPolicy::default() })
}
