//! From the file as it was typed to JSON with the proper names and types, or to the line that is wrong.

use serde_json::{Map, Value};

use crate::document::{Node, Result, folded, suggestion};
use crate::schema::{Kind, Shape};

pub fn tidy(node: Node, shape: Shape) -> Result<Value> {
    let text = node.value.as_string_lit().map(|text| text.value.trim());
    let number = node.value.as_number_lit().and_then(|number| number.value.parse::<u32>().ok());
    match shape.kind() {
        Kind::Fields | Kind::Named => object(node, shape),
        Kind::Anything => Ok(node.value.clone().into()),
        Kind::Text => text.map(Value::from).ok_or_else(|| node.must_be("text in double quotes")),
        Kind::Flag => {
            let flag = node.value.as_boolean_lit().map(|flag| flag.value.into());
            flag.ok_or_else(|| node.must_be("true or false, without quotes"))
        }
        Kind::Amount => {
            let amount = node.value.as_number_lit().and_then(|number| number.value.parse::<f64>().ok());
            amount
                .filter(|amount| (0.0..=1e6).contains(amount))
                .map(Value::from)
                .ok_or_else(|| node.must_be("a number from 0 to 1000000"))
        }
        Kind::Count { least, most } => {
            let count = node.value.as_number_lit().and_then(|number| number.value.parse::<i64>().ok());
            let largest = most.unwrap_or(u32::MAX.into());
            count.filter(|count| (least..=largest).contains(count)).map(Value::from).ok_or_else(|| {
                match most.is_some() || count > Some(largest) {
                    true => node.must_be(&format!("a whole number from {least} to {largest}")),
                    false => node.must_be(&format!("a whole number, {least} or more")),
                }
            })
        }
        Kind::Choice(choices) => match (text, number.and_then(|number| choices.get(number as usize))) {
            (Some(typed), _) if shape.is("open") => Ok(typed.into()),
            (Some(typed), _) => {
                choose(node.name, typed, &choices).map(Value::from).map_err(|message| node.error(message))
            }
            (_, Some(by_number)) => Ok((*by_number).into()),
            _ => Err(node.must_be(&format!("one of {}, in double quotes", choices.join(", ")))),
        },
        Kind::Entries(item) => {
            let items = node.items().ok_or_else(|| node.must_be("a list of objects, as in [{ … }]"))?;
            items.into_iter().map(|node| object(node, item)).collect()
        }
        Kind::List => {
            let wrong = || node.must_be(r#"a list of texts, such as ["one", "two"]"#);
            let items = node.value.as_array().ok_or_else(wrong)?.elements.iter();
            let texts = items.map(|item| item.as_string_lit().map(|text| &*text.value).ok_or_else(wrong));
            texts.map(|text| Ok(if shape.is("verbatim") { text? } else { text?.trim() })).collect()
        }
    }
}

pub fn choose<'a>(key: &str, typed: &str, choices: &[&'a str]) -> std::result::Result<&'a str, String> {
    let exact = choices.iter().find(|name| **name == typed);
    let found = exact.or_else(|| choices.iter().find(|name| folded(name) == folded(typed)));
    found
        .copied()
        .ok_or_else(|| format!("`{typed}` is not a known {key}; {}", suggestion(typed, choices.iter().copied())))
}

fn object(node: Node, shape: Shape) -> Result<Value> {
    let entries = node.entries().ok_or_else(|| node.must_be("an object in { }"))?;
    let mut tidied = Map::new();
    for (index, entry) in entries.iter().enumerate() {
        let Some((name, inner)) = shape.child(entry.name) else {
            if shape.is("strict") {
                return Err(entry.error(shape.unknown(entry.name)));
            }
            entry.warn(shape.unknown(entry.name));
            continue;
        };
        if let Some(first) = entries[..index].iter().find(|earlier| shape.is_same_key(earlier.name, entry.name)) {
            let spelling = if first.name == entry.name { String::new() } else { format!(", once as `{}`", first.name) };
            return Err(entry.error(format!("`{}` is given twice{spelling}; remove one", entry.name)));
        }
        if entry.value.as_null_keyword().is_none() {
            tidied.insert(name, tidy(*entry, inner)?);
        }
    }
    if let Some(missing) = shape.required().find(|key| tidied.get(*key).is_none_or(|value| value == "")) {
        return Err(node.error(format!("`{missing}` is missing in `{}`; add it", node.name)));
    }
    // Listing authors and forgetting the mode must not let everyone in.
    if shape.is("strict") && tidied.get("authors").is_some_and(|authors| !authors[0].is_null()) {
        tidied.entry("authorMode").or_insert("allowed".into());
    }
    Ok(tidied.into())
}
