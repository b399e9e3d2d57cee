//! Judges one agent's own request, by the steps under "The order" in docs/reference/permissions.md.

use std::path::{Path, PathBuf};

use crate::action::{AgentAction, Certainty, FileAccess};
use crate::built_in::PathContext;
use crate::decision::ActionDecision;
use crate::decision::ActionVerdict::{Allowed, Denied, MaybeDenied, NeedsNoRule, Unmatched};
use crate::paths::{ResolvedPath, absolute};
use crate::shell::ShellCommand;
use crate::url_pattern::UrlPattern;
use crate::{AllowOrDeny, PermissionDecision, PermissionRequest, PermissionRule, RememberedRule};

/// The `permissions` block of the config.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PermissionRules {
    pub allow: Vec<PermissionRule>,
    pub deny: Vec<PermissionRule>,
    pub allow_paths: Vec<PathBuf>,
    pub allow_urls: Vec<String>,
}

/// The rules and folders that decide one agent's requests.
#[derive(Clone, Debug, Default)]
pub struct PermissionPolicy {
    pub config: PermissionRules,
    /// Oldest first. The newest that matches wins.
    pub remembered: Vec<RememberedRule>,
    pub is_yolo: bool,
    pub workspace: PathBuf,
    pub user_home: PathBuf,
    /// The daemon's own files and folders, which no request may touch.
    pub protected: Vec<PathBuf>,
}

impl PermissionPolicy {
    pub fn decide(&self, request: &PermissionRequest) -> PermissionDecision {
        PermissionDecision::strictest(&self.decisions(&AgentAction::all_of(request, &PathContext::of(self, &[]))))
    }

    pub(crate) fn decisions(&self, actions: &[AgentAction]) -> Vec<ActionDecision> {
        let decision = |action| match self.is_yolo {
            true => built_in(action).unwrap_or_else(|| Allowed.because("yolo is on")),
            false => self.by_rules(action),
        };
        actions.iter().map(decision).collect()
    }

    /// Applies every step except yolo.
    pub(crate) fn by_rules(&self, action: &AgentAction) -> ActionDecision {
        built_in(action)
            .or_else(|| self.by_config_deny(action))
            .or_else(|| self.by_config_allow(action))
            .or_else(|| self.by_remembered(action))
            .or_else(|| self.by_folder(action))
            .unwrap_or_else(|| match action {
                AgentAction::MayRun(_) | AgentAction::Run(ShellCommand { needs_rule: false, .. }) => {
                    NeedsNoRule.because("it runs nothing by itself")
                }
                AgentAction::Unclear(what) => Unmatched.because(format!("cannot judge {what}")),
                _ => Unmatched.because(format!("no rule allows {action}")),
            })
    }

    pub(crate) fn locate(&self, path: &Path) -> Option<ResolvedPath> {
        ResolvedPath::of(&absolute(path, &self.workspace, &self.user_home))
    }

    pub(crate) fn is_inside(&self, path: &ResolvedPath, root: &Path) -> bool {
        self.locate(root).is_some_and(|root| path.real.starts_with(root.real))
    }

    fn by_config_deny(&self, action: &AgentAction) -> Option<ActionDecision> {
        let by_rule =
            |rule: &PermissionRule| denial(rule.denies(action, self), || format!("the config rule `{rule}`"), action);
        self.config.deny.iter().filter_map(by_rule).min_by_key(|decision| std::cmp::Reverse(decision.verdict))
    }

    fn by_config_allow(&self, action: &AgentAction) -> Option<ActionDecision> {
        if let Some(rule) = self.config.allow.iter().find(|rule| rule.allows(action, self)) {
            return Some(Allowed.because(format!("the config rule `{rule}` allows {action}")));
        }
        let AgentAction::Fetch(url) = action else { return None };
        let matches = |entry: &&String| entry.parse().is_ok_and(|pattern: UrlPattern| pattern.matches(url));
        let entry = self.config.allow_urls.iter().find(matches)?;
        Some(Allowed.because(format!("the allowUrls entry `{entry}` allows {action}")))
    }

    pub(crate) fn by_remembered(&self, action: &AgentAction) -> Option<ActionDecision> {
        self.remembered.iter().rev().find_map(|RememberedRule { answer, rule }| match answer {
            AllowOrDeny::Deny => denial(rule.denies(action, self), || format!("the remembered rule `{rule}`"), action),
            AllowOrDeny::Allow if !rule.allows(action, self) => None,
            AllowOrDeny::Allow => Some(Allowed.because(format!("the remembered rule `{rule}` allows {action}"))),
        })
    }

    fn by_folder(&self, action: &AgentAction) -> Option<ActionDecision> {
        let AgentAction::File { access, location, .. } = action else { return None };
        let holds = |root: &PathBuf| !root.as_os_str().is_empty() && self.is_inside(location, root);
        let place = match holds(&self.workspace) {
            true => "the workspace",
            false => self.config.allow_paths.iter().any(holds).then_some("allowPaths")?,
        };
        Some(if *access == FileAccess::Write && location.is_run_later(&self.workspace) {
            Unmatched.because(format!("{action} can make code run later, and no rule allows it"))
        } else {
            Allowed.because(format!("{action} stays in {place}"))
        })
    }
}

fn built_in(action: &AgentAction) -> Option<ActionDecision> {
    match action {
        AgentAction::Dangerous { danger, certainty, .. } => {
            denial(*certainty, || format!("the built-in rule against {danger}"), action)
        }
        AgentAction::Unreadable(why) => Some(MaybeDenied.because(why)),
        _ => None,
    }
}

pub(crate) fn denial(certainty: Certainty, rule: impl Fn() -> String, action: &AgentAction) -> Option<ActionDecision> {
    match certainty {
        Certainty::No => None,
        Certainty::Maybe if let AgentAction::Unclear(what) = action => {
            Some(MaybeDenied.because(format!("cannot judge {what}, so {} may apply", rule())))
        }
        Certainty::Maybe => Some(MaybeDenied.because(format!("{} may apply to {action}", rule()))),
        Certainty::Yes => Some(Denied.because(format!("{} denies {action}", rule()))),
    }
}
