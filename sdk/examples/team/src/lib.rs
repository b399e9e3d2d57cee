//! Trusts the people in its settings, and whoever has write access.

use copilotd_sdk::trust::{Facts, TrustPolicy, Verdict};
use copilotd_sdk::{Error, Plugin, Role};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Policy {
    #[serde(default)]
    members: Vec<String>,
}

impl Plugin for Policy {
    const NAME: &'static str = "team";
    const SETTINGS_SCHEMA: &'static str =
        r#"{"type": "object", "properties": {"members": {"type": "array", "items": {"type": "string"}}}}"#;
}

impl TrustPolicy for Policy {
    fn decide(&self, facts: &dyn Facts) -> Result<Verdict, Error> {
        let is_member = self.members.iter().any(|login| facts.actor().is(login));
        let can_write = || facts.role().map(|role| matches!(role, Role::Write | Role::Admin));
        Ok(Verdict::allow_if(is_member || can_write()?, "on the team"))
    }
}

copilotd_sdk::export_trust!(Policy);

#[cfg(test)]
mod tests;
