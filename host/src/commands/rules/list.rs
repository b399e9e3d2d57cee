//! `rules list`.

use copilotd_config::{Config, Home, IssueRule, PullRequestRule, RuleKind};
use copilotd_core::text::{one_line, same_name};
use copilotd_service::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::commands::config::load_and_warn;
use crate::output::{self, Format, heading, say};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Show only rules that watch this repository
    #[arg(long)]
    repo: Option<String>,
    /// Show only rules that ask for this assignee, or with no value for any
    #[arg(long, value_name = "LOGIN")]
    assignee: Option<Option<String>>,
    #[command(flatten)]
    format: Format,
}

#[derive(Serialize)]
pub struct RuleView {
    pub name: String,
    kind: RuleKind,
    #[serde(flatten)]
    settings: Value,
}

pub fn execute(home: &Home, args: Args) -> Result {
    let mut rules = rules_of(&load_and_warn(home)?);
    let has_any = !rules.is_empty();
    rules.retain(|rule| rule.is_wanted(&args));
    if args.format.json {
        return output::json(&rules);
    }
    for (position, rule) in rules.iter().enumerate() {
        (position > 0).then(|| say(""));
        rule.print();
    }
    match (rules.is_empty(), has_any) {
        (true, true) => say("No rule fits that."),
        (true, false) => say("There are no rules. Add one with `copilotd init` or `copilotd rules add`."),
        (false, _) => {}
    }
    Ok(())
}

pub fn rules_of(config: &Config) -> Vec<RuleView> {
    let listed = |kind, name: &String, settings| RuleView { name: name.clone(), kind, settings };
    let for_issues = config.rules.iter().map(|(name, rule)| listed(RuleKind::Issue, name, json!(rule)));
    let for_pulls = config.pull_request_rules.iter();
    for_issues.chain(for_pulls.map(|(name, rule)| listed(RuleKind::PullRequest, name, json!(rule)))).collect()
}

impl RuleView {
    fn is_wanted(&self, args: &Args) -> bool {
        let mut repos = self.settings["repos"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let assignee = self.settings["user"].as_str().or(self.settings["assignee"].as_str());
        let is_assignee = |wanted: &Option<String>| {
            assignee.is_some_and(|assignee| wanted.as_ref().is_none_or(|wanted| same_name(assignee, wanted)))
        };
        args.repo.as_ref().is_none_or(|wanted| repos.any(|repo| same_name(repo, wanted)))
            && args.assignee.as_ref().is_none_or(is_assignee)
    }

    /// Prints the settings that differ from the defaults.
    pub fn print(&self) {
        let (subjects, defaults) = match self.kind {
            RuleKind::Issue => ("issues", json!(IssueRule::default())),
            RuleKind::PullRequest => ("pull requests", json!(PullRequestRule::default())),
        };
        heading(format!("{}, for {subjects}", one_line(&self.name, 200)));
        output::fields(2, differences("", &self.settings, &defaults));
    }
}

/// Settings in a section come with their whole path, as in `budget.perDay.runs`.
fn differences(prefix: &str, settings: &Value, defaults: &Value) -> Vec<(String, String)> {
    let own = settings.as_object().into_iter().flatten().filter(|(key, value)| defaults[key] != **value);
    own.flat_map(|(key, value)| match value.is_object() {
        true => differences(&format!("{prefix}{key}."), value, &defaults[key]),
        false => vec![(format!("{prefix}{key}"), in_words(value))],
    })
    .collect()
}

fn in_words(value: &Value) -> String {
    match value {
        Value::String(text) => one_line(text, 300),
        Value::Array(items) => items.iter().map(in_words).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}
