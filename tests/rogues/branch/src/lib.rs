//! A branch plugin that misbehaves as its settings say.

#[path = "../../mischief.rs"]
mod mischief;

use copilotd_sdk::Plugin;
use copilotd_sdk::branch::{BranchStrategy, Facts, NewBranch, Plan, Start};

#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rogue {
    /// The name of a mischief in `mischief.rs`. Any other text is used as the branch's name.
    mischief: String,
    start: Option<String>,
    push_to: Option<String>,
}

impl Plugin for Rogue {
    const NAME: &'static str = "rogue-branch";
}

impl BranchStrategy for Rogue {
    fn plan(&self, _: &dyn Facts) -> Result<Plan, String> {
        let name = mischief::make(&self.mischief);
        let branch = Some(NewBranch { push_to: self.push_to.clone().unwrap_or_else(|| name.clone()), name });
        Ok(Plan { start: self.start.clone().map_or(Start::DefaultBranch, Start::Branch), branch })
    }
}

copilotd_sdk::export_branch!(Rogue);
