//! Routes for issues and their comments.

use std::cmp::Reverse;

use super::{Call, Outcome, Shapes, paging};
use crate::github::errors;
use crate::github::state::Item;
use crate::server::Reply;

pub(super) fn list(call: &mut Call) -> Outcome {
    let by_update = call.choice("sort", &["created", "updated"])? == "updated";
    let descending = call.choice("direction", &["desc", "asc"])? == "desc";
    let key = |item: &&Item| if by_update { item.updated } else { item.created };
    let creator = call.target.parameter("creator").map(|login| call.state.user_named(&login).map(|user| user.id));
    let mut rows: Vec<_> =
        call.items_in_state()?.filter(|item| creator.is_none_or(|id| id == Some(item.author))).collect();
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

/// Every owner counts as an organisation.
pub(super) fn of_organisation(call: &mut Call) -> Outcome {
    call.signed_in()?;
    for (name, only) in [("filter", "all"), ("state", "all"), ("sort", "updated"), ("direction", "desc")] {
        if call.target.parameter(name).as_deref() != Some(only) {
            return Err(errors::error(501, &format!("The stand-in lists across repositories only with {name}={only}")));
        }
    }
    let (state, owner) = (&*call.state, call.state.user_named(&call.argument).ok_or_else(|| errors::status(404))?);
    let repos = state.repos.iter().filter(|repo| repo.owner.id == owner.id && repo.is_visible_to(call.viewer));
    let mut rows: Vec<_> =
        repos.flat_map(|repo| repo.items.values().map(move |item| (item.updated, repo, item))).collect();
    // Only the rows up to the wanted page are sorted, since a benchmark has hundreds of thousands.
    let shown = paging::end_of_page(call).min(rows.len());
    if shown < rows.len() {
        rows.select_nth_unstable_by_key(shown, |(updated, ..)| Reverse(*updated));
    }
    rows[..shown].sort_by_key(|(updated, ..)| Reverse(*updated));
    Ok(paging::by_offset(call, &rows, |(_, repo, item)| Shapes { state, site: &call.target.site, repo }.issue(item)))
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
    call.item_mut()?.comments[position].edit(&text);
    let item = call.item()?;
    Ok(Reply::json(200, &call.shapes().comment(item, &item.comments[position])))
}

pub(super) fn blockers(call: &mut Call) -> Outcome {
    let rows: Vec<_> = call.item()?.blockers.iter().filter_map(|number| call.repo().items.get(number)).collect();
    Ok(paging::by_offset(call, &rows, |item| call.shapes().issue(item)))
}

pub(super) fn create(call: &mut Call) -> Outcome {
    let item = Item::new(call.signed_in()?, &call.text_field("title")?, &call.text_field("body")?);
    call.argument = call.state.repo(&call.repo().full_name()).add(item).to_string();
    Ok(Reply::json(201, &call.shapes().issue(call.item()?)))
}

pub(super) fn close(call: &mut Call) -> Outcome {
    if call.signed_in().and(call.text_field("state"))? != "closed" {
        return Err(errors::error(501, "The stand-in changes an issue only by closing it"));
    }
    call.item_mut()?.close();
    Ok(Reply::json(200, &call.shapes().issue(call.item()?)))
}

pub(super) fn add_labels(call: &mut Call) -> Outcome {
    let (actor, labels, item) = (call.signed_in()?, call.list_field("labels")?, call.item_mut()?);
    item.touch();
    labels.iter().for_each(|label| item.add_label(actor, label));
    Ok(Reply::json(200, &call.shapes().issue(call.item()?)["labels"]))
}

pub(super) fn add_assignees(call: &mut Call) -> Outcome {
    let logins = call.signed_in().and(call.list_field("assignees"))?;
    let known: Vec<_> = logins.iter().filter_map(|login| Some(call.state.user_named(login)?.id)).collect();
    let item = call.item_mut()?;
    item.assignees.retain(|id| !known.contains(id));
    item.assignees.extend(known);
    item.touch();
    Ok(Reply::json(201, &call.shapes().issue(call.item()?)))
}

/// The blocker is named by its id, and not by its number.
pub(super) fn add_blocker(call: &mut Call) -> Outcome {
    let id = call.signed_in().and(call.field("issue_id"))?;
    let blocker = call.repo().items.values().find(|item| id == item.id).ok_or_else(|| errors::status(404))?.number;
    if call.item()?.blockers.contains(&blocker) {
        return Err(errors::invalid("issue_id", "Target issue has already been taken"));
    }
    call.item_mut()?.blockers.push(blocker);
    Ok(Reply::json(201, &call.shapes().issue(call.item()?)))
}
