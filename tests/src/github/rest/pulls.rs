//! Routes for pull requests and their reviews.

use serde_json::json;

use super::{Call, Outcome, paging};
use crate::github::state::{HeadRepo, Pull};
use crate::github::{NewPull, Permission, errors};
use crate::server::Reply;

pub(super) fn list(call: &mut Call) -> Outcome {
    let by_update = call.choice("sort", &["created", "updated"])? == "updated";
    // Unlike the issue list, this one is oldest first when sorted by update.
    let descending = call.choice("direction", if by_update { &["asc", "desc"] } else { &["desc", "asc"] })? == "desc";
    let head = call.target.parameter("head");
    // A filter without `owner:` selects everything.
    let from_head = |pull: &Pull| {
        head.as_ref().and_then(|head| head.split_once(':')).is_none_or(|(owner, branch)| {
            pull.head_repo == HeadRepo::Same
                && call.repo().owner.login.eq_ignore_ascii_case(owner)
                && pull.head == branch
        })
    };
    let pulls = call.items_in_state()?.filter_map(|item| Some((item, item.pull.as_ref()?)));
    let mut rows: Vec<_> = pulls.filter(|(_, pull)| from_head(pull)).collect();
    rows.sort_by_key(|(item, _)| if by_update { item.pull_updated() } else { item.created });
    if descending {
        rows.reverse();
    }
    Ok(paging::by_offset(call, &rows, |(item, pull)| call.shapes().pull_row(item, pull)))
}

pub(super) fn one(call: &mut Call) -> Outcome {
    let number = call.pull()?.0.number;
    let mergeable = call.state.repo(&call.repo().full_name()).mergeable(number);
    let (item, pull) = call.pull()?;
    Ok(Reply::json(200, &call.shapes().pull(item, pull, mergeable)))
}

pub(super) fn reviews(call: &mut Call) -> Outcome {
    let (item, pull) = call.pull()?;
    let rows: Vec<_> = pull.reviews_seen_by(call.viewer).collect();
    Ok(paging::by_offset(call, &rows, |review| call.shapes().review(item, review)))
}

pub(super) fn comments(call: &mut Call) -> Outcome {
    let (item, pull) = call.pull()?;
    let reviews = pull.reviews_seen_by(call.viewer);
    let rows: Vec<_> = reviews.flat_map(|review| review.comments.iter().map(move |inline| (review, inline))).collect();
    Ok(paging::by_offset(call, &rows, |(review, inline)| call.shapes().review_comment(item, review, inline)))
}

pub(super) fn reply(call: &mut Call) -> Outcome {
    let (author, body) = (call.signed_in()?, call.text_field("body")?);
    let thread = call.argument.parse().map_err(|_| errors::status(404))?;
    call.argument = call.tail.split('/').nth(2).unwrap_or_default().to_owned();
    if call.pull()?.1.reviews.iter().any(|review| review.author == author && review.submitted.is_none()) {
        return Err(errors::invalid("user_id", "user_id can only have one pending review per pull request"));
    }
    call.item_mut()?.pull_mut().reply(author, thread, &body).ok_or_else(|| errors::status(404))?;
    let (item, pull) = call.pull()?;
    let review = pull.reviews.last().expect("the reply was just added");
    Ok(Reply::json(201, &call.shapes().review_comment(item, review, &review.comments[0])))
}

pub(super) fn create(call: &mut Call) -> Outcome {
    let author = call.signed_in()?;
    let [title, body, head, base] = ["title", "body", "head", "base"].map(|name| call.text_field(name));
    let new = NewPull {
        title: &title?,
        body: &body?,
        head: &head?,
        base: Some(&base?),
        draft: call.field("draft")? == true,
        ..NewPull::default()
    };
    let opened = call.state.repo(&call.repo().full_name()).open_pull(author, new);
    call.argument = opened.map_err(|reason| errors::invalid("head", &reason))?.to_string();
    let (item, pull) = call.pull()?;
    Ok(Reply::json(201, &call.shapes().pull(item, pull, None)))
}

pub(super) fn edit(call: &mut Call) -> Outcome {
    let (title, body) = (call.signed_in().and(call.text_field("title"))?, call.text_field("body")?);
    call.pull()?;
    let item = call.item_mut()?;
    item.touch();
    [(&mut item.title, title), (&mut item.body, body)]
        .into_iter()
        .filter(|(_, new)| !new.is_empty())
        .for_each(|(old, new)| *old = new);
    one(call)
}

pub(super) fn request_reviews(call: &mut Call) -> Outcome {
    let (logins, author) = (call.signed_in().and(call.list_field("reviewers"))?, call.pull()?.0.author);
    for id in logins.iter().map(|login| call.state.user_named(login).map(|user| user.id)) {
        if id == Some(author) {
            return Err(errors::error(422, "Review cannot be requested from pull request author."));
        } else if call.repo().permission(id) <= Permission::Read {
            return Err(errors::error(422, "Reviews may only be requested from collaborators."));
        }
    }
    call.item_mut()?.pull_mut().requested_reviewers.extend(logins);
    let (item, pull) = call.pull()?;
    Ok(Reply::json(201, &call.shapes().pull_row(item, pull)))
}

/// Every method makes a merge commit here.
pub(super) fn merge(call: &mut Call) -> Outcome {
    let (sha, (item, pull)) = (call.signed_in().and(call.field("sha"))?, call.pull()?);
    if sha.as_str().is_some_and(|sha| sha != pull.head_sha) {
        return Err(errors::error(409, "Head branch was modified. Review and try the merge again."));
    } else if call.repo().merge_queue.is_some() {
        return Err(errors::error(405, "Changes must be made through the merge queue"));
    }
    let number = item.number;
    let commit = call.state.repo(&call.repo().full_name()).merge(number).map_err(|why| errors::error(405, why))?;
    Ok(Reply::json(200, &json!({ "sha": commit, "merged": true, "message": "Pull Request successfully merged" })))
}
