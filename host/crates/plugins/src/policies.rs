//! Trust policies and branch strategies.

use async_trait::async_trait;
use copilotd_core::ports::{BranchPlan, BranchQuestion, BranchStrategy, TrustPolicy, TrustQuestion};
use copilotd_core::{Start, Target, Verdict, Work};
use serde_json::json;

use crate::bindings::exported::{branch, trust};
use crate::host::Context;
use crate::sandbox::Plugin;

pub struct WasmTrustPolicy(pub(crate) Plugin);

pub struct WasmBranchStrategy(pub(crate) Plugin);

#[async_trait]
impl TrustPolicy for WasmTrustPolicy {
    async fn decide(&self, question: TrustQuestion) -> Verdict {
        let rule = &question.rule;
        let settings = json!({ "level": rule.trust_level, "trustedBots": rule.trusted_bots }).to_string();
        let verdict = self.0.call(Context::Trust(Box::new(question)), async |store, instance| {
            let guest = trust::GuestIndices::new(&self.0.instance)?.load(&mut *store, &instance)?;
            guest.call_decide(store, &settings).await
        });
        match verdict.await {
            Ok(trust::Verdict::Allow(why)) => Verdict::Allow(why),
            Ok(trust::Verdict::Deny(why)) => Verdict::Deny(why),
            Ok(trust::Verdict::Unknown(why)) | Err(why) => Verdict::Unknown(why),
        }
    }
}

#[async_trait]
impl BranchStrategy for WasmBranchStrategy {
    async fn plan(&self, question: BranchQuestion) -> Result<BranchPlan, String> {
        let settings = match &question.rule.target {
            Target::PullRequests(terms) => json!({ "strategy": terms.branch_strategy }).to_string(),
            Target::Issues(_) => json!({}).to_string(),
        };
        let default_branch = question.default_branch.clone();
        let head_ref = question.subject.pull.as_ref().map(|pull| pull.head_ref.clone());
        let plan = self.0.call(Context::Branch(Box::new(question)), async |store, instance| {
            let guest = branch::GuestIndices::new(&self.0.instance)?.load(&mut *store, &instance)?;
            guest.call_make_plan(store, &settings).await
        });
        let plan = match plan.await? {
            Ok(plan) => plan,
            Err(reason) => return Ok(BranchPlan::Refused { reason }),
        };
        let start = match plan.start {
            branch::Start::DefaultBranch => Start::DefaultBranch(default_branch),
            branch::Start::Branch(name) => Start::Branch(name),
            branch::Start::PullRequestHead => {
                Start::PullRequestHead(head_ref.ok_or("the branch strategy took an issue for a pull request")?)
            }
        };
        let work = plan.branch.map_or(Work::ReadOnly, |new| Work::Pushed { branch: new.name, push_to: new.push_to });
        Ok(BranchPlan::Accepted { start, work })
    }
}
