//! Accounts, and the API's index.

use serde_json::{Value, json};

use super::{merged, url_fields};
use crate::github::address::Site;
use crate::github::state::User;

const USER_URLS: &str = "events=events{/privacy} followers following=following{/other_user} gists=gists{/gist_id}
    organizations=orgs received_events repos starred=starred{/owner}{/repo} subscriptions";

const ROOT_URLS: &str = "authorizations code_search=search/code commit_search=search/commits current_user=user
    current_user_authorizations_html=settings/connections/applications current_user_repositories=user/repos
    emails=user/emails emojis events feeds followers=user/followers following=user/following gists
    issue_search=search/issues issues keys=user/keys label_search=search/labels notifications organization=orgs/{org}
    organization_repositories=orgs/{org}/repos organization_teams=orgs/{org}/teams public_gists=gists/public rate_limit
    repository=repos/{owner}/{repo} repository_search=search/repositories starred=user/starred
    starred_gists=gists/starred user=users/{user} user_organizations=user/orgs user_repositories=users/{user}/repos
    user_search=search/users";

pub(crate) fn root(site: &Site) -> Value {
    url_fields(&site.api, ROOT_URLS)
}

pub(crate) fn user(site: &Site, user: &User) -> Value {
    let escaped: String = url::form_urlencoded::byte_serialize(user.login.as_bytes()).collect();
    let url = format!("{}/users/{escaped}", site.api);
    let fields = json!({
        "login": user.login,
        "id": user.id,
        "node_id": format!("U_{}", user.id),
        "type": if user.bot_name().is_some() { "Bot" } else { "User" },
        "site_admin": false,
        "url": url,
        "html_url": format!("{}/{escaped}", site.web),
        "avatar_url": format!("{}/avatars/u/{}", site.web, user.id),
        "gravatar_id": "",
    });
    merged(fields, url_fields(&url, USER_URLS))
}

pub(crate) fn profile(site: &Site, account: &User) -> Value {
    let fields = json!({
        "user_view_type": "public",
        "name": null,
        "bio": null,
        "blog": "",
        "company": null,
        "email": null,
        "hireable": null,
        "location": null,
        "followers": 0,
        "following": 0,
        "public_gists": 0,
        "public_repos": 0,
        "created_at": account.created.text(),
        "updated_at": account.created.text(),
    });
    merged(user(site, account), fields)
}
