//! A sandbox's only way to the network.
//!
//! A connection to an allowed host is passed on as it is. A connection to the model is terminated here, so that each
//! request can be checked against the model's routes and be given the real key.

mod authority;
mod dial;
mod forward;
mod model;
mod refusal;
mod rules;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io, thread};

use copilotd_agent::ModelEndpoint;
use copilotd_core::HostPattern;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Method, Request};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use self::authority::CertificateAuthority;
use self::dial::Dialer;
pub use self::dial::ProxyTarget;
use self::forward::{ProxyResponse, UpstreamClient};
use self::refusal::ProxyError;
pub use self::refusal::ProxyRefusal;
use self::rules::AddressScope;
pub use self::rules::is_route;
use crate::folder::RunFolder;
use crate::spec::NetworkPolicy;

/// Further connections wait their turn.
const MAX_CONNECTIONS: usize = 400;
const MAX_REFUSALS_KEPT: usize = 20;
const MAX_LEARNT_HOSTS: usize = 200;
/// The pause after a failed `accept`, as when the process is out of descriptors.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

pub struct Proxy {
    /// The proxy's address as the run sees it.
    pub address: SocketAddr,
    /// `None` with the sandbox off, when only the keys are kept from the run.
    network: Option<NetworkPolicy>,
    endpoints: Vec<ModelEndpoint>,
    /// `None` unless an endpoint has TLS.
    authority: Option<CertificateAuthority>,
    dialer: Dialer,
    folder: RunFolder,
    refusals: Mutex<Vec<ProxyRefusal>>,
    learnt: Mutex<BTreeSet<HostPattern>>,
    owned_ids: Mutex<BTreeSet<String>>,
}

/// Held for as long as a connection counts toward [`MAX_CONNECTIONS`].
type ConnectionPermit = Arc<OwnedSemaphorePermit>;

impl Proxy {
    pub fn new(network: Option<NetworkPolicy>, endpoints: Vec<ModelEndpoint>, folder: RunFolder) -> io::Result<Self> {
        let kept = network.as_ref().and_then(|it| fs::read_to_string(it.owned_ids.as_ref()?).ok()).unwrap_or_default();
        let given = endpoints.iter().flat_map(|endpoint| endpoint.owned_ids.clone());
        Ok(Self {
            address: (Ipv4Addr::LOCALHOST, 0).into(),
            authority: endpoints.iter().any(|endpoint| endpoint.has_tls).then(CertificateAuthority::new).transpose()?,
            learnt: Mutex::new(network.iter().flat_map(|network| network.learnt.clone()).collect()),
            owned_ids: Mutex::new(kept.lines().map(String::from).chain(given).collect()),
            dialer: Dialer::new(Matcher::from_env()),
            refusals: Mutex::default(),
            network,
            endpoints,
            folder,
        })
    }

    /// The machine's loopback addresses that the run may use.
    pub fn forwarded(&self) -> Vec<SocketAddr> {
        self.named_hosts().filter_map(HostPattern::loopback).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The model's hosts, and then those that the operator has listed.
    fn named_hosts(&self) -> impl Iterator<Item = &HostPattern> {
        let listed = self.network.iter().flat_map(|network| &network.listed);
        self.endpoints.iter().map(|endpoint| &endpoint.host).chain(listed)
    }

    pub fn is_model_at(&self, address: &SocketAddr) -> bool {
        self.endpoints.iter().any(|endpoint| endpoint.host.loopback() == Some(*address))
    }

    /// Writes and returns a file with the certificates that the operator trusts and the proxy's own, if it has one.
    pub fn write_certificates(&self) -> io::Result<Option<PathBuf>> {
        let file = self.folder.certificates();
        self.authority.as_ref().map(|authority| fs::write(&file, authority.bundle()).map(|()| file)).transpose()
    }

    /// Serves `listeners` on a new thread. One is at the proxy's own address, and the others at forwarded addresses.
    pub fn start(self, listeners: Vec<std::net::TcpListener>) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(8).build()?;
        let (proxy, permits) = (Arc::new(self), Arc::new(Semaphore::new(MAX_CONNECTIONS)));
        for listener in listeners {
            let (_context, address) = (runtime.enter(), listener.local_addr()?);
            listener.set_nonblocking(true)?;
            runtime.spawn(proxy.clone().accept(TcpListener::from_std(listener)?, address, permits.clone()));
        }
        thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
        Ok(())
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, address: SocketAddr, permits: Arc<Semaphore>) {
        loop {
            let Ok((client, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                continue;
            };
            let Ok(permit) = permits.clone().acquire_owned().await else { return };
            let _ = client.set_nodelay(true);
            match address == self.address {
                true => tokio::spawn(self.clone().serve(client, Arc::new(permit))),
                false => tokio::spawn(self.clone().forward_loopback(client, address, Arc::new(permit))),
            };
        }
    }

    /// Serves a connection to a forwarded loopback address, whatever its protocol.
    async fn forward_loopback(self: Arc<Self>, mut client: TcpStream, address: SocketAddr, permit: ConnectionPermit) {
        let Some(pattern) = self.named_hosts().find(|host| host.loopback() == Some(address)) else { return };
        let target = ProxyTarget { host: pattern.host.clone(), port: address.port() };
        if let Some(endpoint) = self.endpoint_at(&target) {
            self.intercept(Box::new(client), target, endpoint, permit).await;
        } else if let Ok(mut server) = self.dialer.tunnel(&target, AddressScope::Anywhere).await {
            let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
        }
    }

    async fn serve(self: Arc<Self>, client: TcpStream, permit: ConnectionPermit) {
        let upstream = UpstreamClient::new(permit);
        let service = service_fn(|request| {
            let (proxy, upstream) = (self.clone(), upstream.clone());
            async move {
                let response = proxy.clone().handle_request(request, &upstream).await;
                Ok::<_, Infallible>(response.unwrap_or_else(|error| proxy.deny(error)))
            }
        });
        let _ = forward::server().serve_connection(TokioIo::new(client), service).with_upgrades().await;
    }

    async fn handle_request(
        self: Arc<Self>,
        request: Request<Incoming>,
        upstream: &UpstreamClient,
    ) -> Result<ProxyResponse, ProxyError> {
        let target = ProxyTarget::of(&request).ok_or(ProxyError::Malformed)?;
        let endpoint = self.endpoint_at(&target);
        if request.method() != Method::CONNECT {
            if let Some(endpoint) = endpoint.filter(|endpoint| !self.endpoints[*endpoint].has_tls) {
                return self.handle_model_request(request, &target, endpoint, upstream).await;
            }
            let (scope, request) = (self.address_scope(&target)?, request.map(BodyExt::boxed));
            let response = upstream.send(&self.dialer, &target, (false, scope), request).await;
            return response.inspect(|_| self.learn(&target));
        }
        // A tunnel outlives its HTTP connection, so the tunnel's task holds the permit too.
        let permit = upstream.permit.clone();
        let mut server = None;
        if endpoint.is_none() {
            server = Some(self.dialer.tunnel(&target, self.address_scope(&target)?).await?);
            self.learn(&target);
        }
        tokio::spawn(async move {
            let Ok(mut client) = hyper::upgrade::on(request).await.map(TokioIo::new) else { return };
            if let Some(endpoint) = endpoint {
                self.intercept(Box::new(client), target, endpoint, permit).await;
            } else if let Some(mut server) = server {
                let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
            }
        });
        Ok(ProxyResponse::default())
    }

    fn endpoint_at(&self, target: &ProxyTarget) -> Option<usize> {
        self.endpoints.iter().position(|endpoint| endpoint.host.matches(&target.host, target.port))
    }

    fn address_scope(&self, target: &ProxyTarget) -> Result<AddressScope, ProxyError> {
        let Some(network) = &self.network else { return Ok(AddressScope::Anywhere) };
        let is_learnt = || self.learnt.lock().iter().any(|host| host.matches(&target.host, target.port));
        let by_learning = || (self.learning_file().is_some() || is_learnt()).then_some(AddressScope::Public);
        let scope = rules::address_scope(network, target).or_else(by_learning);
        scope.ok_or_else(|| ProxyError::Refused(ProxyRefusal::of_host(target)))
    }

    fn learning_file(&self) -> Option<&Path> {
        let learning = self.network.as_ref()?.learning.as_ref()?;
        learning.until.try_exists().is_ok_and(|exists| !exists).then_some(&learning.into)
    }

    fn learn(&self, target: &ProxyTarget) {
        let Some(file) = self.learning_file() else { return };
        let (mut learnt, host) = (self.learnt.lock(), HostPattern::exact(&target.host, target.port));
        if learnt.len() < MAX_LEARNT_HOSTS && learnt.insert(host.clone()) {
            let _ = append_line(file, &host.to_string());
        }
    }

    fn deny(&self, error: ProxyError) -> ProxyResponse {
        if let ProxyError::Refused(refusal) = &error {
            let mut refusals = self.refusals.lock();
            if refusals.len() < MAX_REFUSALS_KEPT && !refusals.contains(refusal) {
                refusals.push(refusal.clone());
                let _ = self.folder.write_refusals(&refusals);
            }
        }
        error.into_response()
    }
}

fn append_line(file: &Path, line: &str) -> io::Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    fs::File::options().create(true).append(true).open(file)?.write_all(format!("{line}\n").as_bytes())
}
