//! Checks each place where the config names a plugin or a code host, and spells the name properly.

use crate::document::{Node, Result, folded};
use crate::installed::BUILT_IN_SOURCES;
use crate::shape::choose;
use crate::{BRANCH_STRATEGIES, Config, Installed, PluginKind, RuleKind, TRUST_LEVELS, check_forge_repo};

pub fn settle_plugins(config: &mut Config, root: Node) -> Result<()> {
    let installed = &config.installed;
    let settle = |path: [&str; 3], name: &mut String, kind, built_in: &[&str]| {
        *name = proper(path[2], name, kind, built_in, installed).map_err(|message| root.at(&path).error(message))?;
        Result::Ok(())
    };
    for (name, source) in &mut config.sources {
        settle(["sources", name, "plugin"], &mut source.plugin, PluginKind::Source, &BUILT_IN_SOURCES)?;
    }
    let section = RuleKind::PullRequest.section();
    for (name, rule) in &mut config.pull_request_rules {
        settle([section, name, "trustLevel"], &mut rule.common.trust_level, PluginKind::Trust, &TRUST_LEVELS)?;
        settle([section, name, "branchStrategy"], &mut rule.branch_strategy, PluginKind::Branch, &BRANCH_STRATEGIES)?;
    }
    let sources: Vec<&str> = config.sources.keys().map(String::as_str).collect();
    for (name, rule) in &mut config.rules {
        let at = |key| [RuleKind::Issue.section(), name, key];
        settle(at("trustLevel"), &mut rule.common.trust_level, PluginKind::Trust, &TRUST_LEVELS)?;
        if let Some(strategy) = &mut rule.branch_strategy {
            if choose("", strategy, &BRANCH_STRATEGIES).is_ok() {
                return Err(root
                    .at(&at("branchStrategy"))
                    .error(format!("`{strategy}` is for pull requests, and this is a rule for issues")));
            }
            settle(at("branchStrategy"), strategy, PluginKind::Branch, &[])?;
        }
        if let Some(host) = &mut rule.code_host {
            *host =
                choose("codeHost", host, &sources).map_err(|message| root.at(&at("codeHost")).error(message))?.into();
        }
        if config.sources[rule.code_host.as_ref().unwrap_or(&rule.common.source)].is_forge() {
            let mut code = rule.code_repo.iter().chain(rule.common.repos.iter().filter(|_| rule.code_repo.is_none()));
            let advice = |message| root.at(&at("codeRepo")).error(format!("{message} under `codeRepo`"));
            code.try_for_each(|repo| check_forge_repo(repo)).map_err(advice)?;
        }
    }
    for name in config.plugins.keys() {
        if !installed
            .iter()
            .any(|plugin| plugin.name == *name && matches!(plugin.kind, PluginKind::Trust | PluginKind::Branch))
        {
            root.at(&["plugins", name])
                .warn(format!("no trust or branch plugin `{name}` is installed, so these settings are not used"));
        }
    }
    Ok(())
}

pub(crate) fn proper(
    key: &str,
    typed: &str,
    kind: PluginKind,
    built_in: &[&str],
    installed: &[Installed],
) -> std::result::Result<String, String> {
    let own = installed.iter().filter(|plugin| plugin.kind == kind).map(|plugin| plugin.name.as_str());
    let choices: Vec<&str> = built_in.iter().copied().chain(own).collect();
    choose(key, typed, &choices).map(String::from).map_err(|unknown| {
        match installed.iter().find(|plugin| folded(&plugin.name) == folded(typed)) {
            Some(other) => format!("`{}` is a {} plugin, and `{key}` needs a {kind} plugin", other.name, other.kind),
            None if choices.is_empty() => {
                format!("no {kind} plugin `{typed}` is installed; add it with `copilotd plugin install`")
            }
            None => unknown,
        }
    })
}

/// As a plugin is given it, however the operator spelled it.
pub fn setting_name(typed: &str) -> String {
    heck::AsLowerCamelCase(typed).to_string()
}
