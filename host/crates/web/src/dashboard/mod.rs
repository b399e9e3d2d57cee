//! Serves the dashboard: the page in `assets/`, its JSON API, `/metrics` and `/healthz`. The crate `service` supplies the
//! API's operations, and `guard.rs` decides who is let in.

mod api;
mod assets;
mod events;
mod guard;
mod metrics;
mod routes;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use async_trait::async_trait;
use parking_lot::Mutex;

pub use self::api::{Api, ApiResult};
pub use self::events::SessionEvent;
use self::guard::UsedCodes;
pub use self::guard::{AccessGuard, login_code};
pub use self::metrics::{Metrics, SourceMetrics};
use crate::HttpServer;

/// Longer than a stream of events lasts.
const EXCHANGE_TIMEOUT: Duration = Duration::from_secs(6 * 60);

/// Supplies the responses that are not JSON.
#[async_trait]
pub trait DashboardBackend: Send + Sync {
    async fn metrics(&self) -> Result<Metrics>;
    async fn check_health(&self) -> Result<()>;
    /// The store's revision, and the sessions that have changed since the revision `after`.
    async fn changes(&self, after: Option<i64>) -> Result<(i64, Vec<SessionEvent>)>;
}

pub struct Dashboard {
    backend: Arc<dyn DashboardBackend>,
    guard: Mutex<Arc<AccessGuard>>,
    used_codes: Mutex<UsedCodes>,
}

impl Dashboard {
    /// No token is accepted until [`Dashboard::set_guard`] is called.
    pub fn new(backend: Arc<dyn DashboardBackend>) -> Dashboard {
        Dashboard {
            backend,
            guard: Mutex::default(),
            used_codes: Mutex::new(UsedCodes::since(SystemTime::now().into())),
        }
    }

    pub fn set_guard(&self, guard: AccessGuard) {
        *self.guard.lock() = Arc::new(guard);
    }

    pub fn server(self: Arc<Dashboard>, api: Api) -> HttpServer {
        HttpServer::new(routes::router(self, api), EXCHANGE_TIMEOUT, |_| {})
    }
}
