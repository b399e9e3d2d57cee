//! Routes for issues and their comments.

use super::{Call, Outcome, paging};
use crate::github::errors;
use crate::github::state::Item;
use crate::server::Reply;

pub(super) fn list(call: &mut Call) -> Outcome {
    let by_update = call.choice("sort", &["created", "updated"])? == "updated";
    let descending = call.choice("direction", &["desc", "asc"])? == "desc";
    let key = |item: &&Item| if by_update { item.updated } else { item.created };
    let mut rows: Vec<_> = call.items_in_state()?.collect();
    rows.sort_by_key(key);
    if descending {
        rows.reverse();
    }
    let shape = |item: &&Item| call.shapes().issue(item);
    if call.state.offset_paging {
        Ok(paging::by_offset(call, &rows, shape))
    } else {
        paging::by_cursor(call, &rows, key, descending, shape)
    }
}

pub(super) fn one(call: &mut Call) -> Outcome {
    Ok(Reply::json(200, &call.shapes().issue(call.item()?)))
}

pub(super) fn comments(call: &mut Call) -> Outcome {
    let item = call.item()?;
    Ok(paging::by_offset(call, &item.comments, |comment| call.shapes().comment(item, comment)))
}

pub(super) fn create_comment(call: &mut Call) -> Outcome {
    let author = call.signed_in()?;
    let text = call.text_field("body")?;
    call.item_mut()?.add_comment(author, &text).map_err(|reason| errors::invalid("body", &reason))?;

    let item = call.item()?;
    let body = call.shapes().comment(item, item.comments.last().expect("the comment was just added"));
    Ok(Reply::json(201, &body).with("location", body["url"].as_str().unwrap_or_default()))
}

/// Also makes its issue the one that the call is about.
fn find_comment(call: &mut Call) -> Option<usize> {
    let id = call.argument.parse().ok();
    let place = |item: &Item| Some((item.number, item.comments.iter().position(|comment| Some(comment.id) == id)?));
    let (number, position) = call.repo().items.values().find_map(place)?;
    call.argument = number.to_string();
    Some(position)
}

pub(super) fn delete_comment(call: &mut Call) -> Outcome {
    call.signed_in()?;
    let position = find_comment(call).ok_or_else(|| errors::status(404))?;
    call.item_mut()?.comments.remove(position);
    Ok(Reply { status: 204, headers: Vec::new(), body: Vec::new(), rest: None })
}

pub(super) fn edit_comment(call: &mut Call) -> Outcome {
    let text = call.signed_in().and(call.text_field("body"))?;
    let position = find_comment(call).ok_or_else(|| errors::status(404))?;
    call.item_mut()?.comments[position].body = text;
    let item = call.item()?;
    Ok(Reply::json(200, &call.shapes().comment(item, &item.comments[position])))
}

pub(super) fn blockers(call: &mut Call) -> Outcome {
    let rows: Vec<_> = call.item()?.blockers.iter().filter_map(|number| call.repo().items.get(number)).collect();
    Ok(paging::by_offset(call, &rows, |item| call.shapes().issue(item)))
}
