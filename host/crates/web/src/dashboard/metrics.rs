//! Prometheus's text format. It needs no token, so it names no subject and no repository.

use copilotd_core::ports::Quota;
use copilotd_core::{BudgetMetric, SessionStatus, Spend, Timestamp};

pub const FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

type Sample = (Vec<(&'static str, String)>, f64);

/// What `/metrics` reports.
pub struct Metrics {
    pub started_at: Timestamp,
    pub is_paused: bool,
    pub sessions: Vec<(SessionStatus, usize)>,
    pub needing_person: usize,
    /// By rule, for all time.
    pub spent: Vec<(String, Spend)>,
    pub troubles: usize,
    pub sources: Vec<SourceMetrics>,
    /// Each plugin's name, and whether it works.
    pub plugins: Vec<(String, bool)>,
}

pub struct SourceMetrics {
    pub name: String,
    pub is_up: bool,
    pub polled_at: Option<Timestamp>,
    pub requests: u64,
    pub quotas: Vec<Quota>,
}

pub fn exposition(metrics: &Metrics) -> String {
    let version = env!("CARGO_PKG_VERSION");
    let alone = |value: f64| vec![(Vec::new(), value)];
    let by_status =
        metrics.sessions.iter().map(|(status, count)| (vec![("status", status.to_string())], *count as f64));
    let by_rule = |amount: fn(Spend) -> f64| {
        metrics.spent.iter().map(|(rule, spend)| (vec![("rule", rule.clone())], amount(*spend))).collect()
    };
    let by_source = |amount: fn(&SourceMetrics) -> Option<f64>| {
        let sources = metrics.sources.iter();
        sources.filter_map(|source| Some((vec![("source", source.name.clone())], amount(source)?))).collect()
    };
    let quotas = metrics.sources.iter().flat_map(|source| {
        let labels = |pool: &String| vec![("source", source.name.clone()), ("pool", pool.clone())];
        source.quotas.iter().map(move |quota| (labels(&quota.pool), quota.remaining.into()))
    });
    let plugins = metrics.plugins.iter().map(|(name, is_up)| (vec![("plugin", name.clone())], (*is_up).into()));
    [
        ("build_info", "The version that is running.", vec![(vec![("version", version.into())], 1.0)]),
        ("start_time_seconds", "When the daemon started.", alone(seconds(metrics.started_at))),
        ("paused", "Whether new runs are paused.", alone(metrics.is_paused.into())),
        ("sessions", "Sessions that are not pruned.", by_status.collect()),
        ("sessions_needing_person", "Sessions that wait for a person.", alone(metrics.needing_person as f64)),
        ("troubles", "Things that are failing now.", alone(metrics.troubles as f64)),
        ("runs_total", "Starts of an agent.", by_rule(|spend| spend.amount(BudgetMetric::Runs))),
        ("run_seconds_total", "Time of the runs that have ended.", by_rule(|spend| spend.millis as f64 / 1000.0)),
        ("tokens_total", "Tokens that agents have reported.", by_rule(|spend| spend.amount(BudgetMetric::Tokens))),
        (
            "premium_requests_total",
            "Premium requests that agents have reported.",
            by_rule(|spend| spend.amount(BudgetMetric::PremiumRequests)),
        ),
        (
            "ai_credits_total",
            "AI credits that agents have reported.",
            by_rule(|spend| spend.amount(BudgetMetric::AiCredits)),
        ),
        ("source_up", "Whether all of its repositories can be polled.", by_source(|source| Some(source.is_up.into()))),
        (
            "source_last_poll_time_seconds",
            "When its stalest repository was polled.",
            by_source(|source| source.polled_at.map(seconds)),
        ),
        (
            "source_requests_total",
            "Requests that the daemon has sent to it.",
            by_source(|source| Some(source.requests as f64)),
        ),
        ("source_quota_remaining", "What is left of an allowance on its server.", quotas.collect()),
        ("plugin_up", "Whether it is loaded, and its latest call did not fail.", plugins.collect()),
    ]
    .into_iter()
    .map(|(name, help, samples)| family(&format!("copilotd_{name}"), help, samples))
    .collect()
}

fn family(name: &str, help: &str, samples: Vec<Sample>) -> String {
    let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
    let line = |(labels, value): Sample| {
        let escaped = |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let labels: Vec<String> = labels.iter().map(|(label, text)| format!("{label}=\"{}\"", escaped(text))).collect();
        let labels = if labels.is_empty() { String::new() } else { format!("{{{}}}", labels.join(",")) };
        format!("{name}{labels} {value}\n")
    };
    [format!("# HELP {name} {help}\n# TYPE {name} {kind}\n")].into_iter().chain(samples.into_iter().map(line)).collect()
}

fn seconds(time: Timestamp) -> f64 {
    time.0 as f64 / 1000.0
}
