//! The built-in branch strategies. An issue gets a branch of its own; a pull request gets what its rule chooses.

use copilotd_sdk::branch::{BranchStrategy, Facts, NewBranch, Plan, Start};
use copilotd_sdk::{Plugin, SubjectKind};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Branch {
    #[serde(default)]
    strategy: Strategy,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Strategy {
    #[default]
    SourceBranch,
    ChildBranch,
    ReadOnly,
}

impl Plugin for Branch {
    const NAME: &'static str = "branch";
    const SETTINGS_SCHEMA: &'static str =
        r#"{"type": "object", "properties": {"strategy": {"enum": ["sourceBranch", "childBranch", "readOnly"]}}}"#;
}

impl BranchStrategy for Branch {
    fn plan(&self, facts: &dyn Facts) -> Result<Plan, String> {
        let subject = facts.subject();

        if subject.kind != SubjectKind::PullRequest {
            let start = facts.start_branch().map_or(Start::DefaultBranch, Start::Branch);
            return Ok(Plan::new_branch(format!("copilotd/issue-{}", facts.slug()), start));
        }
        let name = format!("copilotd/pr-{}-work", facts.slug());
        match (&self.strategy, subject.attribute("same-repo").and(subject.attribute("head"))) {
            (Strategy::ReadOnly, _) => Ok(Plan { start: Start::PullRequestHead, branch: None }),
            (Strategy::ChildBranch, _) => Ok(Plan::new_branch(name, Start::PullRequestHead)),
            (Strategy::SourceBranch, Some(head)) => {
                Ok(Plan { start: Start::Branch(head.into()), branch: Some(NewBranch { name, push_to: head.into() }) })
            }
            (Strategy::SourceBranch, None) => {
                Err("it comes from a fork, which `source-branch` never pushes to; use `child-branch` or `read-only`"
                    .into())
            }
        }
    }
}

copilotd_sdk::export_branch!(Branch);
