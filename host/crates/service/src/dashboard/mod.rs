//! Keeps the dashboard as the config asks, and supplies what it shows.

mod backend;
mod health;
mod sessions;

use std::net::SocketAddr;
use std::sync::Arc;
use std::{fs, io};

use copilotd_config::{Config, Home, replace_file};
use copilotd_plugins::PluginFailures;
use copilotd_store::Store;
use copilotd_web::dashboard::{AccessGuard, Dashboard};

use self::backend::DaemonBackend;
use crate::daemon::port::ListeningPort;
use crate::{Context, Failure, Result};

const MIN_TOKEN_CHARS: usize = 32;

pub(crate) struct DashboardServer {
    home: Home,
    dashboard: Arc<Dashboard>,
    port: ListeningPort,
}

impl DashboardServer {
    pub fn new(home: &Home, store: &Store, plugin_failures: PluginFailures) -> DashboardServer {
        DashboardServer {
            home: home.clone(),
            dashboard: Arc::new(Dashboard::new(DaemonBackend::new(home, store, plugin_failures))),
            port: ListeningPort::default(),
        }
    }

    pub async fn reconfigure(&mut self, config: &Config) -> Result<Option<SocketAddr>> {
        let wanted = config.dashboard.enabled.then(|| format!("127.0.0.1:{}", config.dashboard.port));
        if wanted.is_some() {
            create_token(&self.home).context(self.home.dashboard_token().display())?;
            self.dashboard.set_guard(AccessGuard { token: token(&self.home)?, hosts: config.dashboard.hosts.clone() });
        }
        self.port.reconfigure(wanted.as_deref(), |listener| self.dashboard.clone().serve(listener)).await.map_err(
            |error| {
                Failure::new(format!("the dashboard cannot be served on {}: {error}", wanted.unwrap_or_default()))
                    .hint("choose another `dashboard.port`, or 0 for any free one")
            },
        )
    }
}

/// The token outlasts a restart, so that an open page goes on working.
fn create_token(home: &Home) -> io::Result<()> {
    match home.dashboard_token().try_exists()? {
        true => Ok(()),
        false => replace_file(&home.dashboard_token(), format!("{}\n", uuid::Uuid::new_v4().simple())),
    }
}

pub fn token(home: &Home) -> Result<String> {
    let (file, advice) = (home.dashboard_token(), "restart the daemon without that file, and it makes a new one");
    let text = fs::read_to_string(&file).context(file.display()).map_err(|failure| failure.hint(advice))?;
    match text.trim() {
        token if token.len() >= MIN_TOKEN_CHARS && token.chars().all(|c| c.is_ascii_alphanumeric()) => Ok(token.into()),
        _ => Err(Failure::new(format!("{} must hold {MIN_TOKEN_CHARS} or more letters and digits", file.display()))
            .hint(advice)),
    }
}
