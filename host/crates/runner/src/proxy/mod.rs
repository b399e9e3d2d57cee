//! A sandbox's only way to the network.
//!
//! A connection to an allowed host is passed on as it is. One to the model is ended here, so that each request can be
//! held to the model's routes and be given the real key.

mod addresses;
mod authority;
mod dial;
mod forward;
mod model;
mod refusal;
mod renewal;
mod rules;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fs, io, thread};

use copilotd_agent::Endpoint;
use copilotd_core::HostPattern;
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper::{Method, Request};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use self::authority::Authority;
use self::dial::{Dialer, Stream, Target};
use self::forward::{Answer, Upstream};
use self::refusal::Denial;
pub use self::refusal::Refusal;
pub use self::renewal::await_renewal;
use self::rules::Reach;
use crate::folder::RunFolder;
use crate::lock;
use crate::spec::Network;

/// More wait their turn.
const MOST_CONNECTIONS: usize = 400;
const MOST_REFUSALS_KEPT: usize = 20;
const MOST_HOSTS_LEARNT: usize = 200;
/// For when the process is out of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Proxy {
    /// As the run sees it.
    pub address: SocketAddr,
    /// `None` with the sandbox off, when only the keys are kept from the run.
    network: Option<Network>,
    endpoints: Vec<Endpoint>,
    /// Only if an endpoint has TLS.
    authority: Option<Authority>,
    dialer: Dialer,
    folder: RunFolder,
    refusals: Mutex<Vec<Refusal>>,
    learnt: Mutex<BTreeSet<HostPattern>>,
    owned_ids: Mutex<BTreeSet<String>>,
}

/// A connection's place among [`MOST_CONNECTIONS`].
type Slot = Arc<OwnedSemaphorePermit>;

impl Proxy {
    pub fn new(network: Option<Network>, endpoints: Vec<Endpoint>, folder: RunFolder) -> io::Result<Proxy> {
        let kept = network.as_ref().and_then(|it| fs::read_to_string(it.owned_ids.as_ref()?).ok()).unwrap_or_default();
        let given = endpoints.iter().flat_map(|endpoint| endpoint.owned_ids.clone());
        Ok(Proxy {
            address: (Ipv4Addr::LOCALHOST, 0).into(),
            authority: endpoints.iter().any(|endpoint| endpoint.has_tls).then(Authority::new).transpose()?,
            learnt: Mutex::new(network.iter().flat_map(|network| network.learnt.clone()).collect()),
            owned_ids: Mutex::new(kept.lines().map(String::from).chain(given).collect()),
            dialer: Dialer::from_environment(),
            refusals: Mutex::default(),
            network,
            endpoints,
            folder,
        })
    }

    /// The machine's loopback addresses that the run may use.
    pub fn forwarded(&self) -> Vec<SocketAddr> {
        let listed = self.network.iter().flat_map(|network| &network.listed);
        let all = listed.chain(self.endpoints.iter().map(|endpoint| &endpoint.host)).filter_map(HostPattern::loopback);
        all.collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn is_model_at(&self, address: &SocketAddr) -> bool {
        self.endpoints.iter().any(|endpoint| endpoint.host.loopback() == Some(*address))
    }

    /// Returns a file with all that the operator trusts and this proxy's own certificate, if it has one.
    pub fn write_certificates(&self) -> io::Result<Option<PathBuf>> {
        let file = self.folder.certificates();
        self.authority.as_ref().map(|authority| fs::write(&file, authority.bundle()).map(|()| file)).transpose()
    }

    /// One of `listeners` is at its own address, and the others at forwarded ones.
    pub fn start(self, listeners: Vec<std::net::TcpListener>) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(8).build()?;
        let (proxy, slots) = (Arc::new(self), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
        for listener in listeners {
            let (_context, address) = (runtime.enter(), listener.local_addr()?);
            listener.set_nonblocking(true)?;
            runtime.spawn(proxy.clone().accept(TcpListener::from_std(listener)?, address, slots.clone()));
        }
        thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
        Ok(())
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, address: SocketAddr, slots: Arc<Semaphore>) {
        loop {
            let Ok((client, _)) = listener.accept().await else {
                tokio::time::sleep(ACCEPT_PAUSE).await;
                continue;
            };
            let Ok(slot) = slots.clone().acquire_owned().await else { return };
            let _ = client.set_nodelay(true);
            match address == self.address {
                true => tokio::spawn(self.clone().serve(client, Arc::new(slot))),
                false => tokio::spawn(self.clone().pass_on(client, address, Arc::new(slot))),
            };
        }
    }

    /// For a connection to a forwarded address, whatever its protocol.
    async fn pass_on(self: Arc<Self>, mut client: TcpStream, address: SocketAddr, slot: Slot) {
        let known_as = |pattern: &&HostPattern| pattern.loopback() == Some(address);
        let listed = self.network.iter().flat_map(|network| &network.listed);
        let Some(pattern) = self.endpoints.iter().map(|endpoint| &endpoint.host).chain(listed).find(known_as) else {
            return;
        };
        let target = Target { host: pattern.host.clone(), port: address.port() };
        if let Some(endpoint) = self.endpoint_at(&target) {
            self.intercept(Box::new(client), target, endpoint, slot).await;
        } else if let Ok(mut server) = self.dialer.tunnel(&target, Reach::Anywhere).await {
            let _ = tokio::io::copy_bidirectional(&mut client, &mut server).await;
        }
    }

    async fn serve(self: Arc<Self>, client: TcpStream, slot: Slot) {
        let upstream = Arc::new(Upstream::default());
        let service = service_fn(|request| {
            let (proxy, upstream, slot) = (self.clone(), upstream.clone(), slot.clone());
            async move {
                Ok::<_, Infallible>(
                    proxy.clone().answer(request, &upstream, slot).await.unwrap_or_else(|it| proxy.deny(it)),
                )
            }
        });
        let _ = forward::server().serve_connection(TokioIo::new(client), service).with_upgrades().await;
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        upstream: &Upstream,
        slot: Slot,
    ) -> Result<Answer, Denial> {
        let target = Target::of(&request).ok_or(Denial::Malformed)?;
        let endpoint = self.endpoint_at(&target);
        if request.method() != Method::CONNECT {
            return match endpoint.filter(|endpoint| !self.endpoints[*endpoint].has_tls) {
                Some(endpoint) => self.ask_model(request, &target, endpoint, upstream, slot).await,
                None => {
                    let answer = upstream.send(
                        &self.dialer,
                        &target,
                        (false, self.reach(&target)?),
                        request.map(forward::boxed),
                        slot,
                    );
                    answer.await.inspect(|_| self.learn(&target))
                }
            };
        }
        let server = match endpoint {
            Some(_) => None,
            None => Some(self.dialer.tunnel(&target, self.reach(&target)?).await.inspect(|_| self.learn(&target))?),
        };
        tokio::spawn(async move {
            let Ok(client) = hyper::upgrade::on(request).await else { return };
            let mut client: Stream = Box::new(TokioIo::new(client));
            match (endpoint, server) {
                (Some(endpoint), _) => self.intercept(client, target, endpoint, slot).await,
                (_, Some(mut server)) => drop((tokio::io::copy_bidirectional(&mut client, &mut server).await, slot)),
                (None, None) => {}
            }
        });
        Ok(Answer::default())
    }

    fn endpoint_at(&self, target: &Target) -> Option<usize> {
        self.endpoints.iter().position(|endpoint| endpoint.host.matches(&target.host, target.port))
    }

    fn reach(&self, target: &Target) -> Result<Reach, Denial> {
        let reach = self.network.as_ref().map_or(Some(Reach::Anywhere), |network| rules::reach(network, target));
        let is_learnt = || lock(&self.learnt).iter().any(|host| host.matches(&target.host, target.port));
        let reach = reach.or_else(|| (self.learns_into().is_some() || is_learnt()).then_some(Reach::Public));
        reach.ok_or_else(|| Denial::Refused(Refusal::of_host(target)))
    }

    fn learns_into(&self) -> Option<&Path> {
        let learning = self.network.as_ref()?.learning.as_ref()?;
        learning.until.try_exists().is_ok_and(|exists| !exists).then_some(&learning.into)
    }

    fn learn(&self, target: &Target) {
        let Some(file) = self.learns_into() else { return };
        let (mut learnt, host) = (lock(&self.learnt), HostPattern::exact(&target.host, target.port));
        if learnt.len() < MOST_HOSTS_LEARNT && learnt.insert(host.clone()) {
            let _ = append_line(file, &host.to_string());
        }
    }

    fn deny(&self, denial: Denial) -> Answer {
        if let Denial::Refused(refusal) = &denial {
            let mut refusals = lock(&self.refusals);
            if refusals.len() < MOST_REFUSALS_KEPT && !refusals.contains(refusal) {
                refusals.push(refusal.clone());
                let _ = self.folder.write_refusals(&refusals);
            }
        }
        denial.answer()
    }
}

fn append_line(file: &Path, line: &str) -> io::Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))?;
    fs::File::options().create(true).append(true).open(file)?.write_all(format!("{line}\n").as_bytes())
}
