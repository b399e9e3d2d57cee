//! The record of every request.

use std::time::SystemTime;

use super::GitHub;
use crate::lock;

/// What a request was for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// The REST API.
    Rest,
    /// The GraphQL API.
    Graphql,
    /// Git over HTTP.
    Git,
    /// A tunnel, or another host.
    Refused,
}

/// A request that reached the stand-in.
#[derive(Clone, Debug)]
pub struct LoggedRequest {
    /// What it was for.
    pub service: Service,
    /// Such as `GET`.
    pub method: String,
    /// The path and query, without `/api/v3` or `/api`. For a refused request, its whole target.
    pub path: String,
    /// The name of the GraphQL operation.
    pub operation: Option<String>,
    /// `None` while it hangs, and for good if it got no answer.
    pub status: Option<u16>,
    /// Whether it counted against the primary rate limit.
    pub billed: bool,
    /// How much of the limit it used: 1 for a billed REST request, and its cost for a GraphQL one.
    pub points: u32,
    /// Whose token it carried, if that was a valid one.
    pub login: Option<String>,
    /// When it arrived.
    pub time: SystemTime,
}

impl LoggedRequest {
    /// Whether each word of `text` occurs in the method, path, query or operation, in any letter case.
    pub fn contains(&self, text: &str) -> bool {
        let line = format!("{} {} {}", self.method, self.path, self.operation.as_deref().unwrap_or_default());
        let line = line.to_lowercase();
        text.to_lowercase().split_whitespace().all(|word| line.contains(word))
    }
}

impl GitHub {
    /// Every request so far, in order of arrival.
    pub fn requests(&self) -> Vec<LoggedRequest> {
        lock(&self.shared.log).clone()
    }

    /// The method and target of each request for a tunnel or another host.
    pub fn refused(&self) -> Vec<String> {
        let log = lock(&self.shared.log);
        let refused = log.iter().filter(|request| request.service == Service::Refused);
        refused.map(|request| format!("{} {}", request.method, request.path)).collect()
    }
}
