//! Who is let in. Any page in the operator's browser can send requests to loopback, and so can other users' programs.
//!
//! There is no cookie, since a browser sends that to every port of a host. A browser trades a one-time code for a key,
//! which it keeps in its storage for this origin. Both are signed with the token, so a new token ends them.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use copilotd_core::Timestamp;
use hmac::{Hmac, Mac};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use crate::HttpError;

const LOOPBACK: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];
const CODE_LIFE: Duration = Duration::from_secs(10 * 60);

/// The token and the host names that the dashboard accepts.
#[derive(Default)]
pub struct AccessGuard {
    pub token: String,
    /// `dashboard.hosts`: the names that are accepted beside loopback's.
    pub hosts: Vec<String>,
    /// A key holds for one port, since a program that has taken the old port can read the keys that were stored for it.
    pub port: u16,
}

/// The codes that have been traded, with the times when they were made.
pub(super) struct UsedCodes {
    /// An earlier code may have been traded before a restart.
    known_since: Timestamp,
    codes: BTreeMap<String, Timestamp>,
}

impl UsedCodes {
    pub fn since(known_since: Timestamp) -> UsedCodes {
        UsedCodes { known_since, codes: BTreeMap::new() }
    }
}

/// A code that lets one browser in.
pub fn login_code(token: &str, now: Timestamp) -> String {
    sign(token, &format!("code.{}.{}", now.0, uuid::Uuid::new_v4().simple()))
}

fn sign(token: &str, text: &str) -> String {
    let mac = Hmac::<Sha256>::new_from_slice(token.as_bytes()).expect("HMAC takes a key of any length");
    format!("{text}.{}", hex::encode(&mac.chain_update(text).finalize().into_bytes()[..16]))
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
        let given = header(headers, "authorization").and_then(|it| it.strip_prefix("Bearer ")).unwrap_or_default();
        let is_accepted =
            self.is_same(given, &self.token) || self.signed_text(given, &format!("browser.{}.", self.port)).is_some();
        is_accepted.then_some(()).ok_or_else(|| unauthorised("This needs the dashboard's token."))
    }

    /// Returns the browser's key.
    pub(super) fn redeem(&self, code: &str, used: &mut UsedCodes, now: Timestamp) -> Result<String, HttpError> {
        let earliest = used.known_since.max(now - CODE_LIFE);
        used.codes.retain(|_, made_at| *made_at >= earliest);
        let made_at = self.signed_text(code, "code.").and_then(|text| text.split('.').next()?.parse().ok());
        match made_at.map(Timestamp).filter(|made_at| (earliest..=now).contains(made_at)) {
            Some(made_at) if used.codes.insert(code.into(), made_at).is_none() => {
                Ok(sign(&self.token, &format!("browser.{}.{}", self.port, uuid::Uuid::new_v4().simple())))
            }
            _ => Err(unauthorised("That link has been used, or is too old.")),
        }
    }

    /// What follows `kind` in a text that [`sign`] has made.
    fn signed_text<'a>(&self, signed: &'a str, kind: &str) -> Option<&'a str> {
        let (text, _) = signed.rsplit_once('.')?;
        text.strip_prefix(kind).filter(|_| self.is_same(signed, &sign(&self.token, text)))
    }

    fn is_same(&self, given: &str, expected: &str) -> bool {
        !self.token.is_empty() && bool::from(given.as_bytes().ct_eq(expected.as_bytes()))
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

fn forbidden(why: &str) -> HttpError {
    HttpError(StatusCode::FORBIDDEN, why.into())
}

fn unauthorised(why: &str) -> HttpError {
    HttpError(StatusCode::UNAUTHORIZED, format!("{why} Run `copilotd dashboard` for a new link."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_works_once_for_ten_minutes_and_not_after_a_restart() {
        let (guard, start) = (AccessGuard { token: "made-up".into(), ..AccessGuard::default() }, Timestamp(1_000_000));
        let mut used = UsedCodes::since(start);
        let mut works = |code: &str, now| guard.redeem(code, &mut used, now).is_ok();
        let (code, moment) = (login_code("made-up", start), Duration::from_millis(1));
        assert_eq!([works(&code, start), works(&code, start + CODE_LIFE)], [true, false]);
        assert!(!works(&login_code("made-up", start - moment), start) && !works(&login_code("other", start), start));
        assert!(!works(&login_code("made-up", start), start + CODE_LIFE + moment));
    }
}
