//! Makes a route and its entry in `openapi.json` from one handler, so that the two cannot differ.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{RawPathParams, Request};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::HttpError;

pub(super) const PREFIX: &str = "/api/v1";
const MAX_BODY_BYTES: usize = 1 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);

pub type ApiResult<T> = Result<T, HttpError>;

/// A handler takes one struct. That has the path's parameters, and the fields of the query or of the JSON body.
pub struct Api {
    router: Router,
    paths: Map<String, Value>,
    schemas: SchemaGenerator,
}

#[derive(Serialize, JsonSchema)]
struct ErrorResponse {
    /// What went wrong, and the next step.
    error: String,
}

impl Default for Api {
    fn default() -> Api {
        let settings = SchemaSettings::draft2020_12().with(|it| it.definitions_path = "/components/schemas".into());
        Api { router: Router::new(), paths: Map::new(), schemas: settings.for_serialize().into_generator() }
    }
}

impl Api {
    pub fn get<S, I, O, F>(self, path: &str, summary: &str, state: &Arc<S>, handler: fn(Arc<S>, I) -> F) -> Api
    where
        S: Send + Sync + 'static,
        I: DeserializeOwned + JsonSchema + Send + 'static,
        O: Serialize + JsonSchema + 'static,
        F: Future<Output = ApiResult<O>> + Send + 'static,
    {
        let state = state.clone();
        let route = get(move |names: RawPathParams, request: Request| async move {
            let input = read_query(&names, request.uri().query().unwrap_or_default())?;
            handler(state, input).await.map(|output| as_json(&output))
        });
        self.add::<I, O>("get", path, summary, route)
    }

    pub fn post<S, I, O, F>(self, path: &str, summary: &str, state: &Arc<S>, handler: fn(Arc<S>, I) -> F) -> Api
    where
        S: Send + Sync + 'static,
        I: DeserializeOwned + JsonSchema + Send + 'static,
        O: Serialize + JsonSchema + Send + 'static,
        F: Future<Output = ApiResult<O>> + Send + 'static,
    {
        let state = state.clone();
        let route = post(move |names: RawPathParams, request: Request| async move {
            // A task of its own, so that a client that hangs up leaves nothing half done.
            let done = tokio::spawn(handler(state, read_body(&names, request).await?)).await;
            done.map_err(|bug| HttpError(StatusCode::INTERNAL_SERVER_ERROR, bug.to_string()))?.map(|it| as_json(&it))
        });
        self.add::<I, O>("post", path, summary, route)
    }

    /// For a stream of server-sent events whose data is an `O`.
    pub(super) fn stream<O: JsonSchema>(self, path: &str, summary: &str, route: MethodRouter) -> Api {
        let mut api = self.add::<(), O>("get", path, summary, route);
        let content = &mut api.paths[path]["get"]["responses"]["200"]["content"];
        *content = json!({ "text/event-stream": { "x-data": content["application/json"]["schema"] } });
        api
    }

    /// Says in `openapi.json` that a route needs no token.
    pub(super) fn without_token(mut self, method: &str, path: &str) -> Api {
        self.paths[path][method]["security"] = json!([]);
        self
    }

    pub(super) fn into_router(mut self) -> Router {
        let document = json!({
            "openapi": "3.1.0",
            "info": { "title": "copilotd", "version": env!("CARGO_PKG_VERSION") },
            "servers": [{ "url": PREFIX }],
            "security": [{ "token": [] }],
            "paths": self.paths,
            "components": {
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
                "schemas": self.schemas.take_definitions(true),
            },
        });
        let text = axum::body::Bytes::from(document.to_string());
        let show = get(move || async move { ([(CONTENT_TYPE, "application/json")], text) });
        self.router.route(&format!("{PREFIX}/openapi.json"), show)
    }

    fn add<I: JsonSchema, O: JsonSchema>(
        mut self,
        method: &str,
        path: &str,
        summary: &str,
        route: MethodRouter,
    ) -> Api {
        let generator = SchemaSettings::draft2020_12().with(|it| (it.inline_subschemas, it.meta_schema) = (true, None));
        let mut input = generator.into_generator().into_root_schema_for::<I>().to_value();
        let (mut parameters, mut fields) = (Vec::new(), Map::new());
        let mut required = input["required"].as_array().cloned().unwrap_or_default();
        for (name, schema) in input["properties"].as_object().cloned().unwrap_or_default() {
            let is_required = required.contains(&json!(name));
            if path.contains(&format!("{{{name}}}")) {
                required.retain(|other| *other != name);
                parameters.push(json!({ "name": name, "in": "path", "required": true, "schema": schema }));
            } else if method == "get" {
                parameters.push(json!({ "name": name, "in": "query", "required": is_required, "schema": schema }));
            } else {
                fields.insert(name, schema);
            }
        }
        let content = |schema: Value| json!({ "application/json": { "schema": schema } });
        let (output, error) = (self.schemas.subschema_for::<O>(), self.schemas.subschema_for::<ErrorResponse>());
        let responses = json!({
            "200": { "description": "Success", "content": content(output.to_value()) },
            "default": { "description": "A refusal, or an outage", "content": content(error.to_value()) },
        });
        let mut operation = json!({ "summary": summary, "parameters": parameters, "responses": responses });
        if !fields.is_empty() {
            (input["properties"], input["required"]) = (fields.into(), required.into());
            operation["requestBody"] = json!({ "required": true, "content": content(input) });
        }
        self.paths.entry(path).or_insert(json!({}))[method] = operation;
        Api { router: self.router.route(&format!("{PREFIX}{path}"), route), ..self }
    }
}

fn read_query<I: DeserializeOwned>(names: &RawPathParams, query: &str) -> ApiResult<I> {
    let query = form_urlencoded::Serializer::new(query.to_owned()).extend_pairs(names).finish();
    let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
    serde_path_to_error::deserialize(pairs).map_err(|error| bad_request(format!("the query is wrong: {error}")))
}

async fn read_body<I: DeserializeOwned>(names: &RawPathParams, request: Request) -> ApiResult<I> {
    let reading = tokio::time::timeout(BODY_TIMEOUT, axum::body::to_bytes(request.into_body(), MAX_BODY_BYTES));
    let body = reading.await.ok().and_then(Result::ok);
    let body = body.ok_or_else(|| bad_request("the body is larger than 1 MiB, or came too slowly".into()))?;
    let fields = if body.is_empty() { Ok(Map::new()) } else { serde_json::from_slice(&body) };
    let mut fields = fields.map_err(|error| bad_request(format!("the body must be a JSON object: {error}")))?;
    fields.extend(names.iter().map(|(name, value)| (name.into(), value.into())));
    serde_path_to_error::deserialize(Value::Object(fields))
        .map_err(|error| bad_request(format!("the body is wrong: {error}")))
}

fn bad_request(why: String) -> HttpError {
    HttpError(StatusCode::BAD_REQUEST, why)
}

fn as_json(value: &impl Serialize) -> Response {
    match serde_json::to_vec(value) {
        Ok(bytes) => ([(CONTENT_TYPE, "application/json")], bytes).into_response(),
        Err(error) => HttpError(StatusCode::CONFLICT, format!("this cannot be shown: {error}")).into_response(),
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.0, as_json(&ErrorResponse { error: self.1 })).into_response()
    }
}
