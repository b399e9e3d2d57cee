//! Trust policies and branch strategies. Each question goes to the plugin that its rule names.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail};
use async_trait::async_trait;
use copilotd_config::{BRANCH_STRATEGIES, Config, TRUST_LEVELS, locate};
use copilotd_core::TrustVerdict::{Allow, Deny, Unknown};
use copilotd_core::ports::{BranchPlan, BranchQuestion, BranchStrategy, TrustPolicy, TrustQuestion};
use copilotd_core::text::one_line;
use copilotd_core::{BranchMode, Policy, StartPoint, TrustVerdict};
use serde_json::{Map, Value, json};

use crate::bindings::exported::{branch, trust};
use crate::host::CallPurpose;
use crate::runtime::call_export;
use crate::{Plugin, PluginCatalogue, PluginSetupError, validate};

const MAX_REASON_CHARS: usize = 500;

/// The trust and branch plugins that the rules use.
pub struct PolicyPlugins {
    trust: Plugin,
    branch: Plugin,
    /// The installed plugins by name, each with its settings. A broken plugin fails only its own questions.
    installed: HashMap<String, Result<(Plugin, String), PluginSetupError>>,
}

impl PolicyPlugins {
    /// An error is for the operator to correct.
    pub async fn new(catalogue: &mut PluginCatalogue, config: &Config, policy: &Policy) -> Result<PolicyPlugins> {
        let named =
            policy.rules.iter().flat_map(|rule| rule.branch_strategy().into_iter().chain([rule.trust_level.as_str()]));
        let is_installed = |name: &&str| !TRUST_LEVELS.contains(name) && !BRANCH_STRATEGIES.contains(name);
        let mut installed = HashMap::new();
        for name in named.filter(is_installed).collect::<Vec<_>>() {
            let settings = config.plugins.get(name).cloned().unwrap_or_default();
            let loaded = catalogue.named(name, &config.installed).await.map_err(PluginSetupError::Broken);
            let checked = async { loaded?.with_settings(settings).await }.await;
            if let Err(PluginSetupError::Settings(why)) = checked {
                let place = locate(&catalogue.home, &["plugins", name]);
                let advice = format!("correct them under `plugins.{name}` in {place}");
                bail!("the plugin `{name}` refuses its settings: {why}; {advice}");
            }
            installed.insert(name.into(), checked);
        }
        let (trust, branch) = (catalogue.named("trust", &[]).await?, catalogue.named("branch", &[]).await?);
        Ok(PolicyPlugins { trust, branch, installed })
    }

    /// How many of the installed plugins could not be loaded.
    pub fn broken(&self) -> usize {
        self.installed.values().filter(|plugin| plugin.is_err()).count()
    }
}

#[async_trait]
impl TrustPolicy for PolicyPlugins {
    async fn decide(&self, question: TrustQuestion) -> TrustVerdict {
        let rule = &question.rule;
        let built_in = |level: &str| json!({ "level": level, "trustedBots": rule.trusted_bots }).to_string();
        let unknown = |failure: anyhow::Error| Unknown(format!("{failure:#}"));
        let Some(installed) = self.installed.get(&rule.trust_level) else {
            return self.trust.decide(&built_in(&rule.trust_level), question).await.unwrap_or_else(unknown);
        };
        // `trustedBots` holds under every policy.
        if question.actor.is_bot
            && let Ok(listed @ Allow(_)) = self.trust.decide(&built_in(TRUST_LEVELS[0]), question.clone()).await
        {
            return listed;
        }
        let (plugin, settings) = match installed {
            Ok(loaded) => loaded,
            Err(broken) => return Unknown(broken.to_string()),
        };
        match plugin.decide(settings, question).await {
            Ok(Unknown(why)) => Unknown(format!("the plugin `{}` cannot tell: {why}", plugin.manifest.name)),
            outcome => outcome.unwrap_or_else(unknown),
        }
    }
}

#[async_trait]
impl BranchStrategy for PolicyPlugins {
    async fn plan(&self, question: BranchQuestion) -> Result<BranchPlan> {
        let strategy = question.rule.branch_strategy().unwrap_or(BRANCH_STRATEGIES[0]);
        match self.installed.get(strategy) {
            Some(Ok((plugin, settings))) => plugin.plan(settings, question).await,
            Some(Err(broken)) => Err(anyhow!("{broken}")),
            None => self.branch.plan(&json!({ "strategy": strategy }).to_string(), question).await,
        }
    }
}

impl Plugin {
    /// Checks the settings of a trust or a branch plugin, and returns them as JSON text.
    pub async fn with_settings(self, settings: Map<String, Value>) -> Result<(Plugin, String), PluginSetupError> {
        let settings = Value::Object(settings).to_string();
        self.check_settings(&settings).await.map(|_| (self, settings))
    }

    /// An error means that the plugin failed.
    pub(crate) async fn decide(&self, settings: &str, question: TrustQuestion) -> Result<TrustVerdict> {
        let verdict = call_export!(self.compiled, CallPurpose::Trust(Box::new(question)), trust::call_decide(settings));
        Ok(match verdict.await? {
            trust::Verdict::Allow(why) => Allow(one_line(&why, MAX_REASON_CHARS)),
            trust::Verdict::Deny(why) => Deny(one_line(&why, MAX_REASON_CHARS)),
            trust::Verdict::Unknown(why) => Unknown(one_line(&why, MAX_REASON_CHARS)),
        })
    }

    pub(crate) async fn plan(&self, settings: &str, question: BranchQuestion) -> Result<BranchPlan> {
        let purpose = CallPurpose::Branch(Box::new(question.clone()));
        let plan = match call_export!(self.compiled, purpose, branch::call_make_plan(settings)).await? {
            Ok(plan) => plan,
            Err(reason) => return Ok(BranchPlan::Refused { reason: one_line(&reason, MAX_REASON_CHARS) }),
        };
        let refused = |why| anyhow!("the plan of the plugin `{}` is refused: {why}", self.manifest.name);
        let no_head = || refused(anyhow!("an issue has no head to start from"));
        let start = match (plan.start, &question.subject.pull) {
            (branch::Start::DefaultBranch, _) => StartPoint::DefaultBranch(question.default_branch.clone()),
            (branch::Start::Branch(name), _) => StartPoint::Branch(name),
            (branch::Start::PullRequestHead, Some(pull)) => StartPoint::PullRequestHead(pull.head_ref.clone()),
            (branch::Start::PullRequestHead, None) => return Err(no_head()),
        };
        let pushed = plan.branch.map(|new| BranchMode::Pushed { branch: new.name, push_to: new.push_to });
        let work = pushed.unwrap_or(BranchMode::ReadOnly);
        validate::plan(&start, &work, &question).map_err(refused)?;
        Ok(BranchPlan::Accepted { start, work })
    }
}
