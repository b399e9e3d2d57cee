//! The way of every request: address, credentials, hooks, log, faults, then its service.

use std::thread::sleep;
use std::time::SystemTime;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::address::Target;
use super::state::{State, UserId};
use super::{Fault, GitHub, LoggedRequest, Service, api, errors, graphql, smart_http};
use crate::lock;
use crate::server::{Reply, Request};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Caller {
    Anonymous,
    BadCredentials,
    User(UserId),
}

impl Caller {
    pub fn of(request: &Request, service: Service, state: &State) -> Self {
        let Some(header) = request.header("authorization") else { return Self::Anonymous };
        let user = token_in(header, service).and_then(|token| state.user_with_token(&token));
        user.map_or(Self::BadCredentials, |user| Self::User(user.id))
    }

    pub fn user(self) -> Option<UserId> {
        match self {
            Self::User(id) => Some(id),
            _ => None,
        }
    }
}

fn token_in(header: &str, service: Service) -> Option<String> {
    let (scheme, value) = header.split_once(' ')?;
    match (scheme.to_ascii_lowercase().as_str(), service) {
        ("basic", Service::Git) => {
            let pair = String::from_utf8(STANDARD.decode(value).ok()?).ok()?;
            Some(pair.split_once(':')?.1.to_owned())
        }
        ("token" | "bearer", Service::Rest | Service::Graphql) => Some(value.to_owned()),
        _ => None,
    }
}

pub(super) fn answer(github: &GitHub, request: &Request) -> Option<Reply> {
    let shared = &github.shared;
    let mut entry = LoggedRequest {
        service: Service::Refused,
        method: request.head.method.to_string(),
        path: request.head.uri.to_string(),
        operation: None,
        status: None,
        billed: false,
        points: 0,
        login: None,
        time: SystemTime::now(),
    };
    let Some(target) = Target::of(request, shared.address) else {
        lock(&shared.log).push(LoggedRequest { status: Some(403), ..entry });
        return Some(Reply::text(403, "the GitHub stand-in forwards nothing"));
    };
    entry.service = target.service;
    entry.path = format!("{}{}", target.path, target.query_suffix());
    entry.operation = (target.service == Service::Graphql).then(|| graphql::operation_name(request)).flatten();
    entry.login = login_of(request, target.service, &github.state());

    for hook in shared.faults.take_hooks(&entry) {
        hook(github);
    }
    let mut position = 0;
    let fault = shared.faults.suffer(&entry, || {
        let mut log = lock(&shared.log);
        position = log.len();
        log.push(entry.clone());
    });
    let one_way = *lock(&shared.latency) / 2;
    sleep(one_way);
    // A write that its client gave up on would otherwise land at a moment that no test can predict.
    if fault == Some(Fault::Hang) && !request.client_is_waiting() {
        return None;
    }

    let (mut reply, points) = match (target.service, fault) {
        (Service::Git, Some(Fault::Status(status))) => (smart_http::refusal(status), 0),
        (Service::Git, _) => (smart_http::answer(github, request, &target), 0),
        (_, Some(Fault::Status(status))) => (errors::status(status), 0),
        _ if let Some(reply) = app_reply(github, request, &target) => (reply, 0),
        _ => api::answer(&mut github.state(), request, &target, fault),
    };
    if fault == Some(Fault::HalfBody) {
        reply.body.truncate(reply.body.len() / 2);
    }
    let reply = (fault != Some(Fault::LostResponse)).then_some(reply);
    if let Some(logged) = lock(&shared.log).get_mut(position) {
        (logged.status, logged.billed, logged.points) = (reply.as_ref().map(|reply| reply.status), points > 0, points);
    }
    sleep(one_way);
    reply
}

fn app_reply(github: &GitHub, request: &Request, target: &Target) -> Option<Reply> {
    super::app::answer(&mut github.state(), request, target)
}

fn login_of(request: &Request, service: Service, state: &State) -> Option<String> {
    Some(state.user(Caller::of(request, service, state).user()?)?.login.clone())
}
