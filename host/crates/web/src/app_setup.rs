//! The browser's part of GitHub's manifest flow: a page that posts the manifest, and the address that GitHub comes back to.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::header::HOST;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{Html, Redirect};
use axum::routing::get;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::HttpServer;

const TIMEOUT: Duration = Duration::from_secs(60);

/// GitHub's code for the new app, and where to send the address that the browser goes to next.
pub type ReturnedCode = (String, oneshot::Sender<String>);

/// Serves below `/SECRET`, so that no other page or user can hand in an app of their own. `form` is GitHub's address.
pub fn app_setup_server(secret: &str, form: &str, manifest: Value, codes: mpsc::Sender<ReturnedCode>) -> HttpServer {
    let (start, back) = (format!("/{secret}"), format!("/{secret}/created"));
    let page = Arc::new((format!("{form}?state={secret}"), manifest, back.clone()));
    let show = async move |headers: HeaderMap| {
        let (action, mut manifest, back) = (*page).clone();
        let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
        manifest["redirect_url"] = format!("http://{host}{back}").into();
        Html(format!(
            "<!doctype html><html lang=en><meta charset=utf-8><title>copilotd</title><h1>A GitHub App for copilotd</h1>\
             <p>GitHub asks you to name the app, and then to install it on your repositories.\
             <form method=post action=\"{}\"><input type=hidden name=manifest value=\"{}\">\
             <button>Go on to GitHub</button></form>",
            escaped(&action),
            escaped(&manifest.to_string())
        ))
    };
    let take = async move |uri: Uri| {
        let query: HashMap<_, _> = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).collect();
        let code = query.get("code").filter(|code| code.chars().all(|c| c.is_ascii_alphanumeric()));
        let (code, (reply, next)) =
            (code.ok_or((StatusCode::BAD_REQUEST, "GitHub sent no code."))?, oneshot::channel());
        let _ = codes.send((code.to_string(), reply)).await;
        next.await
            .map(|url| Redirect::to(&url))
            .map_err(|_| (StatusCode::BAD_GATEWAY, "That failed. See your terminal."))
    };
    HttpServer::new(Router::new().route(&start, get(show)).route(&back, get(take)), TIMEOUT, |_| {})
}

fn escaped(attribute: &str) -> String {
    attribute.replace('&', "&amp;").replace('"', "&quot;")
}
