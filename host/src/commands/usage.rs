//! `usage`: prints what agents have spent.

use std::num::NonZeroU32;

use copilotd_config::Home;
use copilotd_core::BudgetMetric;
use copilotd_service::Result;
use copilotd_service::queries::{DailyLimit, Queries, UsageReport, UsageRow};

use crate::output::{self, Cell, Format, WAITING, say, warn};

#[derive(clap::Args)]
pub struct Args {
    /// How many days to cover, today included, up to 730. A day is UTC's
    #[arg(long, value_name = "N", default_value = "30", value_parser = super::parse_count)]
    days: NonZeroU32,
    #[command(flatten)]
    format: Format,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let queries = Queries::peek(home).await?;
    let loaded = copilotd_config::load(home).inspect_err(|error| warn(error));
    let policy = loaded.map(|loaded| loaded.config.policy()).unwrap_or_default();
    args.format.print(&queries.usage(args.days.get(), &policy).await?, print)
}

fn print(report: &UsageReport) {
    match report.total.in_words() {
        Some(total) => say(format!("Since {}: {total}", report.since)),
        None => say(format!("There has been no run since {}.", report.since)),
    }
    for (heading, rows) in [("RULE", &report.by_rule), ("REPOSITORY", &report.by_repo), ("DAY (UTC)", &report.by_day)] {
        let cells = |UsageRow { name, spent }: &UsageRow| {
            let [runs, minutes, tokens, requests, credits] =
                BudgetMetric::ALL.map(|measure| spent.rounded(measure).into());
            [name.values().cloned().collect::<String>().into(), runs, minutes, tokens, requests, credits]
        };
        if !rows.is_empty() {
            say("");
            output::list(
                [heading, "RUNS", "MINUTES", "TOKENS", "PREMIUM REQUESTS", "AI CREDITS"],
                rows.iter().map(cells),
            );
        }
    }
    if !report.daily_limits.is_empty() {
        say("\nToday's budgets");
        let row = |DailyLimit { rule, measure, limit, used }: &DailyLimit| {
            let state = format!("{measure}: {used} of {limit}");
            let state = if used < limit { state.into() } else { Cell::styled(format!("{state}, spent"), WAITING) };
            (rule.clone().unwrap_or("All rules".into()), state)
        };
        output::fields(2, report.daily_limits.iter().map(row));
    }
}
