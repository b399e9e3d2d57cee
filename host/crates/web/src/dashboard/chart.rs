//! A bar for each day, as SVG.

use maud::{Markup, html};

const WIDTH: f64 = 340.0;
const LEFT: f64 = 36.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 120.0;

pub fn bars(name: &str, days: &[(&str, f64)], limit: Option<f64>) -> Markup {
    let highest = days.iter().map(|(_, amount)| *amount).chain(limit).fold(0.0, f64::max);
    let scale = if highest > 0.0 { highest } else { 1.0 };
    let (step, y) = ((WIDTH - LEFT) / days.len() as f64, |amount: f64| BOTTOM - (BOTTOM - TOP) * amount / scale);
    let used = days.iter().filter(|(_, amount)| *amount > 0.0).map(|(date, amount)| format!("{date}: {amount}"));
    let summary = format!("The {name} of the last {} days. {}", days.len(), used.collect::<Vec<_>>().join(", "));
    html! {
        svg.chart viewBox={ "0 0 " (WIDTH) " 140" } role="img" aria-label=(summary) {
            @for amount in [0.0, scale] {
                line x1=(LEFT) x2=(WIDTH) y1=(y(amount)) y2=(y(amount)) {}
                text x=(LEFT - 6.0) y=(y(amount) + 4.0) text-anchor="end" { (short(amount)) }
            }
            @for (position, (date, amount)) in days.iter().enumerate() {
                rect x=(LEFT + step * (position as f64 + 0.12)) width=(step * 0.76) y=(y(*amount)) height=(BOTTOM - y(*amount)) rx="1.5" {
                    title { (date) ": " (amount) " " (name) }
                }
            }
            @if let Some(limit) = limit {
                line.limit x1=(LEFT) x2=(WIDTH) y1=(y(limit)) y2=(y(limit)) {}
                text.limit x=((LEFT + WIDTH) / 2.0) y="136" text-anchor="middle" { "- - budget" }
            }
            @if let [(first, _), .., (last, _)] = days {
                text x=(LEFT) y="136" { (first) }
                text x=(WIDTH) y="136" text-anchor="end" { (last) }
            }
        }
    }
}

/// With at most one decimal, as in `1.2M`.
pub fn short(amount: f64) -> String {
    let (unit, suffix) =
        [(1e9, "B"), (1e6, "M"), (1e3, "k")].into_iter().find(|(unit, _)| amount >= *unit).unwrap_or((1.0, ""));
    let decimals = if amount / unit < 100.0 { 10.0 } else { 1.0 };
    format!("{}{suffix}", (amount / unit * decimals).round() / decimals)
}
