//! Why a request did not get through: for the agent at once, and for the operator in `status`.

use std::{fmt, io};

use copilotd_core::HostPattern;
use hyper::StatusCode;
use hyper::ext::ReasonPhrase;
use serde::{Deserialize, Serialize};

use super::dial::ProxyTarget;
use super::forward::{ProxyResponse, full_body};

const MAX_ROUTE_LENGTH: usize = 120;

/// A request that the sandbox's policy refused, as stored in `refused.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProxyRefusal {
    pub host: String,
    /// The refused route on one of the model's hosts, as in `POST /agents/tasks`.
    pub route: Option<String>,
    /// The command with which the operator can allow the request.
    pub remedy: String,
}

/// Why the proxy answers a request itself, with an error.
#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    #[error("{0}, which only the operator can run")]
    Refused(ProxyRefusal),
    /// The agent is known to ask for this, and to do without it. So the operator is not told.
    #[error("the sandbox lets only the model's routes through here")]
    QuietlyRefused,
    #[error("the sandbox's proxy cannot read this request")]
    Malformed,
    #[error("the sandbox's proxy got no answer: {0}")]
    Unreachable(#[from] io::Error),
}

impl ProxyRefusal {
    pub fn of_host(target: &ProxyTarget) -> Self {
        let mut host = HostPattern::exact(&target.host, target.port);
        host.port = host.port.or(host.to_string().parse::<HostPattern>().is_err().then_some(target.port));
        let word = if target.host.contains(':') { format!("'{host}'") } else { host.to_string() };
        Self { host: host.to_string(), route: None, remedy: format!("copilotd sandbox allow {word}") }
    }

    pub fn of_route(target: &ProxyTarget, method: &str, path: &str) -> Self {
        // The operator may paste this into a shell.
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || " /-_.:%".contains(*c);
        let route: String = format!("{method} {path}").chars().filter(is_plain).take(MAX_ROUTE_LENGTH).collect();
        let remedy = format!("copilotd sandbox allow --model-route '{route}'");
        Self { route: Some(route), remedy, ..Self::of_host(target) }
    }
}

impl fmt::Display for ProxyRefusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let route = self.route.as_ref().map(|route| format!("{route} on ")).unwrap_or_default();
        write!(f, "the sandbox refused {route}{}; `{}` allows it", self.host, self.remedy)
    }
}

impl ProxyError {
    pub fn into_response(self) -> ProxyResponse {
        let mut response = ProxyResponse::new(full_body(format!("copilotd: {self}\n")));
        *response.status_mut() = match self {
            Self::Refused(_) | Self::QuietlyRefused => StatusCode::FORBIDDEN,
            Self::Malformed => StatusCode::BAD_REQUEST,
            Self::Unreachable(_) => StatusCode::BAD_GATEWAY,
        };
        // For a refused tunnel, most clients show only the status line.
        if let Ok(phrase) = ReasonPhrase::try_from(format!("copilotd: {self}")) {
            response.extensions_mut().insert(phrase);
        }
        response
    }
}
