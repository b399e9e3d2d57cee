//! Trusts whoever owns some path in the CODEOWNERS file on the default branch. Teams are not expanded.

use copilotd_sdk::trust::{Facts, TrustPolicy, Verdict};
use copilotd_sdk::{Error, Plugin, Role};

/// Where a CODEOWNERS file may be. The first file that exists is used.
const PLACES: [&str; 4] = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitea/CODEOWNERS"];

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CodeOwners {}

impl Plugin for CodeOwners {
    const NAME: &'static str = "codeowners";
}

impl TrustPolicy for CodeOwners {
    fn decide(&self, facts: &dyn Facts) -> Result<Verdict, Error> {
        // On a tracker, anyone may have registered an owner's login.
        if !facts.is_on_code_host() {
            return Ok(Verdict::allow_if(
                matches!(facts.role()?, Role::Write | Role::Admin),
                "a writer on the tracker",
            ));
        }
        let file = PLACES.iter().find_map(|path| facts.read_file(path).transpose()).transpose()?.unwrap_or_default();
        let rules = file.lines().filter_map(|line| line.split('#').next());
        let mut owners =
            rules.flat_map(|rule| rule.split_whitespace().skip(1)).filter_map(|word| word.strip_prefix('@'));
        Ok(Verdict::allow_if(owners.any(|login| facts.actor().is(login)), "a code owner"))
    }
}

copilotd_sdk::export_trust!(CodeOwners);

#[cfg(test)]
mod tests;
