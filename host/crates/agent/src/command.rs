//! An agent that is a command of the operator's own.

use std::io;

use async_trait::async_trait;
use copilotd_core::{Launch, SandboxPolicy};

use crate::access::variable;
use crate::providers::{ANTHROPIC_ROUTES, ANTHROPIC_URL, OPENAI_ROUTES, OPENAI_URL};
use crate::{AgentAccess, AgentHarness, AgentInvocation, ModelEndpoint, RunContext};

/// For each known API: the key's variable, the URL's variable, the default URL, and the routes.
const KNOWN_KEYS: [(&str, &str, &str, &str); 2] = [
    ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", ANTHROPIC_URL, ANTHROPIC_ROUTES),
    ("OPENAI_API_KEY", "OPENAI_BASE_URL", OPENAI_URL, OPENAI_ROUTES),
];

pub struct CommandAgent;

#[async_trait]
impl AgentHarness for CommandAgent {
    async fn invoke(&self, launch: &Launch, context: &RunContext) -> io::Result<AgentInvocation> {
        let args = launch.agent.args().to_vec();
        let access = if context.home.is_some() { command_access(&launch.sandbox)? } else { AgentAccess::default() };
        Ok(AgentInvocation { args, access, ..AgentInvocation::default() })
    }
}

/// Gives placeholders to the keys in `policy.env` whose API is known.
pub fn command_access(policy: &SandboxPolicy) -> io::Result<AgentAccess> {
    let mut access = AgentAccess::default();
    for (name, url_name, usual_url, routes) in KNOWN_KEYS {
        if policy.env.iter().any(|listed| listed == name)
            && let Some(key) = access.mask(name, "sk-", variable(name))
        {
            access.pass(url_name);
            let url = variable(url_name).unwrap_or(usual_url.into());
            access.endpoints.push(ModelEndpoint::below(&url, routes, &[key])?);
        }
    }
    Ok(access)
}
