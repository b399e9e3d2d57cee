//! The REST routes, and how a request finds one.

mod accounts;
mod call;
mod checks;
mod issues;
mod paging;
mod pulls;
mod reactions;
mod shapes;

use self::call::Call;
pub(super) use self::checks::stored_log;
pub(super) use self::shapes::Shapes;
use super::address::Target;
use super::errors;
use super::state::{State, UserId};
use crate::server::{Reply, Request};

const REPO: &str = "/repos/{owner}/{repo}";

/// Both sides are sent to the client; the split is for `?`.
type Outcome = Result<Reply, Reply>;

struct Route {
    method: &'static str,
    /// Spelled as in GitHub's OpenAPI description.
    path: &'static str,
    parameters: &'static [&'static str],
    handler: fn(&mut Call) -> Outcome,
}

const fn get(path: &'static str, parameters: &'static [&'static str], handler: fn(&mut Call) -> Outcome) -> Route {
    Route { method: "GET", path, parameters, handler }
}

const fn change(method: &'static str, path: &'static str, handler: fn(&mut Call) -> Outcome) -> Route {
    Route { method, path, parameters: &[], handler }
}

const PAGED: &[&str] = &["page"];

const ROUTES: &[Route] = &[
    get("/", &[], accounts::root),
    get("/user", &[], accounts::viewer),
    get("/user/repos", &["sort"], accounts::repositories),
    get("/orgs/{org}/issues", &["filter", "state", "sort", "direction", "page"], issues::of_organisation),
    get("/repos/{owner}/{repo}", &[], accounts::repository),
    get("/repos/{owner}/{repo}/collaborators/{username}/permission", &[], accounts::permission),
    get("/repos/{owner}/{repo}/issues", &["state", "sort", "direction", "creator", "page", "after"], issues::list),
    change("POST", "/repos/{owner}/{repo}/issues", issues::create),
    change("POST", "/repos/{owner}/{repo}/issues/{issue_number}/labels", issues::add_labels),
    change("POST", "/repos/{owner}/{repo}/issues/{issue_number}/assignees", issues::add_assignees),
    change("POST", "/repos/{owner}/{repo}/issues/{issue_number}/dependencies/blocked_by", issues::add_blocker),
    get("/repos/{owner}/{repo}/issues/{issue_number}", &[], issues::one),
    change("PATCH", "/repos/{owner}/{repo}/issues/{issue_number}", issues::close),
    get("/repos/{owner}/{repo}/issues/{issue_number}/comments", PAGED, issues::comments),
    change("POST", "/repos/{owner}/{repo}/issues/{issue_number}/comments", issues::create_comment),
    change("PATCH", "/repos/{owner}/{repo}/issues/comments/{comment_id}", issues::edit_comment),
    change("DELETE", "/repos/{owner}/{repo}/issues/comments/{comment_id}", issues::delete_comment),
    get("/repos/{owner}/{repo}/issues/{issue_number}/dependencies/blocked_by", PAGED, issues::blockers),
    get("/repos/{owner}/{repo}/commits/{ref}/check-runs", PAGED, checks::runs),
    get("/repos/{owner}/{repo}/commits/{ref}/status", PAGED, checks::statuses),
    get("/repos/{owner}/{repo}/check-runs/{check_run_id}/annotations", PAGED, checks::annotations),
    get("/repos/{owner}/{repo}/actions/runs", &["head_sha", "event", "page"], checks::workflow_runs),
    get("/repos/{owner}/{repo}/actions/runs/{run_id}/jobs", PAGED, checks::jobs),
    get("/repos/{owner}/{repo}/actions/jobs/{job_id}/logs", &[], checks::log),
    get("/repos/{owner}/{repo}/pulls", &["state", "sort", "direction", "head", "page"], pulls::list),
    change("POST", "/repos/{owner}/{repo}/pulls", pulls::create),
    get("/repos/{owner}/{repo}/pulls/{pull_number}", &[], pulls::one),
    change("PATCH", "/repos/{owner}/{repo}/pulls/{pull_number}", pulls::edit),
    change("POST", "/repos/{owner}/{repo}/pulls/{pull_number}/requested_reviewers", pulls::request_reviews),
    change("PUT", "/repos/{owner}/{repo}/pulls/{pull_number}/merge", pulls::merge),
    get("/repos/{owner}/{repo}/pulls/{pull_number}/reviews", PAGED, pulls::reviews),
    get("/repos/{owner}/{repo}/pulls/{pull_number}/comments", PAGED, pulls::comments),
    change("POST", "/repos/{owner}/{repo}/pulls/{pull_number}/comments/{comment_id}/replies", pulls::reply),
    get("/repos/{owner}/{repo}/issues/comments/{comment_id}/reactions", &["content", "page"], reactions::list),
    get("/repos/{owner}/{repo}/pulls/comments/{comment_id}/reactions", &["content", "page"], reactions::list),
    change("POST", "/repos/{owner}/{repo}/issues/{issue_number}/reactions", reactions::add),
    change("POST", "/repos/{owner}/{repo}/issues/comments/{comment_id}/reactions", reactions::add),
    change("POST", "/repos/{owner}/{repo}/pulls/comments/{comment_id}/reactions", reactions::add),
    change("DELETE", "/repos/{owner}/{repo}/issues/{issue_number}/reactions/{reaction_id}", reactions::remove),
    change("DELETE", "/repos/{owner}/{repo}/issues/comments/{comment_id}/reactions/{reaction_id}", reactions::remove),
    change("DELETE", "/repos/{owner}/{repo}/pulls/comments/{comment_id}/reactions/{reaction_id}", reactions::remove),
];

/// The method and OpenAPI path of every REST route that the stand-in serves.
///
/// Any other route answers 501, and so does a query parameter that the stand-in would otherwise silently ignore.
pub fn rest_routes() -> Vec<(&'static str, &'static str)> {
    ROUTES.iter().map(|route| (route.method, route.path)).collect()
}

pub(super) fn answer(state: &mut State, request: &Request, target: &Target, viewer: Option<UserId>) -> Reply {
    route(state, request, target, viewer).unwrap_or_else(|refusal| refusal)
}

fn route(state: &mut State, request: &Request, target: &Target, viewer: Option<UserId>) -> Outcome {
    let (repo, tail) = find_repo(state, request, target, viewer)?;
    let path = if repo.is_some() { format!("{REPO}{tail}") } else { tail.clone() };
    let missing = |what: &str| errors::error(501, &format!("The stand-in does not implement {what}"));
    let (route, argument) = ROUTES
        .iter()
        .filter(|route| request.head.method == route.method)
        .find_map(|route| Some((route, argument_for(route.path, &path)?)))
        .ok_or_else(|| missing(&format!("{} {path}", request.head.method)))?;
    let is_known = |name: &str| name == "per_page" || route.parameters.contains(&name);
    if let Some((name, _)) = target.parameters().find(|(name, _)| !is_known(name)) {
        return Err(missing(&format!("the parameter {name}")));
    }
    (route.handler)(&mut Call { state, request, target, viewer, repo, tail, argument })
}

/// Gives the repository that the path names, if it names one, and the rest of the path.
fn find_repo(
    state: &State,
    request: &Request,
    target: &Target,
    viewer: Option<UserId>,
) -> Result<(Option<usize>, String), Reply> {
    let segments: Vec<_> = target.path.split('/').skip(1).collect();
    let (index, name, rest) = match segments.as_slice() {
        ["repos", owner, name, rest @ ..] => {
            let name = format!("{owner}/{name}");
            (state.find_repo(&name), Some(name), rest)
        }
        ["repositories", id, rest @ ..] => (state.repos.iter().position(|repo| repo.id.to_string() == *id), None, rest),
        _ => return Ok((None, target.path.clone())),
    };
    let index = index.filter(|index| state.repos[*index].is_visible_to(viewer)).ok_or_else(|| errors::status(404))?;
    let repo = &state.repos[index];
    let tail: String = rest.iter().flat_map(|segment| ["/", segment]).collect();
    if name.is_some_and(|name| !repo.is_named(&name)) {
        let url = format!("{}/repositories/{}{tail}{}", target.site.api, repo.id, target.query_suffix());
        return Err(errors::moved(request, &url));
    }
    Ok((Some(index), tail))
}

/// If the path fits the template, gives what stands at the last placeholder, or an empty string if there is none.
fn argument_for(template: &str, path: &str) -> Option<String> {
    if template.split('/').count() != path.split('/').count() {
        return None;
    }
    let mut argument = "";
    for (expected, actual) in template.split('/').zip(path.split('/')).filter(|(expected, actual)| expected != actual) {
        argument = expected.starts_with('{').then_some(actual)?;
    }
    // A bot's login has brackets, which some clients escape.
    Some(url::form_urlencoded::parse(argument.as_bytes()).map(|(decoded, _)| decoded).collect())
}
