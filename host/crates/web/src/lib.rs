//! What the daemon serves over HTTP: the dashboard, and the endpoint for webhooks. Each has a port and a router of its
//! own.

pub mod dashboard;
mod server;
mod webhooks;

pub use axum::http::StatusCode;
pub use server::HttpServer;
pub use webhooks::{WebhookReceiver, WebhookSource};

/// Why a request is refused, in words for whoever sent it.
pub struct HttpError(pub StatusCode, pub String);
