//! Opens connections for the sandbox, directly or through the operator's own proxy.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;
use std::{env, io};

use copilotd_sandbox::CA_VARIABLES;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper::{Method, Request, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio::sync::OnceCell;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use super::forward::{client, full_body};
use super::refusal::{ProxyError, ProxyRefusal};
use super::rules::{AddressScope, is_public};

/// The limit for each of a host's addresses, so that a silent address leaves time for the next.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HOST_LENGTH: usize = 253;

pub trait AsyncStream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> AsyncStream for T {}
pub type BoxedStream = Box<dyn AsyncStream>;

/// The host and port that a client wants to reach.
#[derive(Clone, PartialEq, Eq)]
pub struct ProxyTarget {
    /// The host in lower case, and an IPv6 address without its brackets.
    pub host: String,
    pub port: u16,
}

pub struct Dialer {
    proxies: Matcher,
    /// Made on first use, since the roots take time and memory.
    tls: OnceCell<TlsConnector>,
}

impl ProxyTarget {
    /// The target of a request to a proxy.
    pub fn of<B>(request: &Request<B>) -> Option<Self> {
        let (uri, is_tunnel) = (request.uri(), request.method() == Method::CONNECT);
        let port = if is_tunnel { uri.port_u16()? } else { uri.port_u16().unwrap_or(80) };
        Self::at(uri, port).filter(|_| is_tunnel || uri.scheme_str() == Some("http"))
    }

    fn at(uri: &Uri, port: u16) -> Option<Self> {
        let host = uri.host()?.trim_matches(['[', ']']).trim_end_matches('.').to_lowercase();
        let is_name = host.starts_with(|c: char| c.is_ascii_alphanumeric())
            && host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let host = host.parse::<IpAddr>().map(|address| address.to_string()).ok().or(is_name.then_some(host))?;
        (host.len() <= MAX_HOST_LENGTH).then_some(Self { host, port })
    }

    /// The target as a `Host` header has it. `usual_port` is left out.
    pub fn authority(&self, usual_port: u16) -> String {
        let host = if self.host.contains(':') { format!("[{}]", self.host) } else { self.host.clone() };
        if self.port == usual_port { host } else { format!("{host}:{}", self.port) }
    }

    /// By RFC 6761, two kinds of name are answered without asking any server.
    async fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        let (host, port) = (self.host.as_str(), self.port);
        match host.rsplit('.').next() {
            Some("invalid") => Err(io::Error::other(format!("{host} has no address"))),
            Some("localhost") => Ok(vec![(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]),
            _ => Ok(lookup_host((host, port)).await?.collect()),
        }
    }

    fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    }
}

impl Dialer {
    pub fn new(proxies: Matcher) -> Self {
        Self { proxies, tls: OnceCell::new() }
    }

    /// A stream to the target itself.
    pub async fn tunnel(&self, target: &ProxyTarget, scope: AddressScope) -> Result<BoxedStream, ProxyError> {
        let (stream, proxy) = self.open(target, "https", scope).await?;
        let Some(proxy) = proxy else { return Ok(stream) };
        let mut request = Request::connect(target.authority(0)).header(HOST, target.authority(0));
        if let Some(credentials) = proxy.basic_auth() {
            request = request.header(PROXY_AUTHORIZATION, credentials);
        }
        let request = request.body(full_body("")).map_err(io::Error::other)?;
        let response = client(stream).await?.send_request(request).await.map_err(io::Error::other)?;
        if !response.status().is_success() {
            return Err(io::Error::other(format!("the upstream proxy answered {}", response.status())).into());
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(response).await.map_err(io::Error::other)?)))
    }

    /// A stream to the target, or to the operator's proxy for `scheme`, which is then returned too.
    pub async fn open(
        &self,
        target: &ProxyTarget,
        scheme: &str,
        scope: AddressScope,
    ) -> Result<(BoxedStream, Option<Intercept>), ProxyError> {
        let uri = format!("{scheme}://{}", target.authority(0)).parse().map_err(|_| ProxyError::Malformed)?;
        let proxy = self.proxies.intercept(&uri).filter(|_| !target.is_loopback());
        // The checked addresses are the ones dialled, so a name cannot change its address in between.
        let addresses =
            if proxy.is_none() || scope == AddressScope::Public { target.addresses().await } else { Ok(Vec::new()) };
        if scope == AddressScope::Public && addresses.iter().flatten().any(|address| is_off_limits(address.ip())) {
            return Err(ProxyError::Refused(ProxyRefusal::of_host(target)));
        }
        let Some(proxy) = proxy else { return Ok((connect(addresses?).await?, None)) };
        let (has_tls, usual_port) = match proxy.uri().scheme_str() {
            Some("https") => (true, 443),
            Some("http") => (false, 80),
            _ => return Err(io::Error::other("the upstream proxy must be an http or https one").into()),
        };
        let proxy_target =
            ProxyTarget::at(proxy.uri(), proxy.uri().port_u16().unwrap_or(usual_port)).ok_or(ProxyError::Malformed)?;
        let stream = connect(proxy_target.addresses().await?).await?;
        Ok((if has_tls { self.start_tls(stream, &proxy_target.host).await? } else { stream }, Some(proxy)))
    }

    pub async fn start_tls(&self, stream: BoxedStream, host: &str) -> io::Result<BoxedStream> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        Ok(Box::new(self.tls.get_or_try_init(connector).await?.connect(name, stream).await?))
    }
}

/// This machine may have a public address of its own, on which its private servers also answer.
fn is_off_limits(address: IpAddr) -> bool {
    !is_public(address) || UdpSocket::bind((address, 0)).is_ok()
}

async fn connect(addresses: Vec<SocketAddr>) -> io::Result<BoxedStream> {
    let mut failure = io::Error::other("it has no address");
    for address in addresses {
        let attempt = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address)).await;
        match attempt.unwrap_or_else(|late| Err(late.into())) {
            Ok(stream) => return stream.set_nodelay(true).map(|()| Box::new(stream) as BoxedStream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// Trusts what the system does, and every certificate that the operator's variables name.
async fn connector() -> io::Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    for file in CA_VARIABLES.iter().filter_map(env::var_os).collect::<std::collections::BTreeSet<_>>() {
        roots.add_parsable_certificates(CertificateDer::pem_file_iter(file).into_iter().flatten().flatten());
    }
    let config = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
    let config = config.with_safe_default_protocol_versions().map_err(io::Error::other)?;
    Ok(Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn target(method: &str, uri: &str) -> Option<String> {
        let request = Request::builder().method(method).uri(uri).body(()).unwrap();
        ProxyTarget::of(&request).map(|target| target.authority(0))
    }

    #[test]
    fn a_target_has_one_spelling_and_only_a_tunnel_may_have_tls() {
        let longest = "a".repeat(MAX_HOST_LENGTH);
        for (method, uri, wanted) in [
            ("GET", "http://Some_Host-1.Example./path", Some("some_host-1.example:80")),
            ("GET", "http://[0:0::1]:81/", Some("[::1]:81")),
            ("CONNECT", "example.com:443", Some("example.com:443")),
            ("CONNECT", &format!("{longest}:1"), Some(&format!("{longest}:1"))),
            ("CONNECT", &format!("a{longest}:1"), None),
            ("CONNECT", "example.com", None),
            ("GET", "https://example.com/", None),
            ("GET", "/path", None),
            ("GET", "http://-flag/", None),
            ("GET", "http://a$b/", None),
        ] {
            assert_eq!(target(method, uri).as_deref(), wanted, "{method} {uri}");
        }
    }

    #[test]
    fn a_private_address_is_off_limits_though_it_is_not_this_machines() {
        let judged = ["10.254.253.252", "127.0.0.1", "1.1.1.1"].map(|address| is_off_limits(address.parse().unwrap()));
        assert_eq!(judged, [true, true, false]);
    }

    #[tokio::test]
    async fn a_name_under_invalid_is_answered_without_a_resolver() {
        let found = ProxyTarget { host: "a.invalid".into(), port: 1 }.addresses().await;
        assert_eq!(found.unwrap_err().to_string(), "a.invalid has no address");
    }
}
