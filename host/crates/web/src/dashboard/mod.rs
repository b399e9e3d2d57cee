//! The operator's pages, with `/metrics` and `/healthz`.

mod chart;
mod guard;
mod layout;
mod metrics;
mod overview;
mod session;
pub mod view;

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use copilotd_core::{Approval, Measure, SessionId};
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

pub use self::guard::Guard;
use self::view::{Detail, Figures, Overview};

const HTML: &str = "text/html; charset=utf-8";
const TEXT: &str = "text/plain; charset=utf-8";
/// Should a text ever get through as markup, it could still run, load and send nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// An error is a message for the operator.
#[async_trait]
pub trait Backend: Send + Sync {
    async fn overview(&self) -> Result<Overview, String>;
    /// Without `run`, with the latest one's transcript.
    async fn session(&self, id: &SessionId, run: Option<u32>) -> Result<Option<Detail>, String>;
    async fn figures(&self) -> Result<Figures, String>;
    async fn check_health(&self) -> Result<(), String>;
    async fn request(&self, id: &SessionId, order: Order) -> Result<(), String>;
    async fn set_paused(&self, is_paused: bool) -> Result<(), String>;
}

pub enum Order {
    Reset,
    Complete,
    Approve(Approval),
}

pub struct Dashboard {
    backend: Box<dyn Backend>,
    guard: Mutex<Arc<Guard>>,
}

type Answer = Result<Response<String>, Refusal>;
type Refusal = (StatusCode, String);

impl Dashboard {
    /// It lets nobody in until it has a guard.
    pub fn new(backend: impl Backend + 'static) -> Dashboard {
        Dashboard { backend: Box::new(backend), guard: Mutex::default() }
    }

    pub fn guard_with(&self, guard: Guard) {
        *self.guard.lock().unwrap_or_else(PoisonError::into_inner) = Arc::new(guard);
    }

    pub async fn serve(self: Arc<Dashboard>, listener: TcpListener) {
        let answer = move |request: hyper::Request<_>| {
            let (dashboard, (head, _)) = (self.clone(), request.into_parts());
            async move { dashboard.answer(&head).await.unwrap_or_else(|refusal| refused(&head, refusal)) }
        };
        crate::server::serve(listener, answer).await;
    }

    async fn answer(&self, head: &Parts) -> Answer {
        let guard = self.guard.lock().unwrap_or_else(PoisonError::into_inner).clone();
        guard.check_address(head)?;
        let path: Vec<&str> = head.uri.path().split('/').filter(|step| !step.is_empty()).collect();
        let is_reading = matches!(head.method.as_str(), "GET" | "HEAD");
        let asset = |kind, text: &str| Ok(respond(StatusCode::OK, kind, text.into()));
        match path[..] {
            ["healthz"] if is_reading => self.backend.check_health().await.map_err(failed).and(asset(TEXT, "ok\n")),
            ["metrics"] if is_reading => {
                asset(metrics::FORMAT, &metrics::exposition(&self.backend.figures().await.map_err(failed)?))
            }
            ["style.css"] if is_reading => asset("text/css; charset=utf-8", include_str!("style.css")),
            ["live.js"] if is_reading => asset("text/javascript; charset=utf-8", include_str!("live.js")),
            ["icon.svg"] if is_reading => asset("image/svg+xml", include_str!("icon.svg")),
            // The redirect takes the token out of the address bar.
            [] if is_reading && let Some(token) = parameter(head, "token") => {
                Ok(with_header(redirect("/"), "set-cookie", &guard.cookie_for(&token)?))
            }
            _ if is_reading => {
                async {
                    guard.check_token(head)?;
                    self.show(head, &path).await
                }
                .await
            }
            _ if head.method == "POST" => {
                async {
                    guard.check_order(head)?;
                    self.obey(head, &path).await
                }
                .await
            }
            _ => Err((StatusCode::METHOD_NOT_ALLOWED, "Use GET or POST.".into())),
        }
    }

    async fn show(&self, head: &Parts, path: &[&str]) -> Answer {
        let page = match path {
            [] => {
                let measure =
                    Measure::ALL.into_iter().find(|measure| parameter(head, "chart").as_deref() == Some(measure.key()));
                overview::page(&self.backend.overview().await.map_err(failed)?, measure.unwrap_or(Measure::Runs))
            }
            ["sessions", id] => {
                session::page(&self.detail(id, parameter(head, "run").and_then(|run| run.parse().ok())).await?)
            }
            _ => return Err(not_found()),
        };
        Ok(respond(StatusCode::OK, HTML, page.into_string()))
    }

    async fn obey(&self, head: &Parts, path: &[&str]) -> Answer {
        let (id, verb) = match *path {
            [verb @ ("pause" | "resume")] => {
                return self.backend.set_paused(verb == "pause").await.map_err(failed).map(|()| redirect("/"));
            }
            ["sessions", id, verb] => (id, verb),
            _ => return Err(not_found()),
        };
        let detail = self.detail(id, None).await?;
        let order = match verb {
            "reset" => Order::Reset,
            "complete" => Order::Complete,
            "approve" => {
                let as_shown = detail.approval.filter(|approval| parameter(head, "shown") == Some(digest(approval)));
                let stale = "It has changed since it was shown, or needs no approval. Look at it again.";
                Order::Approve(as_shown.ok_or((StatusCode::CONFLICT, stale.into()))?)
            }
            _ => return Err(not_found()),
        };
        let outcome = self.backend.request(&detail.row.id, order).await;
        outcome.map(|()| redirect(&session::path(&detail.row.id))).map_err(|why| (StatusCode::CONFLICT, why))
    }

    async fn detail(&self, id: &str, run: Option<u32>) -> Result<Detail, Refusal> {
        let id = SessionId(percent_encoding::percent_decode_str(id).decode_utf8_lossy().into());
        self.backend.session(&id, run).await.map_err(failed)?.ok_or_else(not_found)
    }
}

/// An outsider writes the text, so a checksum that can be matched on purpose would not do.
fn digest(approval: &Approval) -> String {
    hex::encode(Sha256::digest(format!("{approval:?}")))
}

fn parameter(head: &Parts, name: &str) -> Option<String> {
    form_urlencoded::parse(head.uri.query()?.as_bytes()).find(|(found, _)| found == name).map(|(_, value)| value.into())
}

fn failed(why: String) -> Refusal {
    (StatusCode::SERVICE_UNAVAILABLE, why)
}

fn not_found() -> Refusal {
    (StatusCode::NOT_FOUND, "There is no such page or session.".into())
}

fn refused(head: &Parts, (status, why): Refusal) -> Response<String> {
    match guard::header(head, "accept").is_some_and(|kinds| kinds.contains("text/html")) {
        true => respond(status, HTML, layout::refusal(status, &why).into_string()),
        false => respond(status, TEXT, why + "\n"),
    }
}

fn redirect(path: &str) -> Response<String> {
    with_header(respond(StatusCode::SEE_OTHER, TEXT, String::new()), "location", path)
}

fn with_header(mut response: Response<String>, name: &'static str, value: &str) -> Response<String> {
    value.parse().into_iter().for_each(|value| drop(response.headers_mut().insert(name, value)));
    response
}

fn respond(status: StatusCode, kind: &str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = [
        ("content-type", kind),
        ("content-security-policy", POLICY),
        ("x-content-type-options", "nosniff"),
        ("cross-origin-resource-policy", "same-origin"),
        // With `no-referrer`, a browser would send its own forms without their origin.
        ("referrer-policy", "same-origin"),
        ("cache-control", "no-store"),
    ];
    headers.into_iter().fold(response, |response, (name, value)| with_header(response, name, value))
}
