//! The config's JSON Schema, as a guide to what may stand where.

use std::sync::LazyLock;

use heck::{ToKebabCase, ToSnakeCase, ToUpperCamelCase};
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::Config;
use crate::document::{folded, suggestion};

const ONLY_IN_THE_BRIDGE: [&str; 4] = ["logLevel", "logging", "telemetry", "memory"];

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<Config>().to_value()
});

#[derive(Clone, Copy)]
pub struct Shape(&'static Value);

pub enum Kind {
    /// Keys that the format defines.
    Fields,
    /// Keys that the operator chooses.
    Named,
    Choice(Vec<&'static str>),
    List,
    /// A list of objects of this shape.
    Entries(Shape),
    Flag,
    Amount,
    Count {
        least: i64,
        most: Option<i64>,
    },
    Text,
    /// A plugin's setting.
    Anything,
}

impl Shape {
    pub fn root() -> Shape {
        Shape(&SCHEMA)
    }

    pub fn kind(self) -> Kind {
        if let Some(choices) = self.0["enum"].as_array() {
            return Kind::Choice(choices.iter().filter_map(Value::as_str).collect());
        }
        match self.0["type"].as_str().or(self.0["type"][0].as_str()) {
            Some("object") if self.0["properties"].is_object() => Kind::Fields,
            Some("object") => Kind::Named,
            Some("array") if self.0["items"]["type"] == "object" => Kind::Entries(Shape(&self.0["items"])),
            Some("array") => Kind::List,
            Some("boolean") => Kind::Flag,
            Some("integer") => {
                Kind::Count { least: self.0["minimum"].as_i64().unwrap_or(0), most: self.0["maximum"].as_i64() }
            }
            Some("number") => Kind::Amount,
            Some("string") => Kind::Text,
            _ => Kind::Anything,
        }
    }

    /// One of `strict`, `verbatim`, `blank` and `open`, which marks a choice that a plugin's name can be too.
    pub fn is(self, mark: &str) -> bool {
        self.0[format!("x-{mark}")] == true
    }

    /// The proper name and the shape of what stands under `key`, however that was spelled.
    pub fn child(self, key: &str) -> Option<(String, Shape)> {
        let is_named = |(name, field): &(&String, &Value)| names(name, field).any(|name| folded(name) == folded(key));
        match (self.fields().find(is_named), self.0.get("additionalProperties"), self.kind()) {
            (Some((name, field)), ..) => Some((name.clone(), Shape(field))),
            (None, Some(rest), Kind::Named) if rest.is_object() => Some((key.trim().into(), Shape(rest))),
            (None, Some(rest), _) => Some((crate::setting_name(key), Shape(rest))),
            (None, None, _) => None,
        }
    }

    pub fn required(self) -> impl Iterator<Item = &'static str> {
        self.0["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn is_same_key(self, a: &str, b: &str) -> bool {
        self.child(a).zip(self.child(b)).is_some_and(|((a, _), (b, _))| copilotd_core::text::same_name(&a, &b))
    }

    pub fn unknown(self, key: &str) -> String {
        if std::ptr::eq(self.0, &*SCHEMA) && ONLY_IN_THE_BRIDGE.contains(&key) {
            return format!("`{key}` is a setting of copilot-bridge that has no effect here");
        }
        format!("`{key}` is not a known key; {}", suggestion(key, self.fields().map(|(name, _)| name.as_str())))
    }

    fn fields(self) -> impl Iterator<Item = (&'static String, &'static Value)> {
        self.0["properties"].as_object().into_iter().flatten()
    }
}

fn names<'a>(name: &'a str, field: &'a Value) -> impl Iterator<Item = &'a str> {
    [name].into_iter().chain(field["x-aliases"].as_array().into_iter().flatten().filter_map(Value::as_str))
}

/// For editors. It also takes the other usual spellings, without suggesting them.
pub fn published_schema() -> Value {
    publish(&SCHEMA)
}

fn publish(schema: &Value) -> Value {
    let Some(entries) = schema.as_object() else { return schema.clone() };
    let mut public: Map<String, Value> = entries.clone();
    public.retain(|key, value| {
        !key.starts_with("x-") && key != "format" && key != "required" && !(key == "default" && value == "")
    });
    if let Some(Value::Array(choices)) = public.shift_remove("enum") {
        let spell = |name: &str| [name.to_upper_camel_case(), name.to_kebab_case(), name.to_snake_case()];
        let any_plugin = (schema["x-open"] == true).then(|| "[a-z][a-z0-9-]*".to_owned());
        let spellings: Vec<String> =
            choices.iter().filter_map(Value::as_str).flat_map(spell).chain(any_plugin).collect();
        public.insert(
            "anyOf".into(),
            json!([{ "enum": choices }, { "pattern": format!("^({})$", spellings.join("|")) }]),
        );
    }
    for key in ["additionalProperties", "items"] {
        public.extend(entries.get(key).map(|inner| (key.into(), publish(inner))));
    }
    if entries.contains_key("properties") || entries.contains_key("additionalProperties") {
        public.insert("patternProperties".into(), json!({ "^[_$]": true }));
    }
    if let Some(fields) = schema["properties"].as_object() {
        public.entry("additionalProperties").or_insert(false.into());
        for (name, field) in fields {
            let spellings = names(name, field).flat_map(|name| [name.to_owned(), name.to_snake_case()]);
            let others: Vec<String> = spellings.filter(|spelling| spelling != name).collect();
            public["properties"][name] = publish(field);
            if !others.is_empty() {
                public["patternProperties"][format!("^({})$", others.join("|"))] = publish(field);
            }
        }
    }
    public.into()
}
