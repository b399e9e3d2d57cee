//! An agent that is a command of the operator's own.

use std::io;

use async_trait::async_trait;
use copilotd_core::{Agent, Launch, SandboxPolicy};

use crate::access::variable;
use crate::providers::{ANTHROPIC_ROUTES, ANTHROPIC_URL, OPENAI_ROUTES, OPENAI_URL};
use crate::{Access, Endpoint, Harness, Invocation, Site};

/// The variables of a key and of its API's address, that address if it is not set, and the API's routes.
const KNOWN_KEYS: [(&str, &str, &str, &str); 2] = [
    ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ANTHROPIC_URL, ANTHROPIC_ROUTES),
    ("OPENAI_API_KEY", "OPENAI_BASE_URL", OPENAI_URL, OPENAI_ROUTES),
];

pub struct Command;

#[async_trait]
impl Harness for Command {
    async fn invoke(&self, launch: &Launch, site: &Site) -> io::Result<Invocation> {
        let args = if let Agent::Command { args, .. } = &launch.agent { args.clone() } else { Vec::new() };
        let access = if site.home.is_some() { command_access(&launch.sandbox)? } else { Access::default() };
        Ok(Invocation { args, access, ..Invocation::default() })
    }
}

/// Placeholders for those keys in `policy.env` whose API is known.
pub fn command_access(policy: &SandboxPolicy) -> io::Result<Access> {
    let mut access = Access::default();
    for (name, url_name, usual_url, routes) in KNOWN_KEYS {
        if policy.env.iter().any(|listed| listed == name)
            && let Some(key) = access.replace(name, "sk-", variable(name))
        {
            access.pass(url_name);
            access.endpoints.push(Endpoint::below(&variable(url_name).unwrap_or(usual_url.into()), routes, &[key])?);
        }
    }
    Ok(access)
}
