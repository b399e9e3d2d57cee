//! What REST and GraphQL have in common: who may ask, what it costs, and conditional requests.

use sha2::{Digest, Sha256};

use super::address::Target;
use super::dispatch::Caller;
use super::state::State;
use super::{Fault, Service, errors, graphql, limits, rest};
use crate::server::{Reply, Request};

/// Gives the reply, and what it cost of the primary limit.
pub(super) fn answer(state: &mut State, request: &Request, target: &Target, fault: Option<Fault>) -> (Reply, u32) {
    if request.header("user-agent").is_none_or(str::is_empty) {
        return (Reply::text(403, "Request forbidden by administrative rules. A User-Agent header is required."), 0);
    }
    if let Some(log) = rest::stored_log(state, request, &target.path) {
        return (log, 0);
    }
    let caller = Caller::of(request, target.service, state);
    if caller == Caller::BadCredentials {
        return (errors::status(401), 0);
    }
    let user = caller.user();
    let budget = *state.budgets.of(user, target.service);
    match fault {
        Some(Fault::RateLimit { reset } | Fault::GraphqlRateLimit { reset }) => {
            return (budget.spent_until(reset).refusal(), 0);
        }
        Some(Fault::SecondaryLimit { retry_after }) => {
            return (budget.add_headers(limits::secondary_refusal(retry_after)), 0);
        }
        _ if budget.is_spent() && !state.quotas_off => return (budget.refusal(), 0),
        _ => {}
    }

    let mut reply = match (target.service, user) {
        (Service::Graphql, None) => errors::error(401, "This endpoint requires you to be authenticated."),
        (Service::Graphql, Some(user)) => graphql::answer(state, request, &target.site, user),
        _ => rest::answer(state, request, target, user),
    };
    if request.head.method == "GET" && reply.status == 200 {
        let etag = etag(request, &reply.body);
        if fault != Some(Fault::HalfBody) && client_has(request, &etag) {
            reply = Reply { status: 304, headers: Vec::new(), body: Vec::new(), rest: None };
        }
        reply = reply.with("etag", format!("W/{etag}")).with("cache-control", "private, max-age=60, s-maxage=60");
    }

    let points = match target.service {
        Service::Graphql => graphql::points(request),
        _ => u32::from(reply.status != 304 || user.is_none()),
    };
    let budget = state.budgets.of(user, target.service);
    budget.bill(points);
    (budget.add_headers(reply).with("x-oauth-scopes", "read:org, repo"), points)
}

/// It covers the credentials, so a new token makes every stored ETag useless.
fn etag(request: &Request, body: &[u8]) -> String {
    let mut hash = Sha256::new();
    for value in ["accept", "authorization"].into_iter().filter_map(|name| request.header(name)) {
        hash.update(value);
        hash.update(":");
    }
    format!("\"{:x}\"", hash.chain_update(body).finalize())
}

fn client_has(request: &Request, etag: &str) -> bool {
    let offered = request.header("if-none-match").unwrap_or_default();
    offered.split(',').any(|candidate| candidate.trim().trim_start_matches("W/") == etag)
}
