use std::collections::BTreeMap;
use std::num::NonZeroU32;

use copilotd_config::Home;
use copilotd_core::{Budget, Day, Measure, Policy, Spend};
use copilotd_store::Spending;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::clock;
use crate::failure::Result;
use crate::output::{self, Cell, WAITING, say, warn};
use crate::records::Records;
use crate::spending::{Spent, by};

#[derive(clap::Args)]
pub struct Args {
    /// How many days to cover, today included. A day is UTC's
    #[arg(long, value_name = "N", default_value = "30", value_parser = super::parse_count)]
    days: NonZeroU32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Report {
    since: String,
    total: Spent,
    by_rule: Vec<Row>,
    by_repo: Vec<Row>,
    by_day: Vec<Row>,
    daily_limits: Vec<Limit>,
}

#[derive(Serialize)]
struct Row {
    /// One entry: `rule`, `repo` or `day`.
    #[serde(flatten)]
    name: Map<String, Value>,
    #[serde(flatten)]
    spent: Spent,
}

#[derive(Serialize)]
struct Limit {
    /// `None` for the one that all rules share.
    rule: Option<String>,
    measure: &'static str,
    limit: f64,
    used: f64,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let today = Day::of(clock::now());
    let first = today.first_of_last(args.days.get()).max(Day::default());
    let rows = Records::peek(home).await?.spending_since(first).await?;
    let policy = copilotd_config::load(home)
        .inspect_err(|error| warn(error))
        .map(|loaded| loaded.config.policy(Default::default()));
    let has_namesake = |row: &Spending| rows.iter().any(|other| other.repo == row.repo && other.source != row.source);
    let repo =
        |row: &Spending| if has_namesake(row) { format!("{}:{}", row.source, row.repo) } else { row.repo.clone() };
    let report = Report {
        since: clock::date(first),
        total: Spent(rows.iter().map(|row| row.spend).sum()),
        by_rule: named("rule", by(&rows, |row| row.rule.clone())),
        by_repo: named("repo", by(&rows, repo)),
        by_day: named("day", by(&rows, |row| clock::date(row.day))),
        daily_limits: limits(&policy.unwrap_or_default(), &rows, today),
    };
    if args.json {
        return output::json(&report);
    }
    print(&report);
    Ok(())
}

fn named(kind: &str, sums: BTreeMap<String, Spend>) -> Vec<Row> {
    let row =
        |(name, spend): (String, _)| Row { name: Map::from_iter([(kind.into(), name.into())]), spent: Spent(spend) };
    sums.into_iter().map(row).collect()
}

fn limits(policy: &Policy, rows: &[Spending], today: Day) -> Vec<Limit> {
    let of = |rule: Option<&String>, budget: &Budget| {
        let counts = |row: &&Spending| {
            row.day == today && rule.is_none_or(|rule| rule.to_lowercase() == row.rule.to_lowercase())
        };
        let spent: Spend = rows.iter().filter(counts).map(|row| row.spend).sum();
        let limit = |(measure, limit): (&Measure, &u64)| Limit {
            rule: rule.cloned(),
            measure: measure.key(),
            limit: measure.amount(*limit),
            used: spent.amount(*measure),
        };
        budget.0.iter().map(limit).collect::<Vec<_>>()
    };
    let of_rules = policy.rules.iter().flat_map(|rule| of(Some(&rule.name), &rule.daily_budget));
    of(None, &policy.daily_budget).into_iter().chain(of_rules).collect()
}

fn print(report: &Report) {
    match report.total.in_words() {
        Some(total) => say(format!("Since {}: {total}", report.since)),
        None => say(format!("There has been no run since {}.", report.since)),
    }
    for (heading, rows) in [("RULE", &report.by_rule), ("REPOSITORY", &report.by_repo), ("DAY (UTC)", &report.by_day)] {
        let cells = |Row { name, spent }: &Row| {
            let [runs, minutes, tokens, requests] = Measure::ALL.map(|measure| spent.rounded(measure).into());
            [name.values().filter_map(Value::as_str).collect::<String>().into(), runs, minutes, tokens, requests]
        };
        if !rows.is_empty() {
            say("");
            output::list([heading, "RUNS", "MINUTES", "TOKENS", "PREMIUM REQUESTS"], rows.iter().map(cells));
        }
    }
    if !report.daily_limits.is_empty() {
        say("\nToday's budgets");
        let row = |Limit { rule, measure, limit, used }: &Limit| {
            let state = format!("{measure}: {used} of {limit}");
            let state = if used < limit { state.into() } else { Cell::styled(format!("{state}, spent"), WAITING) };
            (rule.clone().unwrap_or("All rules".into()), state)
        };
        output::fields(2, report.daily_limits.iter().map(row));
    }
}
