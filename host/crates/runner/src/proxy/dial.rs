//! Opens connections for the sandbox, directly or through the operator's own proxy.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, io};

use copilotd_sandbox::CA_VARIABLES;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper::{Method, Request, Uri};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName};
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

use super::addresses::is_public;
use super::forward::{client, whole};
use super::refusal::{Denial, Refusal};
use super::rules::Reach;

/// For each of a host's addresses, so that one that never answers leaves time for the next.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_HOST: usize = 253;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}
pub type Stream = Box<dyn Duplex>;

#[derive(Clone, PartialEq, Eq)]
pub struct Target {
    /// In lower case, and an IPv6 address without its brackets.
    pub host: String,
    pub port: u16,
}

pub struct Dialer {
    proxies: Matcher,
    /// Made on first use, since the roots take time and memory.
    tls: OnceLock<TlsConnector>,
}

impl Target {
    /// Of a request to a proxy.
    pub fn of<B>(request: &Request<B>) -> Option<Target> {
        let (uri, is_tunnel) = (request.uri(), request.method() == Method::CONNECT);
        let port = if is_tunnel { uri.port_u16()? } else { uri.port_u16().unwrap_or(80) };
        Target::at(uri, port).filter(|_| is_tunnel || uri.scheme_str() == Some("http"))
    }

    fn at(uri: &Uri, port: u16) -> Option<Target> {
        let host = uri.host()?.trim_matches(['[', ']']).trim_end_matches('.').to_lowercase();
        let is_name = host.starts_with(|c: char| c.is_ascii_alphanumeric())
            && host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        let host = host.parse::<IpAddr>().map(|address| address.to_string()).ok().or(is_name.then_some(host))?;
        (host.len() <= LONGEST_HOST).then_some(Target { host, port })
    }

    /// As in a `Host` header. `usual_port` is left out.
    pub fn authority(&self, usual_port: u16) -> String {
        let host = if self.host.contains(':') { format!("[{}]", self.host) } else { self.host.clone() };
        if self.port == usual_port { host } else { format!("{host}:{}", self.port) }
    }

    /// By RFC 6761, two kinds of name are answered without asking any server.
    async fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        match self.host.rsplit('.').next() {
            Some("invalid") => Err(io::Error::other(format!("{} has no address", self.host))),
            Some("localhost") => {
                Ok(vec![(Ipv4Addr::LOCALHOST, self.port).into(), (Ipv6Addr::LOCALHOST, self.port).into()])
            }
            _ => Ok(lookup_host((self.host.as_str(), self.port)).await?.collect()),
        }
    }

    fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    }
}

impl Dialer {
    pub fn from_environment() -> Dialer {
        Dialer { proxies: Matcher::from_env(), tls: OnceLock::new() }
    }

    /// A stream to the target itself.
    pub async fn tunnel(&self, target: &Target, reach: Reach) -> Result<Stream, Denial> {
        let (stream, proxy) = self.open(target, "https", reach).await?;
        let Some(proxy) = proxy else { return Ok(stream) };
        let mut request = Request::connect(target.authority(0)).header(HOST, target.authority(0));
        if let Some(credentials) = proxy.basic_auth() {
            request = request.header(PROXY_AUTHORIZATION, credentials);
        }
        let request = request.body(whole("")).map_err(io::Error::other)?;
        let answer = client(stream).await?.send_request(request).await.map_err(io::Error::other)?;
        if !answer.status().is_success() {
            return Err(io::Error::other(format!("the upstream proxy answered {}", answer.status())).into());
        }
        Ok(Box::new(TokioIo::new(hyper::upgrade::on(answer).await.map_err(io::Error::other)?)))
    }

    /// A stream to the target, or to the operator's proxy for `scheme`, which is then returned too.
    pub async fn open(
        &self,
        target: &Target,
        scheme: &str,
        reach: Reach,
    ) -> Result<(Stream, Option<Intercept>), Denial> {
        let uri = format!("{scheme}://{}", target.authority(0)).parse().map_err(|_| Denial::Malformed)?;
        let proxy = self.proxies.intercept(&uri).filter(|_| !target.is_loopback());
        // The addresses that were checked are the ones dialled, so a name cannot change in between.
        let addresses =
            if proxy.is_none() || reach == Reach::Public { target.addresses().await } else { Ok(Vec::new()) };
        let is_this_machine = |address: IpAddr| UdpSocket::bind((address, 0)).is_ok();
        let is_off_limits = |address: &SocketAddr| !is_public(address.ip()) || is_this_machine(address.ip());
        if reach == Reach::Public && addresses.iter().flatten().any(is_off_limits) {
            return Err(Denial::Refused(Refusal::of_host(target)));
        }
        let Some(proxy) = proxy else { return Ok((connect(addresses?).await?, None)) };
        let (has_tls, usual_port) = match proxy.uri().scheme_str() {
            Some("https") => (true, 443),
            Some("http") => (false, 80),
            _ => return Err(io::Error::other("the upstream proxy must be an http or https one").into()),
        };
        let place = Target::at(proxy.uri(), proxy.uri().port_u16().unwrap_or(usual_port)).ok_or(Denial::Malformed)?;
        let stream = connect(place.addresses().await?).await?;
        Ok((if has_tls { self.secure(stream, &place.host).await? } else { stream }, Some(proxy)))
    }

    pub async fn secure(&self, stream: Stream, host: &str) -> io::Result<Stream> {
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let connector = match self.tls.get() {
            Some(connector) => connector,
            None => connector().map(|connector| self.tls.get_or_init(|| connector))?,
        };
        Ok(Box::new(connector.connect(name, stream).await?))
    }
}

async fn connect(addresses: Vec<SocketAddr>) -> io::Result<Stream> {
    let mut failure = io::Error::other("it has no address");
    for address in addresses {
        match tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(address))
            .await
            .unwrap_or_else(|late| Err(late.into()))
        {
            Ok(stream) => return stream.set_nodelay(true).map(|()| Box::new(stream) as Stream),
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

/// Trusts what the system does, and every certificate that the operator's variables name.
fn connector() -> io::Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    for file in CA_VARIABLES.iter().filter_map(env::var_os).collect::<std::collections::BTreeSet<_>>() {
        roots.add_parsable_certificates(CertificateDer::pem_file_iter(file).into_iter().flatten().flatten());
    }
    let config = ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()));
    let config = config.with_safe_default_protocol_versions().map_err(io::Error::other)?;
    Ok(Arc::new(config.with_root_certificates(roots).with_no_client_auth()).into())
}
