//! Names a branch after its subject, as in `agent/12-fix-the-login`.

use copilotd_sdk::branch::{BranchStrategy, Facts, Plan, Start};
use copilotd_sdk::{Plugin, SubjectKind};

const MAX_WORDS: usize = 5;
const MAX_WORD_BYTES: usize = 20;

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Strategy {
    prefix: Option<String>,
}

impl Plugin for Strategy {
    const NAME: &'static str = "branch-names";
    const SETTINGS_SCHEMA: &'static str =
        r#"{"type": "object", "properties": {"prefix": {"type": "string", "description": "Default: agent"}}}"#;
}

impl BranchStrategy for Strategy {
    fn plan(&self, facts: &dyn Facts) -> Result<Plan, String> {
        let subject = facts.subject();
        // Anyone can write a title, so only plain words get through.
        let words = subject.title.split(|c: char| !c.is_ascii_alphanumeric());
        let words = words.filter(|word| (1..=MAX_WORD_BYTES).contains(&word.len())).take(MAX_WORDS);
        let name = words.fold(facts.slug(), |name, word| format!("{name}-{}", word.to_lowercase()));
        let start = match subject.kind {
            SubjectKind::PullRequest => Start::PullRequestHead,
            _ => facts.start_branch().map_or(Start::DefaultBranch, Start::Branch),
        };
        Ok(Plan::new_branch(format!("{}/{name}", self.prefix.as_deref().unwrap_or("agent")), start))
    }
}

copilotd_sdk::export_branch!(Strategy);

#[cfg(test)]
mod tests;
