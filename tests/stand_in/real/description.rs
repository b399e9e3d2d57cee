//! GitHub's OpenAPI description, as a JSON Schema validator.

use boon::{Compiler, Draft, Schemas};
use copilotd_testkit::real;
use serde_json::{Value, json};

const LOCATION: &str = "urn:github";

pub struct Description {
    paths: Value,
    compiler: Compiler,
    schemas: Schemas,
}

impl Description {
    pub fn load() -> Self {
        let file = real::node_modules().join("@octokit/openapi/generated/api.github.com.json");
        let mut whole: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
        // GitHub sends these as null once a fork is deleted, although the description says otherwise.
        for schema in ["pull-request", "pull-request-simple"] {
            for field in ["repo", "user", "label"] {
                whole["components"]["schemas"][schema]["properties"]["head"]["properties"][field]["nullable"] =
                    true.into();
            }
        }
        let mut components = whole["components"].take();
        components["examples"].take();
        allow_nulls(&mut components);
        let mut compiler = Compiler::new();
        // The draft that OpenAPI 3.0 builds on.
        compiler.set_default_draft(Draft::V4);
        compiler.enable_format_assertions();
        compiler.add_resource(LOCATION, json!({ "paths": whole["paths"], "components": components })).unwrap();
        Self { paths: whole["paths"].take(), compiler, schemas: Schemas::new() }
    }

    /// Checks a body against the response that the description gives for this route and status.
    pub fn check(&mut self, method: &str, path: &str, status: u16, body: &Value) -> Result<(), String> {
        let method = method.to_lowercase();
        let response = &self.paths[path][&method]["responses"][status.to_string()];
        if response.is_null() {
            return Err(format!("the description has no {status} for this route"));
        }
        let escaped = path.replace('/', "~1").replace('{', "%7B").replace('}', "%7D");
        let in_place = format!("#/paths/{escaped}/{method}/responses/{status}");
        let response = response["$ref"].as_str().unwrap_or(&in_place);
        let location = format!("{LOCATION}{response}/content/application~1json/schema");
        let schema = self.compiler.compile(&location, &mut self.schemas).map_err(|error| format!("{error:#}"))?;
        self.schemas.validate(body, schema).map_err(|error| format!("{error:#}"))
    }
}

/// Rewrites OpenAPI's `nullable`, which JSON Schema does not know.
fn allow_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(allow_nulls),
        Value::Object(fields) => {
            fields.values_mut().for_each(allow_nulls);
            if fields.get("nullable") == Some(&Value::Bool(true)) {
                *value = json!({ "anyOf": [{ "type": "null" }, value.take()] });
            }
        }
        _ => {}
    }
}
