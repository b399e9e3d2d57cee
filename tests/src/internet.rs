//! A company's proxy with a certificate authority of its own, behind which a test plays every HTTPS host.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::{Arc, Mutex};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair, KeyUsagePurpose};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::runtime::Runtime;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use crate::server::{Reply, Server};
use crate::{lock, variables};

type Authority = CertifiedIssuer<'static, KeyPair>;

/// A request as its host got it.
#[derive(Clone, Debug)]
pub struct Seen {
    /// As in `GET api.github.com/user`, without the query.
    pub route: String,
    /// The value of the header that carries a key, or nothing.
    pub key: String,
    pub body: Vec<u8>,
}

pub enum Answer {
    Json(Value),
    File(Vec<u8>),
    Status(u16),
    /// Whatever a POST of the same body to this loopback URL gets.
    As(String),
}

/// It forwards nothing to any real host, and stops when it is dropped.
pub struct Internet {
    address: SocketAddr,
    certificate: String,
    seen: Arc<Mutex<Vec<Seen>>>,
    _proxy: Runtime,
    _hosts: Server,
}

impl Internet {
    pub fn start(answer: impl Fn(&Seen) -> Answer + Send + Sync + 'static) -> Internet {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = seen.clone();
        let hosts = Server::start(|_| {
            move |request: crate::server::Request| {
                let (head, host) = (&request.head, request.header("host")?);
                let key = request.header("x-api-key").or(request.header("authorization")).unwrap_or_default().into();
                let seen = Seen {
                    route: format!("{} {host}{}", head.method, head.uri.path()),
                    key,
                    body: request.body.to_vec(),
                };
                lock(&log).push(seen.clone());
                answer(&seen).into_reply(seen.body)
            }
        });
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "A company");
        (params.is_ca, params.key_usages) =
            (IsCa::Ca(BasicConstraints::Unconstrained), vec![KeyUsagePurpose::KeyCertSign]);
        let authority = Arc::new(Authority::self_signed(params, KeyPair::generate().unwrap()).unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let (address, certificate, behind) = (listener.local_addr().unwrap(), authority.pem(), hosts.address);
        let proxy = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        proxy.spawn(async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(tunnel(client, authority.clone(), behind));
            }
        });
        Internet { address, certificate, seen, _proxy: proxy, _hosts: hosts }
    }

    /// The variables that send HTTPS here. It writes its authority's certificate to `file`.
    pub fn env(&self, file: &Path) -> Vec<(String, String)> {
        std::fs::write(file, &self.certificate).unwrap();
        let (url, file) = (format!("http://{}", self.address), file.to_string_lossy());
        let trusting = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "CARGO_HTTP_CAINFO", "PIP_CERT", "CURL_CA_BUNDLE"];
        variables(
            [("HTTPS_PROXY", &*url), ("https_proxy", &url)].into_iter().chain(trusting.map(|name| (name, &*file))),
        )
    }

    /// Oldest first.
    pub fn seen(&self) -> Vec<Seen> {
        lock(&self.seen).clone()
    }
}

impl Answer {
    fn into_reply(self, body: Vec<u8>) -> Option<Reply> {
        Some(match self {
            Answer::Json(value) => Reply::json(200, &value),
            Answer::File(bytes) if bytes.starts_with(b"<!DOCTYPE") => Reply::new(200, "text/html", bytes),
            Answer::File(bytes) => Reply::new(200, "application/octet-stream", bytes),
            Answer::Status(status) => Reply::json(status, &serde_json::json!({})),
            Answer::As(url) => {
                let client = reqwest::blocking::Client::builder().no_proxy().timeout(None).build().ok()?;
                let answer = client.post(url).body(body).send().ok()?;
                let kind = answer.headers().get("content-type")?.to_str().ok()?.to_owned();
                Reply::new(answer.status().as_u16(), &kind, answer.bytes().ok()?)
            }
        })
    }
}

async fn tunnel(client: TcpStream, authority: Arc<Authority>, hosts: SocketAddr) -> io::Result<()> {
    let (mut client, mut head) = (BufReader::new(client), String::new());
    while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
    let host =
        head.strip_prefix("CONNECT ").and_then(|rest| rest.split(':').next()).ok_or(io::ErrorKind::InvalidData)?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::new([host.to_owned()]).unwrap());
    params.use_authority_key_identifier_extension = true;
    let certificate = params.signed_by(&key, &authority).unwrap();
    let config = ServerConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config =
        config.with_single_cert(vec![certificate.into()], PrivatePkcs8KeyDer::from(key.serialize_der()).into());
    let mut client = TlsAcceptor::from(Arc::new(config.unwrap())).accept(client).await?;
    tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect(hosts).await?).await.map(drop)
}
