//! The six steps, for one agent's own request.

use std::path::{Path, PathBuf};

use crate::action::{Access, Action, Match};
use crate::built_in::Surroundings;
use crate::decision::{Outcome, Ruling};
use crate::paths::{Location, absolute};
use crate::shell::Command;
use crate::site::Site;
use crate::{Answer, Decision, Remembered, Request, Rule};

/// The `permissions` block of the config.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules {
    pub allow: Vec<Rule>,
    pub deny: Vec<Rule>,
    pub allow_paths: Vec<PathBuf>,
    pub allow_urls: Vec<String>,
}

/// All that decides one agent's requests.
#[derive(Clone, Debug, Default)]
pub struct Standing {
    pub config: Rules,
    /// Oldest first. The newest that matches wins.
    pub remembered: Vec<Remembered>,
    pub is_yolo: bool,
    pub workspace: PathBuf,
    pub user_home: PathBuf,
    /// The daemon's own files and folders, which no request may touch.
    pub protected: Vec<PathBuf>,
}

impl Standing {
    pub fn decide(&self, request: &Request) -> Decision {
        Decision::strictest(&self.rulings(&Action::all_of(request, &Surroundings::of(self, &[]))))
    }

    pub(crate) fn rulings(&self, actions: &[Action]) -> Vec<Ruling> {
        let ruling = |action| match self.is_yolo {
            true => built_in(action).unwrap_or_else(|| Outcome::Allowed.because("yolo is on")),
            false => self.by_rules(action),
        };
        actions.iter().map(ruling).collect()
    }

    /// Every step but yolo.
    pub(crate) fn by_rules(&self, action: &Action) -> Ruling {
        built_in(action)
            .or_else(|| self.by_config_deny(action))
            .or_else(|| self.by_config_allow(action))
            .or_else(|| self.by_memory(action))
            .or_else(|| self.by_place(action))
            .unwrap_or_else(|| match action {
                Action::MayRun(_) | Action::Run(Command { needs_rule: false, .. }) => {
                    Outcome::Passed.because("it runs nothing by itself")
                }
                Action::Unclear(what) => Outcome::Open.because(format!("cannot judge {what}")),
                _ => Outcome::Open.because(format!("no rule allows {action}")),
            })
    }

    pub(crate) fn locate(&self, path: &Path) -> Option<Location> {
        Location::of(&absolute(path, &self.workspace, &self.user_home))
    }

    fn by_config_deny(&self, action: &Action) -> Option<Ruling> {
        let denials = self
            .config
            .deny
            .iter()
            .filter_map(|rule| denial(rule.denies(action, self), || format!("the config rule `{rule}`"), action));
        denials.min_by_key(|ruling| std::cmp::Reverse(ruling.outcome))
    }

    fn by_config_allow(&self, action: &Action) -> Option<Ruling> {
        if let Some(rule) = self.config.allow.iter().find(|rule| rule.allows(action, self)) {
            return Some(Outcome::Allowed.because(format!("the config rule `{rule}` allows {action}")));
        }
        let Action::Fetch(url) = action else { return None };
        let entry =
            self.config.allow_urls.iter().find(|entry| entry.parse().is_ok_and(|site: Site| site.holds(url)))?;
        Some(Outcome::Allowed.because(format!("the allowUrls entry `{entry}` allows {action}")))
    }

    pub(crate) fn by_memory(&self, action: &Action) -> Option<Ruling> {
        self.remembered.iter().rev().find_map(|Remembered { answer, rule }| match answer {
            Answer::Deny => denial(rule.denies(action, self), || format!("the remembered rule `{rule}`"), action),
            Answer::Allow => rule
                .allows(action, self)
                .then(|| Outcome::Allowed.because(format!("the remembered rule `{rule}` allows {action}"))),
        })
    }

    fn by_place(&self, action: &Action) -> Option<Ruling> {
        let Action::File { access, location, .. } = action else { return None };
        let holds = |root: &PathBuf| {
            !root.as_os_str().is_empty() && self.locate(root).is_some_and(|root| location.real.starts_with(root.real))
        };
        let place = match holds(&self.workspace) {
            true => "the workspace",
            false => self.config.allow_paths.iter().any(holds).then_some("allowPaths")?,
        };
        Some(if *access == Access::Write && location.is_run_later(&self.workspace) {
            Outcome::Open.because(format!("{action} can make code run later, and no rule allows it"))
        } else {
            Outcome::Allowed.because(format!("{action} stays in {place}"))
        })
    }
}

fn built_in(action: &Action) -> Option<Ruling> {
    match action {
        Action::Dangerous { danger, certainty, .. } => {
            denial(*certainty, || format!("the built-in rule against {}", danger.description()), action)
        }
        Action::Unreadable(why) => Some(Outcome::Doubted.because(why)),
        _ => None,
    }
}

pub(crate) fn denial(certainty: Match, rule: impl Fn() -> String, action: &Action) -> Option<Ruling> {
    match certainty {
        Match::No => None,
        Match::Maybe if let Action::Unclear(what) = action => {
            Some(Outcome::Doubted.because(format!("cannot judge {what}, so {} may apply", rule())))
        }
        Match::Maybe => Some(Outcome::Doubted.because(format!("{} may apply to {action}", rule()))),
        Match::Yes => Some(Outcome::Denied.because(format!("{} denies {action}", rule()))),
    }
}
