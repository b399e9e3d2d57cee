//! The dashboard's routes, and the middleware that every request passes first.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::header::{CONTENT_TYPE, SET_COOKIE};
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use copilotd_core::{BudgetMetric, SessionId};
use copilotd_store::mailbox::RequestAction;

use super::{Dashboard, guard, layout, metrics, overview, session};
use crate::HttpError;

/// These can be read without the token. All other paths need it, including those that do not exist.
const PUBLIC_PATHS: [&str; 5] = ["/healthz", "/metrics", "/style.css", "/live.js", "/icon.svg"];
const SECURITY_HEADERS: [(&str, &str); 5] = [
    // Should a text ever get through as markup, it could still run, load and send nothing.
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    // With `no-referrer`, a browser would send its own forms without their origin.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

type Shared = State<Arc<Dashboard>>;
type Result<T> = std::result::Result<T, HttpError>;

pub fn router(dashboard: Arc<Dashboard>) -> Router {
    let asset = |kind: &'static str, text: &'static str| get(move || async move { ([(CONTENT_TYPE, kind)], text) });
    let routes = Router::new()
        .route("/", get(show_overview))
        .route("/sessions/{id}", get(show_session))
        .route("/sessions/{id}/{action}", post(change_session))
        .route("/pause", post(|dashboard| set_paused(dashboard, true)))
        .route("/resume", post(|dashboard| set_paused(dashboard, false)))
        .route("/healthz", get(check_health))
        .route("/metrics", get(show_metrics))
        .route("/style.css", asset("text/css; charset=utf-8", include_str!("style.css")))
        .route("/live.js", asset("text/javascript; charset=utf-8", include_str!("live.js")))
        .route("/icon.svg", asset("image/svg+xml", include_str!("icon.svg")))
        .fallback(async || not_found())
        .method_not_allowed_fallback(async || not_found())
        .with_state(dashboard.clone());
    // A router's own layers run after its routing, and this one changes the path.
    Router::new().fallback_service(routes).layer(from_fn_with_state(dashboard, guard_and_respond))
}

/// Shows an [`HttpError`] in the form that the client accepts, and adds the security headers to every response.
async fn guard_and_respond(State(dashboard): Shared, request: Request, next: Next) -> Response {
    let wants_html = guard::header(request.headers(), "accept").is_some_and(|kinds| kinds.contains("text/html"));
    let mut response = run_if_allowed(&dashboard, request, next).await.into_response();
    response = match response.extensions_mut().remove() {
        Some(HttpError(status, why)) if wants_html => (status, Html(layout::error(status, &why).0)).into_response(),
        Some(HttpError(status, why)) => (status, why + "\n").into_response(),
        None => response,
    };
    // A redirect has no type of its own.
    response.headers_mut().entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("text/plain; charset=utf-8"));
    (SECURITY_HEADERS, response).into_response()
}

async fn run_if_allowed(dashboard: &Dashboard, mut request: Request, next: Next) -> Result<Response> {
    let guard = dashboard.guard.lock().clone();
    guard.check_host_and_origin(request.headers())?;
    *request.uri_mut() = without_empty_segments(request.uri()).ok_or_else(not_found)?;
    match (request.method(), request.uri().path()) {
        (&Method::GET | &Method::HEAD, path) if PUBLIC_PATHS.contains(&path) => {}
        // The redirect takes the token out of the address bar.
        (&Method::GET | &Method::HEAD, "/") if let Some(token) = parameter(request.uri(), "token") => {
            return Ok(([(SET_COOKIE, guard.cookie_for(&token)?)], Redirect::to("/")).into_response());
        }
        (&Method::GET | &Method::HEAD, _) => guard.check_token(request.headers())?,
        (&Method::POST, _) => guard.check_post(request.headers())?,
        _ => return Err(HttpError(StatusCode::METHOD_NOT_ALLOWED, "Use GET or POST.".into())),
    }
    Ok(next.run(request).await)
}

async fn show_overview(State(dashboard): Shared, uri: Uri) -> Result<Html<String>> {
    let charted =
        BudgetMetric::ALL.into_iter().find(|measure| parameter(&uri, "chart").as_deref() == Some(measure.key()));
    Ok(Html(overview::page(&dashboard.backend.overview().await?, charted.unwrap_or(BudgetMetric::Runs)).0))
}

async fn show_session(State(dashboard): Shared, Path(id): Path<String>, uri: Uri) -> Result<Html<String>> {
    let run = parameter(&uri, "run").and_then(|run| run.parse().ok());
    Ok(Html(session::page(&dashboard.backend.session(&SessionId(id), run).await?.ok_or_else(not_found)?).0))
}

async fn change_session(
    State(dashboard): Shared,
    Path((id, action)): Path<(String, String)>,
    uri: Uri,
) -> Result<Redirect> {
    let id = SessionId(id);
    let page = dashboard.backend.session(&id, None).await?.ok_or_else(not_found)?;
    let action = match action.as_str() {
        "reset" => RequestAction::Reset,
        "complete" => RequestAction::Complete,
        "approve" => {
            let as_shown = page.approval.filter(|approval| parameter(&uri, "shown") == Some(session::digest(approval)));
            let stale = "It has changed since it was shown, or needs no approval. Look at it again.";
            RequestAction::Approve(as_shown.ok_or(HttpError(StatusCode::CONFLICT, stale.into()))?)
        }
        _ => return Err(not_found()),
    };
    dashboard.backend.request(&id, action).await.map_err(|why| HttpError(StatusCode::CONFLICT, format!("{why:#}")))?;
    Ok(Redirect::to(&session::path(&id)))
}

async fn set_paused(State(dashboard): Shared, is_paused: bool) -> Result<Redirect> {
    dashboard.backend.set_paused(is_paused).await?;
    Ok(Redirect::to("/"))
}

async fn check_health(State(dashboard): Shared) -> Result<&'static str> {
    dashboard.backend.check_health().await?;
    Ok("ok\n")
}

async fn show_metrics(State(dashboard): Shared) -> Result<impl IntoResponse> {
    Ok(([(CONTENT_TYPE, metrics::FORMAT)], metrics::exposition(&dashboard.backend.metrics().await?)))
}

/// Makes `//sessions/1/` mean `/sessions/1`. `None` for a path that is not UTF-8, which `Path` would refuse in axum's
/// words.
fn without_empty_segments(uri: &Uri) -> Option<Uri> {
    percent_encoding::percent_decode_str(uri.path()).decode_utf8().ok()?;
    let segments: Vec<&str> = uri.path().split('/').filter(|segment| !segment.is_empty()).collect();
    format!("/{}?{}", segments.join("/"), uri.query().unwrap_or_default()).parse().ok()
}

fn parameter(uri: &Uri, name: &str) -> Option<String> {
    form_urlencoded::parse(uri.query()?.as_bytes()).find(|(found, _)| found == name).map(|(_, value)| value.into())
}

fn not_found() -> HttpError {
    HttpError(StatusCode::NOT_FOUND, "There is no such page or session.".into())
}

/// For the backend's errors.
impl From<anyhow::Error> for HttpError {
    fn from(error: anyhow::Error) -> HttpError {
        HttpError(StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}"))
    }
}

/// The body is left to [`guard_and_respond`], which knows what the client accepts.
impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.0, axum::Extension(self)).into_response()
    }
}
