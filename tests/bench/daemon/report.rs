//! The table of results.

use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Unit {
    Count,
    Seconds,
    Megabytes,
}

pub struct Figure {
    name: String,
    unit: Unit,
    value: f64,
    percentile_95: Option<f64>,
    /// The most that the value may be.
    target: f64,
}

impl Unit {
    pub fn show(self, value: f64) -> String {
        match self {
            Unit::Count => format!("{value:.0}"),
            Unit::Seconds if value < 1.0 => format!("{:.0} ms", value * 1e3),
            Unit::Seconds => format!("{value:.2} s"),
            Unit::Megabytes => format!("{value:.1} MB"),
        }
    }
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    (samples[(samples.len() - 1) / 2] + samples[samples.len() / 2]) / 2.0
}

impl Figure {
    pub fn new(name: impl Into<String>, unit: Unit, value: f64, target: f64) -> Figure {
        Figure { name: name.into(), unit, value, percentile_95: None, target }
    }

    pub fn median(name: &str, mut samples: Vec<Duration>, target: Duration) -> Figure {
        samples.sort();
        let count = samples.len();
        Figure {
            name: format!("{name}, median of {count}"),
            unit: Unit::Seconds,
            value: median(samples.iter().map(Duration::as_secs_f64).collect()),
            // By nearest rank.
            percentile_95: Some(samples[(count * 95).div_ceil(100) - 1].as_secs_f64()),
            target: target.as_secs_f64(),
        }
    }

    fn cells(&self) -> [String; 5] {
        let show = |value| self.unit.show(value);
        let verdict = if self.value <= self.target { "met" } else { "missed" };
        let percentile = self.percentile_95.map(show).unwrap_or_default();
        [self.name.clone(), show(self.value), percentile, show(self.target), verdict.to_owned()]
    }
}

/// In Markdown.
pub fn table(figures: &[Figure]) -> String {
    let mut rows = vec![["Figure", "Measured", "95th percentile", "Target", "Result"].map(String::from)];
    rows.extend(figures.iter().map(Figure::cells));
    let widths: [usize; 5] = std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    rows.insert(1, widths.map(|width| "-".repeat(width)));
    let line = |row: &[String; 5]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    rows.iter().map(line).collect()
}
