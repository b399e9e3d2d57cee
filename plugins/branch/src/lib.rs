//! The built-in branch strategy: each issue gets a branch of its own, from the default branch.

use copilotd_sdk::branch::{BranchStrategy, Facts, Plan};
use copilotd_sdk::{Plugin, SubjectKind};

#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Branch {}

impl Plugin for Branch {
    const NAME: &'static str = "branch";
}

impl BranchStrategy for Branch {
    fn plan(&self, facts: &dyn Facts) -> Result<Plan, String> {
        if facts.subject().kind != SubjectKind::Issue {
            return Err("only an issue can be given a new branch".into());
        }
        let name = format!("copilotd/issue-{}", facts.slug());
        Ok(Plan { base: facts.default_branch(), push_to: name.clone(), name })
    }
}

copilotd_sdk::export_branch!(Branch);
