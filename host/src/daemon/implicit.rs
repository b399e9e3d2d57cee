//! With no rules in the config, the daemon watches the clone that it was started in.

use std::env;
use std::path::PathBuf;

use copilotd_config::{Config, Home, RuleConfig};
use copilotd_worktree::enclosing_checkout;

use crate::failure::{Failure, Result};

const LABEL: &str = "copilotd";

pub struct CloneHere {
    pub path: PathBuf,
    pub repo: String,
}

impl CloneHere {
    pub async fn find(config: &Config, home: &Home) -> Result<CloneHere> {
        let no_rules = |why: String| Failure::new(format!("there are no rules, and {why}"));
        let advice =
            format!("run this inside a clone of a GitHub repository, or add a rule to {}", home.config().display());
        let checkout = enclosing_checkout(&env::current_dir().unwrap_or_default()).await;
        let checkout = checkout.ok_or_else(|| no_rules("this folder is not in a git clone".into()).hint(&advice))?;
        let origin =
            checkout.origin.ok_or_else(|| no_rules("this clone has no `origin` on a server".into()).hint(&advice))?;
        // The remote never chooses the server, since the token goes there.
        let source = config.sources.get(&RuleConfig::default().source);
        let url = source.and_then(|source| source.settings.get("url")?.as_str()).unwrap_or("github.com");
        let host = url.rsplit("://").next().and_then(|rest| rest.split([':', '/']).next()).unwrap_or(url);
        if !origin.may_be_on(host) {
            return Err(no_rules(format!("this clone comes from {}, not {host}", origin.host))
                .hint(format!("if that is a GitHub server, set GH_HOST={}; otherwise {advice}", origin.host)));
        }
        Ok(CloneHere { path: checkout.clone, repo: origin.path })
    }

    /// Named after the repository, so that a later start in another clone holds these sessions instead of ending them.
    pub fn rule(&self, user: &str) -> (String, RuleConfig) {
        let (repos, labels) = (vec![self.repo.clone()], vec![LABEL.into()]);
        (self.repo.clone(), RuleConfig { repos, labels, user: Some(user.into()), ..RuleConfig::default() })
    }

    pub fn announcement(&self, user: &str) -> String {
        format!(
            "No rules are set up, so copilotd watches {} for issues labelled `{LABEL}` and assigned to {user}.",
            self.repo
        )
    }
}
