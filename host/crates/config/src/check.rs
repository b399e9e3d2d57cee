//! Checks the file as it was typed against the schema, and gives each key and choice its canonical spelling.

use anyhow::anyhow;
use serde_json::{Map, Value};

use crate::document::{ConfigNode, LineError, Result, fold_name, suggestion};
use crate::schema::{ValueKind, ValueSchema};

/// The value of `node` as JSON that serde can read. Every mistake is caught here, where its line is known.
pub fn checked_json(node: ConfigNode, schema: ValueSchema) -> Result<Value> {
    let text = node.value.as_string_lit().map(|text| text.value.trim());
    match schema.kind() {
        ValueKind::Fields | ValueKind::Named => object(node, schema),
        ValueKind::Anything => Ok(node.value.clone().into()),
        ValueKind::Text => text.map(Value::from).ok_or_else(|| node.must_be("text in double quotes")),
        ValueKind::Flag => {
            let flag = node.value.as_boolean_lit().map(|flag| flag.value.into());
            flag.ok_or_else(|| node.must_be("true or false, without quotes"))
        }
        ValueKind::Amount => {
            let amount = node.number::<f64>().filter(|amount| (0.0..=1e6).contains(amount));
            amount.map(Value::from).ok_or_else(|| node.must_be("a number from 0 to 1000000"))
        }
        ValueKind::Count { min, max } => match (node.number::<i64>(), max.unwrap_or(u32::MAX.into())) {
            (Some(count), largest) if (min..=largest).contains(&count) => Ok(count.into()),
            (count, largest) if max.is_some() || count > Some(largest) => {
                Err(node.must_be(&format!("a whole number from {min} to {largest}")))
            }
            _ => Err(node.must_be(&format!("a whole number, {min} or more"))),
        },
        ValueKind::Choice(choices) => match (text, node.number().and_then(|number: usize| choices.get(number))) {
            (Some(typed), _) if schema.is("open") => Ok(typed.into()),
            (Some(typed), _) => choose(node.name, typed, &choices).map(Value::from).map_err(|why| node.error(why)),
            (_, Some(by_number)) => Ok((*by_number).into()),
            _ => Err(node.must_be(&format!("one of {}, in double quotes", choices.join(", ")))),
        },
        ValueKind::Entries(item) => {
            let items = node.items().ok_or_else(|| node.must_be_container("a list of objects, as in [{ … }]"))?;
            let read = |entry: ConfigNode| match entry.value.as_object() {
                Some(_) => object(entry, item),
                None => Err(wrong_item(entry, "an object in { }")),
            };
            items.into_iter().map(read).collect()
        }
        ValueKind::List => {
            let items =
                node.items().ok_or_else(|| node.must_be_container(r#"a list of texts, such as ["one", "two"]"#))?;
            let read = |item: ConfigNode| {
                let text = &item.value.as_string_lit().ok_or_else(|| wrong_item(item, "text in double quotes"))?.value;
                Ok(Value::from(if schema.is("verbatim") { text } else { text.trim() }))
            };
            items.into_iter().map(read).collect()
        }
    }
}

fn wrong_item(item: ConfigNode, wanted: &str) -> LineError {
    item.error(format!("each item of `{}` must be {wanted}, but one is {}", item.name, item.kind()))
}

/// The choice that `typed` means, ignoring letter case, `_` and `-`.
pub fn choose<'a>(key: &str, typed: &str, choices: &[&'a str]) -> anyhow::Result<&'a str> {
    let exact = choices.iter().find(|name| **name == typed);
    let found = exact.or_else(|| choices.iter().find(|name| fold_name(name) == fold_name(typed))).copied();
    found.ok_or_else(|| anyhow!("`{typed}` is not a known {key}; {}", suggestion(typed, choices.iter().copied())))
}

fn object(node: ConfigNode, schema: ValueSchema) -> Result<Value> {
    let entries = node.entries().ok_or_else(|| node.must_be_container("an object in { }"))?;
    let mut checked = Map::new();
    for (index, entry) in entries.iter().enumerate() {
        let Some((name, inner)) = schema.child(entry.name) else {
            if schema.is("strict") {
                return Err(entry.error(schema.unknown_key(entry.name)));
            }
            entry.warn(schema.unknown_key(entry.name));
            continue;
        };
        if let Some(first) = entries[..index].iter().find(|earlier| schema.is_same_key(earlier.name, entry.name)) {
            let spelling = if first.name == entry.name { String::new() } else { format!(", once as `{}`", first.name) };
            return Err(entry.error(format!("`{}` is given twice{spelling}; remove one", entry.name)));
        }
        if entry.value.as_null_keyword().is_none() {
            checked.insert(name, checked_json(*entry, inner)?);
        }
    }
    if let Some(missing) = schema.required().find(|key| checked.get(*key).is_none_or(|value| value == "")) {
        return Err(node.error(format!("`{missing}` is missing in `{}`; add it", node.name)));
    }
    // Listing authors and forgetting the mode must not let everyone in.
    if schema.is("strict") && checked.get("authors").is_some_and(|authors| !authors[0].is_null()) {
        checked.entry("authorMode").or_insert("allowed".into());
    }
    Ok(checked.into())
}
