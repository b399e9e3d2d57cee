//! `report`: prints what became of the agents' work.

use std::time::Duration;

use copilotd_config::Home;
use copilotd_core::text::one_line;
use copilotd_service::queries::{OutcomeFigures, OutcomeReport, OutcomeView, Queries};
use copilotd_service::{Result, clock};

use crate::output::{self, Cell, Format, say, warn};

#[derive(clap::Args)]
pub struct Args {
    /// How far to look back, such as 12h, 7d or 2weeks
    #[arg(long, value_name = "TIME", default_value = "30d", value_parser = parse_period)]
    since: Duration,
    #[command(flatten)]
    format: Format,
}

fn parse_period(typed: &str) -> std::result::Result<Duration, &'static str> {
    humantime::parse_duration(typed).map_err(|_| "it must be a number with a unit, such as 12h or 7d")
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let loaded = copilotd_config::load(home).inspect_err(|error| warn(error));
    let prices = loaded.map(|loaded| loaded.config.prices).unwrap_or_default();
    args.format.print(&Queries::peek(home).await?.report(clock::now() - args.since, &prices).await?, print)
}

fn print(report: &OutcomeReport) {
    let OutcomeFigures { merged, rejected, merged_at_first_review: at_once, .. } = report.total;
    say(match merged + rejected {
        0 => format!("Nothing has been merged or rejected since {}.", report.since.0),
        _ => format!(
            "Since {}: {merged} merged, {at_once} of them at the first review, and {rejected} rejected.",
            report.since.0
        ),
    });
    for (heading, outcomes) in [("MERGED", &report.merged), ("REJECTED", &report.rejected)] {
        table([heading, "ROUNDS", "IN REVIEW", "COST", "USED", "TITLE"], outcomes.iter().map(outcome_row));
    }
    let waiting = report.waiting.iter().map(|it| {
        [
            it.key.clone(),
            it.waits_for.into(),
            it.waits_on.clone(),
            clock::relative(it.since.0),
            one_line(&it.title, 100),
        ]
    });
    table(["WAITING", "FOR", "FROM", "SINCE", "TITLE"], waiting);
    let total = [("all".to_owned(), &report.total)].into_iter().filter(|_| report.by_rule.len() > 1);
    for (heading, groups) in [("RULE", &report.by_rule), ("AGENT", &report.by_agent), ("MODEL", &report.by_model)] {
        let rows =
            groups.iter().map(|(name, it)| (name.clone(), it)).chain(total.clone().filter(|_| heading == "RULE"));
        table(
            [heading, "MERGED", "AT FIRST REVIEW", "ROUNDS", "TIME TO MERGE", "COST PER MERGE"],
            rows.map(figures_row),
        );
    }
}

fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) {
    let mut rows = rows.map(|row| row.map(Cell::from)).peekable();
    if rows.peek().is_some() {
        say("");
        output::list(headings, rows);
    }
}

fn outcome_row(it: &OutcomeView) -> [String; 6] {
    let used = it.spent.in_words().unwrap_or("-".into());
    [
        it.key.clone(),
        it.rounds.to_string(),
        time(it.seconds_in_review),
        money(it.dollars),
        used,
        one_line(&it.title, 100),
    ]
}

fn figures_row((name, it): (String, &OutcomeFigures)) -> [String; 6] {
    let part = |count, share: Option<f64>| {
        format!("{count} of {} ({:.0}%)", it.merged + it.rejected, share.unwrap_or(0.0) * 100.0)
    };
    [
        name,
        part(it.merged, it.share_merged),
        part(it.merged_at_first_review, it.share_merged_at_first_review),
        it.mean_rounds.map_or("-".into(), |rounds| format!("{rounds:.1}")),
        time(it.median_seconds_to_merge),
        money(it.dollars_per_merge),
    ]
}

fn time(seconds: Option<u64>) -> String {
    seconds.map_or("-".into(), |seconds| clock::roughly(Duration::from_secs(seconds)))
}

fn money(dollars: Option<f64>) -> String {
    dollars.map_or("-".into(), |dollars| format!("${dollars:.2}"))
}
