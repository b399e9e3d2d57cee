//! Who is let in. Any page in the operator's browser can send requests to loopback, and so can other users' programs.

use hyper::StatusCode;
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::Refusal;

const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

#[derive(Default)]
pub struct Guard {
    pub token: String,
    /// The operator's own names for it.
    pub hosts: Vec<String>,
}

impl Guard {
    /// A stranger's domain can be pointed at loopback, and would then be the same origin as its own pages.
    pub(super) fn check_address(&self, head: &Parts) -> Result<(), Refusal> {
        let host = header(head, "host").unwrap_or_default();
        if !LOOPBACK.iter().any(|name| is_named(host, name)) && !self.is_listed(host) {
            return Err(forbidden(
                "That is not a name of this dashboard. If it is yours, add it to `dashboard.hosts`.",
            ));
        }
        let is_own = |origin: &str| {
            origin
                .split_once("://")
                .is_some_and(|(_, from)| from.eq_ignore_ascii_case(host) || self.is_proxy(from, host))
        };
        match head.headers.get("origin").is_none_or(|origin| origin.to_str().is_ok_and(is_own)) {
            true => Ok(()),
            false => Err(forbidden("A page of another origin may not use this dashboard.")),
        }
    }

    pub(super) fn check_token(&self, head: &Parts) -> Result<(), Refusal> {
        let (name, cookies) = (self.cookie_name(), head.headers.get_all("cookie").iter());
        let cookies = cookies.filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(';'));
        let own = cookies.filter_map(|cookie| cookie.trim().strip_prefix(&name)?.strip_prefix('='));
        bearer(head).into_iter().chain(own).any(|token| self.accepts(token)).then_some(()).ok_or_else(unauthorised)
    }

    /// A browser adds the cookie by itself, so with that it must also say where the order comes from.
    pub(super) fn check_order(&self, head: &Parts) -> Result<(), Refusal> {
        self.check_token(head)?;
        match head.headers.contains_key("origin") || bearer(head).is_some_and(|token| self.accepts(token)) {
            true => Ok(()),
            false => Err(forbidden("An order needs an Origin header, or the token as `Authorization: Bearer`.")),
        }
    }

    pub(super) fn cookie_for(&self, token: &str) -> Result<String, Refusal> {
        let cookie = || format!("{}={token}; Path=/; HttpOnly; SameSite=Lax", self.cookie_name());
        self.accepts(token).then(cookie).ok_or_else(unauthorised)
    }

    /// All ports of a host share their cookies, and there may be a daemon on several.
    fn cookie_name(&self) -> String {
        format!("copilotd-{}", hex::encode(&Sha256::digest(&self.token)[..4]))
    }

    fn accepts(&self, token: &str) -> bool {
        !self.token.is_empty() && bool::from(token.as_bytes().ct_eq(self.token.as_bytes()))
    }

    fn is_listed(&self, authority: &str) -> bool {
        self.hosts.iter().any(|name| is_named(authority, name) || name.eq_ignore_ascii_case(authority))
    }

    /// One that puts the loopback address in place of its own name. Another port of that name is another origin.
    fn is_proxy(&self, origin: &str, host: &str) -> bool {
        self.hosts.iter().any(|listed| listed.eq_ignore_ascii_case(origin)) && !self.is_listed(host)
    }
}

pub(super) fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name)?.to_str().ok()
}

/// With any port, since a tunnel may have another.
fn is_named(authority: &str, name: &str) -> bool {
    !authority.contains('@') && authority.parse::<Authority>().is_ok_and(|it| it.host().eq_ignore_ascii_case(name))
}

fn bearer(head: &Parts) -> Option<&str> {
    header(head, "authorization")?.strip_prefix("Bearer ")
}

fn forbidden(why: &str) -> Refusal {
    (StatusCode::FORBIDDEN, why.into())
}

fn unauthorised() -> Refusal {
    (
        StatusCode::UNAUTHORIZED,
        "This needs the dashboard's token. Run `copilotd dashboard`, which opens it with that.".into(),
    )
}
