//! Keeps the dashboard as the config asks, and supplies what it shows.

mod backend;
mod sessions;

use std::fs;
use std::net::SocketAddr;
use std::sync::Arc;

use copilotd_config::{Config, Home, replace_file};
use copilotd_plugins::PluginFailures;
use copilotd_store::Store;
use copilotd_web::HttpServer;
use copilotd_web::dashboard::{AccessGuard, Dashboard};

use self::backend::DaemonBackend;
use crate::{Context, Failure, Result};

const MIN_TOKEN_CHARS: usize = 32;

pub(crate) struct DashboardServer {
    home: Home,
    dashboard: Arc<Dashboard>,
    server: HttpServer,
}

impl DashboardServer {
    pub fn new(home: &Home, store: &Store, plugin_failures: PluginFailures) -> DashboardServer {
        let backend =
            DaemonBackend { home: home.clone(), store: store.clone(), plugin_failures, reading: Default::default() };
        let dashboard = Arc::new(Dashboard::new(backend));
        DashboardServer { home: home.clone(), server: dashboard.clone().server(), dashboard }
    }

    pub async fn reconfigure(&mut self, config: &Config) -> Result<Option<SocketAddr>> {
        let wanted = config.dashboard.enabled.then(|| format!("127.0.0.1:{}", config.dashboard.port));
        if wanted.is_some() {
            let file = self.home.dashboard_token();
            // The token outlasts a restart, so that an open page goes on working.
            if !file.try_exists().context(file.display())? {
                replace_file(&file, format!("{}\n", uuid::Uuid::new_v4().simple())).context(file.display())?;
            }
            self.dashboard.set_guard(AccessGuard { token: token(&self.home)?, hosts: config.dashboard.hosts.clone() });
        }
        let address = self.server.listen_on(wanted.as_deref()).await;
        address
            .context(format!("the dashboard cannot be served on {}", wanted.unwrap_or_default()))
            .or_hint("choose another `dashboard.port`, or 0 for any free one")
    }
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
