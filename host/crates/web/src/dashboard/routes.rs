//! The dashboard's routes, and the middleware that every request passes first.

use std::sync::Arc;
use std::time::SystemTime;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::api::PREFIX;
use super::{Api, ApiResult, Dashboard, SessionEvent, assets, events, metrics};
use crate::HttpError;

const SECURITY_HEADERS: [(&str, &str); 6] = [
    // Trusted types make the browser refuse to parse any text as markup. Nothing is loaded from elsewhere.
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'none'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cross-origin-opener-policy", "same-origin"),
    // With `no-referrer`, a browser would send its own requests without their origin.
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

type Shared = State<Arc<Dashboard>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct LoginRequest {
    /// From the link that `copilotd dashboard` prints.
    code: String,
}

#[derive(Serialize, JsonSchema)]
struct LoginResponse {
    /// A bearer token for this browser.
    key: String,
}

pub fn router(dashboard: Arc<Dashboard>, api: Api) -> Router {
    let backend = dashboard.backend.clone();
    let follow = get(move |headers: HeaderMap| async move { events::stream(backend, &headers) });
    let api = api.post("/login", "Trade a one-time code for a key", &dashboard, log_in).without_token("post", "/login");
    let api = api.stream::<SessionEvent>("/events", "A `session` event for each change, and a `heartbeat`", follow);
    let wrong_method = || HttpError(StatusCode::METHOD_NOT_ALLOWED, "this path takes another method".into());
    let routes = Router::new()
        .route("/healthz", get(check_health))
        .route("/metrics", get(show_metrics))
        .with_state(dashboard.clone())
        .merge(api.into_router())
        .fallback(async |uri: Uri| {
            assets::find(uri.path()).map(|(kind, content)| ([(CONTENT_TYPE, kind)], content)).ok_or_else(not_found)
        })
        .method_not_allowed_fallback(move || async move { wrong_method() });
    // A router's own layers run after its routing, and this one changes the path.
    Router::new().fallback_service(routes).layer(from_fn_with_state(dashboard, guard_and_respond))
}

async fn guard_and_respond(State(dashboard): Shared, request: Request, next: Next) -> impl IntoResponse {
    (SECURITY_HEADERS, run_if_allowed(&dashboard, request, next).await)
}

/// Every path that is not named here needs the token, including those that do not exist.
async fn run_if_allowed(dashboard: &Dashboard, mut request: Request, next: Next) -> ApiResult<Response> {
    let guard = dashboard.guard.lock().clone();
    guard.check_host_and_origin(request.headers())?;
    *request.uri_mut() = without_empty_segments(request.uri()).ok_or_else(not_found)?;
    let (path, in_api) = (request.uri().path(), request.uri().path().strip_prefix(PREFIX));
    let is_public = match *request.method() {
        Method::GET | Method::HEAD => {
            ["/healthz", "/metrics"].contains(&path) || in_api == Some("/openapi.json") || assets::find(path).is_some()
        }
        Method::POST => in_api == Some("/login"),
        _ => false,
    };
    if !is_public {
        guard.check_token(request.headers())?;
    }
    Ok(next.run(request).await)
}

async fn log_in(dashboard: Arc<Dashboard>, LoginRequest { code }: LoginRequest) -> ApiResult<LoginResponse> {
    let guard = dashboard.guard.lock().clone();
    Ok(LoginResponse { key: guard.redeem(&code, &mut dashboard.used_codes.lock(), SystemTime::now().into())? })
}

async fn check_health(State(dashboard): Shared) -> ApiResult<&'static str> {
    dashboard.backend.check_health().await.map_err(unavailable)?;
    Ok("ok\n")
}

async fn show_metrics(State(dashboard): Shared) -> ApiResult<impl IntoResponse> {
    let found = dashboard.backend.metrics().await.map_err(unavailable)?;
    Ok(([(CONTENT_TYPE, metrics::FORMAT)], metrics::exposition(&found)))
}

/// Makes `//sessions/1/` mean `/sessions/1`. `None` for a path that is not UTF-8, which axum would refuse in its own
/// words.
fn without_empty_segments(uri: &Uri) -> Option<Uri> {
    percent_encoding::percent_decode_str(uri.path()).decode_utf8().ok()?;
    let segments: Vec<&str> = uri.path().split('/').filter(|segment| !segment.is_empty()).collect();
    format!("/{}?{}", segments.join("/"), uri.query().unwrap_or_default()).parse().ok()
}

fn not_found() -> HttpError {
    HttpError(StatusCode::NOT_FOUND, format!("there is no such path; {PREFIX}/openapi.json lists those of the API"))
}

fn unavailable(error: anyhow::Error) -> HttpError {
    HttpError(StatusCode::SERVICE_UNAVAILABLE, format!("{error:#}"))
}
