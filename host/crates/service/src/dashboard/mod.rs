//! Keeps the dashboard as the config asks, and supplies its API. `api.rs` lists the operations.

mod actions;
mod api;
mod backend;
mod board;
mod cache;
mod changes;
mod health;
mod lists;
mod markdown;
mod session;
mod transcript;
mod wording;

use std::fs;
use std::net::SocketAddr;
use std::ops::Range;
use std::sync::Arc;

use copilotd_config::{Config, Home, replace_file};
use copilotd_daemon::{DaemonCommand, DaemonSetup};
use copilotd_plugins::PluginFailures;
use copilotd_store::Store;
use copilotd_web::HttpServer;
use copilotd_web::dashboard::{AccessGuard, Dashboard, login_code};
use tokio::sync::mpsc::UnboundedSender;

use self::backend::Backend;
use crate::{Context, Failure, Result, clock};

const MIN_TOKEN_CHARS: usize = 32;
/// Below the ports that systems hand out, one of which another program could get while the daemon is down.
const PORTS: Range<u16> = 10_000..20_000;
const PORTS_TRIED: usize = 20;

pub(crate) struct DashboardServer {
    backend: Arc<Backend>,
    dashboard: Arc<Dashboard>,
    server: HttpServer,
}

impl DashboardServer {
    pub fn new(
        home: &Home,
        store: &Store,
        plugin_failures: PluginFailures,
        commands: UnboundedSender<DaemonCommand>,
    ) -> DashboardServer {
        let backend = Arc::new(Backend::new(home, store, plugin_failures, commands));
        let dashboard = Arc::new(Dashboard::new(backend.clone()));
        DashboardServer { server: dashboard.clone().server(api::operations(&backend)), backend, dashboard }
    }

    pub async fn reconfigure(&mut self, config: &Config, setup: &DaemonSetup) -> Result<Option<SocketAddr>> {
        if !config.dashboard.enabled {
            return self.server.listen_on(None).await.context("the dashboard cannot be closed");
        }
        let home = self.backend.home.clone();
        let file = home.dashboard_token();
        // The token outlasts a restart, so that an open page goes on working.
        if !file.try_exists().context(file.display())? {
            replace_file(&file, format!("{}\n", uuid::Uuid::new_v4().simple())).context(file.display())?;
        }
        let (token, hosts) = (token(&home)?, config.dashboard.hosts.clone());
        self.backend.configure(config, setup);
        let address = match config.dashboard.port {
            0 => self.listen_as_before(&home).await,
            port => self.listen(port).await.or_hint("choose another `dashboard.port`, or 0 for a free one"),
        }?;
        self.dashboard.set_guard(AccessGuard { token, hosts, port: address.map_or(0, |it| it.port()) });
        Ok(address)
    }

    /// A bookmark and a browser's key hold for one port, so another is picked only if that one is taken.
    async fn listen_as_before(&mut self, home: &Home) -> Result<Option<SocketAddr>> {
        let file = home.dashboard_port();
        let earlier = fs::read_to_string(&file).ok().and_then(|text| text.trim().parse::<u16>().ok());
        for port in earlier.into_iter().chain(std::iter::repeat_with(|| fastrand::u16(PORTS)).take(PORTS_TRIED)) {
            match self.listen(port.into()).await {
                Ok(address) if earlier == Some(port) => return Ok(address),
                Ok(address) => {
                    return replace_file(&file, format!("{port}\n")).context(file.display()).map(|()| address);
                }
                Err(why) if earlier == Some(port) => tracing::warn!("{why}, so it moves to another port"),
                Err(_) => {}
            }
        }
        Err(Failure::new("no port could be opened for the dashboard").hint("set `dashboard.port`"))
    }

    async fn listen(&mut self, port: u32) -> Result<Option<SocketAddr>> {
        let address = format!("127.0.0.1:{port}");
        self.server.listen_on(Some(&address)).await.context(format!("the dashboard cannot be served on {address}"))
    }
}

/// The code is in the fragment, which no proxy logs.
pub fn login_link(address: SocketAddr, token: &str) -> String {
    format!("http://{address}/#code={}", login_code(token, clock::now()))
}

pub fn token(home: &Home) -> Result<String> {
    let (file, advice) = (home.dashboard_token(), "restart the daemon without that file, and it makes a new one");
    let text = fs::read_to_string(&file).context(file.display()).or_hint(advice)?;
    match text.trim() {
        token if token.len() >= MIN_TOKEN_CHARS && token.chars().all(|c| c.is_ascii_alphanumeric()) => Ok(token.into()),
        _ => Err(Failure::new(format!("{} must hold {MIN_TOKEN_CHARS} or more letters and digits", file.display()))
            .hint(advice)),
    }
}
