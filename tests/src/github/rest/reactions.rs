//! Routes for reactions, which move no time of update.

use serde_json::{Value, json};

use super::{Call, Outcome, paging, shapes};
use crate::github::errors;
use crate::github::state::{Reaction, Stamp, new_id};
use crate::server::Reply;

pub(super) const CONTENTS: [&str; 8] = ["+1", "-1", "laugh", "confused", "heart", "hooray", "rocket", "eyes"];

/// Adding one that is there gives it again, with 200.
pub(super) fn add(call: &mut Call) -> Outcome {
    let (user, on, content) = (call.signed_in()?, target(call)?, call.text_field("content")?);
    if !CONTENTS.contains(&content.as_str()) {
        return Err(errors::invalid("content", "content is not included in the list"));
    }
    let reactions = &mut call.state.repo(&call.repo().full_name()).reactions;
    let known =
        reactions.iter().find(|known| (&known.on, known.user, &known.content) == (&on, user, &content)).cloned();
    let status = if known.is_some() { 200 } else { 201 };
    let reaction = known.unwrap_or_else(|| {
        reactions.push(Reaction { id: new_id(), on, user, content, created: Stamp::now() });
        reactions[reactions.len() - 1].clone()
    });
    Ok(Reply::json(status, &shape(call, &reaction)))
}

pub(super) fn list(call: &mut Call) -> Outcome {
    let (on, content) = (target(call)?, call.target.parameter("content"));
    let is_wanted = |it: &&Reaction| it.on == on && content.as_ref().is_none_or(|content| it.content == *content);
    let rows: Vec<_> = call.repo().reactions.iter().filter(is_wanted).collect();
    Ok(paging::by_offset(call, &rows, |reaction| shape(call, reaction)))
}

fn shape(call: &Call, reaction: &Reaction) -> Value {
    json!({
        "id": reaction.id,
        "node_id": format!("REA_{}", reaction.id),
        "user": call.state.user(reaction.user).map(|user| shapes::user(&call.target.site, user)),
        "content": reaction.content,
        "created_at": reaction.created.text(),
    })
}

pub(super) fn remove(call: &mut Call) -> Outcome {
    let (user, on, id) = (call.signed_in()?, target(call)?, call.argument.clone());
    let reactions = &mut call.state.repo(&call.repo().full_name()).reactions;
    let position =
        reactions.iter().position(|known| known.on == on && known.user == user && known.id.to_string() == id);
    reactions.remove(position.ok_or_else(|| errors::status(404))?);
    Ok(Reply { status: 204, headers: Vec::new(), body: Vec::new(), rest: None })
}

fn target(call: &Call) -> Result<String, Reply> {
    let on = call.tail[1..].split("/reactions").next().unwrap_or_default();
    let mut paths = call.repo().items.values().flat_map(|item| {
        let comments = item.comments.iter().map(|comment| format!("issues/comments/{}", comment.id));
        let inline = item.pull.iter().flat_map(|pull| &pull.reviews).flat_map(|review| &review.comments);
        comments
            .chain(inline.map(|comment| format!("pulls/comments/{}", comment.id)))
            .chain([format!("issues/{}", item.number)])
    });
    paths.find(|path| path == on).ok_or_else(|| errors::status(404))
}
