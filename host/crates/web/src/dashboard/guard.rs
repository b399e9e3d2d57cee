//! Who is let in. Any page in the operator's browser can send requests to loopback, and so can other users' programs.

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::HttpError;

const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

/// The token and the host names that the dashboard accepts.
#[derive(Default)]
pub struct AccessGuard {
    pub token: String,
    /// `dashboard.hosts`: the names that are accepted beside loopback's.
    pub hosts: Vec<String>,
}

impl AccessGuard {
    /// A stranger's domain can be pointed at loopback, and would then be the same origin as its own pages.
    pub(super) fn check_host_and_origin(&self, headers: &HeaderMap) -> Result<(), HttpError> {
        let host = header(headers, "host").unwrap_or_default();
        if !LOOPBACK.iter().any(|name| is_named(host, name)) && !self.is_listed(host) {
            let why = "That is not a name of this dashboard. If it is yours, add it to `dashboard.hosts`.";
            return Err(forbidden(why));
        }
        let is_own = |origin: &str| {
            let Some((_, from)) = origin.split_once("://") else { return false };
            from.eq_ignore_ascii_case(host) || self.is_proxy(from, host)
        };
        match headers.get("origin").is_none_or(|origin| origin.to_str().is_ok_and(is_own)) {
            true => Ok(()),
            false => Err(forbidden("A page of another origin may not use this dashboard.")),
        }
    }

    pub(super) fn check_token(&self, headers: &HeaderMap) -> Result<(), HttpError> {
        let (name, cookies) = (self.cookie_name(), headers.get_all("cookie").iter());
        let cookies = cookies.filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(';'));
        let own = cookies.filter_map(|cookie| cookie.trim().strip_prefix(&name)?.strip_prefix('='));
        bearer(headers).into_iter().chain(own).any(|token| self.accepts(token)).then_some(()).ok_or_else(unauthorised)
    }

    /// A browser adds the cookie by itself, so a POST with only the cookie must also name its origin.
    pub(super) fn check_post(&self, headers: &HeaderMap) -> Result<(), HttpError> {
        self.check_token(headers)?;
        match headers.contains_key("origin") || bearer(headers).is_some_and(|token| self.accepts(token)) {
            true => Ok(()),
            false => Err(forbidden("An order needs an Origin header, or the token as `Authorization: Bearer`.")),
        }
    }

    pub(super) fn cookie_for(&self, token: &str) -> Result<String, HttpError> {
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

    /// Whether `origin` is a listed proxy that has put the loopback address in `host`. Another port of that name is
    /// another origin.
    fn is_proxy(&self, origin: &str, host: &str) -> bool {
        self.hosts.iter().any(|listed| listed.eq_ignore_ascii_case(origin)) && !self.is_listed(host)
    }
}

pub(super) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// Any port matches, since a tunnel may have another.
fn is_named(authority: &str, name: &str) -> bool {
    !authority.contains('@') && authority.parse::<Authority>().is_ok_and(|it| it.host().eq_ignore_ascii_case(name))
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    header(headers, "authorization")?.strip_prefix("Bearer ")
}

fn forbidden(why: &str) -> HttpError {
    HttpError(StatusCode::FORBIDDEN, why.into())
}

fn unauthorised() -> HttpError {
    let why = "This needs the dashboard's token. Run `copilotd dashboard`, which opens it with that.";
    HttpError(StatusCode::UNAUTHORIZED, why.into())
}
