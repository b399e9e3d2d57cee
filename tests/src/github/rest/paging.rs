//! Pages of a list, and the `Link` header that joins them.

use serde_json::Value;
use url::form_urlencoded::Serializer;

use super::{Call, Outcome};
use crate::github::errors;
use crate::github::state::Stamp;
use crate::server::Reply;

const DEFAULT_SIZE: usize = 30;
const MAX_SIZE: usize = 100;

/// Pages by position, so a row can be skipped or repeated when the list changes between two pages.
pub(super) fn by_offset<T>(call: &Call, rows: &[T], shape: impl Fn(&T) -> Value) -> Reply {
    let (page, size) = (page_number(call), page_size(call));
    let last = rows.len().div_ceil(size);
    let neighbours = [
        ("prev", page - 1, page > 1),
        ("next", page + 1, page < last),
        ("last", last, page < last),
        ("first", 1, page > 1),
    ];
    let links = neighbours.into_iter().filter(|(.., exists)| *exists).map(|(rel, page, _)| link(call, rel, page, None));
    reply(rows.iter().skip((page - 1).saturating_mul(size)).take(size).map(shape).collect(), links.collect())
}

/// Pages by the sort key of the last row that the client saw. There is only ever a `next` link.
pub(super) fn by_cursor<T>(
    call: &Call,
    rows: &[T],
    key: impl Fn(&T) -> Stamp,
    descending: bool,
    shape: impl Fn(&T) -> Value,
) -> Outcome {
    let (page, size) = (page_number(call), page_size(call));
    let start = match call.target.parameter("after") {
        None => (page - 1).saturating_mul(size).min(rows.len()),
        Some(cursor) => {
            let seen = u64::from_str_radix(&cursor, 16).map_err(|_| errors::invalid("after", "Invalid cursor"))?;
            rows.partition_point(|row| if descending { key(row).0 >= seen } else { key(row).0 <= seen })
        }
    };
    let end = rows.len().min(start + size);
    let next = (end < rows.len()).then(|| link(call, "next", page + 1, Some(key(&rows[end - 1]))));
    Ok(reply(rows[start..end].iter().map(shape).collect(), next.into_iter().collect()))
}

/// How many rows there are up to the end of the wanted page.
pub(super) fn end_of_page(call: &Call) -> usize {
    page_number(call).saturating_mul(page_size(call))
}

fn page_number(call: &Call) -> usize {
    positive(call, "page").unwrap_or(1)
}

fn page_size(call: &Call) -> usize {
    positive(call, "per_page").unwrap_or(DEFAULT_SIZE).min(MAX_SIZE)
}

fn positive(call: &Call, name: &str) -> Option<usize> {
    call.target.parameter(name)?.parse::<u32>().ok().filter(|number| *number > 0).map(|number| number as usize)
}

fn link(call: &Call, rel: &str, page: usize, after: Option<Stamp>) -> String {
    let query = Serializer::new(String::new())
        .extend_pairs(call.target.parameters().filter(|(name, _)| name != "page" && name != "after"))
        .extend_pairs(after.map(|stamp| ("after", format!("{:x}", stamp.0))))
        .append_pair("page", &page.to_string())
        .finish();
    let repo = call.repo.map(|_| format!("/repositories/{}", call.repo().id)).unwrap_or_default();
    format!("<{}{repo}{}?{query}>; rel=\"{rel}\"", call.target.site.api, call.tail)
}

fn reply(rows: Value, links: Vec<String>) -> Reply {
    let reply = Reply::json(200, &rows);
    if links.is_empty() { reply } else { reply.with("link", links.join(", ")) }
}
