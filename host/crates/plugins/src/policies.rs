//! Trust policies and branch strategies. Each question goes to the plugin that its rule names.

use std::collections::HashMap;

use async_trait::async_trait;
use copilotd_config::{BRANCH_STRATEGIES, Config, TRUST_LEVELS};
use copilotd_core::ports::{BranchPlan, BranchQuestion, BranchStrategy, TrustPolicy, TrustQuestion};
use copilotd_core::text::one_line;
use copilotd_core::{Policy, Start, Verdict, Work};
use serde_json::{Map, Value, json};

use crate::bindings::exported::{branch, trust};
use crate::host::Context;
use crate::{Catalogue, Fault, Plugin, vet};

const LONGEST_REASON: usize = 500;

pub struct Policies {
    trust: Plugin,
    branch: Plugin,
    /// With their settings. One that is broken fails its own questions alone.
    installed: HashMap<String, Result<(Plugin, String), String>>,
}

impl Policies {
    /// An error is for the operator to correct.
    pub async fn new(catalogue: &mut Catalogue, config: &Config, policy: &Policy) -> Result<Policies, String> {
        let named =
            policy.rules.iter().flat_map(|rule| rule.branch_strategy().into_iter().chain([rule.trust_level.as_str()]));
        let mut installed = HashMap::new();
        for name in
            named.filter(|name| !TRUST_LEVELS.contains(name) && !BRANCH_STRATEGIES.contains(name)).collect::<Vec<_>>()
        {
            let settings = config.plugins.get(name).cloned().unwrap_or_default();
            let loaded = catalogue.named(name, &config.installed).await.map_err(Fault::Broken);
            let checked = async { loaded?.with_settings(settings).await }.await;
            if let Err(Fault::Settings(why)) = checked {
                return Err(format!(
                    "the plugin `{name}` refuses its settings: {why}; correct them under `plugins.{name}`"
                ));
            }
            installed.insert(name.into(), checked.map_err(String::from));
        }
        Ok(Policies {
            trust: catalogue.named("trust", &[]).await?,
            branch: catalogue.named("branch", &[]).await?,
            installed,
        })
    }

    pub fn broken(&self) -> usize {
        self.installed.values().filter(|plugin| plugin.is_err()).count()
    }
}

#[async_trait]
impl TrustPolicy for Policies {
    async fn decide(&self, question: TrustQuestion) -> Verdict {
        let rule = &question.rule;
        let built_in = |level: &str| json!({ "level": level, "trustedBots": rule.trusted_bots }).to_string();
        let Some(installed) = self.installed.get(&rule.trust_level) else {
            return self.trust.decide(&built_in(&rule.trust_level), question).await.unwrap_or_else(Verdict::Unknown);
        };
        // `trustedBots` holds under every policy.
        if question.actor.is_bot
            && let Ok(listed @ Verdict::Allow(_)) =
                self.trust.decide(&built_in(TRUST_LEVELS[0]), question.clone()).await
        {
            return listed;
        }
        match installed {
            Ok((plugin, settings)) => match plugin.decide(settings, question).await {
                Ok(Verdict::Unknown(why)) => {
                    Verdict::Unknown(format!("the plugin `{}` cannot tell: {why}", plugin.manifest.name))
                }
                outcome => outcome.unwrap_or_else(Verdict::Unknown),
            },
            Err(broken) => Verdict::Unknown(broken.clone()),
        }
    }
}

#[async_trait]
impl BranchStrategy for Policies {
    async fn plan(&self, question: BranchQuestion) -> Result<BranchPlan, String> {
        let strategy = question.rule.branch_strategy().unwrap_or(BRANCH_STRATEGIES[0]);
        match self.installed.get(strategy) {
            Some(Ok((plugin, settings))) => plugin.plan(settings, question).await,
            Some(Err(broken)) => Err(broken.clone()),
            None => self.branch.plan(&json!({ "strategy": strategy }).to_string(), question).await,
        }
    }
}

impl Plugin {
    /// For a trust or a branch plugin.
    pub async fn with_settings(self, settings: Map<String, Value>) -> Result<(Plugin, String), Fault> {
        let settings = Value::Object(settings).to_string();
        self.check_settings(&settings).await.map(|_| (self, settings))
    }

    /// An error means that the plugin failed.
    pub(crate) async fn decide(&self, settings: &str, question: TrustQuestion) -> Result<Verdict, String> {
        let verdict = self.compiled.call(Context::Trust(Box::new(question)), async |store, instance| {
            let guest = trust::GuestIndices::new(&self.compiled.instance)?.load(&mut *store, &instance)?;
            guest.call_decide(store, settings).await
        });
        Ok(match verdict.await? {
            trust::Verdict::Allow(why) => Verdict::Allow(one_line(&why, LONGEST_REASON)),
            trust::Verdict::Deny(why) => Verdict::Deny(one_line(&why, LONGEST_REASON)),
            trust::Verdict::Unknown(why) => Verdict::Unknown(one_line(&why, LONGEST_REASON)),
        })
    }

    pub(crate) async fn plan(&self, settings: &str, question: BranchQuestion) -> Result<BranchPlan, String> {
        let plan = self.compiled.call(Context::Branch(Box::new(question.clone())), async |store, instance| {
            let guest = branch::GuestIndices::new(&self.compiled.instance)?.load(&mut *store, &instance)?;
            guest.call_make_plan(store, settings).await
        });
        let plan = match plan.await? {
            Ok(plan) => plan,
            Err(reason) => return Ok(BranchPlan::Refused { reason: one_line(&reason, LONGEST_REASON) }),
        };
        let refused = |why: String| format!("the plan of the plugin `{}` is refused: {why}", self.manifest.name);
        let start = match (plan.start, &question.subject.pull) {
            (branch::Start::DefaultBranch, _) => Start::DefaultBranch(question.default_branch.clone()),
            (branch::Start::Branch(name), _) => Start::Branch(name),
            (branch::Start::PullRequestHead, Some(pull)) => Start::PullRequestHead(pull.head_ref.clone()),
            (branch::Start::PullRequestHead, None) => return Err(refused("an issue has no head to start from".into())),
        };
        let work = plan.branch.map_or(Work::ReadOnly, |new| Work::Pushed { branch: new.name, push_to: new.push_to });
        vet::plan(&start, &work, &question).map_err(refused)?;
        Ok(BranchPlan::Accepted { start, work })
    }
}
