//! Routes about the caller, a repository, and who may do what in it.

use serde_json::json;

use super::{Call, Outcome, shapes};
use crate::github::{Permission, errors};
use crate::server::Reply;

/// `gh auth status` asks for this to read the token's scopes from the headers.
pub(super) fn root(call: &mut Call) -> Outcome {
    Ok(Reply::json(200, &shapes::root(&call.target.site)))
}

pub(super) fn viewer(call: &mut Call) -> Outcome {
    let user = call.state.user(call.signed_in()?).expect("a token belongs to an account");
    Ok(Reply::json(200, &shapes::profile(&call.target.site, user)))
}

/// Those in which the caller has a role, newest first.
pub(super) fn repositories(call: &mut Call) -> Outcome {
    let (user, state) = (call.signed_in()?, &*call.state);
    let own = state.repos.iter().rev().filter(|repo| repo.owner.id == user || repo.roles.contains_key(&user));
    Ok(Reply::json(
        200,
        &own.map(|repo| shapes::Shapes { state, site: &call.target.site, repo }.repository()).collect(),
    ))
}

pub(super) fn repository(call: &mut Call) -> Outcome {
    let mut body = call.shapes().repository();
    if call.viewer.is_some() {
        let role = call.repo().permission(call.viewer);
        body["permissions"] = json!({
            "admin": role >= Permission::Admin,
            "maintain": role >= Permission::Maintain,
            "push": role >= Permission::Write,
            "triage": role >= Permission::Triage,
            "pull": role >= Permission::Read,
        });
    }
    Ok(Reply::json(200, &body))
}

pub(super) fn permission(call: &mut Call) -> Outcome {
    let repo = call.repo();
    if repo.permission(Some(call.signed_in()?)) < Permission::Write {
        return Err(errors::error(403, "Must have push access to view collaborator permission."));
    }
    let login = &call.argument;
    let user = call.state.user_named(login).ok_or_else(|| errors::error(404, &format!("{login} is not a user")))?;
    let is_bot_without_role = user.bot_name().is_some() && !repo.roles.contains_key(&user.id);
    let role = if is_bot_without_role { Permission::None } else { repo.permission(Some(user.id)) };
    let (permission, role_name) = match role {
        Permission::None => ("none", ""),
        Permission::Read => ("read", "read"),
        Permission::Triage => ("read", "triage"),
        Permission::Write => ("write", "write"),
        Permission::Maintain => ("write", "maintain"),
        Permission::Admin => ("admin", "admin"),
    };
    let mut user = shapes::user(&call.target.site, user);
    user["role_name"] = role_name.into();
    Ok(Reply::json(200, &json!({ "permission": permission, "role_name": role_name, "user": user })))
}
