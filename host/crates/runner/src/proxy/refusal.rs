//! Why a request did not get through: for the agent at once, and for the operator in `status`.

use std::{fmt, io};

use copilotd_core::HostPattern;
use hyper::StatusCode;
use hyper::ext::ReasonPhrase;
use serde::{Deserialize, Serialize};

use super::dial::Target;
use super::forward::{Answer, whole};

const LONGEST_PATH: usize = 120;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Refusal {
    pub host: String,
    /// On one of the model's hosts, as in `POST /agents/tasks`.
    pub route: Option<String>,
    /// The command that allows it.
    pub remedy: String,
}

pub enum Denial {
    Refused(Refusal),
    /// The agent is known to ask for this, and to do without it. So the operator is not told.
    Needless,
    Malformed,
    Unreachable(io::Error),
}

impl Refusal {
    pub(super) fn of_host(target: &Target) -> Refusal {
        let mut host = HostPattern::exact(&target.host, target.port);
        host.port = host.port.or(host.to_string().parse::<HostPattern>().is_err().then_some(target.port));
        let word = if target.host.contains(':') { format!("'{host}'") } else { host.to_string() };
        Refusal { host: host.to_string(), route: None, remedy: format!("copilotd sandbox allow {word}") }
    }

    pub(super) fn of_route(target: &Target, method: &str, path: &str) -> Refusal {
        // The operator may paste this into a shell.
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || " /-_.:%".contains(*c);
        let route: String = format!("{method} {path}").chars().filter(is_plain).take(LONGEST_PATH).collect();
        let remedy = format!("copilotd sandbox allow --model-route '{route}'");
        Refusal { route: Some(route), remedy, ..Refusal::of_host(target) }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let route = self.route.as_ref().map(|route| format!("{route} on ")).unwrap_or_default();
        write!(f, "the sandbox refused {route}{}; `{}` allows it", self.host, self.remedy)
    }
}

impl From<io::Error> for Denial {
    fn from(error: io::Error) -> Denial {
        Denial::Unreachable(error)
    }
}

impl Denial {
    pub fn answer(self) -> Answer {
        let (status, why) = match self {
            Denial::Refused(refusal) => (StatusCode::FORBIDDEN, format!("{refusal}, which only the operator can run")),
            Denial::Needless => (StatusCode::FORBIDDEN, "the sandbox lets only the model's routes through here".into()),
            Denial::Malformed => (StatusCode::BAD_REQUEST, "the sandbox's proxy cannot read this request".into()),
            Denial::Unreachable(error) => {
                (StatusCode::BAD_GATEWAY, format!("the sandbox's proxy got no answer: {error}"))
            }
        };
        let mut answer = Answer::new(whole(format!("copilotd: {why}\n")));
        *answer.status_mut() = status;
        // Of a refused tunnel, most clients show only this line.
        if let Ok(phrase) = ReasonPhrase::try_from(format!("copilotd: {why}")) {
            answer.extensions_mut().insert(phrase);
        }
        answer
    }
}
