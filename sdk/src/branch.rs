//! Branch strategies decide where a session's work starts and where it goes.
//!
//! ```
//! use copilotd_sdk::Plugin;
//! use copilotd_sdk::branch::{BranchStrategy, Facts, Plan, Start};
//! use copilotd_sdk::testing::FakeBranchFacts;
//!
//! #[derive(serde::Deserialize)]
//! pub struct FromDevelop {}
//!
//! impl Plugin for FromDevelop {
//!     const NAME: &'static str = "from-develop";
//! }
//!
//! impl BranchStrategy for FromDevelop {
//!     fn plan(&self, facts: &dyn Facts) -> Result<Plan, String> {
//!         Ok(Plan::new_branch(format!("feature/{}", facts.slug()), Start::Branch("develop".into())))
//!     }
//! }
//!
//! copilotd_sdk::export_branch!(FromDevelop);
//!
//! let plan = FromDevelop {}.plan(&FakeBranchFacts::issue("7", "Fix the login")).unwrap();
//! assert_eq!(plan.branch.unwrap().name, "feature/7");
//! ```

use crate::bindings::branch::exports::copilotd::plugin::branch::Guest;
pub use crate::bindings::branch::exports::copilotd::plugin::branch::{NewBranch, Plan, Start};
use crate::bindings::imports::copilotd::plugin::branch_facts;
use crate::plugin::{facts, load};
use crate::{Exported, Plugin, Subject, WasmHost};

pub trait BranchStrategy: Plugin {
    /// Plans the session's branch. An error is the reason for refusing the subject, and ends the session.
    fn plan(&self, facts: &dyn Facts) -> Result<Plan, String>;
}

impl Plan {
    /// A plan with a new branch that is pushed under its own name.
    pub fn new_branch(name: String, start: Start) -> Plan {
        Plan { start, branch: Some(NewBranch { push_to: name.clone(), name }) }
    }
}

/// What a branch strategy can learn about the session that needs a branch.
pub trait Facts {
    fn repo(&self) -> String;
    fn subject(&self) -> Subject;
    /// The subject's id in a form that is safe in a branch name.
    fn slug(&self) -> String;
    fn default_branch(&self) -> String;
    /// The rule's `startBranch`.
    fn start_branch(&self) -> Option<String>;
}

/// Exports a [`BranchStrategy`](crate::branch::BranchStrategy).
#[macro_export]
macro_rules! export_branch {
    ($plugin:ty) => {
        $crate::export_world!(AsBranch<$plugin>, plugin, export_plugin_world);
        $crate::export_world!(Exported<$plugin>, branch, export_branch_world);
    };
}

impl<P: BranchStrategy> Guest for Exported<P> {
    fn make_plan(settings: String) -> Result<Plan, String> {
        load::<P>(&settings)?.plan(&WasmHost)
    }
}

impl Facts for WasmHost {
    facts! {
        repo -> String = branch_facts::get_repo;
        subject -> Subject = branch_facts::get_subject;
        slug -> String = branch_facts::get_slug;
        default_branch -> String = branch_facts::get_default_branch;
        start_branch -> Option<String> = branch_facts::get_start_branch;
    }
}
