//! Routes for check runs, statuses and logs.

use serde_json::{Value, json};

use super::{Call, Outcome, paging};
use crate::github::state::{Check, State};
use crate::github::{CheckKind, CheckResult, errors};
use crate::server::{Reply, Request};

/// On GitHub, logs are on another host.
const STORAGE: &str = "/storage/";

/// With the earlier attempts, as after a workflow was triggered again.
pub(super) fn runs(call: &mut Call) -> Outcome {
    let is_wanted = |check: &&Check| check.kind == CheckKind::Job && check.commit == call.argument;
    let rows: Vec<_> = call.repo().checks.iter().filter(is_wanted).collect();
    let page = paging::by_offset(call, &rows, |check| call.shapes().check_run(check));
    Ok(around(page, "check_runs", json!({ "total_count": rows.len() })))
}

pub(super) fn statuses(call: &mut Call) -> Outcome {
    let mut rows = call.repo().latest_checks(&call.argument);
    rows.retain(|check| check.kind == CheckKind::Status);
    let state = CheckResult::of_all(&rows).unwrap_or(CheckResult::Pending);
    let page = paging::by_offset(call, &rows, |check| call.shapes().status(check));
    Ok(around(page, "statuses", call.shapes().combined_status(&call.argument, state, rows.len())))
}

pub(super) fn annotations(call: &mut Call) -> Outcome {
    let job = call.repo().checks.iter().find(|check| check.id.to_string() == call.argument);
    let rows: Vec<_> = job.ok_or_else(|| errors::status(404))?.result.annotation().into_iter().collect();
    Ok(paging::by_offset(call, &rows, |message| call.shapes().annotation(message)))
}

pub(super) fn workflow_runs(call: &mut Call) -> Outcome {
    let has = |name, value: &str| call.target.parameter(name).is_none_or(|wanted| wanted == value);
    let all = call.repo().workflow_runs.iter().rev();
    let rows: Vec<_> = all.filter(|run| has("head_sha", &run.commit) && has("event", run.event())).collect();
    let page = paging::by_offset(call, &rows, |run| call.shapes().workflow_run(run));
    Ok(around(page, "workflow_runs", json!({ "total_count": rows.len() })))
}

pub(super) fn jobs(call: &mut Call) -> Outcome {
    let rows: Vec<_> = call.repo().checks.iter().filter(|check| check.suite.to_string() == call.argument).collect();
    let page = paging::by_offset(call, &rows, |check| call.shapes().job(check));
    Ok(around(page, "jobs", json!({ "total_count": rows.len() })))
}

pub(super) fn log(call: &mut Call) -> Outcome {
    let is_it = |check: &&Check| check.kind == CheckKind::Job && check.id.to_string() == call.argument;
    let job = call.repo().checks.iter().find(is_it).ok_or_else(|| errors::status(404))?;
    Ok(Reply::text(302, "").with("location", format!("{}{STORAGE}{}", call.target.site.api, job.id)))
}

/// `None` for any other path. A token must not follow the redirect.
pub(in crate::github) fn stored_log(state: &State, request: &Request, path: &str) -> Option<Reply> {
    let id = path.strip_prefix(STORAGE)?;
    let job = state.repos.iter().flat_map(|repo| &repo.checks).find(|check| check.id.to_string() == id)?;
    let timed =
        job.output.lines().map(|line| format!("{}.1234567Z {line}\n", job.created.text().trim_end_matches('Z')));
    Some(match request.header("authorization") {
        Some(_) => Reply::text(400, "the storage was sent a token"),
        None => Reply::text(200, &timed.collect::<String>()),
    })
}

fn around(mut page: Reply, name: &str, mut object: Value) -> Reply {
    object[name] = serde_json::from_slice(&page.body).expect("a page is JSON");
    page.body = object.to_string().into();
    page
}
