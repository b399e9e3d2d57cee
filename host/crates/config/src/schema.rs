//! The config's JSON Schema, which tells the reader and the editor what may stand under each key.

use std::sync::LazyLock;

use heck::{ToKebabCase, ToSnakeCase, ToUpperCamelCase};
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::Config;
use crate::document::{fold_name, suggestion};

const BRIDGE_ONLY_KEYS: [&str; 4] = ["logLevel", "logging", "telemetry", "memory"];

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<Config>().to_value()
});

/// The part of the schema that describes one value.
#[derive(Clone, Copy)]
pub struct ValueSchema(&'static Value);

/// What a value must be, according to the schema.
pub enum ValueKind {
    /// An object with keys that the format defines.
    Fields,
    /// An object with keys that the operator chooses.
    Named,
    Choice(Vec<&'static str>),
    List,
    /// A list of objects, each with this schema.
    Entries(ValueSchema),
    Flag,
    Amount,
    Count {
        min: i64,
        max: Option<i64>,
    },
    Text,
    /// A plugin's setting or a secret, which is checked elsewhere.
    Anything,
}

impl ValueSchema {
    pub fn root() -> ValueSchema {
        ValueSchema(&SCHEMA)
    }

    pub fn kind(self) -> ValueKind {
        if let Some(choices) = self.0["enum"].as_array() {
            return ValueKind::Choice(choices.iter().filter_map(Value::as_str).collect());
        }
        let bound = |name: &str| self.0[name].as_i64();
        match self.0["type"].as_str().or(self.0["type"][0].as_str()) {
            Some("object") if self.0["properties"].is_object() => ValueKind::Fields,
            Some("object") => ValueKind::Named,
            Some("array") if self.0["items"]["type"] == "object" => ValueKind::Entries(ValueSchema(&self.0["items"])),
            Some("array") => ValueKind::List,
            Some("boolean") => ValueKind::Flag,
            Some("integer") => ValueKind::Count { min: bound("minimum").unwrap_or(0), max: bound("maximum") },
            Some("number") => ValueKind::Amount,
            Some("string") => ValueKind::Text,
            _ => ValueKind::Anything,
        }
    }

    /// Whether the schema has the extension `x-MARK`. `strict`: an unknown key is an error. `verbatim`: items are not
    /// trimmed. `blank`: empty text is a value. `open`: a plugin's name is a choice too. `command`: the
    /// list is typed as a shell line.
    pub fn is(self, mark: &str) -> bool {
        self.0[format!("x-{mark}")] == true
    }

    /// The canonical name and the schema of the value under `key`, however the key was spelled.
    pub fn child(self, key: &str) -> Option<(String, ValueSchema)> {
        let is_named =
            |(name, field): &(&String, &Value)| names(name, field).any(|name| fold_name(name) == fold_name(key));
        match (self.fields().find(is_named), self.0.get("additionalProperties"), self.kind()) {
            (Some((name, field)), ..) => Some((name.clone(), ValueSchema(field))),
            (None, Some(rest), ValueKind::Named) if rest.is_object() => Some((key.trim().into(), ValueSchema(rest))),
            (None, Some(rest), _) => {
                // A key such as "requests per minute" gets the name of a field, and must then have that field's type.
                let name = crate::setting_name(key);
                let field = self.0["properties"].get(&name);
                Some((name, ValueSchema(field.unwrap_or(rest))))
            }
            (None, None, _) => None,
        }
    }

    pub fn required(self) -> impl Iterator<Item = &'static str> {
        self.0["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
    }

    pub fn is_same_key(self, a: &str, b: &str) -> bool {
        self.child(a).zip(self.child(b)).is_some_and(|((a, _), (b, _))| copilotd_core::text::same_name(&a, &b))
    }

    /// The message for a key that this object does not have.
    pub fn unknown_key(self, key: &str) -> String {
        if std::ptr::eq(self.0, &*SCHEMA) && BRIDGE_ONLY_KEYS.contains(&key) {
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

/// The schema for editors. It also accepts the other usual spellings of keys and values, without suggesting them.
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
        let pattern = format!("^({})$", spellings.join("|"));
        public.insert("anyOf".into(), json!([{ "enum": choices }, { "pattern": pattern }]));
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
