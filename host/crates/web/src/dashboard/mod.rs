//! The operator's pages, with `/metrics` and `/healthz`. `routes.rs` lists them, and `guard.rs` decides who is let in.

mod chart;
mod guard;
mod layout;
mod metrics;
mod overview;
mod routes;
mod session;
pub mod view;

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use copilotd_core::SessionId;
use copilotd_store::mailbox::RequestAction;
use parking_lot::Mutex;

pub use self::guard::AccessGuard;
use self::view::{Metrics, OverviewPage, SessionPage};
use crate::HttpServer;

/// Supplies what the pages show, and carries out what their buttons ask. Its errors are shown to the operator.
#[async_trait]
pub trait DashboardBackend: Send + Sync {
    async fn overview(&self) -> Result<OverviewPage>;
    /// The page has the transcript of `run`, or else of the latest run.
    async fn session(&self, id: &SessionId, run: Option<u32>) -> Result<Option<SessionPage>>;
    async fn metrics(&self) -> Result<Metrics>;
    async fn check_health(&self) -> Result<()>;
    async fn request(&self, id: &SessionId, action: RequestAction) -> Result<()>;
    async fn set_paused(&self, is_paused: bool) -> Result<()>;
}

pub struct Dashboard {
    backend: Box<dyn DashboardBackend>,
    guard: Mutex<Arc<AccessGuard>>,
}

impl Dashboard {
    /// No token is accepted until [`Dashboard::set_guard`] is called.
    pub fn new(backend: impl DashboardBackend + 'static) -> Dashboard {
        Dashboard { backend: Box::new(backend), guard: Mutex::default() }
    }

    pub fn set_guard(&self, guard: AccessGuard) {
        *self.guard.lock() = Arc::new(guard);
    }

    pub fn server(self: Arc<Dashboard>) -> HttpServer {
        HttpServer::new(routes::router(self), |_| {})
    }
}
