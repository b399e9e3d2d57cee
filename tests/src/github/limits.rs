//! Rate limits: the hourly budgets, and the answers that say a limit was reached.

use std::collections::HashMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::json;

use super::state::UserId;
use super::{Service, errors};
use crate::server::Reply;

const WINDOW: Duration = Duration::from_secs(3600);

/// One budget per account and API. Anonymous callers share one.
#[derive(Default)]
pub(super) struct Budgets(HashMap<(Option<UserId>, bool), Budget>);

#[derive(Clone, Copy)]
pub(super) struct Budget {
    graphql: bool,
    limit: u32,
    used: u32,
    reset: SystemTime,
}

impl Budgets {
    pub fn of(&mut self, user: Option<UserId>, service: Service) -> &mut Budget {
        let (graphql, now) = (service == Service::Graphql, SystemTime::now());
        let limit = if user.is_some() { 5000 } else { 60 };
        let fresh = Budget { graphql, limit, used: 0, reset: whole_second(now + WINDOW) };
        let budget = self.0.entry((user, graphql)).or_insert(fresh);
        if budget.reset <= now {
            *budget = fresh;
        }
        budget
    }
}

impl Budget {
    pub fn is_spent(self) -> bool {
        self.used >= self.limit
    }

    pub fn bill(&mut self, points: u32) {
        self.used = self.used.saturating_add(points);
    }

    pub fn leave(&mut self, remaining: u32) {
        self.used = self.limit.saturating_sub(remaining);
    }

    pub fn spent_until(self, reset: SystemTime) -> Self {
        Self { used: self.limit, reset: whole_second(reset), ..self }
    }

    pub fn add_headers(self, reply: Reply) -> Reply {
        reply
            .with("x-ratelimit-limit", self.limit)
            .with("x-ratelimit-remaining", self.limit.saturating_sub(self.used))
            .with("x-ratelimit-used", self.used)
            .with("x-ratelimit-reset", since_epoch(self.reset).as_secs())
            .with("x-ratelimit-resource", if self.graphql { "graphql" } else { "core" })
    }

    pub fn refusal(self) -> Reply {
        let message = "API rate limit exceeded.";
        self.add_headers(if self.graphql {
            Reply::json(200, &json!({ "errors": [{ "type": "RATE_LIMITED", "message": message }] }))
        } else {
            errors::error(403, message)
        })
    }
}

pub(super) fn secondary_refusal(retry_after: Option<u64>) -> Reply {
    let message = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.";
    let reply = errors::error(403, message);
    match retry_after {
        Some(seconds) => reply.with("retry-after", seconds),
        None => reply,
    }
}

/// Rounds up, so that a client which waits for the time in the header is never early.
pub(super) fn whole_second(time: SystemTime) -> SystemTime {
    let exact = since_epoch(time);
    UNIX_EPOCH + Duration::from_secs(exact.as_secs() + u64::from(exact.subsec_nanos() > 0))
}

fn since_epoch(time: SystemTime) -> Duration {
    time.duration_since(UNIX_EPOCH).unwrap_or_default()
}
