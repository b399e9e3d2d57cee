//! Trust policies and branch strategies.

use async_trait::async_trait;
use copilotd_core::Verdict;
use copilotd_core::ports::{BranchPlan, BranchQuestion, BranchStrategy, TrustPolicy, TrustQuestion};

use crate::bindings::exported::{branch, trust};
use crate::host::Context;
use crate::sandbox::Plugin;

pub struct WasmTrustPolicy(pub(crate) Plugin);

pub struct WasmBranchStrategy(pub(crate) Plugin);

#[async_trait]
impl TrustPolicy for WasmTrustPolicy {
    async fn decide(&self, question: TrustQuestion) -> Verdict {
        let settings = serde_json::json!({ "level": question.rule.trust_level }).to_string();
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
        let plan = self.0.call(Context::Branch(Box::new(question)), async |store, instance| {
            let guest = branch::GuestIndices::new(&self.0.instance)?.load(&mut *store, &instance)?;
            guest.call_make_plan(store, "{}").await
        });
        let branch::Plan { name, base, push_to } = plan.await??;
        Ok(BranchPlan { name, base, push_to })
    }
}
