//! GraphQL objects. Nothing reads the selection, so each has all the fields that `gh` is likely to ask for.

use serde_json::{Value, json};

use crate::github::address::Site;
use crate::github::state::{HeadRepo, Item, Repo, Stamp, State, UserId};

/// Null once the account is deleted. Unlike in REST, a bot's login has no `[bot]`.
pub(super) fn actor(state: &State, id: UserId) -> Value {
    state.user(id).map_or(Value::Null, |user| match user.bot_name() {
        Some(name) => json!({ "__typename": "Bot", "login": name }),
        None => json!({ "__typename": "User", "login": user.login }),
    })
}

pub(super) fn repository(repo: &Repo, viewer: UserId) -> Value {
    json!({
        "id": format!("R_{}", repo.id),
        "databaseId": repo.id,
        "name": repo.name,
        "owner": { "login": repo.owner.login },
        "hasIssuesEnabled": true,
        "hasWikiEnabled": false,
        "viewerPermission": format!("{:?}", repo.permission(Some(viewer))).to_uppercase(),
        "defaultBranchRef": { "name": repo.default_branch },
        "parent": null,
        "mergeCommitAllowed": true,
    })
}

pub(super) fn item_state(item: &Item) -> &'static str {
    match item.closed {
        None => "OPEN",
        Some(_) if item.pull.as_ref().is_some_and(|pull| pull.merged.is_some()) => "MERGED",
        Some(_) => "CLOSED",
    }
}

pub(super) fn item(state: &State, site: &Site, repo: &Repo, item: &Item) -> Value {
    let mut author = actor(state, item.author);
    // `gh` takes an author without an id for a bot.
    if author["__typename"] == "User" {
        author["id"] = format!("U_{}", item.author).into();
    }
    let mut fields = json!({
        "__typename": "Issue",
        "id": item.node_id(),
        "number": item.number,
        "url": site.page_of(repo, item),
        "title": item.title,
        "body": item.body,
        "author": author,
        "state": item_state(item),
        "closed": item.closed.is_some(),
        "labels": { "nodes": item.labels.iter().map(|name| json!({ "name": name })).collect::<Value>() },
        "assignees": whole(item.assignees.iter().map(|id| actor(state, *id)).filter(Value::is_object).collect()),
        "milestone": item.milestone.as_ref().map(|title| json!({ "title": title })),
        "issueType": item.issue_type.as_ref().map(|name| json!({ "name": name })),
        "createdAt": item.created.text(),
        "updatedAt": item.pull_updated().text(),
        "closedAt": item.closed.map(Stamp::text),
    });
    if let Some(pull) = &item.pull {
        fields["__typename"] = "PullRequest".into();
        fields["isDraft"] = pull.draft.into();
        fields["baseRefName"] = pull.base.as_str().into();
        fields["headRefName"] = pull.head.as_str().into();
        fields["headRefOid"] = pull.head_sha.as_str().into();
        fields["isCrossRepository"] = (pull.head_repo != HeadRepo::Same).into();
        if pull.head_repo == HeadRepo::Same {
            fields["headRepository"] = json!({ "id": format!("R_{}", repo.id), "name": repo.name });
            fields["headRepositoryOwner"] = json!({ "login": repo.owner.login });
        }
        if let Some((commit, time)) = &pull.merged {
            fields["mergedAt"] = time.text().into();
            fields["mergeCommit"] = json!({ "oid": commit });
        }
    }
    fields
}

pub(super) fn comments(state: &State, site: &Site, repo: &Repo, item: &Item) -> Value {
    let nodes = item.comments.iter().map(|comment| {
        json!({
            "id": format!("IC_{}", comment.id),
            "author": actor(state, comment.author),
            "body": comment.body,
            "createdAt": comment.created.text(),
            "url": format!("{}#issuecomment-{}", site.page_of(repo, item), comment.id),
            "reactionGroups": [],
        })
    });
    whole(nodes.collect())
}

pub(super) fn reviews(state: &State, item: &Item, viewer: UserId) -> Value {
    let nodes = item.pull.iter().flat_map(|pull| pull.reviews_seen_by(Some(viewer))).map(|review| {
        json!({
            "id": format!("PRR_{}", review.id),
            "author": actor(state, review.author),
            "body": review.body,
            "state": review.state.name(),
            "submittedAt": review.submitted.map(Stamp::text),
            "commit": { "oid": review.commit },
            "reactionGroups": [],
        })
    });
    whole(nodes.collect())
}

/// A connection with everything on its first page.
fn whole(nodes: Vec<Value>) -> Value {
    json!({ "totalCount": nodes.len(), "nodes": nodes, "pageInfo": { "hasNextPage": false, "endCursor": null } })
}
